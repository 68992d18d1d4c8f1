//! Joules by function, and how samples are shown.

use crate::support::{RUN, Scratch, assert_near, number, sensor, succeed, text};
use crate::{build, function, functions};

fn view(scratch: &Scratch, options: &[&str]) -> String {
    text(&succeed(scratch.ergscope().args(["report", RUN]).args(options)).stdout)
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        let found = rest.split_once(part);
        found
            .unwrap_or_else(|| panic!("no {part:?} in its place in\n{text}"))
            .1
    });
}

#[test]
fn functions_get_the_watts_of_their_own_time_and_joules_are_conserved() {
    let (scratch, program) = build("stacks");
    let hot = scratch.path("hot");
    let watts = move || if hot.exists() { 200.0 } else { 50.0 };
    let _is_powered = sensor::plant_drawing(&scratch.path("sys"), watts);
    let report = scratch.measure(&["--sysfs", "sys"], &program, &["heating"]);
    for (name, watts) in [("thirty", 50.0), ("seventy", 200.0)] {
        let row = function(&report, name);
        assert_near(
            number(&row["energy_j"]) / number(&row["total_s"]),
            watts,
            20.0,
        );
        assert_eq!(row["energy_method"], "sampled");
    }
    let own = functions(&report)
        .iter()
        .filter_map(|it| it["exclusive_energy_j"].as_f64());
    let rest_j = number(&report["sampling"]["unsampled_j"]);
    assert_near(
        own.sum::<f64>() + rest_j,
        number(&report["energy"]["total_j"]),
        0.001,
    );
    assert!(rest_j > 0.2 * 50.0, "the sleep's joules went to functions");
    assert_in_order(
        &view(&scratch, &[]),
        &["Function", "Energy", "~", " J", "~ estimate"],
    );
}

#[test]
fn the_summary_and_the_view_name_the_functions_and_nothing_is_sampled_at_zero() {
    let (scratch, program) = build("stacks");
    let summary = text(&succeed(scratch.run(&[]).arg(&program).arg("waiting")).stderr);
    assert_in_order(
        &summary,
        &["Function", "\nleaf ", "stacks.c", "Samples", "none lost"],
    );
    assert!(
        !summary.contains("No events") && summary.lines().count() <= 24,
        "{summary}"
    );

    let summary = text(&succeed(scratch.run(&[]).arg(&program).arg("regions")).stderr);
    assert_in_order(&summary, &["Region", "long", "Samples", "seventy"]);
    let sections = [
        ["Function", "\nseventy "],
        ["its callers", "\n  regions "],
        ["what ran in it", "\nlong "],
        ["Call tree", "\n  main "],
    ];
    assert_in_order(&view(&scratch, &["--view", "samples"]), &sections.concat());
    let csv = view(&scratch, &["--view", "samples", "--csv"]);
    assert_in_order(&csv, &["function,module,file", "\nseventy,stacks,"]);
    assert_in_order(
        &view(&scratch, &["--view", "source"]),
        &["seventy", "BURNER(seventy)"],
    );

    let report = scratch.measure(&["--sample-hz", "0"], &program, &["waiting"]);
    assert!(functions(&report).is_empty() && report["sampling"].is_null());
    assert_in_order(&view(&scratch, &["--view", "samples"]), &["No call stacks"]);
}
