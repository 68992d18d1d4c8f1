//! Tiny and hot functions are counted and sampled.

use crate::support::{Report, Scratch, number, succeed, text};
use crate::{build, calls};

#[track_caller]
fn assert_throttled(report: &Report, name: &str) {
    assert_eq!(report.region(name)["throttled"], true);
    report.assert_warns("throttled", &["exact", "samples"]);
    assert_eq!(report["trust"]["dropped_events"], 0);
}

#[test]
fn visits_stay_exact_on_every_call_path() {
    let scratch = Scratch::new();
    let options = [
        ["--mode", "trace"],
        ["--mode", "profile"],
        ["--clock", "boot"],
    ];
    for (program, options) in calls().iter().zip(options) {
        let report = scratch.measure(&options, program, &["hot"]);
        let paths = ["main", "main/after", "main/branch", "main/branch/leaf"];
        assert_eq!(report.paths(), paths);
        let visits = paths.map(|path| report.path(path)["visits"].clone());
        assert_eq!(visits, [1, 1, 1_000_000, 2_000_000]);
        assert_throttled(&report, "leaf");
        assert_eq!(report.region("after")["throttled"], false);
        assert!(number(&report["run"]["events"]) < 1e6);
    }
}

#[test]
fn it_can_be_turned_off() {
    let report = Scratch::new().measure(&["--throttle", "off"], &calls()[0], &["hot"]);
    assert_eq!(report["run"]["events"], 6_000_004);
    report.assert_clean();
}

#[test]
fn a_kill_loses_no_visit() {
    let scratch = Scratch::new();
    scratch
        .run(&[])
        .arg(&calls()[1])
        .arg("killed")
        .output()
        .unwrap();
    let report = scratch.report(&[]);
    assert_eq!(report["run"]["signal"], 9);
    assert_eq!(report.path("main/leaf")["visits"], 12_345);
    assert_eq!(report.path("main/branch/leaf")["visits"], 2_000_000);
    assert_throttled(&report, "leaf");
}

#[test]
fn visits_stay_exact_with_pauses_threads_forks_recursion_and_longjmp() {
    let scratch = Scratch::new();
    for program in &calls()[..2] {
        for (case, name, visits) in [
            ("paused", "leaf", 250_000),
            ("threads", "leaf", 800_000),
            ("forks", "leaf", 202_000),
            ("recursive", "fibonacci", 635_621),
        ] {
            let report = scratch.measure(&[], program, &[case]);
            assert_eq!(report.visits(name), visits, "{case}");
            assert_throttled(&report, name);
            assert!(report.warnings("region_left_open").is_empty());
        }
        let report = scratch.measure(&[], program, &["hot_jumps"]);
        assert_eq!(
            report.path("main/looper/first/second/third")["visits"],
            300_000
        );
    }
}

#[test]
fn the_users_regions_are_never_throttled() {
    let report = Scratch::new().measure(&[], &calls()[0], &["annotated"]);
    assert_eq!(
        report.paths(),
        ["main", "main/marked", "main/marked/tiny region"]
    );
    assert_eq!(report.visits("tiny region"), 200_000);
    assert_eq!(report.visits("marked"), 200_000);
    assert_eq!(report.region("tiny region")["throttled"], false);
    assert!(number(&report["run"]["events"]) >= 400_000.0);
}

#[test]
fn samples_find_the_time_of_a_throttled_function() {
    let scratch = Scratch::new();
    let output = succeed(scratch.run(&[]).arg(&calls()[0]).arg("changing"));
    let slept_s: f64 = text(&output.stdout).trim().parse().unwrap();
    let report = scratch.report(&[]);
    assert_throttled(&report, "moody");
    // Its caller sleeps half as long, and a busy machine samples unevenly.
    let share = report.seconds("moody") / slept_s;
    assert!((0.7..1.3).contains(&share), "{share}");
    assert!(report.seconds("main") <= number(&report["run"]["wall_s"]));
}

#[test]
fn judging_a_function_raises_no_flag_of_floating_point() {
    let scratch = Scratch::new();
    let program = build(&scratch, "gcc -O2 -Wl,--no-as-needed -lm", "flags.c");
    assert_throttled(&scratch.measure(&[], program, &[]), "leaf");
}
