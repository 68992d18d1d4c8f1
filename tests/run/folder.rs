//! The run folder: never overwritten, portable, and readable when damaged.

use std::fs;
use std::path::PathBuf;

use crate::build;
use crate::live::Live;
use crate::support::{RUN, Report, Scratch, assert_near, number, repository, succeed, text};

fn node_file(scratch: &Scratch) -> PathBuf {
    let mut files = fs::read_dir(scratch.path(RUN))
        .unwrap()
        .map(|file| file.unwrap().path());
    files
        .find(|file| file.extension().unwrap() == "ergs")
        .unwrap()
}

#[track_caller]
fn assert_refused(command: &mut std::process::Command, status: i32, words: &str) {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(status));
    assert!(
        text(&output.stderr).contains(words),
        "{}",
        text(&output.stderr)
    );
}

#[test]
fn an_earlier_run_is_replaced_only_on_request_and_other_files_never() {
    let (scratch, _) = build("processes");
    scratch.measure(&[], "./processes", &["worker", "first"]);
    fs::write(scratch.path(RUN).join("notes.txt"), "mine").unwrap();

    assert_refused(
        scratch
            .ergscope()
            .args(["run", "-o", RUN, "--", "touch", "started"]),
        125,
        "--force",
    );
    assert_refused(scratch.run(&[]).arg("./misspelt"), 127, "misspelt");
    assert!(!scratch.path("started").exists());
    assert_eq!(scratch.report(&[]).paths(), ["first"]);

    assert_eq!(
        scratch
            .measure(&[], "./processes", &["worker", "second"])
            .paths(),
        ["second"]
    );
    assert_eq!(
        fs::read_to_string(scratch.path(RUN).join("notes.txt")).unwrap(),
        "mine"
    );

    fs::write(scratch.path(RUN).join("run.json"), "{\"mine\": 1}").unwrap();
    assert_refused(scratch.run(&[]).arg("true"), 125, "not ergscope's");
    assert_eq!(
        fs::read_to_string(scratch.path(RUN).join("run.json")).unwrap(),
        "{\"mine\": 1}"
    );
}

#[test]
fn an_unwritable_folder_fails_before_the_program_starts() {
    let scratch = Scratch::new();
    fs::write(scratch.path("file"), "").unwrap();
    for folder in ["/proc/ergscope", "/proc", "file", "file/inside"] {
        assert_refused(
            scratch
                .ergscope()
                .args(["run", "-o", folder, "--", "touch", "started"]),
            125,
            folder,
        );
        assert!(!scratch.path("started").exists());
    }
}

#[test]
fn runs_that_start_together_get_folders_of_their_own() {
    let scratch = Scratch::new();
    let runs: Vec<_> = (0..6)
        .map(|_| {
            scratch
                .ergscope()
                .args(["run", "--quiet", "--", "true"])
                .spawn()
                .unwrap()
        })
        .collect();
    assert!(
        runs.into_iter()
            .all(|mut run| run.wait().unwrap().success())
    );
    let names = fs::read_dir(scratch.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let folders =
        names.filter(|name| name.starts_with("ergscope-true-2") && name.ends_with(".erg"));
    assert_eq!(folders.count(), 6);
}

#[test]
fn a_copy_reports_the_same_without_the_program() {
    let (scratch, program) = build("regions");
    let original = scratch.measure(&[], &program, &["nested"]);
    let elsewhere = Scratch::new();
    succeed(
        scratch
            .command("cp")
            .args(["-r", RUN])
            .arg(elsewhere.path(RUN)),
    );
    drop(scratch);
    assert_eq!(elsewhere.report(&[]).0, original.0);
    assert_eq!(
        Report::of(
            elsewhere
                .ergscope()
                .args(["report", "--json"])
                .arg(node_file(&elsewhere))
        )
        .0,
        original.0
    );
}

#[test]
fn damage_costs_only_its_frame_and_is_reported() {
    let (scratch, program) = build("regions");
    let whole = scratch
        .measure(&[], &program, &["hot_threads"])
        .visits("hot");
    let bytes = fs::read(node_file(&scratch)).unwrap();
    let mut damaged = bytes.clone();
    damaged[bytes.len() / 2] ^= 1;
    fs::write(node_file(&scratch), damaged).unwrap();
    let report = scratch.report(&[]);
    assert!((whole * 9 / 10..whole).contains(&report.visits("hot")));
    report.assert_warns("damaged_input", &[".ergs"]);

    fs::write(node_file(&scratch), &bytes[..bytes.len() / 2]).unwrap();
    let report = scratch.report(&[]);
    assert!((whole / 5..whole).contains(&report.visits("hot")));
    assert_eq!(report["run"]["complete"], false);

    fs::remove_file(node_file(&scratch)).unwrap();
    scratch
        .report(&[])
        .assert_warns("incomplete", &["no node file"]);
}

#[test]
fn a_newer_format_is_refused_with_the_cure() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path(RUN)).unwrap();
    fs::write(
        scratch.path(RUN).join("run.json"),
        r#"{"format": "ergscope-run", "version": 2}"#,
    )
    .unwrap();
    assert_refused(
        scratch.ergscope().args(["report", RUN]),
        2,
        "install a newer one",
    );
}

