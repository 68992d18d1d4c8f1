//! Writes an analysis as one JSON object, row by row. The fields are in [`schema`].

mod counters;
mod energy;
mod gpu;
mod layout;
mod mpi;
mod run;
mod samples;
mod schema;
pub(crate) mod source;
mod waits;

use std::io::{self, Write};

use ergscope_analysis::Analysis;
use serde::Serialize;

pub(crate) use energy::{Derived, Energy};
pub(crate) use mpi::{MpiFunction, mpi_functions, mpi_seconds};
pub(crate) use schema::Totals;
pub(crate) use waits::wait_kind;

use crate::names::Names;
use crate::rates::RowRates;

pub(crate) fn write(analysis: &Analysis, out: &mut impl Write) -> io::Result<()> {
    let paths = analysis.tree.iter().map(|path| &path.row);
    let names = Names::of(analysis.regions.iter().chain(paths));
    let lookups = schema::Lookups {
        names: &names,
        rates: RowRates::new(analysis),
        counters: counters::Counters::new(analysis, &names),
        lacks: analysis.run.lacks,
        untimed_visits: &analysis.untimed_visits,
    };
    write_rows(&schema::report(analysis, &lookups), out)
}

pub(crate) fn write_rows(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    let layout = layout::RowPerLine::default();
    value.serialize(&mut serde_json::Serializer::with_formatter(
        &mut *out, layout,
    ))?;
    writeln!(out)
}
