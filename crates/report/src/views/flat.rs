//! One row a name, its call paths merged; then the marks and metrics.

use std::io;

use ergscope_analysis::{Analysis, Metric, Row};
use ergscope_model::Lacks;

use super::{figures, notes, warnings};
use crate::names::Names;
use crate::sheet::{Cell, ENERGY_TITLES, Sheet, energy_cells};
use crate::spelling::Spelling;
use crate::text::{Column, Label, Page, Table, units};

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let (host, gpu) = figures::host_and_gpu(analysis);
    notes::headline(analysis, page)?;
    notes::nothing_recorded(analysis, page)?;
    figures::host_table(analysis, &host).write(page)?;
    figures::gpu_table(analysis, &gpu).write(page)?;
    notes::legends(analysis, analysis.regions.iter(), page)?;
    marks(analysis, page)?;
    metrics(analysis, page)?;
    page.gap();
    warnings::in_brief(&analysis.trust.warnings, warnings::FEW, page)
}

fn marks(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let table = Table {
        title: "Mark",
        rows: &Vec::from_iter(&analysis.marks),
        label: |(name, _)| Label::text(name),
        columns: vec![Column::new("Count", |&(_, &count)| {
            Some(units::count(count))
        })],
    };
    table.write(page)
}

fn metrics(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let column = |title, value: fn(&Metric) -> f64| {
        Column::new(title, move |&(_, metric): &(&String, &Metric)| {
            Some(value(metric))
                .filter(|value| value.is_finite())
                .map(units::number)
        })
    };
    let table = Table {
        title: "Metric",
        rows: &Vec::from_iter(&analysis.metrics),
        label: |(name, _)| Label::text(name),
        columns: vec![
            Column::new("Count", |(_, metric): &(_, &Metric)| {
                Some(units::count(metric.count))
            }),
            column("Min", |metric| metric.min).optional(2),
            column("Mean", |metric| metric.sum / metric.count as f64),
            column("Max", |metric| metric.max).optional(2),
            column("Sum", |metric| metric.sum).optional(1),
        ],
    };
    table.write(page)
}

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    let names = Names::of(&analysis.regions);
    sheet.header(&TITLES)?;
    analysis
        .regions
        .iter()
        .try_for_each(|row| sheet.row(cells(row, &names, analysis.run.lacks)))
}

/// The titles of [`cells`].
pub(super) const TITLES: [&[&str]; 3] = [
    &[
        "name",
        "kind",
        "visits",
        "threads",
        "inclusive_s",
        "exclusive_s",
    ],
    ENERGY_TITLES,
    &["exclusive_energy_j", "exclusive_energy_method"],
];

pub(super) fn cells(row: &Row, names: &Names, lacks: Lacks) -> impl Iterator<Item = Cell> + use<> {
    let [exclusive_j, _, _, exclusive_method] = energy_cells(row.exclusive_energy);
    [
        names.whole(row).into(),
        row.kind.spelling().into(),
        lacks.count(row.visits).into(),
        row.threads.into(),
        row.inclusive_s.into(),
        row.exclusive_s.into(),
    ]
    .into_iter()
    .chain(energy_cells(row.energy))
    .chain([exclusive_j, exclusive_method])
}
