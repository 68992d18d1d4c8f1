//! Who waited for whom, what that cost, and the critical path.

use std::io;

use ergscope_analysis::{
    Analysis, Cause, Clocks, Cost, CriticalPath, CriticalStep, Imbalance, WaitKind, WaitPlace,
    Waits,
};
use ergscope_symbols::columns::cut_end;

use super::figures::{joules_cell, time_cell};
use crate::communication::Communication;
use crate::findings::ONE_RANK;
use crate::json::wait_kind;
use crate::names::Names;
use crate::sheet::{Cell, Sheet};
use crate::text::{Column, Label, Page, Style, Table, units};

const SENTENCES: usize = 3;
const PLACES_A_KIND: usize = 4;
const STEPS: usize = 6;
/// A lesser imbalance gets no sentence if it is under this share of the greatest.
const WORTH_SAYING: f64 = 0.05;
const NAME_WIDTH: usize = 48;
const OUTSIDE: &str = "code outside regions";

/// The waits' part of the `mpi` view.
pub(super) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    page.gap();
    if let Some(kernels) = kernels(analysis) {
        page.paragraph(Style::Plain, &kernels)?;
    }
    let Some(waits) = &analysis.waits else {
        let text = match analysis.run.metadata.contains_key("ergscope.input") {
            true => "Wait states need a trace with MPI's messages, which this input lacks.",
            false => "Wait states need a trace of MPI's calls; run with --mode trace.",
        };
        return page.paragraph(Style::Plain, text);
    };
    let names = Names::of(&analysis.regions);
    let greatest_s = waits.imbalances.first().map_or(0.0, |it| it.cost.seconds);
    let imbalances = waits.imbalances.iter().take(SENTENCES);
    for imbalance in imbalances.filter(|it| it.cost.seconds >= WORTH_SAYING * greatest_s) {
        page.paragraph(Style::Strong, &sentence(imbalance, &names))?;
    }
    if waits.kinds.is_empty() {
        page.paragraph(Style::Plain, "No rank was seen to wait for another.")?;
    }
    by_place(waits, &names, page)?;
    if waits.kinds.iter().any(|wait| wait.cost.joules.is_some()) {
        let text = "Energy is the waiting ranks' share of what their nodes drew meanwhile. With \
                    any GPUs, which a call's own joules leave out, it can exceed those.";
        page.paragraph(Style::Faint, text)?;
    }
    if let Some(path) = &waits.critical_path {
        critical_path(path, &names, page)?;
    }
    page.gap();
    for (heading, text) in [
        ("Matched", Some(matched(waits))),
        ("Clocks ", clocks(&waits.clocks)),
    ] {
        if let Some(text) = text {
            page.entry((Style::Strong, heading), &text, usize::MAX)?;
        }
    }
    Ok(())
}

/// In the columns of the `mpi` view. A cause's rank is its `from_rank`.
pub(super) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    let Some(waits) = &analysis.waits else {
        return Ok(());
    };
    let names = Names::of(&analysis.regions);
    let mut row =
        |kind: &str, path: &[String], calls: Option<u64>, cost: Cost, rank: Option<u32>| {
            let path = Vec::from_iter(path.iter().map(|name| names.of_member(name))).join("/");
            let figures = [
                kind.into(),
                path.as_str().into(),
                calls.into(),
                cost.seconds.into(),
                cost.joules.into(),
            ];
            let rank = [rank.map(u64::from).into(), Cell::default()];
            sheet.row(
                figures
                    .into_iter()
                    .chain(std::iter::repeat_n(Cell::default(), 8))
                    .chain(rank),
            )
        };
    for wait in &waits.kinds {
        for place in &wait.places {
            row(
                wait_kind(wait.kind),
                &place.path,
                Some(place.calls),
                place.cost,
                None,
            )?;
        }
    }
    for imbalance in &waits.imbalances {
        row("imbalance", &imbalance.path, None, imbalance.cost, None)?;
        for &(rank, cost) in &imbalance.ranks {
            row("imbalance_on_rank", &imbalance.path, None, cost, Some(rank))?;
        }
    }
    for step in waits.critical_path.iter().flat_map(|path| &path.steps) {
        let (seconds, joules) = (step.seconds, None);
        row(
            "critical_path",
            &step.path,
            None,
            Cost { seconds, joules },
            None,
        )?;
    }
    Ok(())
}

/// For the summary, unless a finding has said it.
pub(super) fn greatest(analysis: &Analysis) -> Option<String> {
    let mut findings = analysis.findings.iter();
    if findings.any(|it| matches!(it.cause, Cause::Imbalance { .. })) {
        return None;
    }
    let imbalance = analysis.waits.as_ref()?.imbalances.first()?;
    let rows = analysis.regions.iter();
    let names = Names::of(rows.filter(|row| imbalance.path.last() == Some(&row.name)));
    Some(sentence(imbalance, &names))
}

/// What RCCL and NCCL took.
pub(super) fn kernels(analysis: &Analysis) -> Option<String> {
    let spent = Communication::of(analysis)?;
    let seconds = spent.kernels_s?;
    let mut text = format!("RCCL or NCCL kernels took {}", units::seconds(seconds));
    text.extend((spent.kernels_energy_j).map(|joules| format!(" and {}", units::joules(joules))));
    let share = units::share(seconds, spent.all_kernels_s);
    text.extend(share.map(|share| format!(", {share} of all kernels' time")));
    Some(text + ".")
}

