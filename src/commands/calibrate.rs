//! `ergscope calibrate`: measures each sensor's period, lag and smoothing, for later runs to use.

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use ergscope_sensors::calibration::{self, Measurement, Store};
use serde::Serialize;

use super::{Choice, milliseconds, print, print_json, seconds};
use crate::settings::{self, BareNumber};
use crate::terminal;

/// A slow counter needs the least to tick often enough; the most bounds the memory.
const DURATIONS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(120);

/// The arguments of `calibrate`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: Choice,
    /// How long to watch the sensors, from 1s to 2min
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    duration: Duration,
    /// Put no load on the CPUs and GPUs, and so measure only the periods
    #[arg(long)]
    no_load: bool,
    /// Remove this machine's calibration instead
    #[arg(long, conflicts_with_all = ["duration", "no_load", "names", "json"])]
    forget: bool,
}

fn duration(text: &str) -> Result<Duration> {
    let duration = settings::duration(text.as_ref(), BareNumber::Seconds)?;
    ensure!(DURATIONS.contains(&duration), "give from 1s to 2min");
    Ok(duration)
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    source: &'a str,
    period_s: Option<f64>,
    lag_s: Option<f64>,
    smoothing_s: Option<f64>,
    step_w: Option<f64>,
    explained: Option<f64>,
    reason: Option<&'a str>,
}

#[derive(Serialize)]
struct Calibration<'a> {
    file: String,
    sensors: Vec<Row<'a>>,
}

/// Measures, stores and prints the sensors' responses.
pub fn run(arguments: Arguments) -> Result<()> {
    let path = Store::path()
        .context("there is no folder for the calibration; set HOME or XDG_CONFIG_HOME")?;
    if arguments.forget {
        return forget(&path);
    }
    let settings = arguments.choice.inspection.settings()?;
    let survey = arguments.choice.survey(&settings)?;
    ensure!(
        !survey.sensors().is_empty(),
        "no energy sensor was found; `ergscope doctor` says why"
    );
    let unwritable = || {
        format!(
            "cannot write {}; name another folder in XDG_CONFIG_HOME",
            path.display()
        )
    };
    // Before the hardware is loaded for nothing.
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder))
        .with_context(unwritable)?;
    if !arguments.no_load {
        terminal::note(&format!(
            "switching a load on the CPUs and GPUs on and off for {:?}; keep the machine otherwise idle",
            arguments.duration
        ));
    }

    let measurements = calibration::measure(survey, arguments.duration, !arguments.no_load);
    let rows: Vec<_> = measurements.iter().map(row).collect();
    let is_any_known = rows.iter().any(|row| row.period_s.is_some());
    if is_any_known {
        // A damaged file is replaced.
        let mut store = Store::load().unwrap_or_default();
        store.update(&measurements);
        store.save(&path).with_context(unwritable)?;
    }
    let file = path.display().to_string();
    if arguments.choice.inspection.json {
        print_json(&Calibration {
            file: file.clone(),
            sensors: rows,
        })?;
    } else {
        print(table(&rows))?;
    }
    ensure!(
        is_any_known,
        "no sensor changed often enough to show its period, so nothing is stored"
    );
    terminal::note(&format!("later runs on this machine use {file}"));
    Ok(())
}

fn forget(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Ok(()) => terminal::note(&format!("removed {}", path.display())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            terminal::note("this machine has no calibration");
        }
        Err(error) => return Err(error).context(format!("cannot remove {}", path.display())),
    }
    Ok(())
}

fn row(measurement: &Measurement) -> Row<'_> {
    let [period_s, lag_s, smoothing_s] = seconds(measurement.sensor.response);
    Row {
        name: &measurement.sensor.name,
        source: &measurement.sensor.source,
        period_s,
        lag_s,
        smoothing_s,
        step_w: measurement.step_w,
        explained: measurement.explained,
        reason: measurement.reason.as_deref(),
    }
}

fn table(rows: &[Row<'_>]) -> String {
    let header = ["sensor", "period", "lag", "smoothing", "note"].map(String::from);
    let rows = rows.iter().map(|row| {
        let note = match row.step_w.zip(row.explained) {
            Some((step_w, share)) => {
                format!("a step of {step_w:.0} W, {:.1}% explained", 100.0 * share)
            }
            None => row.reason.unwrap_or_default().to_owned(),
        };
        let [period, lag, smoothing] = [row.period_s, row.lag_s, row.smoothing_s].map(milliseconds);
        [row.name.to_owned(), period, lag, smoothing, note]
    });
    terminal::table(std::iter::once(header).chain(rows))
}
