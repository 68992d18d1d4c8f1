//! `ergscope report` and the summary of `ergscope run`, on recorded programs.

#[path = "../support/mod.rs"]
mod support;

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::process::{Command, Stdio};

use support::{ERGSCOPE, RUN, Scratch, repository, succeed, text};

const VIEWS: [&str; 6] = ["summary", "tree", "flat", "energy", "gpu", "metadata"];

fn recorded(arguments: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    scratch.compile("tests/report/subject.c", &[]);
    succeed(scratch.run(&[]).arg("./subject").args(arguments));
    scratch
}

fn report(scratch: &Scratch, options: &[&str]) -> Command {
    let mut command = scratch.ergscope();
    command.args(["report", RUN]).args(options);
    command
}

fn printed(scratch: &Scratch, options: &[&str]) -> String {
    text(&succeed(&mut report(scratch, options)).stdout)
}

/// The names that Python's own reader finds. `options` start with `--json` or `--csv`.
fn read_by_python(scratch: &Scratch, options: &[&str]) -> BTreeSet<String> {
    let export = scratch.path("export");
    fs::write(&export, succeed(&mut report(scratch, options)).stdout).unwrap();
    let mut python = scratch.command("python3");
    python
        .arg(repository("tests/report/strict.py"))
        .arg(options[0]);
    serde_json::from_slice(&succeed(python.stdin(File::open(export).unwrap())).stdout).unwrap()
}

fn on_terminal(scratch: &Scratch, columns: usize) -> Command {
    let mut command = scratch.command("python3");
    command.arg(repository("tests/report/on_terminal.py"));
    command.arg(columns.to_string()).arg(ERGSCOPE);
    command.env("TERM", "xterm").env_remove("NO_COLOR");
    command
}

fn widest_line(text: &str) -> usize {
    text.lines().map(|line| line.chars().count()).max().unwrap()
}

/// The words of the row that starts with `name`.
#[track_caller]
fn row<'a>(table: &'a str, name: &str) -> Vec<&'a str> {
    let line = table.lines().find(|line| line.starts_with(name));
    let line = line.unwrap_or_else(|| panic!("no row {name:?} in\n{table}"));
    line.split_whitespace().collect()
}

#[test]
fn awkward_names_survive_strict_readers_and_do_not_steer_terminals() {
    let names = [
        "say \"hi\"",
        r"C:\temp",
        "two\nlines",
        "Grid<int, 3>::step",
        "\x1b[2J",
        "界🔥\u{202e}",
    ];
    let scratch = recorded(&[&["named"], &names[..]].concat());
    let names = BTreeSet::from(names.map(str::to_owned));

    assert_eq!(read_by_python(&scratch, &["--json"]), names);
    for view in VIEWS {
        let found = read_by_python(&scratch, &["--csv", "--view", view]);
        assert!(
            found.is_superset(&names) || ["gpu", "metadata"].contains(&view),
            "{view}: {found:?}"
        );
        assert!(
            !printed(&scratch, &["--view", view]).contains(['\x1b', '\u{202e}']),
            "{view}"
        );
    }
    let flat = printed(&scratch, &["--view", "flat"]);
    for shown in [r"two\nlines", r"\x1b[2J", r"界🔥\u{202e}"] {
        assert_eq!(row(&flat, shown)[1], "1");
    }
    for arguments in [
        &["report", RUN][..],
        &["report", RUN, "--by=ranks"],
        &["diff", RUN, RUN],
    ] {
        let csv = text(&succeed(on_terminal(&scratch, 80).args(arguments).arg("--csv")).stdout);
        assert!(csv.contains(r"\x1b[2J,"), "{csv}");
        assert!(!csv.contains(['\x1b', '\u{202e}']), "{csv}");
    }
}

#[test]
fn long_names_that_differ_in_the_middle_are_told_apart_and_exported_whole() {
    let padding = "mesh::Cell<int, 3>, ".repeat(50);
    let names = ["float", "double"].map(|real| format!("solve<{padding}{real}, {padding}int>"));
    let scratch = recorded(&["named", &names[0], &names[1]]);

    for view in ["summary", "tree", "flat"] {
        let table = printed(&scratch, &["--view", view]);
        assert!(widest_line(&table) <= 100, "{table}");
        assert!(
            table.contains("[float]") && table.contains("[double]"),
            "{table}"
        );
    }
    for format in ["--json", "--csv"] {
        assert_eq!(read_by_python(&scratch, &[format]), names.clone().into());
    }
}

