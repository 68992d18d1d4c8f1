//! `--counters`, on the kernel's software events and on a stand-in for the CPU's.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{RUN, Report, Scratch, assert_near, number, succeed, text};
use crate::{calls, source};

fn counted(scratch: &Scratch) -> PathBuf {
    scratch.compile("tests/functions/counted.c", &[])
}

/// A program's first steps in a region can fault too.
#[track_caller]
fn assert_faults(value: &Value, planted: f64) {
    assert!(
        (planted - 4.0..planted + 60.0).contains(&number(value)),
        "{value} for {planted}"
    );
}

fn row<'a>(report: &'a Report, name: &str, counter: &str) -> &'a Value {
    let mut rows = report["counters"].as_array().unwrap().iter();
    rows.find(|row| row["name"] == name && row["counter"] == counter)
        .unwrap()
}

/// Measures over the stand-in, unless perf events are forbidden here.
fn on_stand_in(scratch: &Scratch, counters: &str, arguments: &[&str]) -> Option<Report> {
    let mut build = scratch.command("cc");
    succeed(
        build
            .args(["-shared", "-fPIC", "-o", "pmu.so"])
            .arg(source("pmu.c"))
            .arg("-ldl"),
    );
    let mut run = scratch.run(&["--counters", counters]);
    succeed(
        run.env("LD_PRELOAD", scratch.path("pmu.so"))
            .arg(counted(scratch))
            .args(arguments),
    );
    let report = scratch.report(&[]);
    let refusals = report.warnings("not_measured");
    if let Some(refusal) = refusals.iter().find(|it| it.starts_with("PAPI_TOT_INS")) {
        println!("skipped: {refusal}");
        return None;
    }
    Some(report)
}

#[test]
fn software_events_find_what_was_planted() {
    let scratch = Scratch::new();
    for mode in ["trace", "profile"] {
        let options = ["--mode", mode, "--counters", "page-faults, cs,task-clock"];
        let report = scratch.measure(&options, counted(&scratch), &[]);
        let of = |name: &str, counter: &str| &report.region(name)["counters"][counter];
        for (name, planted) in [
            ("inner", 3000.0),
            ("outer", 3500.0),
            ("thread", 700.0),
            ("child", 900.0),
            ("unended", 600.0),
        ] {
            assert_faults(of(name, "page-faults"), planted);
        }
        assert_faults(
            &row(&report, "outer", "page-faults")["exclusive_value"],
            500.0,
        );
        assert!(number(of("sleeps", "cs")) >= 20.0);
        // Unlike the program's clock, this one goes on while a host holds a virtual CPU up.
        let spun_s = number(of("spins", "task-clock")) / 1e9;
        let most_s = 1.2 * report.seconds("spins");
        assert!((0.04..most_s).contains(&spun_s), "{spun_s} of {most_s}");
        assert!(number(of("sleeps", "task-clock")) / 1e9 < report.seconds("sleeps") - 0.015);
        assert!(report.warnings("not_counted").is_empty());
    }
    let report = scratch.report(&["--region", "inner"]);
    assert_faults(&report.region("inner")["counters"]["page-faults"], 3000.0);
    for (flag, words) in [
        ("--view=counters", "page-faults"),
        ("--csv", "inner,user,page-faults,30"),
    ] {
        let mut view = scratch.ergscope();
        view.args(["report", RUN])
            .args((flag == "--csv").then_some("--view=counters"));
        let shown = text(&succeed(view.arg(flag)).stdout);
        assert!(shown.contains(words), "{shown}");
    }
}

#[test]
fn a_counter_that_cannot_be_opened_is_named_and_null() {
    let scratch = Scratch::new();
    let options = ["--counters", "page-fualts,PAPI_DP_OPS,faults"];
    let report = scratch.measure(&options, counted(&scratch), &[]);
    let counters = report.region("inner")["counters"].as_object().unwrap();
    assert_faults(&counters["faults"], 3000.0);
    assert!(counters["page-fualts"].is_null() && counters["PAPI_DP_OPS"].is_null());
    report.assert_warns("not_measured", &["page-fualts", "did you mean page-faults"]);
    report.assert_warns("not_measured", &["PAPI_DP_OPS", "no event"]);
    let report = scratch.measure(&["--counters", "faults"], "true", &[]);
    report.assert_warns("not_measured", &["--counters", "entered none"]);
}

