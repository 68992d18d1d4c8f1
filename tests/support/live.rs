//! Programs that wait on their standard input until the test has seen their run so far.

use std::fs;
use std::process::{Command, Output, Stdio};

use crate::support::{RUN, Report, Scratch, eventually};

/// Lets the program go on once the run's report so far satisfies `is_ready`.
pub fn continue_when(
    scratch: &Scratch,
    run: &mut Command,
    is_ready: impl Fn(&Report) -> bool,
) -> (Output, Report) {
    let _ = fs::remove_dir_all(scratch.path(RUN));
    let run = run.stdin(Stdio::piped()).spawn().unwrap();
    eventually("the report of the running program", || {
        let output = scratch.ergscope().args(["report", RUN, "--json"]).output();
        let report = Report(serde_json::from_slice(&output.unwrap().stdout).ok()?);
        is_ready(&report).then_some(())
    });
    (run.wait_with_output().unwrap(), scratch.report(&[]))
}

pub fn has_visits(region: &str, visits: u64) -> impl Fn(&Report) -> bool {
    move |report| (report.find_region(region)).is_some_and(|row| row["visits"] == visits)
}
