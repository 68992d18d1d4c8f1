//! `ergscope run` on compiled programs: what it records, and that it does no harm.

mod faults;
mod folder;
mod harmless;
mod harness;
mod live;
mod options;
mod processes;
mod regions;
mod resources;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod windows;

use std::path::PathBuf;

use support::{Report, Scratch};

/// A working folder with one of the programs in `tests/programs` built in it.
fn build(name: &str) -> (Scratch, PathBuf) {
    let scratch = Scratch::new();
    let program = scratch.compile(&format!("tests/programs/{name}.c"), &["-ldl"]);
    (scratch, program)
}

fn measure(name: &str, scenario: &str, options: &[&str]) -> Report {
    let (scratch, program) = build(name);
    scratch.measure(options, program, &[scenario])
}

fn stored_seconds(report: &Report, key: String) -> f64 {
    let text = report["run"]["metadata"][key].as_str().unwrap();
    text.parse().unwrap()
}

/// How long the program itself found a `timed_sleep` to last.
fn own_seconds(report: &Report, name: &str) -> f64 {
    stored_seconds(report, format!("own.{name}"))
}

/// Ours lies between the program's timings from inside and outside, however it is preempted.
#[track_caller]
fn assert_matches_own_timing(report: &Report, name: &str) {
    let (ours, own) = (report.seconds(name), own_seconds(report, name));
    let around = stored_seconds(report, format!("around.{name}"));
    assert!(
        ours > own * 0.9995 && ours < around * 1.0005,
        "{name}: {ours} s against its own {own} to {around} s"
    );
}

const MODES: [&[&str]; 2] = [&["--mode", "trace"], &["--mode", "profile"]];
