//! Which domain a column is of, and that each joule counts once.

use crate::*;

/// A log whose columns are these multiples of [`watts`].
fn columns(header: &str, factors: &[f64]) -> String {
    log(&format!("time_s,{header}"), |s| {
        let cells = factors
            .iter()
            .map(|factor| format!(",{}", factor * watts(s)));
        format!("{s}{}", cells.collect::<String>())
    })
}

#[test]
fn columns_without_a_number_are_one_domain_across_files() {
    let counter = log("time_s,energy_j", |s| format!("{s},{}", joules(s)));
    let powers = columns("power_instant_w,power_avg_w", &[1.02, 0.98]);
    let report = Files::new(KERNELS).with(powers).with(counter).report();
    assert_total(&report, TOTAL_J);
    assert_solve(&report, SOLVE_J);
    assert_eq!(domain(&report, "gpu")["source"], "energy_j in log2.csv");
}

#[test]
fn a_number_joins_the_intervals_device() {
    let kernels = "name,start_s,end_s,device\nsolve,20,60,1\nunseen,20,60,5\n";
    let report = Files::new(kernels)
        .with(columns("power0_w,power1_w", &[1.0, 2.0]))
        .report();
    assert_total(&report, 3.0 * TOTAL_J);
    assert_solve(&report, 2.0 * SOLVE_J);
    assert!(report.region("unseen")["energy_j"].is_null());
    report.assert_warns("no_sensor", &["device 5"]);
}

#[test]
fn kernels_that_no_log_can_be_of_get_no_joules_and_a_reason() {
    let streams = KERNELS.replace("device", "stream");
    for (log, words) in [
        (
            columns("power0_w,power1_w", &[1.0, 2.0]),
            "add a column device",
        ),
        (columns("cpu_w", &[1.0]), "no log is of a GPU"),
    ] {
        let report = Files::new(&streams).with(log).report();
        assert!(report.region("solve")["energy_j"].is_null());
        report.assert_warns("no_sensor", &[words]);
    }
    for header in ["power3_w", "wall_w"] {
        assert_solve(
            &Files::new(&streams).with(columns(header, &[1.0])).report(),
            SOLVE_J,
        );
    }
}

#[test]
fn a_whole_beside_its_parts_counts_once() {
    for (header, factors, total) in [
        ("node_w,cpu_w,gpu0_w", [4.0, 1.0, 2.0], 4.0),
        ("total_w,cpu_w,dram_w", [4.0, 1.0, 2.0], 4.0),
        ("gpu_w,gpu0_w,gpu1_w", [3.0, 1.0, 2.0], 3.0),
        ("cpu_w,dram_w,gpu_w", [4.0, 1.0, 2.0], 7.0),
        ("psu1_w,psu2_w,psu3_w", [4.0, 1.0, 2.0], 7.0),
        ("package0_w,core0_w,dram0_w", [4.0, 3.0, 2.0], 6.0),
        ("package0_core_w,package0_w,uncore_w", [3.0, 4.0, 0.5], 4.0),
        (
            "IA Power_0(W),Processor Power_0(W),GT Power_0(W)",
            [3.0, 4.0, 0.5],
            4.0,
        ),
        ("cpu_w,gpu_core_w,dram_w", [4.0, 1.0, 2.0], 7.0),
        ("cpu_w,gfx0_w,gfx1_w", [4.0, 1.0, 2.0], 7.0),
    ] {
        let report = Files::new(REGIONS).with(columns(header, &factors)).report();
        assert_total(&report, total * TOTAL_J);
    }
    let files = Files::new(REGIONS).with(columns("psu1_w,psu2_w,cpu_w", &[1.0; 3]));
    files.assert_refused(&["count twice", "one column"]);
}

#[test]
fn rows_may_name_their_domain() {
    let rows = |s| format!("{s}.0,package-0,{}\n{s}.0001,dram,10", watts(s));
    let report = Files::new(REGIONS)
        .with(log("time_s,domain,power_w", rows))
        .report();
    assert_near(
        number(&domain(&report, "package-0")["joules"]),
        TOTAL_J,
        0.01,
    );
    assert_total(&report, TOTAL_J + 800.0);
}

#[test]
fn meters_in_turn_are_not_taken_for_one() {
    for (title, later) in [("socket", "5"), ("Outlet ID", "003")] {
        let rows = |s| format!("{s}.0,0,{}\n{s}.{later},1,10", watts(s));
        let files = Files::new(REGIONS).with(log(&format!("time_s,{title},power_w"), rows));
        files.assert_refused(&[title, "several meters", "domain"]);
    }
    let rows = |s| format!("{s},{},{}", ["even", "odd"][s as usize % 2], watts(s));
    let files = Files::new(REGIONS).with(log("time_s,step,power_w", rows));
    assert_total(&files.report(), TOTAL_J);
}

#[test]
fn a_file_that_is_named_twice_counts_once() {
    let files = Files::new(KERNELS).with(power_log());
    let report = Report::of(files.command().args(["./intervals.csv", "--json"]));
    assert_eq!(report.visits("solve"), 1);
}

#[test]
fn a_meter_that_is_read_once_a_minute_leaves_no_gap() {
    let log = log("time_min,power_w", |minute| {
        format!("{minute},{}", watts(minute))
    });
    let report = Files::new(REGIONS.replace("_s", "_min")).with(log).report();
    assert_total(&report, 60.0 * TOTAL_J);
    assert_solve(&report, 60.0 * SOLVE_J);
    report.assert_clean();
}

#[test]
fn a_gap_between_readings_widens_only_the_intervals_that_it_can_have_moved() {
    let spans_ms = [
        ("steady", 100, 900, 100),
        ("before", 1000, 2000, 100),
        ("after", 2000, 3000, 500),
        ("far", 3500, 4500, 100),
        ("burst", 5100, 5150, 500),
    ];
    let watts_at =
        |ms| (spans_ms.iter().find(|it| (it.1..it.2).contains(&ms))).map_or(100, |it| it.3);
    let is_unread = |ms| {
        [400, 1850, 5000]
            .iter()
            .any(|at| (at + 1..at + 300).contains(&ms))
    };
    let (mut log, mut millijoules) = (String::from("time_ms,energy_mj\n"), 0);
    for ms in 0..6000 {
        if !is_unread(ms) {
            log += &format!("{ms},{millijoules}\n");
        }
        millijoules += watts_at(ms);
    }
    let rows = spans_ms.map(|(name, start, end, _)| format!("{name},{start},{end}\n"));
    let table = format!("name,start_ms,end_ms\n{}", rows.concat());
    let report = Files::new(table).with(log).report();
    for (name, start, end, watts) in spans_ms {
        let (row, truth) = (report.region(name), f64::from(watts * (end - start)) / 1e3);
        let [low, high] = ["energy_low_j", "energy_high_j"].map(|key| number(&row[key]));
        assert!((low..=high).contains(&truth), "{row:#}");
        let is_narrow = high - low < 0.05 * truth;
        assert_eq!(is_narrow, matches!(name, "steady" | "far"), "{row:#}");
    }
}

#[test]
fn a_log_may_go_on_in_another_file() {
    let log = power_log();
    let (early, late) = log.split_at(log.find("\n40,").unwrap());
    let files = Files::new(REGIONS)
        .with(format!("time_s,power_w{late}"))
        .with(early);
    assert_total(&files.report(), TOTAL_J);
}
