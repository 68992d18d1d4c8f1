//! Exports to OTF2, in the OTF2 library's readers and read back.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::corpus;
use crate::oracles::{AWKWARD_NAMES, Oracles};
use crate::otf2_read::{make, mi300, report, row};
use crate::support::*;

const ANCHOR: &str = "out/traces.otf2";

/// Gives what it said on standard error.
fn export(scratch: &Scratch, input: impl AsRef<Path>, options: &[&str]) -> String {
    let mut command = scratch.ergscope();
    command.args(["export", "--to", "otf2", "-o", "out", "--force"]);
    text(&succeed(command.arg(input.as_ref()).args(options)).stderr)
}

/// What the `otf2` package finds in the export, which `otf2-print` must accept.
fn outside(scratch: &Scratch, oracles: &Oracles) -> Value {
    for flags in [&["--silent"][..], &["-G"]] {
        let mut print = scratch.command("otf2-print");
        let output = succeed(print.arg("-Werror").args(flags).arg(ANCHOR));
        assert_eq!(text(&output.stderr), "");
        assert!(!text(&output.stdout).contains("INVALID"));
    }
    oracles.ask(scratch, "otf2_sums.py", &[ANCHOR])
}

/// Times are rounded to nanoseconds.
#[track_caller]
fn assert_seconds(found: &Value, row: &Value, key: &str) {
    let tolerance = 1e-9 * (2.0 * number(&row["visits"]) + 100.0) + 1e-5 * number(&row[key]);
    let difference = number(found) - number(&row[key]);
    assert!(difference.abs() <= tolerance, "{found} for {key} of {row}");
}

fn assert_same(before: &Report, after: &Report) {
    assert_eq!(before.paths(), after.paths());
    for path in before["tree"].as_array().unwrap() {
        let mut rows = after["tree"].as_array().unwrap().iter();
        let again = rows.find(|it| it["path"] == path["path"]).unwrap();
        assert_eq!(again["visits"], path["visits"], "{path}");
        assert_seconds(&again["inclusive_s"], path, "inclusive_s");
    }
    for region in before["regions"].as_array().unwrap() {
        assert_eq!(
            after.region(region["name"].as_str().unwrap())["kind"],
            region["kind"]
        );
    }
    assert_eq!(before["run"]["ranks"], after["run"]["ranks"]);
    for key in ["messages", "bytes", "pairs"] {
        assert_eq!(before["mpi"][key], after["mpi"][key], "{key}");
    }
    match before["energy"]["total_j"].as_f64() {
        Some(joules) => assert_near(number(&after["energy"]["total_j"]), joules, 0.1),
        None => assert!(after["energy"]["total_j"].is_null()),
    }
}

#[test]
fn the_corpus_keeps_its_times_messages_and_waits() {
    let Some(oracles) = Oracles::find() else {
        return;
    };
    for name in [
        "otf2/ping-pong-papi",
        "otf2/sst-nonblocking",
        "otf2/stencil4d-32",
    ] {
        let (scratch, Some(input)) = (Scratch::new(), corpus::file(name)) else {
            return;
        };
        let notes = export(&scratch, &input, &[]);
        assert_eq!(
            notes.contains("hardware counters"),
            name.contains("papi"),
            "{notes}"
        );
        let (before, after) = (report(&scratch, input), report(&scratch, ANCHOR));
        assert_same(&before, &after);
        let waiting = |it: &Report| {
            let waits = it["mpi"]["waits"].as_array().unwrap().iter();
            waits.map(|it| number(&it["seconds"])).sum::<f64>()
        };
        assert_near(waiting(&after), waiting(&before), 1.0);

        let theirs = outside(&scratch, &oracles);
        assert_eq!(theirs["sent"], theirs["received"]);
        let bytes = theirs["sent"].as_object().unwrap().values().map(number);
        assert_eq!(bytes.sum::<f64>(), number(&before["mpi"]["bytes"]));
        let init = before.region("MPI_Init");
        assert_seconds(
            &theirs["regions"]["MPI_Init"]["seconds"],
            init,
            "inclusive_s",
        );
    }
}

