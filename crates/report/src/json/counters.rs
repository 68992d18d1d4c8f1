//! Hardware counters: as a map in each region, and in a list that says how each was found.

use std::collections::{BTreeMap, HashMap};

use ergscope_analysis::{Analysis, Row};
use ergscope_model::Kind;
use serde::Serialize;
use serde_json::Number;

use crate::names::Names;
use crate::spelling::Spelling;

#[derive(Serialize)]
pub(super) struct Counter<'a> {
    name: &'a str,
    kind: &'static str,
    counter: &'a str,
    value: Option<Number>,
    unit: Option<&'a str>,
    is_sum: bool,
    scaled: bool,
    visits: Option<u64>,
    counted_visits: Option<u64>,
    /// Of the region's CPU time.
    counted_share: Option<f64>,
    exclusive_value: Option<Number>,
    user_only: Option<bool>,
    min: Option<f64>,
    max: Option<f64>,
}

/// A region's values by counter.
pub(super) type Values<'a> = BTreeMap<&'a str, Option<Number>>;

pub(super) struct Counters<'a> {
    pub(super) list: Vec<Counter<'a>>,
    by_region: HashMap<(&'static str, &'a str), Values<'a>>,
}

/// A whole sum is written as an integer; a mean always as a float.
fn number(value: f64, is_sum: bool) -> Option<Number> {
    match is_sum && value.fract() == 0.0 && (0.0..9e15).contains(&value) {
        true => Some((value as u64).into()),
        false => Number::from_f64(value),
    }
}

impl<'a> Counters<'a> {
    pub(super) fn new(analysis: &'a Analysis, names: &'a Names<'a>) -> Self {
        let of_kernels = analysis.kernel_counters.iter().map(|row| Counter {
            name: names.of_member(&row.kernel),
            kind: Kind::Kernel.spelling(),
            counter: &row.counter,
            value: number(row.value, row.adds),
            unit: row.unit.as_deref(),
            is_sum: row.adds,
            scaled: row.is_scaled(),
            visits: Some(row.launches),
            counted_visits: Some(row.counted),
            counted_share: None,
            exclusive_value: None,
            user_only: None,
            min: Some(row.range.0),
            max: Some(row.range.1),
        });
        let of_threads = analysis.cpu_counts.iter().flat_map(|region| {
            region.counts.iter().map(|count| Counter {
                name: &region.name,
                kind: region.kind.spelling(),
                counter: &count.counter.name,
                value: count.inclusive.map(Number::from),
                unit: count.counter.unit.as_deref(),
                is_sum: true,
                scaled: count.is_scaled(),
                visits: analysis.run.lacks.count(region.visits),
                counted_visits: None,
                counted_share: count.counted_share,
                exclusive_value: count.exclusive.map(Number::from),
                user_only: Some(count.counter.user_only),
                min: None,
                max: None,
            })
        });
        let list: Vec<_> = of_threads.chain(of_kernels).collect();
        let mut by_region: HashMap<_, Values> = HashMap::new();
        for row in &list {
            let values = by_region.entry((row.kind, row.name)).or_default();
            values.insert(row.counter, row.value.clone());
        }
        Self { list, by_region }
    }

    /// `name` is the row's whole name.
    pub(super) fn of(&self, row: &Row, name: &'a str) -> Values<'a> {
        let values = self.by_region.get(&(row.kind.spelling(), name));
        values.cloned().unwrap_or_default()
    }
}
