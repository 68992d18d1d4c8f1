//! Sums records by rank and path in every column that may be of use, and then chooses the columns.

mod chooser;
mod figures;
mod rows;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ergscope_model::{Kind, PathId, Warning};

use super::columns::{Column, Quantity, Statistic};
use super::{Globals, world_size};
use crate::limits::label;
use crate::totals::{CallTree, Process, Totals, UNREAD};
use chooser::Chooser;
use figures::Figures;
use rows::{Row, Rows};

const MAX_COLUMNS: usize = 256;

#[derive(Default)]
pub(super) struct Table {
    columns: Vec<Sums>,
    /// The titles of the numbers that are not kept.
    pub unread: BTreeSet<String>,
    rows: Rows,
}

struct Sums {
    column: Column,
    /// By row; NaN where no record had a value.
    values: Vec<f64>,
    are_values_whole: bool,
    /// Whether its values are as they were measured, and no sums.
    is_raw: bool,
}

impl Sums {
    #[inline]
    fn add(&mut self, row: usize, value: f64) {
        self.are_values_whole = self.are_values_whole && value.fract() == 0.0;
        match self.values.get_mut(row) {
            Some(sum) if sum.is_nan() => *sum = value,
            Some(sum) => *sum += value,
            None => {
                self.values.resize(row, f64::NAN);
                self.values.push(value);
            }
        }
    }
}

/// Where a record's values go.
pub(super) struct Place<'a> {
    pub rank: Option<u32>,
    pub path: PathId,
    /// The GPU work that the path launched.
    pub work: Option<(Kind, &'a str)>,
    /// Whether the record is of one visit's end, or of one piece of GPU work.
    pub is_visit: bool,
}

impl Table {
    /// Its index, unless there are too many.
    pub(super) fn add_column(&mut self, column: Column) -> Option<usize> {
        let known = self.columns.iter().position(|it| it.column == column);
        if known.is_some() || self.columns.len() == MAX_COLUMNS {
            return known;
        }
        self.columns.push(Sums {
            is_raw: column.title == column.measurement && column.quantity != Quantity::Snapshots,
            column,
            values: Vec::new(),
            are_values_whole: true,
        });
        Some(self.columns.len() - 1)
    }

    /// Whether it has statistics over ranks, as a spot profile has.
    pub(super) fn is_of_spot(&self) -> bool {
        (self.columns.iter()).any(|it| it.column.statistic != Statistic::Sum)
    }

    pub(super) fn names_ranks(&self) -> bool {
        self.rows.ranks().next().is_some()
    }

    /// The titles of the numbers that a trace has no place for.
    pub(super) fn unread_in_trace(&self) -> impl Iterator<Item = &str> {
        let columns = self.columns.iter().map(|it| &it.column);
        let columns =
            columns.filter(|it| matches!(it.quantity, Quantity::Counter | Quantity::Joules));
        self.unread
            .iter()
            .chain(columns.map(|it| &it.title))
            .map(String::as_str)
    }

    /// Whether these values are as they were measured, and no sums.
    pub(super) fn is_raw(&self, values: &[(usize, f64)]) -> bool {
        values.iter().all(|&(index, _)| self.columns[index].is_raw)
    }

    /// Takes a record's values, each with the index of its column.
    pub(super) fn add(
        &mut self,
        place: Place,
        values: &[(usize, f64)],
        tree: &mut CallTree,
    ) -> Result<(), String> {
        let host = self.rows.place(place.rank, place.path);
        self.rows.list[host].records += u64::from(place.work.is_none());
        let mut gpu = None;
        for &(index, value) in values {
            let Sums { column, is_raw, .. } = &self.columns[index];
            if !value.is_finite() || value < 0.0 && column.quantity == Quantity::HostTime {
                return Err(format!("{} is {value}", column.title));
            }
            let row = match column.quantity {
                Quantity::GpuTime | Quantity::GpuCalls | Quantity::GpuBytes => {
                    let unnamed = !column.is_inclusive && column.quantity == Quantity::GpuTime;
                    let unnamed = (unnamed && value > 0.0).then_some((Kind::Kernel, "(GPU work)"));
                    let Some((kind, name)) = place.work.or(unnamed) else {
                        continue;
                    };
                    let path = tree.child(place.path, kind, name)?;
                    *gpu.insert(self.rows.place(place.rank, path))
                }
                Quantity::Joules => match place.work {
                    Some((kind, name)) => self
                        .rows
                        .place(place.rank, tree.child(place.path, kind, name)?),
                    None => host,
                },
                Quantity::VisitTime if *is_raw && !place.is_visit => continue,
                _ => host,
            };
            self.columns[index].add(row, value);
        }
        let visited = if place.work.is_some() {
            gpu
        } else {
            Some(host)
        };
        if let Some(row) = visited.filter(|_| place.is_visit) {
            self.rows.list[row].visits += 1;
        }
        Ok(())
    }

    /// Adds its processes, and gives their ranks. `own_rank` is that of a file that names none.
    pub(super) fn finish(
        self,
        own_rank: Option<u32>,
        globals: &Globals,
        file: &Path,
        totals: &mut Totals,
    ) -> Result<Vec<u32>, String> {
        let named = BTreeSet::from_iter(self.rows.ranks());
        let is_of_all = self.is_of_spot();
        let is_merged = named.is_empty() && (is_of_all || own_rank.is_none());
        let counted = self
            .columns
            .iter()
            .filter(|it| it.column.statistic == Statistic::Ranks);
        let counted = counted
            .flat_map(|it| &it.values)
            .fold(1.0, |a, &b| b.max(a));
        let merged = is_merged.then(|| world_size(globals).unwrap_or(counted as u32));
        let mut chooser = Chooser {
            table: &self,
            tree: &totals.tree,
            globals,
            ranks: merged.unwrap_or(1),
            notes: BTreeSet::new(),
        };
        let figures = Figures::choose(&mut chooser)?;
        let notes = chooser.notes.into_iter();
        let notes = notes.map(|(code, note)| Warning::new(code, format!("{file:?} {note}")));
        totals.about.warnings.extend(notes);
        let counters = Vec::from_iter(figures.counters().map(|name| totals.counter(name, None)));

        // What Caliper records before MPI_Init has no rank.
        let unnamed = named.first().copied().or(own_rank.filter(|_| !is_merged));
        let mut processes = BTreeMap::new();
        let host = label(globals.get("hostname").map_or("", |it| it));
        let mut places = 0..;
        for rows in self.rows.list.chunk_by(|a, b| a.rank == b.rank) {
            let rank = rows[0].rank.or(unnamed);
            let process = processes.entry(rank).or_insert_with(|| Process {
                host: host.clone(),
                rank,
                threads: vec![Vec::with_capacity(rows.len())],
                ..Process::default()
            });
            for (row, at) in rows.iter().zip(&mut places) {
                figures.add(row, at, &counters, &totals.tree, process);
            }
        }
        if !self.unread.is_empty() {
            let unread = Vec::from_iter(self.unread.iter().map(String::as_str)).join(", ");
            totals.about.metadata.insert(UNREAD.into(), unread);
        }
        totals.lacks.threads = true;
        let merged = merged.filter(|&ranks| ranks > 1 || is_of_all && own_rank.is_some());
        totals.lacks.merged_ranks = totals.lacks.merged_ranks.or(merged);
        let ranks = processes.keys().copied().flatten().collect();
        totals.processes.extend(processes.into_values());
        Ok(ranks)
    }
}
