//! Splits rocprofv3's CSV rows. It puts quotes around a name but escapes nothing inside it, so a
//! row is split from both ends, and what remains in the middle is the name.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::ops::Range;
use std::path::PathBuf;

use crate::error::quoted;
use crate::table::respelt_whole;
use crate::{Error, InputFile, Stream};

const MAX_ROW_BYTES: usize = 1 << 20;
/// A marker's text may hold line ends.
const MAX_LINES: u64 = 64;

/// The titles of a header, in lower case.
pub(super) struct Titles(Vec<String>);

impl Titles {
    pub(super) fn of(head: &[u8]) -> Self {
        const MAX_COLUMNS: usize = 256;
        let line = head.split(|&it| it == b'\n').next().unwrap_or_default();
        let line = String::from_utf8_lossy(line);
        let title = |cell: &str| {
            cell.trim_matches(['"', ' ', '\r', '\u{feff}'])
                .to_lowercase()
        };
        Self(line.split(',').take(MAX_COLUMNS).map(title).collect())
    }

    pub(super) fn column(&self, title: &str) -> Column {
        Column(self.0.iter().position(|it| it == title))
    }

    pub(super) fn has(&self, titles: &[&str]) -> bool {
        titles.iter().all(|title| self.column(title).0.is_some())
    }
}

/// One that the file lacks has empty cells.
#[derive(Clone, Copy)]
pub(super) struct Column(Option<usize>);

pub(super) struct Rows {
    pub titles: Titles,
    /// Where the file breaks off, once that is reached.
    pub cut: Option<String>,
    path: PathBuf,
    reader: BufReader<Stream>,
    /// The column that may hold any text.
    free: usize,
    text: Vec<u8>,
    cells: Vec<Range<usize>>,
    /// Where the row starts, and where it ends.
    lines: Range<u64>,
}

impl Rows {
    pub(super) fn open(file: &mut InputFile) -> Result<Self, Error> {
        let mut rows = Self {
            titles: Titles(Vec::new()),
            cut: None,
            reader: BufReader::with_capacity(64 << 10, file.open()?),
            path: file.path().to_owned(),
            free: 0,
            text: Vec::new(),
            cells: Vec::new(),
            lines: 1..1,
        };
        rows.read_line()?;
        if rows.text.trim_ascii_end().contains(&b'\r') {
            return Err(rows.error("ends in a carriage return alone; save it with LF or CRLF"));
        }
        rows.titles = Titles::of(&rows.text);
        let free = ["kernel_name", "function", "name"].map(|it| rows.titles.column(it).0);
        rows.free = free.into_iter().flatten().next().unwrap_or(0);
        rows.cells = vec![0..0; rows.titles.0.len()];
        Ok(rows)
    }

    pub(super) fn error(&self, message: &str) -> Error {
        Error::new(&self.path, format!("line {} {message}", self.lines.start))
    }