#[test]
fn force_keeps_the_earlier_run_if_the_program_cannot_start() {
    let (scratch, _) = build("processes");
    scratch.measure(&[], "./processes", &["worker", "first"]);
    scratch.script("script", "#!/no/such/shell\n");
    assert_refused(scratch.run(&[]).arg("./script"), 127, "interpreter");
    assert_eq!(scratch.report(&[]).paths(), ["first"]);

    scratch.measure(&[], "./processes", &["worker", "second"]);
    assert_eq!(fs::read_dir(scratch.path(RUN)).unwrap().count(), 2);
}

#[test]
fn force_does_not_replace_a_run_that_is_under_way() {
    let (scratch, _) = build("processes");
    let script = "./processes worker first; echo ready; cat";
    let mut live = Live::start(scratch.run(&[]).args(["sh", "-c", script]));
    live.expect("ready");
    assert_refused(scratch.run(&[]).arg("true"), 125, "is writing to");
    assert!(live.finish().status.success());
    assert_eq!(scratch.report(&[]).paths(), ["first"]);
}

#[test]
fn a_run_that_the_program_removes_is_put_back() {
    let (scratch, _) = build("processes");
    let script = format!("./processes worker before; rm -r {RUN}; ./processes worker after");
    let report = scratch.measure(&[], "sh", &["-c", &script]);
    assert_eq!(report.paths(), ["after", "before"]);
    report.assert_clean();
}

/// The fixtures hold `tests/hip`'s phases on the AMD rig, then values, then a range left open.
#[test]
fn runs_of_every_format_version_keep_opening() {
    for (fixture, wall_s, total_j) in [
        ("v1-trace.erg", 4.086_165_663, 1151.995),
        ("v1-profile.erg", 3.748_626_908, 1104.808),
    ] {
        let folder = repository("tests/fixtures").join(fixture);
        let scratch = Scratch::new();
        let report = Report::of(scratch.ergscope().arg("report").arg(folder).arg("--json"));
        assert_near(number(&report["run"]["wall_s"]), wall_s, 1e-6);
        assert_near(number(&report["energy"]["total_j"]), total_j, 0.01);
        assert_eq!(report["run"]["events"], 39);
        assert_eq!(report["run"]["processes"], 4);
        assert_eq!(report["run"]["metadata"]["mesh"], "fine");
        assert_eq!(report["marks"][0]["count"], 4);
        assert_eq!(report["metrics"][0]["sum"], 5.0);
        let kernel = report.path("hot phase/hot(Plant)");
        assert_eq!(kernel["visits"], 3);
        assert_near(number(&kernel["inclusive_s"]), 1.2, 1e-6);
        assert_near(number(&kernel["energy_j"]), 1.2 * 540.0, 1.0);
        assert!(report.seconds("never stopped") >= report.seconds("rest"));
        report.assert_warns("region_left_open", &["never stopped"]);
        assert!(report.warnings("damaged_input").is_empty());
    }
}
