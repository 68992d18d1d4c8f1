//! The median of any number of intervals, in fixed space.

use std::ops::RangeInclusive;

/// Buckets to a doubling: each is 9% wide, and the mean of its members refines that.
const STEPS: f64 = 8.0;
const BUCKETS: usize = 64 * STEPS as usize + 1;

pub struct Periods {
    /// How many intervals, and their sum.
    buckets: Vec<(u64, u64)>,
    /// The last bucket, and intervals that are known to lie in it. That saves most logarithms.
    last: (usize, RangeInclusive<u64>),
}

impl Periods {
    pub fn new() -> Self {
        Self {
            buckets: vec![(0, 0); BUCKETS],
            last: (0, 1..=1),
        }
    }

    pub fn add(&mut self, interval_ns: u64) {
        if interval_ns == 0 {
            return;
        }
        let (last, known) = &self.last;
        if !known.contains(&interval_ns) {
            let bucket = ((interval_ns as f64).log2() * STEPS) as usize;
            let known = match bucket == *last {
                true => interval_ns.min(*known.start())..=interval_ns.max(*known.end()),
                false => interval_ns..=interval_ns,
            };
            self.last = (bucket, known);
        }
        let (count, sum_ns) = &mut self.buckets[self.last.0];
        *count += 1;
        *sum_ns += interval_ns;
    }

    pub fn median_ns(&self) -> Option<u64> {
        let total: u64 = self.buckets.iter().map(|(count, _)| count).sum();
        let mut seen = 0;
        let (count, sum_ns) = self.buckets.iter().find(|(count, _)| {
            seen += count;
            2 * seen >= total
        })?;
        sum_ns.checked_div(*count)
    }
}
