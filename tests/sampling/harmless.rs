//! Sampling leaves touchy programs as they are, and says what it cannot do.

use crate::live::continue_when;
use crate::support::{ERGSCOPE, RUN, Report, Scratch, number, repository, succeed};
use crate::{
    assert_seconds, build, build_plugin, doctor, function, measure, outline, samplers, seconds,
};

const OFTEN: &[&str] = &["--sample-hz", "250"];

#[test]
fn programs_with_signals_timers_forks_small_stacks_or_an_allocator_run_and_are_sampled() {
    let (scratch, program) = build("touchy");
    for (scenario, at_least_s) in [
        ("allocator", 0.2),
        ("sleeps", 0.05),
        ("signals", 0.2),
        ("timers", 0.35),
        ("small_stack", 0.2),
        ("libc_signals", 0.2),
        ("forks", 0.15),
        ("fork_in_loader", 0.15),
        ("closes", 0.1),
        ("many_threads", 0.1),
        ("guard_in_stack", 0.2),
    ] {
        for report in measure(&scratch, &program, scenario, OFTEN) {
            assert!(
                seconds(&report, "leaf") > 0.6 * at_least_s,
                "{scenario}: {}",
                outline(&report)
            );
        }
    }
}

#[test]
fn no_timer_runs_on_a_vendors_thread_or_a_small_signal_stack() {
    let (scratch, program) = build("touchy");
    build_plugin(&scratch, "libcuda.so.1", "in_vendor");
    let timers = ["--sampler", "timer"];
    let report = scratch.measure(&timers, &program, &["vendor"]);
    assert_seconds(&report, "leaf", 0.1);
    assert_eq!(seconds(&report, "in_vendor"), 0.0);
    let report = scratch.measure(&timers, &program, &["small_signal_stack"]);
    report.assert_warns("not_measured", &["signal stack"]);
    assert_eq!(seconds(&report, "fill_signal_stack"), 0.0);
}

#[test]
fn where_perf_events_are_forbidden_timers_stand_in_and_doctor_says_so() {
    let (scratch, program) = build("stacks");
    let container = scratch.compile("tests/sampling/container.c", &[]);
    let confined = || {
        let mut command = scratch.command(&container);
        command.arg(ERGSCOPE);
        command
    };
    let run = |options: &[&str]| {
        let mut command = confined();
        command.args(["run", "--force", "-o", RUN]).args(options);
        succeed(command.arg("--").arg(&program).arg("waiting"));
        scratch.report(&[])
    };
    let refused = doctor(confined().env("ERGSCOPE_SAMPLER", "perf"));
    assert!(
        refused["reason"].as_str().unwrap().contains("perf"),
        "{refused}"
    );
    let report = run(&["--sampler", "perf"]);
    report.assert_warns("not_measured", &["not sampled", "--sampler"]);
    assert!(report["sampling"].is_null() && report["trust"]["lost_samples"].is_null());

    let found = doctor(&mut confined());
    match found["detail"].as_str() {
        Some(detail) => {
            assert!(detail.starts_with("CPU timers, because"), "{found}");
            assert_seconds(&run(&[]), "leaf", 0.3);
        }
        None => run(&[]).assert_warns("not_measured", &["EINTR"]),
    }
}

#[test]
fn samples_that_a_stopped_collector_misses_are_counted() {
    let (scratch, program) = build("stacks");
    // The variable holds the collector's process id. Each CPU brings room for a few samples.
    let line = "collector=$(echo $ERGSCOPE_TIMERS | cut -d: -f1); kill -STOP $collector; \
                \"$0\" split; kill -CONT $collector; read -r _; \"$0\" waiting";
    for sampler in samplers() {
        let mut run = scratch.run(&["--sampler", sampler, "--sample-hz", "1000"]);
        run.args(["sh", "-c", line]).arg(&program);
        let has_caught_up = |report: &Report| report["sampling"]["samples"].as_u64() > Some(0);
        let (output, report) = continue_when(&scratch, &mut run, has_caught_up);
        assert!(output.status.success());
        let (kept, lost) = (
            &report["sampling"]["samples"],
            &report["trust"]["lost_samples"],
        );
        // A timer gives at most one sample for each tick of the kernel.
        assert!(
            number(kept) + number(lost) > 150.0,
            "{sampler}: {kept} and {lost}"
        );
        let is_short = number(&report["sampling"]["cpu_s"]) < 1.5;
        assert!(
            !is_short || !report.warnings("samples_lost").is_empty(),
            "{sampler}: {lost}"
        );
        assert_seconds(&report, "leaf", 0.3);
    }
}

#[test]
fn perf_events_see_a_static_program() {
    if !samplers().contains(&"perf") {
        return;
    }
    let scratch = Scratch::new();
    std::fs::write(
        scratch.path("main.c"),
        "void leaf(double); int main(void) { leaf(300); }",
    )
    .unwrap();
    let mut compiler = scratch.command("cc");
    compiler.args(["-O2", "-static", "-pthread", "-DNAME=leaf", "main.c"]);
    succeed(compiler.arg(repository("tests/sampling/plugin.c")));
    let report = scratch.measure(&[], "./a.out", &[]);
    assert_seconds(&report, "main", 0.3);
    assert_eq!(function(&report, "leaf")["module"], "a.out");
}
