//! Kills, crashes, a collector that stops and a disk that fills.

use std::io::BufRead;
use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use crate::live::{Live, is_running, signal, stop};
use crate::support::{ERGSCOPE, RUN, eventually, succeed, text};
use crate::{MODES, build, measure};

#[test]
fn however_the_program_ends_every_event_is_kept_and_open_regions_are_flagged() {
    let (scratch, program) = build("faults");
    let endings = [
        ("killed", None, Some(libc::SIGKILL)),
        ("terminated", None, Some(libc::SIGTERM)),
        ("crashes", None, Some(libc::SIGSEGV)),
        ("exits_at_once", Some(3), None),
        ("returns", Some(0), None),
    ];
    for (scenario, code, signal) in endings {
        for mode in MODES {
            let status = scratch
                .run(mode)
                .arg(&program)
                .arg(scenario)
                .output()
                .unwrap()
                .status;
            assert_eq!((status.code(), status.signal()), (code, signal));
            let report = scratch.report(&[]);
            assert_eq!(report.visits("done"), 1000);
            assert!(report.path("outer/inner")["inclusive_s"].as_f64().unwrap() >= 0.05);
            report.assert_warns("region_left_open", &["\"inner\"", "\"outer\""]);
            let run = ["exit_code", "signal", "complete"].map(|field| report["run"][field].clone());
            assert_eq!(json!(run), json!([code, signal, signal.is_none()]));
            assert_eq!(report.warnings("incomplete").is_empty(), signal.is_none());
        }
    }
}

#[test]
fn killing_the_whole_job_loses_at_most_the_last_second() {
    let (scratch, program) = build("faults");
    for mode in MODES {
        let mut live = Live::start(scratch.run(mode).arg(&program).arg("ticks"));
        let mut times: Vec<f64> = (0..100).map(|_| live.line().parse().unwrap()).collect();
        signal(live.collector(), libc::SIGKILL);
        signal(-live.pid(), libc::SIGKILL);
        times.extend(
            (&mut live.stdout)
                .lines()
                .map(|line| line.unwrap().parse::<f64>().unwrap()),
        );
        live.finish();

        let report = scratch.report(&[]);
        let safe = times
            .iter()
            .filter(|&time| times.last().unwrap() - time > 1.0)
            .count() as u64;
        assert!(
            safe > 40 && report.visits("tick") >= safe,
            "{} of {safe}",
            report.visits("tick")
        );
        assert!(report.seconds("main") > 1.0);
        assert_eq!(
            (&report["run"]["complete"], &report["run"]["exit_code"]),
            (&json!(false), &json!(null))
        );
        report.assert_warns("incomplete", &["breaks off"]);
        report.assert_warns("region_left_open", &["\"main\""]);
    }
}

#[test]
fn if_only_ergscope_run_is_killed_the_program_and_the_recording_go_on() {
    let (scratch, program) = build("faults");
    let mut live = Live::start(scratch.run(&[]).arg(program).arg("waits"));
    live.expect("ready");
    let helpers = [live.collector(), live.child("signal-witness")];
    signal(live.pid(), libc::SIGKILL);
    live.finish();
    eventually("the helpers' end", || {
        (!helpers.into_iter().any(is_running)).then_some(())
    });
    let report = scratch.report(&[]);
    assert_eq!(report.visits("done"), 1000);
    assert!(report.warnings("region_left_open").is_empty());
    report.assert_warns("incomplete", &["`ergscope run` was killed"]);
}

#[test]
fn a_run_can_be_read_while_it_is_written() {
    let (scratch, program) = build("faults");
    for mode in MODES {
        let mut live = Live::start(scratch.run(mode).arg(&program).arg("waits"));
        live.expect("ready");
        let so_far = eventually("the open region's time", || {
            Some(scratch.report(&[])).filter(|report| {
                report.find_region("inner").is_some() && report.seconds("inner") > 0.3
            })
        });
        assert_eq!(
            (so_far.visits("done"), &so_far["run"]["complete"]),
            (1000, &json!(false))
        );
        assert!(live.finish().status.success());
        scratch.report(&[]).assert_clean();
    }
}

#[test]
fn a_dead_collector_does_not_hold_the_program_up() {
    let (scratch, program) = build("faults");
    let mut live = Live::start(scratch.run(&[]).arg(program).arg("floods"));
    live.expect("ready");
    signal(live.collector(), libc::SIGKILL);
    live.let_go_on();
    live.expect("flooded");
    live.let_go_on();
    live.expect("finished");
    let output = live.finish();
    assert!(output.status.success() && text(&output.stderr).contains("the collector died"));
    assert_eq!(scratch.report(&[])["run"]["complete"], false);
}

