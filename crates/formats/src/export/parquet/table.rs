//! One Parquet file, written row by row in bounded memory.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::PathBuf;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

/// A row group ends at either.
const GROUP_ROWS: usize = 1 << 17;
const GROUP_TEXT_BYTES: usize = 32 << 20;

/// What a column holds. Spark has no unsigned numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Integer,
    Real,
    Text,
    Flag,
}

/// A table's name and columns.
pub struct Layout {
    pub name: &'static str,
    pub columns: &'static [(&'static str, Type)],
}

/// A value of one of those types. Any may be null.
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// Clones share its bytes.
    Shared(&'a ByteArray),
    Text(&'a str),
    Flag(bool),
}

impl From<u64> for Cell<'_> {
    fn from(value: u64) -> Self {
        Self::Integer(value as i64)
    }
}

impl From<u32> for Cell<'_> {
    fn from(value: u32) -> Self {
        Self::Integer(value.into())
    }
}

impl From<usize> for Cell<'_> {
    fn from(value: usize) -> Self {
        Self::Integer(value as i64)
    }
}

impl From<f64> for Cell<'_> {
    fn from(value: f64) -> Self {
        Self::Real(value)
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}

/// Only the list of its type is used.
#[derive(Default)]
struct Column {
    /// 0 for a null.
    levels: Vec<i16>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    texts: Vec<ByteArray>,
    flags: Vec<bool>,
}

pub struct Table {
    layout: &'static Layout,
    path: PathBuf,
    file: Option<SerializedFileWriter<BufWriter<File>>>,
    columns: Vec<Column>,
    rows: usize,
    text_bytes: usize,
}

impl Table {
    /// The file and its folders are made once there are rows.
    pub fn new(layout: &'static Layout, path: PathBuf) -> Self {
        Self {
            layout,
            path,
            file: None,
            columns: layout.columns.iter().map(|_| Column::default()).collect(),
            rows: 0,
            text_bytes: 0,
        }
    }

    pub fn push(&mut self, row: &[Cell<'_>]) -> io::Result<()> {
        debug_assert_eq!(row.len(), self.columns.len());
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.levels.push((!matches!(cell, Cell::Null)).into());
            match *cell {
                Cell::Null => {}
                Cell::Integer(value) => column.integers.push(value),
                Cell::Real(value) => column.reals.push(value),
                Cell::Shared(text) => column.texts.push(text.clone()),
                Cell::Flag(value) => column.flags.push(value),
                Cell::Text(text) => {
                    self.text_bytes += text.len();
                    column.texts.push(text.into());
                }
            }
        }
        self.rows += 1;
        if self.rows == GROUP_ROWS || self.text_bytes > GROUP_TEXT_BYTES {
            self.end_group()?;
        }
        Ok(())
    }

    /// Without rows there is no file, unless it is wanted for its schema.
    pub fn finish(mut self, even_if_empty: bool) -> io::Result<()> {
        if self.rows > 0 || even_if_empty {
            self.end_group()?;
        }
        match self.file {
            Some(file) => file.into_inner()?.into_inner()?.sync_data(),
            None => Ok(()),
        }
    }

    fn create(&self) -> io::Result<SerializedFileWriter<BufWriter<File>>> {
        let mut properties = WriterProperties::builder()
            .set_writer_version(WriterVersion::PARQUET_1_0)
            .set_created_by(format!("ergscope version {}", env!("CARGO_PKG_VERSION")))
            .set_compression(Compression::SNAPPY);
        let mut fields = String::new();
        for &(name, kind) in self.layout.columns {
            fields += &match kind {
                Type::Integer => format!("optional int64 {name};"),
                Type::Real => format!("optional double {name};"),
                Type::Text => format!("optional binary {name} (STRING);"),
                Type::Flag => format!("optional boolean {name};"),
            };
            if name.ends_with("_ns") {
                properties = properties
                    .set_column_dictionary_enabled(name.into(), false)
                    .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
            }
        }
        let schema = parse_message_type(&format!("message {} {{{fields}}}", self.layout.name))?;
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let out = BufWriter::new(File::create_new(&self.path)?);
        let (schema, properties) = (Arc::new(schema), Arc::new(properties.build()));
        Ok(SerializedFileWriter::new(out, schema, properties)?)
    }

    fn end_group(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(|| self.create(), Ok)?;
        let file = self.file.insert(file);
        if self.rows == 0 {
            return Ok(());
        }
        let mut group = file.next_row_group()?;
        let mut columns = self.columns.iter_mut().map(std::mem::take);
        while let Some((mut writer, column)) = group.next_column()?.zip(columns.next()) {
            let levels = Some(&column.levels[..]);
            match writer.untyped() {
                ColumnWriter::Int64ColumnWriter(it) => {
                    it.write_batch(&column.integers, levels, None)
                }
                ColumnWriter::DoubleColumnWriter(it) => it.write_batch(&column.reals, levels, None),
                ColumnWriter::BoolColumnWriter(it) => it.write_batch(&column.flags, levels, None),
                ColumnWriter::ByteArrayColumnWriter(it) => {
                    it.write_batch(&column.texts, levels, None)
                }
                _ => unreachable!("no layout has another type"),
            }?;
            writer.close()?;
        }
        group.close()?;
        (self.rows, self.text_bytes) = (0, 0);
        Ok(())
    }
}
