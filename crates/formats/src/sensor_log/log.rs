//! Reads one sensor log into series of readings.

use std::ops::Range;
use std::path::{Path, PathBuf};

use ergscope_model::Warning;

use super::MAX_SERIES;
use super::clock;
use super::columns::{self, Column, Columns, Part};
use super::series::Series;
use super::subjects::Subjects;
use crate::intervals::union;
use crate::table::{Row, Title};
use crate::{Error, Table};

/// GPUs or metrics in one log, those that are of no use included.
const MAX_SUBJECTS: usize = 1024;

pub(super) struct Log {
    pub path: PathBuf,
    pub series: Vec<Series>,
    pub span_ns: Range<u64>,
    /// The time zone that its dates were taken to be in.
    pub assumed_zone: Option<String>,
    pub damage: Option<Warning>,
}

/// The series of each subject, while a log is read.
struct Collection {
    columns: Columns,
    subjects: Vec<(Title, Vec<(Column, Series)>)>,
    with_values: usize,
}

impl Log {
    /// The run began at `near_ns` on the epoch, if that is known. Readings are kept if their time
    /// `is_wanted`.
    pub(super) fn read(
        mut table: Table,
        near_ns: Option<u64>,
        is_wanted: impl Fn(u64) -> bool,
    ) -> Result<Self, Error> {
        table.expect_rows("readings")?;
        let mut subjects = Subjects::new(&table);
        subjects.check_meters(&table)?;
        let mut columns = Columns::new(&table, subjects.are_gpus());
        let unlabelled = columns.with_values(&table, &Title::new(""))?;
        let has_labels = table.sample().any(|row| !subjects.label(row).is_empty());
        if !has_labels && !unlabelled.iter().any(|column| column.role.gives_joules()) {
            return Err(columns::no_unit(&table, table.titles()));
        }
        let mut times = clock::times(&table, near_ns)?;
        let mut collection = Collection {
            columns,
            subjects: Vec::new(),
            with_values: 0,
        };
        let (mut row, mut unwanted_ns) = (Row::default(), None);
        while table.read(&mut row)? {
            match times.ns(&row) {
                Ok(ns) if !is_wanted(ns) => unwanted_ns = Some(union(unwanted_ns, &(ns..ns))),
                Ok(time_ns) => collection.take(&mut table, &row, &mut subjects, time_ns)?,
                Err(why) => table.reject(&row, times.column(), why)?,
            }
        }

        let series = collection.finish(&table, subjects)?;
        let measured = series.iter().filter(|series| series.role.gives_joules());
        let span_ns = measured
            .filter_map(|series| series.span_ns.as_ref())
            .fold(unwanted_ns, |all, span| Some(union(all, span)));
        Ok(Self {
            path: table.path().to_owned(),
            span_ns: span_ns.ok_or_else(|| table.has_no("readings"))?,
            series,
            assumed_zone: times.assumed_zone(),
            damage: table.damage(),
        })
    }
}

impl Collection {
    fn take(
        &mut self,
        table: &mut Table,
        row: &Row,
        subjects: &mut Subjects,
        time_ns: u64,
    ) -> Result<(), Error> {
        subjects.check_host(table, row)?;
        let Some(place) = subjects.of(row) else {
            table.note_row(row, "names no device");
            return Ok(());
        };
        if place == MAX_SUBJECTS {
            return Err(table.error(format!(
                "its rows are of over {MAX_SUBJECTS} devices or metrics; keep those that matter"
            )));
        } else if place == self.subjects.len() {
            let label = Title::new(&subjects.label(row));
            let columns = self.columns.with_values(table, &label)?;
            check_series(table.path(), columns.len())?;
            let with_series = |column| {
                let series = Series::new(table, &column);
                (column, series)
            };
            let columns = columns.into_iter().map(with_series).collect();
            self.subjects.push((label, columns));
        }
        for (column, series) in &mut self.subjects[place].1 {
            let was_empty = series.span_ns.is_none();
            series.take(table, row, column, time_ns)?;
            self.with_values += usize::from(was_empty && series.span_ns.is_some());
        }
        check_series(table.path(), self.with_values)
    }

    fn finish(self, table: &Table, subjects: Subjects) -> Result<Vec<Series>, Error> {
        let mut columns = self.subjects.iter().flat_map(|(_, columns)| columns);
        if !self.subjects.is_empty() && !columns.any(|(column, _)| column.role.gives_joules()) {
            let labels = self.subjects.iter().map(|(label, _)| label);
            return Err(columns::no_unit(table, labels.chain(table.titles())));
        }
        let mut all = Vec::new();
        for (identity, (_, columns)) in subjects.finish().into_iter().zip(self.subjects) {
            for (column, mut series) in columns {
                if column.part == Part::Gpu {
                    series.identity = identity.clone();
                }
                series.identity.number = column.number.or(series.identity.number);
                series.check(table)?;
                all.push(series);
            }
        }
        Ok(all)
    }
}

pub(super) fn check_series(path: &Path, count: usize) -> Result<(), Error> {
    if count <= MAX_SERIES {
        return Ok(());
    }
    let message = format!(
        "the logs hold over {MAX_SERIES} series of values; keep the columns and devices that matter"
    );
    Err(Error::new(path, message))
}
