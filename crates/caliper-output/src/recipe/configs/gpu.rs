//! The configs of GPU work.

use anyhow::Result;

use super::{ALL_JOULES, Draft, ENERGY, OWN_JOULES};
use crate::recipe::Vendor;

impl Draft<'_> {
    pub(super) fn activity_report(&mut self, vendor: Vendor) -> Result<()> {
        (self.recipe.gpu, self.recipe.filter.has_gpu_calls) = (Some(vendor), true);
        self.print_tree("path")?;
        let (names, clauses) = (vendor.names(), &mut self.clauses);
        let (host, gpu) = ("sum#time.duration.ns", names.summed_ns);
        if self.options.is_on("show_kernels") {
            clauses.both(&format!("select {0} as Kernel group by {0}", names.kernel));
        }
        clauses.local(&format!("inclusive_scale({host},1e-9)"), "Host Time", "");
        clauses.local(&format!("inclusive_scale({gpu},1e-9)"), "GPU Time", "");
        clauses.local(&format!("inclusive_ratio({gpu},{host},100)"), "GPU %", "");
        let (host, gpu) = (format!("iscale#{host}"), format!("iscale#{gpu}"));
        clauses.over_ranks(
            &host,
            "",
            &[("avg", "Avg Host Time"), ("max", "Max Host Time")],
        );
        clauses.over_ranks(
            &gpu,
            "",
            &[("avg", "Avg GPU Time"), ("max", "Max GPU Time")],
        );
        clauses.cross(&format!("ratio({gpu},{host},100)"), "GPU %", "");
        clauses.both(&format!("select {ALL_JOULES} as \"{ENERGY}\""));
        clauses.local += &format!(" let gpu.j=first(sum#energy.j) if {} ", names.activity);
        clauses.local("inclusive_sum(gpu.j)", "GPU Energy (J)", "");
        clauses.cross("sum(inclusive#gpu.j)", "GPU Energy (J)", "");
        Ok(())
    }

    pub(super) fn activity_profile(&mut self, vendor: Vendor, stem: &str) -> Result<()> {
        (self.recipe.gpu, self.recipe.filter.has_gpu_calls) = (Some(vendor), true);
        self.write_profile(stem)?;
        let (names, clauses) = (vendor.names(), &mut self.clauses);
        clauses.local += &format!(" group by {},{} ", names.kernel, names.activity);
        clauses.local("scale(sum#time.duration.ns,1e-9)", "time", "sec");
        clauses.local(
            &format!("scale({},1e-9)", names.summed_ns),
            "time (gpu)",
            "sec",
        );
        clauses.local(&format!("sum({})", names.count), "count", "");
        clauses.add_options(self.options, &["node.order"]);
        clauses.local(OWN_JOULES, "energy", "J");
        Ok(())
    }
}
