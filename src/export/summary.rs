//! An analysis as the writers take it, with the names that a report shows.

use std::collections::HashMap;

use ergscope_analysis::{Analysis, Sampled, Step};
use ergscope_model::Kind;
use ergscope_model::summary::{CallPath, PathTotals, SampledStack, Summary};
use ergscope_model::timeline::Name;

pub fn of(mut analysis: Analysis) -> Summary {
    let (run, mut above) = (analysis.run, Vec::new());
    let mut tree = Vec::with_capacity(analysis.tree.len());
    for path in analysis.tree {
        above.truncate(path.depth);
        let row = path.row;
        tree.push(CallPath {
            parent: above.last().copied(),
            depth: path.depth,
            totals: PathTotals {
                visits: run.lacks.count(row.visits),
                inclusive_s: row.inclusive_s,
                exclusive_s: row.exclusive_s,
                energy_j: row.energy.map(|joules| joules.value),
                exclusive_energy_j: row.exclusive_energy.map(|joules| joules.value),
            },
            name: Name {
                kind: row.kind,
                text: row.name,
                symbol: None,
            },
            rank_extremes_s: path.rank_min_s.zip(path.rank_max_s).map(Into::into),
        });
        above.push(tree.len() - 1);
    }
    for (_, totals) in analysis.by_rank.iter_mut().flat_map(|rank| &mut rank.paths) {
        totals.visits = totals.visits.and_then(|visits| run.lacks.count(visits));
    }
    demangle(tree.iter_mut().map(|path| &mut path.name));
    Summary {
        wall_s: run.wall(),
        total_j: analysis.energy.total_j,
        ranks: run.ranks,
        are_ranks_merged: run.lacks.merged_ranks > Some(1),
        command: run.command,
        metadata: run.metadata,
        tree,
        by_rank: analysis.by_rank,
        path_metrics: analysis.path_metrics,
        sampled: analysis.sampled.as_ref().map(stacks).unwrap_or_default(),
    }
}

fn stacks(sampled: &Sampled) -> Vec<SampledStack> {
    let stacks = sampled.tree.iter().map(|row| SampledStack {
        depth: row.depth,
        name: match &row.step {
            Step::Region(_, name) => name.clone(),
            Step::Function(function) => sampled.functions[*function].name.clone(),
        },
        seconds: row.own.seconds,
        joules: row.own.joules(),
    });
    stacks.collect()
}

/// Gives the kernels among these their whole names.
pub fn demangle<'a>(names: impl Iterator<Item = &'a mut Name>) {
    let mut kernels = HashMap::<String, Vec<&mut Name>>::new();
    for name in names.filter(|name| matches!(name.kind, Kind::Kernel | Kind::Repeat)) {
        kernels.entry(name.text.clone()).or_default().push(name);
    }
    let (symbols, users): (Vec<_>, Vec<_>) = kernels.into_iter().unzip();
    let symbols: Vec<_> = symbols.iter().map(String::as_str).collect();
    for (whole, users) in ergscope_symbols::demangle(&symbols).into_iter().zip(users) {
        for name in users.into_iter().filter(|name| name.text != whole) {
            name.symbol = Some(std::mem::replace(&mut name.text, whole.to_string()));
        }
    }
}
