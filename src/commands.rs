//! The small subcommands, which set up and explain ergscope itself.

pub mod calibrate;
pub mod clean;
pub mod config;
pub mod doctor;
pub mod env;
pub mod list;
pub mod man;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;
use ergscope_model::Response;
use ergscope_sensors::Survey;

use crate::settings::{Flags, Settings};

/// The arguments of the commands that look at this machine.
#[derive(clap::Args)]
pub struct Inspection {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Where sysfs is mounted [default: /sys]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    sysfs: Option<PathBuf>,
}

impl Inspection {
    fn settings(&self) -> Result<Settings> {
        if let Some(folder) = &self.sysfs {
            ensure!(
                folder.is_dir(),
                "there is no folder {folder:?}; check --sysfs"
            );
        }
        Flags::only_sysfs(self.sysfs.clone()).resolve()
    }
}

/// The same, for some or all of its sensors.
#[derive(clap::Args)]
pub struct Choice {
    #[command(flatten)]
    inspection: Inspection,
    /// Only these: sensors (gpu-0:energy), domains (gpu-0), kinds (rapl) or PAPI events
    #[arg(value_name = "NAME", value_delimiter = ',')]
    names: Vec<String>,
}

impl Choice {
    fn survey(&self, settings: &Settings) -> Result<Survey> {
        let mut survey = ergscope_sensors::survey(&settings.sysfs);
        let complaints = survey.keep_only(&self.names);
        ensure!(complaints.is_empty(), "{}", complaints.join("\n"));
        Ok(survey)
    }
}

/// The period, the lag and the smoothing.
fn seconds(response: Option<Response>) -> [Option<f64>; 3] {
    let times_ns = response.map(|known| [Some(known.period_ns), known.lag_ns, known.smoothing_ns]);
    times_ns
        .unwrap_or_default()
        .map(|ns| Some(ns? as f64 / 1e9))
}

fn milliseconds(seconds: Option<f64>) -> String {
    seconds.map_or("-".to_owned(), |seconds| format!("{:.1} ms", seconds * 1e3))
}

/// Writes a command's result to stdout.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(text.as_ref())
        .and_then(|()| stdout.flush())
        .context("cannot write to stdout")
}

/// Writes a command's result to stdout as JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}
