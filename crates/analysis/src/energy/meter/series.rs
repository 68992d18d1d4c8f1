//! One sensor's readings: what they add up to, and what to say about them.

use std::collections::{BTreeMap, VecDeque};

use ergscope_model::{Reading, Sensor, Unit, code};

use super::MS;
use super::counter::{Change, Counter};
use super::curve::{Curve, Grid};
use super::ledger::{Fault, Ledger, Tally};
use super::notes::{Notes, duration};
use super::periods::Periods;
use super::power::Power;
use super::ticks::{Repeats, Ticks};

/// A value that stays for this long is frozen; for less, its sensor may just be slow.
const FROZEN_NS: u64 = 250 * MS;
/// A time this far after the grid is of no use. If damaged, it would put the rest out of order.
const FAR_FUTURE_NS: u64 = 3_600_000 * MS;
/// How many of the last changes are kept, to tell whether two sensors are one.
const CHANGES_KEPT: usize = 32;
const FROZEN_CURE: &str = "run outside a virtual machine, or reload the driver";

enum Decoder {
    Counter(Counter),
    Power(Power),
}

/// When a sensor was read, and when it last changed.
#[derive(Clone, Copy)]
struct Span {
    first_ns: u64,
    changed_ns: u64,
    last: Reading,
}

pub struct Series {
    sensor: Sensor,
    /// `None` if the unit makes no sense.
    decoder: Option<Decoder>,
    ledger: Ledger,
    span: Option<Span>,
    changes: u64,
    last_changes: VecDeque<Reading>,
    periods: Periods,
    out_of_order: u64,
}

impl Series {
    /// `None` for a gauge.
    pub fn new(sensor: Sensor, grid: Grid, may_rest: bool) -> Option<Self> {
        let (size, decoder) = match sensor.unit {
            Unit::Energy {
                joules_per_count: size,
                wraps_at,
            } => (
                size,
                Decoder::Counter(Counter::new(size, wraps_at, may_rest)),
            ),
            Unit::Power {
                watts_per_count: size,
            } => (
                size,
                Decoder::Power(Power::new(size, may_rest, sensor.response)),
            ),
            Unit::Gauge { .. } => return None,
        };
        Some(Self {
            ledger: Ledger::new(grid, matches!(decoder, Decoder::Power(_))),
            sensor,
            decoder: (size > 0.0 && size.is_finite()).then_some(decoder),
            span: None,
            changes: 0,
            last_changes: VecDeque::new(),
            periods: Periods::new(),
            out_of_order: 0,
        })
    }

    pub fn push(&mut self, reading: Reading) {
        let Some(decoder) = &mut self.decoder else {
            return;
        };
        if reading.time_ns > self.ledger.grid.end_ns().saturating_add(FAR_FUTURE_NS) {
            return;
        }
        if reading.time_ns < self.span.map_or(0, |span| span.last.time_ns) {
            self.out_of_order += 1;
            return;
        }
        let is_first = self.span.is_none();
        let span = self.span.get_or_insert(Span {
            first_ns: reading.time_ns,
            changed_ns: reading.time_ns,
            last: reading,
        });
        let last = std::mem::replace(&mut span.last, reading);
        let has_changed = reading.value != last.value;
        let interval_ns = reading.time_ns - span.changed_ns;
        match decoder {
            Decoder::Power(power) if !is_first => power.hold(last, reading, &mut self.ledger),
            Decoder::Counter(counter) if is_first || has_changed => {
                let was_watched = last.time_ns - span.changed_ns >= interval_ns / 3;
                counter.push(
                    Change {
                        reading,
                        was_watched,
                    },
                    &mut self.ledger,
                );
            }
            _ => {}
        }
        if has_changed {
            // The first reading falls anywhere in a period.
            if self.changes > 0 {
                self.periods.add(interval_ns);
            }
            span.changed_ns = reading.time_ns;
            self.changes += 1;
            if self.last_changes.len() == CHANGES_KEPT {
                self.last_changes.pop_front();
            }
            self.last_changes.push_back(reading);
        }
    }

    pub fn finish(mut self, end_ns: u64) -> Outcome {
        let (mut period_ns, mut repeats) = (self.periods.median_ns(), Repeats::default());
        let has_unit = self.decoder.is_some();
        match self.decoder {
            Some(Decoder::Counter(counter)) => counter.finish(period_ns, &mut self.ledger),
            Some(Decoder::Power(power)) => {
                let judged = period_ns.map(|usual_ns| power.updates.judge(usual_ns));
                (period_ns, repeats) = (judged.map(|it| it.0), judged.map_or(repeats, |it| it.1));
            }
            None => {}
        }
        let Ledger {
            grid,
            curve,
            ticks,
            faults,
        } = self.ledger;
        Outcome {
            ticks: ticks.finish(period_ns, repeats, self.sensor.response),
            sensor: self.sensor,
            curve: curve.and_then(|curve| curve.until(grid, end_ns)),
            period_ns,
            changes: self.changes,
            last_changes: self.last_changes.into(),
            has_unit,
            span: self.span,
            run_ns: (grid.start_ns, end_ns),
            faults,
            out_of_order: self.out_of_order,
        }
    }
}

