//! Programs with a profiler of their own.

use std::path::PathBuf;

use crate::{Node, assert_traced, metadata};

const SAW_ALL: &str = "the client saw 95 kernels\n";

fn with_client(node: &Node, flag: &str) -> PathBuf {
    let sources = [
        "hip/loader.c",
        "rocprofiler/cases.c",
        "rocprofiler/mock/client.c",
    ];
    node.build("profiled", &sources, &[flag])
}

#[test]
fn a_client_that_the_user_names_works_beside_ours() {
    for version in [[0, 4], [1, 0]] {
        let node = Node::new(version);
        let client = node.scratch.path("rocm/client.so");
        let mut outside = node.case(&[], "few");
        outside.env("ROCP_TOOL_LIBRARIES", &client);
        let mut inside = node.run(&[], "/usr/bin/env");
        inside.arg(format!("ROCP_TOOL_LIBRARIES={}", client.display()));
        inside.args(["./linked", "few"]);
        for mut run in [outside, inside] {
            let (printed, report) = node.finish(&mut run);
            assert_eq!(printed, SAW_ALL);
            assert_traced(&report);
        }
    }
}

#[test]
fn a_client_in_the_program_works_beside_ours_whether_exported_or_forced() {
    for version in [[0, 4], [1, 0]] {
        let node = Node::new(version);
        for flag in ["-rdynamic", "-DFORCED"] {
            let (printed, report) = node.finish(node.run(&[], with_client(&node, flag)).arg("few"));
            assert_eq!(printed, SAW_ALL);
            assert_traced(&report);
        }
    }
}

#[test]
fn a_worker_that_is_forked_after_the_programs_client_started_the_sdk_is_traced() {
    let node = Node::new([1, 0]);
    let (_, report) = node.finish(
        node.run(&[], with_client(&node, "-DFORCED"))
            .arg("fork-first"),
    );
    assert_eq!(report.path("steps/step(int)")["visits"], 102);
}

#[test]
fn an_unknown_sdk_that_the_program_starts_is_left_to_it() {
    let node = Node::new([2, 0]);
    let (printed, report) = node.finish(node.run(&[], with_client(&node, "-DFORCED")).arg("few"));
    assert_eq!(printed, SAW_ALL);
    report.assert_warns("not_measured", &["were not recorded", "2.0 is unknown"]);
    assert_eq!(report.paths(), ["steps"]);
    assert_eq!(metadata(&report, "gpu.why_not_rocprofiler"), "");
}

#[test]
fn the_sdk_is_not_started_where_it_would_disable_roctracer() {
    let node = Node::new([0, 6]);
    let roctracer = node.build(
        "libroctracer64.so.4",
        &["hip/loader.c"],
        &["-shared", "-fPIC"],
    );
    let run = |options| node.finish(node.case(options, "describe").env("LD_PRELOAD", &roctracer));
    let (printed, report) = run(&[]);
    assert_eq!(printed, "without the SDK\n");
    assert!(metadata(&report, "gpu.why_not_rocprofiler").contains("libroctracer64"));
    assert_traced(&run(&["--amd-tracer", "rocprofiler"]).1);
    assert_traced(&run(&["--pc-sampling"]).1);
}
