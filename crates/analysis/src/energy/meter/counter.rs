//! Joules from an energy counter, through wraps, resets, stalls and stray readings.
//!
//! Only changes are data points: a repeated value just means that the sensor is slower than
//! the polling. A change that looks odd is held back until the next one shows what it was.

use ergscope_model::Reading;

use super::ledger::{Fault, Ledger};
use super::{ABSURD_WATTS, MS, seconds};

/// A rise is ordinary up to this power, or up to `ORDINARY_SURGE` times the recent power.
const ORDINARY_WATTS: f64 = 1000.0;
const ORDINARY_SURGE: f64 = 10.0;
/// A counter has stalled if it rests for this long, and for `STALL_PERIODS` of its periods.
const STALL_NS: u64 = 500 * MS;
const STALL_PERIODS: f64 = 10.0;
/// A step of power between readings this far apart is misplaced by more than a margin allows for.
const GAP_PERIODS: f64 = 4.0;
/// What a domain is taken to draw before anything is known of it.
const GUESSED_WATTS: f64 = 100.0;

/// A reading that differs from the one before it.
#[derive(Clone, Copy)]
pub struct Change {
    pub reading: Reading,
    /// Whether the old value was still being read for most of the time before it.
    pub was_watched: bool,
}

/// Sums over the sound intervals of about the last second.
#[derive(Clone, Copy, Default)]
struct Recent {
    joules: f64,
    seconds: f64,
    changes: f64,
}

impl Recent {
    fn add(&mut self, joules: f64, seconds: f64) {
        let kept = 1.0 / (1.0 + seconds);
        self.joules = self.joules * kept + joules;
        self.seconds = self.seconds * kept + seconds;
        self.changes = self.changes * kept + 1.0;
    }

    fn watts(&self) -> Option<f64> {
        (self.seconds > 0.0).then(|| self.joules / self.seconds)
    }

    fn period_s(&self) -> Option<f64> {
        (self.seconds > 0.0).then(|| self.seconds / self.changes)
    }
}

pub struct Counter {
    joules_per_count: f64,
    wraps_at: Option<u64>,
    may_rest: bool,
    /// The last reading that is accounted for.
    anchor: Option<Reading>,
    held_back: Option<Change>,
    /// The first interval. It is booked last, when the sensor's period is known.
    opening: Option<(Reading, Change)>,
    recent: Recent,
}

impl Counter {
    pub fn new(joules_per_count: f64, wraps_at: Option<u64>, may_rest: bool) -> Self {
        Self {
            joules_per_count,
            wraps_at,
            may_rest,
            anchor: None,
            held_back: None,
            opening: None,
            recent: Recent::default(),
        }
    }

    /// Takes the first reading, or a change.
    pub fn push(&mut self, change: Change, ledger: &mut Ledger) {
        let next = change.reading;
        let mut anchor = *self.anchor.get_or_insert(next);
        if let Some(odd) = self.held_back.take() {
            if self.is_stray(anchor, odd.reading, next) {
                ledger.flag(anchor, odd.reading, Fault::Glitch);
            } else {
                self.settle(anchor, odd, ledger);
                anchor = odd.reading;
            }
        }
        if next.value > anchor.value && self.ordinary_rise(anchor, next).is_some() {
            self.settle(anchor, change, ledger);
        } else if next.value != anchor.value {
            self.held_back = Some(change);
        }
    }

    pub fn finish(mut self, period_ns: Option<u64>, ledger: &mut Ledger) {
        if let (Some(anchor), Some(odd)) = (self.anchor, self.held_back) {
            self.settle(anchor, odd, ledger);
        }
        if let Some((mut first, change)) = self.opening {
            // The first value dates from the tick before it was read.
            let tick_ns = change
                .reading
                .time_ns
                .saturating_sub(period_ns.unwrap_or(0));
            first.time_ns = first.time_ns.min(tick_ns);
            self.book(first, change, ledger);
        }
    }

    fn settle(&mut self, from: Reading, to: Change, ledger: &mut Ledger) {
        self.anchor = Some(to.reading);
        match self.opening {
            None => self.opening = Some((from, to)),
            Some(_) => self.book(from, to, ledger),
        }
    }