fn region<'a>(path: &'a [String], names: &'a Names<'a>) -> &'a str {
    path.last().map_or(OUTSIDE, |name| names.of_member(name))
}

fn sentence(imbalance: &Imbalance, names: &Names) -> String {
    let place = match &imbalance.path[..] {
        [] => OUTSIDE.to_owned(),
        path => format!("`{}`", cut_end(region(path, names), NAME_WIDTH)),
    };
    let price = |cost: Cost| {
        let waiting = format!("{} of waiting", units::seconds(cost.seconds));
        let joules = cost.joules.map(units::joules);
        joules.map_or(waiting.clone(), |joules| format!("{joules} ({waiting})"))
    };
    let whole = imbalance.cost;
    match imbalance.ranks.first() {
        Some(&(rank, cost)) if cost.seconds >= ONE_RANK * whole.seconds => {
            format!("Imbalance in {place} on rank {rank} cost {}.", price(cost))
        }
        Some(&(rank, cost)) => format!(
            "Imbalance in {place} cost {}; rank {rank} caused the most, {}.",
            price(whole),
            units::share(cost.seconds, whole.seconds).unwrap_or_default(),
        ),
        None => format!("Imbalance in {place} cost {}.", price(whole)),
    }
}

/// A kind of waiting, or one of its places.
struct Line<'a> {
    label: String,
    cost: Cost,
    place: Option<&'a WaitPlace>,
}

fn by_place(waits: &Waits, names: &Names, page: &mut Page) -> io::Result<()> {
    let mut lines = Vec::new();
    for wait in &waits.kinds {
        let label = match wait.kind {
            WaitKind::LateSender => "for a late sender",
            WaitKind::LateReceiver => "for a late receiver",
            WaitKind::Collective => "at collectives",
            WaitKind::InitFinalize => "at the start or the end",
        };
        lines.push(Line {
            label: label.to_owned(),
            cost: wait.cost,
            place: None,
        });
        lines.extend(wait.places.iter().take(PLACES_A_KIND).map(|place| Line {
            label: match &place.path[..] {
                [outer @ .., call] if !outer.is_empty() => {
                    format!("{call} in {}", region(outer, names))
                }
                path => region(path, names).to_owned(),
            },
            cost: place.cost,
            place: Some(place),
        }));
    }
    let calls = |line: &Line| {
        Some(
            line.place
                .map_or(String::new(), |it| units::count(it.calls)),
        )
    };
    let cause = |line: &Line| {
        let Some(place) = line.place else {
            return Some(String::new());
        };
        let cause = place.causes.first()?;
        let region = Label::plain(region(&cause.path, names));
        Some(format!("{region}, rank {}", cause.rank))
    };
    let table = Table {
        title: "Waiting",
        rows: &lines,
        label: |line| Label::text(&line.label).at_depth(line.place.is_some().into()),
        columns: vec![
            Column::new("Calls", calls).optional(1),
            Column::new("Time", |line: &Line| time_cell(line.cost.seconds)),
            Column::new("Energy", |line: &Line| joules_cell(line.cost.joules?)),
            Column::new("Chief cause", cause).left_aligned(),
        ],
    };
    table.write(page)
}

fn critical_path(path: &CriticalPath, names: &Names, page: &mut Page) -> io::Result<()> {
    type Line<'a> = (&'a str, &'a CriticalStep);
    let lines = Vec::from_iter(
        path.steps
            .iter()
            .map(|step| (region(&step.path, names), step)),
    );
    let most_on = |(_, step): &Line| {
        let (rank, seconds) = step.most_on?;
        let share = units::share(seconds.min(step.seconds), step.seconds)?;
        Some(format!("rank {rank} ({share})"))
    };
    let table = Table {
        title: "Critical path",
        rows: &lines,
        label: |line| Label::text(line.0),
        columns: vec![
            Column::new("Time", |line: &Line| time_cell(line.1.seconds)),
            Column::new("Share", |line: &Line| {
                units::share(line.1.seconds, path.seconds)
            }),
            Column::new("Rank avg", |line: &Line| time_cell(line.1.rank_avg_s)),
            Column::new("Most on", most_on).left_aligned(),
        ],
    };
    table.write_first(STEPS, page)
}

fn matched(waits: &Waits) -> String {
    let matching = waits.matching;
    let mut text = units::counted(matching.messages, "message");
    let left_out = [
        (matching.unmatched_sends, "send"),
        (matching.unmatched_receives, "receive"),
        (matching.incomplete_collectives, "collective call"),
    ];
    let left_out = left_out.into_iter().filter(|&(count, _)| count > 0);
    let left_out = Vec::from_iter(left_out.map(|(count, noun)| units::counted(count, noun)));
    if !left_out.is_empty() {
        text += &format!(
            "; without a counterpart, so that waits may be missing: {}",
            left_out.join(", ")
        );
    }
    if waits.is_partial {
        text +=
            "; only the part of the run that has a trace is covered, which --mode trace extends";
    }
    text
}

fn clocks(clocks: &Clocks) -> Option<String> {
    let nodes = Some(clocks.nodes.len() as u64).filter(|&nodes| nodes > 1)?;
    let known = match clocks.within_s {
        Some(within_s) => format!("the messages fix them to ±{}", units::seconds(within_s)),
        None => "some are bound on one side only, or rest on their wall clocks".to_owned(),
    };
    Some(format!(
        "those of {} were moved by up to {} and {:.1} ppm; {known}",
        units::counted(nodes, "node"),
        units::seconds(clocks.offset_s),
        clocks.drift_ppm,
    ))
}
