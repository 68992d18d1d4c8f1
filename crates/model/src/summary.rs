//! A run's totals by call path and rank, for formats that hold profiles.
//!
//! `None` always means "not measured".

use std::collections::BTreeMap;

use crate::timeline::Name;

/// The selected part of a run, or of one node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Ours and the program's.
    pub metadata: BTreeMap<String, String>,
    /// From the program's start to its end.
    pub wall_s: Option<f64>,
    /// The counted domains, each joule once.
    pub total_j: Option<f64>,
    /// How many ranks it has.
    pub ranks: u64,
    /// The input has only sums over its ranks, so the one entry of `by_rank` is no rank's own.
    pub are_ranks_merged: bool,
    /// Each path before its children, as in a report's tree. GPU work lies under its launcher.
    pub tree: Vec<CallPath>,
    /// By rising rank, for a writer that asks for them. They add up to `tree`.
    pub by_rank: Vec<RankTotals>,
    /// Sampled call stacks under their regions, each before its children.
    pub sampled: Vec<SampledStack>,
    /// The metrics that add up by call path, for a writer that asks for `by_rank`.
    pub path_metrics: Vec<PathMetric>,
}

/// What a metric grew by in each call path.
#[derive(Clone, Debug, PartialEq)]
pub struct PathMetric {
    /// The metric.
    pub name: String,
    /// A rank, a place in the tree, and that path's own sum. A pair may come more than once.
    pub sums: Vec<(u32, usize, f64)>,
}

/// What a program said of a metric, in the metadata `metric:NAME`: `[total ][async ]unit=UNIT`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MetricInfo<'a> {
    /// Whether it counts up from the start.
    pub is_total: bool,
    /// Whether its values come at times of their own.
    pub is_async: bool,
    /// May be empty.
    pub unit: &'a str,
}

impl<'a> MetricInfo<'a> {
    /// The default if nothing was said.
    pub fn of(name: &str, metadata: &'a BTreeMap<String, String>) -> Self {
        let said = metadata.get(&format!("metric:{name}"));
        let (words, unit) = (said.and_then(|it| it.split_once("unit="))).unwrap_or_default();
        Self {
            is_total: words.contains("total"),
            is_async: words.contains("async"),
            unit,
        }
    }
}

/// One call path of the whole run.
#[derive(Clone, Debug, PartialEq)]
pub struct CallPath {
    /// Its parent's place in the tree.
    pub parent: Option<usize>,
    /// 0 without a parent.
    pub depth: usize,
    /// Its last name.
    pub name: Name,
    /// Summed over threads and ranks.
    pub totals: PathTotals,
    /// The least and the greatest inclusive seconds of any rank.
    pub rank_extremes_s: Option<[f64; 2]>,
}

/// What a call path came to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PathTotals {
    /// Entries.
    pub visits: Option<u64>,
    /// With the regions inside it, but not the GPU time of what it launched.
    pub inclusive_s: f64,
    /// Without the regions inside it.
    pub exclusive_s: f64,
    /// With the regions inside it and the GPU work that it launched.
    pub energy_j: Option<f64>,
    /// Its own share alone.
    pub exclusive_energy_j: Option<f64>,
}

/// One rank's part. Processes without a rank count as rank 0.
#[derive(Clone, Debug, PartialEq)]
pub struct RankTotals {
    /// Which it is.
    pub rank: u32,
    /// Where it ran; may be empty.
    pub host: String,
    /// By rising place in the tree: the paths that it was in, with their ancestors.
    pub paths: Vec<(usize, PathTotals)>,
}

/// A path of regions and then functions, with the samples that end in it.
#[derive(Clone, Debug, PartialEq)]
pub struct SampledStack {
    /// 0 for the outermost.
    pub depth: usize,
    /// Its last region or function.
    pub name: String,
    /// The CPU time that they stand for.
    pub seconds: f64,
    /// Their part of what the CPUs and memory drew.
    pub joules: Option<f64>,
}
