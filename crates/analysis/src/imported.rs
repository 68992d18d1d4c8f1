//! What another tool's profile states outright: joules, and the spread of times over its ranks.

use ergscope_model::{Detail, PathId, Paths, Subject, Tally};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::facts::in_order;
use crate::totals::{Extent, Renumbering};
use crate::{Analysis, Joules, Method};

#[derive(Default, Serialize, Deserialize)]
pub struct Imported {
    exclusive_j: FxHashMap<PathId, f64>,
    /// `None` where several of the file's paths fell together, as under `--region`.
    rank_times: FxHashMap<PathId, Option<Tally>>,
}

impl Imported {
    pub fn add(&mut self, detail: &Detail, path: PathId) {
        match detail.subject {
            Subject::Joules => *self.exclusive_j.entry(path).or_default() += detail.values.sum,
            Subject::RankTimes => self.add_rank_times(path, Some(detail.values)),
            _ => {}
        }
    }

    pub fn fits(&self, extent: Extent) -> bool {
        extent.has_paths(self.exclusive_j.keys().chain(self.rank_times.keys()))
    }

    pub fn merge(&mut self, node: Self, ids: &Renumbering) {
        for (path, joules) in in_order(node.exclusive_j) {
            *self.exclusive_j.entry(ids.path(path)).or_default() += joules;
        }
        for (path, times) in node.rank_times {
            self.add_rank_times(ids.path(path), times);
        }
    }

    fn add_rank_times(&mut self, path: PathId, times: Option<Tally>) {
        let known = self.rank_times.entry(path);
        known.and_modify(|it| *it = None).or_insert(times);
    }

    /// The least and the greatest inclusive nanoseconds of any of so many ranks.
    pub fn extremes_ns(&self, path: PathId, ranks: u64) -> Option<[f64; 2]> {
        let times = (*self.rank_times.get(&path)?)?;
        Some([if times.count < ranks { 0.0 } else { times.min }, times.max])
    }

    /// By path; empty if no joules are stated.
    pub fn joules(&self, paths: &Paths) -> Vec<Stated> {
        if self.exclusive_j.is_empty() {
            return Vec::new();
        }
        let mut stated = vec![Stated::default(); paths.count()];
        for (path, parent, _) in paths.iter().rev() {
            let own_j = self.exclusive_j.get(&path).copied();
            let whole_j = sum(stated[path.index()].inclusive_j, own_j);
            stated[path.index()] = Stated {
                inclusive_j: whole_j,
                exclusive_j: own_j,
            };
            let outer = &mut stated[parent.index()].inclusive_j;
            *outer = sum(*outer, whole_j);
        }
        stated
    }
}

#[derive(Clone, Copy, Default)]
pub struct Stated {
    inclusive_j: Option<f64>,
    exclusive_j: Option<f64>,
}

impl Stated {
    pub fn add(&mut self, path: Self, outermost: bool) {
        self.exclusive_j = sum(self.exclusive_j, path.exclusive_j);
        self.inclusive_j = sum(self.inclusive_j, path.inclusive_j.filter(|_| outermost));
    }

    /// The inclusive and the exclusive.
    pub fn figures(self) -> [Option<Joules>; 2] {
        let figure = |value| Joules {
            value,
            interval: None,
            above_idle: None,
            method: Method::Imported,
        };
        [self.inclusive_j.map(figure), self.exclusive_j.map(figure)]
    }
}

fn sum(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(|a, b| a + b)
}

/// A process that stood in for its threads is not one thread.
pub fn forget_threads(analysis: &mut Analysis) {
    if analysis.run.lacks.threads {
        analysis.run.threads = None;
        let paths = analysis.tree.iter_mut().map(|path| &mut path.row);
        for row in paths.chain(&mut analysis.regions) {
            row.threads = None;
        }
    }
}
