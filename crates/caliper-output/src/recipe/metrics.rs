//! The columns that options add. Their names are Caliper's, because scripts select by them.

use super::{Options, Vendor};

/// Clauses for each rank's own records, and for those of all ranks after that.
#[derive(Default)]
pub struct Clauses {
    pub local: String,
    pub cross: String,
}

impl Clauses {
    pub fn local(&mut self, call: &str, title: &str, unit: &str) {
        self.local += &column(call, title, unit);
    }

    pub fn cross(&mut self, call: &str, title: &str, unit: &str) {
        self.cross += &column(call, title, unit);
    }

    /// A statistic over ranks for each operation and title.
    pub fn over_ranks(&mut self, attribute: &str, unit: &str, columns: &[(&str, &str)]) {
        for (operation, title) in columns {
            self.cross(&format!("{operation}({attribute})"), title, unit);
        }
    }

    pub fn both(&mut self, clause: &str) {
        self.local += &format!(" {clause} ");
        self.cross += &format!(" {clause} ");
    }

    /// Those of the options that any config with metrics takes. `defaults` are on unless turned off.
    pub fn add_options(&mut self, options: Options<'_>, defaults: &[&str]) {
        let is_on = |name| options.flag(name, defaults.contains(&name));
        if is_on("node.order") {
            self.local("min(aggregate.slot)", "Node order", "");
            self.cross("min(min#aggregate.slot)", "Node order", "");
        }
        if is_on("region.count") {
            self.local += " let rc.count=first(sum#region.count) ";
            self.local("sum(rc.count)", "Calls", "count");
            let columns = [
                ("min", "Calls/rank (min)"),
                ("avg", "Calls/rank (avg)"),
                ("max", "Calls/rank (max)"),
                ("sum", "Calls (total)"),
            ];
            self.over_ranks("sum#rc.count", "count", &columns);
        }
        if is_on("region.stats") {
            self.local("sum(sum#region.count)", "Visits", "count");
            self.cross("sum(sum#sum#region.count)", "Visits", "count");
            self.spread("time.inclusive.duration.ns", "Nsec/visit", "nsec");
        }
        if is_on("loop.stats") {
            self.local("max(iter.count)", "Iterations", "count");
            self.cross("max(iter.count)", "Iterations", "count");
            self.spread("iter.duration", "Time/iter", "sec");
        }
        for (option, vendor) in [
            ("cuda.gputime", Vendor::Cuda),
            ("rocm.gputime", Vendor::Rocm),
        ] {
            if is_on(option) {
                self.gpu_time(vendor);
            }
        }
    }

    /// Over visits, on a rank or on all.
    fn spread(&mut self, attribute: &str, title: &str, unit: &str) {
        for operation in ["min", "avg", "max"] {
            let (call, title) = (
                format!("{operation}({attribute})"),
                format!("{title} ({operation})"),
            );
            self.local(&call, &title, unit);
            self.cross(&call, &title, unit);
        }
    }

    fn gpu_time(&mut self, vendor: Vendor) {
        let time = if vendor == Vendor::Cuda {
            "t.gpu.c"
        } else {
            "t.gpu.r"
        };
        self.local += &format!(" let {time}=first({}) ", vendor.names().summed_ns);
        for (operation, result, letter) in
            [("inclusive_scale", "iscale", 'I'), ("scale", "scale", 'E')]
        {
            self.local(
                &format!("{operation}({time},1e-9)"),
                &format!("GPU time ({letter})"),
                "sec",
            );
            for (over, word) in [
                ("min", "Min"),
                ("avg", "Avg"),
                ("max", "Max"),
                ("sum", "Total"),
            ] {
                let title = format!("{word} GPU time ({letter})");
                self.cross(&format!("{over}({result}#{time})"), &title, "sec");
            }
        }
    }
}

fn column(call: &str, title: &str, unit: &str) -> String {
    match unit {
        "" => format!(" select {call} as \"{title}\" "),
        _ => format!(" select {call} as \"{title}\" unit {unit} "),
    }
}
