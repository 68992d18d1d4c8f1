//! OTF2 archives as input: real ones, those that the OTF2 library writes here, and broken ones.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::corpus;
use crate::oracles::Oracles;
use crate::support::*;

pub fn report(scratch: &Scratch, input: impl AsRef<Path>) -> Report {
    let mut command = scratch.ergscope();
    Report::of(command.args(["report", "--json"]).arg(input.as_ref()))
}

/// The anchor of one of the cases in `otf2_make.py`.
pub fn make(scratch: &Scratch, case: &str) -> Option<PathBuf> {
    let anchor = Oracles::find()?.ask(scratch, "otf2_make.py", &[case]);
    Some(scratch.path(anchor.as_str().unwrap()))
}

pub fn mi300() -> Option<PathBuf> {
    corpus::file("../energy/amd/mi300-two-kernels/otf2")
}

#[track_caller]
pub fn row<'a>(rows: &'a Value, key: &str, start: &str) -> &'a Value {
    let mut all = rows.as_array().unwrap().iter();
    let found = all.find(|row| row[key].as_str().unwrap().starts_with(start));
    found.unwrap_or_else(|| panic!("no {start} in {rows:#}"))
}

fn joules(report: &Report, domain: &str) -> f64 {
    number(&row(&report["energy"]["domains"], "name", domain)["joules"])
}

#[test]
fn the_corpus_gives_its_expected_values() {
    corpus::check("otf2");
}

#[test]
fn a_score_p_trace_of_an_mi300_gets_joules_for_each_kernel() {
    let Some(folder) = mi300() else { return };
    let report = report(&Scratch::new(), folder);
    for (gpu, expected) in [2231.4, 1869.1, 879.2, 902.0].into_iter().enumerate() {
        assert_near(joules(&report, &format!("gpu-{gpu}")), expected, 0.5);
    }
    assert_near(number(&report["energy"]["total_j"]), 5881.7, 0.5);
    for (name, seconds, joules) in [("heavy", 4.7354, 1837.5), ("light", 1.6283, 1116.3)] {
        let kernel = row(&report["gpu"]["kernels"], "name", name);
        assert_near(number(&kernel["total_s"]), seconds, 0.01);
        assert_near(number(&kernel["energy_j"]), joules, 1.0);
    }
    assert!(number(&report.region("main")["energy_j"]) > 1837.5 + 1116.3 - 30.0);
}

#[test]
fn papi_counters_are_counted_by_region() {
    let Some(archive) = corpus::file("otf2/ping-pong-papi/traces.otf2") else {
        return;
    };
    let Some(oracles) = Oracles::find() else {
        return;
    };
    let scratch = Scratch::new();
    let theirs = oracles.ask(&scratch, "otf2_sums.py", &[archive.to_str().unwrap()]);
    let ours = report(&scratch, archive);
    for name in ["MPI_Send", "int main(int, char**)"] {
        assert_eq!(
            ours.region(name)["counters"],
            theirs["regions"][name]["counters"]
        );
        assert!(number(&ours.region(name)["counters"]["PAPI_TOT_CYC"]) > 1e6);
    }
}

#[test]
fn gpu_work_has_its_launches_and_sensors_of_every_mode_feed_it() {
    let scratch = Scratch::new();
    let Some(archive) = make(&scratch, "gpu") else {
        return;
    };
    let report = report(&scratch, archive);
    assert_eq!(report["run"]["threads"], 1);
    assert_eq!(report.path("main/solve/gemm")["visits"], 2);
    assert_near(
        number(&report["gpu"]["launch"]["queued_s"]),
        0.1 + 1.05,
        1e-6,
    );
    assert!(report.find_region("COMPUTE IDLE").is_none());
    for (direction, bytes) in [
        ("host_to_d", 4096),
        ("device_to_d", 64),
        ("device_to_h", 512),
    ] {
        assert_eq!(
            row(&report["gpu"]["copies"], "direction", direction)["bytes"],
            bytes
        );
    }
    for (domain, expected) in [("gpu-0", 800.0), ("gpu-1", 200.0), ("package-0", 80.0)] {
        assert_near(joules(&report, domain), expected, 0.01);
    }
    assert_near(number(&report.region("gemm")["energy_j"]), 600.0, 1.0);
    assert_eq!(row(&report["metrics"], "name", "fan")["max"], 1100.0);
}

#[test]
fn messages_find_their_ranks_through_communicators_and_waits_are_found() {
    let scratch = Scratch::new();
    let Some(archive) = make(&scratch, "mpi") else {
        return;
    };
    let report = report(&scratch, archive);
    report.assert_clean();
    let mpi = &report["mpi"];
    assert_eq!(report["run"]["ranks"], 3);
    assert_eq!([&mpi["messages"], &mpi["bytes"]], [2, 900]);
    let heaviest = ["from", "to", "bytes", "one_sided_bytes"].map(|key| &mpi["pairs"][0][key]);
    assert_eq!(heaviest, [2, 0, 800, 24]);
    let waits = mpi["waits"].as_array().unwrap().iter();
    assert_near(
        waits.map(|it| number(&it["seconds"])).sum(),
        0.02 + 0.06,
        0.5,
    );
    assert_near(
        number(&row(&mpi["waits"], "kind", "late_sender")["seconds"]),
        0.02,
        0.5,
    );
}

#[test]
fn threads_that_take_turns_at_collectives_meet_the_other_rank() {
    let scratch = Scratch::new();
    let Some(archive) = make(&scratch, "turns") else {
        return;
    };
    let mpi = &report(&scratch, archive)["mpi"];
    assert_eq!(mpi["matching"]["incomplete_collectives"], 0);
    assert_near(number(&mpi["waits"][0]["seconds"]), 0.04, 0.5);
}

