//! The Python package and `--torch`, in the real interpreters of `rigs/hosts.sh`.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::PathBuf;

use support::{ERGSCOPE, RUN, Report, Scratch, repository, succeed, text};

const VERSIONS: [&str; 6] = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"];
/// The one with PyTorch and pandas.
const FULL: &str = "3.12";

fn python(version: &str) -> Option<PathBuf> {
    let rig = support::rig("hosts")?;
    Some(rig.join(version).join("bin/python3"))
}

fn script(name: &str) -> String {
    repository("tests/python").join(name).display().to_string()
}

/// Measures a case of `annotated.py` in each version.
fn reports(case: &str, versions: &[&str]) -> impl Iterator<Item = Report> {
    let pythons = versions.iter().filter_map(|version| python(version));
    pythons.map(move |python| {
        println!("{}", python.display());
        let arguments = ["-Werror", &script("annotated.py"), case];
        let report = Scratch::new().measure(&[], python, &arguments);
        report.assert_clean();
        report
    })
}

#[test]
fn functions_and_blocks_become_regions() {
    for report in reports("functions", &["3.9", "3.14"]) {
        let paths = [
            "Model.forward",
            "Model.forward/größe\\udc80",
            "Model.make",
            "by hand",
            "partial",
            "recurse",
            "recurse/recurse",
            "recurse/recurse/recurse",
            "shared",
            "shared/shared",
            "static",
        ];
        assert_eq!(report.paths(), paths);
        assert_eq!(report.region("shared")["threads"], 3);
        assert_eq!(report["marks"][0]["name"], "tick");
    }
}

#[test]
fn a_generator_is_in_its_region_only_while_it_runs() {
    for report in reports("generators", &VERSIONS) {
        let paths = [
            "across",
            "between",
            "consumer",
            "generator",
            "generator/brief",
            "generator/cleanup",
            "managed",
            "managed/body",
        ];
        assert_eq!(report.paths(), paths);
        let visits = ["generator", "cleanup", "across"].map(|name| report.visits(name));
        assert_eq!(visits, [2, 2, 1]);
    }
}

#[test]
fn coroutines_interleave_and_blocks_that_await_are_ranges() {
    for report in reports("coroutines", &VERSIONS) {
        let paths = [
            "managed",
            "stream",
            "task",
            "task/before",
            "task/old style",
            "waiting",
        ];
        assert_eq!(report.paths(), paths);
        let visits = ["task", "waiting", "stream"].map(|name| report.visits(name));
        assert_eq!(visits, [3, 3, 2]);
        assert!(report.seconds("waiting") > 0.74);
        assert!(report.seconds("task") < report.seconds("waiting"));
    }
}

#[test]
fn workers_are_followed_however_they_start_and_end() {
    for report in reports("processes", &["3.9", "3.11"]) {
        assert_eq!(report.path("job")["visits"], 31);
        assert_eq!(report.visits("parent"), 1);
    }
}

#[test]
fn only_a_worker_that_used_the_gpu_itself_is_warned_of() {
    let Some(python) = python(FULL) else { return };
    let arguments = [&script("annotated.py"), "workers_of_a_gpu_program"];
    let report = Scratch::new().measure(&[], python, &arguments);
    assert_eq!(report.warnings("not_measured").len(), 1);
    report.assert_warns("not_measured", &["trainer", "exit handlers"]);
}

#[test]
fn env_makes_it_importable_and_unmeasured_it_does_nothing() {
    let Some(python) = python(FULL) else { return };
    let scratch = Scratch::new();
    let cases = r#"eval "$("$0" env)"
        for case in functions generators coroutines; do "$1" -Werror "$2" $case; done
        "$1" -c 'import ergscope, sys; assert "ctypes" not in sys.modules'"#;
    let mut shell = scratch.command("sh");
    let shell = shell.args(["-ec", cases, ERGSCOPE]).arg(python);
    let output = succeed(shell.arg(script("annotated.py")));
    assert_eq!(text(&output.stderr), "");
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 1);
}

#[test]
fn pip_installs_it_and_load_gives_frames() {
    let Some(python) = python(FULL) else { return };
    let scratch = Scratch::new();
    scratch.measure(&[], &python, &[&script("annotated.py"), "functions"]);
    let install = "-m pip install -q --no-index --no-build-isolation --target site";
    let mut pip = scratch.command(&python);
    succeed(pip.args(install.split(' ')).arg(repository("python")));
    let site = scratch.path("site");
    assert!(site.join("ergscope/py.typed").exists());
    let version = concat!("ergscope-", env!("CARGO_PKG_VERSION"), ".dist-info");
    assert!(site.join(version).exists());
    let stored = repository("examples/h100-training.erg");
    let mut load = scratch.command(&python);
    let load = load.arg(script("loading.py")).env("PYTHONPATH", site);
    succeed(load.arg(RUN).arg(stored).arg(ERGSCOPE));
}

#[test]
fn torch_gives_operators_ranges_and_the_backward_pass() {
    let Some(python) = python(FULL) else { return };
    let scratch = Scratch::new();
    let customize = "import sys\nsys.customized = getattr(sys, 'customized', 0) + 1";
    fs::write(scratch.path("sitecustomize.py"), customize).unwrap();
    let output = |mut command: std::process::Command| {
        let command = command.env("PYTHONPATH", scratch.path(""));
        text(&succeed(command.args([&script("training.py"), "cpu"])).stdout)
    };
    let mut measured = scratch.run(&["--torch"]);
    measured.arg(&python);
    let printed = output(measured);
    assert_eq!(printed, output(scratch.command(&python)));
    assert!(printed.ends_with(" 1\n"), "{printed}");

    let report = scratch.report(&[]);
    report.assert_clean();
    for path in [
        "step/forward/aten::linear/aten::addmm",
        "step/backward/AddmmBackward0/aten::mm",
        "step/backward/Elsewhere/aten::neg",
    ] {
        assert_eq!(report.path(path)["visits"], 3);
    }
    assert_eq!(report.visits("backward"), 3);
    assert_eq!(report.path("item/aten::square")["visits"], 12);
    assert_eq!(report.path("aten::cumsum")["visits"], 1);
}

#[test]
fn torch_leaves_other_programs_alone_and_says_that_it_found_none() {
    let Some(python) = python("3.14") else { return };
    let scratch = Scratch::new();
    let program = "import sys; print('sitecustomize' in sys.modules, 'torch' in str(sys.path))";
    let output = succeed(
        scratch
            .run(&["--torch", "-q"])
            .arg(python)
            .args(["-c", program]),
    );
    let printed = text(&output.stdout) + &text(&output.stderr);
    assert_eq!(printed, "False False\n");
    let report = scratch.report(&[]);
    report.assert_warns("not_measured", &["--torch", "PYTHONPATH"]);
}
