//! A study for people: one table for the whole runs, and one for each of the weightiest regions.

use std::collections::BTreeMap;
use std::io;

use ergscope_analysis::{Joules, Method};
use ergscope_symbols::columns::{cut_end, width};

use super::figures::{Region, Scaling, Spread};
use super::{Group, Study};
use crate::text::{Column, Label, Page, Style, Table, escape, say_left_out, units};
use crate::views::warnings;

const MAX_REGIONS: usize = 5;

/// A table's row.
struct Line<'a> {
    values: &'a str,
    runs: u64,
    is_complete: bool,
    time_s: Option<Spread>,
    energy_j: Option<Spread>,
    /// How well a region's joules are known.
    margin: Option<String>,
    scaling: Scaling,
}

pub(super) fn write(study: &Study, page: &mut Page) -> io::Result<()> {
    let runs: usize = study.groups.iter().map(|group| group.inputs.len()).sum();
    let headline = format!(
        "{} by {}",
        units::counted(runs as u64, "run"),
        study.by.join(", ")
    );
    page.paragraph(Style::Strong, &headline)?;
    let (title, labels) = labels(study);
    let title = cut_end(&title, page.width() / 2);
    let groups = || study.groups.iter().zip(&labels);
    table(
        &title,
        groups().map(|(group, values)| Line::of(group, values)),
        page,
    )?;

    let mut weights = BTreeMap::<_, f64>::new();
    for region in study.groups.iter().flat_map(|group| &group.regions) {
        *weights.entry((&*region.name, region.kind)).or_default() += region.weight;
    }
    let mut weights = Vec::from_iter(weights);
    weights.sort_by(|a, b| b.1.total_cmp(&a.1));
    for &((name, kind), _) in weights.iter().take(MAX_REGIONS) {
        page.gap();
        let name_shown = cut_end(&escape::name(name), page.width() - kind.len() - 3);
        page.line(Style::Strong, &format!("{name_shown} ({kind})"))?;
        let lines = groups().filter_map(|(group, values)| {
            let region = (group.regions.iter()).find(|it| (&*it.name, it.kind) == (name, kind))?;
            Some(Line::of_region(region, group, values))
        });
        table(&title, lines, page)?;
    }
    page.gap();
    say_left_out(weights.len().saturating_sub(MAX_REGIONS), page)?;
    let legend = format!(
        "Means over the runs; a region's time is that of a mean thread. Speedup is over the first \
         row that differs only in {}.",
        study.along
    );
    page.paragraph(Style::Faint, &legend)?;
    page.gap();
    warnings::in_full(&study.warnings, page)
}

/// The keys, and each group's values lined up below them.
fn labels(study: &Study) -> (String, Vec<String>) {
    let keys = Vec::from_iter(study.by.iter().map(|key| escape::name(key)));
    let values = study.groups.iter().map(|group| {
        Vec::from_iter(
            (group.values.iter()).map(|it| it.as_deref().map_or("-".into(), escape::name)),
        )
    });
    let rows = Vec::from_iter(std::iter::once(keys).chain(values));
    let widest = |column: usize| {
        rows.iter()
            .map(|row| width(&row[column]))
            .max()
            .unwrap_or(0)
    };
    let widths = Vec::from_iter((0..study.by.len()).map(widest));
    let mut lines = rows.iter().map(|row| {
        let cells = row.iter().zip(&widths);
        let cells =
            cells.map(|(cell, room)| format!("{cell}{}", " ".repeat(room + 2 - width(cell))));
        cells.collect::<String>().trim_end().to_owned()
    });
    (lines.next().unwrap_or_default(), lines.collect())
}

impl<'a> Line<'a> {
    fn of(group: &Group, values: &'a str) -> Self {
        Self {
            values,
            runs: group.inputs.len() as u64,
            is_complete: group.complete,
            time_s: group.time_s,
            energy_j: group.energy_j,
            margin: None,
            scaling: group.scaling,
        }
    }

    fn of_region(region: &Region, group: &Group, values: &'a str) -> Self {
        let margin = region.energy_j.and_then(|energy| {
            units::margin(Joules {
                value: energy.mean,
                interval: region.energy_low_j.zip(region.energy_high_j),
                above_idle: None,
                method: Method::Fitted,
            })
        });
        Self {
            runs: region.time_s.map_or(0, |it| it.runs),
            time_s: region.time_s,
            energy_j: region.energy_j,
            margin,
            scaling: region.scaling,
            ..Self::of(group, values)
        }
    }
}

fn table<'a>(
    title: &str,
    lines: impl Iterator<Item = Line<'a>>,
    page: &mut Page,
) -> io::Result<()> {
    let seconds = |value: f64| format!("{:#}", units::seconds(value));
    let of_repeats = |title, end: fn(Spread) -> f64| {
        let cell = move |line: &Line| line.time_s.filter(|it| it.runs > 1).map(end).map(seconds);
        Column::new(title, cell).optional(1)
    };
    let percent = |part: f64| format!("{:.0}%", 100.0 * part);
    let columns = vec![
        Column::new("Runs", |line: &Line| Some(units::count(line.runs))),
        Column::new("Time", move |line: &Line| Some(seconds(line.time_s?.mean))),
        of_repeats("Least", |it| it.min),
        of_repeats("Most", |it| it.max),
        Column::new("Speedup", |line: &Line| {
            Some(format!("{:.2}", line.scaling.speedup?))
        }),
        Column::new("Efficiency", move |line: &Line| {
            line.scaling.efficiency.map(percent)
        })
        .optional(2),
        Column::new("Energy", |line: &Line| {
            Some(format!("{:#}", units::joules(line.energy_j?.mean)))
        }),
        Column::new("", |line: &Line| line.margin.clone()).left_aligned(),
        Column::new("", |line: &Line| {
            Some(if line.is_complete { "" } else { "incomplete" }.into())
        }),
    ];
    let table = Table {
        title,
        rows: &Vec::from_iter(lines),
        label: |line| Label::text(line.values),
        columns,
    };
    table.write(page)
}
