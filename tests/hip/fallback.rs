//! HIP's callback on the real runtime, where rocprofiler-sdk is absent or refused.
//!
//! That runtime was built without rocprofiler-register, so a preloaded library offers tables in
//! its place to the mocks of `tests/rocprofiler`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::Node;
use crate::support::{Report, repository, succeed};

fn install_mocks(node: &Node, [major, minor]: [&str; 2]) {
    let mut build = node
        .scratch
        .command(repository("tests/rocprofiler/mock/build.sh"));
    succeed(build.args(["rocm", major, minor]));
    let mut cc = node.scratch.command("cc");
    cc.arg(repository("tests/rocprofiler/offer.c"));
    cc.args(["-shared", "-fPIC", "-Lrocm/lib", "-lrocprofiler-register"]);
    succeed(cc.args(["-Wl,-rpath,$ORIGIN", "-o", "rocm/lib/offer.so"]));
}

fn measure_with_mocks(node: &Node, variable: &str) -> Report {
    let offer = node.scratch.path("rocm/lib/offer.so");
    let script = format!(r#"{variable} LD_PRELOAD="$LD_PRELOAD:$0" exec "$1" burst"#);
    let mut run = node.run(&["--amd-tracer", "auto"]);
    succeed(
        run.args(["sh", "-c", &script])
            .arg(offer)
            .arg(&node.programs.linked),
    );
    node.scratch.report(&[])
}

#[track_caller]
fn assert_fell_back(report: &Report, reason: &str) {
    assert_eq!(report.path("burst/tiny(Plant)")["visits"], 50);
    assert_eq!(report.visits("hipLaunchKernel"), 50);
    let metadata = &report["run"]["metadata"];
    assert_eq!(metadata["gpu.backend"], "hip");
    let why = metadata["gpu.why_not_rocprofiler"].as_str().unwrap();
    assert!(why.contains(reason), "{why}");
}

#[test]
fn a_runtime_that_the_sdk_cannot_trace_is_worth_a_warning_only_if_the_sdk_was_wanted() {
    let Some(node) = Node::mi250x() else { return };
    let reason = "without rocprofiler-register";
    let (_, report) = node.measure(&["--amd-tracer", "auto"], "burst");
    assert_fell_back(&report, reason);
    assert!(report.warnings("not_measured").is_empty());

    let (_, report) = node.measure(&["--amd-tracer", "auto", "--hsa-calls"], "burst");
    assert_fell_back(&report, reason);
    report.assert_warns("not_measured", &["HSA calls", reason]);

    let (_, report) = node.measure(&["--amd-tracer", "rocprofiler"], "burst");
    assert_eq!(report["gpu"], Value::Null);
    report.assert_warns("not_measured", &["were not recorded", reason]);
}

#[test]
fn an_sdk_that_is_unknown_or_refuses_gives_a_warning_and_the_callback() {
    for (version, variable, reason) in [
        (["2", "0"], "", "rocprofiler-sdk 2.0 is unknown"),
        (["0", "5"], "MOCK_FAULT=short-agent", "too short"),
        (["1", "0"], "MOCK_FAULT=no-service", "status 17"),
    ] {
        let Some(node) = Node::mi250x() else { return };
        install_mocks(&node, version);
        let report = measure_with_mocks(&node, variable);
        assert_fell_back(&report, reason);
        report.assert_warns("not_measured", &["in place of rocprofiler-sdk", reason]);
    }
}

#[test]
fn the_callback_stays_out_while_the_sdk_traces_even_if_hsa_loads_its_tools() {
    let Some(node) = Node::mi250x() else { return };
    install_mocks(&node, ["1", "0"]);
    let report = measure_with_mocks(&node, "HSA_TOOLS_ROCPROFILER_V1_TOOLS=1");
    assert_eq!(report["run"]["metadata"]["gpu.backend"], "rocprofiler");
    // The mock SDK sees nothing of the real runtime.
    assert_eq!(report.paths(), ["burst"]);
}

/// `ergscope` on the node, with this ROCm as the default.
fn inspect(node: &Node, rocm: &Path, command: &str) -> Command {
    let mut ergscope = node.on_it(node.scratch.ergscope());
    ergscope.arg(command).env("PAPI_ROCM_ROOT", rocm);
    for name in ["ROCM_PATH", "LD_LIBRARY_PATH"] {
        ergscope.env_remove(name);
    }
    ergscope
}

/// What `doctor` says of a component.
fn finding_of(doctor: &mut Command, component: &str) -> String {
    let report = Report::of(doctor.arg("--json"));
    let mut components = report["components"].as_array().unwrap().iter();
    let row = components.find(|row| row["name"] == component).unwrap();
    assert_eq!(row["enabled"] == true, row["cure"].is_null());
    let finding = row["detail"].as_str().or(row["reason"].as_str());
    finding.unwrap().to_owned()
}

#[test]
fn doctor_and_list_say_what_each_gpu_can_count_and_sample_or_why_not() {
    let Some(node) = Node::mi250x() else { return };
    install_mocks(&node, ["1", "0"]);
    let doctor = || inspect(&node, &node.scratch.path("rocm"), "doctor");
    let sampling = |fault| finding_of(doctor().env("MOCK_FAULT", fault), "amd pc sampling");
    assert_eq!(
        sampling("none-on-a"),
        "gfx90a: it offers no method of sampling; gfx942: stochastic, every 1048576 cycles"
    );
    assert!(sampling("old-driver").contains("driver cannot sample"));
    let counters = || finding_of(&mut doctor(), "amd counters");
    assert_eq!(counters(), "7 on gfx90a, 8 on gfx942");
    let list = Report::of(inspect(&node, &node.scratch.path("rocm"), "list").arg("--json"));
    let listed = list["gpu_counters"].as_array().unwrap();
    let waves = listed.iter().find(|it| it["name"] == "SQ_WAVES").unwrap();
    assert_eq!(waves["description"], "Waves that were dispatched");
    assert_eq!((listed.len(), &waves["gpu"]), (15, &"gfx90a".into()));
    fs::remove_dir_all(node.scratch.path("rocm/share")).unwrap();
    assert!(counters().contains("no definitions"));
}

#[test]
fn doctor_says_which_sdk_would_be_used_or_why_none() {
    let Some(node) = Node::mi250x() else { return };
    let finding = |rocm: &Path| finding_of(&mut inspect(&node, rocm, "doctor"), "rocprofiler");
    assert!(finding(&node.programs.rig.join("hip")).contains("without rocprofiler-register"));
    let rocm = node.scratch.path("rocm");
    install_mocks(&node, ["1", "0"]);
    assert!(finding(&rocm).ends_with("rocm/lib/librocprofiler-sdk.so.1.0.0"));
    let sdk = |version| rocm.join(format!("lib/librocprofiler-sdk.so.{version}"));
    fs::rename(sdk("1.0.0"), sdk("1.9.0")).unwrap();
    assert!(finding(&rocm).contains("1.9 is unknown"));
    fs::remove_file(sdk("1.9.0")).unwrap();
    assert!(finding(&rocm).ends_with("libamdhip64.so.7.0.1"));
}
