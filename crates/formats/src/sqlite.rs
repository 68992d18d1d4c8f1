//! Scans the tables of an SQLite file.
//!
//! Only the pages of tables are read and no SQL is run. Unlike the C library, this gives the rows
//! that a cut-off file still holds, and names the page of any damage.

mod record;
mod schema;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

pub(crate) use record::Cell;
use record::varint;

use crate::{Error, InputFile};

pub(crate) const MAGIC: &[u8] = b"SQLite format 3\0";
const HEADER_BYTES: usize = 100;
const MAX_ROW_BYTES: u64 = 64 << 20;
/// Of a file that has to be unpacked first.
const MAX_COPIED_BYTES: u64 = 64 << 30;
const INTERIOR: u8 = 5;
const LEAF: u8 = 13;

pub(crate) struct Table {
    pub name: String,
    root: u32,
    columns: Vec<String>,
}

pub(crate) struct Database {
    path: PathBuf,
    file: File,
    bytes: u64,
    page_bytes: usize,
    /// Of each page.
    usable_bytes: usize,
    /// As the header states them; the file may hold fewer.
    pages: u64,
}

/// Why a page or a row is of no use.
enum Fault {
    /// It lies past the end of the file.
    Missing,
    Malformed,
    Other(String),
}

impl Database {
    pub(crate) fn open(input: &mut InputFile) -> Result<Self, Error> {
        let path = input.path().to_owned();
        let mut log = path.clone().into_os_string();
        log.push("-wal");
        if Path::new(&log).metadata().is_ok_and(|log| log.len() > 0) {
            let message = format!(
                "some of its rows are still in {log:?}; once nothing writes to it, run \
                 `pragma wal_checkpoint(truncate)` on it in sqlite3"
            );
            return Err(Error::new(&path, message));
        }
        let stream = input.open()?;
        let file = match input.is_plain() {
            true => File::open(&path),
            false => copy(stream),
        };
        let (failed, mut header) = (|cause| Error::reading(&path, &cause), [0; HEADER_BYTES]);
        let file = file.map_err(failed)?;
        let bytes = file.metadata().map_err(failed)?.len();
        let is_whole = file.read_exact_at(&mut header, 0).is_ok();
        let page_bytes = match number::<2>(&header, 16) {
            Some(1) => 1 << 16,
            size => size.unwrap_or(0),
        };
        let usable_bytes = page_bytes.saturating_sub(header[20].into());
        if !is_whole || !page_bytes.is_power_of_two() || usable_bytes < 480 {
            let message = "its header (bytes 0 to 99) is cut short or damaged; copy it again";
            return Err(Error::new(&path, message));
        } else if number::<4>(&header, 56) > Some(1) {
            return Err(Error::new(
                &path,
                "its text is UTF-16; dump it into a new database",
            ));
        }
        // Old writers leave the count stale, which shows in these two fields.
        let stated = number::<4>(&header, 28).filter(|_| header[24..28] == header[92..96]);
        Ok(Self {
            pages: stated.map_or(bytes.div_ceil(page_bytes as u64), |pages| pages as u64),
            path,
            file,
            bytes,
            page_bytes,
            usable_bytes,
        })
    }

    /// Where the file breaks off, if it does.
    pub(crate) fn cut(&self) -> Option<String> {
        let whole = self.pages * self.page_bytes as u64;
        (self.bytes < whole).then(|| format!("byte {} of {whole}", self.bytes))
    }

    pub(crate) fn tables(&self) -> Result<Vec<Table>, Error> {
        let columns = ["type", "name", "tbl_name", "rootpage", "sql"];
        let schema = Table {
            name: "sqlite_schema".into(),
            root: 1,
            columns: columns.map(String::from).into(),
        };
        let mut tables = Vec::new();
        self.scan(&schema, columns, |[kind, name, _, root, sql]| {
            let root = root.count().filter(|_| kind.bytes() == b"table");
            tables.extend(root.map(|root| Table {
                name: name.text(),
                root,
                columns: schema::columns(&sql.text()),
            }));
            Ok(())
        })?;
        Ok(tables)
    }

