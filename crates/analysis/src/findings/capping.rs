//! When the power cap slowed each domain of a node down.

use std::collections::BTreeMap;

use ergscope_model::{Quantity, Reading, Unit};

use crate::conditions::STALE_NS;
use crate::energy::meter::Grid;
use crate::energy::{Bins, Spread};
use crate::facts::NodeFacts;

pub struct Capping<'a> {
    facts: &'a NodeFacts,
    grid: Grid,
    by_sensor: BTreeMap<usize, Track>,
}

struct Track {
    capped: Spread,
    /// The last reading's time, and the share of the time that it says is capped.
    last: (u64, f64),
}

impl Track {
    fn hold_until(&mut self, until_ns: u64, grid: Grid) {
        let (since_ns, share) = self.last;
        if share > 0.0 {
            (self.capped).add(grid.seconds(&(since_ns..until_ns)), share.min(1.0));
        }
    }
}

impl<'a> Capping<'a> {
    pub fn new(facts: &'a NodeFacts, grid: Grid) -> Self {
        Self {
            facts,
            grid,
            by_sensor: BTreeMap::new(),
        }
    }

    pub fn push(&mut self, sensor: usize, readings: &[Reading]) {
        let Some(Unit::Gauge {
            quantity: Quantity::CappedPercent,
            per_count,
        }) = self.facts.sensors.get(sensor).map(|it| it.unit)
        else {
            return;
        };
        let track = self.by_sensor.entry(sensor).or_insert_with(|| Track {
            capped: Spread::new(Bins::of(self.grid)),
            last: (0, 0.0),
        });
        for reading in readings {
            if reading.time_ns >= track.last.0 {
                track.hold_until(reading.time_ns, self.grid);
                track.last = (reading.time_ns, reading.value as f64 * per_count / 100.0);
            }
        }
    }

    /// By domain that was ever capped: the share of each bin, on its die that was so the longest.
    pub(super) fn finish(self) -> BTreeMap<&'a str, Vec<f64>> {
        let mut by_domain = BTreeMap::<_, Vec<f64>>::new();
        for (sensor, mut track) in self.by_sensor {
            track.hold_until(track.last.0.saturating_add(STALE_NS), self.grid);
            if track.capped.is_empty() {
                continue;
            }
            let (domain, shares) = (&*self.facts.sensors[sensor].domain, track.capped.levels());
            let longest = by_domain.entry(domain).or_default();
            if shares.iter().sum::<f64>() > longest.iter().sum() {
                *longest = shares;
            }
        }
        by_domain
    }
}
