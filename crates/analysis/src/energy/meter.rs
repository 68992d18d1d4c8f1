//! From raw readings to each domain's joules over time.
//!
//! [`Meters`] takes a node's readings as they come, in bounded memory, and gives one [`Meter`]
//! a domain. A stretch of time whose energy cannot be vouched for stays unknown, and is named
//! in a warning.

mod counter;
mod curve;
mod ledger;
mod notes;
mod periods;
mod power;
mod series;
mod ticks;
mod total;
mod updates;

use ergscope_model::{Domain, Reading, Scope, Sensor, Warning, code};

pub use curve::{Curve, Grid};
pub use ticks::{Repeats, Ticks};
pub use total::is_in_total;

use notes::Notes;
use series::{Outcome, Series};

const MS: u64 = 1_000_000;

/// No part of a node draws this much, so a sensor that says so is wrong.
const ABSURD_WATTS: f64 = 20_000.0;

/// Two sensors disagree if they differ by this share, beyond what `POWER_LAG_S` explains.
const DISAGREEMENT: f64 = 0.1;
/// A power reading may be the mean of the last second, which trails by half of that.
const POWER_LAG_S: f64 = 0.5;

/// What is known of one domain.
#[derive(Clone, Debug, PartialEq)]
pub struct Meter {
    /// The part of the machine.
    pub domain: Domain,
    /// Whether the total adds it. One that is counted has a curve.
    pub counted: bool,
    /// The usual time between two changes of its sensor, if it changed twice.
    pub period_ns: Option<u64>,
    /// The file or call that gave `curve`.
    pub source: Option<String>,
    /// Whether `curve` is an integral of power readings, for want of an energy counter.
    pub from_power: bool,
    /// `None` if nothing was measured.
    pub curve: Option<Curve>,
    /// Those of the sensor that gave `curve`, then those of the others that worked.
    pub ticks: Vec<Ticks>,
}

/// The meters of one node, while its readings arrive.
pub struct Meters {
    domains: Vec<Domain>,
    /// By sensor; a gauge has none.
    series: Vec<Option<Series>>,
    grid: Grid,
}

impl Meters {
    /// Meters that have seen nothing. A domain's sensors come in order of trust.
    pub fn new(domains: &[Domain], sensors: &[Sensor], grid: Grid) -> Self {
        let grid = Grid {
            step_ns: grid.step_ns.max(1),
            ..grid
        };
        // Only a part of a package can truly draw nothing, when it is switched off.
        let may_rest = |sensor: &Sensor| {
            let mut parts = domains.iter().filter(|d| d.scope == Scope::PackagePart);
            parts.any(|part| part.name == sensor.domain)
        };
        let series = sensors
            .iter()
            .map(|s| Series::new(s.clone(), grid, may_rest(s)));
        Self {
            domains: domains.to_vec(),
            series: series.collect(),
            grid,
        }
    }

    /// Takes the next readings of the sensor with this index. Those out of order are left out.
    pub fn push(&mut self, sensor: usize, readings: &[Reading]) {
        if let Some(Some(series)) = self.series.get_mut(sensor) {
            readings.iter().for_each(|&reading| series.push(reading));
        }
    }

    /// One meter a domain, each before those inside it, for a run that ended at `end_ns`.
    pub fn finish(self, end_ns: u64) -> (Vec<Meter>, Vec<Warning>) {
        let end_ns = end_ns.clamp(self.grid.start_ns, self.grid.end_ns());
        let mut outcomes: Vec<_> = self
            .series
            .into_iter()
            .flatten()
            .map(|s| s.finish(end_ns))
            .collect();
        let mut notes = Notes::default();
        let mut entries = Vec::new();
        for domain in self.domains {
            let own = outcomes.extract_if(.., |outcome| outcome.sensor.domain == domain.name);
            entries.push(choose(domain.clone(), own.collect(), self.grid, &mut notes));
        }
        let meters = total::count_once(entries, self.grid, &mut notes);
        (meters, notes.into_warnings())
    }
}

/// Makes a domain's meter from the first of its sensors that measured anything.
fn choose(
    domain: Domain,
    mut outcomes: Vec<Outcome>,
    grid: Grid,
    notes: &mut Notes,
) -> total::Entry {
    // Constant power is plausible by itself, but not beside a counter that stands still too.
    if outcomes.iter().any(Outcome::is_still_counter) {
        let still = outcomes.iter_mut().filter(|outcome| outcome.changes == 0);
        still.for_each(|outcome| outcome.curve = None);
    }
    let chosen = outcomes.iter().position(|outcome| outcome.curve.is_some());
    if let Some(first) = outcomes.first().filter(|_| chosen != Some(0)) {
        let instead = chosen.map(|index| outcomes[index].sensor.source.as_str());
        first.note_failure(instead, notes);
    }
    let mut rest = outcomes.into_iter().skip(chosen.unwrap_or(usize::MAX));
    let used = rest.next();
    let mut others = Vec::new();
    if let Some(used) = &used {
        used.note_faults(notes);
        for other in rest.filter(|other| other.curve.is_some()) {
            note_disagreement(used, &other, grid, notes);
            others.push(other.ticks);
        }
    }
    let mut entry = total::Entry {
        meter: Meter {
            domain,
            counted: false,
            period_ns: None,
            source: None,
            from_power: false,
            curve: None,
            ticks: Vec::new(),
        },
        last_changes: Vec::new(),
    };
    if let Some(used) = used {
        entry.meter.from_power = used.is_power();
        entry.meter.period_ns = used.period_ns;
        entry.meter.source = Some(used.sensor.source);
        entry.meter.curve = used.curve;
        entry.meter.ticks = std::iter::once(used.ticks).chain(others).collect();
        entry.last_changes = used.last_changes;
    }
    entry
}

fn note_disagreement(used: &Outcome, other: &Outcome, grid: Grid, notes: &mut Notes) {
    let (Some(ours), Some(theirs)) = (&used.curve, &other.curve) else {
        return;
    };
    let common = ours.beside(theirs, grid);
    let swing_watts = ours.swing_watts(grid).max(theirs.swing_watts(grid));
    let allowed = DISAGREEMENT * common.ours.max(common.theirs) + POWER_LAG_S * swing_watts;
    if common.seconds > POWER_LAG_S && (common.ours - common.theirs).abs() > allowed {
        let text = format!(
            "drew {:.0} W by {}, which is used, but {:.0} W by {}; check against an outside meter",
            common.ours / common.seconds,
            used.sensor.source,
            common.theirs / common.seconds,
            other.sensor.source,
        );
        notes.add(code::SENSORS_DISAGREE, &used.sensor.domain, text);
    }
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

#[cfg(test)]
mod recordings;
#[cfg(test)]
mod tests;
