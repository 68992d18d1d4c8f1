//! Each process's peak memory and I/O.

use std::io;

use ergscope_analysis::ProcessUse;
use ergscope_model::Resources;

use crate::sheet::{Cell, Sheet};
use crate::text::{Column, Label, Page, Style, Table, units};

const FEW: usize = 16;

pub(super) fn text(processes: &[ProcessUse], page: &mut Page) -> io::Result<()> {
    let size = |title, bytes: fn(&Resources) -> Option<u64>| {
        Column::new(title, move |row: &ProcessUse| {
            let mark = if row.resources.at_exit { "" } else { "≥" };
            Some(format!(
                "{mark}{:#}",
                units::bytes(bytes(&row.resources)? as f64)
            ))
        })
    };
    let table = Table {
        title: "Process",
        rows: processes,
        label: |row| Label::text(&row.name),
        columns: vec![
            Column::new("Id", |row: &ProcessUse| Some(row.pid.to_string())).optional(3),
            Column::new("Rank", |row: &ProcessUse| Some(row.rank?.to_string())),
            size("Peak memory", |it| it.peak_bytes),
            size("Read", |it| it.read_bytes),
            size("Written", |it| it.written_bytes),
            size("From storage", |it| it.storage_read_bytes).optional(1),
            size("To storage", |it| it.storage_written_bytes).optional(2),
        ],
    };
    table.write_first(FEW, page)?;
    if processes.iter().take(FEW).any(|row| !row.resources.at_exit) {
        let text = "≥ as last seen: the process ended without its exit handlers.";
        page.paragraph(Style::Faint, text)?;
    }
    Ok(())
}

/// In the columns of the `counters` view.
pub(super) fn csv(processes: &[ProcessUse], sheet: &mut Sheet) -> io::Result<()> {
    for row in processes {
        let (name, used) = (
            format!("{} {}:{}", row.name, row.host, row.pid),
            row.resources,
        );
        for (counter, bytes) in [
            ("peak_bytes", used.peak_bytes),
            ("read_bytes", used.read_bytes),
            ("written_bytes", used.written_bytes),
            ("storage_read_bytes", used.storage_read_bytes),
            ("storage_written_bytes", used.storage_written_bytes),
        ] {
            let cells = [
                name.as_str().into(),
                "process".into(),
                counter.into(),
                bytes.into(),
                "byte".into(),
            ];
            sheet.row(
                cells
                    .into_iter()
                    .chain(std::iter::repeat_n(Cell::default(), 6)),
            )?;
        }
    }
    Ok(())
}
