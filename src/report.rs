//! `ergscope report`: prints a view of stored runs.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ergscope_analysis::Selection;
use ergscope_report::{Terminal, View};

use crate::input;
use crate::settings::{self, BareNumber};

const NARROWING: &str = "Narrowing";

#[derive(clap::Args)]
pub struct Arguments {
    /// A run folder, or CSV tables of intervals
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
    /// Leave out what happened before this time from the start, such as 1.5s
    #[arg(long, value_name = "DURATION", value_parser = time, help_heading = NARROWING)]
    since: Option<Duration>,
    /// Leave out what happened after this time from the start
    #[arg(long, value_name = "DURATION", value_parser = time, help_heading = NARROWING)]
    until: Option<Duration>,
    /// Keep only this region and what happened inside it
    #[arg(long, value_name = "NAME", help_heading = NARROWING)]
    region: Option<String>,
    /// Keep only these ranks, such as 0,2-5
    #[arg(long, value_parser = ranks, value_delimiter = ',', help_heading = NARROWING)]
    ranks: Option<Vec<RangeInclusive<u32>>>,
    /// In a run of over 64 nodes, fit the watts on each node and not on a sample, which is slow
    #[arg(long)]
    fit_all_nodes: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        inputs,
        sensors,
        view,
        json,
        csv,
        since,
        until,
        region,
        ranks,
        fit_all_nodes,
    } = arguments;
    ensure!(
        until.is_none_or(|until| until > since.unwrap_or_default()),
        "--until must be later than --since; both count from the start of the run"
    );
    let selection = Selection {
        since,
        until,
        region,
        ranks,
        fit_all_nodes,
    };
    let analysis = input::analyse_with_logs(&inputs, &sensors, &selection)?;

    let out = &mut io::stdout().lock();
    let written = if json {
        ergscope_report::json(&analysis, out)
    } else if csv {
        ergscope_report::csv(&analysis, view, out)
    } else {
        say_what_is_kept(&selection, out)
            .and_then(|()| ergscope_report::text(&analysis, view, Terminal::stdout(), out))
    };
    written.context("cannot write the report to standard output")
}

/// A narrowed report would otherwise pass for the whole run. A window shows in its headline.
fn say_what_is_kept(selection: &Selection, out: &mut impl Write) -> io::Result<()> {
    let spell = |ranks: &RangeInclusive<u32>| match (ranks.start(), ranks.end()) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    };
    let region = selection
        .region
        .iter()
        .map(|name| format!("region {name:?}"));
    let ranks = selection.ranks.iter().map(|ranks| {
        let ranks: Vec<String> = ranks.iter().map(spell).collect();
        format!("ranks {}", ranks.join(","))
    });
    match region.chain(ranks).collect::<Vec<_>>().join(" on ") {
        kept if kept.is_empty() => Ok(()),
        kept => writeln!(out, "Only {kept} of:"),
    }
}

fn view() -> impl TypedValueParser<Value = View> {
    let choices = View::ALL.map(|view| PossibleValue::new(view.name()).help(view.help()));
    PossibleValuesParser::new(choices).try_map(|name| {
        let is_named = |view: &View| view.name().eq_ignore_ascii_case(&name);
        View::ALL.into_iter().find(is_named).context("no such view")
    })
}

fn time(text: &str) -> Result<Duration> {
    settings::duration(text.as_ref(), BareNumber::Seconds)
}

/// Reads `3` or `2-5`.
fn ranks(text: &str) -> Result<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let [first, last] = [first, last].map(|rank| rank.trim().parse().ok());
    let (first, last) = first
        .zip(last)
        .context("give ranks and ranges of them, such as 0,2-5")?;
    ensure!(first <= last, "give the lower rank first: {last}-{first}");
    Ok(first..=last)
}
