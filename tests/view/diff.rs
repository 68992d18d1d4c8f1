//! What `ergscope diff` finds between runs whose differences are known.

use std::process::Command;

use serde_json::{Value, json};

use crate::job::{Job, Skew};
use crate::made_up::{MS, Trace, write_regions};
use crate::support::{Report, Scratch, assert_near, number, succeed, text};

/// `arguments` are parted by blanks.
pub fn command(scratch: &Scratch, arguments: &str) -> Command {
    let mut command = scratch.ergscope();
    command.arg("diff").args(arguments.split(' '));
    command
}

pub fn diff(scratch: &Scratch, arguments: &str) -> Report {
    Report::of(command(scratch, arguments).arg("--json"))
}

#[track_caller]
pub fn assert_ends(command: &mut Command, status: i32, words: &str) {
    let output = command.output().unwrap();
    let said = text(&output.stdout) + &text(&output.stderr);
    let said = Vec::from_iter(said.split_whitespace()).join(" ");
    assert_eq!(output.status.code(), Some(status), "{command:?}: {said}");
    assert!(said.contains(words), "no {words:?} in {said}");
}

#[track_caller]
fn sides(figure: &Value) -> [f64; 2] {
    ["before", "after"].map(|side| (number(&figure[side]) * 1e6).round() / 1e6)
}

/// Writes `a.json` and `b.json`, and their logs `a.csv` and `b.csv`.
pub fn write_two_traces(scratch: &Scratch) {
    for (name, gemm_ms, copies, other, gpu) in
        [("a", 400, 2, "old", "H100"), ("b", 500, 3, "new", "H200")]
    {
        let mut trace = Trace::default();
        trace.region("step", |trace| {
            trace.kernel("gemm", gemm_ms * MS, 400.0);
            trace.host("load", 200 * MS);
            trace.kernel(other, 100 * MS, 200.0);
            (0..copies).for_each(|_| trace.copy(1 << 20, MS));
        });
        trace
            .header
            .insert("deviceProperties".into(), json!([{"name": gpu}]));
        trace.write(scratch, &format!("{name}.json"));
        trace.write_log(scratch, &format!("{name}.csv"), 20 * MS);
    }
}

pub const TWO_TRACES: &str = "a.json b.json --before-sensor a.csv --after-sensor b.csv";

#[test]
fn time_joules_counts_and_bytes_are_compared_by_region_and_kernel() {
    let scratch = Scratch::new();
    write_two_traces(&scratch);
    let found = diff(&scratch, TWO_TRACES);
    let gemm = found.region("gemm");
    assert_eq!(
        (sides(&gemm["time_s"]), &gemm["time_s"]["verdict"]),
        ([0.4, 0.5], &json!("untested"))
    );
    assert_near(number(&gemm["time_s"]["percent"]), 25.0, 1e-6);
    assert_near(number(&gemm["energy_j"]["change"]), 40.0, 2.0);
    assert_eq!(
        (&gemm["visits"]["verdict"], &gemm["bytes"]),
        (&json!("same"), &Value::Null)
    );
    assert_eq!(sides(&found.region("host_to_device")["visits"]), [2.0, 3.0]);
    for name in ["host_to_device", "step"] {
        assert_eq!(
            sides(&found.region(name)["bytes"]),
            [2, 3].map(|it| f64::from(it << 20))
        );
    }
    assert_eq!(sides(&found["total"]["time_s"]), [0.702, 0.803]);
    assert_near(number(&found["total"]["energy_j"]["change"]), 40.1, 2.0);

    let (old, new) = (found.region("old"), found.region("new"));
    assert_eq!(
        (&old["status"], sides(&old["time_s"])),
        (&json!("vanished"), [0.1, 0.0])
    );
    assert_eq!(
        (&new["status"], &new["time_s"]["percent"]),
        (&json!("appeared"), &Value::Null)
    );
    let changed = json!([{"key": "torch.gpu", "before": ["H100"], "after": ["H200"]}]);
    assert_eq!(found["metadata"], changed);

    // A side without a sensor has no joules, and not 0.
    let found = diff(&scratch, "a.json b.json --after-sensor b.csv");
    for figure in
        [&found["total"], found.region("gemm"), found.region("new")].map(|it| &it["energy_j"])
    {
        assert!(
            figure["before"].is_null() && figure["change"].is_null() && figure["after"].is_f64()
        );
    }
}