#[test]
fn while_the_collector_is_stopped_losses_are_counted_by_thread_and_the_rest_stays_readable() {
    let (scratch, program) = build("faults");
    for mode in MODES {
        let mut live = Live::start(scratch.run(mode).arg(&program).arg("floods"));
        live.expect("ready");
        stop(live.collector());
        live.let_go_on();
        live.expect("flooded");
        signal(live.collector(), libc::SIGCONT);
        eventually("the backlog", || {
            scratch
                .report(&[])
                .warnings("events_dropped")
                .first()
                .map(drop)
        });
        live.let_go_on();
        assert!(live.finish().status.success());

        let report = scratch.report(&[]);
        let count = |section: &str, field: &str| report[section][field].as_u64().unwrap();
        // Each thread's lost entries are made up for by a restated region.
        let restated = 4 + (4 - report.visits("main"));
        let written = 4 * 2 * (2_000_000 + 500 + 3);
        assert_eq!(
            count("run", "events") + count("trust", "dropped_events"),
            written + restated
        );
        report.assert_warns("events_dropped", &["in thread"]);
        assert_eq!(
            report.path("main/entered during the flood/afterwards")["visits"],
            2000
        );
        assert!(
            report.warnings("region_left_open").is_empty()
                && report.warnings("region_mismatch").is_empty()
        );
        assert!(report["trust"]["overhead_s"].as_f64().unwrap() > 1.0);
    }
}

#[test]
fn a_collector_that_stays_stopped_does_not_hold_ergscope_up() {
    let (scratch, program) = build("faults");
    let mut live = Live::start(scratch.run(&[]).arg(program).arg("waits"));
    live.expect("ready");
    let collector = live.collector();
    stop(collector);
    let output = live.finish();
    signal(collector, libc::SIGCONT);
    assert!(output.status.success() && text(&output.stderr).contains("stopped or stuck"));
    eventually("the collector's end", || {
        (!is_running(collector)).then_some(())
    });
    assert_eq!(scratch.report(&[]).visits("done"), 1000);
}

#[test]
fn a_process_that_finds_the_collectors_queue_full_runs_and_is_told_of() {
    let (scratch, _) = build("processes");
    // In this network of its own, two may wait.
    let script = "echo 1 >/proc/sys/net/core/somaxconn && exec \"$@\"";
    let workers =
        "echo ready; read -r _; for n in 1 2 3; do ./processes worker $n; done; echo done";
    let mut unshare = scratch.command("unshare");
    unshare.args(["--map-root-user", "--net", "sh", "-c", script, "sh"]);
    let mut live = Live::start(unshare.args([ERGSCOPE, "run", "-o", RUN, "sh", "-c", workers]));
    live.expect("ready");
    let collector = live.collector();
    eventually("the shell's arrival", || {
        (scratch.report(&[])["run"]["processes"] == 1).then_some(())
    });
    stop(collector);
    live.let_go_on();
    live.expect("done");
    signal(collector, libc::SIGCONT);
    assert!(live.finish().status.success());
    let report = scratch.report(&[]);
    assert_eq!(report.paths(), ["1", "2"]);
    report.assert_warns("not_measured", &["queue was full", "somaxconn"]);
}

#[test]
fn a_full_disk_ends_the_recording_and_not_the_program() {
    let (scratch, _) = build("faults");
    let script = format!(
        "mkdir disk && mount -t tmpfs -o size=512k none disk && \
         \"$0\" run -o disk/{RUN} -- ./faults fills && cp -r disk/{RUN} ."
    );
    let output = succeed(scratch.command("unshare").args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        &script,
        ERGSCOPE,
    ]));
    assert_eq!(text(&output.stdout), "finished\n");
    assert!(text(&output.stderr).contains("No space left"));
    let report = scratch.report(&[]);
    assert_eq!(report.visits("early"), 10);
    assert_eq!(
        (&report["run"]["complete"], &report["run"]["exit_code"]),
        (&json!(false), &json!(0))
    );
    let counts = [&report["run"]["events"], &report["trust"]["dropped_events"]];
    assert_eq!(
        counts
            .map(|count| count.as_u64().unwrap())
            .iter()
            .sum::<u64>(),
        6_000_020
    );
    report.assert_warns("incomplete", &["No space left"]);
    assert!(report.warnings("damaged_input").is_empty());
}

#[test]
fn more_live_processes_than_the_collector_has_descriptors_are_all_measured() {
    let (scratch, program) = build("faults");
    let mut command = scratch.command("prlimit");
    command.args(["--nofile=40", ERGSCOPE, "run", "-o", RUN, "--"]);
    succeed(command.arg(program).arg("broods"));
    let report = scratch.report(&[]);
    report.assert_clean();
    assert_eq!(report.visits("child"), 100);
}

#[test]
fn a_child_that_has_no_descriptor_left_runs_and_is_told_of() {
    let report = measure("faults", "forks_without_descriptors", &[]);
    assert_eq!(report.paths(), ["parent"]);
    report.assert_warns("not_measured", &["forked processes", "ulimit -n"]);
}
