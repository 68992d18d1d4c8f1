//! Sums records by rank and path in every column that may be of use, and then chooses the columns.

mod chooser;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ergscope_model::{Cell, Kind, PathId, Warning};
use rustc_hash::FxHashMap;

use super::columns::{Column, Quantity, Statistic};
use super::{Globals, world_size};
use crate::limits::label;
use crate::totals::{CallTree, EXPORTED, Process, Totals, UNREAD};
use chooser::Chooser;

const MAX_COLUMNS: usize = 256;

#[derive(Default)]
pub(super) struct Table {
    columns: Vec<Sums>,
    /// The titles of the numbers that are not kept.
    pub unread: BTreeSet<String>,
    rows: Vec<Row>,
    places: FxHashMap<(Option<u32>, PathId), usize>,
}

struct Sums {
    column: Column,
    /// By row; NaN where no record had a value.
    values: Vec<f64>,
    are_values_whole: bool,
}

struct Row {
    rank: Option<u32>,
    path: PathId,
    records: u64,
    /// Records that each stand for one visit or launch.
    visits: u64,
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
        self.rows.iter().any(|row| row.rank.is_some())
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
        let mut columns = values.iter().map(|&(index, _)| &self.columns[index].column);
        columns.all(|it| it.title == it.measurement && it.quantity != Quantity::Snapshots)
    }

    fn row(&mut self, rank: Option<u32>, path: PathId) -> usize {
        *self.places.entry((rank, path)).or_insert_with(|| {
            self.rows.push(Row {
                rank,
                path,
                records: 0,
                visits: 0,
            });
            self.rows.len() - 1
        })
    }

    /// Takes a record's values, each with the index of its column.
    pub(super) fn add(
        &mut self,
        place: Place,
        values: &[(usize, f64)],
        tree: &mut CallTree,
    ) -> Result<(), String> {
        let host = self.row(place.rank, place.path);
        self.rows[host].records += u64::from(place.work.is_none());
        let mut gpu = None;
        for &(index, value) in values {
            let column = &self.columns[index].column;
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
                    *gpu.insert(self.row(place.rank, path))
                }
                Quantity::Joules => match place.work {
                    Some((kind, name)) => self.row(place.rank, tree.child(place.path, kind, name)?),
                    None => host,
                },
                Quantity::VisitTime if column.title == column.measurement && !place.is_visit => {
                    continue;
                }
                _ => host,
            };
            let sums = &mut self.columns[index];
            sums.are_values_whole &= value.fract() == 0.0;
            sums.values.resize(sums.values.len().max(row + 1), f64::NAN);
            let sum = &mut sums.values[row];
            *sum = if sum.is_nan() { value } else { *sum + value };
        }
        let visited = if place.work.is_some() {
            gpu
        } else {
            Some(host)
        };
        if let Some(row) = visited.filter(|_| place.is_visit) {
            self.rows[row].visits += 1;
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
        let named = BTreeSet::from_iter(self.rows.iter().filter_map(|row| row.rank));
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
        let gpu_ns = chooser.figures(Quantity::GpuTime, false);
        let host_ns = chooser.host_ns().or(gpu_ns.as_ref().map(|_| Vec::new()));
        let host_ns = host_ns.ok_or(
            "it holds no sum or mean of time; record with CALI_CONFIG=spot, runtime-profile or \
             event-trace",
        )?;
        // Only our own exports count nothing but visits there.
        let is_ours = globals.contains_key(EXPORTED);
        let mut figures = |quantity| chooser.figures(quantity, false).unwrap_or_default();
        let [ends, calls, bytes, joules] = {
            use Quantity::*;
            [Ends, GpuCalls, GpuBytes, Joules].map(&mut figures)
        };
        let (gpu_ns, spreads) = (gpu_ns.unwrap_or_default(), chooser.spreads());
        let mut counts = chooser.counters();
        counts.extend((!is_ours && !ends.is_empty()).then(|| ("region.count", ends.clone())));
        let notes = chooser.notes.into_iter();
        let notes = notes.map(|(code, note)| Warning::new(code, format!("{file:?} {note}")));
        totals.about.warnings.extend(notes);
        let counts = counts.into_iter();
        let counts = Vec::from_iter(counts.map(|(name, it)| (totals.counter(name, None), it)));

        // What Caliper records before MPI_Init has no rank.
        let unnamed = named.first().copied().or(own_rank.filter(|_| !is_merged));
        let mut processes = BTreeMap::new();
        for (at, row) in self.rows.iter().enumerate() {
            let rank = row.rank.or(unnamed);
            let process = processes.entry(rank).or_insert_with(|| Process {
                host: label(globals.get("hostname").map_or("", |it| it)),
                rank,
                threads: vec![Vec::new()],
                ..Process::default()
            });
            let path = row.path;
            if path == PathId::ROOT {
                continue;
            }
            let of = |values: &[f64]| values.get(at).copied().filter(|it| !it.is_nan());
            let whole = |values: &[f64]| of(values).map(|it| it.round() as u64);
            let visits = whole(&calls).or(whole(&ends).filter(|_| is_ours));
            let cell = Cell {
                path,
                visits: visits.unwrap_or(row.visits),
                busy: whole(&gpu_ns).or(whole(&host_ns)).unwrap_or(0),
                bytes: whole(&bytes).unwrap_or(0),
                queued_ns: 0,
            };
            if totals.tree.is_on_device(path) {
                process.devices.resize(1, ("gpu".into(), Vec::new()));
                process.devices[0].1.push(cell);
            } else {
                process.threads[0].push(cell);
            }
            let counts = counts
                .iter()
                .filter_map(|(id, it)| Some((path, *id, of(it)?)));
            process.counts.extend(counts);
            process.joules.extend(of(&joules).map(|it| (path, it)));
            let spread = spreads.get(at).copied().flatten();
            process.rank_times.extend(spread.map(|it| (path, it)));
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