#[test]
fn narrowing_applies_to_both_sides() {
    let scratch = Scratch::new();
    write_regions(&scratch, "a.csv", &[("read", 100.0), ("solve", 200.0)]);
    write_regions(
        &scratch,
        "b.csv",
        &[("read", 150.0), ("solve", 220.0), ("check", 5.0)],
    );
    let found = diff(&scratch, "a.csv b.csv --region solve");
    assert_eq!(
        (&found["total"]["of"], sides(&found["total"]["time_s"])),
        (&json!("regions"), [0.2, 0.22])
    );
    assert!(found.find_region("read").is_none());
    let found = diff(&scratch, "a.csv b.csv --until 250ms");
    assert_eq!(sides(&found.region("solve")["time_s"]), [0.15, 0.1]);
    for (options, words) in [
        ("--until 250ms", "only   until 0.25 s"),
        ("--region solve --markdown", "Only `region \"solve\"`."),
    ] {
        let output = succeed(&mut command(&scratch, &format!("a.csv b.csv {options}")));
        assert!(text(&output.stdout).contains(words), "{output:?}");
    }
    assert_ends(
        &mut command(&scratch, "a.csv b.csv --region check"),
        2,
        "\"a.csv\": the selected part",
    );
}

#[test]
fn a_run_is_the_same_as_itself_and_as_its_profile() {
    let scratch = Scratch::new();
    let mut job = Job::new(&scratch.path("job.erg"), &[Skew::default(); 2], 2, 1);
    (0..10).for_each(|_| job.step(|_| 10_000_000));
    job.finish(true);
    succeed(
        scratch
            .ergscope()
            .args(["export", "job.erg", "--to", "cubex", "-o", "job.cubex"]),
    );
    let found = diff(&scratch, "job.erg job.cubex --fail-above time=0.01%");
    assert_eq!(
        (&found["total"]["of"], &found["gate"]["result"]),
        (&json!("regions"), &json!("passed"))
    );
    assert_eq!(sides(&found.region("MPI_Send")["visits"]), [40.0, 40.0]);

    let found = diff(&scratch, "job.erg job.erg --fail-above time=0%,energy=0%");
    let rows = found["regions"].as_array().unwrap();
    assert!(rows.len() == 6 && rows.iter().all(|row| row["time_s"]["verdict"] == "same"));
    assert_eq!(found["metadata"], json!([]));
}

/// Five runs a side. `steady` grows by 10% and scatters by 0.4%; `noisy` scatters by 20%.
pub fn write_repeats(scratch: &Scratch) -> &'static str {
    for (side, steady_ms, noisy_ms) in [("a", 100.0, 500.0), ("b", 110.0, 550.0)] {
        for (run, off) in [0.0, 1.0, -1.0, 0.5, -0.5].into_iter().enumerate() {
            let mut regions = vec![
                ("steady", steady_ms + off / 2.0),
                ("noisy", noisy_ms + 130.0 * off),
            ];
            regions.extend((run == 0).then_some(("seldom", 10.0)));
            write_regions(scratch, &format!("{side}{run}"), &regions);
        }
    }
    "--each a0 a1 a2 a3 a4 --vs b0 b1 b2 b3 b4"
}

#[test]
fn several_runs_a_side_tell_a_change_from_noise() {
    let scratch = Scratch::new();
    let found = diff(&scratch, &format!("{} ./b4", write_repeats(&scratch)));
    assert_eq!(found["after"]["inputs"].as_array().unwrap().len(), 5);
    let [steady, noisy, seldom] =
        ["steady", "noisy", "seldom"].map(|name| &found.region(name)["time_s"]);
    assert_eq!(
        (sides(steady), &steady["verdict"]),
        ([0.1, 0.11], &json!("changed"))
    );
    assert_eq!(
        (sides(noisy), &noisy["verdict"]),
        ([0.5, 0.55], &json!("within_noise"))
    );
    assert_near(
        number(&noisy["before_deviation"]),
        0.13 * 0.625_f64.sqrt(),
        0.01,
    );
    assert_eq!(sides(seldom), [0.002, 0.002]);
}

#[test]
fn mistakes_in_the_inputs_are_named() {
    let scratch = Scratch::new();
    write_regions(&scratch, "a.csv", &[("solve", 1.0)]);
    for (arguments, words) in [
        ("a.csv", "give two inputs"),
        ("a.csv a.csv a.csv", "--vs"),
        ("a.csv missing.erg", "missing.erg"),
        ("a.csv a.csv --json --markdown", "cannot be used with"),
    ] {
        assert_ends(&mut command(&scratch, arguments), 2, words);
    }
}
