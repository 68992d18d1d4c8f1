//! Long runs, which the SDK leaves to HIP's callback. The mock starts at nearly a million calls.

use std::process::{Command, Stdio};

use crate::live::continue_when;
use crate::support::{Report, assert_near, text};
use crate::{Node, by_device, metadata};

const KEY: &str = "gpu.handed_to_hip";

/// Checks that each launch was recorded once, with its own time.
fn run_until(node: &Node, run: &mut Command, is_ready: impl Fn(&Report) -> bool) -> Report {
    run.env("MOCK_FAULT", "aging").stdout(Stdio::piped());
    let (output, report) = continue_when(&node.scratch, run, is_ready);
    let printed = text(&output.stdout);
    let graphs: u64 = printed.lines().next().unwrap().parse().unwrap();
    assert_eq!(report.path("loop/hipGraphLaunch")["visits"], graphs);
    assert_eq!(report.path("loop/hipMalloc")["visits"], graphs);
    assert_eq!(report.path("loop/busy")["visits"], 3 * graphs);
    assert_eq!(report.visits("busy"), 3 * graphs);
    assert_near(report.seconds("busy"), 3e-6 * graphs as f64, 1e-4);
    let memory = by_device(&report["gpu"]["devices"], &["peak_bytes", "allocations"]);
    assert_eq!(memory[0], serde_json::json!([1200, 3]));
    assert_eq!(memory[1][1], graphs);
    report.assert_clean();
    report
}

/// How many launches the SDK recorded, which alone knows a graph's shapes, and how many in all.
fn launches(report: &Report) -> (u64, u64) {
    let count = |value: &serde_json::Value| value.as_u64().unwrap_or(0);
    let gpu = &report["gpu"];
    let kernels = gpu["kernels"].as_array().into_iter().flatten();
    let shapes = gpu["shapes"].as_array().into_iter().flatten();
    (
        shapes.map(|row| count(&row["calls"])).sum(),
        kernels.map(|row| count(&row["calls"])).sum(),
    )
}

#[test]
fn the_callback_takes_over_from_busy_threads_and_nothing_is_lost_or_counted_twice() {
    for version in [[0, 5], [1, 0]] {
        let node = Node::new(version);
        let report = run_until(&node, &mut node.case(&[], "endless"), |report| {
            let (by_sdk, all) = launches(report);
            all > by_sdk + 1000
        });
        assert!(launches(&report).0 > 0);
        assert_eq!(metadata(&report, "gpu.backend"), "rocprofiler");
        assert_eq!(metadata(&report, KEY), "after a million calls");
    }
}

#[test]
fn the_callback_takes_over_from_an_sdk_whose_records_are_too_short() {
    let node = Node::new([1, 0]);
    let mut run = node.case(&[], "endless");
    run.env("MOCK_FAULT", "short-record").stdout(Stdio::piped());
    let (_, report) = continue_when(&node.scratch, &mut run, |report| {
        let (by_sdk, all) = launches(report);
        all > by_sdk + 1000
    });
    assert_eq!(metadata(&report, KEY), "after a short record");
    report.assert_warns("not_measured", &["shorter"]);
    let dropped = report["trust"]["dropped_events"].as_u64().unwrap();
    assert!(dropped > 0);
    assert_eq!(
        report.visits("busy") + dropped,
        3 * report.visits("hipGraphLaunch")
    );
}

#[test]
fn work_that_bypasses_hip_is_given_up_with_a_warning_and_kernels_last() {
    let node = Node::new([1, 0]);
    for (work, fault, when) in [
        ("MPI_COPY", "aging", "after a million calls"),
        ("OFFLOAD", "aged", "after 45 million calls"),
    ] {
        let mut run = node.case(&[], "endless");
        run.env(work, "1").env("MOCK_FAULT", fault);
        let is_ready = |report: &Report| !metadata(report, KEY).is_empty();
        let (_, report) = continue_when(&node.scratch, run.stdout(Stdio::piped()), is_ready);
        report.assert_warns("not_measured", &["bypasses HIP", when]);
        assert_eq!(report.visits("busy"), 3 * report.visits("hipGraphLaunch"));
    }
}

#[test]
fn the_sdk_stays_where_the_callback_would_not_do() {
    let node = Node::new([1, 0]);
    for (options, variable, value) in [
        (&["--amd-tracer", "rocprofiler"][..], "UNUSED", ""),
        (&["--pc-sampling"], "UNUSED", ""),
        (&[], "OFFLOAD", "1"),
        (&[], "FUTURE_HIP", "1"),
        (&[], "ROCP_TOOL_LIBRARIES", "rocm/client.so"),
    ] {
        let mut run = node.case(options, "endless");
        // By then the adapter has had several turns at it.
        let report = run_until(&node, run.env(variable, value), |report| {
            launches(report).1 > 3000 && report["run"]["wall_s"].as_f64() > Some(0.7)
        });
        assert_eq!(metadata(&report, KEY), "", "{options:?} {variable}");
    }
}
