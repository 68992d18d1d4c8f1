//! Joules from power readings. Every change is recorded, so a value holds until the next.

use ergscope_model::{Reading, Response};

use super::ledger::{Fault, Ledger};
use super::updates::Updates;
use super::{ABSURD_WATTS, MS, seconds};

/// A value holds for a second, or for this many of the intervals at which it is being read.
const HOLDS_NS: u64 = 1000 * MS;
const HOLDS_INTERVALS: u64 = 5;

pub struct Power {
    watts_per_count: f64,
    may_rest: bool,
    /// The longest that a value has held for of late, or at first a generous guess.
    interval_ns: u64,
    pub updates: Updates,
}

impl Power {
    pub fn new(watts_per_count: f64, may_rest: bool, response: Option<Response>) -> Self {
        Self {
            watts_per_count,
            may_rest,
            interval_ns: response.map_or(0, |it| it.period_ns).max(2 * HOLDS_NS),
            updates: Updates::new(),
        }
    }

    /// Books the time between two readings that follow each other.
    pub fn hold(&mut self, from: Reading, to: Reading, ledger: &mut Ledger) {
        let watts = from.value as f64 * self.watts_per_count;
        let interval_ns = to.time_ns - from.time_ns;
        let longest_ns = self
            .interval_ns
            .saturating_mul(HOLDS_INTERVALS)
            .max(HOLDS_NS);
        self.interval_ns = interval_ns.max(self.interval_ns / 4 * 3);
        self.updates.add(from, to);
        if watts > ABSURD_WATTS {
            ledger.flag(from, to, Fault::Absurd);
        } else if interval_ns > longest_ns {
            ledger.flag(from, to, Fault::Unread);
        } else if from.value == 0 && !self.may_rest {
            ledger.flag(from, to, Fault::Zero);
        } else {
            ledger.add(from, to, watts * seconds(interval_ns));
        }
    }
}
