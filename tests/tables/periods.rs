//! Power readings that repeat, because their sensor is coarse or because it is slow.

use std::ops::Range;

use crate::*;

const PHASES: &str = "name,start_s,end_s\nsetup,0,20\nsolve,20,60\nwrite,60,80\n";

/// Checks each phase's joules, and gives the period that was found.
#[track_caller]
fn period_s(percent: f64, shown: impl Fn(u32) -> f64) -> f64 {
    let log = log("time_s,power_w", |s| format!("{s},{}", shown(s)));
    let report = Files::new(PHASES).with(log).report();
    for (name, truth) in [("setup", 2010.0), ("solve", SOLVE_J), ("write", 2010.0)] {
        let row = report.region(name);
        assert_near(number(&row["energy_j"]), truth, percent);
        // The readings' last digit is worth 1%.
        let holds = |(low, high)| 0.99 * low <= truth && truth <= 1.01 * high;
        let interval = row["energy_low_j"]
            .as_f64()
            .zip(row["energy_high_j"].as_f64());
        assert!(interval.is_none_or(holds), "{row:#}");
    }
    number(&domain(&report, "meter")["period_s"])
}

#[test]
fn a_steady_power_is_no_slow_sensor() {
    assert_eq!(period_s(0.1, watts), 1.0);
}

#[test]
fn whole_watts_that_seldom_flicker_give_the_right_joules() {
    let mut dice = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let flips = Vec::from_iter((0..8).map(|_| dice.u32(..80)));
        let flicker = |s| flips.iter().filter(|&&at| at <= s).count() % 2;
        period_s(5.0, |s| watts(s).floor() + flicker(s) as f64);
    }
}

#[test]
fn a_slow_sensor_that_is_read_often_keeps_its_period() {
    let noise = |tick: u32| f64::from(tick * tick % 7) - 3.0;
    assert_eq!(period_s(5.0, |s| watts(s / 4 * 4) + noise(s / 4)), 4.0);
}

#[test]
fn the_energy_gate_trips_on_steady_logs() {
    let more = log("time_s,power_w", |s| format!("{s},{}", watts(s).powf(1.04)));
    let files = Files::new(PHASES).with(power_log()).with(more);
    let mut diff = files.scratch.ergscope();
    diff.args([
        "diff",
        "intervals.csv",
        "intervals.csv",
        "--fail-above=energy=5%",
    ]);
    let output = diff
        .args(["--before-sensor=log1.csv", "--after-sensor=log2.csv"])
        .output();
    assert_eq!(output.unwrap().status.code(), Some(1));
}

/// Regions `a` at 300 W and `b` at 100 W take turns, and `rows` logs each visit.
fn assert_turns_are_told_apart(scale_ms: u32, rows: impl Fn(Range<u32>, u32) -> String) {
    for seed in 0..5 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let mut table = String::from("name,start_ms,end_ms\n");
        let (mut log, mut start) = (String::from("time_ms,power_w\n"), 0);
        for (name, watts) in [("a", 300), ("b", 100)].repeat(60) {
            let end = start + dice.u32(scale_ms / 2..3 * scale_ms / 2);
            table += &format!("{name},{start},{end}\n");
            log += &rows(start..end, watts);
            start = end;
        }
        let report = Files::new(table)
            .with(format!("{log}{start},100\n"))
            .report();
        for (name, watts) in [("a", 300.0), ("b", 100.0)] {
            let joules = number(&report.region(name)["energy_j"]);
            assert_near(joules / report.seconds(name), watts, 3.0);
        }
        assert_eq!(report.warnings("sensor_gap"), [""; 0]);
    }
}

#[test]
fn short_phases_in_a_clean_log_keep_their_watts() {
    assert_turns_are_told_apart(100, |span_ms, watts| {
        let times = span_ms.filter(|ms| ms % 10 == 0);
        times.map(|ms| format!("{ms},{watts}\n")).collect()
    });
}

#[test]
fn a_log_of_only_the_changes_keeps_each_phases_watts() {
    for scale_ms in [20, 1000] {
        assert_turns_are_told_apart(scale_ms, |span_ms, watts| {
            format!("{},{watts}\n", span_ms.start)
        });
    }
}

#[test]
fn a_counter_that_is_read_at_each_visit_gets_no_offset() {
    let mut dice = fastrand::Rng::with_seed(1);
    let mut table = String::from("name,start_us,end_us\n");
    let (mut log, mut start) = (String::from("time_us,energy_uj\n0,0\n"), 300_000);
    let microjoules = |us: u64| 50 * us + 200 * (us - 300_000);
    for _ in 0..100 {
        let end = start + dice.u64(5_000..15_000);
        table += &format!("step,{start},{end}\n");
        log += &format!("{start},{}\n", microjoules(start));
        start = end;
    }
    let last = microjoules(start);
    log += &format!(
        "{start},{last}\n{},{}\n",
        start + 300_000,
        last + 50 * 300_000
    );
    let report = Files::new(table).with(log).report();
    let joules = number(&report.region("step")["energy_j"]);
    assert_near(joules / report.seconds("step"), 250.0, 3.0);
    assert_eq!(report.warnings("clock_offset"), [""; 0]);
}

#[test]
fn a_slow_sensor_with_coarse_steps_keeps_its_beat() {
    let shown = |s| watts(s / 4 * 4) + f64::from(s / 4 % 2) * 16.0 - 8.0;
    assert_eq!(period_s(10.0, shown), 4.0);
}
