//! What is recorded once the SDK runs.

use crate::live::{continue_when, has_visits};
use crate::support::assert_near;
use crate::{Node, assert_traced, metadata};

#[test]
fn kernels_lie_under_their_threads_region_with_each_generation_of_the_sdk() {
    for (version, rocm) in [
        ([0, 4], "6.2"),
        ([0, 6], "6.4"),
        ([1, 0], "7.0"),
        ([1, 2], "7.0"),
    ] {
        let node = Node::new(version);
        for mode in ["trace", "profile"] {
            let report = node.measure(&["--mode", mode], "kernels");
            report.assert_clean();
            for (path, calls, ns) in [
                ("steps/step(int)", 2000, 2000),
                ("thread/side", 3000, 1000),
                ("replay/node", 40, 500),
            ] {
                assert_eq!(report.path(path)["visits"], calls);
                let seconds = report.path(path)["inclusive_s"].as_f64().unwrap();
                assert_near(seconds, f64::from(calls * ns) / 1e9, 1e-6);
            }
            assert_eq!(report.path("thread/hipLaunchKernel")["visits"], 3000);
            assert_eq!(report.region("hipGraphLaunch")["kind"], "gpu_api");
            // The program makes one such call, and hipMalloc makes another.
            assert_eq!(report.visits("hipStreamQuery"), 1);
            assert_eq!(report.find_region("hipGetLastError"), None);
            assert_eq!(report.find_region("hsa_signal_store_screlease"), None);
            let sdk = format!("{}.{}", version[0], version[1]);
            assert_eq!(metadata(&report, "gpu.rocprofiler_version"), sdk);
            assert_eq!(metadata(&report, "gpu.runtime_version"), rocm);
        }
    }
}

#[test]
fn copies_and_memsets_have_their_direction_and_bytes_whatever_carries_them_out() {
    for version in [[0, 5], [1, 1]] {
        let report = Node::new(version).measure(&[], "copies");
        report.assert_clean();
        let expected = [
            ("device_to_device", 600),
            ("device_to_host", 10 << 20),
            ("host_to_device", 17 << 20),
            ("memset", 4000),
            ("peer_to_peer", 4 << 20),
        ];
        assert_eq!(report.copies(), expected);
        for path in [
            "engine/host_to_device",
            "pinned/device_to_host",
            "kernel/device_to_device",
            "any way/device_to_host",
            "fill/memset",
            // Its size is not known, so it is no copy of 0 bytes.
            "unstated/__amd_rocclr_copyBuffer",
        ] {
            assert_eq!(report.path(path)["visits"], 2);
        }
    }
}

#[test]
fn hsa_calls_are_regions_on_request_and_leave_kernels_in_place() {
    for version in [[0, 4], [1, 0]] {
        let node = Node::new(version);
        let report = node.measure(&["--hsa-calls"], "few");
        assert_traced(&report);
        let doorbell = report.path("steps/hipLaunchKernel/hsa_signal_store_screlease");
        assert_eq!(doorbell["visits"], 95);

        let report = node.measure(&["--hsa-calls"], "copies");
        assert_eq!(
            report.path("engine/hipMemcpyAsync/hsa_amd_memory_async_copy")["visits"],
            2
        );
        assert_eq!(report.find_region("hsa_signal_load_relaxed"), None);
    }
}

#[test]
fn a_kernel_that_bypasses_hip_lies_under_its_region() {
    let report = Node::new([1, 0]).measure(&[], "offload");
    assert_eq!(report.paths(), ["target", "target/loop"]);
}

#[test]
fn hips_profiler_calls_bound_what_is_measured() {
    assert_traced(&Node::new([1, 0]).measure(&["--start-paused"], "window"));
}

#[test]
fn unloading_flushes_and_keeps_names() {
    // The program ends with `_exit`, so the SDK is never finalised.
    let report = Node::new([1, 0]).measure(&[], "modules");
    assert_eq!(
        (report.visits("first"), report.visits("compiled")),
        (2, 5000)
    );
}

#[test]
fn the_last_records_are_flushed_at_exit() {
    let node = Node::new([0, 6]);
    assert_traced(
        &node
            .finish(node.case(&[], "few").env("MOCK_FAULT", "no-unloading"))
            .1,
    );
}

#[test]
fn records_are_flushed_while_the_program_runs_and_survive_its_death() {
    let node = Node::new([1, 0]);
    let mut run = node.case(&[], "linger");
    let (_, report) = continue_when(&node.scratch, &mut run, has_visits("step(int)", 95));
    assert_eq!(report["run"]["signal"], 9);
    assert_eq!(report.visits("step(int)"), 95);
}

#[test]
fn tracing_stops_before_the_sdk_has_eaten_the_programs_memory() {
    let node = Node::new([1, 0]);
    let mut run = node.case(&["--amd-tracer", "rocprofiler"], "resume");
    let (_, report) = continue_when(&node.scratch, run.env("MOCK_FAULT", "old"), |report| {
        report
            .warnings("not_measured")
            .iter()
            .any(|it| it.contains("million"))
    });
    report.assert_warns("not_measured", &["50 million calls", "--amd-tracer hip"]);
    assert!(report.visits("hipMalloc") == 1 && report.visits("steps") == 2);
    assert_eq!(report["trust"]["dropped_events"], 0);
}

#[test]
fn records_that_are_lost_or_unreadable_are_counted_once() {
    for version in [[0, 4], [1, 0]] {
        let node = Node::new(version);
        for fault in ["drops", "silent", "no-times", "short-record"] {
            let mut run = node.case(&["--amd-tracer", "rocprofiler"], "few");
            let (_, report) = node.finish(run.env("MOCK_FAULT", fault));
            assert_eq!(report.visits("step(int)"), 86, "{fault}");
            assert_eq!(report["trust"]["dropped_events"], 9, "{fault}");
            if fault == "short-record" {
                report.assert_warns("not_measured", &["shorter", "--amd-tracer hip"]);
            }
        }
    }
}

#[test]
fn children_that_are_forked_before_or_after_the_first_call_end_well() {
    let node = Node::new([1, 0]);
    for (case, launches) in [("fork-first", 102), ("fork-later", 100)] {
        let report = node.measure(&[], case);
        assert_eq!(report.path("steps/step(int)")["visits"], launches);
        report.assert_clean();
    }
}
