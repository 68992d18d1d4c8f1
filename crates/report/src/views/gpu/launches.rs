//! The shapes in which kernels were launched, and the arguments of calls.

use std::io;

use ergscope_analysis::{Gpu, Launches};

use super::FEW;
use crate::text::{Column, Label, Page, Style, Table, say_left_out, units};
use crate::views::figures::time_cell;

/// `64×4`, without the dimensions at its end that are 1.
fn extent(size: Option<[u32; 3]>) -> Option<String> {
    let size = size?;
    let used = size.iter().rposition(|&length| length != 1).unwrap_or(0);
    let lengths: Vec<_> = size[..=used].iter().map(u32::to_string).collect();
    Some(lengths.join("×"))
}

pub(super) fn shapes(gpu: &Gpu, page: &mut Page) -> io::Result<()> {
    let size = |bytes: Option<u32>| Some(format!("{:#}", units::bytes(bytes?.into())));
    let table = Table {
        title: "Launch shape",
        rows: &gpu.shapes,
        label: |row| Label::symbol(&row.kernel),
        columns: vec![
            Column::new("Calls", |row: &Launches| Some(units::count(row.calls))).optional(2),
            Column::new("Each", |row: &Launches| {
                time_cell(row.total_s / row.calls as f64)
            })
            .optional(3),
            Column::new("Grid", |row: &Launches| extent(row.shape.grid)),
            Column::new("Block", |row: &Launches| extent(row.shape.block)),
            Column::new("Registers", |row: &Launches| {
                Some(row.shape.registers?.to_string())
            })
            .optional(5),
            Column::new("Shared", move |row: &Launches| size(row.shape.shared_bytes)).optional(4),
            Column::new("Scratch", move |row: &Launches| {
                size(row.shape.scratch_bytes)
            })
            .optional(1),
        ],
    };
    table.write_first(FEW, page)
}

pub(super) fn arguments(gpu: &Gpu, page: &mut Page) -> io::Result<()> {
    if gpu.arguments.is_empty() {
        return Ok(());
    }
    page.gap();
    page.line(Style::Strong, "    Calls  Arguments")?;
    for row in gpu.arguments.iter().take(2 * FEW) {
        let calls = format!("{:>9} ", units::count(row.calls));
        page.entry(
            (Style::Plain, &calls),
            &format!("{}({})", row.call, row.text),
            3,
        )?;
    }
    say_left_out(gpu.arguments.len().saturating_sub(2 * FEW), page)
}
