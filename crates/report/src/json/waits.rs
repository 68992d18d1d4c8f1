//! The part of the `mpi` section that says who waited for whom. All of it is `null` without a trace.

use ergscope_analysis::{self as analysis, Analysis, WaitKind};
use serde::Serialize;

use crate::names::Names;

#[derive(Default, Serialize)]
pub(super) struct Section<'a> {
    waits: Option<Vec<Wait<'a>>>,
    imbalances: Option<Vec<Imbalance<'a>>>,
    critical_path: Option<CriticalPath<'a>>,
    matching: Option<Matching>,
    clocks: Option<Clocks>,
}

#[derive(Serialize)]
struct Cost {
    seconds: f64,
    energy_j: Option<f64>,
}

/// A call path and its last name, which code outside all regions has none of.
#[derive(Serialize)]
struct Place<'a> {
    region: Option<&'a str>,
    path: Vec<&'a str>,
}

#[derive(Serialize)]
struct Wait<'a> {
    kind: &'static str,
    #[serde(flatten)]
    cost: Cost,
    places: Vec<WaitPlace<'a>>,
}

#[derive(Serialize)]
struct WaitPlace<'a> {
    path: Vec<&'a str>,
    calls: u64,
    #[serde(flatten)]
    cost: Cost,
    causes: Vec<Cause<'a>>,
}

#[derive(Serialize)]
struct Cause<'a> {
    rank: u32,
    #[serde(flatten)]
    place: Option<Place<'a>>,
    #[serde(flatten)]
    cost: Cost,
}

#[derive(Serialize)]
struct Imbalance<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    #[serde(flatten)]
    cost: Cost,
    ranks: Vec<Cause<'a>>,
}

#[derive(Serialize)]
struct CriticalPath<'a> {
    seconds: f64,
    steps: Vec<Step<'a>>,
}

#[derive(Serialize)]
struct Step<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    seconds: f64,
    rank_avg_s: f64,
    rank: Option<u32>,
    rank_s: Option<f64>,
}

#[derive(Serialize)]
struct Matching {
    messages: u64,
    unmatched_sends: u64,
    unmatched_receives: u64,
    incomplete_collectives: u64,
    whole_run_traced: bool,
}

#[derive(Serialize)]
struct Clocks {
    nodes: usize,
    offset_s: f64,
    drift_ppm: f64,
    within_s: Option<f64>,
    reversed: u64,
}

pub(crate) fn wait_kind(kind: WaitKind) -> &'static str {
    match kind {
        WaitKind::LateSender => "late_sender",
        WaitKind::LateReceiver => "late_receiver",
        WaitKind::Collective => "collective",
        WaitKind::InitFinalize => "init_finalize",
    }
}

impl From<analysis::Cost> for Cost {
    fn from(cost: analysis::Cost) -> Self {
        Self {
            seconds: cost.seconds,
            energy_j: cost.joules,
        }
    }
}

impl<'a> Section<'a> {
    pub(super) fn new(analysis: &'a Analysis, names: &'a Names<'a>) -> Self {
        let Some(waits) = &analysis.waits else {
            return Self::default();
        };
        let spelt = |path: &'a [String]| Vec::from_iter(path.iter().map(|it| names.of_member(it)));
        let place = |path: &'a [String]| Place {
            region: path.last().map(|name| names.of_member(name)),
            path: spelt(path),
        };
        let cause = |rank, path: Option<&'a [String]>, cost: analysis::Cost| Cause {
            rank,
            place: path.map(place),
            cost: cost.into(),
        };
        let wait_place = |row: &'a analysis::WaitPlace| WaitPlace {
            path: spelt(&row.path),
            calls: row.calls,
            cost: row.cost.into(),
            causes: Vec::from_iter(
                (row.causes.iter()).map(|it| cause(it.rank, Some(&it.path), it.cost)),
            ),
        };
        let wait = |row: &'a analysis::Wait| Wait {
            kind: wait_kind(row.kind),
            cost: row.cost.into(),
            places: row.places.iter().map(wait_place).collect(),
        };
        let imbalance = |row: &'a analysis::Imbalance| Imbalance {
            place: place(&row.path),
            cost: row.cost.into(),
            ranks: Vec::from_iter(
                row.ranks
                    .iter()
                    .map(|&(rank, cost)| cause(rank, None, cost)),
            ),
        };
        let step = |row: &'a analysis::CriticalStep| Step {
            place: place(&row.path),
            seconds: row.seconds,
            rank_avg_s: row.rank_avg_s,
            rank: row.most_on.map(|(rank, _)| rank),
            rank_s: row.most_on.map(|(_, seconds)| seconds),
        };
        let (matching, clocks) = (waits.matching, &waits.clocks);
        Self {
            waits: Some(waits.kinds.iter().map(wait).collect()),
            imbalances: Some(waits.imbalances.iter().map(imbalance).collect()),
            critical_path: waits.critical_path.as_ref().map(|path| CriticalPath {
                seconds: path.seconds,
                steps: path.steps.iter().map(step).collect(),
            }),
            matching: Some(Matching {
                messages: matching.messages,
                unmatched_sends: matching.unmatched_sends,
                unmatched_receives: matching.unmatched_receives,
                incomplete_collectives: matching.incomplete_collectives,
                whole_run_traced: !waits.is_partial,
            }),
            clocks: (clocks.nodes.len() > 1).then_some(Clocks {
                nodes: clocks.nodes.len(),
                offset_s: clocks.offset_s,
                drift_ppm: clocks.drift_ppm,
                within_s: clocks.within_s,
                reversed: clocks.reversed,
            }),
        }
    }
}
