//! The flags that select a part of a run.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ergscope_analysis::Selection;

use crate::settings::{self, BareNumber};

const NARROWING: &str = "Narrowing";

#[derive(clap::Args)]
pub struct Narrowing {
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

impl Narrowing {
    pub fn selection(self) -> Result<Selection> {
        ensure!(
            self.until
                .is_none_or(|until| until > self.since.unwrap_or_default()),
            "--until must be later than --since; both count from the start of the run"
        );
        Ok(Selection {
            since: self.since,
            until: self.until,
            region: self.region,
            ranks: self.ranks,
            fit_all_nodes: self.fit_all_nodes,
            ..Selection::default()
        })
    }
}

/// The selected region and ranks in words, if there are any.
pub fn describe(selection: &Selection) -> Option<String> {
    let spell = |ranks: &RangeInclusive<u32>| match (ranks.start(), ranks.end()) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    };
    let region = (selection.region.iter()).map(|name| format!("region {name:?}"));
    let ranks = selection.ranks.iter().map(|ranks| {
        let ranks: Vec<String> = ranks.iter().map(spell).collect();
        format!("ranks {}", ranks.join(","))
    });
    region.chain(ranks).reduce(|a, b| format!("{a} on {b}"))
}

/// A narrowed report would otherwise pass for the whole run. A window shows in its headline.
pub fn say_what_is_kept(selection: &Selection, out: &mut impl Write) -> io::Result<()> {
    describe(selection).map_or(Ok(()), |kept| writeln!(out, "Only {kept} of:"))
}

/// As [`describe`], with the selected time.
pub fn describe_with_window(selection: &Selection) -> Option<String> {
    let ends = [("from", selection.since), ("until", selection.until)].into_iter();
    let ends = ends.filter_map(|(word, time)| Some(format!("{word} {} s", time?.as_secs_f64())));
    let parts = describe(selection).into_iter().chain(ends);
    parts.reduce(|a, b| format!("{a} {b}"))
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
