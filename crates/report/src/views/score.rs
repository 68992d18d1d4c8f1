//! What each instrumented function costs the measurement.

use std::io::{self, BufWriter, Write};

use ergscope_analysis::{Analysis, FunctionCost};

use super::notes;
use crate::Terminal;
use crate::text::{Column, Label, Page, Style, Table, units};

/// A function, and whether the filter leaves it out.
type Line<'a> = (FunctionCost<'a>, bool);

/// Writes the first `most` of the functions, each with whether a filter leaves it out.
pub fn score(
    analysis: &Analysis,
    functions: &[Line],
    most: usize,
    terminal: Terminal,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    let page = &mut Page::new(&mut out, terminal);
    notes::headline(analysis, page)?;
    let (shown, rest) = functions.split_at(most.min(functions.len()));
    table(analysis, shown).write(page)?;
    if !rest.is_empty() {
        let text = format!("and {} more; --all lists them", rest.len());
        page.paragraph(Style::Faint, &text)?;
    }
    page.gap();
    page.paragraph(Style::Plain, &verdict(analysis, functions))?;
    out.flush()
}

fn table<'a>(analysis: &'a Analysis, rows: &'a [Line<'a>]) -> Table<'a, Line<'a>> {
    let seconds = |value: f64| units::seconds(value).to_string();
    let mark = |&(cost, is_left_out): &Line| match (is_left_out, cost.untimed_visits > 0) {
        (true, true) => Some("exclude (throttled)".to_owned()),
        (true, false) => Some("exclude".to_owned()),
        (false, true) => Some("keep (throttled)".to_owned()),
        (false, false) => Some("keep".to_owned()),
    };
    Table {
        title: "Function",
        rows,
        label: |(cost, _)| Label::of(cost.row),
        columns: vec![
            Column::new("Visits", |(it, _): &Line| Some(units::count(it.row.visits))),
            Column::new("Inclusive", move |(it, _): &Line| {
                Some(seconds(it.row.inclusive_s))
            })
            .optional(1),
            Column::new("A visit", move |(it, _): &Line| {
                (it.row.visits > 0).then(|| seconds(it.row.inclusive_s / it.row.visits as f64))
            }),
            Column::new("Overhead", move |(it, _): &Line| it.overhead_s.map(seconds)),
            Column::new("%", |(it, _): &Line| {
                units::share(it.overhead_s?, analysis.trust.overhead_s?)
            })
            .optional(2),
            Column::new("Filter", mark).left_aligned(),
        ],
    }
}

fn verdict(analysis: &Analysis, functions: &[Line]) -> String {
    if functions.is_empty() {
        return "The run has no instrumented function. Build the program with `ergscope cc`."
            .into();
    }
    let left_out = functions.iter().filter(|(_, is_left_out)| *is_left_out);
    let visits = (left_out.clone()).fold(0, |sum: u64, (it, _)| sum.saturating_add(it.row.visits));
    let overhead_s: f64 = left_out.clone().filter_map(|(it, _)| it.overhead_s).sum();
    let share = (analysis.trust.overhead_s).and_then(|all_s| {
        let (share, all) = (units::share(overhead_s, all_s)?, units::seconds(all_s));
        Some(format!(" and {share} of the {all} that recording cost"))
    });
    match left_out.count() {
        0 => "The filter leaves no function out.".to_owned(),
        count => format!(
            "The filter leaves out {count} of {}, with {}{}.",
            units::counted(functions.len() as u64, "function"),
            units::counted(visits, "visit"),
            share.unwrap_or_default(),
        ),
    }
}
