//! When the SDK is started, and which copy.

use crate::support::{ERGSCOPE, Report, succeed};
use crate::{Node, assert_traced, metadata};

#[track_caller]
fn assert_passed_over((printed, report): &(String, Report), reason: &str) {
    assert_eq!(printed, "without the SDK\n");
    let why = metadata(report, "gpu.why_not_rocprofiler");
    assert!(why.contains(reason), "{why:?}");
}

#[test]
fn the_sdk_is_loaded_privately_by_the_first_call_and_children_inherit_nothing_of_it() {
    let node = Node::new([1, 0]);
    assert_eq!(
        node.finish(&mut node.case(&[], "unused")).0,
        "without the SDK\n"
    );
    let (printed, report) = node.finish(&mut node.case(&[], "describe"));
    assert_eq!(printed, "with the SDK\n");
    assert_traced(&report);
}

#[test]
fn a_runtime_that_is_loaded_late_and_privately_is_traced() {
    let node = Node::new([0, 6]);
    let library = node.build("cases.so", &["rocprofiler/cases.c"], &["-shared", "-fPIC"]);
    node.build("loader", &["hip/loader.c"], &[]);
    assert_traced(
        &node
            .finish(node.run(&[], "loader").arg("few").arg(library))
            .1,
    );
}

#[test]
fn an_sdk_elsewhere_is_used_only_if_it_belongs_to_the_programs_runtime() {
    let node = Node::new([1, 0]);
    node.move_sdk_to("spack/lib");
    let with = |name: &str, folder: &str| {
        node.finish(
            node.case(&[], "describe")
                .env(name, node.scratch.path(folder)),
        )
    };
    assert_passed_over(&with("ROCM_PATH", "nowhere"), "librocprofiler-sdk.so");
    assert_traced(&with("ROCM_PATH", "spack").1);
    assert_traced(&with("PAPI_ROCM_ROOT", "spack").1);
    assert_traced(&with("LD_LIBRARY_PATH", "spack/lib").1);

    // The same release with a runtime of its own, as beside a wheel of PyTorch.
    node.install("system", [1, 0]);
    assert_passed_over(&with("ROCM_PATH", "system"), "belongs to another ROCm");
    node.install("older", [0, 6]);
    succeed(
        node.scratch
            .command("sh")
            .args(["-c", "rm older/lib/libamdhip64*"]),
    );
    assert_passed_over(&with("ROCM_PATH", "older"), "belongs to another ROCm");
}

#[test]
fn a_script_that_clears_rocms_variables_does_no_harm() {
    let node = Node::new([1, 0]);
    let without = |name: &str| {
        let mut run = node.run(&[], "/usr/bin/env");
        node.finish(run.args(["-u", name, "./linked", "describe"]))
    };
    assert_traced(&without("ROCP_TOOL_LIBRARIES").1);
    assert_traced(&without("ROCPROFILER_REGISTER_FORCE_LOAD").1);
    node.move_sdk_to("gone");
    assert_passed_over(
        &without("ROCPROFILER_REGISTER_FORCE_LOAD"),
        "librocprofiler-sdk.so",
    );
    assert_eq!(without("LD_PRELOAD").0, "without the SDK\n");
}

#[test]
fn an_unknown_or_damaged_sdk_is_not_started() {
    let node = Node::new([1, 3]);
    let outcome = node.finish(&mut node.case(&[], "describe"));
    assert_passed_over(&outcome, "rocprofiler-sdk 1.3 is unknown");

    // In a wheel the name has no version, so the library is asked.
    let script = "cd rocm/lib && cp librocprofiler-sdk.so x && rm librocprofiler-sdk* && \
                  mv x librocprofiler-sdk.so";
    succeed(node.scratch.command("sh").args(["-c", script]));
    let report = node.measure(&[], "few");
    report.assert_warns("not_measured", &["1.3 is unknown", "0.4 to 1.2"]);
    assert_eq!(metadata(&report, "gpu.backend"), "hip");

    std::fs::write(node.scratch.path("rocm/lib/librocprofiler-sdk.so"), "").unwrap();
    let outcome = node.finish(&mut node.case(&[], "describe"));
    assert_passed_over(&outcome, "cannot be used");
}

#[test]
fn settings_keep_the_sdk_out_and_say_what_that_costs() {
    let node = Node::new([1, 0]);
    for options in [
        &["--amd-tracer", "hip"][..],
        &["--separate"],
        &["--gpu", "off"],
    ] {
        let (printed, report) =
            node.finish(&mut node.case(&[options, &["--hsa-calls"]].concat(), "describe"));
        assert_eq!(printed, "without the SDK\n");
        report.assert_warns("not_measured", &["--hsa-calls did nothing"]);
    }
    let mut run = node.case(&[], "describe");
    let outcome = node.finish(run.env("ROCPROFILER_REGISTER_FORCE_LOAD", "0"));
    assert_passed_over(&outcome, "FORCE_LOAD is set");
}

#[test]
fn an_sdk_that_the_program_has_loaded_and_may_yet_start_is_left_to_it() {
    let node = Node::new([1, 0]);
    let sdk = node.scratch.path("rocm/lib/librocprofiler-sdk.so");
    let run = |options| {
        node.finish(node.case(options, "few").env("LD_PRELOAD", &sdk))
            .1
    };
    let report = run(&[]);
    assert_eq!(metadata(&report, "gpu.backend"), "hip");
    assert!(metadata(&report, "gpu.why_not_rocprofiler").contains("loaded it for itself"));
    assert_traced(&run(&["--hsa-calls"]));
}

#[test]
fn without_the_driver_in_sysfs_the_sdk_has_to_be_asked_for() {
    let node = Node::new([1, 0]);
    std::fs::remove_dir(node.scratch.path("no-sensors/class/kfd")).unwrap();
    assert_eq!(
        node.finish(&mut node.case(&[], "describe")).0,
        "without the SDK\n"
    );
    assert_traced(&node.measure(&["--amd-tracer", "rocprofiler"], "few"));
}

#[test]
fn the_inner_of_two_runs_decides() {
    let node = Node::new([1, 0]);
    let nested = |tracer| {
        let mut run = node.run(&[], ERGSCOPE);
        run.args([
            "run",
            "-q",
            "--force",
            "-o",
            "inner.erg",
            "--amd-tracer",
            tracer,
        ]);
        node.finish(run.args(["--", "./linked", "describe"])).0
    };
    assert_eq!(nested("hip"), "without the SDK\n");
    assert_eq!(nested("auto"), "with the SDK\n");
    assert_traced(&Report::of(node.scratch.ergscope().args([
        "report",
        "inner.erg",
        "--json",
    ])));
}
