//! `ergscope run --repeat`.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::diff::{assert_ends, command, diff};
use crate::support::{RUN, Scratch, eventually, succeed, text};

fn entries(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.path(RUN)).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn each_repeat_is_a_run_with_the_same_input_and_output() {
    let scratch = Scratch::new();
    fs::write(scratch.path("input"), "line\n").unwrap();
    let mut run = scratch.run(&["--mode", "profile"]);
    run.args(["sh", "-c", "cat; echo $1", "sh", "--"])
        .env("ERGSCOPE_REPEAT", "3");
    let output = succeed(run.stdin(File::open(scratch.path("input")).unwrap()));
    assert_eq!(text(&output.stdout), "line\n--\n".repeat(3));
    assert!(
        text(&output.stderr).contains("3 runs"),
        "{}",
        text(&output.stderr)
    );
    assert_eq!(
        entries(&scratch),
        ["repeat-001.erg", "repeat-002.erg", "repeat-003.erg"]
    );

    // With no `--` before the program, and no summary.
    let output = succeed(
        scratch
            .ergscope()
            .args(["run", "-q", "--repeat=2", "-o", "b", "true"]),
    );
    assert_eq!(text(&output.stderr), "");
    let found = diff(&scratch, &format!("{RUN} b"));
    let runs = |side: &str| found[side]["inputs"].as_array().unwrap().len();
    assert_eq!((runs("before"), runs("after")), (3, 2));
    let changed = found["metadata"].as_array().unwrap();
    assert!(
        changed
            .contains(&json!({"key": "ergscope.mode", "before": ["profile"], "after": ["auto"]}))
    );
    assert!(changed.iter().all(|it| it["key"] != "ergscope.started"));
    assert_ends(scratch.ergscope().args(["report", RUN]), 0, "3 runs");
    assert_ends(
        scratch.ergscope().args(["report", RUN, "--view", "tree"]),
        2,
        "give one of them",
    );
}

#[test]
fn a_repeat_that_fails_is_the_last_and_no_earlier_run_stays_beside_it() {
    let scratch = Scratch::new();
    succeed(scratch.run(&["--repeat", "4"]).arg("true"));
    fs::write(scratch.path(RUN).join("notes"), "mine").unwrap();
    let unforced = ["run", "--repeat", "2", "-o", RUN, "true"];
    assert_ends(
        scratch.ergscope().args(unforced),
        125,
        "already holds a run",
    );
    assert_ends(
        scratch.run(&["--repeat", "2"]).arg("./absent"),
        127,
        "cannot start",
    );
    fs::write(scratch.path("broken"), "#!/absent\n").unwrap();
    succeed(scratch.command("chmod").args(["+x", "broken"]));
    assert_ends(
        scratch.run(&["--repeat", "2"]).arg("./broken"),
        127,
        "cannot start",
    );
    assert_eq!(entries(&scratch).len(), 5);

    let script = "test -e ran && exit 7; touch ran";
    assert_ends(
        scratch.run(&["--repeat", "3"]).args(["sh", "-c", script]),
        7,
        "repeat 2 of 3 failed",
    );
    assert_eq!(
        entries(&scratch),
        ["notes", "repeat-001.erg", "repeat-002.erg"]
    );
    let gate = format!("{RUN} {RUN} --fail-above time=5%");
    assert_ends(&mut command(&scratch, &gate), 2, "ended with status 7");
}

#[test]
fn a_signal_reaches_the_program_and_ends_the_repeats_though_the_program_ends_well() {
    let scratch = Scratch::new();
    let script =
        "trap 'echo caught; exit 0' TERM; touch ready; for i in $(seq 1200); do sleep 0.05; done";
    let mut run = scratch.run(&["--repeat", "3"]);
    let run = run
        .args(["sh", "-c", script])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let run = run.spawn().unwrap();
    eventually("the program", || {
        scratch.path("ready").exists().then_some(())
    });
    kill_process(Pid::from_child(&run), Signal::TERM).unwrap();
    let output = run.wait_with_output().unwrap();
    assert_eq!(
        (output.status.signal(), &*text(&output.stdout)),
        (Some(15), "caught\n")
    );
    assert_eq!(entries(&scratch), ["repeat-001.erg"]);
}

#[test]
fn one_rank_of_a_job_is_not_repeated() {
    let scratch = Scratch::new();
    let mut rank = scratch.run(&["--repeat", "2"]);
    rank.arg("true")
        .envs([("OMPI_COMM_WORLD_RANK", "1"), ("OMPI_COMM_WORLD_SIZE", "2")]);
    assert_ends(&mut rank, 125, "put the launcher inside");
    for count in ["0", "1000", "many"] {
        assert_ends(
            scratch.run(&["--repeat", count]).arg("true"),
            125,
            "from 1 to 999",
        );
    }
    assert!(!scratch.path(RUN).exists());
}