    /// False if the file ends before the line does.
    fn read_line(&mut self) -> Result<bool, Error> {
        let room = (MAX_ROW_BYTES - self.text.len()) as u64;
        self.lines.end += 1;
        match (&mut self.reader)
            .take(room)
            .read_until(b'\n', &mut self.text)
        {
            Ok(_) if self.text.len() == MAX_ROW_BYTES => Err(self.error(&format!(
                "is longer than {} MiB; check what wrote it",
                MAX_ROW_BYTES >> 20
            ))),
            Ok(read) => Ok(read > 0 && self.text.ends_with(b"\n")),
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                self.note_cut();
                Ok(false)
            }
            Err(cause) => Err(self.error(&format!("cannot be read: {cause}; copy it again"))),
        }
    }

    fn note_cut(&mut self) {
        self.cut = Some(format!("line {}", self.lines.start));
    }

    /// Gives each row to `take`, whose error follows the line's number.
    pub(super) fn each(
        &mut self,
        mut take: impl FnMut(&Self) -> Result<(), String>,
    ) -> Result<(), Error> {
        let mut last_bytes = 0;
        while self.cut.is_none() {
            self.text.clear();
            self.lines.start = self.lines.end;
            let mut has_end = self.read_line()?;
            if (self.text.iter()).all(|&it| it == b',' || it.is_ascii_whitespace()) {
                match has_end {
                    true => continue,
                    false => break,
                }
            }
            let mut is_split = self.split().is_some();
            while !is_split && has_end && self.is_in_name() {
                has_end = self.read_line()?;
                is_split = self.split().is_some();
            }
            let before = std::mem::replace(&mut last_bytes, self.last_cell().len());
            if !has_end && (!is_split || self.cut.is_some() || self.may_be_cut(before)) {
                self.note_cut();
            } else if !is_split {
                return Err(self.error(&format!(
                    "does not have the header's {} cells; copy the file again, or mend it",
                    self.cells.len()
                )));
            } else {
                take(self).map_err(|message| self.error(&message))?;
            }
        }
        Ok(())
    }

    fn last_cell(&self) -> &[u8] {
        self.raw(Column(self.cells.len().checked_sub(1)))
    }

    /// rocprofv3 ends every line, but an editor may not. A cut number has lost digits.
    fn may_be_cut(&self, bytes_above: usize) -> bool {
        let cell = self.last_cell();
        !cell.ends_with(b"\"") && (cell.is_empty() || cell.len() < bytes_above)
    }

    /// Whether the text so far ends inside a marker's text, which alone may hold line ends.
    fn is_in_name(&self) -> bool {
        let Some((before, [b'"', name @ ..])) =
            (self.text).split_at_checked(self.cells[self.free].start)
        else {
            return false;
        };
        let closes = |it: &[u8]| {
            matches!(
                it,
                [b'"', b',', b'0'..=b'9', _] | [b'"', b',', b'"', b'0'..=b'9']
            )
        };
        self.lines.end - self.lines.start < MAX_LINES
            && memchr::memmem::find(before, b"MARKER").is_some()
            && !name.windows(4).any(closes)
    }

    fn split(&mut self) -> Option<()> {
        let text = self.text.trim_ascii_end();
        let (mut start, mut end) = (0, text.len());
        self.cells[self.free] = usize::MAX..usize::MAX;
        for cell in &mut self.cells[..self.free] {
            let length = match &text[start..] {
                [b'"', rest @ ..] => memchr::memchr(b'"', rest)? + 2,
                rest => memchr::memchr(b',', rest)?,
            };
            (text.get(start + length) == Some(&b',')).then_some(())?;
            (*cell, start) = (start..start + length, start + length + 1);
        }
        self.cells[self.free].start = start;
        for cell in self.cells[self.free + 1..].iter_mut().rev() {
            let comma = match &text[start..end] {
                [rest @ .., b'"'] => memchr::memrchr(b'"', rest)?.checked_sub(1)?,
                rest => rest.iter().rposition(|&it| it == b',')?,
            };
            (text[start + comma] == b',').then_some(())?;
            (*cell, end) = (start + comma + 1..end, start + comma);
        }
        self.cells[self.free].end = end;
        match &text[start..end] {
            [b'"', .., b'"'] => Some(()),
            name => (!name.starts_with(b"\"") && !name.contains(&b',')).then_some(()),
        }
    }

    fn raw(&self, column: Column) -> &[u8] {
        let cell = column
            .0
            .and_then(|it| self.text.get(self.cells[it].clone()));
        cell.unwrap_or_default()
    }

    pub(super) fn bytes(&self, column: Column) -> &[u8] {
        match self.raw(column) {
            [b'"', inside @ .., b'"'] => inside,
            cell => cell.trim_ascii(),
        }
    }

    /// Another program that saves the file doubles every quote in a name.
    pub(super) fn name(&self, column: Column) -> Cow<'_, [u8]> {
        let name = self.bytes(column);
        let name = str::from_utf8(name).map_or(name, |it| it.trim().as_bytes());
        let runs = || name.chunk_by(|a, b| a == b);
        let is_doubled =
            name.contains(&b'"') && runs().all(|it| it[0] != b'"' || it.len() % 2 == 0);
        let kept = |run: &[u8]| run.len() / if run[0] == b'"' { 2 } else { 1 };
        match is_doubled {
            true => runs().flat_map(|it| &it[..kept(it)]).copied().collect(),
            false => name.into(),
        }
    }

    /// `None` if the file lacks the column.
    pub(super) fn number<T: std::str::FromStr>(&self, column: Column) -> Result<Option<T>, String> {
        self.number_in(self.bytes(column), column)
    }

    /// As [`Rows::number`], from a part of the cell.
    pub(super) fn number_in<T: std::str::FromStr>(
        &self,
        part: &[u8],
        column: Column,
    ) -> Result<Option<T>, String> {
        let Some(index) = column.0 else {
            return Ok(None);
        };
        let respelt = |cell| respelt_whole(cell)?.to_string().parse().ok();
        let cell = str::from_utf8(part).ok();
        let number = cell.and_then(|it| it.parse().ok().or_else(|| respelt(it)));
        number.map(Some).ok_or_else(|| {
            let cell = quoted(&String::from_utf8_lossy(self.bytes(column)));
            let cure = match part.windows(2).any(|it| it.eq_ignore_ascii_case(b"e+")) {
                true => "a spreadsheet has rounded it, so give the file that rocprofv3 wrote",
                false => "copy the file again, or mend it",
            };
            format!("has {cell} as {}; {cure}", self.titles.0[index])
        })
    }
}
