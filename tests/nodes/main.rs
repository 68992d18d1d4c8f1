//! One run from many processes: both launch styles, on one node and on the namespaces of
//! `rigs/nodes.sh`.

mod cluster;
mod launchers;
#[path = "../support/mod.rs"]
mod support;
mod waits;

use std::fs;
use std::process::{Command, Output};
use std::sync::mpsc::Sender;

use support::{ERGSCOPE, Report, Scratch, assert_near, number, sensor, text};

/// What each node's package draws.
const WATTS: [f64; 3] = [100.0, 50.0, 20.0];

/// A working folder with the program and each node's sensors, which advance while it lives.
struct Site {
    scratch: Scratch,
    _is_powered: [Sender<()>; 3],
}

impl Site {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.compile("tests/nodes/work.c", &[]);
        fs::create_dir(scratch.path("sys")).unwrap();
        let plant = |node: usize| {
            sensor::plant_drawing(&scratch.path(&format!("sys-node{node}")), move || {
                WATTS[node]
            })
        };
        Self {
            _is_powered: [0, 1, 2].map(plant),
            scratch,
        }
    }

    /// A shell that has `ergscope` on its path, and may start MPI as root.
    fn shell(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let folder = std::path::Path::new(ERGSCOPE).parent().unwrap().display();
        let mut command = self.scratch.command(program);
        command
            .env(
                "PATH",
                format!("{folder}:{}", std::env::var("PATH").unwrap()),
            )
            .envs([
                ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
                ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ]);
        command
    }

    /// The run folders, sorted.
    fn runs(&self) -> Vec<String> {
        let mut names = self.entries("");
        names.retain(|name| name.ends_with(".erg"));
        names
    }

    fn entries(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.scratch.path(folder)).unwrap();
        let mut names: Vec<_> = entries
            .map(|it| it.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    fn report(&self, run: &str) -> Report {
        Report::of(self.scratch.ergscope().args(["report", run, "--json"]))
    }
}

fn summaries(output: &Output) -> usize {
    text(&output.stderr)
        .matches("`ergscope report` reads it")
        .count()
}

/// Checks that each rank is there, and that each node's joules are counted once.
#[track_caller]
fn assert_whole(report: &Report, ranks: u64, watts: &[f64]) {
    assert_eq!(
        (report.visits("work"), &report["run"]["ranks"]),
        (ranks, &ranks.into())
    );
    assert_eq!(report["run"]["complete"], true, "{:#}", report["trust"]);
    let domains = report["energy"]["domains"].as_array().unwrap().iter();
    let counted: Vec<_> = domains.filter(|domain| domain["counted"] == true).collect();
    assert_eq!(counted.len(), watts.len(), "{counted:#?}");
    for (domain, &watts) in counted.iter().zip(watts) {
        assert_near(number(&domain["mean_w"]), watts, 10.0);
    }
    assert_eq!(report["energy"]["partial"], false);
    let joules = counted.iter().map(|domain| number(&domain["joules"])).sum();
    assert_near(number(&report["energy"]["total_j"]), joules, 0.001);
}