#[test]
fn a_locations_tables_and_clock_offsets_apply_as_in_the_library() {
    let scratch = Scratch::new();
    let Some(archive) = make(&scratch, "local") else {
        return;
    };
    let report = report(&scratch, archive);
    report.assert_clean();
    let theirs = Oracles::find()
        .unwrap()
        .ask(&scratch, "otf2_sums.py", &["local/traces.otf2"]);
    for (name, seconds) in [("b", 0.030), ("a", 0.030)] {
        assert_near(number(&theirs["regions"][name]["seconds"]), seconds, 1e-6);
        assert_near(report.seconds(name), seconds, 1e-6);
    }
    assert_near(number(&report.region("outer")["exclusive_s"]), 0.007, 1e-6);
    assert_near(report.seconds("outer"), 0.010, 1e-6);
}

/// A copy of an archive of the corpus, whose files can be changed.
fn copy(scratch: &Scratch, name: &str) -> Option<()> {
    let mut copy = scratch.command("cp");
    succeed(
        copy.args(["-r", "--no-preserve=mode"])
            .arg(corpus::file(name)?)
            .arg("a"),
    );
    Some(())
}

fn change(scratch: &Scratch, file: &str, change: impl FnOnce(&mut Vec<u8>)) -> impl FnOnce() {
    let path = scratch.path("a").join(file);
    let old = fs::read(&path).unwrap();
    let mut new = old.clone();
    change(&mut new);
    fs::write(&path, new).unwrap();
    move || fs::write(path, old).unwrap()
}

fn refusal(scratch: &Scratch) -> String {
    let output = scratch
        .ergscope()
        .args(["report", "a/traces.otf2"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2), "{}", text(&output.stderr));
    text(&output.stderr)
}

#[test]
fn an_archive_that_is_cut_off_gives_what_it_holds() {
    let scratch = Scratch::new();
    let Some(()) = copy(&scratch, "otf2/scorep-hybrid") else {
        return;
    };
    let whole = report(&scratch, "a").visits("cell");
    let mut last = 0;
    for length in [0, 11, 500_001, 1 << 20, (1 << 20) + 4321] {
        let undo = change(&scratch, "traces/0.evt", |it| it.truncate(length));
        let report = report(&scratch, "a");
        report.assert_warns("damaged_input", &["traces/0.evt", "breaks off at byte"]);
        assert_eq!(report["run"]["complete"], false);
        let visits = report.visits("cell");
        assert!(
            visits < whole && (visits > last || length == 11),
            "{length}: {visits}"
        );
        last = visits;
        undo();
    }
    let undo = change(&scratch, "traces/1.def", |it| it.truncate(40));
    report(&scratch, "a").assert_warns("damaged_input", &["traces/1.def", "left out"]);
    undo();
    let undo = change(&scratch, "traces.def", |it| it.truncate(it.len() - 30));
    let cut = report(&scratch, "a");
    cut.assert_warns("damaged_input", &["traces.def", "breaks off"]);
    assert_eq!(cut.visits("cell"), whole);
    undo();
    fs::remove_file(scratch.path("a/traces/2.evt")).unwrap();
    report(&scratch, "a").assert_warns("damaged_input", &["traces/2.evt", "missing"]);
}

#[test]
fn damage_is_refused_with_the_file_and_the_position() {
    let scratch = Scratch::new();
    let Some(()) = copy(&scratch, "otf2/scorep-hybrid") else {
        return;
    };
    for (file, position, bytes, words) in [
        (
            "traces/0.evt",
            1 << 20,
            &b"junk"[..],
            "at byte 1048576, a chunk has no header",
        ),
        (
            "traces/1.evt",
            18,
            &[4],
            "at byte 18, no record has the type 4",
        ),
        ("traces/1.evt", 18, &[0], "at byte 18, a chunk ends"),
        ("traces/1.evt", 26, &[0x70], "years after the start"),
        ("traces.def", 20, &[9], "at byte 18, a definition of type"),
        ("traces.otf2", 19, &[1], "no chunk has"),
        ("traces.otf2", 28, &[2], "SIONlib"),
    ] {
        let damage = |it: &mut Vec<u8>| it[position..][..bytes.len()].copy_from_slice(bytes);
        let undo = change(&scratch, file, damage);
        let message = refusal(&scratch);
        assert!(
            message.contains(file) && message.contains(words),
            "{message}"
        );
        undo();
    }
    let undo = change(&scratch, "traces.def", |it| it.truncate(200));
    assert!(refusal(&scratch).contains("before its clock and locations"));
    undo();
    fs::remove_file(scratch.path("a/traces.def")).unwrap();
    assert!(refusal(&scratch).contains("copy the whole archive"));
}

#[test]
fn no_changed_byte_makes_a_report_panic() {
    let mut chance = fastrand::Rng::with_seed(7);
    for (name, files) in [
        ("otf2/ping-pong-papi", ["traces/0.evt", "traces/1.def"]),
        (
            "../energy/amd/mi300-two-kernels/otf2",
            ["traces/0.evt", "traces/128849018880.evt"],
        ),
    ] {
        let scratch = Scratch::new();
        let Some(()) = copy(&scratch, name) else {
            return;
        };
        for file in ["traces.def", files[0], files[1]].repeat(6) {
            let undo = change(&scratch, file, |bytes| {
                let position = bytes.len() - 1 - chance.usize(..bytes.len().min(2500));
                bytes[position] = chance.u8(..);
            });
            let output = scratch
                .ergscope()
                .args(["report", "a", "--until", "0.5s"])
                .output()
                .unwrap();
            let code = output.status.code();
            assert!(matches!(code, Some(0 | 2)), "{}", text(&output.stderr));
            undo();
        }
    }
}
