//! A run that is under way, for tests that act on it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use crate::support::eventually;

pub struct Live {
    run: Child,
    pub stdout: BufReader<ChildStdout>,
}

pub fn signal(pid: i32, signal: i32) {
    // SAFETY: the call takes only integers.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

/// Returns once the process has stopped, which the signal alone does not wait for.
pub fn stop(pid: i32) {
    signal(pid, libc::SIGSTOP);
    eventually("the stop", || {
        status_field(pid, "State").filter(|state| state.starts_with('T'))
    });
}

/// A field of `/proc/PID/status`, or `None` if the process is gone.
pub fn status_field(pid: i32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    line.map(|value| value.trim().to_owned())
}

pub fn is_running(pid: i32) -> bool {
    status_field(pid, "State").is_some_and(|state| !state.starts_with('Z'))
}

impl Live {
    /// Starts it in a process group of its own, as a shell would.
    pub fn start(command: &mut Command) -> Self {
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // Tests that a script starts with `&` inherit an ignored SIGINT.
        // SAFETY: `signal` is async-signal-safe.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut run = command.spawn().unwrap();
        let stdout = BufReader::new(run.stdout.take().unwrap());
        Self { run, stdout }
    }

    pub fn pid(&self) -> i32 {
        self.run.id() as i32
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    #[track_caller]
    pub fn expect(&mut self, word: &str) {
        assert_eq!(self.line(), word);
    }

    pub fn let_go_on(&mut self) {
        self.run.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    /// The child of `ergscope run` whose command line starts with this.
    pub fn child(&self, name: &str) -> i32 {
        eventually(name, || {
            let pids = fs::read_dir("/proc").unwrap().flatten();
            pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
                .find(|&pid| {
                    status_field(pid, "PPid") == Some(self.pid().to_string())
                        && fs::read(format!("/proc/{pid}/cmdline"))
                            .is_ok_and(|line| line.starts_with(name.as_bytes()))
                })
        })
    }

    pub fn collector(&self) -> i32 {
        self.child("ergscope-collector")
    }

    /// Closes the program's input and waits for the end.
    pub fn finish(mut self) -> Output {
        drop(self.run.stdin.take());
        eventually("the run's end", || self.run.try_wait().unwrap());
        self.run.wait_with_output().unwrap()
    }
}
