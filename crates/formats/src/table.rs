//! CSV files as programs, people and spreadsheets save them.
//!
//! A [`Table`] is read once, row by row, so it may be a pipe. Its first rows are kept as a
//! sample, from which [`Numbers`] and [`Times`] learn how a column is written.

mod date;
mod faults;
mod header;
mod number;
mod numbers;
mod row;
mod text;
pub(crate) mod time;
mod title;

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(crate) use number::{NoNumber, is_missing, respelt_whole};
pub(crate) use numbers::Numbers;
pub(crate) use row::Row;
pub(crate) use time::Times;
pub(crate) use title::{Dimension, Scale, Title};

use crate::Error;
use crate::error::quoted;
use crate::file::{InputFile, Stream, peek};
use header::MAX_COLUMNS;
use text::{MAX_ROW_BYTES, Tidy};

const SAMPLE_ROWS: usize = 1000;
const SAMPLE_BYTES: usize = 1 << 20;

type IsHeader = fn(&[Title]) -> bool;

/// A CSV file whose header has been read.
pub struct Table {
    path: PathBuf,
    reader: Box<csv::Reader<Tidy>>,
    separator: u8,
    is_header: IsHeader,
    titles: Vec<Title>,
    header_lines: u64,
    sample: VecDeque<Row>,
    /// How many rows of `sample` have been read.
    replayed: usize,
    /// The decimal mark that the sample proves.
    mark: Option<number::Mark>,
    /// How many rows had something wrong, and what the first had.
    faults: Option<(u64, String)>,
}

fn reader(stream: Stream, separator: u8) -> csv::Reader<Tidy> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(Tidy::new(stream, separator))
}

impl Table {
    pub(crate) fn open(mut file: InputFile, is_header: IsHeader) -> Result<Self, Error> {
        let path = &file.path().to_owned();
        let failed = |cause| Error::reading(path, &cause);
        let text = text::open(&mut file).and_then(|text| peek(text, MAX_ROW_BYTES));
        let (head, mut text) = text.map_err(failed)?;
        let header = header::find(&head, is_header)
            .ok_or_else(|| Error::new(path, "it is empty; check what wrote it"))?;
        let mut titles = header.titles;
        if titles.len() > MAX_COLUMNS {
            let message = format!("it has over {MAX_COLUMNS} columns; keep those that matter");
            return Err(Error::new(path, message));
        }
        while titles.pop_if(|title| title.text.is_empty()).is_some() {}
        io::copy(
            &mut text.by_ref().take(header.bytes as u64),
            &mut io::sink(),
        )
        .map_err(failed)?;
        let mut table = Self {
            path: path.to_owned(),
            reader: Box::new(reader(text, header.separator)),
            separator: header.separator,
            is_header,
            titles,
            header_lines: header.lines,
            sample: VecDeque::new(),
            replayed: 0,
            mark: None,
            faults: None,
        };
        table.take_sample()?;
        Ok(table)
    }

    fn take_sample(&mut self) -> Result<(), Error> {
        let (mut row, mut bytes) = (Row::default(), 0);
        while self.sample.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES && self.read_on(&mut row)? {
            bytes += row.bytes() + row.width();
            self.sample.push_back(row.clone());
        }
        let is_of_units = |row: &Row| {
            let has_digits = row
                .cells()
                .any(|cell| cell.contains(|c: char| c.is_ascii_digit()));
            !has_digits
                && (row.cells().any(|cell| Title::new(cell).is_only_a_unit())
                    || row.cells().all(is_missing))
        };
        if self.sample.front().is_some_and(is_of_units)
            && let Some(units) = self.sample.pop_front()
        {
            for (title, unit) in self.titles.iter_mut().zip(units.cells()) {
                let unit = Title::new(unit);
                if unit.is_only_a_unit() && !title.words.ends_with(&unit.words) {
                    title.words.extend(unit.words);
                }
            }
        }
        self.mark = numbers::proven_mark(self.sample.iter().flat_map(Row::cells));
        Ok(())
    }

