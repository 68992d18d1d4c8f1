//! Aligned columns, as Caliper's table formatter has them.

use std::io::{self, Write};

use ergscope_report::visible;
use ergscope_symbols::columns::{head, tail, width};

use super::Sheet;
use crate::{Database, Row, Value};

const TABLE_WIDTH: usize = 60;
const MIN_WIDTH: usize = 4;

/// Text that is safe to print.
#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    is_number: bool,
}

impl Cell {
    pub fn of(value: &Value) -> Self {
        Self {
            text: visible(&value.rounded()).into_owned(),
            is_number: value.is_number(),
        }
    }

    pub fn text(text: &str) -> Self {
        Self::of(&text.into())
    }
}

pub fn table(
    sheet: &Sheet,
    database: &Database,
    rows: &[Row],
    out: &mut dyn Write,
) -> io::Result<()> {
    let columns = sheet.columns(database, rows);
    let titles = Vec::from_iter(
        columns
            .iter()
            .map(|&it| Cell::text(sheet.title(database, it))),
    );
    let line = |row| {
        let values = Vec::from_iter(columns.iter().map(|&key| database.cell(row, key)));
        let cells = values.iter().map(|it| it.as_ref().map(Cell::of));
        (values.iter().any(Option::is_some)).then(|| cells.map(Option::unwrap_or_default).collect())
    };
    let lines = || std::iter::once(titles.clone()).chain(rows.iter().filter_map(line));
    print(sheet, database, lines, widest(sheet, TABLE_WIDTH), out)
}

/// The most that a column of text may fill.
pub fn widest(sheet: &Sheet, usual: usize) -> usize {
    match sheet.format.get("column-width").map(str::parse) {
        None => usual,
        Some(Ok(0) | Err(_)) => usize::MAX,
        Some(Ok(given)) => MIN_WIDTH.max(given),
    }
}

/// `lines` is called twice, so that no line is kept. A number is never cut.
pub fn print<I: Iterator<Item = Vec<Cell>>>(
    sheet: &Sheet,
    database: &Database,
    lines: impl Fn() -> I,
    widest: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    if sheet.format.has("print-globals") {
        globals(database, out)?;
    }
    let mut widths = Vec::new();
    for line in lines() {
        widths.resize(widths.len().max(line.len()), MIN_WIDTH);
        for (cell, columns) in line.iter().zip(&mut widths) {
            let most = if cell.is_number { usize::MAX } else { widest };
            *columns = width(&cell.text).min(most).max(*columns);
        }
    }
    for line in lines() {
        for (cell, &columns) in line.iter().zip(&widths) {
            let text = cut(&cell.text, columns);
            let padding = " ".repeat(columns - width(&text));
            match cell.is_number {
                true => write!(out, "{padding}{text} "),
                false => write!(out, "{text}{padding} "),
            }?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// With `~~` for its middle, if it is too wide.
pub fn cut(text: &str, columns: usize) -> String {
    if width(text) <= columns {
        return text.to_owned();
    }
    let half = (columns / 2).saturating_sub(1);
    format!("{}~~{}", head(text, half), tail(text, half))
}

/// Whole, though Caliper cuts keys and values short.
fn globals(database: &Database, out: &mut dyn Write) -> io::Result<()> {
    const ALIGNED_WIDTH: usize = 32;
    let lines = database.globals.iter();
    let lines = Vec::from_iter(lines.map(|(key, value)| (visible(key), Cell::of(value).text)));
    let columns = lines.iter().map(|it| width(&it.0).min(ALIGNED_WIDTH)).max();
    for (key, value) in &lines {
        let padding = " ".repeat(columns.unwrap_or(0).saturating_sub(width(key)));
        writeln!(out, "{key}{padding} : {value}")?;
    }
    Ok(())
}
