//! One sensor while it is polled: which readings to pass on, and how long to wait for it.

use ergscope_model::{Reading, Response, Unit};

use crate::clock::MS;
use crate::source::{Pace, Source, Stage};

/// How often an unchanged value is passed on, to tell a frozen sensor from an unread one.
const REPEAT_NS: u64 = 250 * MS;
/// How long the program waits for a sensor whose reads fail.
const FIRST_READING_NS: u64 = 20 * MS;
/// How long the end waits for a sensor that never moved, and for one that did.
const STILL_NS: u64 = 10 * MS;
const SHORTEST_WAIT_NS: u64 = 50 * MS;
const LONGEST_WAIT_NS: u64 = 250 * MS;
/// So many reads in a calibrated sensor's period place each update well enough.
const READS_PER_UPDATE: u64 = 10;

/// A source, and what has been seen of it.
pub struct Channel {
    pub index: usize,
    unit: Unit,
    /// Reading more often than this would tell nothing more.
    enough_ns: u64,
    source: Box<dyn Source>,
    due_ns: u64,
    polled_ns: u64,
    /// The newest reading, and the newest that was passed on.
    latest: Option<(Reading, Reading)>,
    changes: u64,
    first_change_ns: u64,
    last_change_ns: u64,
}

impl Channel {
    pub fn new(
        index: usize,
        unit: Unit,
        source: Box<dyn Source>,
        response: Option<Response>,
    ) -> Self {
        Self {
            index,
            unit,
            enough_ns: response.map_or(0, |response| response.period_ns / READS_PER_UPDATE),
            source,
            due_ns: 0,
            polled_ns: 0,
            latest: None,
            changes: 0,
            first_change_ns: 0,
            last_change_ns: 0,
        }
    }

    pub fn due_ns(&self) -> u64 {
        self.due_ns
    }

    pub fn make_due(&mut self) {
        self.due_ns = 0;
    }

    /// Reads the source into `readings`, where it leaves those that are to be passed on.
    pub fn poll(&mut self, pace: &Pace, readings: &mut Vec<Reading>) {
        let mut pace = *pace;
        if pace.stage == Stage::Running && self.enough_ns > pace.period_ns {
            pace.period_ns = self.enough_ns - self.enough_ns % pace.asked_ns;
        }
        self.polled_ns = pace.now_ns;
        self.due_ns = self.source.poll(&pace, readings);
        readings.retain_mut(|reading| self.is_news(reading));
    }

    fn is_news(&mut self, reading: &mut Reading) -> bool {
        if let Some((_, passed)) = self.latest {
            reading.time_ns = reading.time_ns.max(passed.time_ns);
            if reading.value != passed.value {
                if self.changes == 0 {
                    self.first_change_ns = reading.time_ns;
                }
                self.changes += 1;
                self.last_change_ns = reading.time_ns;
            } else if reading.time_ns - passed.time_ns < REPEAT_NS {
                self.latest = Some((*reading, passed));
                return false;
            }
        }
        self.latest = Some((*reading, *reading));
        true
    }

    fn is_gauge(&self) -> bool {
        matches!(self.unit, Unit::Gauge { .. })
    }

    /// Whether the program need wait for it no longer.
    pub fn has_started(&self, start_ns: u64) -> bool {
        let has_read = self.latest.is_some()
            || self.is_gauge()
            || self.polled_ns >= start_ns + FIRST_READING_NS;
        has_read && !self.source.is_learning()
    }

    /// Whether its readings reach past `end_ns`, or are not going to.
    pub fn has_finished(&self, end_ns: u64) -> bool {
        let (known_until_ns, wait_ns) = match (self.latest, self.changes) {
            _ if self.is_gauge() => (0, 0),
            (None, _) => (0, STILL_NS),
            (Some((latest, _)), _) if matches!(self.unit, Unit::Power { .. }) => {
                (latest.time_ns, SHORTEST_WAIT_NS)
            }
            (_, 0) => (0, STILL_NS),
            // Without a second change, nobody can tell how stale the first value was.
            (_, 1) => (0, LONGEST_WAIT_NS),
            (_, changes) => {
                let period_ns = (self.last_change_ns - self.first_change_ns) / (changes - 1);
                let wait_ns = (period_ns * 3 / 2).clamp(SHORTEST_WAIT_NS, LONGEST_WAIT_NS);
                (self.last_change_ns, wait_ns)
            }
        };
        known_until_ns >= end_ns || self.polled_ns >= end_ns + wait_ns
    }

    /// The last reading, if it was held back as a repeat.
    pub fn take_held_back(&mut self) -> Option<Reading> {
        let (latest, passed) = self.latest?;
        self.latest = Some((latest, latest));
        (latest != passed).then_some(latest)
    }
}
