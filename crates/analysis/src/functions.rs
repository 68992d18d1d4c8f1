//! What throttling means for a report, and what each instrumented function costs the measurement.

use std::collections::BTreeMap;

use ergscope_model::{Kind, UNTIMED_COST, Warning, code};

use crate::facts::{NodeFacts, add_to};
use crate::rows::Rows;
use crate::trust::counted;
use crate::{Analysis, Method, Row};

/// The warning names this many functions, each cut to this many characters.
const NAMED: usize = 3;
const NAME_CHARACTERS: usize = 60;

/// An instrumented function's part in the overhead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FunctionCost<'a> {
    /// Its totals.
    pub row: &'a Row,
    /// Those of its visits that were only counted.
    pub untimed_visits: u64,
    /// Its share of [`Trust::overhead_s`](crate::Trust::overhead_s).
    pub overhead_s: Option<f64>,
}

/// The functions of a whole run, the costliest first.
pub fn function_costs(analysis: &Analysis) -> Vec<FunctionCost<'_>> {
    let untimed_of = |row: &Row| match row.kind {
        Kind::Function => {
            (analysis.untimed_visits.get(&row.name)).map_or(0, |&it| it.min(row.visits))
        }
        _ => 0,
    };
    let events_of = |row: &Row| {
        let untimed = untimed_of(row);
        let visits = (row.visits - untimed) as f64 + UNTIMED_COST * untimed as f64;
        if row.kind.is_activity() {
            visits
        } else {
            2.0 * visits
        }
    };
    // Not the run's events: those include the spans that stand in for throttled visits.
    let points = (analysis.marks.values()).chain(analysis.metrics.values().map(|it| &it.count));
    let all_events: f64 = (analysis.regions.iter().map(events_of))
        .chain(points.map(|&count| count as f64))
        .sum();
    let functions = analysis
        .regions
        .iter()
        .filter(|it| it.kind == Kind::Function);
    let mut costs = Vec::from_iter(functions.map(|row| {
        let events = events_of(row);
        let overhead_s = (analysis.trust.overhead_s).map(|all| all * events / all_events.max(1.0));
        let cost = FunctionCost {
            row,
            untimed_visits: untimed_of(row),
            overhead_s,
        };
        (events, cost)
    }));
    costs.sort_by(|a, b| b.0.total_cmp(&a.0));
    costs.into_iter().map(|(_, cost)| cost).collect()
}

pub(crate) fn add_untimed(facts: &NodeFacts, untimed_visits: &mut BTreeMap<String, u64>) {
    for (&name, &visits) in facts.untimed.iter().filter(|&(_, &visits)| visits > 0) {
        if let Some((_, text)) = facts.name(name) {
            add_to(untimed_visits.entry(text.into()).or_default(), visits);
        }
    }
}

/// Keeps the throttled functions that have a row, and takes the intervals from their joules: a
/// sample does not say when within its span a function ran, so the fit cannot have told its watts.
pub(crate) fn mark_throttled(
    rows: &mut Rows,
    untimed_visits: &mut BTreeMap<String, u64>,
) -> Option<Warning> {
    let all = std::mem::take(untimed_visits);
    let tree = rows.tree.iter_mut().map(|node| &mut node.row);
    for row in (rows.regions.iter_mut().chain(tree)).filter(|row| row.kind == Kind::Function) {
        let Some(&visits) = all.get(&row.name) else {
            continue;
        };
        untimed_visits.insert(row.name.clone(), visits);
        for joules in row.energy.iter_mut().chain(&mut row.exclusive_energy) {
            (joules.method, joules.interval) = (Method::Estimated, None);
        }
    }
    let mut hottest: Vec<_> = untimed_visits.iter().collect();
    hottest.sort_by_key(|&(_, &visits)| std::cmp::Reverse(visits));
    let names = hottest.iter().take(NAMED).map(|(name, _)| {
        let is_cut = name.chars().nth(NAME_CHARACTERS).is_some();
        format!(
            "\"{name:.NAME_CHARACTERS$}{}\"",
            if is_cut { "…" } else { "" }
        )
    });
    let mut names: Vec<_> = names.collect();
    names.extend((hottest.len() > NAMED).then(|| "…".to_owned()));
    let message = format!(
        "the visits of {} ({}) were too short or too deep to time one by one: their number is \
         exact, and their time comes from samples; see `ergscope score`, or use --throttle off",
        counted(hottest.len() as u64, "function"),
        names.join(", "),
    );
    (!hottest.is_empty()).then(|| Warning::new(code::THROTTLED, message))
}
