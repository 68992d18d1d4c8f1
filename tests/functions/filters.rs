//! Score-P's filter files, and `ergscope score`.

use std::fs;

use crate::support::{RUN, Report, Scratch, number, succeed, text};
use crate::{build, calls};

const FILTER: [&str; 2] = ["--filter", "app.filter"];

fn with_rules(block: &str, rules: &str) -> Scratch {
    let scratch = Scratch::new();
    let text = format!("SCOREP_{block}_NAMES_BEGIN\r\n{rules}\r\nSCOREP_{block}_NAMES_END\r\n");
    fs::write(scratch.path(FILTER[1]), format!("\u{feff}{text}")).unwrap();
    scratch
}

#[test]
fn an_excluded_functions_callees_go_to_its_caller_and_nothing_is_throttled() {
    let scratch = with_rules("REGION", "EXCLUDE b* after # not this: leaf\nINCLUDE aft?r");
    for program in &calls()[..2] {
        let report = scratch.measure(&FILTER, program, &["hot"]);
        assert_eq!(report.paths(), ["main", "main/after", "main/leaf"]);
        assert_eq!(report["run"]["events"], 4_000_004);
        report.assert_clean();
        let options = [&FILTER[..], &["--throttle", "on"]].concat();
        let report = scratch.measure(&options, program, &["hot"]);
        assert_eq!(report.path("main/leaf")["visits"], 2_000_000);
        report.assert_warns("throttled", &["1 function", "leaf"]);
    }
}

#[test]
fn rules_apply_to_the_users_regions_and_to_mangled_names() {
    let scratch = with_rules(
        "REGION",
        "EXCLUDE sorting MANGLED _ZN3app5inner* EXCLUDE *Grid::*",
    );
    let report = scratch.measure(&FILTER, build(&scratch, "g++ -O1", "throws.cpp"), &[]);
    for name in ["sorting", "app::inner(int)", "app::Grid::at(int)"] {
        assert!(report.find_region(name).is_none(), "{name}");
    }
    assert_eq!(report.visits("app::outer(int)"), 4);
    report.assert_clean();
}

#[test]
fn file_rules_work_without_g_and_say_when_they_cannot() {
    let scratch = with_rules("FILE", "EXCLUDE */functions/calls.c");
    let report = scratch.measure(&FILTER, &calls()[1], &["crossing"]);
    assert_eq!(report.paths(), ["phase"]);
    let report = scratch.measure(&FILTER, build(&scratch, "gcc -g0", "calls.c"), &["nested"]);
    assert_eq!(report.visits("branch"), 3);
    report.assert_warns("no_symbols", &["file rules", "-g"]);
}

#[test]
fn a_bad_filter_is_refused_before_anything_happens() {
    let scratch = with_rules("REGION", "\nexclude leaf");
    scratch.measure(&[], "true", &[]);
    for (file, words) in [
        ("app.filter", "line 3"),
        ("none", "No such file"),
        ("/dev/zero", "16 MiB"),
    ] {
        let output = scratch
            .run(&["--filter", file])
            .args(["touch", "ran"])
            .output()
            .unwrap();
        let message = text(&output.stderr);
        assert!(
            message.contains(file) && message.contains(words),
            "{message}"
        );
        assert_eq!(output.status.code(), Some(125));
    }
    assert!(!scratch.path("ran").exists());
    assert_eq!(scratch.report(&[])["run"]["command"][0], "true");
}

#[test]
fn score_ranks_functions_by_cost_and_writes_a_filter_that_works() {
    let (scratch, program) = (Scratch::new(), &calls()[0]);
    scratch.measure(&[], program, &["hot"]);
    let score = |words: &[&str]| {
        let mut command = scratch.ergscope();
        command.args(["score", RUN]).args(words);
        command
    };
    let costs = Report::of(&mut score(&["--json"]));
    let functions = costs["functions"].as_array().unwrap();
    assert_eq!(
        [&functions[0]["name"], &functions[1]["name"]],
        ["leaf", "branch"]
    );
    let sum: f64 = functions.iter().map(|it| number(&it["overhead_s"])).sum();
    crate::support::assert_near(sum, number(&costs["overhead_s"]), 1e-6);

    let table = text(&succeed(&mut score(&["-o", FILTER[1]])).stdout);
    assert!(
        table.contains("2,000,000") && table.contains("leaves out 2 of 4"),
        "{table}"
    );
    let again = score(&["-o", FILTER[1]]).output().unwrap();
    assert!(again.status.code() == Some(2) && text(&again.stderr).contains("--force"));
    let manifest = format!("{RUN}/run.json");
    let onto_input = score(&["--force", "-o", &manifest]).output().unwrap();
    assert!(text(&onto_input.stderr).contains("input"), "{onto_input:?}");
    assert!(text(&succeed(&mut score(&FILTER)).stdout).contains("leaves out 2 of 4"));
    let report = scratch.measure(&FILTER, program, &["hot"]);
    assert_eq!(report.paths(), ["main", "main/after"]);
}

#[test]
fn score_leaves_the_users_regions_their_share() {
    let scratch = Scratch::new();
    scratch.measure(&["--throttle", "off"], &calls()[0], &["annotated"]);
    let costs = Report::of(scratch.ergscope().args(["score", RUN, "--json"]));
    let marked = &costs["functions"][0];
    assert_eq!(marked["name"], "marked");
    // As many visits as its region, and one of `main`.
    let share = number(&marked["overhead_s"]) / number(&costs["overhead_s"]);
    crate::support::assert_near(share, 200_000.0 / 400_001.0, 1e-6);
}
