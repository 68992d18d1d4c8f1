//! CPU counters, and the cost of throttled functions.

use serde::{Deserialize, Serialize};

/// What a visit that is only counted costs, as a part of one that is timed.
/// `bench/recording/run.py` measures it.
pub const UNTIMED_COST: f64 = 0.3;

/// A CPU counter that a run asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CpuCounter {
    /// As the user gave it.
    pub name: String,
    /// `None` for a plain count.
    pub unit: Option<String>,
    /// Whether what the kernel does for the program is left out.
    pub user_only: bool,
}

/// What the values of a [`Subject::CpuCount`](crate::Subject::CpuCount) are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CountPart {
    /// Counts.
    Count,
    /// The CPU time in which they were counted.
    CountedNs,
    /// CPU time in which the counter waited for its turn, or was not open.
    MissedNs,
}
