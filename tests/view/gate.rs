//! `diff --fail-above`: 0 if it passed, 1 if it failed, and 2 if the runs cannot tell.

use std::fs;

use serde_json::Value;

use crate::diff::{TWO_TRACES, assert_ends, command, diff, write_repeats, write_two_traces};
use crate::job::{Job, Skew};
use crate::made_up::{MS, Trace, write_regions};
use crate::support::Scratch;

#[track_caller]
fn assert_gate(scratch: &Scratch, inputs: &str, limits: &str, status: i32, words: &str) {
    assert_ends(
        command(scratch, inputs).args(["--fail-above", limits]),
        status,
        words,
    );
}

#[test]
fn growth_of_the_whole_or_of_a_region_that_matters_fails() {
    let scratch = Scratch::new();
    let write = |name, solve: (&str, f64), halo_ms, log_ms| {
        write_regions(&scratch, name, &[solve, ("halo", halo_ms), ("log", log_ms)]);
    };
    write("base", ("solve", 900.0), 100.0, 2.0);
    write("halo", ("solve", 900.0), 110.0, 2.0);
    write("log", ("solve", 900.0), 100.0, 6.0);
    write("renamed", ("solve2", 900.0), 100.0, 2.0);
    write("slower", ("solve2", 990.0), 100.0, 2.0);
    for (inputs, limits, status, words) in [
        (
            "base halo",
            "time=5%",
            1,
            "Above the limit Kind Before After Change halo user",
        ),
        ("base halo --json", "time=5%", 1, "the gate time=5% failed"),
        ("base halo", "time=10%", 0, "passed"),
        ("base halo", " Time = 9,5 % ", 1, "time=9.5% failed"),
        ("halo base", "time=5%", 0, "passed"),
        ("base log", "time=5%", 0, "passed"),
        ("base log --min-share 0.5%", "time=5%", 1, "failed"),
        ("base renamed", "time=5%", 0, "passed"),
        ("base slower", "time=5%", 1, "Whole run total"),
        ("base slower --region halo", "time=5%", 0, "passed"),
    ] {
        assert_gate(&scratch, inputs, limits, status, words);
    }

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut into_a_closed_pipe = command(&scratch, "base halo --fail-above time=5%");
    assert_eq!(
        into_a_closed_pipe.stdout(writer).status().unwrap().code(),
        Some(1)
    );
}

#[test]
fn a_limit_that_could_be_misread_is_refused() {
    let scratch = Scratch::new();
    for (limits, words) in [
        ("time=0.05", "with its %"),
        ("time=5,energy=5%", "with its %"),
        ("5%", "give --fail-above time=5%"),
        ("", "no limit"),
        ("power=5%", "neither time nor energy"),
        ("time=-5%", "negative"),
        ("time=inf%", "not a number"),
        ("time=5%,time=9%", "already"),
    ] {
        assert_gate(&scratch, "a b", limits, 2, words);
    }
}

#[test]
fn noise_does_not_trip_it_unless_the_runs_are_too_few_to_tell() {
    let scratch = Scratch::new();
    let inputs = write_repeats(&scratch);
    assert_gate(&scratch, inputs, "time=5%", 1, "1 figure grew by more");
    assert_gate(
        &scratch,
        &format!("{inputs} --region noisy"),
        "time=5%",
        0,
        "within the noise",
    );
    assert_gate(
        &scratch,
        "--each a1 a2 --vs b1 b2 --region noisy",
        "time=5%",
        2,
        "too few",
    );
}

#[test]
fn energy_trips_it_only_beyond_the_error_bars() {
    let scratch = Scratch::new();
    for (name, watts) in [("a", 400.0), ("b", 440.0)] {
        let mut trace = Trace::default();
        trace.host("start", 200 * MS);
        trace.kernel("gemm", 1000 * MS, watts);
        trace.host("end", 200 * MS);
        trace.write(&scratch, "trace");
        trace.write_log(&scratch, &format!("{name}-quick"), 10 * MS);
        trace.write_log(&scratch, &format!("{name}-slow"), 100 * MS);
    }
    let with = |sensor| format!("trace trace --before-sensor a-{sensor} --after-sensor b-{sensor}");
    assert_gate(
        &scratch,
        &with("quick"),
        "time=5%,energy=5%",
        1,
        "gemm kernel",
    );
    assert_gate(&scratch, &with("quick"), "energy=15%", 0, "passed");
    let found = diff(
        &scratch,
        &format!("{} --fail-above energy=5%", with("slow")),
    );
    let excused = found["gate"]["excused"].as_array().unwrap();
    assert!(
        excused.iter().any(|it| it["name"] == Value::Null),
        "{excused:#?}"
    );
    assert!(
        excused
            .iter()
            .all(|it| it["verdict"] == "within_error_bars"),
        "{excused:#?}"
    );
}

#[test]
fn an_energy_gate_without_comparable_energy_is_an_error() {
    let scratch = Scratch::new();
    write_two_traces(&scratch);
    let log = fs::read_to_string(scratch.path("b.csv")).unwrap();
    let half = Vec::from_iter(log.lines().take(20)).join("\n") + "\n";
    fs::write(scratch.path("half.csv"), half).unwrap();
    fs::write(
        scratch.path("cpu.csv"),
        log.replacen("gpu0_energy", "cpu_energy", 1),
    )
    .unwrap();
    assert_gate(&scratch, TWO_TRACES, "energy=50%", 0, "passed");
    for (logs, words) in [
        ("", "has no energy"),
        (" --before-sensor a.csv", "\"b.json\" has no energy"),
        (
            " --before-sensor a.csv --after-sensor half.csv",
            "only part of its time",
        ),
        (
            " --before-sensor a.csv --after-sensor cpu.csv",
            "different hardware",
        ),
    ] {
        // Even though time alone would fail.
        assert_gate(
            &scratch,
            &format!("a.json b.json{logs}"),
            "time=5%,energy=50%",
            2,
            words,
        );
    }
}

#[test]
fn a_run_that_was_cut_short_is_compared_with_a_warning_but_not_judged() {
    let scratch = Scratch::new();
    for name in ["a", "b", "cut"] {
        let mut job = Job::new(&scratch.path(name), &[Skew::default()], 2, 1);
        (0..10).for_each(|_| job.step(|_| 10_000_000));
        job.finish(true);
    }
    let file = scratch.path("cut/node-n00000.ergs");
    let content = fs::read(&file).unwrap();
    fs::write(&file, &content[..content.len() / 2]).unwrap();
    assert_gate(&scratch, "a b", "time=5%,energy=5%", 0, "passed");
    assert_ends(&mut command(&scratch, "a cut"), 0, "may mislead");
    assert_gate(&scratch, "a cut", "time=5%", 2, "\"cut\" is incomplete");
    assert_gate(
        &scratch,
        "a --vs b cut",
        "time=5%",
        2,
        "\"cut\" is incomplete",
    );
    let found = diff(&scratch, "a --vs b cut");
    assert_eq!(found["after"]["left_out"][0], "cut");
    assert_eq!(found["total"]["time_s"]["verdict"], "same");
}
