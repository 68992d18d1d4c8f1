//! Tables that fit a terminal. Cells are made as they are needed, so a long table is never
//! held as text.

use std::io;

use ergscope_symbols::columns::width;

use super::labels::{Label, Labels};
use super::page::{Page, Style};
use super::units;

const GUTTER: usize = 2;
const NOT_MEASURED: &str = "-";
/// Names get this much even if the lines then overflow.
pub(crate) const MIN_NAME_WIDTH: usize = 12;

type Cell<'a, R> = Box<dyn Fn(&R) -> Option<String> + 'a>;

/// A column of figures. It is left out if no row has one.
pub(crate) struct Column<'a, R> {
    title: &'static str,
    cell: Cell<'a, R>,
    is_left_aligned: bool,
    /// `None` if the table means nothing without it.
    worth: Option<u8>,
}

impl<'a, R> Column<'a, R> {
    /// `cell` gives `None` for what was not measured, and an empty text for what does not apply.
    pub(crate) fn new(title: &'static str, cell: impl Fn(&R) -> Option<String> + 'a) -> Self {
        Self {
            title,
            cell: Box::new(cell),
            is_left_aligned: false,
            worth: None,
        }
    }

    pub(crate) fn left_aligned(self) -> Self {
        Self {
            is_left_aligned: true,
            ..self
        }
    }

    /// Lets it give way to long names; the lower its worth, the sooner.
    pub(crate) fn optional(self, worth: u8) -> Self {
        Self {
            worth: Some(worth),
            ..self
        }
    }

    /// The width that it needs, if it has anything to show.
    fn measure(&self, rows: &[R]) -> Option<usize> {
        let cells = rows.iter().filter_map(&self.cell);
        let widest = cells.map(|cell| width(&cell)).max();
        widest
            .filter(|&widest| widest > 0)
            .map(|widest| widest.max(width(self.title)))
    }
}

/// Named rows of figures.
pub(crate) struct Table<'a, R> {
    pub(crate) title: &'a str,
    pub(crate) rows: &'a [R],
    pub(crate) label: fn(&R) -> Label<'_>,
    pub(crate) columns: Vec<Column<'a, R>>,
}

impl<R> Table<'_, R> {
    /// Writes nothing if there are no rows.
    pub(crate) fn write(self, page: &mut Page) -> io::Result<()> {
        self.write_with_names_of(page.width() * 9 / 20, page)
    }

    /// Writes at most `most` rows. Names get little room, because it is read for its figures.
    pub(crate) fn write_first(self, most: usize, page: &mut Page) -> io::Result<()> {
        let (rows, rest) = self.rows.split_at(self.rows.len().min(most));
        Self { rows, ..self }.write_with_names_of(page.width() / 5, page)?;
        say_left_out(rest.len(), page)
    }

    /// Optional columns give way until the names have `name_width`, if they need as much.
    pub(crate) fn write_with_names_of(self, name_width: usize, page: &mut Page) -> io::Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let measured = self
            .columns
            .iter()
            .map(|column| Some((column, column.measure(self.rows)?)));
        let mut columns: Vec<Measured<R>> = measured.flatten().collect();
        let mut labels = Labels::new(self.rows.iter().map(self.label), page.width() / 10);
        let name_width = share_out(
            page.width(),
            &mut labels,
            &mut columns,
            width(self.title),
            name_width,
        );

        let line = |name: String, cell: &dyn Fn(&Column<R>) -> String| {
            let mut line = name;
            line += &" ".repeat(name_width.saturating_sub(width(&line)));
            for &(column, room) in &columns {
                let cell = cell(column);
                let spare = room.saturating_sub(width(&cell));
                let before = if column.is_left_aligned { 0 } else { spare };
                line.extend([
                    " ".repeat(GUTTER + before),
                    cell,
                    " ".repeat(spare - before),
                ]);
            }
            line
        };
        page.gap();
        page.line(
            Style::Strong,
            &line(self.title.into(), &|column| column.title.into()),
        )?;
        for (index, row) in self.rows.iter().enumerate() {
            let cell = |column: &Column<R>| (column.cell)(row).unwrap_or(NOT_MEASURED.into());
            page.line(Style::Plain, &line(labels.row(index), &cell))?;
        }
        Ok(())
    }
}

pub(crate) fn say_left_out(rows: usize, page: &mut Page) -> io::Result<()> {
    let text = format!("and {} more, which --json lists", units::count(rows as u64));
    if rows > 0 {
        page.line(Style::Faint, &text)?;
    }
    Ok(())
}

type Measured<'t, 'a, R> = (&'t Column<'a, R>, usize);

/// Drops optional columns until the names have what they need, or else `enough`.
/// Returns the width of the names.
fn share_out<R>(
    page_width: usize,
    labels: &mut Labels,
    columns: &mut Vec<Measured<R>>,
    title_width: usize,
    enough: usize,
) -> usize {
    let room_beside = |columns: &[Measured<R>]| {
        page_width.saturating_sub(columns.iter().map(|(_, width)| GUTTER + width).sum())
    };
    let essential = columns.iter().filter(|(column, _)| column.worth.is_none());
    let most = room_beside(&essential.copied().collect::<Vec<_>>()).max(MIN_NAME_WIDTH);
    let needed = labels.fit(most).max(title_width);
    while room_beside(columns) < needed.min(enough) {
        let worths = columns.iter().enumerate();
        let least = worths
            .filter_map(|(at, (column, _))| Some((column.worth?, at)))
            .min();
        let Some((_, at)) = least else { break };
        columns.remove(at);
    }
    let room = room_beside(columns).max(MIN_NAME_WIDTH);
    if room < needed {
        labels.fit(room).max(title_width)
    } else {
        needed
    }
}
