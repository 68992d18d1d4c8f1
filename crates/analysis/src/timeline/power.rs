//! A node's sensors as series, with the wraps, resets and stale values dealt with as in a report.

use std::ops::Range;

use ergscope_model::timeline::{Gauge, Interval, Power, Series};
use ergscope_model::{Reading, Unit};

use super::series::Raw;
use super::{Frame, WantedSeries};
use crate::energy::meter::{Curve, Grid, Meter, Meters};
use crate::node;

/// A gauge keeps at most about this many values.
pub const MAX_VALUES: u64 = 1 << 17;

pub struct Sensors {
    /// On the boot clock.
    span_ns: Range<u64>,
    grid: Grid,
    meters: Meters,
    /// By sensor, each with the size of a count.
    gauges: Vec<Option<(Gauge, f64)>>,
    raw: Raw,
}

impl Sensors {
    pub fn new(frame: &Frame<'_>, wanted: WantedSeries<'_>) -> Self {
        let facts = frame.facts;
        let (span_ns, grid) = node::selected_time(facts, frame.selection);
        let gauges = facts.sensors.iter().map(|sensor| {
            let Unit::Gauge {
                quantity,
                per_count,
            } = sensor.unit
            else {
                return None;
            };
            let gauge = Gauge {
                domain: sensor.domain.clone(),
                quantity,
                values: Vec::new(),
            };
            Some((gauge, per_count))
        });
        Self {
            span_ns,
            grid,
            meters: Meters::new(&facts.domains, &facts.sensors, grid),
            gauges: gauges.collect(),
            raw: Raw::new(facts, wanted),
        }
    }

    pub fn span_ns(&self, frame: &Frame<'_>) -> Range<u64> {
        frame.common_ns(self.span_ns.start)..frame.common_ns(self.span_ns.end)
    }

    pub fn push(&mut self, sensor: usize, readings: &[Reading]) {
        self.meters.push(sensor, readings);
        self.raw.push(sensor, readings, &self.span_ns);
        let Some(Some((Gauge { values, .. }, per_count))) = self.gauges.get_mut(sensor) else {
            return;
        };
        let Range { start, end } = self.span_ns;
        let step_ns = (end - start) / MAX_VALUES;
        for reading in readings.iter().filter(|it| it.time_ns <= end) {
            let (time_ns, value) = (
                reading.time_ns.max(start),
                reading.value as f64 * *per_count,
            );
            match values.last_mut() {
                Some(last) if time_ns <= last.0.saturating_add(step_ns) => last.1 = value,
                Some(last) if last.1 == value => {}
                _ => values.push((time_ns, value)),
            }
        }
    }

    pub fn finish(self, frame: &Frame<'_>) -> (Vec<Power>, Vec<Gauge>, Vec<Series>) {
        let (meters, _) = self.meters.finish(self.span_ns.end);
        let power = |meter: Meter| {
            let mut intervals = intervals(&meter, self.grid, &self.span_ns)?;
            intervals.retain_mut(|it| {
                (it.from_ns, it.to_ns) = (frame.common_ns(it.from_ns), frame.common_ns(it.to_ns));
                it.from_ns < it.to_ns
            });
            (!intervals.is_empty()).then_some(Power {
                domain: meter.domain,
                counted: meter.counted,
                intervals,
            })
        };
        let mut gauges: Vec<_> = self.gauges.into_iter().flatten().map(|it| it.0).collect();
        gauges.retain(|gauge| !gauge.values.is_empty());
        for (time_ns, _) in gauges.iter_mut().flat_map(|gauge| &mut gauge.values) {
            *time_ns = frame.common_ns(*time_ns);
        }
        let powers = meters.into_iter().filter_map(power).collect();
        (powers, gauges, self.raw.finish(frame))
    }
}

/// The sensor's own intervals, and what its curve knows before the first and after the last.
fn intervals(meter: &Meter, grid: Grid, span_ns: &Range<u64>) -> Option<Vec<Interval>> {
    let (curve, ticks) = (meter.curve.as_ref()?, &meter.ticks.first()?.list);
    let inside = ticks.iter().filter(|tick| tick.to_ns <= span_ns.end);
    let mut all = Vec::from_iter(inside.map(|tick| Interval {
        from_ns: tick.from_ns,
        to_ns: tick.to_ns,
        joules: tick.joules,
    }));
    let first_ns = all.first().map_or(span_ns.end, |it| it.from_ns);
    let last_ns = all.last().map_or(span_ns.end, |it| it.to_ns);
    let (joules, known_ns) = known(curve, grid, span_ns, span_ns.start..first_ns);
    let before = Interval {
        from_ns: first_ns - known_ns,
        to_ns: first_ns,
        joules,
    };
    let (joules, known_ns) = known(curve, grid, span_ns, last_ns..span_ns.end);
    let after = Interval {
        from_ns: last_ns,
        to_ns: last_ns + known_ns,
        joules,
    };
    all.insert(0, before);
    all.push(after);
    Some(all)
}

/// The joules in a part of the span, and for how long they are known.
fn known(curve: &Curve, grid: Grid, span_ns: &Range<u64>, part_ns: Range<u64>) -> (f64, u64) {
    let (mut joules, mut known_ns) = (0.0, 0.0);
    let bin_at = |time_ns: u64| ((time_ns - grid.start_ns) / grid.step_ns) as usize;
    for bin in bin_at(part_ns.start)..grid.bins.min(bin_at(part_ns.end) + 1) {
        let from_ns = grid.start_ns + bin as u64 * grid.step_ns;
        let to_ns = span_ns.end.min(from_ns.saturating_add(grid.step_ns));
        let inside_ns = to_ns.min(part_ns.end) - from_ns.max(part_ns.start);
        let share = inside_ns as f64 / (to_ns - from_ns) as f64;
        joules += share * curve.joules[bin];
        known_ns += share * f64::from(curve.known[bin]) * grid.step_ns as f64;
    }
    (
        joules,
        (known_ns.round() as u64).min(part_ns.end - part_ns.start),
    )
}
