//! Kernels, copies and the runtime's calls, for the whole run and by region and device.

mod export;
mod launches;
mod usage;

use std::collections::HashMap;
use std::io;

use ergscope_analysis::{Analysis, CallTime, Copies, Gpu, Joules, Row};
use ergscope_model::{Kind, Lacks};

use super::figures::{self, energy_cell, time_cell};
use super::{notes, warnings};
use crate::text::{Column, Label, Page, Style, Table, units};

pub(crate) use export::csv;

/// The rows of a table that goes into detail.
const FEW: usize = 16;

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
        calls_in_brief(gpu, &kernels, analysis.run.lacks, page)?;
        launches::shapes(gpu, page)?;
        crate::call_sites::text(analysis, page)?;
        usage::text(gpu, &analysis.run, page)?;
        launches::arguments(gpu, page)?;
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

/// Finds the joules of each direction's copies.
fn copy_energies(analysis: &Analysis) -> impl Fn(&Copies) -> Option<Joules> {
    let rows = of_kind(analysis, Kind::Copy).into_iter();
    let energies: HashMap<_, _> = rows.map(|row| (&*row.name, row.energy)).collect();
    move |copies| *energies.get(&*copies.direction)?
}

/// Calls, GPU time, size and rate.
fn copy_columns<'a, R: 'a>(copies: fn(&R) -> &Copies, lacks: Lacks) -> [Column<'a, R>; 4] {
    let size = move |row: &R| {
        let bytes = Some(copies(row).bytes).filter(|&bytes| bytes > 0)?;
        Some(format!("{:#}", units::bytes(bytes as f64)))
    };
    let rate = move |row: &R| Some(format!("{}/s", units::bytes(copies(row).rate()?)));
    [
        Column::new("Calls", move |row| {
            lacks.count(copies(row).calls).map(units::count)
        }),
        Column::new("GPU time", move |row| time_cell(copies(row).total_s)),
        Column::new("Size", size).optional(2),
        Column::new("Rate", rate).optional(1),
    ]
}

fn copies(analysis: &Analysis, gpu: &Gpu, page: &mut Page) -> io::Result<()> {
    let energy_of = copy_energies(analysis);
    let mut columns = Vec::from(copy_columns(|copies| copies, analysis.run.lacks));
    columns.extend([
        Column::new("Energy", |copies| energy_cell(energy_of(copies))),
        figures::margin(&energy_of),
    ]);
    let table = Table {
        title: "Copy",
        rows: &gpu.copies,
        label: |copies| Label::text(&copies.direction),
        columns,
    };
    table.write(page)
}

fn calls_in_brief(gpu: &Gpu, kernels: &[&Row], lacks: Lacks, page: &mut Page) -> io::Result<()> {
    let took = |time: CallTime| {
        format!(
            "{} took {} on the host, {} each",
            units::counted(time.calls, "call"),
            units::seconds(time.total_s),
            units::seconds(time.total_s / time.calls as f64),
        )
    };
    let mut text = took(gpu.calls.launch);
    if let started @ 1.. = kernels.iter().map(|row| row.visits).sum::<u64>()
        && !lacks.launch_times
    {
        let mean = units::seconds(gpu.queued_s / started as f64);
        text += &format!("; a kernel started {mean} after its launch on average");
    }
    page.gap();
    if gpu.calls.launch.calls > 0 {
        page.entry((Style::Strong, "Launches "), &text, usize::MAX)?;
    }
    if gpu.calls.sync.calls > 0 {
        page.entry(
            (Style::Strong, "Syncs    "),
            &took(gpu.calls.sync),
            usize::MAX,
        )?;
    }
    Ok(())
}
