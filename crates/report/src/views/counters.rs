//! Hardware counters, and what each process used.

use std::io;

use ergscope_analysis::{Analysis, KernelCounter};
use ergscope_model::Kind;

use super::{cpu_counters, notes, processes, warnings};
use crate::names::Names;
use crate::sheet::Sheet;
use crate::spelling::Spelling;
use crate::text::{Column, Label, Page, Style, Table, units};

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    notes::headline(analysis, page)?;
    let counters = &analysis.kernel_counters;
    cpu_counters::text(analysis, page)?;
    if !counters.is_empty() {
        kernels(counters, page)?;
    } else if analysis.cpu_counts.is_empty() {
        page.gap();
        let text = "No counters were recorded. `ergscope run` records them with --counters A,B \
                    and --gpu-counters A,B, and `ergscope list` names them.";
        page.paragraph(Style::Plain, text)?;
    }
    processes::text(&analysis.processes, page)?;
    page.gap();
    warnings::in_brief(&analysis.trust.warnings, warnings::FEW, page)
}

/// A kernel, or one of its counters.
enum Line<'a> {
    Kernel(&'a str, u64),
    Counter(&'a KernelCounter),
}

fn number(value: f64) -> String {
    match value.fract() == 0.0 && (0.0..1e15).contains(&value) || (1e6..1e15).contains(&value) {
        true => units::count(value.round() as u64),
        false => units::number(value),
    }
}

fn kernels(counters: &[KernelCounter], page: &mut Page) -> io::Result<()> {
    let by_kernel = counters.chunk_by(|a, b| a.kernel == b.kernel);
    let lines = by_kernel.flat_map(|rows| {
        let heading = Line::Kernel(&rows[0].kernel, rows[0].launches);
        std::iter::once(heading).chain(rows.iter().map(Line::Counter))
    });
    let of_counter = |title, cell: fn(&KernelCounter) -> Option<String>| {
        Column::new(title, move |line: &Line| match line {
            Line::Kernel(..) => Some(String::new()),
            Line::Counter(row) => cell(row).or(Some(String::new())),
        })
    };
    let total = |row: &KernelCounter| {
        let mark = if row.is_scaled() { "~" } else { "" };
        row.adds.then(|| format!("{mark}{}", number(row.value)))
    };
    let each = |row: &KernelCounter| {
        let launches = if row.adds { row.launches } else { 1 };
        Some(number(row.value / launches as f64))
    };
    let launches = |line: &Line| match line {
        Line::Kernel(_, launches) => Some(units::count(*launches)),
        Line::Counter(row) if row.is_scaled() => Some(format!("in {}", units::count(row.counted))),
        Line::Counter(_) => Some(String::new()),
    };
    Table {
        title: "Kernel and counter",
        rows: &lines.collect::<Vec<_>>(),
        label: |line| match line {
            Line::Kernel(name, _) => Label::symbol(name),
            Line::Counter(row) => Label::text(&row.counter).at_depth(1),
        },
        columns: vec![
            Column::new("Launches", launches),
            of_counter("Total", total),
            of_counter("A launch", each),
            of_counter("Unit", |row| row.unit.as_deref().map(Label::plain))
                .left_aligned()
                .optional(1),
        ],
    }
    .write(page)?;
    page.gap();
    if counters.iter().any(KernelCounter::is_scaled) {
        let text = "\"in N\": counted in N of the launches. A total marked ~ is scaled from \
                    those to all launches of the same grid size.";
        page.paragraph(Style::Faint, text)?;
    }
    let text = "Counting runs one kernel at a time, so this run's times and joules are not the \
                program's own.";
    page.paragraph(Style::Faint, text)
}

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    sheet.header(&[
        &[
            "name", "kind", "counter", "value", "unit", "is_sum", "scaled",
        ],
        &["visits", "counted_visits"],
        &["counted_share", "exclusive_value"],
    ])?;
    processes::csv(&analysis.processes, sheet)?;
    cpu_counters::csv(analysis, sheet)?;
    let names = Names::of(&analysis.regions);
    analysis.kernel_counters.iter().try_for_each(|row| {
        sheet.row([
            names.of_member(&row.kernel).into(),
            Kind::Kernel.spelling().into(),
            row.counter.as_str().into(),
            row.value.into(),
            row.unit.as_deref().into(),
            row.adds.into(),
            row.is_scaled().into(),
            row.launches.into(),
            row.counted.into(),
            None::<f64>.into(),
            None::<u64>.into(),
        ])
    })
}
