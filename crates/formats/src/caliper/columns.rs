//! What a column holds. Its name is a chain of operations, the outermost first, on a measurement:
//! `avg#inclusive#sum#time.duration`.

use super::{Globals, VERSION};
use crate::totals::nanoseconds_in;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quantity {
    HostTime,
    /// From a region's begin to its end. It is on the records of ends, and of iterations too.
    VisitTime,
    GpuTime,
    GpuCalls,
    GpuBytes,
    /// Ends of regions, and of loops' iterations.
    Ends,
    /// Samples, in a sampled profile.
    Snapshots,
    Joules,
    Counter,
}

/// Over ranks. A rank's own value is a `Sum`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Statistic {
    Sum,
    Mean,
    Least,
    Most,
    /// How many the mean is of.
    Ranks,
}

/// Each measurement, with the nanoseconds in its unit if that never varies.
const MEASUREMENTS: &[(&str, Quantity, Option<f64>)] = &[
    ("time.duration", Quantity::HostTime, None),
    ("time.duration.ns", Quantity::HostTime, Some(1.0)),
    ("cupti.host.duration", Quantity::HostTime, Some(1.0)),
    ("rocm.host.duration", Quantity::HostTime, Some(1.0)),
    ("report.t", Quantity::HostTime, Some(1e9)),
    ("scount", Quantity::HostTime, Some(1e9)),
    ("time.inclusive.duration", Quantity::VisitTime, None),
    ("time.inclusive.duration.ns", Quantity::VisitTime, Some(1.0)),
    ("cupti.activity.duration", Quantity::GpuTime, Some(1.0)),
    ("rocm.activity.duration", Quantity::GpuTime, Some(1.0)),
    ("t.gpu.c", Quantity::GpuTime, Some(1.0)),
    ("t.gpu.r", Quantity::GpuTime, Some(1.0)),
    ("cupti.activity.count", Quantity::GpuCalls, None),
    ("rocm.activity.count", Quantity::GpuCalls, None),
    ("cupti.memcpy.bytes", Quantity::GpuBytes, None),
    ("rocm.activity.bytes", Quantity::GpuBytes, None),
    ("rocm.bytes", Quantity::GpuBytes, None),
    ("region.count", Quantity::Ends, None),
    ("rc.count", Quantity::Ends, None),
    ("count", Quantity::Snapshots, None),
    ("energy.j", Quantity::Joules, None),
];

const COUNTERS: [&str; 3] = ["papi.", "libpfm.counter.", "perf."];

