//! How often a power sensor updates, where that is more often than its value changes.
//!
//! Equal readings are stale if the sensor is slow. They are fresh if the power is steady and the
//! sensor shows too few digits for its noise.

use std::collections::{BTreeSet, VecDeque};

use ergscope_model::Reading;

use super::periods::Periods;
use super::ticks::Repeats;

const CHANGES_KEPT: usize = 64;
const FEWEST_CHANGES: usize = 8;
/// A change by under one part in so many is noise, and a greater one the program's doing.
const NOISE_PARTS: u64 = 20;

pub struct Updates {
    spacings: Periods,
    /// The last changes, each with the value before it.
    changes: VecDeque<(u64, Reading)>,
}

impl Updates {
    pub fn new() -> Self {
        Self {
            spacings: Periods::new(),
            changes: VecDeque::new(),
        }
    }

    /// For two readings that follow each other.
    pub fn add(&mut self, from: Reading, to: Reading) {
        self.spacings.add(to.time_ns - from.time_ns);
        if from.value != to.value {
            if self.changes.len() == CHANGES_KEPT {
                self.changes.pop_front();
            }
            self.changes.push_back((from.value, to));
        }
    }

    /// The period of a sensor whose value usually changes after `usual_ns`.
    pub fn judge(&self, usual_ns: u64) -> (u64, Repeats) {
        let spacing_ns = self.spacings.median_ns().unwrap_or(usual_ns);
        let times_ns = || self.changes.iter().map(|(_, to)| to.time_ns);
        let pairs = times_ns().zip(times_ns().skip(1));
        let mut intervals_ns = Vec::from_iter(pairs.map(|(from_ns, to_ns)| to_ns - from_ns));
        intervals_ns.sort_unstable();
        let Some(&longest_ns) = intervals_ns.last() else {
            return (usual_ns, Repeats::Likely);
        };
        let shortest_ns = intervals_ns[intervals_ns.len() / 10];
        let is_uneven = longest_ns - shortest_ns > spacing_ns.saturating_add(shortest_ns / 2);
        let noise = Vec::from_iter(self.noise());
        let is_exact = noise.is_empty() && (is_uneven || self.has_recurring_values());
        if usual_ns <= spacing_ns.saturating_add(spacing_ns / 2) {
            let repeats = if is_exact {
                Repeats::Unlogged
            } else {
                Repeats::Likely
            };
            return (usual_ns, repeats);
        }
        let is_usual = |step| 2 * noise.iter().filter(|&it| it == step).count() > noise.len();
        let is_coarse = is_uneven && noise.iter().min().is_some_and(is_usual);
        let period_ns = if is_coarse && are_multiples(&intervals_ns, shortest_ns, spacing_ns) {
            shortest_ns.clamp(spacing_ns, usual_ns)
        } else if is_coarse || is_exact {
            spacing_ns
        } else {
            usual_ns
        };
        let repeats = match self.changes.len() {
            ..FEWEST_CHANGES if period_ns / 2 > spacing_ns => Repeats::Doubtful,
            _ if period_ns < usual_ns => Repeats::Sure,
            _ => Repeats::Likely,
        };
        (period_ns, repeats)
    }

    /// The sizes of the small changes.
    fn noise(&self) -> impl Iterator<Item = u64> {
        self.changes.iter().filter_map(|(before, to)| {
            Some(before.abs_diff(to.value)).filter(|&size| size < before / NOISE_PARTS)
        })
    }

    fn has_recurring_values(&self) -> bool {
        let values = self.changes.iter().flat_map(|it| [it.0, it.1.value]);
        BTreeSet::from_iter(values).len() <= self.changes.len()
    }
}

/// Whether nearly all intervals fit a clock of this period that is read at this spacing.
fn are_multiples(intervals_ns: &[u64], period_ns: u64, spacing_ns: u64) -> bool {
    let fits = |interval_ns: &&u64| {
        let over_ns = interval_ns.checked_rem(period_ns).unwrap_or(0);
        over_ns.min(period_ns - over_ns) <= spacing_ns.saturating_add(period_ns / 8)
    };
    5 * intervals_ns.iter().filter(fits).count() >= 4 * intervals_ns.len()
}
