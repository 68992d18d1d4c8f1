//! Kernels, copies and calls, and living with other profilers.

use std::process::Stdio;

use serde_json::Value;

use crate::live::{continue_when, has_visits};
use crate::support::{Report, Scratch, assert_near, number, repository, succeed, text};
use crate::{Node, Programs};

/// `idle_w` is that of the first and of the last device's package, by `fake_sysfs.py`.
fn assert_phases(report: &Report, idle_w: [f64; 2]) {
    assert_eq!(report["trust"]["dropped_events"], 0);
    for (region, kernel, calls, seconds, watts) in [
        ("hot phase", "hot(Plant)", 3, 1.2, 400.0 + idle_w[0]),
        ("cool phase", "cool(Plant)", 2, 1.0, 100.0 + idle_w[1]),
    ] {
        let row = report.path(&format!("{region}/{kernel}"));
        assert_eq!(row["visits"], calls);
        assert_near(number(&row["inclusive_s"]), seconds, 0.001);
        assert_near(number(&row["energy_j"]), watts * seconds, 3.0);
        assert!(number(&report.region(region)["energy_j"]) >= number(&row["energy_j"]));
        assert_eq!(
            report.path(&format!("{region}/hipLaunchKernel"))["visits"],
            calls
        );
    }
}

#[test]
fn kernels_have_their_planted_times_and_joules_on_both_dies_of_an_mi250x() {
    let Some(node) = Node::mi250x() else { return };
    for mode in ["trace", "profile"] {
        let (_, report) = node.measure(&["--mode", mode], "phases");
        assert_phases(&report, [90.0, 120.0]);
        assert_eq!(report.region("hot(Plant)")["kind"], "kernel");
        assert_eq!(report.region("hipSetDevice")["kind"], "gpu_api");
        assert_eq!(report["gpu"]["launch"]["calls"], 5);
        assert_eq!(report["run"]["metadata"]["gpu.backend"], "hip");
        // The call that starts the runtime, and one that is not worth recording.
        assert_eq!(report.visits("hipGetDeviceCount"), 1);
        assert_eq!(report.find_region("hipGetLastError"), None);
    }
}

/// The phases on an MI300X, of which the job sees these `devices`.
fn assert_phases_on_mi300x(partition: &str, devices: &str, idle_w: [f64; 2]) {
    let Some(node) = Node::new(&format!("mi300x --partition {partition}")) else {
        return;
    };
    let mut run = node.case(&[], "phases");
    succeed(run.env("ROCR_VISIBLE_DEVICES", devices));
    assert_phases(&node.scratch.report(&[]), idle_w);
}

#[test]
fn joules_follow_the_devices_that_an_mi300x_job_was_given() {
    assert_phases_on_mi300x("SPX", "5,2", [190.0, 160.0]);
}

#[test]
fn partitions_of_an_mi300x_draw_from_their_package() {
    assert_phases_on_mi300x("DPX", "1,15", [140.0, 210.0]);
}

#[test]
fn copies_have_their_direction_and_size_also_from_pinned_memory() {
    let Some(node) = Node::mi250x() else { return };
    let (_, report) = node.measure(&[], "copies");
    let expected = [
        ("device_to_device", 2 << 20),
        ("device_to_host", 8 << 20),
        ("host_to_device", 12 << 20),
        ("memset", 1 << 20),
    ];
    assert_eq!(report.copies(), expected);
    assert_eq!(report.path("pinned/host_to_device")["visits"], 1);
    assert_eq!(
        (report.visits("hipMemcpy"), report.visits("hipFree")),
        (4, 2)
    );
}

#[test]
fn kernels_lie_under_the_region_of_their_thread_or_graph_launch() {
    let Some(node) = Node::mi250x() else { return };
    for mode in ["trace", "profile"] {
        let (_, report) = node.measure(&["--mode", mode], "threads");
        for (region, launches) in [("one", 1500), ("two", 1000), ("three", 500)] {
            assert_eq!(
                report.path(&format!("{region}/tiny(Plant)"))["visits"],
                launches
            );
        }
        assert_near(report.seconds("tiny(Plant)"), 3000.0 * 2e-6, 0.1);
    }
    let (_, report) = node.measure(&[], "graph");
    assert_eq!(report.path("replay/tiny(Plant)")["visits"], 40);
    assert_eq!(report.visits("tiny(Plant)"), 40);
}

#[test]
fn kernels_that_finish_during_exit_are_kept() {
    let Some(node) = Node::mi250x() else { return };
    let (_, report) = node.measure(&[], "unsynchronised");
    assert_eq!(report.path("first/hot(Plant)")["visits"], 4);
    assert_eq!(report.path("second/cool(Plant)")["visits"], 3);
}

#[test]
fn a_runtime_that_is_loaded_late_is_traced() {
    let Some(node) = Node::mi250x() else { return };
    let Programs {
        loader, library, ..
    } = node.programs;
    succeed(node.run(&[]).arg(loader).arg("burst").arg(library));
    assert_eq!(
        node.scratch.report(&[]).path("burst/tiny(Plant)")["visits"],
        50
    );
}

#[test]
fn the_programs_own_tracer_gets_its_kernels_and_the_report_says_so() {
    let Some(node) = Node::mi250x() else { return };
    let (theirs, report) = node.measure(&[], "profile-first");
    assert_eq!((theirs.as_str(), &report["gpu"]), ("20\n", &Value::Null));
    report.assert_warns("not_measured", &["yielded HIP", "from the start"]);

    let mut run = node.case(&["--quiet"], "profile-later");
    let has_ours = has_visits("tiny(Plant)", 10);
    let (output, report) = continue_when(&node.scratch, run.stdout(Stdio::piped()), has_ours);
    assert!(output.status.success());
    assert_eq!(
        (&*text(&output.stdout), report.visits("tiny(Plant)")),
        ("20\n", 10)
    );
    report.assert_warns(
        "not_measured",
        &["yielded HIP", "s after the process started"],
    );
}

#[test]
fn gpu_off_records_only_the_regions() {
    let Some(node) = Node::mi250x() else { return };
    let (_, report) = node.measure(&["--gpu", "off"], "burst");
    assert_eq!(report.paths(), ["burst"]);
    assert_eq!(report["gpu"], Value::Null);
    assert!(report.warnings("not_measured").is_empty());
}

#[test]
fn an_unknown_runtime_is_refused_before_anything_is_written_to_it() {
    let scratch = Scratch::new();
    let (loader, runtime) = (scratch.path("loader"), scratch.path("libamdhip64.so.8"));
    for (source, output, kind) in [
        ("loader.c", &loader, "-pie"),
        ("future_hip.c", &runtime, "-shared"),
    ] {
        let source = repository("tests/hip").join(source);
        succeed(
            scratch
                .command("cc")
                .arg(source)
                .args([kind, "-fPIC", "-ldl", "-o"])
                .arg(output),
        );
    }
    succeed(
        scratch
            .run(&[])
            .env_remove("HSA_TOOLS_LIB")
            .arg(loader)
            .arg("any")
            .arg(runtime),
    );
    scratch
        .report(&[])
        .assert_warns("not_measured", &["HIP 8.1.0 is unknown", "ROCm 6.0 to 7.2"]);
}
