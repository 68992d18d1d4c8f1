//! What a finding says.

use serde::{Deserialize, Serialize};

/// One of a run's largest measured losses.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// What kind of loss, with the figures that show it.
    pub cause: Cause,
    /// Summed over the devices or ranks.
    pub seconds: f64,
    /// Of the time that those had.
    pub share: f64,
    /// What was drawn meanwhile.
    pub joules: Option<f64>,
    /// How many devices or ranks.
    pub among: u64,
    /// Where in the program.
    pub place: Option<Place>,
    /// The stretch of time that holds the most of it.
    pub worst: Option<Stretch>,
}

/// Why time was lost.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// Nothing ran on a GPU, for longer than a launch takes.
    GpuIdle,
    /// A GPU ran its kernels faster than they came.
    LaunchBound {
        /// Those in such stretches.
        kernels: u64,
        /// Their time together.
        kernel_s: f64,
    },
    /// A GPU did nothing but small copies, and wait for the next.
    SmallTransfers {
        /// Those in such stretches.
        copies: u64,
        /// Their size together.
        bytes: Option<f64>,
    },
    /// The place took longer on some ranks, and the others waited.
    Imbalance {
        /// The rank that caused the most, and how many seconds.
        worst_rank: Option<(u32, f64)>,
    },
    /// Ranks waited in MPI, and no one place is to blame.
    Waiting {
        /// The calls that waited in the place.
        calls: u64,
    },
    /// In a run without a trace: collectives took longer than on the rank that was quickest in them.
    UnevenCollectives {
        /// The time of that rank in the place.
        least_s: f64,
        /// That of a mean rank.
        mean_s: f64,
    },
    /// The power cap slowed domains down. The seconds are slowed, and only partly lost.
    PowerCap {
        /// The one with the worst stretch: a place in [`Energy::domains`](crate::Energy::domains).
        domain: usize,
    },
}

/// A call path, and its part of a loss.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// The outermost name first; none for code outside all regions.
    pub path: Vec<String>,
    /// For a GPU's loss, over all paths through the last name.
    pub seconds: f64,
}

/// A stretch of time on one device or domain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// Its node.
    pub node: String,
    /// The device's id, or the domain's name.
    pub on: String,
    /// Since the program started.
    pub start_s: f64,
    /// Likewise.
    pub end_s: f64,
    /// The part of it that was lost.
    pub lost_s: f64,
}
