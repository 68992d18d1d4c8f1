//! Sampled programs, and what becomes of their binaries and sources afterwards.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::support::{RUN, Report, Scratch, eventually, number, repository, succeed};
use crate::{lines, view};

const OFTEN: &[&str] = &["--sample-hz", "500"];

/// Has `./hot`, built from a copy of its source.
fn built() -> Scratch {
    let scratch = Scratch::new();
    fs::copy(repository("tests/source/code/hot.c"), scratch.path("hot.c")).unwrap();
    shell(&scratch, "cc -O2 -g hot.c -o hot");
    scratch
}

fn shell(scratch: &Scratch, script: &str) {
    succeed(scratch.command("sh").args(["-ec", script]));
}

fn planted(report: &Report) -> Option<&Value> {
    let lines = report["source"]["lines"].as_array()?;
    lines.iter().find(|line| line["function"] == "divide")
}

/// Succeeds once the run, which may be going on, gives the planted line its text.
fn has_text(scratch: &Scratch) -> Option<()> {
    let output = scratch.ergscope().args(["report", RUN, "--json"]).output();
    let report = Report(serde_json::from_slice(&output.ok()?.stdout).ok()?);
    planted(&report)?["text"].is_string().then_some(())
}

#[test]
fn a_closed_run_reports_the_same_without_the_program_or_its_source() {
    let scratch = built();
    let report = scratch.measure(OFTEN, "./hot", &[]);
    let line = planted(&report).unwrap();
    assert_eq!(line, &lines(&report)[0]);
    assert!(line["text"].as_str().unwrap().ends_with("/* planted */"));
    assert_eq!(line["inlined_at"][0]["text"], "divide(); /* its caller */");
    assert_eq!(line["inlined_at"][0]["function"], "spin");
    assert!(number(&line["share"]) > 0.9 && number(&line["time_s"]) > 0.2);
    assert_eq!([&line["kernel"], &line["energy_j"]], [&Value::Null; 2]);
    let shown = view(&scratch, &[]);
    assert!(shown.contains("Function spin:") && shown.contains("\n  hot.c:7  for (int i"));

    shell(&scratch, "rm hot hot.c");
    assert_eq!(scratch.report(&[]).0, report.0);
    assert_eq!(view(&scratch, &[]), shown);
}

#[test]
fn a_run_that_is_not_closed_is_resolved_as_it_is_read() {
    let scratch = built();
    let mut run = scratch.run(OFTEN);
    let mut run = run
        .args(["./hot", "hang"])
        .process_group(0)
        .spawn()
        .unwrap();
    let has_text = || has_text(&scratch);
    let live = std::panic::catch_unwind(|| eventually("the planted line", has_text));
    kill_process_group(Pid::from_child(&run), Signal::KILL).unwrap();
    run.wait().unwrap();
    live.unwrap();
    assert!(has_text().is_some());
}

#[test]
fn a_binary_that_is_rebuilt_during_the_run_is_read_only_from_a_copy() {
    let scratch = built();
    shell(&scratch, "mkdir kept; cp hot kept");
    // `cat` holds the rebuild back until the run has noted which binary it was.
    let job = "cp kept/hot hot; ./hot; cat; rm hot; cc -O0 -g -Dspin=other hot.c -o hot";
    let measure = |run: &mut Command| {
        let run = run.args(["sh", "-ec", job]).stdin(Stdio::piped());
        let mut run = run.spawn().unwrap();
        eventually("the planted line", || has_text(&scratch));
        assert!(run.wait().unwrap().success());
        scratch.report(&[])
    };
    let report = measure(&mut scratch.run(OFTEN));
    report.assert_warns("no_symbols", &["/hot has changed", "ERGSCOPE_DEBUG_PATH"]);
    assert!(planted(&report).is_none());
    let is_nameless = |line: &Value| line["function"] == "(unknown in hot)";
    assert!(lines(&report).iter().any(is_nameless));

    fs::remove_dir_all(scratch.path(RUN)).unwrap();
    let mut run = scratch.run(OFTEN);
    let report = measure(run.env("ERGSCOPE_DEBUG_PATH", scratch.path("kept")));
    assert_eq!(planted(&report).unwrap()["line"], 7);
}

#[test]
fn a_source_that_is_newer_than_its_program_lends_no_text() {
    let scratch = built();
    shell(&scratch, "sed -i 1d hot.c; touch -d '1 minute ago' hot");
    let report = scratch.measure(OFTEN, "./hot", &[]);
    let line = planted(&report).unwrap();
    assert_eq!((number(&line["line"]), &line["text"]), (7.0, &Value::Null));
}
