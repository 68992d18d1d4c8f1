//! What the samples find in programs whose time is planted.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Report, Scratch, eventually, number, succeed};
use crate::{
    assert_called_by, assert_seconds, assert_stacks_are_whole, build, build_plugin, function,
    functions, measure, outline, samplers, seconds,
};

#[test]
fn a_planted_split_is_found_within_three_points() {
    let (scratch, program) = build("stacks");
    for report in measure(&scratch, &program, "split", &[]) {
        let share = seconds(&report, "seventy") / number(&report["sampling"]["cpu_s"]);
        assert!((share - 0.7).abs() < 0.03, "{}", outline(&report));
        assert_seconds(&report, "main", 1.5);
        assert_called_by(&report, "seventy", "split");
        assert_stacks_are_whole(&report);
        assert_eq!(report["samples"][0]["function"], "seventy");
        assert!(
            report["samples"][0]["file"]
                .as_str()
                .unwrap()
                .ends_with("stacks.c")
        );
        assert!(report["samples"][0]["energy_j"].is_null());
    }
}

#[test]
fn threads_children_and_loaded_libraries_are_all_sampled() {
    let (scratch, program) = build("stacks");
    build_plugin(&scratch, "first.so", "in_first");
    build_plugin(&scratch, "second.so", "in_second");
    for report in measure(&scratch, &program, "family", &["--sample-hz", "200"]) {
        for place in ["thread", "c11_thread", "fork", "exec", "first", "second"] {
            assert_seconds(&report, &format!("in_{place}"), 0.2);
        }
        assert_eq!(function(&report, "in_first")["module"], "first.so");
        assert_stacks_are_whole(&report);
    }
}

#[test]
fn deep_large_realigned_and_interrupted_frames_lead_to_the_entry() {
    let (scratch, program) = build("stacks");
    for report in measure(&scratch, &program, "awkward", &[]) {
        for name in [
            "recurse",
            "large_frame",
            "realigned",
            "interrupted",
            "inlined",
        ] {
            assert_seconds(&report, name, 0.3);
        }
        assert_seconds(&report, "main", 1.5);
        assert_called_by(&report, "inlined", "around_inlined");
        assert_eq!(function(&report, "inlined")["inlined"], true);
        assert_eq!(function(&report, "around_inlined")["self_s"], 0.0);
        assert!(number(&function(&report, "around_inlined")["symbol_s"]) > 0.2);
    }
}

#[test]
fn assembly_without_tables_and_coroutines_keep_their_callers() {
    let (scratch, program) = build("stacks");
    for report in measure(&scratch, &program, "assembly", &[]) {
        assert_seconds(&report, "main", 0.3);
        if cfg!(target_arch = "x86_64") {
            assert_called_by(&report, "bare_assembly", "assembly");
            assert!(number(&report["sampling"]["searched_stacks"]) > 15.0);
        }
    }
    for report in measure(&scratch, &program, "coroutine", &[]) {
        assert_seconds(&report, "on_own_stack", 0.3);
        assert_stacks_are_whole(&report);
    }
}

#[test]
fn the_recorder_is_one_function_and_an_adapter_is_nobodys_caller() {
    let scratch = Scratch::new();
    let program = scratch.compile("tests/sampling/team.c", &["-fopenmp"]);
    for report in measure(&scratch, &program, "team", &[]) {
        assert_seconds(&report, "in_team", 0.2);
        assert_called_by(&report, "(ergscope)", "team");
        let is_ours = |it: &serde_json::Value| it["module"].to_string().contains("libergscope");
        assert!(
            !functions(&report).iter().any(is_ours),
            "{}",
            outline(&report)
        );
        let own_s = seconds(&report, "(ergscope)");
        assert_eq!(function(&report, "(ergscope)")["self_s"], own_s);
        let others_s = number(&report["sampling"]["cpu_s"]) - seconds(&report, "in_team");
        assert!(own_s <= others_s + 1e-6, "{}", outline(&report));
    }
}