#[test]
fn event_files_of_several_chunks_are_read_back() {
    let (scratch, Some(input)) = (Scratch::new(), corpus::file("otf2/scorep-hybrid")) else {
        return;
    };
    export(&scratch, &input, &[]);
    assert!(
        fs::metadata(scratch.path("out/traces/0.evt"))
            .unwrap()
            .len()
            > 1 << 20
    );
    assert_same(&report(&scratch, input), &report(&scratch, "out"));
    if Oracles::find().is_some() {
        let printed = succeed(scratch.command("otf2-print").args(["-Werror", ANCHOR]));
        assert_eq!(
            text(&printed.stdout).matches("Region: \"cell\"").count(),
            2 * 110_000
        );
    }
}

#[test]
fn gpus_and_their_sensors_stand_where_score_p_puts_them() {
    let (scratch, Some(input)) = (Scratch::new(), mi300()) else {
        return;
    };
    let notes = export(&scratch, &input, &[]);
    assert!(
        notes.contains("left out of otf2: joules by region"),
        "{notes}"
    );
    let (before, after) = (report(&scratch, input), report(&scratch, ANCHOR));
    assert_same(&before, &after);
    for name in ["heavy", "light"] {
        let joules = |it: &Report| number(&row(&it["gpu"]["kernels"], "name", name)["energy_j"]);
        assert_near(joules(&after), joules(&before), 0.2);
    }
    assert_eq!(after["run"]["command"], before["run"]["command"]);
    assert_eq!(after["run"]["metadata"]["platform"], "Linux");

    let Some(oracles) = Oracles::find() else {
        return;
    };
    let theirs = outside(&scratch, &oracles);
    let stream = "machine machine/node faraday.ftpn.ornl.gov/ROCm Device 1/HIP Context 1/HIP[1:0]";
    assert!(
        theirs["locations"]
            .as_array()
            .unwrap()
            .contains(&json!(stream)),
        "{theirs:#}"
    );
    let domain = row(&before["energy"]["domains"], "name", "gpu-1");
    assert_near(
        number(&theirs["readings"]["gpu-1 energy in J"][2]),
        number(&domain["joules"]),
        0.01,
    );
    assert!((683.0..1500.0).contains(&number(&theirs["readings"]["gpu-1 power in W"][1])));
}

#[test]
fn copies_and_launches_come_back() {
    let scratch = Scratch::new();
    let Some(input) = make(&scratch, "gpu") else {
        return;
    };
    export(&scratch, &input, &[]);
    let (before, after) = (report(&scratch, input), report(&scratch, ANCHOR));
    assert_same(&before, &after);
    assert_eq!(before.copies(), after.copies());
    assert_eq!(before["metrics"], after["metrics"]);
    assert_near(number(&after["gpu"]["launch"]["queued_s"]), 1.15, 1e-4);
    let theirs = outside(&scratch, &Oracles::find().unwrap());
    assert_eq!(
        [&theirs["events"]["RmaGet"], &theirs["events"]["RmaPut"]],
        [1, 1]
    );
}

#[test]
fn ranks_keep_their_numbers_when_others_are_not_exported() {
    let scratch = Scratch::new();
    let Some(input) = make(&scratch, "mpi") else {
        return;
    };
    let oracles = Oracles::find().unwrap();
    export(&scratch, &input, &[]);
    let theirs = outside(&scratch, &oracles);
    assert_eq!(theirs["collectives"], json!({"ALLREDUCE": 3}));
    assert_eq!(theirs["events"]["MpiRequestCancelled"], 1);

    export(&scratch, &input, &["--ranks", "2"]);
    assert_eq!(
        outside(&scratch, &oracles)["sent"],
        json!({"MPI Rank 2 to MPI Rank 0": 800})
    );
    let after = report(&scratch, ANCHOR);
    assert_eq!(
        [&after["run"]["ranks"], &after["mpi"]["pairs"][0]["from"]],
        [1, 2]
    );
}

/// Regions that nest within `span`, as rows of a table.
fn regions(chance: &mut fastrand::Rng, span: [u64; 2], place: &str, depth: u32, rows: &mut String) {
    let mut now = span[0];
    while depth < 4 && chance.u8(..4) > 0 && now + 2 < span[1] {
        let start = chance.u64(now + 1..span[1] - 1);
        now = chance.u64(start + 1..span[1]);
        let name = AWKWARD_NAMES[chance.usize(..AWKWARD_NAMES.len())].replace('"', "\"\"");
        writeln!(rows, "\"{name}\",{start},{now},{place},,").unwrap();
        regions(chance, [start, now], place, depth + 1, rows);
    }
}

