//! Made-up traces as PyTorch writes them, with the log of a GPU's sensor. Their losses are known.

use std::fmt::Write;
use std::fs;

use serde_json::{Value, json};

use crate::support::Scratch;

pub const MS: u64 = 1000;
pub const IDLE_W: f64 = 100.0;

/// Times are microseconds.
#[derive(Default)]
pub struct Trace {
    pub now: u64,
    events: Vec<Value>,
    /// From when, until when, and at how many watts the GPU worked.
    work: Vec<(u64, u64, f64)>,
    /// Keys beside the events.
    pub header: serde_json::Map<String, Value>,
}

impl Trace {
    pub fn span(
        &mut self,
        category: &str,
        name: &str,
        tid: u32,
        [from, until]: [u64; 2],
        args: Value,
    ) {
        let pid = if category == "kernel" || category == "gpu_memcpy" {
            0
        } else {
            40
        };
        self.events.push(
            json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid,
                                "ts": from, "dur": until - from, "args": args}),
        );
    }

    pub fn region(&mut self, name: &str, inside: impl FnOnce(&mut Self)) {
        let from = self.now;
        inside(self);
        self.span("user_annotation", name, 40, [from, self.now], json!({}));
    }

    /// A region in which only the host works.
    pub fn host(&mut self, name: &str, length: u64) {
        self.region(name, |trace| trace.now += length);
    }

    pub fn kernel(&mut self, name: &str, length: u64, watts: f64) {
        self.launch(["cudaLaunchKernel", "kernel", name], length, 0, watts);
    }

    pub fn copy(&mut self, bytes: u64, length: u64) {
        self.launch(
            ["cudaMemcpy", "gpu_memcpy", "Memcpy HtoD"],
            length,
            bytes,
            IDLE_W,
        );
    }

    fn launch(&mut self, [call, category, name]: [&str; 3], length: u64, bytes: u64, watts: f64) {
        let (from, correlation) = (self.now, self.work.len() + 1);
        self.now += length;
        self.span(
            "cuda_runtime",
            call,
            40,
            [from, from + 1],
            json!({"correlation": correlation}),
        );
        let args = json!({"correlation": correlation, "device": 0, "stream": 7, "bytes": bytes});
        self.span(category, name, 7, [from, self.now], args);
        self.work.push((from, self.now, watts));
    }

    pub fn write(&self, scratch: &Scratch, name: &str) {
        let mut trace = self.header.clone();
        trace.insert("traceEvents".into(), self.events.clone().into());
        fs::write(scratch.path(name), Value::from(trace).to_string()).unwrap();
    }

    /// Above 500 W the GPU says that it is capped.
    pub fn write_log(&self, scratch: &Scratch, name: &str, period: u64) {
        let mut log = "time_us,gpu0_energy_uj,clocks_event_reasons.sw_power_cap.0\n".to_owned();
        for time in (0..=self.now + period).step_by(period as usize) {
            let above_idle = |&(from, until, watts): &(u64, u64, f64)| {
                (watts - IDLE_W) * until.min(time).saturating_sub(from) as f64
            };
            let begun = &self.work[..self.work.partition_point(|work| work.0 <= time)];
            let microjoules = IDLE_W * time as f64 + begun.iter().map(above_idle).sum::<f64>();
            let is_capped = begun
                .last()
                .is_some_and(|work| time < work.1 && work.2 > 500.0);
            let state = if is_capped { "Active" } else { "Not Active" };
            writeln!(log, "{time},{microjoules:.0},{state}").unwrap();
        }
        fs::write(scratch.path(name), log).unwrap();
    }
}

/// Writes a table of regions that follow each other inside `main`, each with its milliseconds.
pub fn write_regions(scratch: &Scratch, name: &str, regions: &[(&str, f64)]) {
    let (mut table, mut now_ns) = ("name,start_ns,end_ns\n".to_owned(), 0);
    for (region, length_ms) in regions {
        let (region, until_ns) = (
            region.replace('"', "\"\""),
            now_ns + (length_ms * 1e6) as u64,
        );
        writeln!(table, "\"{region}\",{now_ns},{until_ns}").unwrap();
        now_ns = until_ns;
    }
    writeln!(table, "main,0,{}", now_ns + 1).unwrap();
    fs::write(scratch.path(name), table).unwrap();
}