/// The titles that Caliper's own configurations give, which are all that json-split keeps.
const ALIASES: &[(&str, &str)] = &[
    ("time (inc)", "inclusive#sum#time.duration"),
    ("time (exc)", "sum#time.duration"),
    ("time", "sum#time.duration"),
    ("time (gpu)", "scale#cupti.activity.duration"),
    ("total time", "sum#inclusive#sum#time.duration"),
    ("avg time/rank", "avg#inclusive#sum#time.duration"),
    ("min time/rank", "min#inclusive#sum#time.duration"),
    ("max time/rank", "max#inclusive#sum#time.duration"),
    ("total time (exc)", "sum#scale#sum#time.duration.ns"),
    ("avg time/rank (exc)", "avg#scale#sum#time.duration.ns"),
    ("gpu time (e)", "scale#t.gpu.c"),
    ("total gpu time (e)", "sum#scale#t.gpu.c"),
    ("calls", "sum#rc.count"),
    ("calls (total)", "sum#sum#rc.count"),
    ("energy", "sum#energy.j"),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Column {
    pub title: String,
    /// Without the operations.
    pub measurement: String,
    pub quantity: Quantity,
    pub statistic: Statistic,
    pub is_inclusive: bool,
    /// Whether only an alias is known. `time` is inclusive where it stands beside `time (exc)`.
    pub is_guessed: bool,
    unit_ns: Option<f64>,
}

impl Column {
    /// `None` for one that is of no use, such as a ratio or the longest snapshot.
    pub(super) fn of(name: &str, alias: Option<&str>, unit: Option<&str>) -> Option<Self> {
        let by_alias = || {
            let alias = alias.unwrap_or(name);
            let known = ALIASES.iter().find(|it| it.0.eq_ignore_ascii_case(alias))?;
            Some(Self {
                title: name.to_owned(),
                is_guessed: known.0 == "time",
                ..Self::of_name(known.1)?
            })
        };
        let mut column = Self::of_name(name).or_else(by_alias)?;
        if column.quantity == Quantity::Joules && unit != Some("J") {
            return None;
        }
        column.unit_ns = unit.and_then(nanoseconds_in).or(column.unit_ns);
        Some(column)
    }

    fn of_name(name: &str) -> Option<Self> {
        let mut operations = Vec::from_iter(name.split('#'));
        let measurement = operations.pop()?;
        let known = MEASUREMENTS.iter().find(|it| it.0 == measurement);
        let is_counter = COUNTERS.iter().any(|it| measurement.starts_with(it));
        let counter = is_counter.then_some((Quantity::Counter, None));
        let (quantity, unit_ns) = known.map(|it| (it.1, it.2)).or(counter)?;
        // On the measurement itself these are over snapshots, not ranks.
        let statistic = match operations[..] {
            ["avg", _, ..] => Statistic::Mean,
            ["min", _, ..] => Statistic::Least,
            ["max", _, ..] => Statistic::Most,
            ["avg.count", _, ..] => Statistic::Ranks,
            _ => Statistic::Sum,
        };
        let inner = &operations[usize::from(statistic != Statistic::Sum)..];
        let has = |names: &[&str]| inner.iter().any(|it| names.contains(it));
        let adds = |it: &&str| matches!(*it, "sum" | "inclusive" | "scale" | "iscale");
        inner.iter().all(adds).then(|| Self {
            title: name.to_owned(),
            measurement: measurement.to_owned(),
            quantity,
            statistic,
            is_inclusive: has(&["inclusive", "iscale"]) || quantity == Quantity::VisitTime,
            is_guessed: false,
            unit_ns: has(&["scale", "iscale"]).then_some(1e9).or(unit_ns),
        })
    }

    /// The nanoseconds in its unit, and whether that is a guess. Caliper counted microseconds
    /// until 2.2, then seconds, and nanoseconds from 2.9 on.
    pub(super) fn unit_ns(&self, are_values_whole: bool, globals: &Globals) -> (f64, bool) {
        let version = globals.get(VERSION).and_then(|version| {
            let mut parts = version.split(['.', '-']).map(|it| it.parse::<u32>().ok());
            parts.next()?.zip(parts.next()?)
        });
        match (self.unit_ns, version) {
            (Some(unit_ns), _) => (unit_ns, false),
            (None, Some(version)) if version < (2, 2) => (1e3, false),
            (None, None) if are_values_whole => (1e3, true),
            (None, Some(version))
                if version >= (2, 9) && are_values_whole && !self.title.contains("duration") =>
            {
                (1.0, true)
            }
            (None, _) => (1e9, false),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_columns_that_add_up_are_used() {
        for name in [
            "avg#time.duration",
            "sum#max#time.duration.ns",
            "percent_total#sum#time.duration",
            "variance#inclusive#sum#time.duration",
            "avg#loop.iterations/time.duration",
            "scsum#sum#cupti.host.duration",
            "energy",
        ] {
            assert_eq!(Column::of(name, None, None), None, "{name}");
        }
    }

    #[test]
    fn a_unit_beats_scaling_which_beats_the_suffix_and_the_version() {
        let unit_ns = |name, unit, version: &str| {
            let globals = [(VERSION.to_owned(), version.to_owned())].into();
            Column::of(name, None, unit)
                .unwrap()
                .unit_ns(true, &globals)
        };
        let scaled = "sum#scale#sum#time.duration.ns";
        assert_eq!(unit_ns(scaled, Some("msec"), "2.15.0"), (1e6, false));
        assert_eq!(unit_ns(scaled, None, "2.15.0"), (1e9, false));
        assert_eq!(unit_ns("sum#time.duration.ns", None, ""), (1.0, false));
        assert_eq!(unit_ns("sum#time.duration", None, "2.1.1"), (1e3, false));
        assert_eq!(unit_ns("sum#time.duration", None, "2.10-dev"), (1e9, false));
        assert_eq!(unit_ns("sum#time.duration", None, ""), (1e3, true));
        assert_eq!(unit_ns("time", None, "2.11.0"), (1.0, true));
    }
}
