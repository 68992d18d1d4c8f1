//! The `run` section.

use std::collections::BTreeMap;

use ergscope_analysis as analysis;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Run<'a> {
    command: &'a [String],
    wall_s: Option<f64>,
    measured_s: Option<f64>,
    complete: bool,
    exit_code: Option<i32>,
    signal: Option<i32>,
    ranks: u64,
    processes: u64,
    threads: Option<u64>,
    events: Option<u64>,
    metadata: &'a BTreeMap<String, String>,
    cpu: Option<Cpu>,
    added: Option<Added>,
}

#[derive(Serialize)]
struct Cpu {
    job_s: f64,
    others_s: f64,
}

#[derive(Serialize)]
struct Added {
    time_s: f64,
    energy_j: Option<f64>,
    repeats: u64,
    pauses: u64,
}

impl<'a> From<&'a analysis::Run> for Run<'a> {
    fn from(run: &'a analysis::Run) -> Self {
        Self {
            command: &run.command,
            wall_s: run.wall(),
            measured_s: run.timed(run.measured_s),
            complete: run.complete,
            exit_code: run.exit_code,
            signal: run.signal,
            ranks: run.ranks,
            processes: run.processes,
            threads: run.threads,
            events: run.timed(run.events),
            metadata: &run.metadata,
            cpu: run.cpu.map(|cpu| Cpu {
                job_s: cpu.job_s,
                others_s: cpu.others_s,
            }),
            added: run.added.map(|added| Added {
                time_s: added.seconds,
                energy_j: added.joules,
                repeats: added.repeats,
                pauses: added.pauses,
            }),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Process<'a> {
    name: &'a str,
    host: &'a str,
    pid: u32,
    rank: Option<u32>,
    #[serde(flatten)]
    resources: ergscope_model::Resources,
}

impl<'a> From<&'a analysis::ProcessUse> for Process<'a> {
    fn from(process: &'a analysis::ProcessUse) -> Self {
        Self {
            name: &process.name,
            host: &process.host,
            pid: process.pid,
            rank: process.rank,
            resources: process.resources,
        }
    }
}
