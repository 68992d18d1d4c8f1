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

/// How long the program itself found a `timed_sleep` to last.
fn own_seconds(report: &Report, name: &str) -> f64 {
    report["run"]["metadata"][format!("own.{name}")]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

/// A loaded machine can preempt the program between its clock and ours, but only one way.
#[track_caller]
fn assert_matches_own_timing(report: &Report, name: &str) {
    let (ours, own) = (report.seconds(name), own_seconds(report, name));
    assert!(
        ours > own * 0.9995 && ours < own + 0.05,
        "{name}: {ours} s against its own {own} s"
    );
}

const MODES: [&[&str]; 2] = [&["--mode", "trace"], &["--mode", "profile"]];
