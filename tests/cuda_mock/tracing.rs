//! Kernels, copies and calls, and living with other profilers.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use serde_json::Value;

use crate::amd_sensors::Sensors;
use crate::live::{continue_when, has_visits};
use crate::support::{Report, Scratch, assert_near, repository};
use crate::{CUPTI, Machine};

#[test]
fn work_and_calls_lie_under_the_regions_that_asked_for_them() {
    let machine = Machine::new();
    for mode in ["trace", "profile"] {
        let (_, report) = machine.finish(&mut machine.run(&["--mode", mode], &["basics"]));
        report.assert_clean();
        let expected = [
            ("copies", 1),
            ("copies/cudaMemcpy", 3),
            ("copies/cudaMemcpyPeer", 1),
            ("copies/cudaMemset", 1),
            ("copies/device_to_device", 1),
            ("copies/device_to_host", 1),
            ("copies/host_to_device", 1),
            ("copies/memset", 1),
            ("copies/peer_to_peer", 1),
            ("cudaMalloc", 1),
            ("replay", 1),
            ("replay/cudaGraphLaunch", 4),
            ("replay/node", 1000),
            ("solve", 1),
            ("solve/cudaLaunchKernel", 3),
            ("solve/library", 1),
            ("solve/library/cuLaunchKernel", 1),
            ("solve/library/gemm", 1),
            ("solve/step(float*)", 3),
            ("wait", 1),
            ("wait/cudaDeviceSynchronize", 1),
        ];
        assert_eq!(report.paths(), expected.map(|(path, _)| path));
        for (path, visits) in expected {
            assert_eq!(report.path(path)["visits"], visits, "{path}");
        }
        assert_near(report.seconds("step(float*)"), 0.06, 0.001);
        assert_eq!(report["gpu"]["launch"]["calls"], 8);
        let copies = report["gpu"]["copies"].as_array().unwrap().iter();
        let bytes: u64 = copies.map(|row| row["bytes"].as_u64().unwrap()).sum();
        assert_eq!(bytes, 5_000_001_400);
        assert_eq!(report["run"]["metadata"]["gpu.backend"], "cupti");
        assert_eq!(report["run"]["metadata"]["gpu.driver_cuda_version"], "13.0");
    }
}

#[test]
fn each_thread_keeps_its_own_kernels() {
    let report = Machine::new().measure("threads");
    report.assert_clean();
    for path in ["a/a", "b/b", "c/c"] {
        assert_eq!(report.path(path)["visits"], 20_000);
    }
}

#[test]
fn a_kernel_finds_its_region_after_half_a_million_polling_calls() {
    let report = Machine::new().measure("late");
    assert_eq!(report.path("early/slow")["visits"], 1);
    assert_eq!(report.visits("cudaEventQuery"), 500_000);
}

#[test]
fn memory_stays_bounded_over_millions_of_launches() {
    let machine = Machine::new();
    let (added_kb, report) = machine.finish(&mut machine.run(&["--mode", "profile"], &["flood"]));
    assert_eq!(report.path("flood/tiny")["visits"], 2_000_000);
    let added_kb: u64 = added_kb.trim().parse().unwrap();
    assert!(added_kb < 48 << 10, "{added_kb} kB");
}

/// Any sensor at the device's PCI address will do, so AMD's tree stands in for NVML.
#[test]
fn kernels_get_the_joules_of_the_device_at_their_pci_address() {
    let machine = Machine::new();
    let _sensors = Sensors::start(&machine.scratch, "mi300x");
    let (_, report) = machine.finish(&mut machine.run(&["--sysfs", "tree/sys"], &["devices"]));
    for (kernel, watts) in [("on_first", 190.0), ("on_second", 150.0)] {
        assert_near(
            report.region(kernel)["energy_j"].as_f64().unwrap(),
            watts * 0.5,
            3.0,
        );
    }
}

#[test]
fn reset_fork_and_exit_handlers_lose_and_repeat_nothing() {
    let report = Machine::new().measure("lifecycle");
    report.assert_clean();
    for (path, visits) in [
        ("before/first", 5),
        ("after/second", 6),
        ("after/cuLaunchKernel", 1),
        ("after/cudaLaunchKernel", 5),
        ("destructor/last", 2),
    ] {
        assert_eq!(report.path(path)["visits"], visits);
    }
}

#[test]
fn the_profiler_calls_choose_what_is_measured() {
    let machine = Machine::new();
    let (_, report) = machine.finish(&mut machine.run(&["--start-paused"], &["window"]));
    assert_eq!(report["gpu"]["kernels"].as_array().unwrap().len(), 1);
    assert_eq!(report.path("within/wanted")["visits"], 4);
}

#[test]
fn a_killed_program_keeps_its_finished_kernels() {
    let machine = Machine::new();
    let mut run = machine.run(&["--quiet"], &["killed"]);
    let (output, report) = continue_when(&machine.scratch, &mut run, has_visits("first", 5));
    assert_eq!(output.status.signal(), Some(libc::SIGKILL));
    assert_eq!(report.path("before/first")["visits"], 5);
}

#[test]
fn launches_of_a_forked_child_get_a_warning() {
    let report = Machine::new().measure("child");
    assert_eq!(report.visits("cudaLaunchKernel"), 5);
    report.assert_warns("not_measured", &["a forked child", "spawn"]);
}

