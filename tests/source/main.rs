//! The `source` view, and runs that stand alone.

mod cpu;
mod gpu;
mod recording;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::{RUN, Report, Scratch, succeed, text};

fn lines(report: &Report) -> &[Value] {
    report["source"]["lines"].as_array().unwrap()
}

fn view(scratch: &Scratch, options: &[&str]) -> String {
    let mut report = scratch.ergscope();
    report
        .args(["report", RUN, "--view", "source"])
        .args(options);
    text(&succeed(&mut report).stdout)
}
