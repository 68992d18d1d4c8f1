//! The part of the `counters` view that shows CPU counters.

use std::io;

use ergscope_analysis::{Analysis, Count, RegionCounts};
use ergscope_model::Kind;

use crate::sheet::Sheet;
use crate::spelling::Spelling;
use crate::text::{Column, Label, Page, Style, Table, units};

/// A region, or one of its counters.
type Line<'a> = (&'a RegionCounts, Option<&'a Count>);

fn figure(count: &Count, value: f64) -> String {
    let mark = if count.is_scaled() { "~" } else { "" };
    match count.counter.unit.as_deref() {
        Some("ns") => format!("{mark}{}", units::seconds(value / 1e9)),
        _ if value.fract() == 0.0 || value >= 1e3 => {
            format!("{mark}{}", units::count(value.round() as u64))
        }
        _ => format!("{mark}{}", units::number(value)),
    }
}

pub(super) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let lines = analysis.cpu_counts.iter().flat_map(|region| {
        let counts = region.counts.iter().map(Some);
        [None].into_iter().chain(counts).map(move |it| (region, it))
    });
    let of_count = |title, value: fn(&RegionCounts, &Count) -> Option<f64>| {
        Column::new(title, move |&(region, count): &Line| match count {
            Some(count) => value(region, count).map(|value| figure(count, value)),
            None => Some(String::new()),
        })
    };
    let visits = |&(region, count): &Line| match count {
        Some(_) => Some(String::new()),
        None => analysis.run.lacks.count(region.visits).map(units::count),
    };
    let counted = |&(_, count): &Line| match count {
        Some(count) => units::share(count.counted_share?, 1.0),
        None => Some(String::new()),
    };
    let counts = || analysis.cpu_counts.iter().flat_map(|region| &region.counts);
    let is_multiplexed = counts().any(Count::is_scaled);
    let mut columns = vec![
        Column::new("Visits", visits),
        of_count("Inclusive", |_, count| Some(count.inclusive? as f64)),
        of_count("Exclusive", |_, count| Some(count.exclusive? as f64)).optional(2),
        of_count("A visit", |region, count| {
            Some(count.inclusive? as f64 / region.visits as f64).filter(|it| it.is_finite())
        })
        .optional(1),
    ];
    columns.extend(is_multiplexed.then(|| Column::new("Counted", counted)));
    Table {
        title: "Region and counter",
        rows: &lines.collect::<Vec<_>>(),
        label: |&(region, count)| match count {
            Some(count) => Label::text(&count.counter.name).at_depth(1),
            None if region.kind == Kind::Function => Label::symbol(&region.name),
            None => Label::text(&region.name),
        },
        columns,
    }
    .write(page)?;
    let notes = [
        (
            is_multiplexed,
            "~: multiplexed, and scaled from the part of the CPU time that was counted.",
        ),
        (
            counts().any(|count| count.counter.user_only),
            "Hardware events leave out what the kernel did for the program.",
        ),
    ];
    for (_, note) in notes.into_iter().filter(|&(applies, _)| applies) {
        page.gap();
        page.paragraph(Style::Faint, note)?;
    }
    Ok(())
}

pub(super) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    for region in &analysis.cpu_counts {
        for count in &region.counts {
            sheet.row([
                region.name.as_str().into(),
                region.kind.spelling().into(),
                count.counter.name.as_str().into(),
                count.inclusive.into(),
                count.counter.unit.as_deref().into(),
                true.into(),
                count.is_scaled().into(),
                analysis.run.lacks.count(region.visits).into(),
                None::<u64>.into(),
                count.counted_share.into(),
                count.exclusive.into(),
            ])?;
        }
    }
    Ok(())
}
