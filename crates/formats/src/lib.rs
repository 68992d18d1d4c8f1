//! Reads other tools' files into ergscope's model and [writes](export) them, a module for each format.
//!
//! [`Reader::recognise`] tells a profiler's file by its content, and the reader opens such files
//! as the [`Nodes`] of one run, each a [`Recording`]. Any other file is a table, for
//! [`Input::open`]: [`Intervals`] is a [`Source`](ergscope_model::Source) made of tables of regions
//! or kernels, and [`Joined`] adds power and energy logs to any source.

pub mod cali;
mod caliper;
mod chrome;
mod collectives;
mod cube;
mod error;
pub mod export;
mod file;
mod intervals;
mod json;
mod limits;
mod names;
mod otf2;
mod packed;
mod readers;
mod recording;
mod rocprof;
mod sensor_log;
mod spans;
mod sqlite;
mod sub_paths;
mod table;
mod totals;

use std::path::Path;

pub use error::Error;
pub use file::{InputFile, Stream};
pub use intervals::Intervals;
pub use readers::{Nodes, Reader};
pub use recording::Recording;
pub use sensor_log::{Joined, Span};
pub use table::Table;

/// A file that is open, and whose header has been read.
pub enum Input {
    /// Regions or kernels, or their names, for [`Intervals::read`].
    Intervals(Table),
    /// Power or energy over time, for [`Joined::new`].
    SensorLog(Table),
}

/// The extensions of exports that have no reader.
const WRITTEN_ONLY: [&str; 3] = ["pftrace", "perfetto-trace", "folded"];

impl Input {
    /// Opens a file or a pipe, gzipped or not. Either is read only once.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::of(InputFile::new(path))
    }

    /// As [`Input::open`], for a file whose head may have been seen.
    pub fn of(file: InputFile) -> Result<Self, Error> {
        let is_header = |titles: &_| intervals::is_header(titles) || sensor_log::is_header(titles);
        let table = Table::open(file, is_header)?;
        let (cause, cure) = match table.titles() {
            titles if intervals::is_header(titles) => return Ok(Self::Intervals(table)),
            titles if sensor_log::has_time(titles) => return Ok(Self::SensorLog(table)),
            titles if sensor_log::lacks_only_time(titles) => (
                "it has no time column",
                "add time_ns or time_s, or timestamp to nvidia-smi's --query-gpu, or --watch to \
                 amd-smi",
            ),
            _ if (table.path().extension())
                .is_some_and(|it| WRITTEN_ONLY.iter().any(|end| it == *end)) =>
            {
                return Err(table.error(
                    "this format is written, but not read; give the run itself, or export it to \
                     otf2 or chrome",
                ));
            }
            titles if titles.iter().any(table::Title::is_data) => (
                "it has no header",
                "add one such as name,start_ns,end_ns or time_ns,power_w, or take noheader out \
                 of nvidia-smi's --format",
            ),
            _ => (
                "it is no OTF2, Caliper, Cube, Chrome or rocprofv3 file, and neither a run \
                 folder nor a table with known columns",
                "intervals need the header name,start_ns,end_ns, and a sensor log one like \
                 time_ns,power_w",
            ),
        };
        Err(table.error(format!("{cause} ({}); {cure}", table.header_in_words())))
    }

    /// For a file that is meant to be a sensor log.
    pub fn into_log(self) -> Result<Table, Error> {
        match self {
            Self::SensorLog(table) => Ok(table),
            Self::Intervals(table) => {
                Err(table.error("it holds intervals, not readings; give it without --sensor"))
            }
        }
    }
}
