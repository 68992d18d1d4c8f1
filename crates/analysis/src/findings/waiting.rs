//! The findings about ranks that wait for each other.

use ergscope_model::Kind;

use super::{Cause, Finding, Place, notable};
use crate::{Analysis, Cost, TreeRow, WaitKind, WaitPlace, Waits};

const MAX_IMBALANCES: usize = 3;
/// Every member leaves these together, so the rank that was quickest in one waited least.
const SYNCHRONISING: [&str; 4] = [
    "MPI_Barrier",
    "MPI_Allreduce",
    "MPI_Allgather",
    "MPI_Alltoall",
];

pub fn findings(analysis: &Analysis) -> Vec<Finding> {
    match &analysis.waits {
        Some(waits) => of_trace(waits, analysis),
        None => Vec::from_iter(of_totals(analysis)),
    }
}

fn of_cost(cause: Cause, cost: Cost, place: Place, analysis: &Analysis) -> Option<Finding> {
    let run = &analysis.run;
    let had_s = run
        .timed(run.ranks as f64 * run.measured_s)
        .unwrap_or_else(|| {
            let rows = analysis
                .regions
                .iter()
                .filter(|row| !row.kind.runs_on_device());
            rows.map(|row| row.exclusive_s).sum()
        });
    Some(Finding {
        place: Some(place),
        ..notable(cause, cost.seconds, cost.joules, run.ranks, had_s)?
    })
}

/// The greatest imbalances, and the waiting that they leave unexplained.
fn of_trace(waits: &Waits, analysis: &Analysis) -> Vec<Finding> {
    let greatest = waits.imbalances.iter().take(MAX_IMBALANCES);
    let mut findings = Vec::from_iter(greatest.filter_map(|imbalance| {
        let worst_rank = imbalance
            .ranks
            .first()
            .map(|&(rank, cost)| (rank, cost.seconds));
        let place = Place {
            path: imbalance.path.clone(),
            seconds: imbalance.cost.seconds,
        };
        of_cost(
            Cause::Imbalance { worst_rank },
            imbalance.cost,
            place,
            analysis,
        )
    }));
    findings.extend(unexplained(waits, &findings, analysis));
    findings
}

fn unexplained(waits: &Waits, found: &[Finding], analysis: &Analysis) -> Option<Finding> {
    // A rank is late to `MPI_Init` because the launcher started it late.
    let is_start = |kind, place: &WaitPlace| {
        kind == WaitKind::InitFinalize && place.path.last().is_some_and(|it| it != "MPI_Finalize")
    };
    let places = waits
        .kinds
        .iter()
        .flat_map(|wait| (wait.places.iter()).filter(move |place| !is_start(wait.kind, place)));
    let costs = places.clone().map(|it| (it.cost.seconds, it.cost.joules));
    let less = found
        .iter()
        .map(|it| (-it.seconds, it.joules.map(|joules| -joules)));
    let (seconds, joules): (Vec<f64>, Vec<Option<f64>>) = costs.chain(less).unzip();
    let cost = Cost {
        seconds: seconds.iter().sum(),
        joules: joules
            .into_iter()
            .sum::<Option<f64>>()
            .map(|it| it.max(0.0)),
    };
    let is_found = |path: &[String]| {
        found
            .iter()
            .flat_map(|it| &it.place)
            .any(|it| it.path == path)
    };
    let rest_s = |place: &WaitPlace| {
        let explained = place.causes.iter().filter(|cause| is_found(&cause.path));
        place.cost.seconds - explained.map(|it| it.cost.seconds).sum::<f64>()
    };
    let worst = places.max_by(|a, b| rest_s(a).total_cmp(&rest_s(b)))?;
    let place = Place {
        path: worst.path.clone(),
        seconds: worst.cost.seconds,
    };
    of_cost(Cause::Waiting { calls: worst.calls }, cost, place, analysis)
}

/// Without a trace: what the ranks spent in collectives beyond the rank that spent least.
fn of_totals(analysis: &Analysis) -> Option<Finding> {
    let excess = |path: &TreeRow| {
        let row = &path.row;
        let holds_all = row.kind == Kind::Mpi && SYNCHRONISING.contains(&&*row.name);
        // A rank that never called it says nothing of how long it has to take.
        let least_s = path.rank_min_s.filter(|&it| holds_all && it > 0.0)?;
        let share = Some(1.0 - least_s / path.rank_avg_s).filter(|&it| it > 0.0)?;
        Some(Cost {
            seconds: share * row.inclusive_s,
            joules: row.energy.map(|energy| share * energy.value),
        })
    };
    let paths = analysis.tree.iter().enumerate();
    let costs = Vec::from_iter(paths.filter_map(|(index, path)| Some((index, excess(path)?))));
    let &(index, worst) = (costs.iter()).max_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds))?;
    let cost = Cost {
        seconds: costs.iter().map(|it| it.1.seconds).sum(),
        joules: costs.iter().map(|it| it.1.joules).sum(),
    };
    let mut path = Vec::new();
    for step in &analysis.tree[..=index] {
        path.truncate(step.depth);
        path.push(&step.row.name);
    }
    let cause = Cause::UnevenCollectives {
        least_s: analysis.tree[index].rank_min_s?,
        mean_s: analysis.tree[index].rank_avg_s,
    };
    let place = Place {
        path: path.into_iter().cloned().collect(),
        seconds: worst.seconds,
    };
    of_cost(cause, cost, place, analysis)
}
