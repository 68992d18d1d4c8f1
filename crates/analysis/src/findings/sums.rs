//! Lost time, over every node read so far.

use std::ops::Range;

use ergscope_model::PathId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Stretch;
use crate::energy::meter::Grid;
use crate::facts::{NodeFacts, in_order};
use crate::totals::Renumbering;

/// A loss has joules if they are known for this share of it.
const KNOWN: f64 = 0.95;
/// A stretch ends at a bin that loses less than this share of its time.
const IN_STRETCH: f64 = 0.1;

#[derive(Default, Serialize, Deserialize)]
pub struct Sums {
    /// By `Stall`.
    pub stalls: [Loss; 3],
    /// By `Stall`: the seconds for which a path was the innermost of a thread that uses the GPU.
    pub by_path: FxHashMap<PathId, [f64; 3]>,
    /// Those whose idle time is known.
    pub devices: u64,
    pub capped: Loss,
    pub capped_domains: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Loss {
    pub seconds: f64,
    /// The part of `seconds` that `known_j` covers.
    pub known_s: f64,
    pub known_j: f64,
    /// The kernels or copies that are to blame, their time and their size.
    pub starts: f64,
    pub work_s: f64,
    pub bytes: f64,
    pub worst: Option<Stretch>,
}

impl Loss {
    /// Of the seconds that the device or domain `on` lost in each bin.
    pub fn of_bins(lost_s: &[f64], grid: Grid, facts: &NodeFacts, on: &str) -> Self {
        let started_ns = facts.start().time_ns;
        let time_s = |bin: usize| {
            let offset_ns = grid.step_ns.saturating_mul(bin as u64);
            let time_ns = grid.start_ns.saturating_add(offset_ns).min(facts.end_ns());
            time_ns.saturating_sub(started_ns) as f64 / 1e9
        };
        let worst = worst_stretch(lost_s, IN_STRETCH * grid.step_ns as f64 / 1e9);
        Self {
            seconds: lost_s.iter().sum(),
            worst: worst.map(|(bins, lost_s)| Stretch {
                node: facts.host.clone(),
                on: on.to_owned(),
                start_s: time_s(bins.start),
                end_s: time_s(bins.end),
                lost_s,
            }),
            ..Self::default()
        }
    }

    pub fn joules(&self) -> Option<f64> {
        (self.known_s >= KNOWN * self.seconds).then_some(self.known_j)
    }

    /// Leaves at most `seconds` of it, with their part of the joules.
    pub fn keep(&mut self, seconds: f64) {
        if seconds < self.seconds {
            let part = seconds.max(0.0) / self.seconds;
            for figure in [&mut self.seconds, &mut self.known_s, &mut self.known_j] {
                *figure *= part;
            }
        }
    }

    pub fn add(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.known_s += other.known_s;
        self.known_j += other.known_j;
        self.starts += other.starts;
        self.work_s += other.work_s;
        self.bytes += other.bytes;
        let lost_s = |worst: &Option<Stretch>| worst.as_ref().map(|it| it.lost_s);
        if lost_s(&other.worst) > lost_s(&self.worst) {
            self.worst = other.worst;
        }
    }
}

/// The unbroken bins of at least `least_s` each that hold the most, and how much.
fn worst_stretch(lost_s: &[f64], least_s: f64) -> Option<(Range<usize>, f64)> {
    let (mut worst, mut start) = (None::<(Range<usize>, f64)>, 0);
    for stretch in lost_s.split(|&seconds| seconds < least_s) {
        let sum_s: f64 = stretch.iter().sum();
        if sum_s > worst.as_ref().map_or(0.0, |it| it.1) {
            worst = Some((start..start + stretch.len(), sum_s));
        }
        start += stretch.len() + 1;
    }
    worst
}

impl Sums {
    pub fn merge(&mut self, node: Self, ids: &Renumbering) {
        let Self {
            stalls,
            by_path,
            devices,
            capped,
            capped_domains,
        } = node;
        for (sum, more) in self.stalls.iter_mut().zip(stalls) {
            sum.add(more);
        }
        for (path, more_s) in in_order(by_path) {
            self.add_path(ids.path(path), more_s);
        }
        self.devices = self.devices.saturating_add(devices);
        self.capped.add(capped);
        self.capped_domains = self.capped_domains.saturating_add(capped_domains);
    }

    pub fn add_path(&mut self, path: PathId, more_s: [f64; 3]) {
        let sums_s = self.by_path.entry(path).or_default();
        (sums_s.iter_mut().zip(more_s)).for_each(|(sum_s, more_s)| *sum_s += more_s);
    }
}
