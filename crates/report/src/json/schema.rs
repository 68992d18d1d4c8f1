//! The fields that scripts are written against. Adding one is safe; renaming or removing one
//! needs a new [`SCHEMA`].

use ergscope_analysis::{self as analysis, Analysis, Row, TreeRow};
use ergscope_model::{Kind, Lacks, Warning};
use serde::Serialize;
use serde::ser::{SerializeSeq, Serializer};

use super::counters::{Counter, Counters, Values};
use super::energy::{Derived, Energy, Figure};
use super::gpu::Gpu;
use super::run::{Process, Run};
use super::samples::{self, Sampling};
use crate::communication::Communication;
use crate::names::Names;
use crate::rates::RowRates;
use crate::spelling::Spelling;

const SCHEMA: u32 = 1;

#[derive(Serialize)]
pub(super) struct Report<'a> {
    schema: u32,
    run: Run<'a>,
    findings: Vec<crate::findings::Told<'a>>,
    regions: Rows<'a, Region<'a>>,
    tree: Tree<'a>,
    samples: Vec<samples::Function<'a>>,
    sampling: Option<Sampling<'a>>,
    energy: Energy<'a>,
    gpu: Option<Gpu<'a, Rows<'a, Kernel<'a>>>>,
    mpi: Option<super::mpi::Mpi<'a>>,
    communication: Option<Communication>,
    counters: &'a [Counter<'a>],
    processes: Vec<Process<'a>>,
    source: Option<super::source::Source<'a>>,
    marks: Vec<Mark<'a>>,
    metrics: Vec<Metric<'a>>,
    trust: Trust<'a>,
}

/// What the rows look up.
pub(super) struct Lookups<'a> {
    pub(super) names: &'a Names<'a>,
    pub(super) rates: RowRates<'a>,
    pub(super) counters: Counters<'a>,
    pub(super) lacks: Lacks,
    pub(super) untimed_visits: &'a std::collections::BTreeMap<String, u64>,
}

pub(super) fn report<'a>(analysis: &'a Analysis, lookups: &'a Lookups<'a>) -> Report<'a> {
    let names = lookups.names;
    let Analysis {
        run,
        regions: rows,
        tree,
        by_rank: _,
        path_metrics: _,
        sampled,
        energy: _,
        gpu,
        mpi,
        waits: _,
        kernel_counters: _,
        processes,
        source,
        cpu_counts: _,
        untimed_visits: _,
        marks,
        metrics,
        findings: _,
        trust,
    } = analysis;
    Report {
        schema: SCHEMA,
        run: run.into(),
        findings: crate::findings::told(analysis),
        regions: Rows {
            rows,
            lookups,
            pick: Region::of,
        },
        tree: Tree {
            paths: tree,
            names,
            lacks: run.lacks,
        },
        samples: sampled.iter().flat_map(samples::functions).collect(),
        sampling: sampled.as_ref().map(Into::into),
        energy: Energy::of(analysis, names),
        gpu: gpu.as_ref().map(|gpu| {
            let pick = Kernel::of;
            Gpu::new(
                gpu,
                Rows {
                    rows,
                    lookups,
                    pick,
                },
                crate::call_sites::call_sites(analysis, names),
                names,
                run.lacks,
            )
        }),
        mpi: mpi
            .as_ref()
            .map(|mpi| super::mpi::Mpi::new(analysis, mpi, names)),
        communication: Communication::of(analysis),
        counters: &lookups.counters.list,
        processes: processes.iter().map(Process::from).collect(),
        source: source.as_ref().map(Into::into),
        marks: marks
            .iter()
            .map(|(name, &count)| Mark { name, count })
            .collect(),
        metrics: (metrics.iter())
            .map(
                |(
                    name,
                    &analysis::Metric {
                        count,
                        sum,
                        min,
                        max,
                    },
                )| Metric {
                    name,
                    count,
                    sum,
                    min,
                    max,
                },
            )
            .collect(),
        trust: Trust {
            dropped_events: trust.dropped_events,
            lost_samples: sampled.as_ref().map(|sampled| sampled.lost),
            overhead_s: trust.overhead_s,
            warnings: &trust.warnings,
        },
    }
}

/// The rows that `pick` accepts, each made as it is written.
struct Rows<'a, T> {
    rows: &'a [Row],
    lookups: &'a Lookups<'a>,
    pick: fn(&'a Row, &'a Lookups<'a>) -> Option<T>,
}

