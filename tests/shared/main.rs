//! Machines that users share, and containers. Each test has a machine of namespaces: `machine.sh`.

mod containers;
mod escapes;
mod kills;
mod libraries;
mod neighbours;
#[path = "../support/mod.rs"]
mod support;

use std::sync::mpsc::Sender;

use support::{ERGSCOPE, Report, Scratch, repository, sensor, skip, text};

struct Machine {
    scratch: Scratch,
    _is_powered: Sender<()>,
}

struct Output {
    stdout: String,
    stderr: String,
}

impl Machine {
    fn new() -> Option<Self> {
        if !rustix::process::geteuid().is_root() {
            skip("only root can act as two other users");
            return None;
        }
        let scratch = Scratch::new();
        Some(Self {
            _is_powered: sensor::plant(&scratch.path("sys")),
            scratch,
        })
    }

    /// Runs a script that must succeed, in Ann's home. Only the homes last until the next one.
    #[track_caller]
    fn shell(&self, script: &str) -> Output {
        let mut command = self.scratch.command("timeout");
        command.args(["-s", "KILL", "200"]);
        command.arg(repository("tests/shared/machine.sh"));
        let output = command.args([ERGSCOPE, script]).output().unwrap();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        assert!(output.status.success(), "{script}\n{stdout}\n{stderr}");
        Output { stdout, stderr }
    }

    /// Of a run in Ann's home.
    #[track_caller]
    fn report(&self, run: &str) -> Report {
        let run = format!("home/ann/{run}");
        Report::of(self.scratch.ergscope().args(["report", &run, "--json"]))
    }
}

impl Output {
    #[track_caller]
    fn assert_prints(&self, lines: &[&str]) -> &Self {
        assert_eq!(
            Vec::from_iter(self.stdout.lines()),
            lines,
            "{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    fn assert_tells(&self, parts: &[&str]) {
        for part in parts {
            assert!(self.stderr.contains(part), "no {part:?} in {}", self.stderr);
        }
    }
}
