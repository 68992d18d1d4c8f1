//! Regions, kernels and sampled functions, matched by their names.

use std::collections::HashMap;

use ergscope_analysis::{self as analysis, Analysis};
use ergscope_model::Kind;
use serde::{Serialize, Serializer};

use super::change::Change;
use super::runs::Sums;
use super::series::{Figure, Figures, Level, Series};
use crate::names::Names;
use crate::spelling::Spelling;

/// Time, exclusive time, energy, visits and bytes.
pub const MEASURES: usize = 5;
const ENERGY: usize = 2;
const SAMPLED: &str = "sampled";

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub kind: &'static str,
    pub status: Status,
    /// Whether its time, and its energy, are enough to matter.
    #[serde(skip)]
    pub matters: [bool; 2],
    #[serde(serialize_with = "if_measured")]
    pub time_s: Change,
    #[serde(serialize_with = "if_measured")]
    pub exclusive_s: Change,
    #[serde(serialize_with = "if_measured")]
    pub energy_j: Change,
    #[serde(serialize_with = "if_measured")]
    pub visits: Change,
    #[serde(serialize_with = "if_measured")]
    pub bytes: Change,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(into = "&str")]
pub enum Status {
    Kept,
    Appeared,
    Vanished,
}

impl From<Status> for &str {
    fn from(status: Status) -> Self {
        match status {
            Status::Kept => "kept",
            Status::Appeared => "appeared",
            Status::Vanished => "vanished",
        }
    }
}

pub fn if_measured<S: Serializer>(change: &Change, serializer: S) -> Result<S::Ok, S::Error> {
    change
        .before
        .or(change.after)
        .map(|_| change)
        .serialize(serializer)
}

impl Row {
    pub fn is_symbol(&self) -> bool {
        [Kind::Kernel.spelling(), Kind::Function.spelling(), SAMPLED].contains(&self.kind)
    }
}

/// What a row must have, on either side, to matter.
#[derive(Clone, Copy)]
pub struct Least {
    pub seconds: f64,
    pub joules: f64,
}

/// Each name and kind's place in the sides' columns.
#[derive(Default)]
pub struct Keys(HashMap<(String, &'static str), usize>);

impl Keys {
    fn place(&mut self, name: &str, kind: &'static str) -> usize {
        let next = self.0.len();
        *self.0.entry((name.to_owned(), kind)).or_insert(next)
    }

    pub fn figures(&mut self, analysis: &Analysis) -> Figures<MEASURES> {
        let (names, bytes) = (Names::of(&analysis.regions), Bytes::of(analysis));
        let count = |count: Option<u64>| count.map(|it| Figure::exact(it as f64));
        let mut figures = Figures::default();
        for row in &analysis.regions {
            let more = [
                Some(Figure::exact(row.inclusive_s)),
                Some(Figure::exact(row.exclusive_s)),
                row.energy.map(Figure::from),
                count(analysis.run.lacks.count(row.visits)),
                count(bytes.of_row(row)),
            ];
            figures.add(self.place(names.whole(row), row.kind.spelling()), more);
        }
        for function in analysis.sampled.iter().flat_map(|it| &it.functions) {
            let (own, total) = (function.own, function.total);
            let more = [
                Some(Figure::sampled(total.seconds, total.samples)),
                Some(Figure::sampled(own.seconds, own.samples)),
                total.joules().map(|it| Figure::sampled(it, total.samples)),
                None,
                None,
            ];
            figures.add(self.place(&function.name, SAMPLED), more);
        }
        figures
    }

    /// The regions and the sampled functions, each with the largest change of time first.
    pub fn compare(self, sums: [&Sums; 2], least: Least) -> (Vec<Row>, Vec<Row>) {
        let mut keys = Vec::from_iter(self.0);
        keys.sort_unstable();
        // Only runs that are left out may have had it.
        keys.retain(|&(_, place)| sums.iter().any(|it| !it.rows.row(place)[0].is_empty()));
        let (mut sampled, regions): (Vec<_>, _) =
            keys.into_iter().partition(|it| it.0.1 == SAMPLED);
        if !sums.iter().all(|it| it.is_sampled) {
            sampled.clear();
        }
        (compare(regions, sums, least), compare(sampled, sums, least))
    }
}

fn compare(keys: Vec<((String, &'static str), usize)>, sums: [&Sums; 2], least: Least) -> Vec<Row> {
    let changes: [Vec<Change>; MEASURES] = std::array::from_fn(|measure| {
        let series = keys
            .iter()
            .map(|&(_, place)| sums.map(|it| it.rows.row(place)[measure]));
        Change::of_rows(&Vec::from_iter(
            series.map(|it| levels(it, sums, measure == ENERGY)),
        ))
    });
    let rows = keys
        .into_iter()
        .enumerate()
        .map(|(index, ((name, kind), place))| {
            let [time_s, exclusive_s, energy_j, visits, bytes] =
                changes.each_ref().map(|it| it[index]);
            Row {
                name,
                kind,
                status: match sums.map(|it| it.rows.row(place)[0].is_empty()) {
                    [true, _] => Status::Appeared,
                    [_, true] => Status::Vanished,
                    _ => Status::Kept,
                },
                matters: [
                    time_s.size() >= least.seconds,
                    energy_j.size() >= least.joules,
                ],
                time_s,
                exclusive_s,
                energy_j,
                visits,
                bytes,
            }
        });
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|a, b| b.time_s.distance().total_cmp(&a.time_s.distance()));
    rows
}

/// A side that lacks the row has 0 of it, but only of what it would have measured.
pub fn levels(series: [Series; 2], sums: [&Sums; 2], is_energy: bool) -> [Option<Level>; 2] {
    let levels = [0, 1].map(|side| sums[side].level(&series[side]));
    [0, 1].map(|side| {
        let would_measure = levels[1 - side].is_some() && (sums[side].has_joules || !is_energy);
        levels[side].filter(|_| would_measure || !series[side].is_empty())
    })
}

/// What copies and MPI calls moved, and the copies that each region made.
struct Bytes<'a> {
    analysis: &'a Analysis,
    by_region: HashMap<&'a str, u64>,
    by_direction: HashMap<&'a str, u64>,
}

impl<'a> Bytes<'a> {
    fn of(analysis: &'a Analysis) -> Self {
        let regions = analysis.gpu.iter().flat_map(|gpu| &gpu.regions);
        let by_region = regions.map(|region| {
            let copies = region.devices.iter().flat_map(|(_, usage)| &usage.copies);
            (
                &*region.name,
                copies.fold(0, |sum: u64, it| sum.saturating_add(it.bytes)),
            )
        });
        let copies = analysis.gpu.iter().flat_map(|gpu| &gpu.copies);
        Self {
            analysis,
            by_region: by_region.collect(),
            by_direction: copies.map(|it| (&*it.direction, it.bytes)).collect(),
        }
    }

    fn of_row(&self, row: &analysis::Row) -> Option<u64> {
        let (lacks, gpu) = (self.analysis.run.lacks, self.analysis.gpu.as_ref());
        match row.kind {
            Kind::Copy => lacks.copied(*self.by_direction.get(&*row.name)?),
            Kind::Mpi => {
                let mpi = self.analysis.mpi.as_ref().filter(|_| !lacks.messages)?;
                let moved = mpi.functions.get(&row.name).copied().unwrap_or_default();
                Some(moved.sent.saturating_add(moved.received))
            }
            Kind::Kernel | Kind::GpuApi => None,
            _ => {
                gpu.and_then(|_| lacks.copied(self.by_region.get(&*row.name).copied().unwrap_or(0)))
            }
        }
    }
}
