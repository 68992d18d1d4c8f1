//! The output of AMD's rocprofv3: CSV files, JSON, and rocpd databases.
//!
//! A process's files share a prefix. All three formats fill a [`process::Builder`].

mod agents;
mod csv;
mod json;
mod process;
mod records;
mod rocpd;
mod rows;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::spans::{self, Part, Trace};
use crate::{Error, InputFile, Nodes, Reader, sqlite};

pub(crate) const READER: Reader = Reader {
    name: "rocprofv3",
    recognises: |head| Format::of(head).is_some(),
    open,
};

const HEAD_BYTES: u64 = 64 << 10;

/// Those that hold the most come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    Rocpd,
    Json,
    Csv(csv::Content),
}

impl Format {
    fn of(head: &[u8]) -> Option<Self> {
        if head.starts_with(sqlite::MAGIC) {
            // Its list of tables can lie anywhere, and no other reader takes a database.
            Some(Self::Rocpd)
        } else if crate::json::has_key(head, &[json::KEY]) {
            Some(Self::Json)
        } else {
            csv::Content::of(head).map(Self::Csv)
        }
    }
}

/// Whether it is a database in which none of rocpd's tables shows.
pub(crate) fn is_any_database(head: &[u8]) -> bool {
    head.starts_with(sqlite::MAGIC) && memchr::memmem::find(head, b"rocpd_").is_none()
}

/// The files with one prefix.
struct Files(Vec<(Format, InputFile)>);

fn open(files: Vec<InputFile>) -> Result<Box<dyn Nodes>, Error> {
    let mut by_prefix = BTreeMap::<_, Vec<_>>::new();
    for mut file in files {
        let format = Format::of(&file.head(HEAD_BYTES)?);
        let changed = || Error::new(file.path(), "it changed while it was read; try again");
        let format = format.ok_or_else(changed)?;
        let prefix = spans::in_natural_order(&prefix(file.path(), format));
        by_prefix.entry(prefix).or_default().push((format, file));
    }
    let parts = by_prefix.into_values().map(|mut files| {
        files.sort_by(|a, b| (a.0, a.1.path()).cmp(&(b.0, b.1.path())));
        files.dedup_by(|a, b| a.1.path() == b.1.path());
        Files(files)
    });
    spans::open(parts.collect())
}

/// CSV files that were renamed belong together if they share a folder.
fn prefix(path: &Path, format: Format) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.strip_suffix(".gz").unwrap_or(&name);
    let stem = stem.rsplit_once('.').map_or(stem, |(stem, _)| stem);
    let prefix = match format {
        Format::Csv(_) => csv::prefix(stem),
        _ => stem.strip_suffix("_results").unwrap_or(stem),
    };
    path.with_file_name(format!("{prefix}_"))
}

impl Part for Files {
    const IF_EMPTY: &str = "give the files of a trace, such as rocprofv3 --kernel-trace writes: \
                            statistics, agents and counters without times are not enough";

    /// The same records may have been written in several formats, of which one is read.
    fn read(&mut self) -> Result<Vec<Trace>, Error> {
        match &mut self.0[0] {
            (Format::Rocpd, file) => rocpd::read(file),
            (Format::Json, file) => json::read(file),
            (Format::Csv(_), _) => {
                let tables = self.0.iter_mut().filter_map(|(format, file)| match format {
                    Format::Csv(content) => Some((*content, file)),
                    _ => None,
                });
                csv::read(tables.collect())
            }
        }
    }
}
