//! The part of a run that is asked for.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Run;
use crate::facts::Process;
use crate::totals::Totals;

/// Narrows an analysis. The default takes everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// Leaves out what came less than this after the program's start.
    pub since: Option<Duration>,
    /// Leaves out what came later than this after the program's start.
    pub until: Option<Duration>,
    /// Keeps only this region and what lies in it; paths then start at it.
    pub region: Option<String>,
    /// Keeps only these ranks. A process without a rank counts as rank 0.
    pub ranks: Option<Vec<RangeInclusive<u32>>>,
    /// Fits every node of a large run, and not only a sample.
    pub fit_all_nodes: bool,
    /// Keeps each rank's totals, as an export of a profile needs, and looks for no wait states.
    pub by_rank: bool,
    /// Looks for no wait states, which on a trace of MPI take longer than all the rest.
    #[serde(skip)]
    pub without_waits: bool,
    /// Keeps each rank's part of the sampled stacks, which shards do not hold.
    #[serde(skip)]
    pub samples_by_rank: bool,
}

/// A selection that holds nothing of the run.
#[derive(Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum EmptySelection {
    #[error("--since lies past the end of the run, which lasted {wall_s:.3} s")]
    TooLate { wall_s: f64 },
    #[error("no process of the run has one of the ranks in --ranks")]
    NoSuchRank,
    #[error("the input holds totals and no timeline; leave out --since and --until")]
    NoTimeline,
    #[error("the input holds only sums over its {0} ranks; leave out --ranks")]
    MergedRanks(u32),
    #[error("the selected part of the run has no region {0:?}; `--view flat` lists the names")]
    NoSuchRegion(String),
}

impl Selection {
    pub(crate) fn has_rank(&self, rank: Option<u32>) -> bool {
        let rank = rank.unwrap_or(0);
        self.ranks
            .as_ref()
            .is_none_or(|ranks| ranks.iter().any(|ranks| ranks.contains(&rank)))
    }

    /// `None` stands for a process that the run does not know.
    pub(crate) fn has_process(&self, process: Option<&Process>) -> bool {
        !process.is_some_and(|it| it.is_left_out) && self.has_rank(process.and_then(|it| it.rank))
    }

    /// The selected times of a program that started at `start_ns`. An end that is not given is open.
    pub(crate) fn within_ns(&self, start_ns: u64) -> Range<u64> {
        let at = |offset: Duration| {
            start_ns.saturating_add(offset.as_nanos().try_into().unwrap_or(u64::MAX))
        };
        self.since.map_or(0, at)..self.until.map_or(u64::MAX, at)
    }

    pub(crate) fn check(&self, run: &Run, totals: &Totals) -> Result<(), EmptySelection> {
        if run.lacks.timeline && self.since.or(self.until).is_some() {
            return Err(EmptySelection::NoTimeline);
        }
        if let Some(ranks) = run.lacks.merged_ranks.filter(|_| self.ranks.is_some()) {
            return Err(EmptySelection::MergedRanks(ranks));
        }
        if self
            .since
            .is_some_and(|since| since.as_secs_f64() > run.wall_s)
        {
            return Err(EmptySelection::TooLate { wall_s: run.wall_s });
        }
        if self.ranks.is_some() && run.processes == 0 {
            return Err(EmptySelection::NoSuchRank);
        }
        match &self.region {
            Some(region) if totals.is_empty() => Err(EmptySelection::NoSuchRegion(region.clone())),
            _ => Ok(()),
        }
    }
}
