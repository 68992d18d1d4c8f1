//! A diff as one long table.

use std::io;

use super::Diff;
use super::change::Change;
use crate::sheet::{Cell, Sheet};

const TITLES: [&str; 11] = [
    "section", "name", "kind", "status", "measure", "before", "after", "change", "percent",
    "noise", "verdict",
];

pub fn write(diff: &Diff, sheet: &mut Sheet) -> io::Result<()> {
    sheet.header(&[&TITLES])?;
    let total = &diff.total;
    for figure in [("time_s", &total.time_s), ("energy_j", &total.energy_j)] {
        change(["total", total.of, "", ""], figure, sheet)?;
    }
    for (section, rows) in [("regions", &diff.regions), ("samples", &diff.samples)] {
        for row in rows {
            for figure in [
                ("time_s", &row.time_s),
                ("exclusive_s", &row.exclusive_s),
                ("energy_j", &row.energy_j),
                ("visits", &row.visits),
                ("bytes", &row.bytes),
            ] {
                change(
                    [section, &row.name, row.kind, row.status.into()],
                    figure,
                    sheet,
                )?;
            }
        }
    }
    let mut texts = |section: &str, name: &str, before: &str, after: &str| {
        sheet.row([section, name, "", "", "", before, after, "", "", "", ""].map(Cell::from))
    };
    for changed in &diff.metadata {
        texts(
            "metadata",
            &changed.key,
            &changed.before.join(", "),
            &changed.after.join(", "),
        )?;
    }
    let mut warnings = diff.warnings.iter();
    warnings.try_for_each(|warning| texts("warning", &warning.code, "", &warning.message))
}

fn change(row: [&str; 4], (measure, change): (&str, &Change), sheet: &mut Sheet) -> io::Result<()> {
    if change.before.or(change.after).is_none() {
        return Ok(());
    }
    let texts = row.into_iter().chain([measure]).map(Cell::from);
    let figures = [
        change.before,
        change.after,
        change.change,
        change.percent,
        change.noise,
    ];
    let verdict = Cell::from(change.verdict.map(<&str>::from));
    sheet.row(texts.chain(figures.map(Cell::from)).chain([verdict]))
}
