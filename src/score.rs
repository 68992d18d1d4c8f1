//! `ergscope score`: what each instrumented function costs the measurement, and a filter.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueHint;
use ergscope_analysis::{FunctionCost, function_costs};
use ergscope_collector::filter::Filter;
use ergscope_report::Terminal;
use serde::Serialize;

use crate::export::destination::Destination;
use crate::input::Run;
use crate::narrowing::{Narrowing, say_what_is_kept};
use crate::settings::{self, BareNumber};
use crate::{commands, filter_file, terminal};

/// Rows shown without `--all`.
const SHOWN: usize = 30;

/// The arguments of `score`.
#[derive(clap::Args)]
pub struct Arguments {
    /// A run of a program that was built with `ergscope cc`
    #[arg(value_name = "INPUT", value_hint = ValueHint::DirPath)]
    input: PathBuf,
    /// Write the filter here, for `ergscope run --filter`
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
    /// Replace that file
    #[arg(long)]
    force: bool,
    /// Leave out functions whose mean visit is shorter than this, besides the throttled ones
    #[arg(long, value_name = "DURATION", value_parser = time, default_value = "1us")]
    shorter_than: Duration,
    /// Keep functions with fewer visits than this
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    min_visits: u64,
    /// Show what this filter's rules on demangled names would leave out, and suggest none
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "output")]
    filter: Option<PathBuf>,
    /// List every function
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// A power or energy log to join with the input, as for `report`
    #[arg(long = "sensor", value_name = "FILE", value_hint = ValueHint::FilePath)]
    sensors: Vec<PathBuf>,
    #[command(flatten)]
    narrowing: Narrowing,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    visits: u64,
    untimed_visits: u64,
    inclusive_s: f64,
    overhead_s: Option<f64>,
    excluded: bool,
}

#[derive(Serialize)]
struct Score<'a> {
    overhead_s: Option<f64>,
    functions: Vec<Function<'a>>,
}

/// Prints the costs, and writes the filter if that is asked for.
pub fn run(arguments: Arguments) -> Result<()> {
    let given = arguments
        .filter
        .as_deref()
        .map(filter_file::read)
        .transpose()?;
    let selection = arguments.narrowing.selection()?;
    let mut run = Run::open(&[arguments.input], &arguments.sensors)?;
    let analysis = run.analyse(&selection)?;
    let read = run.files().to_vec();
    // Its progress bar goes before the table comes.
    drop(run);
    let is_left_out = |FunctionCost {
                           row,
                           untimed_visits,
                           ..
                       }: FunctionCost| match &given {
        Some(filter) => filter.excludes_region(&row.name, &row.name),
        None => {
            let limit_s = arguments.shorter_than.as_secs_f64() * row.visits as f64;
            let is_tiny = row.inclusive_s < limit_s || untimed_visits > row.visits / 2;
            is_tiny && row.visits >= arguments.min_visits
        }
    };
    let costs = function_costs(&analysis).into_iter();
    let functions: Vec<_> = costs.map(|cost| (cost, is_left_out(cost))).collect();
    let left_out = functions.iter().filter(|(_, is_left_out)| *is_left_out);
    if let Some(path) = &arguments.output {
        let names = left_out.clone().map(|(cost, _)| &*cost.row.name);
        write(path, &Filter::excluding(names), arguments.force, &read)?;
    }
    if arguments.json {
        let functions = functions.iter().map(|&(cost, excluded)| Function {
            name: &cost.row.name,
            visits: cost.row.visits,
            untimed_visits: cost.untimed_visits,
            inclusive_s: cost.row.inclusive_s,
            overhead_s: cost.overhead_s,
            excluded,
        });
        return commands::print_json(&Score {
            overhead_s: analysis.trust.overhead_s,
            functions: functions.collect(),
        });
    }
    let most = if arguments.all { usize::MAX } else { SHOWN };
    let out = &mut io::stdout();
    say_what_is_kept(&selection, out)
        .and_then(|()| ergscope_report::score(&analysis, &functions, most, Terminal::stdout(), out))
        .context("cannot write to stdout")?;
    match &arguments.output {
        Some(path) => terminal::note(&format!(
            "the filter is in {}; give it to `ergscope run --filter`",
            path.display()
        )),
        None if given.is_none() && left_out.count() > 0 => terminal::note("-o FILE writes it"),
        None => {}
    }
    Ok(())
}

fn write(path: &Path, rules: &str, force: bool, read: &[PathBuf]) -> Result<()> {
    let is_empty = path.metadata().is_ok_and(|it| it.len() == 0);
    let destination = Destination::of_file(path, force || is_empty, read)?;
    destination.spare(read)?;
    let text = format!("# Tiny and hot functions, as `ergscope score` found them.\n{rules}");
    (destination.write_bytes(text.as_bytes())).with_context(|| format!("cannot write {path:?}"))
}

fn time(text: &str) -> Result<Duration> {
    settings::duration(text.as_ref(), BareNumber::Refused)
}
