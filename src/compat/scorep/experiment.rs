//! Writes an experiment's files, with the exporters.

use std::ffi::OsStr;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ergscope_analysis::{Analysis, Selection};
use ergscope_formats::export::{Job, MACHINE, Needs, Output, WRITERS, Writer};
use ergscope_model::timeline::Series;
use ergscope_model::{Sensor, Warning, code};
use ergscope_report::visible;

use super::directory::Directory;
use super::planning::SOURCE;
use super::sensors::{SensorEvent, sensor_events};
use super::variables::{self, VARIABLES, assignment, is_on, text};
use crate::compat::Delivery;
use crate::export::Order;
use crate::input::Run;
use crate::terminal;

const TRACE: &str = "traces.otf2";
const SAMPLES: &str = "samples.folded";

/// These are about joules, which a user of Score-P may not have asked for.
const ONLY_IN_THE_MANIFEST: [&str; 5] = [
    code::NO_SENSOR,
    code::INSEPARABLE,
    code::BELOW_RESOLUTION,
    code::POOR_FIT,
    code::NODES_SAMPLED,
];

struct Experiment {
    run: Run,
    folder: PathBuf,
    events: Vec<SensorEvent>,
    /// Each with what it holds.
    files: Vec<(String, &'static str)>,
    warnings: Vec<Warning>,
    total_j: Option<f64>,
}

pub fn write(delivery: &Delivery) -> Result<()> {
    let start = match &delivery.request[..] {
        [] => std::env::current_dir()?,
        start => OsStr::from_bytes(start).into(),
    };
    let run = delivery.run()?;
    let directory = Directory::prepare(&start, variables::path("EXPERIMENT_DIRECTORY").as_deref())?;
    let mut experiment = Experiment {
        run,
        folder: directory.new_files(),
        events: sensor_events(),
        files: Vec::new(),
        warnings: Vec::new(),
        total_j: None,
    };
    if is_on("ENABLE_PROFILING") {
        let stem =
            Some(text("PROFILING_BASE_NAME")).filter(|it| !it.is_empty() && !it.contains('/'));
        let name = format!("{}.cubex", stem.as_deref().unwrap_or("profile"));
        experiment.add(
            &name,
            "time, visits and joules by call path and rank, for Cube",
            |it, path| it.export("cubex", path),
        );
    }
    if is_on("ENABLE_TRACING") {
        experiment.add(
            TRACE,
            "every event and the power, for Vampir and otf2-print",
            |it, path| it.export("otf2", path),
        );
    }
    if experiment.folder.join(SAMPLES).exists() {
        let holds = "the sampled call stacks, in nanoseconds, for flamegraph.pl";
        experiment.files.push((SAMPLES.to_owned(), holds));
    }
    if let Some(filter) = variables::path("FILTERING_FILE") {
        experiment.add("scorep.filter", "the filter", |_, path| {
            Ok(fs::write(path, fs::read(start.join(filter))?)?)
        });
    }
    let settings = VARIABLES
        .iter()
        .map(|it| assignment(it.0, &text(it.0)) + "\n");
    experiment.add("scorep.cfg", "the variables", |_, path| {
        Ok(fs::write(path, String::from_iter(settings))?)
    });
    experiment.add("MANIFEST.md", "", |it, path| {
        Ok(fs::write(path, it.manifest())?)
    });

    let is_verbose = is_on("VERBOSE");
    for Warning { code, message } in &experiment.warnings {
        let is_told = message.starts_with(&format!("{SOURCE}: "));
        if !is_told && (is_verbose || !ONLY_IN_THE_MANIFEST.contains(&code.as_str())) {
            terminal::note(&format!("{code}: {message}"));
        }
    }
    let folder = directory.publish(is_on("OVERWRITE_EXPERIMENT_DIRECTORY"))?;
    if is_verbose {
        terminal::note(&format!("the experiment is in {}", folder.display()));
    }
    Ok(())
}

impl Experiment {
    /// A file that cannot be written is told of, and keeps no other from being written.
    fn add(
        &mut self,
        name: &str,
        holds: &'static str,
        write: impl FnOnce(&mut Self, &Path) -> Result<()>,
    ) {
        let path = self.folder.join(name);
        match write(self, &path) {
            Ok(()) => self.files.push((name.to_owned(), holds)),
            Err(cause) => give_up(&path, &cause),
        }
    }

