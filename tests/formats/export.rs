//! `ergscope export`, and the runs that the tests of its formats share.

mod folded;
mod output;
mod parquet;
mod timelines;

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::commands::report;
use crate::job::{Job, Skew};
use crate::node_file::MS;
use crate::oracles::AWKWARD_NAMES;
use crate::support::*;

/// `ergscope export ARGUMENTS --to FORMAT -o OUT --force`, which must succeed. Gives its stderr.
#[track_caller]
fn export(scratch: &Scratch, arguments: &[&str], format: &str, out: &str) -> String {
    let mut command = scratch.ergscope();
    command.arg("export").args(arguments);
    text(&succeed(command.args(["--to", format, "-o", out, "--force"])).stderr)
}

/// The message of an export that must fail.
#[track_caller]
fn refusal(scratch: &Scratch, arguments: &[&str]) -> String {
    let output = scratch.ergscope().arg("export").args(arguments).output();
    let output = output.unwrap();
    assert_eq!(output.status.code(), Some(2), "{}", text(&output.stderr));
    text(&output.stderr)
}

/// A real training loop on an H100, with its power.
fn training() -> String {
    let path = repository("examples/h100-training.erg");
    path.to_str().unwrap().to_owned()
}

/// Writes [`RUN`]: six ranks on three nodes with sensors, whose wall clocks differ by 30 ms.
fn write_job(scratch: &Scratch) {
    let skews = [0, 30, -20].map(|ms| Skew {
        offset_ns: ms * MS as i64,
        ..Skew::default()
    });
    let mut job = Job::new(&scratch.path(RUN), &skews, 2, 1);
    for step in 0..40 {
        job.step(|rank| if rank == step % 6 { 20 * MS } else { 10 * MS });
    }
    job.finish(true);
}

/// Writes regions with awkward names, each inside the last, and a log of 100 W.
fn awkward(scratch: &Scratch) -> [&'static str; 3] {
    let mut table = String::from("name,start_ns,end_ns\n");
    for (depth, name) in (1..).zip(AWKWARD_NAMES) {
        let (name, start, end) = (name.replace('"', "\"\""), depth, 20 - depth);
        table += &format!("\"{name}\",{start}000000000,{end}000000000\n");
    }
    let readings = (0..=2000).map(|tick| format!("{},{tick}\n", tick * 10 * MS));
    let log = format!("time_ns,energy_j\n{}", String::from_iter(readings));
    fs::write(scratch.path("names.csv"), table).unwrap();
    fs::write(scratch.path("log.csv"), log).unwrap();
    ["names.csv", "--sensor", "log.csv"]
}

fn rows(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Checks rows of `name` and these keys against the report's regions. Each end of a visit is
/// rounded to a nanosecond.
#[track_caller]
fn assert_regions(found: &[Value], report: &Report, keys: &[&str]) {
    let by_name: BTreeMap<_, _> = found.iter().map(|it| (it["name"].as_str(), it)).collect();
    assert_eq!(by_name.len(), rows(&report["regions"]).len(), "{by_name:?}");
    for region in rows(&report["regions"]) {
        let row = by_name[&region["name"].as_str()];
        for &key in keys {
            let slack = 2e-9 * number(&report["run"]["events"]);
            let is_same = match (row[key].as_f64(), region[key].as_f64()) {
                (Some(a), Some(b)) => (a - b).abs() <= slack.min(1e-3 * b).max(1e-8 + 1e-9 * b),
                (a, b) => a == b,
            };
            assert!(is_same, "{key} of {row} is not that of {region}");
        }
    }
}