#[test]
fn options_that_met_no_gpu_work_say_so() {
    let machine = Machine::new();
    let unused = |options: &[&str], case, narrowing: &[&str]| {
        machine.finish(&mut machine.run(options, &[case]));
        let report = machine.scratch.report(narrowing);
        let warnings = report.warnings("not_measured").into_iter();
        let named = warnings.filter_map(|it| it.split_once(" did nothing, because no GPU"));
        Vec::from_iter(named.map(|it| it.0)).join(" ")
    };
    for option in ["--gpu-counters=a", "--pc-sampling", "--separate"] {
        let name = option.split('=').next().unwrap();
        assert_eq!(unused(&[option], "no case", &[]), name);
    }
    let both = ["--gpu-arguments", "--separate"];
    assert_eq!(unused(&both, "no case", &[]), both.join(" "));
    assert_eq!(unused(&both, "signals", &[]), "--separate");
    assert_eq!(unused(&both, "basics", &["--region=copies"]), "");
}

#[test]
fn dropped_and_unfinished_work_is_counted_and_given_no_time() {
    let machine = Machine::new();
    let (_, report) = machine.finish(machine.run(&[], &["basics"]).env("MOCK_DROP", "node"));
    assert_eq!(report["trust"]["dropped_events"], 1000);
    let report = machine.measure("unfinished");
    assert_eq!(report["trust"]["dropped_events"], 1);
    assert_eq!(
        (report.visits("done"), report.find_region("endless")),
        (1, None)
    );
}

#[test]
fn our_thread_takes_none_of_the_programs_signals() {
    Machine::new().measure("signals").assert_clean();
}

#[test]
fn a_profiler_that_came_first_keeps_cupti() {
    let machine = Machine::new();
    for style in ["subscriber", "records"] {
        let (theirs, report) = machine.with_own_profiler(&["profile-first", style]);
        assert_eq!((theirs.as_str(), &report["gpu"]), ("20\n", &Value::Null));
        report.assert_warns("not_measured", &["yielded CUPTI", "from the start"]);
    }
}

#[test]
fn a_profiler_that_comes_later_gets_cupti_however_it_begins() {
    let machine = Machine::new();
    for style in ["subscriber", "records", "clock", "enable"] {
        let (theirs, report) = machine.with_own_profiler(&["profile-later", style]);
        assert_eq!(theirs, "20\n", "{style}");
        assert_eq!(report.path("ours/seen_by_us")["visits"], 10);
        assert_eq!(report.find_region("seen_by_them"), None);
        report.assert_warns(
            "not_measured",
            &["yielded CUPTI", "s after the process started"],
        );
    }
}

#[test]
fn yielding_lets_another_threads_call_return() {
    let (theirs, report) = Machine::new().with_own_profiler(&["profile-during-call"]);
    assert_eq!(theirs, "20\n");
    assert!(report.warnings("region_mismatch").is_empty());
}

#[test]
fn cupti_is_found_in_a_virtual_environment() {
    let machine = Machine::new();
    let wheel = machine
        .scratch
        .path("venv/lib/python3.12/site-packages/nvidia/cu13/lib");
    fs::create_dir_all(&wheel).unwrap();
    fs::rename(machine.scratch.path(CUPTI), wheel.join("libcupti.so.13")).unwrap();
    let mut run = machine.run(&[], &["basics"]);
    let (_, report) = machine.finish(run.env("VIRTUAL_ENV", machine.scratch.path("venv")));
    assert_eq!(report.visits("gemm"), 1);
}

/// An old driver keeps a real CUPTI on this machine out of the search.
#[test]
fn without_a_usable_cupti_the_program_runs_and_the_report_gives_the_cure() {
    let machine = Machine::new();
    let assert_refused = |words: &[&str]| {
        let mut run = machine.run(&[], &["basics"]);
        let (_, report) =
            machine.finish(run.env("MOCK_DRIVER", "11080").env("MOCK_CUPTI", "140000"));
        assert_eq!((report.visits("solve"), &report["gpu"]), (1, &Value::Null));
        report.assert_warns("not_measured", words);
    };
    assert_refused(&[
        "no CUPTI library",
        "CUDA_HOME",
        "pip install nvidia-cuda-cupti-cu11",
    ]);
    let cupti = machine.scratch.path(CUPTI);
    fs::rename(&cupti, cupti.with_file_name("libcupti.so.11.8")).unwrap();
    assert_refused(&["libcupti.so.11.8", "version 140000 are unknown"]);
}

#[test]
fn the_example_run_opens() {
    let scratch = Scratch::new();
    let mut report = scratch.ergscope();
    report
        .arg("report")
        .arg(repository("examples/h100-training.erg"));
    let report = Report::of(report.arg("--json"));
    assert_eq!(report.visits("cudaLaunchKernel"), 17_756);
    assert_near(report["energy"]["total_j"].as_f64().unwrap(), 4510.0, 0.5);
    assert!(report.warnings("damaged_input").is_empty());
}

#[test]
fn gpu_off_leaves_cupti_alone() {
    let machine = Machine::new();
    let (_, report) = machine.finish(&mut machine.run(&["--gpu", "off"], &["basics"]));
    report.assert_clean();
    assert_eq!(report["gpu"], Value::Null);
}
