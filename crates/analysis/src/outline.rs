//! The tree's shape: each call path's inclusive time, over the ranks too, and its children in order.

use ergscope_model::PathId;

use crate::Run;
use crate::imported::Imported;
use crate::ranks::Extremes;
use crate::totals::Totals;

pub struct Outline {
    /// By path: on the thread, or for GPU work on the GPU.
    inclusive_ns: Vec<f64>,
    /// By path: the least and the most of any rank. Empty in a run of one rank.
    extremes: Vec<Extremes>,
    ranks: u64,
    are_ranks_merged: bool,
    /// The paths that hold anything, by parent and then the longest first.
    order: Vec<PathId>,
    /// The parent of each of those.
    parents: Vec<PathId>,
}

impl Outline {
    pub fn of(totals: &mut Totals, run: &Run) -> Self {
        let (ranks, are_ranks_merged) = (run.ranks, run.lacks.merged_ranks.is_some());
        let by_rank = totals.close();
        let extremes = match ranks == 1 || are_ranks_merged {
            true => Vec::new(),
            false => by_rank.finish(totals),
        };
        let mut inclusive_ns: Vec<_> = totals.own.iter().map(|own| own.busy_ns).collect();
        let mut has_children = vec![false; inclusive_ns.len()];
        let mut order = Vec::new();
        for (path, parent, _) in totals.paths.iter().rev() {
            let index = path.index();
            if totals.own[index].visits > 0 || inclusive_ns[index] > 0.0 || has_children[index] {
                order.push(path);
                has_children[parent.index()] = true;
            }
            if !totals.name_of(path).kind.runs_on_device() {
                inclusive_ns[parent.index()] += inclusive_ns[index];
            }
        }
        order.sort_unstable_by(|&a, &b| {
            let by_parent = totals.paths.parent(a).cmp(&totals.paths.parent(b));
            let by_time = inclusive_ns[b.index()].total_cmp(&inclusive_ns[a.index()]);
            by_parent.then(by_time).then(a.cmp(&b))
        });
        Self {
            inclusive_ns,
            extremes,
            ranks,
            are_ranks_merged,
            parents: order.iter().map(|&it| totals.paths.parent(it)).collect(),
            order,
        }
    }

    pub fn children(&self, path: PathId) -> &[PathId] {
        let start = self.parents.partition_point(|&parent| parent < path);
        &self.order[start..self.parents.partition_point(|&parent| parent <= path)]
    }

    pub fn inclusive_ns(&self, path: PathId) -> f64 {
        self.inclusive_ns[path.index()]
    }

    /// The mean inclusive time of a rank, then the least and the greatest.
    pub fn rank_seconds(&self, path: PathId, imported: &Imported) -> (f64, Option<[f64; 2]>) {
        let mean_ns = self.inclusive_ns(path) / self.ranks as f64;
        let extremes_ns = match self.extremes.get(path.index()) {
            None if self.are_ranks_merged => imported.extremes_ns(path, self.ranks),
            None => Some([mean_ns; 2]),
            Some(of) if of.ranks < self.ranks => Some([0.0, of.most_ns]),
            Some(of) => Some([of.least_ns, of.most_ns]),
        };
        (mean_ns / 1e9, extremes_ns.map(|it| it.map(|ns| ns / 1e9)))
    }

    /// `None` in a run of one rank.
    pub fn slowest_rank(&self, path: PathId) -> Option<u32> {
        let extremes = self.extremes.get(path.index())?;
        (extremes.ranks > 0).then_some(extremes.slowest)
    }
}