impl<T: Serialize> Serialize for Rows<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            self.rows
                .iter()
                .filter_map(|row| (self.pick)(row, self.lookups)),
        )
    }
}

#[derive(Serialize)]
struct Region<'a> {
    name: &'a str,
    #[serde(flatten)]
    totals: Totals,
    #[serde(flatten)]
    derived: Derived,
    throttled: bool,
    counters: Values<'a>,
    mangled_name: Option<&'a str>,
}

impl<'a> Region<'a> {
    fn of(row: &'a Row, lookups: &'a Lookups<'a>) -> Option<Self> {
        let Lookups {
            names,
            rates,
            counters,
            lacks,
            untimed_visits,
        } = lookups;
        Some(Self {
            name: names.whole(row),
            totals: Totals::of(row, *lacks),
            derived: rates.of(row).into(),
            throttled: row.kind == Kind::Function && untimed_visits.contains_key(&row.name),
            counters: counters.of(row, names.whole(row)),
            mangled_name: names.mangled(row),
        })
    }
}

#[derive(Serialize)]
pub(crate) struct Totals {
    kind: &'static str,
    visits: Option<u64>,
    threads: Option<u64>,
    inclusive_s: f64,
    exclusive_s: f64,
    #[serde(flatten)]
    energy: Figure,
    exclusive_energy_j: Option<f64>,
    exclusive_energy_low_j: Option<f64>,
    exclusive_energy_high_j: Option<f64>,
    exclusive_energy_method: Option<&'static str>,
}

impl Totals {
    pub(crate) fn of(row: &Row, lacks: Lacks) -> Self {
        let exclusive = Figure::from(row.exclusive_energy);
        Self {
            kind: row.kind.spelling(),
            visits: lacks.count(row.visits),
            threads: row.threads,
            inclusive_s: row.inclusive_s,
            exclusive_s: row.exclusive_s,
            energy: row.energy.into(),
            exclusive_energy_j: exclusive.energy_j,
            exclusive_energy_low_j: exclusive.energy_low_j,
            exclusive_energy_high_j: exclusive.energy_high_j,
            exclusive_energy_method: exclusive.energy_method,
        }
    }
}

/// Holds one path at a time: together they take rows × depth names.
struct Tree<'a> {
    paths: &'a [TreeRow],
    names: &'a Names<'a>,
    lacks: Lacks,
}

#[derive(Serialize)]
struct Path<'a> {
    path: &'a [&'a str],
    #[serde(flatten)]
    totals: Totals,
    rank_min_s: Option<f64>,
    rank_avg_s: f64,
    rank_max_s: Option<f64>,
    slowest_rank: Option<u32>,
}

impl Serialize for Tree<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        let mut path = Vec::new();
        for node in self.paths {
            path.truncate(node.depth);
            path.push(self.names.whole(&node.row));
            list.serialize_element(&Path {
                path: &path,
                totals: Totals::of(&node.row, self.lacks),
                rank_min_s: node.rank_min_s,
                rank_avg_s: node.rank_avg_s,
                rank_max_s: node.rank_max_s,
                slowest_rank: node.slowest_rank,
            })?;
        }
        list.end()
    }
}

#[derive(Serialize)]
struct Kernel<'a> {
    name: &'a str,
    calls: Option<u64>,
    total_s: f64,
    #[serde(flatten)]
    energy: Figure,
    #[serde(flatten)]
    derived: Derived,
    mangled_name: Option<&'a str>,
}

impl<'a> Kernel<'a> {
    fn of(row: &'a Row, lookups: &'a Lookups<'a>) -> Option<Self> {
        let Lookups { names, rates, .. } = lookups;
        (row.kind == Kind::Kernel).then(|| Self {
            name: names.whole(row),
            calls: lookups.lacks.count(row.visits),
            total_s: row.inclusive_s,
            energy: row.energy.into(),
            derived: rates.of(row).into(),
            mangled_name: names.mangled(row),
        })
    }
}

#[derive(Serialize)]
struct Mark<'a> {
    name: &'a str,
    count: u64,
}

#[derive(Serialize)]
struct Metric<'a> {
    name: &'a str,
    count: u64,
    sum: f64,
    min: f64,
    max: f64,
}

#[derive(Serialize)]
struct Trust<'a> {
    dropped_events: u64,
    lost_samples: Option<u64>,
    overhead_s: Option<f64>,
    warnings: &'a [Warning],
}
