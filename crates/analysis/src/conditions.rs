//! What a node's gauges and CPU counters say about the conditions of a run.

mod cpu;
mod gauge;
mod tenancy;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ergscope_model::{Domain, Quantity, Reading, Unit, Warning, code};

pub use gauge::STALE_NS;
pub use tenancy::claim_used;

use crate::energy::meter::Grid;
use crate::facts::NodeFacts;
use crate::{Conditions, CpuUse, DomainEnergy, Gauge, windows};
use gauge::Series;

/// A GPU at work touches its cap now and then. Beyond this share of the time, that is news.
const NOTABLE_SHARE: f64 = 0.05;

/// One node's gauges, while its readings arrive.
pub struct Gauges<'a> {
    facts: &'a NodeFacts,
    windows: Vec<Range<u64>>,
    by_sensor: BTreeMap<usize, Series>,
}

impl<'a> Gauges<'a> {
    /// `held` has the fraction of each bin for which `--separate` held the program.
    pub fn new(facts: &'a NodeFacts, within_ns: Range<u64>, held: &[f64], grid: Grid) -> Self {
        Self {
            facts,
            windows: unheld(windows::measured(facts, within_ns), held, grid),
            by_sensor: BTreeMap::new(),
        }
    }

    pub fn push(&mut self, sensor: usize, readings: &[Reading]) {
        if let Some(Unit::Gauge { per_count, .. }) = self.facts.sensors.get(sensor).map(|s| s.unit)
        {
            let series = self.by_sensor.entry(sensor).or_default();
            for reading in readings {
                let value = reading.value as f64 * per_count;
                series.push(reading.time_ns, value, &self.windows);
            }
        }
    }

    /// Fills in the domains' conditions, and gives the node's CPU time.
    pub fn finish(self, domains: &mut [DomainEnergy]) -> Option<CpuUse> {
        // Each die of a package has gauges of its own.
        let mut by_die: BTreeMap<(&str, Quantity), Vec<(Gauge, f64)>> = BTreeMap::new();
        for (sensor, series) in self.by_sensor {
            let sensor = &self.facts.sensors[sensor];
            if let Unit::Gauge { quantity, .. } = sensor.unit
                && let Some(summary) = series.finish(&self.windows)
            {
                let dies = by_die.entry((&sensor.domain, quantity));
                dies.or_default().push(summary);
            }
        }
        for ((name, quantity), dies) in by_die {
            if let Some(domain) = domains.iter_mut().find(|domain| domain.name == name) {
                record(&mut domain.conditions, quantity, &dies);
            }
        }
        cpu::within(&self.facts.cpu_times, &self.windows)
    }
}

/// `windows` without the bins in which the program was mostly held.
fn unheld(windows: Vec<Range<u64>>, held: &[f64], grid: Grid) -> Vec<Range<u64>> {
    let mut left = Vec::new();
    for Range { mut start, end } in windows {
        let first = (start.saturating_sub(grid.start_ns) / grid.step_ns) as usize;
        let bins = held.iter().enumerate().skip(first);
        let bins = bins.map(|(bin, &part)| (grid.start_ns + bin as u64 * grid.step_ns, part));
        for (from_ns, part) in bins.take_while(|&(from_ns, _)| from_ns < end) {
            if part >= 0.5 {
                left.extend((start < from_ns).then_some(start..from_ns));
                start = from_ns.saturating_add(grid.step_ns);
            }
        }
        left.extend((start < end).then_some(start..end));
    }
    left
}

/// `dies` has each die's values, and the seconds that they cover.
fn record(conditions: &mut Conditions, quantity: Quantity, dies: &[(Gauge, f64)]) {
    let longest_s = || {
        let seconds = dies.iter().map(|(die, known_s)| known_s * die.mean / 100.0);
        seconds.reduce(f64::max)
    };
    match quantity {
        Quantity::CappedPercent => conditions.capped_s = longest_s(),
        Quantity::OverheatedPercent => conditions.overheated_s = longest_s(),
        _ => {
            let gauges = || dies.iter().map(|(die, _)| die);
            let joint = Gauge {
                min: gauges().map(|die| die.min).fold(f64::INFINITY, f64::min),
                mean: gauges().map(|die| die.mean).sum::<f64>() / dies.len() as f64,
                max: gauges().map(|die| die.max).fold(0.0, f64::max),
            };
            conditions.gauges.insert(quantity, joint);
        }
    }
}

/// What a reader should know of a node's conditions. `used` has the devices on which work ran.
pub fn warnings(
    domains: &[Domain],
    used: &BTreeSet<String>,
    results: &[DomainEnergy],
) -> Vec<Warning> {
    let mut warnings = tenancy::warnings(domains, used, results);
    let slowed = |by: fn(&Conditions) -> Option<f64>, cause: &str, cure: &str| {
        let notable = results.iter().filter_map(|domain| {
            let seconds = by(&domain.conditions).filter(|_| tenancy::is_the_jobs(domain))?;
            (seconds > NOTABLE_SHARE * domain.known_s.max(1.0))
                .then(|| format!("{} for {seconds:.1} s", domain.name))
        });
        let notable = notable.collect::<Vec<_>>().join(", ");
        let message = format!("{cause} slowed down {notable}; {cure}");
        (!notable.is_empty()).then(|| Warning::new(code::THROTTLED, message))
    };
    let cure = "compare only with runs under the same cap";
    warnings.extend(slowed(|c| c.capped_s, "the power cap", cure));
    let cure = "check the cooling before comparing runs";
    warnings.extend(slowed(|c| c.overheated_s, "heat", cure));
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_that_separate_added_is_no_part_of_the_conditions() {
        let grid = Grid {
            start_ns: 100,
            step_ns: 10,
            bins: 7,
        };
        let held = [0.0, 1.0, 0.9, 0.2, 1.0, 0.0, 1.0];
        let left = unheld(vec![105..143, 147..165], &held, grid);
        assert_eq!(left, [105..110, 130..140, 150..160]);
    }
}