#[test]
fn multiplexed_counters_are_scaled_and_labelled() {
    let scratch = Scratch::new();
    let counters = "PAPI_TOT_CYC,PAPI_TOT_INS,cache-misses,PAPI_BR_MSP";
    let Some(report) = on_stand_in(&scratch, counters, &[]) else {
        return;
    };
    for (name, planted) in [("inner", 3000.0), ("thread", 700.0), ("child", 900.0)] {
        let [whole, quarter, starved, refused] = [
            "PAPI_TOT_INS",
            "cache-misses",
            "PAPI_BR_MSP",
            "PAPI_TOT_CYC",
        ]
        .map(|counter| row(&report, name, counter));
        assert_faults(&whole["value"], planted);
        assert_near(number(&quarter["value"]), planted, 7.0);
        assert_eq!([&whole["scaled"], &quarter["scaled"]], [false, true]);
        assert_near(number(&quarter["counted_share"]), 0.25, 1.0);
        assert!(starved["value"].is_null() && refused["value"].is_null());
    }
    report.assert_warns("not_counted", &["cache-misses, PAPI_BR_MSP", "multiplexed"]);
    report.assert_warns("not_measured", &["PAPI_TOT_CYC", "seccomp"]);
    let shown = succeed(
        scratch
            .ergscope()
            .args(["report", RUN, "--view", "counters"]),
    );
    assert!(
        ["~", "25.0%", "multiplexed"]
            .iter()
            .all(|it| text(&shown.stdout).contains(it))
    );
}

#[test]
fn a_descriptor_that_the_program_reuses_is_left_alone() {
    if let Some(report) = on_stand_in(&Scratch::new(), "PAPI_TOT_INS", &["descriptors"]) {
        assert_faults(&report.region("before")["counters"]["PAPI_TOT_INS"], 300.0);
        assert_faults(&report.region("after")["counters"]["PAPI_TOT_INS"], 500.0);
    }
}

#[test]
fn a_throttled_functions_counts_are_its_callers() {
    let report = Scratch::new().measure(&["--counters", "task-clock"], &calls()[0], &["paused"]);
    assert_eq!(report.visits("leaf"), 250_000);
    assert_eq!(report.region("leaf")["throttled"], true);
    assert!(report.region("leaf")["counters"]["task-clock"].is_null());
    assert!(number(&report.region("main")["counters"]["task-clock"]) > 0.0);
}

#[test]
fn list_and_doctor_agree_with_run() {
    let scratch = Scratch::new();
    let listed = Report::of(scratch.ergscope().args(["list", "--json"]));
    let listed = listed["counters"].as_array().unwrap();
    let unit = |name: &str| {
        listed
            .iter()
            .find(|it| it["name"] == name)
            .map(|it| &it["unit"])
    };
    assert_eq!(unit("task-clock").unwrap(), "ns");
    let doctor = Report::of(scratch.ergscope().args(["doctor", "--json"]));
    let mut components = doctor["components"].as_array().unwrap().iter();
    let hardware = components
        .find(|it| it["name"] == "hardware counters")
        .unwrap();
    let report = scratch.measure(&["--counters", "instructions"], counted(&scratch), &[]);
    let instructions = &report.region("spins")["counters"]["instructions"];
    assert_eq!(hardware["enabled"], unit("instructions").is_some());
    match hardware["reason"].as_str() {
        Some(reason) => {
            assert!(instructions.is_null());
            report.assert_warns("not_measured", &["instructions", reason]);
        }
        None => assert!(number(instructions) > 0.0),
    }
}
