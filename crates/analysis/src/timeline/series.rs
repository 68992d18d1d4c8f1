//! Sensors' own readings, for an export that names them as another tool would.

use std::ops::Range;

use ergscope_model::timeline::Series;
use ergscope_model::{Reading, Unit};

use super::power::MAX_VALUES;
use super::{Frame, WantedSeries};
use crate::facts::NodeFacts;

/// By sensor.
pub struct Raw(Vec<Gathered>);

struct Gathered {
    wanted: Vec<Series>,
    last: Option<u64>,
    counts: Vec<(u64, f64)>,
    total: f64,
}

impl Raw {
    pub fn new(facts: &NodeFacts, wanted: WantedSeries<'_>) -> Self {
        let sensors = facts.sensors.iter().zip(&facts.papi_names);
        let gathered = sensors.map(|(sensor, names)| Gathered {
            wanted: wanted(sensor, names),
            last: None,
            counts: Vec::new(),
            total: 0.0,
        });
        Self(gathered.collect())
    }

    pub fn push(&mut self, sensor: usize, readings: &[Reading], span_ns: &Range<u64>) {
        let Some(gathered) = self.0.get_mut(sensor) else {
            return;
        };
        let Some(unit) = gathered.wanted.first().map(|it| it.sensor.unit) else {
            return;
        };
        let step_ns = (span_ns.end - span_ns.start) / MAX_VALUES;
        for reading in readings.iter().filter(|it| it.time_ns <= span_ns.end) {
            let count = gathered.count(unit, reading.value);
            let time_ns = reading.time_ns.max(span_ns.start);
            match gathered.counts.last_mut() {
                Some(last) if time_ns == last.0 => last.1 = count,
                Some(last) if time_ns < last.0.saturating_add(step_ns) => {}
                _ => gathered.counts.push((time_ns, count)),
            }
        }
    }

    pub fn finish(self, frame: &Frame<'_>) -> Vec<Series> {
        let mut all = Vec::new();
        for Gathered { wanted, counts, .. } in self.0 {
            for mut series in wanted.into_iter().filter(|_| !counts.is_empty()) {
                let scaled =
                    |&(ns, count): &(u64, f64)| (frame.common_ns(ns), count * series.per_count);
                series.values = counts.iter().map(scaled).collect();
                all.push(series);
            }
        }
        all
    }
}

impl Gathered {
    fn count(&mut self, unit: Unit, value: u64) -> f64 {
        let Unit::Energy { wraps_at, .. } = unit else {
            return value as f64;
        };
        let last = self.last.replace(value).unwrap_or(value);
        // A counter that falls from far below its end was reset, and that step is unknown.
        let wrapped = wraps_at.filter(|&end| last > end / 2 && value < end / 2);
        let wrapped = wrapped.map_or(0, |end| end.saturating_sub(last).saturating_add(value));
        self.total += value.checked_sub(last).unwrap_or(wrapped) as f64;
        self.total
    }
}
