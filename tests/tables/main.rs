//! `ergscope report` on tables of intervals and on sensor logs.

#[path = "../support/mod.rs"]
mod support;

mod domains;
mod intervals;
mod periods;
mod recordings;
mod refusals;
mod runs;
mod saved;
mod vendors;

use std::fs;
use std::io::Write;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use support::{Report, Scratch, assert_near, number, text};

/// 2026-03-04 15:00:00 UTC.
const EPOCH_S: u32 = 1_772_636_400;

/// `solve` lasts for as long as [`watts`] is high.
const REGIONS: &str = "name,start_s,end_s\nsolve,20,60\n";
const KERNELS: &str = "name,start_s,end_s,device\nsolve,20,60,0\n";
const SOLVE_J: f64 = 12_010.0;
const TOTAL_J: f64 = SOLVE_J + 4020.0;

fn watts(second: u32) -> f64 {
    if (20..60).contains(&second) {
        300.25
    } else {
        100.5
    }
}

fn joules(second: u32) -> f64 {
    5000.0 + (0..second).map(watts).sum::<f64>()
}

/// A log with the lines that `row` gives for each of 80 seconds.
fn log(header: &str, row: impl Fn(u32) -> String) -> String {
    let rows: String = (0..=80).map(|second| row(second) + "\n").collect();
    format!("{header}\n{rows}")
}

fn power_log() -> String {
    log("time_s,power_w", |s| format!("{s},{}", watts(s)))
}

/// The time of day so many seconds after [`EPOCH_S`].
fn clock(second: u32) -> String {
    format!("15:{:02}:{:02}", second / 60, second % 60)
}

/// A table of intervals with its times moved to [`EPOCH_S`].
fn dated(intervals: &str) -> String {
    intervals.replace(",20,60", &format!(",{},{}", EPOCH_S + 20, EPOCH_S + 60))
}

fn gzipped(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A table of intervals and its logs, in a folder of their own.
struct Files {
    scratch: Scratch,
    arguments: Vec<String>,
}

impl Files {
    fn new(intervals: impl AsRef<[u8]>) -> Self {
        let scratch = Scratch::new();
        fs::write(scratch.path("intervals.csv"), intervals).unwrap();
        let arguments = vec!["intervals.csv".to_owned()];
        Self { scratch, arguments }
    }

    fn with(mut self, log: impl AsRef<[u8]>) -> Self {
        let name = format!("log{}.csv", self.arguments.len());
        fs::write(self.scratch.path(&name), log).unwrap();
        self.arguments.push(format!("--sensor={name}"));
        self
    }

    fn command(&self) -> Command {
        let mut command = self.scratch.ergscope();
        command
            .env("TZ", "UTC0")
            .arg("report")
            .args(&self.arguments);
        command
    }

    #[track_caller]
    fn report(&self) -> Report {
        Report::of(self.command().arg("--json"))
    }

    #[track_caller]
    fn assert_refused(&self, words: &[&str]) {
        assert_refused(&mut self.command(), words);
    }
}

#[track_caller]
fn assert_refused(command: &mut Command, words: &[&str]) {
    let output = command.output().unwrap();
    let message = text(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{words:?}: {message}");
    assert_eq!((output.stdout.len(), message.lines().count()), (0, 1));
    for word in words {
        assert!(message.contains(word), "no {word:?} in {message}");
    }
}

#[track_caller]
fn domain<'a>(report: &'a Report, name: &str) -> &'a Value {
    let mut domains = report["energy"]["domains"].as_array().unwrap().iter();
    let found = domains.find(|domain| domain["name"] == name);
    found.unwrap_or_else(|| panic!("no domain {name} in {:#}", report["energy"]))
}

#[track_caller]
fn assert_total(report: &Report, joules: f64) {
    assert_near(number(&report["energy"]["total_j"]), joules, 0.01);
}

/// The sensor's lag is fitted, and may move the edges of `solve` by a reading.
#[track_caller]
fn assert_solve(report: &Report, joules: f64) {
    assert_near(number(&report.region("solve")["energy_j"]), joules, 3.0);
}