/// A sensor whose readings have all come.
pub struct Outcome {
    pub sensor: Sensor,
    pub curve: Option<Curve>,
    pub ticks: Ticks,
    pub period_ns: Option<u64>,
    pub changes: u64,
    pub last_changes: Vec<Reading>,
    has_unit: bool,
    span: Option<Span>,
    run_ns: (u64, u64),
    faults: BTreeMap<Fault, Tally>,
    out_of_order: u64,
}

impl Outcome {
    pub fn is_power(&self) -> bool {
        matches!(self.sensor.unit, Unit::Power { .. })
    }

    pub fn is_still_counter(&self) -> bool {
        !self.is_power() && self.span.is_some() && self.changes == 0
    }

    /// Whether most of its last changes were by one and the same amount, at uneven times.
    fn moves_by_steps(&self) -> bool {
        let pairs = || self.last_changes.windows(2);
        let rises = || pairs().map(|pair| pair[1].value.abs_diff(pair[0].value));
        let intervals = || pairs().map(|pair| pair[1].time_ns - pair[0].time_ns);
        let step = rises().min();
        2 * rises().filter(|&rise| Some(rise) == step).count() > rises().count()
            && intervals().max()
                > intervals()
                    .min()
                    .map(|least| least.saturating_add(least / 2))
    }

    /// Says why it measured nothing, and which source is used `instead`.
    pub fn note_failure(&self, instead: Option<&str>, notes: &mut Notes) {
        let run_ns = self.run_ns.1 - self.run_ns.0;
        let (code, cause, cure) = match (self.span, self.faults.first_key_value()) {
            _ if !self.has_unit => {
                let cause = "came with a unit that makes no sense".to_owned();
                (code::DAMAGED_INPUT, cause, "record the run again")
            }
            (_, Some((fault, tally))) => (fault.code(), fault.cause(tally), FROZEN_CURE),
            (Some(span), _)
                if self.changes == 0 && span.last.time_ns - span.first_ns >= FROZEN_NS =>
            {
                let cause = format!("did not change for {}", duration(run_ns));
                (code::SENSOR_FROZEN, cause, FROZEN_CURE)
            }
            (Some(_), _) if run_ns < FROZEN_NS => {
                let cause = format!("had no time to tick in a run of {}", duration(run_ns));
                (code::SENSOR_GAP, cause, "measure a longer run")
            }
            _ => {
                let cause = "gave no usable reading during the run".to_owned();
                (code::SENSOR_GAP, cause, "see `ergscope doctor`")
            }
        };
        let text = match instead {
            Some(source) => format!("{cause}; {source} is used instead"),
            None => format!("{cause}, so that energy is left out; {cure}"),
        };
        notes.add(code, &self.sensor.domain, text);
    }

    /// Says what is missing from its curve, or doubtful in it.
    pub fn note_faults(&self, notes: &mut Notes) {
        let mut note = |code, text| notes.add(code, &self.sensor.domain, text);
        for (fault, tally) in &self.faults {
            note(
                fault.code(),
                format!("{}; {}", fault.cause(tally), fault.effect(tally)),
            );
        }
        if self.out_of_order > 0 {
            let text = format!(
                "had readings out of order ({} in all), which are ignored",
                self.out_of_order
            );
            note(code::DAMAGED_INPUT, text);
        }
        if self.changes == 1 && !self.is_power() {
            let text = "changed only once, and that step may hold energy from before the run; \
                        measure a longer run";
            note(code::SENSOR_GAP, text.to_owned());
        }
        let Some(span) = self.span else {
            return;
        };
        let (start_ns, end_ns) = self.run_ns;
        let matters = |missing_ns: u64| missing_ns > (2 * MS).max((end_ns - start_ns) / 100);
        let mut note_missing = |code, cause: &str, missing_ns, cure: &str| {
            let time = duration(missing_ns);
            note(
                code,
                format!("{cause} {time} of the run, so that energy is left out{cure}"),
            );
        };
        let head_ns = span.first_ns.saturating_sub(start_ns);
        if matters(head_ns) {
            note_missing(
                code::SENSOR_GAP,
                "gave no reading in the first",
                head_ns,
                "",
            );
        }
        let known_ns = if self.is_power() {
            span.last.time_ns
        } else {
            span.changed_ns
        };
        let tail_ns = end_ns.saturating_sub(known_ns);
        // At idle, a coarse counter takes many times as long to fill a step.
        let periods = if self.moves_by_steps() { 10 } else { 3 };
        let frozen_ns = FROZEN_NS.max(self.period_ns.unwrap_or(0).saturating_mul(periods));
        if tail_ns > 0 && span.last.time_ns - known_ns >= frozen_ns {
            let cure = format!("; {FROZEN_CURE}");
            note_missing(
                code::SENSOR_FROZEN,
                "did not change in the last",
                tail_ns,
                &cure,
            );
        } else if matters(tail_ns) {
            note_missing(
                code::SENSOR_GAP,
                "gave no new value in the last",
                tail_ns,
                "",
            );
        }
    }
}