#[test]
fn thread_time_is_not_presented_as_wall_time() {
    let scratch = recorded(&["threads"]);
    let summary = printed(&scratch, &[]);

    assert_eq!(
        row(&summary, "Region")[..7],
        [
            "Region", "Visits", "Threads", "Thread", "time", "Of", "wall"
        ]
    );
    let (inner, outer) = (row(&summary, "inner"), row(&summary, "outer"));
    assert_eq!(
        [inner[1], inner[2], inner[5]],
        ["100", "4", "-"],
        "{summary}"
    );
    assert_eq!(outer[1..3], ["1", "1"]);
    assert!(outer[5].ends_with('%'), "{summary}");
    assert_eq!(scratch.report(&[]).region("inner")["threads"], 4);
}

#[test]
fn the_summary_of_thousands_of_regions_fits_one_screen() {
    let scratch = Scratch::new();
    scratch.compile("tests/report/subject.c", &[]);
    let mut run = on_terminal(&scratch, 80);
    run.args(["run", "-o", RUN, "--", "./subject", "many"])
        .env("NO_COLOR", "1");
    let screen = text(&succeed(&mut run).stdout);

    assert!(
        screen.lines().count() < 24 && widest_line(&screen) <= 80,
        "{screen}"
    );
    let left_out = 1000 - screen.matches("request ").count();
    assert!(
        screen.contains(&format!("… 4,{left_out} more in --view flat")),
        "{screen}"
    );
    let flat = printed(&scratch, &["--view", "flat"]);
    let requests = flat
        .lines()
        .filter_map(|line| line.strip_prefix("request ")?.split(' ').next());
    assert_eq!(requests.collect::<HashSet<_>>().len(), 5000);
}

#[test]
fn doctor_fits_a_narrow_terminal_and_leaves_nothing_out() {
    let scratch = Scratch::new();
    let narrow = text(&succeed(on_terminal(&scratch, 60).arg("doctor")).stdout);
    let piped = text(&succeed(scratch.ergscope().arg("doctor")).stdout);

    assert!(
        widest_line(&narrow) <= 60 && widest_line(&piped) > 60,
        "{narrow}"
    );
    let letters = |text: &str| String::from_iter(text.split_whitespace());
    assert_eq!(letters(&narrow), letters(&piped));
}

#[test]
fn the_progress_bar_is_gone_before_other_text_comes() {
    let scratch = Scratch::new();
    // The input ends only after the bar is due.
    let script = r#"(echo name,start_ns,end_ns; echo a,0,5; sleep 0.7; echo b,5,9) |
        "$0" export /dev/stdin --to folded -o a.folded"#;
    let mut command = scratch.command("python3");
    command.arg(repository("tests/report/on_terminal.py"));
    command.args(["80", "sh", "-c", script, ERGSCOPE]);
    let screen = text(&succeed(command.env("TERM", "xterm")).stdout);
    assert!(screen.starts_with("ergscope: left out"), "{screen}");
}

#[test]
fn colour_needs_a_terminal_that_wants_it() {
    let scratch = recorded(&["phases"]);
    let is_coloured = |command: &mut Command| text(&succeed(command).stdout).contains("\x1b[1m");
    let shown = |option: &str| {
        let mut command = on_terminal(&scratch, 80);
        command.args(["report", RUN, option]);
        command
    };

    assert!(is_coloured(&mut shown("--view=summary")));
    assert!(is_coloured(shown("--view=summary").env("NO_COLOR", "")));
    assert!(!is_coloured(shown("--view=summary").env("NO_COLOR", "1")));
    assert!(!is_coloured(shown("--view=summary").env("TERM", "dumb")));
    assert!(!is_coloured(&mut shown("--json")));
    assert!(!is_coloured(report(&scratch, &[]).env("TERM", "xterm")));
}

