//! Prints a query's result: at once where its layout allows, and else at the end.

mod cali;
mod hatchet;
mod lines;
mod sheet;
mod split;
mod text;
mod tree;

use std::io::{self, Write};

use crate::stage::ensure_room;
use crate::{Database, Layout, Query, Row, Stage};
use sheet::Sheet;

/// A [`Stage`] with its printer.
pub struct Pipeline<W> {
    stage: Stage,
    output: Output<W>,
}

struct Output<W> {
    sheet: Sheet,
    printer: Printer<W>,
    /// Those that wait to be sorted or measured.
    held: Vec<Row>,
}

enum Printer<W> {
    Cali(cali::Printer<W>),
    Lines(lines::Printer<W>),
    Hatchet(hatchet::Profile, W),
    Whole(W),
}

impl<W: Write> Pipeline<W> {
    /// It makes many small writes, so `out` should buffer.
    pub fn new(query: &Query, database: &mut Database, out: W) -> Self {
        let (stage, sheet) = (Stage::new(query, database), Sheet::new(query, database));
        let printer = match sheet.format.layout {
            Layout::Cali => Printer::Cali(cali::Printer::new(out)),
            Layout::Expand | Layout::Json => Printer::Lines(lines::Printer::new(out)),
            Layout::Hatchet => Printer::Hatchet(hatchet::Profile::new(database), out),
            Layout::JsonSplit | Layout::Table | Layout::Tree => Printer::Whole(out),
        };
        let output = Output {
            sheet,
            printer,
            held: Vec::new(),
        };
        Self { stage, output }
    }

    /// It may add to the row.
    pub fn take(&mut self, database: &mut Database, row: &mut Row) -> io::Result<()> {
        match self.stage.take(database, row)? {
            true => self.output.add(database, row),
            false => Ok(()),
        }
    }

    /// Adds a row to the result, past the query.
    pub fn append(&mut self, database: &mut Database, row: &Row) -> io::Result<()> {
        self.output.add(database, row)
    }

    /// Prints the rest, with the database's globals where the layout has them.
    pub fn finish(mut self, database: &mut Database) -> io::Result<()> {
        for row in self.stage.finish(database) {
            self.output.add(database, &row)?;
        }
        self.output.finish(database)
    }
}

impl<W: Write> Output<W> {
    fn add(&mut self, database: &mut Database, row: &Row) -> io::Result<()> {
        if self.sheet.order.is_empty() && !matches!(self.printer, Printer::Whole(_)) {
            return self.printer.row(&self.sheet, database, row);
        }
        ensure_room(self.held.len())?;
        self.held.push(row.clone());
        Ok(())
    }

    fn finish(mut self, database: &mut Database) -> io::Result<()> {
        let (sheet, rows) = (&self.sheet, self.sheet.sorted(database, self.held));
        for row in &rows {
            self.printer.row(sheet, database, row)?;
        }
        match (self.printer, sheet.format.layout) {
            (Printer::Cali(printer), _) => printer.finish(database),
            (Printer::Lines(printer), _) => printer.finish(sheet, database),
            (Printer::Hatchet(profile, mut out), _) => profile.print(sheet, database, &mut out),
            (Printer::Whole(mut out), Layout::Table) => {
                text::table(sheet, database, &rows, &mut out)
            }
            (Printer::Whole(mut out), Layout::Tree) => {
                tree::print(sheet, database, &rows, &mut out)
            }
            (Printer::Whole(mut out), _) => split::print(sheet, database, &rows, &mut out),
        }
    }
}

impl<W: Write> Printer<W> {
    fn row(&mut self, sheet: &Sheet, database: &mut Database, row: &Row) -> io::Result<()> {
        match self {
            Self::Cali(printer) => printer.row(sheet, database, row),
            Self::Lines(printer) => printer.row(sheet, database, row),
            Self::Hatchet(profile, _) => profile.add(sheet, database, row),
            Self::Whole(_) => Ok(()),
        }
    }
}
