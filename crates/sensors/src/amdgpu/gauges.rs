//! The rest of a card's `gpu_metrics`: its filtered power, and the conditions under which it runs.

use std::sync::{Arc, Mutex, PoisonError};

use ergscope_model::{Quantity, Reading};

use super::accumulator;
use super::card::Card;
use super::metrics::{Field, Table};
use crate::attribute::Attribute;
use crate::clock::{self, MS};
use crate::probe::{self, Probe};
use crate::source::{Pace, Source};

/// The firmware filters these over about this long.
const READ_NS: u64 = 100 * MS;

/// `SMU_THROTTLER_*` bits of the kernel's `amdgpu_smu.h`.
const POWER_BITS: u64 = 0xff;
const HEAT_BITS: u64 = 0xffff << 32;
const HEAT_CYCLES: &[Field] = &[
    Field::ProchotCycles,
    Field::HotSocketCycles,
    Field::HotRegulatorCycles,
    Field::HotMemoryCycles,
];

/// How a value follows from the table.
#[derive(Clone, Copy)]
enum Rule {
    Field(Field),
    /// All or nothing, as one of these throttlers holds.
    Bits(u64),
    /// The largest share that one of these had of the cycles since the last read.
    Share(&'static [Field]),
}

const POWER: [(&str, Field); 2] = [
    ("power", Field::CurrentWatts),
    ("average_power", Field::AverageWatts),
];
const GAUGES: [(Quantity, Rule); 8] = [
    (Quantity::BusyPercent, Rule::Field(Field::BusyPercent)),
    (Quantity::ClockMhz, Rule::Field(Field::ClockMhz)),
    (Quantity::MemoryClockMhz, Rule::Field(Field::MemoryClockMhz)),
    (Quantity::TemperatureC, Rule::Field(Field::HotspotCelsius)),
    (Quantity::CappedPercent, Rule::Bits(POWER_BITS)),
    (Quantity::CappedPercent, Rule::Share(&[Field::CappedCycles])),
    (Quantity::OverheatedPercent, Rule::Bits(HEAT_BITS)),
    (Quantity::OverheatedPercent, Rule::Share(HEAT_CYCLES)),
];

/// Those that `table` has, which is the card's. Only a package's first die has its power.
pub fn all(card: &Card, table: &Table, with_power: bool) -> Vec<Probe> {
    let path = accumulator::path(card);
    let Ok(file) = Attribute::open(&path) else {
        return Vec::new();
    };
    let latest = Arc::new(Mutex::new(Latest {
        file,
        round_ns: 0,
        table: None,
    }));
    let power = POWER.into_iter().filter(|_| with_power);
    let power = power.map(|(label, field)| ((label, probe::watts(1.0)), Rule::Field(field)));
    let gauges = GAUGES.map(|(quantity, rule)| (probe::gauge(quantity), rule));
    let is_offered = |rule: &Rule| match *rule {
        Rule::Field(field) => table.get(field).is_some(),
        // Only the Instinct parts' bits are known to mean that the chip is held back.
        Rule::Bits(_) => card.is_instinct() && table.get(Field::Throttlers).is_some(),
        Rule::Share(causes) => table.get(Field::Cycles).and(table.get(causes[0])).is_some(),
    };
    let offered = power.chain(gauges).filter(|(_, rule)| is_offered(rule));
    let probes = offered.map(|((label, unit), rule)| {
        let gauge = Gauge {
            latest: Arc::clone(&latest),
            rule,
            before: None,
        };
        Probe {
            is_aside: true,
            ..Probe::new(label, path.display(), unit, gauge)
        }
    });
    probes.collect()
}

/// A card's table, read once a round for all its gauges.
struct Latest {
    file: Attribute,
    round_ns: u64,
    /// With when it had been read. The round's time can be long past, and a share of the few cycles
    /// until the next round would then stand for all of that.
    table: Option<(u64, Arc<Table>)>,
}

impl Latest {
    fn at(&mut self, round_ns: u64) -> Option<(u64, Arc<Table>)> {
        if std::mem::replace(&mut self.round_ns, round_ns) != round_ns {
            let table = self.file.read(|bytes| Table::parse(bytes).ok());
            self.table = table
                .ok()
                .flatten()
                .map(|it| (clock::now_ns(), Arc::new(it)));
        }
        self.table.clone()
    }
}

struct Gauge {
    latest: Arc<Mutex<Latest>>,
    rule: Rule,
    /// Where the next share begins.
    before: Option<(u64, Arc<Table>)>,
}

impl Gauge {
    fn read(&mut self, round_ns: u64) -> Option<Reading> {
        let (now_ns, table) = self
            .latest
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .at(round_ns)?;
        let (time_ns, value) = match self.rule {
            Rule::Field(field) => (now_ns, table.get(field)?),
            Rule::Bits(bits) => (
                now_ns,
                100 * u64::from(table.get(Field::Throttlers)? & bits != 0),
            ),
            Rule::Share(causes) => {
                let (since_ns, before) = self
                    .before
                    .get_or_insert((now_ns, Arc::clone(&table)))
                    .clone();
                let rise = |field| {
                    Some((table.get(field)? as u32).wrapping_sub(before.get(field)? as u32))
                };
                let cycles = u64::from(rise(Field::Cycles).filter(|&cycles| cycles > 0)?);
                let slowed = causes.iter().filter_map(|&cause| rise(cause)).max()?;
                self.before = Some((now_ns, table));
                // A gauge's value holds until the next, and a share speaks of the time gone by.
                // After a reset the counters fall, which looks like an enormous rise.
                let percent = (100 * u64::from(slowed) + cycles / 2) / cycles;
                (cycles < u64::from(u32::MAX / 2)).then_some((since_ns, percent.min(100)))?
            }
        };
        Some(Reading { time_ns, value })
    }
}

impl Source for Gauge {
    fn poll(&mut self, pace: &Pace, readings: &mut Vec<Reading>) -> u64 {
        readings.extend(self.read(pace.now_ns));
        pace.next_at_least(READ_NS)
    }
}