#[test]
fn a_reader_that_leaves_early_is_no_error_but_a_full_disk_is() {
    let scratch = recorded(&["many"]);
    for format in ["--view=flat", "--json", "--csv"] {
        let mut command = report(&scratch, &[format]);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child
            .stdout
            .take()
            .unwrap()
            .read_exact(&mut [0; 10])
            .unwrap();
        let left = child.wait_with_output().unwrap();
        assert_eq!(
            (left.status.code(), text(&left.stderr)),
            (Some(0), String::new()),
            "{format}"
        );

        let full = command
            .stdout(File::create("/dev/full").unwrap())
            .output()
            .unwrap();
        assert_eq!(full.status.code(), Some(2));
        assert!(text(&full.stderr).contains("No space left"), "{format}");
    }
}

#[test]
fn a_run_without_events_says_how_to_get_some() {
    let scratch = Scratch::new();
    let summary = text(&succeed(scratch.run(&[]).arg("true")).stderr);
    assert!(
        summary.contains("No events were recorded") && summary.contains("ergscope_begin"),
        "{summary}"
    );
    assert!(summary.contains("samples are too few"), "{summary}");
    assert!(read_by_python(&scratch, &["--json"]).is_empty());
}

#[test]
fn marks_metrics_and_metadata_are_shown() {
    let scratch = recorded(&["phases"]);
    let summary = printed(&scratch, &[]);
    assert_eq!(row(&summary, "Marks"), ["Marks", "checkpoint", "×4"]);
    assert_eq!(
        row(&summary, "Metrics"),
        ["Metrics", "residual", "0.25", "to", "1"]
    );
    assert_eq!(
        row(&printed(&scratch, &["--view", "metadata"]), "grid"),
        ["grid", "64x64"]
    );
}

#[test]
fn selections_narrow_the_report() {
    let scratch = recorded(&["phases"]);
    let whole = scratch.report(&[]);
    let all = ["setup", "solve", "solve/step"];
    assert_eq!(whole.paths(), all);
    assert_eq!(scratch.report(&["--region", "solve"]).paths(), all[1..]);
    assert_eq!(scratch.report(&["--ranks", "0,2-5"]).paths(), all);
    let narrowed = printed(&scratch, &["--region", "solve", "--ranks", "0,2-5"]);
    assert!(narrowed.starts_with("Only region \"solve\" on ranks 0,2-5 of:\n./subject"));

    let score = ["score", RUN, "--region", "solve", "--until", "9h"];
    let scored = text(&succeed(scratch.ergscope().args(score)).stdout);
    assert!(scored.starts_with("Only region \"solve\" of:"), "{scored}");

    // Setup sleeps through at least the first 100 ms.
    let early = scratch.report(&["--until", "90ms"]);
    assert!(early.find_region("solve").is_none());
    let late = scratch.report(&["--since", "0.09"]);
    assert_eq!(late.visits("step"), 4);
    let setup_s = |report: &support::Report| {
        report
            .find_region("setup")
            .map_or(0.0, |_| report.seconds("setup"))
    };
    support::assert_near(
        setup_s(&early) + setup_s(&late),
        whole.seconds("setup"),
        0.1,
    );
    assert!(printed(&scratch, &["--until", "90ms"]).contains("90.0 ms measured of"));
}

#[test]
fn bad_usage_and_input_name_the_mistake() {
    let scratch = recorded(&["phases"]);
    fs::write(scratch.path("notes.txt"), "no run").unwrap();
    for (arguments, expected) in [
        (&["missing.erg"][..], "missing.erg"),
        (&["notes.txt"], "notes.txt"),
        (&["no-sensors"], "no-sensors"),
        (&[], "INPUT"),
        (&[RUN, "--view", "pie"], "summary, findings, tree"),
        (&[RUN, "--json", "--csv"], "--csv"),
        (&[RUN, "--since", "soon"], "such as 10ms"),
        (
            &[RUN, "--since", "2s", "--until", "1s"],
            "--until must be later",
        ),
        (&[RUN, "--since", "9h"], "past the end"),
        (&[RUN, "--ranks", "1-x"], "such as 0,2-5"),
        (&[RUN, "--ranks", "5-2"], "2-5"),
        (&[RUN, "--ranks", "7"], "rank"),
        (&[RUN, "--region", "slove"], "slove"),
    ] {
        let output = scratch
            .ergscope()
            .arg("report")
            .args(arguments)
            .output()
            .unwrap();
        let message = text(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{arguments:?}: {message}");
        assert!(
            message.contains(expected) && output.stdout.is_empty(),
            "{arguments:?}: {message}"
        );
    }
}
