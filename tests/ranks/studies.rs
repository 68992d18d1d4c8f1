//! Tables over many runs, whose times and joules follow a known law.

use std::fs;
use std::process::Command;

use ergscope_model::Fact;
use ergscope_store::{Folder, Writer};
use serde_json::json;

use crate::job::{Job, Skew, watts};
use crate::node_file::MS;
use crate::shards::assert_refused;
use crate::support::{Report, Scratch, assert_near, number, succeed, text};

const SERIAL_S: f64 = 0.5;

/// One node, on which `solve` scales perfectly and `output` not at all.
fn write(scratch: &Scratch, name: &str, ranks: u32, solve_s: f64, metadata: &[(&str, &str)]) {
    let mut job = Job::new(&scratch.path(name), &[Skew::default()], ranks, 1);
    for rank in job.ranks() {
        job.work(rank, "solve", (solve_s * 1e9) as u64 / u64::from(ranks));
        job.work(rank, "output", (SERIAL_S * 1e3) as u64 * MS);
    }
    job.finish(true);
    let file = Folder::open(&scratch.path(name))
        .unwrap()
        .node_file("n00000");
    let mut writer = Writer::reopen(&file).unwrap();
    for &(key, value) in metadata {
        let (key, value) = (key.into(), value.into());
        writer.fact(&Fact::Metadata { key, value });
    }
    writer.flush().unwrap();
}

fn report(scratch: &Scratch, runs: &[impl AsRef<std::ffi::OsStr>], flags: &[&str]) -> Command {
    let mut command = scratch.ergscope();
    command.arg("report").args(runs).args(flags);
    command
}

#[test]
fn two_hundred_runs_give_speedups_by_size_and_ranks() {
    let (scratch, mut runs) = (Scratch::new(), Vec::new());
    let cases = [2, 10]
        .map(|size| [1, 2, 4, 16].map(|ranks| (size, ranks)))
        .concat();
    for repeat in -12..=12 {
        for &(size, ranks) in cases.iter().rev() {
            runs.push(format!("{size}-{ranks}-{repeat}.erg"));
            let solve_s = f64::from(size) * (1.0 + f64::from(repeat) / 100.0) / 2.0;
            write(
                &scratch,
                runs.last().unwrap(),
                ranks,
                solve_s,
                &[("size", &size.to_string())],
            );
        }
    }
    let study = Report::of(&mut report(
        &scratch,
        &runs,
        &["--by", "size,ranks", "--json"],
    ));
    assert_eq!(study["groups"].as_array().unwrap().len(), cases.len());
    for (group, &(size, ranks)) in study["groups"].as_array().unwrap().iter().zip(&cases) {
        assert_eq!(
            group["values"],
            json!([size.to_string(), ranks.to_string()])
        );
        let (whole_s, ranks) = (f64::from(size) / 2.0, f64::from(ranks));
        let (solve_s, time_s) = (whole_s / ranks, whole_s / ranks + SERIAL_S);
        let speedup = (whole_s + SERIAL_S) / time_s;
        let solve = (group["regions"].as_array().unwrap().iter()).find(|it| it["name"] == "solve");
        let solve = solve.unwrap();
        assert_eq!(group["time_s"]["runs"], 25);
        for (found, expected) in [
            (&group["time_s"]["mean"], time_s),
            (&group["time_s"]["max"], 1.12 * solve_s + SERIAL_S),
            (
                &group["time_s"]["deviation"],
                (1300.0_f64 / 24.0).sqrt() * solve_s / 100.0,
            ),
            (&group["speedup"], speedup),
            (&group["efficiency"], speedup / ranks),
            (&group["energy_j"]["mean"], time_s * watts(0)),
            (&solve["time_s"]["mean"], solve_s),
            (&solve["efficiency"], 1.0),
            (&solve["energy_j"]["mean"], solve_s * watts(0)),
        ] {
            assert_near(number(found), expected, 0.1);
        }
    }
    assert!(!study["warnings"].to_string().contains("mixed_runs"));

    let shown = text(&succeed(&mut report(&scratch, &runs[..8], &[])).stdout);
    let shown = Vec::from_iter(shown.split_whitespace()).join(" ");
    for words in [
        "8 runs by ranks",
        "4 2 1.16 s 720 ms 1.60 s 2.71 68% 232 J",
        "solve (user)",
        "differ in \"size\"",
    ] {
        assert!(shown.contains(words), "no {words:?} in {shown}");
    }
}

#[test]
fn one_rank_of_each_run_is_keyed_by_its_jobs_size() {
    let (scratch, runs) = (Scratch::new(), ["two", "four"]);
    write(&scratch, runs[0], 2, 1.0, &[]);
    write(&scratch, runs[1], 4, 1.0, &[]);
    let study = |key| Report::of(&mut report(&scratch, &runs, &[key, "--ranks=0", "--json"]));
    let by_ranks = study("--by=ranks");
    assert_eq!(by_ranks["groups"][0]["values"], json!(["2"]));
    assert_eq!(by_ranks["groups"][1]["values"], json!(["4"]));
    assert!(
        study("--by=nodes")["warnings"]
            .to_string()
            .contains("mixed_runs")
    );
}

#[test]
fn odd_runs_are_named_and_spoil_no_row() {
    let scratch = Scratch::new();
    let key = "a \"key\" = é\\";
    write(&scratch, "plain", 1, 1.0, &[(key, "=1+1,\n\u{1b}[31m")]);
    write(&scratch, "keyless", 2, 1.0, &[]);
    write(&scratch, "killed", 2, 9.0, &[]);
    let killed = scratch.path("killed/node-n00000.ergs");
    let bytes = fs::read(&killed).unwrap();
    fs::write(&killed, &bytes[..bytes.len() - 20]).unwrap();
    let runs = ["keyless", "killed", "plain", "./plain", "absent"];

    let output = report(&scratch, &runs, &["--by", key, "--json"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    let study = Report(serde_json::from_slice(&output.stdout).unwrap());
    let groups = study["groups"].as_array().unwrap().iter();
    let groups = groups.map(|it| json!([it["values"][0], it["inputs"], it["efficiency"]]));
    let expected = json!([
        ["=1+1,\n\u{1b}[31m", ["plain"], null],
        [null, ["keyless"], null]
    ]);
    assert_eq!(json!(Vec::from_iter(groups)), expected);
    let warnings = &study["warnings"];
    assert!(
        warnings[0]["message"]
            .as_str()
            .unwrap()
            .starts_with("\"absent\" is left out")
    );
    assert!(
        warnings[1]["message"]
            .as_str()
            .unwrap()
            .contains("1 run (\"killed\")")
    );

    let csv = text(&succeed(&mut report(&scratch, &runs[..3], &["--by", key, "--csv"])).stdout);
    assert!(
        csv.starts_with("\"a \"\"key\"\" = é\\\",name,kind,complete,runs,time_s,"),
        "{csv}"
    );
    assert!(
        csv.contains("\n\"'=1+1,\n\u{1b}[31m\",,run,true,1,1.5,1.5,1.5,,1.0,,1,"),
        "{csv}"
    );
    let shown = succeed(&mut report(&scratch, &runs[..3], &["--by", key])).stdout;
    assert!(!shown.contains(&0x1b));

    assert_refused(
        &mut report(&scratch, &runs[..3], &["--by", "sise"]),
        &["\"sise\"", "\"ranks\""],
    );
    assert_refused(
        &mut report(&scratch, &runs[..3], &["--view", "tree"]),
        &["--by KEY"],
    );
    assert_refused(
        &mut report(&scratch, &["absent"], &["--by", "ranks"]),
        &["\"absent\""],
    );
}
