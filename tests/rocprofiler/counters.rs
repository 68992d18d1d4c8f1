//! Hardware counters. `mock/counters.c` has their values for each thread of a launch.

use std::fs;

use serde_json::{Value, json};

use crate::support::Report;
use crate::{Node, VERSIONS, rows};

/// Those of the 60 launches of `step`.
const THREADS: u64 = 30 * (640 + 6400);

fn values(report: &Report, kernel: &str) -> Vec<Value> {
    let mut all = report["counters"].as_array().unwrap().clone();
    all.retain(|row| row["name"] == kernel);
    all.sort_by_key(|row| row["counter"].to_string());
    rows(
        &all.into(),
        &["counter", "value", "counted_visits", "scaled"],
    )
}

#[test]
fn counts_are_summed_over_instances_and_launches_and_ratios_are_averaged() {
    for version in VERSIONS {
        let options = [
            "--gpu-counters",
            "SQ_WAVES,rocm:::TCC_HIT:device=0,L2CacheHit",
        ];
        let report = Node::new(version).measure(&options, "counted");
        let expected = [
            json!(["L2CacheHit", 75.0, 60, false]),
            json!(["SQ_WAVES", THREADS, 60, false]),
            json!(["TCC_HIT", 12 * THREADS, 60, false]),
        ];
        assert_eq!(values(&report, "step(int)"), expected);
        // The kernel that made a copy is not among them.
        assert_eq!(report["counters"].as_array().unwrap().len(), 6);
        assert_eq!(report.path("steps/step(int)")["visits"], 60);
        report.assert_warns("serialised", &["one at a time"]);
        assert!(report.warnings("not_measured").is_empty());
    }
}

#[test]
fn a_set_of_two_passes_is_rotated_and_scaled_although_the_launches_alternate_in_size() {
    for version in [[0, 4], [1, 0]] {
        let options = ["--gpu-counters", "L2CacheHit,FETCH_SIZE,SQ_WAVES"];
        let report = Node::new(version).measure(&options, "counted");
        let expected = [
            json!(["FETCH_SIZE", THREADS * 5 / 8, 30, true]),
            json!(["L2CacheHit", 75.0, 30, true]),
            json!(["SQ_WAVES", THREADS, 30, true]),
        ];
        assert_eq!(values(&report, "step(int)"), expected);
        // One launch has one pass, and the other's counter has no value.
        let expected = [
            json!(["L2CacheHit", 75.0, 1, false]),
            json!(["SQ_WAVES", 64, 1, false]),
        ];
        assert_eq!(values(&report, "once"), expected);
    }
}

#[test]
fn only_the_chosen_kernels_are_counted() {
    let node = Node::new([1, 0]);
    let measure = |it| node.measure(&["--gpu-counters", "SQ_WAVES", "--kernels", it], "counted");
    for (pattern, kernel) in [
        (r"^step\(int", "step(int)"),
        ("_Z4", "step(int)"),
        ("c.$", "once"),
    ] {
        let report = measure(pattern);
        assert_eq!(rows(&report["counters"], &["name"]), [json!([kernel])]);
    }
    measure("gemm").assert_warns("not_measured", &["\"gemm\" matched none"]);
}

#[test]
fn a_counter_that_is_unknown_or_too_wide_is_named_and_the_others_are_recorded() {
    let options = ["--gpu-counters", "sq_wave,TooWide,TCC_ATOMIC"];
    let report = Node::new([0, 6]).measure(&options, "counted");
    for words in [
        &["gfx942 has no counter \"sq_wave\"", "nearest are SQ_WAVES"],
        &["gfx90a has no counter \"TCC_ATOMIC\"", "ergscope list"],
        &["cannot count TooWide", "TCC_HIT+TCC_MISS+TCC_READ"],
    ] {
        report.assert_warns("not_measured", words);
    }
    let recorded = rows(&report["counters"], &["name", "counter", "value"]);
    assert_eq!(recorded, [json!(["once", "TCC_ATOMIC", 512])]);
}

#[test]
fn where_counting_is_impossible_the_cause_is_named_and_tracing_goes_on() {
    let node = Node::new([1, 0]);
    let check = |options: &[&str], variables: &[(&str, &str)], words: &[&str]| {
        let options = [&["--gpu-counters", "SQ_WAVES"], options].concat();
        let (_, report) = node.finish(node.case(&options, "counted").envs(variables.to_vec()));
        report.assert_warns("not_measured", words);
        assert_eq!(report["counters"], json!([]));
        assert_eq!(report.visits("hipLaunchKernel"), 61);
    };
    for fault in ["short-counted", "long-values"] {
        check(&[], &[("MOCK_FAULT", fault)], &["left unread"]);
    }
    let client = [
        ("MOCK_FAULT", "client-counts"),
        ("ROCP_TOOL_LIBRARIES", "rocm/client.so"),
    ];
    check(&[], &client, &["GPU counters were not", "other profiler"]);
    let words = ["GPU counters were not", "need rocprofiler-sdk"];
    check(&["--amd-tracer", "hip"], &[], &words);
    fs::remove_dir_all(node.scratch.path("rocm/share")).unwrap();
    check(&[], &[], &["no definitions", "ROCPROFILER_METRICS_PATH"]);
}

#[test]
fn an_sdk_that_runs_all_gpus_in_turn_does_not_count_where_rccl_may_use_two() {
    for (version, visible, counts) in [
        ([0, 5], "0,1", false),
        ([0, 5], "1", true),
        ([0, 6], "0,1", true),
    ] {
        let node = Node::new(version);
        let rccl = node.build("librccl.so.1", &["hip/loader.c"], &["-shared", "-fPIC"]);
        let mut run = node.case(&["--gpu-counters", "SQ_WAVES"], "few");
        run.env("LD_PRELOAD", rccl)
            .env("ROCR_VISIBLE_DEVICES", visible);
        run.env_remove("HIP_VISIBLE_DEVICES")
            .env_remove("CUDA_VISIBLE_DEVICES");
        let (_, report) = node.finish(&mut run);
        assert_eq!(values(&report, "step(int)").len(), usize::from(counts));
        let warnings = report.warnings("not_measured");
        assert_eq!(warnings.iter().any(|it| it.contains("RCCL")), !counts);
    }
}

#[test]
fn a_pause_hides_its_launches_counts() {
    let options = ["--gpu-counters", "SQ_WAVES", "--start-paused"];
    let report = Node::new([1, 0]).measure(&options, "window");
    let expected = [json!(["SQ_WAVES", 95 * 2000, 95, false])];
    assert_eq!(values(&report, "step(int)"), expected);
}