#[test]
fn random_tables_with_awkward_names_come_back() {
    const SECOND: u64 = 1_000_000_000;
    for seed in 0..10 {
        let (scratch, mut chance) = (Scratch::new(), fastrand::Rng::with_seed(seed));
        let start = [0, 1_700_000_000 * SECOND, 12_345][seed as usize % 3];
        let span = [start, start + SECOND];
        let mut rows = "name,start_ns,end_ns,rank,thread,device,stream\n".to_owned();
        for rank in 0..chance.u32(1..4) {
            for thread in 0..chance.u32(1..3) {
                let long = "x".repeat([1, 300, 300_000][seed as usize % 3]);
                writeln!(rows, "{long},{},{},{rank},{thread},,", span[0], span[1]).unwrap();
                regions(&mut chance, span, &format!("{rank},{thread}"), 0, &mut rows);
            }
            for kernel in 0..chance.u32(..30) {
                let (start, device) = (chance.u64(span[0]..span[1] - SECOND / 8), chance.u8(..2));
                let (end, name) = (start + chance.u64(..SECOND / 8), kernel % 3);
                writeln!(rows, "k{name},{start},{end},{rank},,{device},7").unwrap();
            }
        }
        let mut log = "time_ns,power0_w,power1_w\n".to_owned();
        for time_ns in (span[0]..=span[1]).step_by(SECOND as usize / 100) {
            writeln!(
                log,
                "{time_ns},{},{}",
                chance.u32(50..400),
                chance.u32(50..400)
            )
            .unwrap();
        }
        fs::write(scratch.path("rows.csv"), rows).unwrap();
        fs::write(scratch.path("log.csv"), log).unwrap();
        // Fitting takes most of the time.
        let with_log = &["--sensor", "log.csv"][..if seed < 2 { 2 } else { 0 }];
        export(&scratch, "rows.csv", with_log);
        let before = Report::of(
            scratch
                .ergscope()
                .args(["report", "--json", "rows.csv"])
                .args(with_log),
        );
        assert_same(&before, &report(&scratch, ANCHOR));

        let Some(oracles) = Oracles::find().filter(|_| seed < 4) else {
            continue;
        };
        let theirs = outside(&scratch, &oracles);
        for region in before["regions"].as_array().unwrap() {
            let name = region["name"].as_str().unwrap();
            assert_eq!(
                theirs["regions"][name]["visits"], region["visits"],
                "{name}"
            );
        }
    }
}

#[test]
fn a_gap_in_the_power_stays_a_gap() {
    let scratch = Scratch::new();
    let mut log = "time_s,gpu_w\n".to_owned();
    for tenth in (0..=20).chain(80..=100) {
        writeln!(log, "{},{}", f64::from(tenth) / 10.0, 100 + tenth % 2).unwrap();
    }
    fs::write(scratch.path("log.csv"), log).unwrap();
    fs::write(
        scratch.path("rows.csv"),
        "name,start_s,end_s,stream\nk,0,10,0\n",
    )
    .unwrap();
    export(&scratch, "rows.csv", &["--sensor", "log.csv"]);
    let after = report(&scratch, ANCHOR);
    after.assert_warns("sensor_gap", &["gpu"]);
    assert_near(number(&after["energy"]["total_j"]), 402.0, 1.0);
    assert!(after["gpu"]["launch"]["queued_s"].is_null());
}

#[test]
fn a_recorded_run_comes_back_with_its_marks_and_metrics() {
    let scratch = Scratch::new();
    let run = repository("tests/fixtures/v1-trace.erg");
    export(&scratch, &run, &[]);
    let (before, after) = (report(&scratch, run), report(&scratch, ANCHOR));
    assert_same(&before, &after);
    for key in ["marks", "metrics"] {
        assert_ne!(before[key], json!([]));
        assert_eq!(before[key], after[key]);
    }
    if let Some(oracles) = Oracles::find() {
        outside(&scratch, &oracles);
    }
}
