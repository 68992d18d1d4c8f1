//! Seeded faults, stray writes and long runs. `docs/limits.md` has the command for the full size.
//!
//! `FAULTS_SIZE=full` chooses that size, `FAULTS_BINARY` another `ergscope` than cargo's, and
//! `FAULTS_SEED` other faults.

mod moments;
mod mount;
mod process;
mod scribbles;
mod soak;
mod trial;
mod verdict;

use std::ffi::OsString;
use std::process::Command;

use crate::support::{ERGSCOPE, RUN, Report, Scratch};

fn sized<T>(short: T, full: T) -> T {
    match std::env::var("FAULTS_SIZE").as_deref() {
        Ok("full") => full,
        Ok("short") | Err(_) => short,
        Ok(other) => panic!("FAULTS_SIZE is short or full, and not {other}"),
    }
}

fn first_seed() -> u64 {
    std::env::var("FAULTS_SEED").map_or(1, |seed| seed.parse().expect("FAULTS_SEED is a number"))
}

fn binary() -> OsString {
    let chosen = std::env::var_os("FAULTS_BINARY").unwrap_or(ERGSCOPE.into());
    std::path::absolute(chosen).unwrap().into()
}

/// Wants the program next.
fn run(scratch: &Scratch, mode: &[&str]) -> Command {
    let mut command = scratch.command(binary());
    command.args(["run", "-o", RUN, "--force", "--quiet"]);
    command.args(mode).arg("--");
    command
}

fn report_command(scratch: &Scratch) -> Command {
    let mut command = scratch.command(binary());
    command.args(["report", RUN, "--json"]);
    command
}

fn report(scratch: &Scratch) -> Report {
    Report::of(&mut report_command(scratch))
}

/// 0 for a region that is not in the report.
fn visits(report: &Report, name: &str) -> u64 {
    let region = report.find_region(name);
    region.map_or(0, |region| region["visits"].as_u64().unwrap())
}
