//! Another tool's profile: totals by call path, with no timeline.

mod source;
mod tree;

use std::collections::BTreeMap;

use ergscope_model::{Cell, CpuCounter, Lacks, PathId, Tally, Warning};

pub(crate) use tree::{CallTree, kind_by_name};

/// The metadata under which a reader lists the columns or metrics that it has no use for.
pub(crate) const UNREAD: &str = "ergscope.unread";
/// The metadata that marks our own exports.
pub(crate) const EXPORTED: &str = "ergscope.export";

/// Caliper's key for the number of ranks, which our exports give in every format.
pub(crate) const WORLD_SIZE: &str = "mpi.world.size";

/// The whole run.
#[derive(Default)]
pub(crate) struct Totals {
    pub tree: CallTree,
    pub processes: Vec<Process>,
    pub counters: Vec<CpuCounter>,
    pub lacks: Lacks,
    pub about: About,
}

/// What is said of the run as a whole.
#[derive(Default)]
pub(crate) struct About {
    pub command: Option<Vec<String>>,
    pub metadata: BTreeMap<String, String>,
    pub warnings: Vec<Warning>,
    /// The wall clock less the run's own.
    pub epoch_ns: u64,
    /// Whether a file breaks off.
    pub is_cut: bool,
    /// The size of `MPI_COMM_WORLD`.
    pub world_size: Option<u32>,
}

/// All figures are exclusive, and a path may have several entries, which add up.
#[derive(Default)]
pub(crate) struct Process {
    pub host: String,
    pub rank: Option<u32>,
    /// Each thread's nanoseconds.
    pub threads: Vec<Vec<Cell>>,
    /// Each GPU's name and nanoseconds.
    pub devices: Vec<(String, Vec<Cell>)>,
    /// With an index of [`Totals::counters`].
    pub counts: Vec<(PathId, u32, f64)>,
    pub joules: Vec<(PathId, f64)>,
    /// Inclusive nanoseconds, if it stands for [several ranks](Lacks::merged_ranks).
    pub rank_times: Vec<(PathId, Tally)>,
}

impl Process {
    /// Those that it has figures for, each any number of times.
    fn paths(&self) -> impl Iterator<Item = PathId> {
        let lanes = (self.threads.iter()).chain(self.devices.iter().map(|it| &it.1));
        (lanes.flatten().map(|cell| cell.path))
            .chain(self.counts.iter().map(|it| it.0))
            .chain(self.joules.iter().map(|it| it.0))
            .chain(self.rank_times.iter().map(|it| it.0))
    }
}

impl Totals {
    /// The index of a counter, which is added if it is new.
    pub(crate) fn counter(&mut self, name: &str, unit: Option<&str>) -> u32 {
        let known = self.counters.iter().position(|it| it.name == name);
        known.unwrap_or_else(|| {
            self.counters.push(CpuCounter {
                name: name.to_owned(),
                unit: unit.map(str::to_owned),
                user_only: false,
            });
            self.counters.len() - 1
        }) as u32
    }
}

/// How many a unit of time has, as Caliper and Cube spell it.
pub(crate) fn nanoseconds_in(unit: &str) -> Option<f64> {
    match unit {
        "sec" | "s" | "seconds" => Some(1e9),
        "msec" | "ms" => Some(1e6),
        "usec" | "us" => Some(1e3),
        "nsec" | "ns" => Some(1.0),
        _ => None,
    }
}
