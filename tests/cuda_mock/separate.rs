//! `--separate`. The program itself aborts if a kernel sees, or leaves, memory other than it should.

use std::thread;

use crate::Machine;
use crate::support::{Report, assert_near, repository, succeed};

/// How often the two kernels were repeated, and the report.
fn separate(options: &[&str], hazard: &str) -> ([u64; 2], Report) {
    let machine = Machine::with("lockstep.c");
    let options = [&["--separate"], options].concat();
    let mut run = machine.run(&options, &[hazard]);
    run.arg(repository("tests/cuda_mock/kernels.cubin"));
    if hazard == "heap" {
        run.arg(repository("tests/cuda_mock/heap.cubin"));
    } else if hazard == "ucx" {
        let mut compiler = machine.scratch.command("cc");
        succeed(compiler.args(["-shared", "-xc", "/dev/null", "-o", "libucp.so.0"]));
        run.env("LD_PRELOAD", machine.scratch.path("libucp.so.0"));
    }
    let (printed, report) = machine.finish(&mut run);
    let counts: Vec<_> = printed.split_whitespace().flat_map(str::parse).collect();
    assert_eq!(report["trust"]["dropped_events"], 0);
    (counts.try_into().unwrap(), report)
}

/// The cases mostly sleep.
fn side_by_side<T: Sync>(cases: &[T], check: impl Fn(&T) + Sync) {
    thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| check(case));
        }
    });
}

fn added(report: &Report, field: &str) -> f64 {
    let value = report["run"]["added"][field].as_f64();
    value.unwrap_or_else(|| panic!("no {field} in {:#}", report["run"]))
}

#[test]
fn repeats_leave_the_results_counts_and_times_as_they_were() {
    let cases = [
        ("none", "trace"),
        ("none", "profile"),
        ("threads", "trace"),
        ("capture", "trace"),
    ];
    side_by_side(&cases, |&(hazard, mode)| {
        let ([hot, cool], report) = separate(&["--separate-limit=3s", "--mode", mode], hazard);
        assert!(hot > 1 && cool > 1, "{hazard}: {hot}, {cool}");
        assert_eq!(report.warnings("not_repeated"), [""; 0]);
        assert_eq!(added(&report, "repeats"), (hot + cool) as f64);
        for (path, seconds) in [("loop/hot", 1.2), ("loop/cool", 0.72)] {
            let row = report.path(path);
            assert_eq!(row["visits"], 1200);
            assert_near(row["inclusive_s"].as_f64().unwrap(), seconds, 0.001);
        }
        assert_eq!(report.find_region("ergscope_compare"), None);
        assert_eq!(report["gpu"]["copies"].as_array().unwrap().len(), 0);
        let wall_s = report["run"]["wall_s"].as_f64().unwrap();
        assert!(added(&report, "time_s") > 1.5);
        assert!(report.seconds("loop") + added(&report, "time_s") < wall_s + 0.01);
    });
}

#[test]
fn what_cannot_be_repeated_safely_gets_pauses_and_a_reason() {
    let cases = [
        ("printf", "print"),
        ("nccl", "communicate"),
        ("unknown", "could not be read"),
        ("pinned", "host memory"),
        ("flag", "host memory"),
        ("elsewhere", "not saved"),
        ("heap", "allocate memory"),
        ("ucx", "libucp"),
        ("exported", "shares GPU memory"),
        ("full", "too large"),
        ("graph", "graphs"),
    ];
    side_by_side(&cases, |&(hazard, reason)| {
        let ([hot, _], report) = separate(&["--separate-limit=3s"], hazard);
        assert_eq!(hot, 0, "{hazard}");
        report.assert_warns("not_repeated", &[reason, "pauses between launches"]);
        assert!(added(&report, "pauses") > 0.0, "{hazard}");
    });
}

#[test]
fn a_kernel_that_waits_for_the_next_or_writes_anywhere_does_no_harm() {
    let cases = [
        ("waiter", "wait for later work"),
        ("waits-once", "wait for later work"),
        ("erratic", "different places"),
    ];
    side_by_side(&cases, |&(hazard, reason)| {
        let ([hot, _], report) = separate(&["--separate-limit=4s"], hazard);
        assert_eq!(hot, u64::from(hazard == "erratic"));
        report.assert_warns("not_repeated", &[reason]);
    });
}

#[test]
fn a_signal_handler_runs_once_the_memory_is_whole_again() {
    let ([hot, _], report) = separate(&[], "signal");
    assert!(hot >= 3);
    assert_eq!(report["run"]["complete"], true);
}

#[test]
fn a_program_that_times_its_kernels_is_left_alone_and_told() {
    let (repeats, report) = separate(&[], "timed");
    assert_eq!(repeats, [0, 0]);
    report.assert_warns("not_repeated", &["times the GPU with events"]);
}

#[test]
fn nothing_is_added_while_nothing_is_measured() {
    let cases: [(&[&str], _); 4] = [
        (&[], "paused"),
        (&["--start-paused"], "none"),
        (&["--delay=1h"], "none"),
        (&["--gpu=off"], "none"),
    ];
    side_by_side(&cases, |&(options, hazard)| {
        assert_eq!(separate(options, hazard).0, [0, 0], "{options:?}");
    });
}