    fn export(&mut self, format: &str, path: &Path) -> Result<()> {
        let writer = writer(format)?;
        let order = Order {
            writer,
            selection: &Selection {
                by_rank: writer.needs != Needs::Timelines,
                ..Selection::default()
            },
            series: &|sensor, names| series(&self.events, sensor, names),
            stem: "traces",
        };
        let look = |analysis: &mut Analysis| {
            let is_new = |it: &&Warning| !self.warnings.contains(it);
            let new = Vec::from_iter(analysis.trust.warnings.iter().filter(is_new).cloned());
            self.warnings.extend(new);
            self.total_j = analysis.energy.total_j;
            describe(analysis);
        };
        let write = |job: &mut Job<'_>| {
            write_into(writer, job, path)?;
            // Any job has the samples, and the analysis is the costly part.
            let samples = self.folder.join(SAMPLES);
            if !job.summary.sampled.is_empty() && !samples.exists() {
                job.samples = true;
                if let Err(cause) = write_into(self::writer("folded")?, job, &samples) {
                    give_up(&samples, &cause);
                }
            }
            Ok(())
        };
        order.carry_out(&mut self.run, look, write).map(drop)
    }

    fn manifest(&self) -> String {
        let command = Vec::from_iter(self.run.command().iter().map(|it| terminal::quoted(it)));
        let mut text = format!(
            "# An experiment, written by ergscope {} in Score-P's place\n\n    {}\n\n",
            env!("CARGO_PKG_VERSION"),
            visible(&command.join(" "))
        );
        // Writing to a string cannot fail.
        let _ = match self.total_j {
            Some(joules) => writeln!(text, "The sensors saw {joules:.1} J.\n"),
            None => writeln!(
                text,
                "No energy was measured; `ergscope doctor` says why.\n"
            ),
        };
        for (name, holds) in &self.files {
            let _ = writeln!(text, "- `{}`: {holds}", visible(name));
        }
        if !self.warnings.is_empty() {
            text += "\n## Warnings\n\n";
        }
        for Warning { code, message } in &self.warnings {
            let _ = writeln!(text, "    {}", visible(&format!("{code}: {message}")));
        }
        text
    }
}

fn give_up(path: &Path, cause: &anyhow::Error) {
    let name = path.file_name().unwrap_or_default().display();
    terminal::note(&format!("cannot write {name}: {cause:#}"));
    // An archive that was begun would only mislead its readers.
    let _ = fs::remove_file(path);
    if path.ends_with(TRACE) {
        let _ = fs::remove_file(path.with_extension("def"));
        let _ = fs::remove_dir_all(path.with_extension(""));
    }
}

fn writer(format: &str) -> Result<&'static Writer> {
    let found = WRITERS.iter().find(|it| it.name == format);
    found.context("no such format")
}

/// A folder's entries go beside `path`.
fn write_into(writer: &Writer, job: &mut Job<'_>, path: &Path) -> Result<()> {
    match writer.output {
        Output::Folder { write, .. } => write(job, path.parent().unwrap_or(path))?,
        Output::File(write) => {
            let mut file = BufWriter::new(File::create_new(path)?);
            write(job, &mut file)?;
            file.flush()?;
            // A file server may tell only now that it is full.
            file.get_ref().sync_data()?;
        }
    }
    Ok(())
}

/// The series that the built-in plug-ins were asked for of this sensor.
fn series(events: &[SensorEvent], sensor: &Sensor, names: &[String]) -> Vec<Series> {
    let series = events.iter().filter_map(|wanted| {
        let event = names
            .iter()
            .find(|it| it.eq_ignore_ascii_case(&wanted.event))?;
        let (per_count, unit) = ergscope_sensors::papi_unit(event, sensor.unit);
        let is_repeat = ergscope_sensors::direct::counted_by(event, names, sensor.unit).is_some();
        Some(Series {
            name: wanted.metric.clone(),
            unit: unit.to_owned(),
            per_count: if is_repeat { 0.0 } else { per_count },
            sensor: sensor.clone(),
            values: Vec::new(),
        })
    });
    series.collect()
}

/// A profile has no place but its attributes for values that belong to no call path.
fn describe(analysis: &mut Analysis) {
    let metadata = &mut analysis.run.metadata;
    for (name, it) in &analysis.metrics {
        let (count, min, max, mean) = (it.count, it.min, it.max, it.sum / it.count as f64);
        let values = format!("count={count} min={min} mean={mean} max={max}");
        metadata.insert(format!("values:{name}"), values);
    }
    let machine = Some(text("MACHINE_NAME")).filter(|it| !it.is_empty());
    metadata.extend(machine.map(|it| (MACHINE.to_owned(), it)));
}