    fn book(&mut self, from: Reading, change: Change, ledger: &mut Ledger) {
        let to = change.reading;
        let joules = match self.judge(from, change) {
            Ok(joules) => joules,
            Err(fault) => return ledger.flag(from, to, fault),
        };
        if self.is_long(from, to) && !self.may_rest {
            let fault = if change.was_watched {
                Fault::Stalled
            } else {
                Fault::Skipped
            };
            ledger.flag(from, to, fault);
        }
        ledger.add(from, to, joules);
        let is_unread = !change.was_watched && self.lasts(from, to, GAP_PERIODS);
        if is_unread || self.is_long(from, to) {
            ledger.mark_gap(from, to);
        }
        self.recent.add(joules, seconds(to.time_ns - from.time_ns));
    }

    /// The joules of an interval, if they can be vouched for.
    fn judge(&self, from: Reading, change: Change) -> Result<f64, Fault> {
        let to = change.reading;
        let interval_s = seconds(to.time_ns - from.time_ns);
        // A reset looks like a wrap, but for the power that the wrap would need.
        let joules = match to.value < from.value {
            true => self.ordinary_rise(from, to),
            false => self.rise(from, to),
        };
        let joules = joules.ok_or(Fault::Fell)?;
        if joules > ABSURD_WATTS * (interval_s + self.staleness_s()) {
            return Err(Fault::Absurd);
        }
        let is_one_tick = joules * self.recent.changes <= 3.0 * self.recent.joules;
        if change.was_watched && self.is_long(from, to) && is_one_tick && !self.may_rest {
            return Err(Fault::Stopped);
        }
        // Had the power doubled, would that have been enough for one more lap?
        let lap = self
            .wraps_at
            .map_or(f64::INFINITY, |at| at as f64 * self.joules_per_count);
        if joules + lap < 2.0 * self.recent.watts().unwrap_or(GUESSED_WATTS) * interval_s {
            return Err(Fault::HiddenWrap);
        }
        Ok(joules)
    }

    /// The joules between two readings, through one wrap at most.
    fn rise(&self, from: Reading, to: Reading) -> Option<f64> {
        let wrapped = || Some(self.wraps_at?.checked_sub(from.value)? + to.value);
        let counts = to.value.checked_sub(from.value).or_else(wrapped)?;
        Some(counts as f64 * self.joules_per_count)
    }

    fn ordinary_rise(&self, from: Reading, to: Reading) -> Option<f64> {
        let watts = ORDINARY_WATTS.max(ORDINARY_SURGE * self.recent.watts().unwrap_or(0.0));
        let most = watts * (seconds(to.time_ns - from.time_ns) + self.staleness_s());
        self.rise(from, to).filter(|&joules| joules <= most)
    }

    /// How much older than its reading a value may be.
    fn staleness_s(&self) -> f64 {
        self.recent
            .period_s()
            .map_or(1.0, |period_s| period_s.max(0.1))
    }

    fn is_long(&self, from: Reading, to: Reading) -> bool {
        to.time_ns - from.time_ns > STALL_NS && self.lasts(from, to, STALL_PERIODS)
    }

    fn lasts(&self, from: Reading, to: Reading, periods: f64) -> bool {
        let is_longer = |period_s| seconds(to.time_ns - from.time_ns) > periods * period_s;
        self.recent.period_s().is_some_and(is_longer)
    }

    /// Whether the counter makes more sense without `odd` than with it.
    fn is_stray(&self, anchor: Reading, odd: Reading, next: Reading) -> bool {
        let Some(direct) = self.ordinary_rise(anchor, next) else {
            return false;
        };
        let surprise = |from: Reading, joules: f64| match self.recent.watts() {
            Some(watts) => (joules - watts * seconds(next.time_ns - from.time_ns)).abs(),
            None => joules,
        };
        match (self.rise(anchor, odd), self.rise(odd, next)) {
            // The two ways differ by a whole lap, if at all.
            (Some(before), Some(after)) => {
                let is_extra_lap = before + after > direct + self.joules_per_count;
                is_extra_lap && surprise(anchor, direct) < surprise(anchor, before + after)
            }
            (None, Some(after)) => surprise(anchor, direct) < surprise(odd, after),
            (_, None) => true,
        }
    }
}
