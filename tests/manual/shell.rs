//! A terminal in a page's scratch folder, which keeps variables and the folder between commands.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::machine::Machine;
use crate::support::{Scratch, repository, text};

const PATIENCE: Duration = Duration::from_secs(180);

/// Whether bash would run this, and not ask for another line.
pub fn is_complete(command: &str) -> bool {
    let is_plain = !command.contains(['\n', '\'', '"', '(', '{', '<', '|', '&', ';']);
    let opens = ["for ", "if ", "while ", "case "];
    if command.ends_with('\\') {
        return false;
    } else if is_plain && !opens.iter().any(|it| command.starts_with(it)) {
        return true;
    }
    let check = Command::new("bash").args(["-nc", command]).output();
    // An open here-document gives only a warning.
    check.is_ok_and(|it| it.status.success() && it.stderr.is_empty())
}

pub struct Outcome {
    /// `None` after a signal.
    pub status: Option<i32>,
    /// Both streams, as a terminal shows them.
    pub output: String,
}

pub struct Shell<'a> {
    machine: &'a Machine,
    page: &'a str,
    scratch: Scratch,
}

impl<'a> Shell<'a> {
    pub fn new(machine: &'a Machine, page: &'a str) -> Self {
        let scratch = Scratch::new();
        for folder in ["home", "tmp", "work"] {
            fs::create_dir(scratch.path(folder)).unwrap();
        }
        // The folder looks like a checkout, with the recordings beside it.
        for (name, link) in [("examples", "work/examples"), ("../shared", "shared")] {
            std::os::unix::fs::symlink(repository(name), scratch.path(link)).unwrap();
        }
        fs::write(scratch.path("state"), "").unwrap();
        Self {
            machine,
            page,
            scratch,
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.scratch.path("work")
    }

    /// A program as the page's reader would start it before the first command.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.machine.command(program);
        command
            .current_dir(self.folder())
            .env("HOME", self.scratch.path("home"))
            .env("ERGSCOPE_HOME", self.scratch.path("home/prefixes"))
            .env("GITHUB_STEP_SUMMARY", self.scratch.path("summary"))
            .env("TMPDIR", self.scratch.path("tmp"));
        command
    }

    /// Makes the files that the command reads, as far as they are the reader's own.
    pub fn provide_for(&self, command: &str) -> Result<(), String> {
        let words = command.split(|it: char| it.is_whitespace() || "\"'();,".contains(it));
        let mut words = words.filter(|it| !it.is_empty());
        let mut inputs = Vec::new();
        while let Some(word) = words.next() {
            if ["-o", ">", ">>"].contains(&word) {
                words.next();
            } else {
                inputs.push(word.trim_start_matches("./"));
            }
        }
        let mut provide = self.command("bash");
        provide.arg(repository("tests/manual/machine/provide.sh"));
        let output = provide.arg(self.page).args(inputs).output().unwrap();
        match output.status.success() {
            true => Ok(()),
            false => Err(format!("provide.sh failed:\n{}", text(&output.stderr))),
        }
    }

    pub fn run(&self, command: &str) -> Outcome {
        let (state, log) = (self.scratch.path("state"), self.scratch.path("output"));
        let script = format!(
            "source {state:?}; trap '{{ export -p; declare -f; echo cd \"${{PWD@Q}}\"; }} >{state:?}' EXIT\n\
             set -aeo pipefail\n{command}"
        );
        let file = File::create(&log).unwrap();
        let mut bash = self.command("bash");
        bash.args(["-c", &script]).process_group(0);
        bash.stdin(Stdio::null()).stderr(file.try_clone().unwrap());
        let mut bash = bash.stdout(file).spawn().unwrap();
        let (group, start) = (Pid::from_child(&bash), Instant::now());
        let output = || text(&fs::read(&log).unwrap());
        let status = loop {
            if let Some(status) = bash.try_wait().unwrap() {
                break status.code();
            }
            // The viewer serves until it is stopped; it has worked once it gives its address.
            let is_serving = output()
                .lines()
                .any(|it| it.starts_with("http://127.0.0.1:"));
            if is_serving || start.elapsed() > PATIENCE {
                kill_process_group(group, Signal::KILL).unwrap();
                bash.wait().unwrap();
                break is_serving.then_some(0);
            }
            std::thread::sleep(Duration::from_millis(5));
        };
        Outcome {
            status,
            output: output(),
        }
    }
}
