//! Kernels, copies, the runtime's calls and what launching cost.

use std::io;

use ergscope_analysis::{Analysis, Copies, Gpu, Joules, Row};
use ergscope_model::Kind;

use super::figures::{self, energy_cell, time_cell};
use super::{notes, warnings};
use crate::names::Names;
use crate::sheet::{Cell, ENERGY_TITLES, Sheet, energy_cells};
use crate::spelling::Spelling;
use crate::text::{Column, Label, Page, Style, Table, units};

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    notes::headline(analysis, page)?;
    if let Some(gpu) = &analysis.gpu {
        let (kernels, calls) = (
            of_kind(analysis, Kind::Kernel),
            of_kind(analysis, Kind::GpuApi),
        );
        Table {
            title: "Kernel",
            ..figures::gpu_table(analysis, &kernels)
        }
        .write(page)?;
        copies(analysis, gpu, page)?;
        Table {
            title: "Runtime call",
            ..figures::host_table(analysis, &calls)
        }
        .write(page)?;
        let shown = analysis
            .regions
            .iter()
            .filter(|row| row.kind == Kind::GpuApi || row.kind.runs_on_device());
        notes::legends(analysis, shown, page)?;
        launches(gpu, &kernels, page)?;
    } else {
        page.gap();
        page.paragraph(Style::Plain, "No GPU work was recorded.")?;
    }
    page.gap();
    warnings::in_brief(&analysis.trust.warnings, warnings::FEW, page)
}

fn of_kind(analysis: &Analysis, kind: Kind) -> Vec<&Row> {
    analysis
        .regions
        .iter()
        .filter(|row| row.kind == kind)
        .collect()
}

fn energy_of(copies: &Copies, analysis: &Analysis) -> Option<Joules> {
    let mut rows = analysis.regions.iter();
    rows.find(|row| row.kind == Kind::Copy && row.name == copies.direction)?
        .energy
}

fn copies(analysis: &Analysis, gpu: &Gpu, page: &mut Page) -> io::Result<()> {
    // Some runtimes do not tell a copy's size.
    let size = |copies: &Copies| (copies.bytes > 0).then_some(copies.bytes as f64);
    let rate = move |copies: &Copies| {
        let rate = Some(size(copies)? / copies.total_s).filter(|rate| rate.is_finite())?;
        Some(format!("{}/s", units::bytes(rate)))
    };
    let table = Table {
        title: "Copy",
        rows: &gpu.copies,
        label: |copies| Label::text(&copies.direction),
        columns: vec![
            Column::new("Calls", |copies: &Copies| Some(units::count(copies.calls))),
            Column::new("GPU time", |copies: &Copies| time_cell(copies.total_s)),
            Column::new("Size", move |copies| {
                Some(format!("{:#}", units::bytes(size(copies)?)))
            })
            .optional(2),
            Column::new("Rate", rate).optional(1),
            Column::new("Energy", |copies| energy_cell(energy_of(copies, analysis))),
            figures::margin(|copies| energy_of(copies, analysis)),
        ],
    };
    table.write(page)
}

fn launches(gpu: &Gpu, kernels: &[&Row], page: &mut Page) -> io::Result<()> {
    if gpu.launch_calls == 0 {
        return Ok(());
    }
    let mut text = format!(
        "{} took {} on the host, {} each",
        units::counted(gpu.launch_calls, "call"),
        units::seconds(gpu.launch_api_s),
        units::seconds(gpu.launch_api_s / gpu.launch_calls as f64),
    );
    if let started @ 1.. = kernels.iter().map(|row| row.visits).sum::<u64>() {
        let mean = units::seconds(gpu.queued_s / started as f64);
        text += &format!("; a kernel started {mean} after its launch on average");
    }
    page.gap();
    page.entry((Style::Strong, "Launches "), &text, usize::MAX)
        .map(drop)
}

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    sheet.header(&[
        &["name", "kind", "calls", "total_s", "bytes", "queued_s"],
        ENERGY_TITLES,
    ])?;
    let Some(gpu) = &analysis.gpu else {
        return Ok(());
    };
    let mut write =
        |cells: [Cell; 6], energy| sheet.row(cells.into_iter().chain(energy_cells(energy)));
    let names = Names::of(&analysis.regions);
    let none = Cell::default;
    for row in of_kind(analysis, Kind::Kernel) {
        let (name, kind) = (names.whole(row).into(), row.kind.spelling().into());
        write(
            [
                name,
                kind,
                row.visits.into(),
                row.inclusive_s.into(),
                none(),
                none(),
            ],
            row.energy,
        )?;
    }
    for copies in &gpu.copies {
        let (name, kind) = (
            copies.direction.as_str().into(),
            Kind::Copy.spelling().into(),
        );
        let (calls, total_s) = (copies.calls.into(), copies.total_s.into());
        write(
            [name, kind, calls, total_s, copies.bytes.into(), none()],
            energy_of(copies, analysis),
        )?;
    }
    let (calls, total_s) = (gpu.launch_calls.into(), gpu.launch_api_s.into());
    write(
        [
            "launch".into(),
            "launch".into(),
            calls,
            total_s,
            none(),
            gpu.queued_s.into(),
        ],
        None,
    )
}
