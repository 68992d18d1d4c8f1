//! Reads a run for the outputs of Caliper's configs, and passes on its warnings.

use std::collections::BTreeSet;
use std::io;

use anyhow::{Result, anyhow};
use ergscope_analysis::{Exporter, Selection};
use ergscope_caliper_config::Channel;
use ergscope_caliper_output::Totals;
use ergscope_formats::export::EachNode;
use ergscope_model::mpi::MpiFact;
use ergscope_model::{Fact, Kind, Source, Warning, code};

use crate::export::summary;
use crate::input::Run;
use crate::terminal;

/// A program's own mistakes and losses; the other warnings are alike on all ranks, and mostly
/// concern the joules of regions.
const OF_A_PROCESS: [&str; 6] = [
    code::LIMIT_REACHED,
    code::NOT_MEASURED,
    code::REGION_MISMATCH,
    code::REGION_LEFT_OPEN,
    code::EVENTS_DROPPED,
    code::DAMAGED_INPUT,
];

/// `pid` is the process that asks. A channel that fails does not keep the others from being written.
pub fn write(run: &mut Run, selection: &Selection, channels: &[Channel], pid: u32) -> Result<()> {
    let by_rank = Selection {
        by_rank: true,
        samples_by_rank: true,
        ..selection.clone()
    };
    let (mut totals, warnings) = totals(run, &by_rank)?;
    totals.pid = pid;
    let has_visits = (totals.summary.by_rank.iter().flat_map(|rank| &rank.paths))
        .any(|(_, figures)| figures.visits.is_some_and(|visits| visits > 0));
    // Many a child is forked only to exit.
    if !has_visits && channels.iter().all(Channel::is_inherited) {
        return Ok(());
    }
    let mut lacks_events = false;
    let mut failures = Vec::new();
    for channel in channels {
        let mut timelines = |each: &mut EachNode<'_>| {
            let read = each_timeline(run, selection, each);
            lacks_events |= read.map_err(|error| io::Error::other(format!("{error:#}")))?;
            Ok(())
        };
        let written = ergscope_caliper_output::write(channel, &totals, &mut timelines);
        failures.extend(written.err().map(|error| format!("{error:#}")));
    }
    let has_totals = totals.rank() == 0 && channels.iter().any(|it| it.config != "event-trace");
    let is_told = |warning: &&Warning| {
        let code = warning.code.as_str();
        code != code::NO_SENSOR && (has_totals || OF_A_PROCESS.contains(&code))
    };
    (warnings.iter().filter(is_told)).for_each(|warning| terminal::note(&warning.message));
    if lacks_events {
        terminal::note(
            "some or all of the run was recorded as totals, which traces and the statistics of \
             visits and loops leave out; set ERGSCOPE_MODE=trace, or give `run` --mode trace",
        );
    }
    match failures.is_empty() {
        true => Ok(()),
        false => Err(anyhow!(failures.join("\n"))),
    }
}

fn totals(run: &mut Run, selection: &Selection) -> Result<(Totals, Vec<Warning>)> {
    let mut analysis = run.analyse(selection)?;
    let warnings = std::mem::take(&mut analysis.trust.warnings);
    if !warnings.is_empty() {
        let codes = BTreeSet::from_iter(warnings.iter().map(|it| it.code.as_str()));
        let codes = format!("[{}]", Vec::from_iter(codes).join(","));
        (analysis.run.metadata).insert("ergscope.warnings".into(), codes);
    }
    let mut totals = Totals {
        first_seen: analysis.tree.iter().map(|it| it.first_seen).collect(),
        sampled: analysis.sampled.take(),
        measured_s: analysis.run.measured_s,
        job_size: Some(analysis.run.ranks).filter(|&ranks| ranks > 1),
        ..Totals::default()
    };
    totals.summary = summary::of(analysis);
    let mut regions = BTreeSet::new();
    run.each_node(|mut node| {
        let (mut anchor, mut started_ns) = (None, None);
        node.facts(&mut |fact| match fact {
            Fact::Ranks { size, .. } | Fact::Mpi(MpiFact::Started { size, .. }) => {
                totals.job_size = totals.job_size.max(Some(size.into()));
            }
            Fact::Name {
                kind: Kind::Range,
                text,
                ..
            } => drop(totals.ranges.insert(text)),
            Fact::Name {
                kind: Kind::User,
                text,
                ..
            } => drop(regions.insert(text)),
            Fact::Anchor(found) => anchor = anchor.or(Some(found)),
            Fact::Started { time_ns, .. } => started_ns = started_ns.or(Some(time_ns)),
            _ => {}
        })?;
        let start_ns = anchor.zip(started_ns);
        let start_ns =
            start_ns.and_then(|(it, ns)| it.wall_ns.checked_add(ns)?.checked_sub(it.boot_ns));
        totals.start_ns = totals.start_ns.into_iter().chain(start_ns).min();
        Ok(())
    })?;
    totals.ranges.retain(|name| !regions.contains(name));
    Ok((totals, warnings))
}

/// Gives whether some of the run is there as totals only.
fn each_timeline(run: &mut Run, selection: &Selection, each: &mut EachNode<'_>) -> Result<bool> {
    let mut exporter = Exporter::new(selection, run.nodes(), &[]);
    run.each_node(|mut node| {
        let (mut timeline, _) = exporter.read(&mut node)?;
        summary::demangle(timeline.names.iter_mut());
        each(&timeline)?;
        Ok(timeline.steps.check()?)
    })?;
    Ok(exporter.shortfall.has_totals)
}