/// The seconds that a function had to itself while these regions were open.
fn in_region(report: &Report, path: &[&str], name: &str) -> f64 {
    let regions = report["sampling"]["regions"].as_array().unwrap().iter();
    let functions = regions
        .filter(|region| region["path"].as_array().unwrap() == path)
        .flat_map(|region| region["functions"].as_array().unwrap());
    let named = functions.filter(|it| it["function"] == name);
    named.map(|it| number(&it["self_s"])).sum()
}

#[test]
fn samples_sit_under_the_region_that_was_open_however_short() {
    let (scratch, program) = build("stacks");
    for (sampler, mode) in samplers().into_iter().zip(["profile", "trace"]) {
        let options = ["--sampler", sampler, "--mode", mode, "--sample-hz", "200"];
        let report = scratch.measure(&options, &program, &["regions"]);
        for (path, name) in [
            (&[][..], "thirty"),
            (&["long"], "seventy"),
            (&["step", "even"], "in_even"),
            (&["step", "odd"], "in_odd"),
        ] {
            let (here, all) = (
                in_region(&report, path, name),
                number(&function(&report, name)["self_s"]),
            );
            assert!(
                all > 0.1 && here > 0.97 * all,
                "{name}: {:#}",
                report["sampling"]["regions"]
            );
        }
        let narrowed = scratch.report(&["--region", "step"]);
        assert_seconds(&narrowed, "alternate", 0.6);
        assert_eq!(
            seconds(&narrowed, "seventy") + seconds(&narrowed, "thirty"),
            0.0
        );
    }
}

#[test]
fn pauses_and_windows_hide_samples() {
    let (scratch, program) = build("stacks");
    for report in measure(&scratch, &program, "paused", &[]) {
        assert_seconds(&report, "leaf", 0.3);
        assert_eq!(seconds(&report, "unseen"), 0.0, "{}", outline(&report));
    }
    assert!(seconds(&scratch.report(&["--until", "100ms"]), "leaf") < 0.125);
    for report in measure(&scratch, &program, "paused", &["--start-paused"]) {
        assert_seconds(&report, "leaf", 0.15);
    }
    for report in measure(&scratch, &program, "waiting", &["--delay", "10min"]) {
        assert_eq!(report["sampling"]["samples"], 0);
    }
}

#[test]
fn samples_can_be_read_while_the_program_runs_and_after_a_kill() {
    let (scratch, program) = build("stacks");
    for sampler in samplers() {
        let mut run = scratch.run(&["--sampler", sampler, "--quiet"]);
        let run = run
            .arg(&program)
            .arg("waiting")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut running = run.spawn().unwrap();
        BufReader::new(running.stdout.take().unwrap())
            .read_line(&mut String::new())
            .unwrap();
        let has_most = || (seconds(&scratch.report(&[]), "leaf") > 0.2).then_some(());
        eventually("the samples to be written", has_most);
        assert!(running.wait().unwrap().success());

        let mut run = scratch.run(&["--sampler", sampler, "--quiet"]);
        assert!(!run.arg(&program).arg("killed").status().unwrap().success());
        assert_seconds(&scratch.report(&[]), "leaf", 0.3);
    }
}

#[test]
fn a_process_that_another_parent_started_for_the_run_is_sampled_too() {
    let (scratch, program) = build("stacks");
    build_plugin(&scratch, "first.so", "in_first");
    build_plugin(&scratch, "second.so", "in_second");
    for sampler in samplers() {
        let mut run = scratch.run(&["--sampler", sampler, "--quiet"]);
        let run = run.args([
            "sh",
            "-c",
            "env | grep -E '^(ERGSCOPE_|LD_PRELOAD)'; echo; cat",
        ]);
        let mut running = run
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut rank = scratch.command(&program);
        let lines = BufReader::new(running.stdout.as_mut().unwrap()).lines();
        for line in lines
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
        {
            let (name, value) = line.split_once('=').unwrap();
            rank.env(name, value);
        }
        // As on another node, the variable leads nowhere.
        succeed(rank.env("ERGSCOPE_TIMERS", "0:0:elsewhere").arg("family"));
        assert!(running.wait().unwrap().success());
        let report = scratch.report(&[]);
        for name in ["in_c11_thread", "in_fork", "in_exec", "in_second"] {
            assert_seconds(&report, name, 0.2);
        }
    }
}
