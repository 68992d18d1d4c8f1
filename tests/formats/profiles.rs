//! Exports to Caliper's and Cube's formats: in their own readers, and read back.

use std::fmt::Write;
use std::fs;

use serde_json::{Value, json};

use crate::commands::report;
use crate::corpus;
use crate::oracles::{AWKWARD_NAMES, Oracles};
use crate::support::*;

const FORMATS: [(&str, &str); 3] = [
    ("cali", "out.cali"),
    ("json-split", "out.json"),
    ("cubex", "out.cubex"),
];

/// Gives what it says.
fn export(scratch: &Scratch, input: &[&str], (format, file): (&str, &str)) -> String {
    let mut command = scratch.ergscope();
    command.arg("export").args(input);
    text(&succeed(command.args(["--to", format, "-o", file, "--force"])).stderr)
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

#[track_caller]
fn assert_same(found: &Value, expected: &Value, what: &str) {
    match (found.as_f64(), expected.as_f64()) {
        (Some(a), Some(b)) => assert!((a - b).abs() <= 1e-7 + 1e-9 * b, "{what}: {a} for {b}"),
        _ => assert_eq!(found, expected, "{what}"),
    }
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Two ranks with awkward regions and kernels, and the power of their CPUs and GPU.
fn awkward_run(scratch: &Scratch) -> [&'static str; 4] {
    const SECOND: usize = 1_000_000_000;
    let mut regions = "name,start_ns,end_ns,rank\n".to_owned();
    let mut kernels = "name,start_ns,end_ns,rank,device\n".to_owned();
    for rank in 0..2 {
        writeln!(regions, "main,0,{},{rank}", (8 + rank) * SECOND).unwrap();
        // The second rank lacks one.
        for (at, name) in AWKWARD_NAMES.iter().enumerate().skip(rank) {
            let (start, end) = (at * SECOND, (at + 1) * SECOND - rank * 1000);
            writeln!(regions, "{},{start},{end},{rank}", quote(name)).unwrap();
            writeln!(regions, "inner,{},{},{rank}", start + SECOND / 2, end).unwrap();
        }
        let (name, start) = (quote("k<1, 2>=ü"), rank * 3 * SECOND);
        writeln!(kernels, "{name},{start},{},{rank},0", start + 2 * SECOND).unwrap();
    }
    let readings =
        (0..=900).map(|tick| format!("{},{},200\n", tick * SECOND / 100, 50 + tick / 100));
    let power = "time_ns,cpu_power_w,power0_w\n".to_owned() + &String::from_iter(readings);
    for (file, content) in [("r.csv", regions), ("k.csv", kernels), ("p.csv", power)] {
        fs::write(scratch.path(file), content).unwrap();
    }
    ["r.csv", "k.csv", "--sensor", "p.csv"]
}

#[test]
fn hatchet_thicket_and_pycubexr_get_our_numbers() {
    let Some(oracles) = Oracles::find() else {
        return;
    };
    let scratch = Scratch::new();
    let input = awkward_run(&scratch);
    let ours = report(&scratch, &input);
    assert!(number(&ours.region("inner")["energy_j"]) > 0.0);
    for format in FORMATS {
        assert!(export(&scratch, &input, format).contains("the timeline"));
    }
    fs::copy(scratch.path("out.cali"), scratch.path("again.cali")).unwrap();
    let questions = [
        "hatchet out.cali",
        "hatchet out.json",
        "thicket out.cali again.cali",
        "pycubexr out.cubex",
    ];
    let answers = oracles.ask(&scratch, "profiles.py", &questions);
    let [cali, split, thicket, cube] = [0, 1, 2, 3].map(|at| &answers[at]);
    let keys = [
        "visits",
        "inclusive_s",
        "exclusive_s",
        "energy_j",
        "exclusive_energy_j",
    ];
    let spot = [
        "Calls (total)",
        "Total time",
        "Total time (exc)",
        "Total energy",
        "Total energy (exc)",
    ];
    for path in rows(&ours["tree"]) {
        let find = |answer: &Value, names: &Value| {
            let found = rows(&answer["paths"])
                .iter()
                .find(|it| it["path"] == *names);
            found
                .unwrap_or_else(|| panic!("no {names} in {answer}"))
                .clone()
        };
        let mut in_cube = vec![json!("r.csv")];
        in_cube.extend((path["kind"] == "kernel").then(|| json!("KERNELS")));
        in_cube.extend_from_slice(rows(&path["path"]));
        for (row, titles) in [
            (find(cali, &path["path"]), spot),
            (
                find(split, &path["path"]),
                ["Calls", "time (inc)", "time", "energy (inc)", "energy"],
            ),
            (
                find(cube, &in_cube.into()),
                ["visits", "time (inc)", "time", "energy (inc)", "energy"],
            ),
        ] {
            for (title, key) in titles.into_iter().zip(keys) {
                assert_same(
                    &row[title],
                    &path[key],
                    &format!("{title} of {}", path["path"]),
                );
            }
        }
        let row = find(cali, &path["path"]);
        for (title, key) in [
            ("Min", "rank_min_s"),
            ("Avg", "rank_avg_s"),
            ("Max", "rank_max_s"),
        ] {
            assert_same(&row[format!("{title} time/rank")], &path[key], key);
        }
        assert_eq!(find(split, &path["path"])["rows"], 2);
        let twice = 2.0 * number(&path["inclusive_s"]);
        assert_same(
            &find(thicket, &path["path"])["Total time"],
            &json!(twice),
            "both runs",
        );
    }
    assert_eq!(rows(&cali["paths"]).len(), rows(&ours["tree"]).len());
    assert_eq!(cube["locations"], json!(["thread", "gpu", "thread", "gpu"]));
    assert_eq!(thicket["metadata"][1]["mpi.world.size"], 2);
    assert_same(
        &cali["metadata"]["ergscope.energy_j"],
        &ours["energy"]["total_j"],
        "total",
    );
    assert_eq!(split["metadata"]["ergscope.input"], "tables");
}

/// Exports to each format, and compares the regions of what is read back.
fn assert_round_trips(scratch: &Scratch, input: &[&str]) {
    let before = report(scratch, input);
    for format in FORMATS {
        export(scratch, input, format);
        let after = report(scratch, &[format.1]);
        assert_eq!(after["run"]["ranks"], before["run"]["ranks"], "{format:?}");
        assert_eq!(after["run"]["complete"], true);
        assert_eq!(
            rows(&after["regions"]).len(),
            rows(&before["regions"]).len()
        );
        for row in rows(&before["regions"]) {
            let is_same = |it: &&Value| it["name"] == row["name"] && it["kind"] == row["kind"];
            let found = rows(&after["regions"]).iter().find(is_same);
            let found = found.unwrap_or_else(|| panic!("{format:?} lost {row}"));
            for key in ["visits", "inclusive_s", "exclusive_s", "exclusive_energy_j"] {
                assert_same(
                    &found[key],
                    &row[key],
                    &format!("{format:?}: {key} of {}", row["name"]),
                );
            }
        }
        let on_host = rows(&before["tree"])
            .iter()
            .filter(|it| it["threads"] != json!(null));
        for path in on_host {
            let found = rows(&after["tree"])
                .iter()
                .find(|it| it["path"] == path["path"]);
            for key in ["rank_min_s", "rank_max_s", "energy_j"] {
                assert_same(
                    &found.unwrap()[key],
                    &path[key],
                    &format!("{format:?}: {key}"),
                );
            }
        }
    }
}

#[test]
fn joules_and_awkward_names_come_back() {
    let scratch = Scratch::new();
    assert_round_trips(&scratch, &awkward_run(&scratch));
    let read = report(&scratch, &["out.cali"]);
    assert_eq!(read.region("main")["energy_method"], "imported");
    assert!(read.warnings("no_sensor").is_empty());
    // Joules that were read are written again.
    fs::rename(scratch.path("out.json"), scratch.path("first.json")).unwrap();
    assert_round_trips(&scratch, &["first.json"]);
}

#[test]
fn any_tree_comes_back() {
    fn grow(random: &mut fastrand::Rng, span: [u64; 2], rank: u32, table: &mut String) {
        let names = [AWKWARD_NAMES, &["two\nlines", "a\tb", "]]>", "#1", "path"]].concat();
        let mut start = span[0];
        while span[1] - start > 1 << 20 && random.u8(..4) > 0 {
            let end = random.u64(start + 2..span[1]);
            let name = quote(names[random.usize(..names.len())]);
            writeln!(table, "{name},{},{end},{rank}", start + 1).unwrap();
            grow(random, [start + 1, end], rank, table);
            start = end;
        }
    }
    let scratch = Scratch::new();
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut table = "name,start_ns,end_ns,rank\n".to_owned();
        for rank in 0..random.u32(1..5) {
            writeln!(table, "first,0,{},{rank}", random.u64(1..1000)).unwrap();
            grow(&mut random, [1000, 1 << 28], rank, &mut table);
        }
        fs::write(scratch.path("tree.csv"), table).unwrap();
        assert_round_trips(&scratch, &["tree.csv"]);
    }
}

#[test]
fn other_tools_profiles_convert_to_each_other() {
    let scratch = Scratch::new();
    for name in [
        "cali/lulesh-spot-27ranks.cali",
        "cali/sw4-cuda-activity.cali",
        "cali/ring-message-trace",
        "cubex/kripke-big-endian.cubex",
    ] {
        let Some(input) = corpus::file(name) else {
            return;
        };
        assert_round_trips(&scratch, &[input.to_str().unwrap()]);
    }
}

#[test]
fn what_a_format_cannot_hold_is_said() {
    let scratch = Scratch::new();
    let profile = json!({
        "data": [[1.5, 0]], "columns": ["time", "path"],
        "column_metadata": [{"is_value": true}, {"is_value": false}],
        "nodes": [{"label": "bell\u{7}", "column": "path"}, {"label": "", "column": "path"}],
        "region": "north ", "empty": "",
    });
    fs::write(scratch.path("in.json"), profile.to_string()).unwrap();
    let [cali, split, cube] = FORMATS.map(|format| export(&scratch, &["in.json"], format));
    assert!(
        cali.contains("control characters") && cali.contains("[\"region\"]"),
        "{cali}"
    );
    assert!(cube.contains("control characters"), "{cube}");
    assert_eq!(split, "");
    let read = report(&scratch, &["out.cali"]);
    assert_eq!(read.seconds("bell\u{fffd}"), 1.5);
    assert_eq!(read["run"]["metadata"]["metadata.region"], "north ");
    assert_eq!(read["run"]["metadata"]["empty"], "");
}
