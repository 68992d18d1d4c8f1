//! Call-stack sampling, with perf events and with timers.

mod harmless;
mod hosts;
#[path = "../support/live.rs"]
#[allow(dead_code, reason = "other suites use the rest")]
mod live;
mod stacks;
#[path = "../support/mod.rs"]
mod support;
mod views;

use std::path::PathBuf;

use serde_json::Value;
use support::{Report, Scratch, number, repository, succeed};

/// A working folder with a program of this folder, built without frame pointers.
fn build(name: &str) -> (Scratch, PathBuf) {
    let scratch = Scratch::new();
    let flags = ["-g", "-fomit-frame-pointer", "-ldl", "-Wl,-z,now"];
    let program = scratch.compile(&format!("tests/sampling/{name}.c"), &flags);
    (scratch, program)
}

fn build_plugin(scratch: &Scratch, file: &str, function: &str) {
    let mut compiler = scratch.command("cc");
    compiler.args(["-O2", "-shared", "-fPIC", "-pthread", "-o", file]);
    succeed(
        (compiler.arg(format!("-DNAME={function}"))).arg(repository("tests/sampling/plugin.c")),
    );
}

fn doctor(command: &mut std::process::Command) -> Value {
    let report = Report::of(command.args(["doctor", "--json"]));
    let mut components = report["components"].as_array().unwrap().iter();
    components
        .find(|it| it["name"] == "sampling")
        .unwrap()
        .clone()
}

/// The values of `--sampler` that work here. Many containers forbid perf events, so their
/// absence is no failure.
fn samplers() -> Vec<&'static str> {
    let perf = doctor(Scratch::new().ergscope().env("ERGSCOPE_SAMPLER", "perf"));
    if perf["enabled"] == true {
        return vec!["perf", "timer"];
    }
    println!("skipped with perf events: {}", perf["reason"]);
    vec!["timer"]
}

/// One report for each sampler.
fn measure(scratch: &Scratch, program: &PathBuf, scenario: &str, options: &[&str]) -> Vec<Report> {
    let with = |sampler| {
        let options = [&["--sampler", sampler], options].concat();
        scratch.measure(&options, program, &[scenario])
    };
    samplers().into_iter().map(with).collect()
}

fn functions(report: &Report) -> &[Value] {
    report["samples"].as_array().unwrap()
}

#[track_caller]
fn function<'a>(report: &'a Report, name: &str) -> &'a Value {
    let found = functions(report).iter().find(|it| it["function"] == name);
    found.unwrap_or_else(|| panic!("no function {name} in {}", outline(report)))
}

/// A function's seconds with what it calls.
fn seconds(report: &Report, name: &str) -> f64 {
    let named = functions(report).iter().filter(|it| it["function"] == name);
    named.map(|it| number(&it["total_s"])).sum()
}

fn outline(report: &Report) -> String {
    let rows = functions(report).iter().take(30);
    let rows = rows.map(|it| format!("\n{} {} {}", it["function"], it["self_s"], it["total_s"]));
    format!(
        "{}{}",
        report["sampling"]["method"],
        String::from_iter(rows)
    )
}

/// A sample more or less at each end of a stretch, and some for a loaded machine.
#[track_caller]
fn assert_seconds(report: &Report, name: &str, planted: f64) {
    let found = seconds(report, name);
    assert!(
        (found - planted).abs() <= 0.04 + 0.15 * planted,
        "{name} has {found} s of its {planted} s in {}",
        outline(report)
    );
}

#[track_caller]
fn assert_called_by(report: &Report, name: &str, caller: &str) {
    let callers = &function(report, name)["callers"];
    assert_eq!(
        callers[0]["function"],
        caller,
        "{name} in {}",
        outline(report)
    );
}

/// A process may have no stack at all as it starts, and again as it ends.
#[track_caller]
fn assert_stacks_are_whole(report: &Report) {
    let count = |key: &str| number(&report["sampling"][key]);
    let (all, unsure) = (
        count("samples"),
        count("cut_stacks") + count("searched_stacks"),
    );
    assert!(
        all > 0.0 && unsure <= 2.0 + 0.01 * all,
        "{unsure} of {all} in {}",
        outline(report)
    );
}
