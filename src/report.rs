//! `ergscope report`: prints a view of stored runs.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueHint;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ergscope_analysis::Selection;
use ergscope_report::{Terminal, View, print_csv};

use crate::input::Run;
use crate::narrowing::{Narrowing, say_what_is_kept};
use crate::shards::Shard;
use crate::{repeats, study, terminal};

const CANNOT_WRITE: &str = "cannot write the report to standard output";
const SCALE: &str = "Large runs, and many";

#[derive(clap::Args)]
pub struct Arguments {
    /// A run folder, another profiler's files, tables of intervals, or shards to merge
    #[arg(value_name = "INPUT", required = true, value_hint = ValueHint::AnyPath)]
    inputs: Vec<PathBuf>,
    /// A power or energy log to join with the input: CSV with a time column and units in the
    /// columns' names, or as nvidia-smi or amd-smi write it
    #[arg(long = "sensor", value_name = "FILE", value_hint = ValueHint::FilePath)]
    sensors: Vec<PathBuf>,
    /// What to show
    #[arg(long, value_parser = view(), ignore_case = true, default_value = View::Summary.name())]
    view: View,
    /// Print every section as JSON, whatever the view
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print the view's table as CSV
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    narrowing: Narrowing,
    /// Read only the Ith of N stretches of the nodes, from 0; `auto` takes the launcher's rank and
    /// size
    #[arg(long, value_name = "I/N", help_heading = SCALE)]
    shard: Option<Shard>,
    /// Store the shard in this folder and print nothing; `ergscope report DIR` merges the shards
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = SCALE)]
    output: Option<PathBuf>,
    /// Store each rank's totals in place of wait states, for `ergscope export DIR` to a profile
    #[arg(long, requires = "output", help_heading = SCALE)]
    for_export: bool,
    /// Take each INPUT as a run, and print a table by these keys: the metadata's, ranks, nodes,
    /// processes, threads, command or input [default for several run folders: ranks]
    #[arg(
        long,
        value_name = "KEY",
        value_delimiter = ',',
        conflicts_with_all = ["view", "sensors", "shard"],
        help_heading = SCALE
    )]
    by: Vec<String>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        inputs,
        sensors,
        view,
        json,
        csv,
        narrowing,
        shard,
        output,
        for_export,
        mut by,
    } = arguments;
    ensure!(
        output.is_none() || shard.is_some() && view == View::Summary && !json && !csv,
        "-o stores a --shard, and takes no --view, --json or --csv; save a report with `> FILE`"
    );
    let is_meant = |view: &View| {
        let name = Path::new(view.name());
        inputs.iter().any(|it| it == name && !it.exists())
    };
    if let Some(name) = View::ALL.into_iter().find(is_meant).map(View::name) {
        bail!("there is no input {name:?}; for that view, give --view {name}");
    }
    let selection = Selection {
        by_rank: for_export,
        without_waits: !(json
            || output.is_some()
            || matches!(view, View::Summary | View::Findings | View::Mpi)),
        ..narrowing.selection()?
    };
    let is_plain = view == View::Summary && sensors.is_empty() && shard.is_none();
    let inputs = if is_plain {
        repeats::spread(&inputs)
    } else {
        inputs
    };
    if by.is_empty() && is_plain && study::are_several_runs(&inputs) {
        by.push("ranks".into());
    }
    if !by.is_empty() {
        return print_study(&inputs, by, &selection, json, csv);
    }
    let mut run = Run::open(&inputs, &sensors)?;
    match (shard, output) {
        (Some(shard), Some(folder)) => return run.save_shard(shard, &selection, &folder),
        (Some(shard), None) => run.keep(shard)?,
        (None, _) => {}
    }
    let (analysis, selection) = (run.analyse(&selection)?, run.selection(&selection)?);
    drop(run);

    let out = &mut io::stdout().lock();
    let written = if json {
        ergscope_report::json(&analysis, out)
    } else if csv {
        print_csv(|out| ergscope_report::csv(&analysis, view, out))
    } else {
        say_what_is_kept(&selection, out)
            .and_then(|()| ergscope_report::text(&analysis, view, Terminal::stdout(), out))
    };
    written.context(CANNOT_WRITE)
}

fn print_study(
    inputs: &[PathBuf],
    keys: Vec<String>,
    selection: &Selection,
    json: bool,
    csv: bool,
) -> Result<()> {
    let (study, unread) = study::of(inputs, keys, selection)?;
    let out = &mut io::stdout().lock();
    let written = if json {
        study.json(out)
    } else if csv {
        (study.warnings().iter()).for_each(|warning| terminal::note(&warning.message));
        print_csv(|out| study.csv(out))
    } else {
        say_what_is_kept(selection, out).and_then(|()| study.text(Terminal::stdout(), out))
    };
    written.context(CANNOT_WRITE)?;
    ensure!(
        unread == 0,
        "{unread} of the inputs could not be read; the warnings say why"
    );
    Ok(())
}

fn view() -> impl TypedValueParser<Value = View> {
    let choices = View::ALL.map(|view| PossibleValue::new(view.name()).help(view.help()));
    PossibleValuesParser::new(choices).try_map(|name| {
        let is_named = |view: &View| view.name().eq_ignore_ascii_case(&name);
        View::ALL.into_iter().find(is_named).context("no such view")
    })
}
