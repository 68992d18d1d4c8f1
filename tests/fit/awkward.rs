//! Programs and logs that invite a confident wrong answer.

use ergscope_model::Kind;

use crate::hardware::{Gauge, Hardware};
use crate::programs::{pause, singly};
use crate::scenarios::{COUNTER, FAST, WANDER, gpu, kernels, many_kernels, package, wandering};
use crate::simulation::{Options, Simulation};
use crate::support::{Report, assert_near, number};
use crate::verdict::Verdict;
use crate::{assert_covered, assert_within};

fn with(sensor: Gauge) -> Verdict {
    wandering(&[gpu(&[sensor])], 1, Options::default()).judge()
}

#[test]
fn a_steady_loop_with_gaps_does_not_pass_its_lowest_power_for_idle() {
    let mut simulation = Simulation::new(&[gpu(&[COUNTER])], Options::default());
    let [hot, cool] = simulation.tasks(Kind::Kernel, [("hot", 0.2, 480.0), ("cool", 0.3, 80.0)]);
    let order = [hot, pause(2e-3), cool, pause(2e-3)];
    simulation.run(0, 1, 0.0..10.0, |stream| stream.repeat(&order));
    let report = Report::of(
        simulation
            .finish()
            .command()
            .args(["--since=2s", "--until=8s"]),
    );
    for (name, watts) in [("hot", 600.0), ("cool", 200.0)] {
        let [low, high] =
            ["energy_low_j", "energy_high_j"].map(|key| number(&report.region(name)[key]));
        assert!(
            (low..high).contains(&(watts * report.seconds(name))),
            "{:#}",
            report.region(name)
        );
    }
    assert!(report["energy"]["domains"][0]["idle_w"].is_null());
    assert_eq!(
        report.warnings("inseparable").len() + report.warnings("below_resolution").len(),
        1
    );
}

#[test]
fn a_kernel_that_also_ran_on_a_gpu_without_a_working_sensor_has_no_joules() {
    let dead = Gauge {
        step_joules: 1e9,
        ..COUNTER
    };
    let mut simulation = Simulation::new(&[gpu(&[COUNTER]), gpu(&[dead])], Options::default());
    let tasks = kernels(&mut simulation);
    simulation.run(0, 1, 0.0..5.0, |stream| {
        stream.wander(&singly(&tasks), WANDER)
    });
    simulation.run(1, 1, 0.0..5.0, |stream| stream.repeat(&tasks[..1]));
    let report = Report::of(&mut simulation.finish().command());
    assert!(report.region("gemm")["energy_j"].is_null());
    assert!(report.region("stream")["energy_j"].is_number());
}

#[test]
fn a_clock_that_is_early_or_late_is_found_and_named() {
    for (lag_s, words) in [(-0.25, "0.2"), (0.9, "late")] {
        let verdict = with(Gauge {
            lag_s,
            period_s: 0.02,
            ..COUNTER
        });
        assert_within(&verdict.figures, 3.0);
        assert_covered(&verdict.figures);
        verdict.report.assert_warns("clock_offset", &[words]);
    }
}

#[test]
fn a_clock_that_is_too_far_off_is_a_poor_fit_which_gives_no_interval() {
    let verdict = with(Gauge {
        lag_s: 0.8,
        period_s: 0.02,
        ..COUNTER
    });
    assert!(verdict.report.warnings("poor_fit").is_empty());
    let late = gpu(&[Gauge {
        lag_s: -4.0,
        ..COUNTER
    }]);
    // The log ends early too.
    let case = wandering(&[late], 1, Options::default());
    let report = Report::of(case.command().arg("--until=15s"));
    report.assert_warns("poor_fit", &["share by time", "clock"]);
    let kernel = report.region("gemm");
    assert!(
        kernel["energy_method"] == "estimated" && kernel["energy_low_j"].is_null(),
        "{kernel:#}"
    );
    assert_eq!(report.warnings("below_resolution"), [""; 0]);
}

#[test]
fn a_loop_of_more_kernels_than_readings_is_one_group() {
    let mut simulation = Simulation::new(&[gpu(&[COUNTER])], Options::default());
    let order = many_kernels(&mut simulation, 300, 0.2);
    simulation.run(0, 1, 0.0..8.0, |stream| stream.repeat(&order));
    let verdict = simulation.finish().judge();
    let [(members, joint)] = &verdict.groups()[..] else {
        panic!("{:#}", verdict.report["energy"]["inseparable"]);
    };
    assert_eq!(members.len(), 300);
    assert!(joint.error() < 3.0 && joint.margin() < 5.0, "{joint:?}");
    assert_covered(&verdict.figures);
}

#[test]
fn a_coarse_counter_is_neither_precise_nor_frozen() {
    let counter = |step_joules| Gauge {
        step_joules,
        ..COUNTER
    };
    let figures = (0..4).flat_map(|seed| {
        let hardware: [Hardware; 1] = [gpu(&[counter(200.0)])];
        wandering(
            &hardware,
            1,
            Options {
                seed,
                ..Options::default()
            },
        )
        .judge()
        .figures
    });
    assert_covered(&figures.collect::<Vec<_>>());
    let report = with(counter(50.0)).report;
    for code in ["sensor_frozen", "poor_fit"] {
        assert_eq!(report.warnings(code), [""; 0]);
    }
}

#[test]
fn polls_that_beat_against_the_ticks_do_not_move_the_idle_draw() {
    let verdict = with(Gauge {
        poll_s: 0.07,
        jitter_s: 0.0,
        ..COUNTER
    });
    assert_near(
        number(&verdict.report["energy"]["domains"][0]["idle_w"]),
        120.0,
        5.0,
    );
    assert_covered(&verdict.figures);
}

#[test]
fn long_regions_keep_their_joules_under_a_counter_that_stalls() {
    for seed in 0..4 {
        let sensor = Gauge {
            stalling: 0.04,
            jitter_s: 1e-4,
            ..FAST
        };
        let mut simulation = Simulation::new(
            &[package(sensor)],
            Options {
                seed,
                ..Options::default()
            },
        );
        let regions = simulation.tasks(Kind::User, [("cool", 2000.0, 0.0), ("hot", 2000.0, 40.0)]);
        simulation.run(0, 1, 0.0..4.1, |thread| assert!(thread.run_all(&regions)));
        assert_within(&simulation.finish().judge().figures, 1.0);
    }
}
