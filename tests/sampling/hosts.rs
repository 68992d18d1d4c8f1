//! Programs that were not written for these tests, and Python.

use crate::support::{Report, Scratch, number, repository, skip, succeed, text};
use crate::{
    assert_called_by, assert_seconds, assert_stacks_are_whole, function, functions, outline,
    samplers, seconds,
};

const QUERY: &str = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000) \
                     select count(distinct printf('%x', i * 7919 % 100003)) from n";

#[test]
fn xz_and_sqlite_give_their_own_output_and_whole_stacks() {
    let scratch = Scratch::new();
    let mut random = fastrand::Rng::with_seed(5);
    let text: String = (0..200_000)
        .map(|_| format!("{} ", random.u32(..5000)))
        .collect();
    std::fs::write(scratch.path("text"), text).unwrap();
    for (command, library) in [
        (
            &["xz", "-T2", "--block-size=300k", "-c", "text"][..],
            "liblzma",
        ),
        (&["sqlite3", ":memory:", QUERY], "sqlite3"),
    ] {
        let Ok(bare) = scratch.command(command[0]).args(&command[1..]).output() else {
            skip(&format!("{} is not installed", command[0]));
            continue;
        };
        for sampler in samplers() {
            let mut run = scratch.run(&["--sampler", sampler, "--sample-hz", "250"]);
            assert!(succeed(run.args(command)).stdout == bare.stdout);
            let report = scratch.report(&[]);
            assert_stacks_are_whole(&report);
            let is_there = |it: &&serde_json::Value| {
                it["module"].as_str().is_some_and(|it| it.contains(library))
            };
            let there_s: f64 = functions(&report)
                .iter()
                .filter(is_there)
                .map(|it| number(&it["self_s"]))
                .sum();
            assert!(
                there_s > 0.5 * number(&report["sampling"]["cpu_s"]),
                "{}",
                outline(&report)
            );
        }
    }
}

/// `python3` may be a script that starts dozens of processes first.
fn python(scratch: &Scratch) -> String {
    let mut ask = scratch.command("python3");
    let path = succeed(ask.args(["-c", "import sys; print(sys.executable)"])).stdout;
    text(&path).trim().to_owned()
}

fn lacks_timers(report: &Report) -> bool {
    let lacks = !report["sampling"]["method"].to_string().contains("timers");
    if lacks {
        println!("skipped: this kernel's timers could interrupt a call");
    }
    lacks
}

#[test]
fn python_functions_stand_in_the_native_stack_and_no_time_counts_twice() {
    let scratch = Scratch::new();
    let script = repository("tests/sampling/script.py");
    let report = scratch.measure(&[], python(&scratch), &[script.to_str().unwrap()]);
    if lacks_timers(&report) {
        return;
    }
    // Methods have their class in their name from Python 3.11 on.
    let has_classes = functions(&report)
        .iter()
        .any(|it| it["function"] == "Model.forward");
    let method = |name| format!("{}{name}", if has_classes { "Model." } else { "" });
    assert_seconds(&report, &method("forward"), 0.7);
    assert_seconds(&report, &method("backward"), 0.3);
    assert_called_by(&report, &method("forward"), "train");
    assert_eq!(function(&report, "train")["file"], script.to_str().unwrap());
    let native_caller = &function(&report, &method("key"))["callers"][0]["function"];
    assert_ne!(
        function(&report, native_caller.as_str().unwrap())["module"],
        "[python]"
    );
    assert!(
        seconds(&report, "_PyEval_EvalFrameDefault") < 0.1,
        "{}",
        outline(&report)
    );
    assert_stacks_are_whole(&report);
}

/// Runs `work` with a variable of `slow_samples.c` set, and checks that its CPU time is all there.
fn assert_slow_samples_add_up(variable: &str, value: &str) {
    let scratch = Scratch::new();
    let library = scratch.compile("tests/sampling/slow_samples.c", &["-shared", "-fPIC"]);
    let script = "import ctypes, sys, time
def work():
    start = time.thread_time()
    ctypes.c_int.in_dll(ctypes.CDLL(None), sys.argv[1]).value = int(sys.argv[2])
    sum(range(60_000_000))
    print(time.thread_time() - start)
work()";
    let mut run = scratch.run(&["--sample-hz", "1000"]);
    run.args(["timeout", "-s", "KILL", "60", &python(&scratch), "-c"]);
    let output = succeed(
        run.args([script, variable, value])
            .env("LD_PRELOAD", library),
    );
    let spent_s = text(&output.stdout).trim().parse().unwrap();
    let report = scratch.report(&[]);
    if !lacks_timers(&report) {
        assert_seconds(&report, "work", spent_s);
    }
}

#[test]
fn python_goes_on_under_samples_that_outlast_their_period() {
    assert_slow_samples_add_up("work_us", "1500");
}

#[test]
fn sampling_goes_on_after_a_thread_was_stopped_in_a_sample() {
    assert_slow_samples_add_up("sleep_s", "2");
}

#[test]
fn python_time_counts_once_after_the_collector_was_held_up() {
    let scratch = Scratch::new();
    // The variable holds the collector's process id.
    let script = "import os, signal, time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: sum(range(400_000))
collector = int(os.environ['ERGSCOPE_TIMERS'].split(':')[0])
for sent in (signal.SIGSTOP, signal.SIGCONT) * 2:
    burn(0.1 if sent == signal.SIGSTOP else 0.4)
    os.kill(collector, sent)";
    let report = scratch.measure(&[], python(&scratch), &["-c", script]);
    let cpu_s = crate::support::number(&report["sampling"]["cpu_s"]);
    assert!((0.7..1.3).contains(&cpu_s), "{cpu_s}");
}