    /// The next row of the file that is not blank, a comment or the header again.
    fn read_on(&mut self, row: &mut Row) -> Result<bool, Error> {
        loop {
            let found = row
                .read(&mut self.reader)
                .map_err(|error| match error.kind() {
                    csv::ErrorKind::Io(cause) => Error::reading(&self.path, cause),
                    _ => self.error(error.to_string()),
                })?;
            if !found {
                return Ok(false);
            }
            row.line += self.header_lines;
            let is_comment = row.width() != self.titles.len()
                && (row.cell(0).starts_with('#') || row.cell(0).starts_with("```"));
            let mut titles = self.titles.iter().enumerate();
            let is_repeat = titles.all(|(column, title)| title.text == row.cell(column));
            let is_blank_or_rule = row
                .cells()
                .all(|cell| cell.trim_matches(['-', '=', ':']).is_empty());
            if !is_blank_or_rule && !is_comment && !is_repeat {
                return Ok(true);
            }
        }
    }

    /// Reads the next row that has all its cells. False at the end.
    pub(crate) fn read(&mut self, row: &mut Row) -> Result<bool, Error> {
        loop {
            if let Some(sampled) = self.sample.get(self.replayed) {
                row.clone_from(sampled);
                self.replayed += 1;
            } else if !self.read_on(row)? {
                return Ok(false);
            }
            let (line, width) = (row.line, self.titles.len());
            let text = self.reader.get_ref();
            let is_in_quotes = row.is_unfinished && text.is_in_quotes();
            if is_in_quotes && row.cells().any(|cell| cell.contains('\n')) {
                let opened = row.cells().last().unwrap_or_default();
                return Err(self.error(format!(
                    "the quote before {} is never closed; close it",
                    quoted(opened)
                )));
            } else if row.cells().skip(width).any(|cell| !cell.is_empty()) {
                self.refuse_other_header(row)?;
                return Err(self.error(format!(
                    "line {line} has {} cells, but the header has {width}; put quotes around \
                     names and numbers that hold a {:?}",
                    row.width(),
                    char::from(self.separator)
                )));
            } else if is_in_quotes || row.is_unfinished && (text.is_cut || row.width() < width) {
                self.note_cut(row);
            } else if row.width() < width {
                self.refuse_other_header(row)?;
                self.note(|| format!("line {line} has only {} of {width} cells", row.width()));
            } else {
                return Ok(true);
            }
        }
    }

    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::new(&self.path, message)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string()
    }

    pub(crate) fn titles(&self) -> &[Title] {
        &self.titles
    }

    /// The first column with one of these names, the first name being the best.
    pub(crate) fn column(&self, names: &[&str]) -> Option<usize> {
        let named = |name: &&str| self.titles.iter().position(|title| title.is(&[name]));
        names.iter().find_map(named)
    }

    /// The first rows.
    pub(crate) fn sample(&self) -> impl Iterator<Item = &Row> + Clone {
        self.sample
            .iter()
            .filter(|row| row.width() >= self.titles.len())
    }

    pub(crate) fn header_in_words(&self) -> String {
        const MAX_LISTED: usize = 6;
        let mut titles: Vec<_> = self
            .titles
            .iter()
            .take(MAX_LISTED)
            .map(Title::quoted)
            .collect();
        titles.extend((self.titles.len() > MAX_LISTED).then(|| "…".to_owned()));
        format!("line {} has {}", self.header_lines, titles.join(", "))
    }
}

/// The number in a cell such as `3`, `3.0`, `GPU 3` or `cuda:3`.
pub(crate) fn index_in(cell: &str) -> Option<u32> {
    let is_label = |c: char| c.is_ascii_alphabetic() || matches!(c, ' ' | ':' | '-' | '_' | '[');
    let number = cell.trim_start_matches(is_label).trim_end_matches(']');
    let is_short = cell.len() - number.len() <= "device ".len();
    number
        .trim_end_matches(".0")
        .parse()
        .ok()
        .filter(|&number| number < u32::MAX)
        .filter(|_| is_short && !cell.starts_with('-'))
}
