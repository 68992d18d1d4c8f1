//! Where a sensor's intervals are booked: as joules, or as faults.

use std::collections::BTreeMap;

use ergscope_model::{Reading, code};

use super::curve::{Curve, Grid};
use super::notes::duration;
use super::ticks::Gatherer;

/// What can be wrong between two readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// The counter went down, and no wrap explains it.
    Fell,
    /// The value means more power than any hardware draws.
    Absurd,
    /// The counter may have gone round unseen.
    HiddenWrap,
    /// The counter stood still, and went on from where it was.
    Stopped,
    /// The power read zero.
    Zero,
    /// The power was not read for a long time.
    Unread,
    /// One reading was off the track that those around it follow. No energy is lost.
    Glitch,
    /// The counter stood still and then caught up. No energy is lost.
    Stalled,
    /// The counter was not read for a long time. No energy is lost.
    Skipped,
}

/// How often a fault was seen.
pub struct Tally {
    count: u64,
    total_ns: u64,
    /// The values before and after its first time.
    example: (u64, u64),
}

impl Fault {
    pub fn code(self) -> &'static str {
        match self {
            Self::Stopped | Self::Zero | Self::Stalled => code::SENSOR_FROZEN,
            _ => code::SENSOR_GAP,
        }
    }

    /// What the sensor did.
    pub fn cause(self, tally: &Tally) -> String {
        let ((from, to), time) = (tally.example, duration(tally.total_ns));
        let cause = match self {
            Self::Fell => format!("fell from {from} to {to}, which is a reset and no known wrap"),
            Self::Absurd => format!("went from {from} to {to}, which no real power explains"),
            Self::HiddenWrap => format!("gave no new value for {time}, long enough to hide a wrap"),
            Self::Stopped => format!("stood still for {time} and did not catch up"),
            Self::Zero => format!("read 0 W for {time}"),
            Self::Unread | Self::Skipped => format!("could not be read for {time}"),
            Self::Glitch => format!("strayed from {from} to {to} and came back"),
            Self::Stalled => format!("stood still for {time} and then caught up"),
        };
        match tally.count {
            2.. if self != Self::Zero => format!("{cause} ({} times in all)", tally.count),
            _ => cause,
        }
    }

    /// What that means for the report.
    pub fn effect(self, tally: &Tally) -> String {
        match self {
            Self::Glitch => "the stray reading is ignored".to_owned(),
            Self::Stalled | Self::Skipped => {
                "the total is right, but is spread evenly over that time".to_owned()
            }
            Self::HiddenWrap => "the energy of that time is unknown and left out; \
                                 a shorter --sensor-period may help"
                .to_owned(),
            _ => format!(
                "the energy of {} is unknown and left out",
                duration(tally.total_ns)
            ),
        }
    }
}

/// One sensor's curve and faults so far.
pub struct Ledger {
    pub grid: Grid,
    /// Allocated with the first joules.
    pub curve: Option<Curve>,
    pub ticks: Gatherer,
    pub faults: BTreeMap<Fault, Tally>,
}

impl Ledger {
    pub fn new(grid: Grid, is_power: bool) -> Self {
        Self {
            grid,
            curve: None,
            ticks: Gatherer::new(grid, is_power),
            faults: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, from: Reading, to: Reading, joules: f64) {
        let curve = self.curve.get_or_insert_with(|| Curve::unknown(self.grid));
        curve.add(self.grid, from.time_ns, to.time_ns, joules);
        self.ticks.add(from, to, joules);
    }

    /// For an interval that was just added, and lasted many periods.
    pub fn mark_gap(&mut self, from: Reading, to: Reading) {
        if let Some(curve) = &mut self.curve {
            curve.mark_gap(self.grid, from.time_ns, to.time_ns);
        }
    }

    /// Notes a fault, unless it lies outside the run.
    pub fn flag(&mut self, from: Reading, to: Reading, fault: Fault) {
        let (start_ns, end_ns) = (self.grid.start_ns, self.grid.end_ns());
        if to.time_ns <= start_ns || from.time_ns >= end_ns {
            return;
        }
        let tally = self.faults.entry(fault).or_insert(Tally {
            count: 0,
            total_ns: 0,
            example: (from.value, to.value),
        });
        tally.count += 1;
        tally.total_ns += to.time_ns.min(end_ns) - from.time_ns.max(start_ns);
    }
}
