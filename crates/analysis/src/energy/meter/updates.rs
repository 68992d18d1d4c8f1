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
    /// Whether any change at all was noise.
    is_noisy: bool,
}

impl Updates {
    pub fn new() -> Self {
        Self {
            spacings: Periods::new(),
            changes: VecDeque::new(),
            is_noisy: false,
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
            self.is_noisy |= noise(from.value, to.value).is_some();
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
        let is_exact = !self.is_noisy && (is_uneven || self.has_recurring_values());
        if usual_ns <= spacing_ns.saturating_add(spacing_ns / 2) {
            let repeats = if is_exact {
                Repeats::Unknown
            } else {
                Repeats::Likely
            };
            return (usual_ns, repeats);
        }
        let is_coarse = is_uneven && self.is_noisy && self.flickers();
        let has_beat = are_multiples(&intervals_ns, shortest_ns, spacing_ns);
        let beat_ns = shortest_ns.clamp(spacing_ns, usual_ns);
        let has_few = self.changes.len() < FEWEST_CHANGES;
        let doubtful = |period_ns: u64| match period_ns / 2 > spacing_ns {
            true => (period_ns, Repeats::Doubtful),
            false => (period_ns, Repeats::Sure),
        };
        match (is_exact || is_coarse, has_beat, has_few) {
            (true, true, false) if is_coarse && beat_ns == usual_ns => (usual_ns, Repeats::Likely),
            (true, true, false) if is_coarse => (beat_ns, Repeats::Sure),
            (true, true, true) if is_coarse => doubtful(beat_ns),
            // The beat may be a slow sensor's or the program's, and whole holds suit both.
            (true, true, false) => (beat_ns, Repeats::Unknown),
            (true, ..) => (spacing_ns, Repeats::Sure),
            (false, _, true) => doubtful(usual_ns),
            (false, _, false) => (usual_ns, Repeats::Likely),
        }
    }

    /// Whether the last small changes, if any, were mostly by the least step.
    fn flickers(&self) -> bool {
        let sizes = Vec::from_iter(self.changes.iter().filter_map(|it| noise(it.0, it.1.value)));
        let is_usual = |step| 2 * sizes.iter().filter(|&it| it == step).count() > sizes.len();
        sizes.iter().min().is_none_or(is_usual)
    }

    fn has_recurring_values(&self) -> bool {
        let values = self.changes.iter().flat_map(|it| [it.0, it.1.value]);
        BTreeSet::from_iter(values).len() <= self.changes.len()
    }
}

/// The size of a change, if it is small.
fn noise(before: u64, after: u64) -> Option<u64> {
    Some(before.abs_diff(after)).filter(|size| size.saturating_mul(NOISE_PARTS) < before)
}

/// Whether nearly all intervals fit a clock of this period that is read at this spacing.
fn are_multiples(intervals_ns: &[u64], period_ns: u64, spacing_ns: u64) -> bool {
    let fits = |interval_ns: &&u64| {
        let over_ns = interval_ns.checked_rem(period_ns).unwrap_or(0);
        over_ns.min(period_ns - over_ns) <= spacing_ns.saturating_add(period_ns / 8)
    };
    5 * intervals_ns.iter().filter(fits).count() >= 4 * intervals_ns.len()
}