    /// Gives these columns of each row, in the order of `id`. One that the table lacks is null.
    pub(crate) fn scan<const N: usize>(
        &self,
        table: &Table,
        columns: [&str; N],
        mut each: impl FnMut([Cell<'_>; N]) -> Result<(), String>,
    ) -> Result<(), Error> {
        let place = |name: &str| {
            table
                .columns
                .iter()
                .position(|it| it.eq_ignore_ascii_case(name))
        };
        let places = columns.map(place);
        let mut take = |id: u64, payload: &[u8]| {
            let mut cells = record::pick(payload, places).ok_or(Fault::Malformed)?;
            // An integer primary key is stored only as the row's number.
            for (cell, _) in cells.iter_mut().zip(columns).filter(|it| it.1 == "id") {
                *cell = cell.or(Cell::Integer(id as i64));
            }
            each(cells).map_err(|message| Fault::Other(format!("row {id} {message}")))
        };
        let mut scan = Scan {
            database: self,
            waiting: vec![table.root],
            seen: FxHashSet::default(),
        };
        while let Some(page) = scan.waiting.pop() {
            let message = match scan.visit(page, &mut take) {
                Ok(()) | Err(Fault::Missing) => continue,
                Err(Fault::Malformed) => "the page is damaged; copy the file again".to_owned(),
                Err(Fault::Other(message)) => message,
            };
            let byte = u64::from(page.saturating_sub(1)) * self.page_bytes as u64;
            let place = format!(
                "at page {page} (byte {byte}), in the table {:?}",
                table.name
            );
            return Err(Error::new(&self.path, format!("{place}, {message}")));
        }
        Ok(())
    }
}

/// One walk over a table's tree.
struct Scan<'a> {
    database: &'a Database,
    waiting: Vec<u32>,
    /// A damaged tree may lead in a circle.
    seen: FxHashSet<u32>,
}

impl Scan<'_> {
    fn read(&mut self, number: u32) -> Result<Vec<u8>, Fault> {
        let database = self.database;
        if !(1..=database.pages).contains(&number.into()) || !self.seen.insert(number) {
            return Err(Fault::Malformed);
        }
        let mut page = vec![0; database.usable_bytes];
        let offset = u64::from(number - 1) * database.page_bytes as u64;
        match database.file.read_exact_at(&mut page, offset) {
            Ok(()) => Ok(page),
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Err(Fault::Missing),
            Err(cause) => Err(Fault::Other(cause.to_string())),
        }
    }

    fn visit(
        &mut self,
        page_number: u32,
        take: &mut impl FnMut(u64, &[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let page = self.read(page_number)?;
        let start = if page_number == 1 { HEADER_BYTES } else { 0 };
        let short = |at| number::<2>(&page, at).ok_or(Fault::Malformed);
        let child = |at| Ok(number::<4>(&page, at).ok_or(Fault::Malformed)? as u32);
        let cells = 0..short(start + 3)?;
        match page[start] {
            INTERIOR => {
                self.waiting.push(child(start + 8)?);
                for cell in cells.rev() {
                    self.waiting.push(child(short(start + 12 + 2 * cell)?)?);
                }
            }
            LEAF => {
                for cell in cells {
                    let cell = page.get(short(start + 8 + 2 * cell)?..);
                    self.row(cell.ok_or(Fault::Malformed)?, take)?;
                }
            }
            _ => return Err(Fault::Malformed),
        }
        Ok(())
    }

    fn row(
        &mut self,
        mut cell: &[u8],
        take: &mut impl FnMut(u64, &[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let length = varint(&mut cell).filter(|&length| length <= MAX_ROW_BYTES);
        let (length, id) = length.zip(varint(&mut cell)).ok_or(Fault::Malformed)?;
        let (length, usable) = (length as usize, self.database.usable_bytes);
        // How much of a long row stays on its page is fixed by the file format.
        let (most, least) = (usable - 35, (usable - 12) * 32 / 255 - 23);
        if length <= most {
            return take(id, cell.get(..length).ok_or(Fault::Malformed)?);
        }
        let local = Some(least + (length - least) % (usable - 4)).filter(|&it| it <= most);
        let local = local.unwrap_or(least);
        let mut next = number::<4>(cell, local).ok_or(Fault::Malformed)?;
        let mut payload = cell[..local].to_vec();
        while payload.len() < length {
            let page = self.read(next as u32)?;
            next = number::<4>(&page, 0).unwrap_or(0);
            payload.extend(&page[4..]);
        }
        take(id, &payload[..length])
    }
}

fn number<const BYTES: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let bytes = bytes.get(at..at + BYTES)?.iter();
    Some(bytes.fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

/// Pages are read in any order, which a pipe or a gzip file does not allow.
fn copy(stream: impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    match io::copy(&mut stream.take(MAX_COPIED_BYTES), &mut file) {
        Ok(MAX_COPIED_BYTES) => Err(io::Error::other(format!(
            "it holds over {} GiB; unpack it to a file first",
            MAX_COPIED_BYTES >> 30
        ))),
        Err(cause) if cause.kind() != ErrorKind::UnexpectedEof => Err(cause),
        _ => Ok(file),
    }
}
