//! Joules by sensor, then by the code that used them, then the conditions of the measurement.

mod domains;
mod export;
mod nodes;
mod setup;
mod users;

use std::io;

use ergscope_analysis::Analysis;

pub(crate) use export::csv;

use super::precision::Precision;
use super::{notes, warnings};
use crate::text::{Page, Style, units};
use crate::uncounted;

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    notes::headline(analysis, page)?;
    let by_name = nodes::by_name(analysis);
    if let Some(rows) = &by_name {
        nodes::totals(rows, page)?;
    } else {
        domains::totals(analysis, page)?;
        domains::power_over_time(analysis, page)?;
    }
    if let Some(total_j) = analysis.energy.total_j {
        notes::nothing_recorded(analysis, page)?;
        users::rows(analysis, total_j, page)?;
        users::groups(analysis, total_j, page)?;
    } else {
        page.gap();
        let text = match analysis.regions.iter().any(|row| row.energy.is_some()) {
            true => "The input holds no sensors, only each region's joules: see --view flat.",
            false => "No energy was measured.",
        };
        page.paragraph(Style::Plain, text)?;
    }
    remarks(analysis, page)?;
    if by_name.is_none() {
        setup::text(analysis, page)?;
    }
    page.gap();
    warnings::in_full(&analysis.trust.warnings, page)
}

/// How good the tables' rows are, and what they and their total do not hold.
fn remarks(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let rows = analysis.regions.iter();
    let unmeasured = rows.filter(|row| !users::is_measured(row)).count() as u64;
    let unmeasured = (unmeasured > 0 && analysis.energy.total_j.is_some())
        .then(|| format!("{}, in --view flat", units::counted(unmeasured, "row")));
    let rest = notes::unattributed(&analysis.energy)
        .map(|rest| format!("{rest}: idle hardware, code outside regions, other programs"));
    let left_out = Some(uncounted::list(analysis).join("; ")).filter(|list| !list.is_empty());
    page.gap();
    for (heading, text) in [
        (
            "Resolved    ",
            Precision::of(analysis).map(|it| it.in_full()),
        ),
        ("No joules   ", unmeasured),
        ("Unattributed", rest),
        ("Not in total", left_out),
        ("CPU time    ", analysis.run.cpu.map(notes::cpu_use)),
        ("--separate  ", analysis.run.added.map(notes::added)),
    ] {
        if let Some(text) = text {
            page.entry((Style::Strong, &format!("{heading} ")), &text, usize::MAX)?;
        }
    }
    Ok(())
}
