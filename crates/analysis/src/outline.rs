//! The tree's shape: each call path's inclusive time, over the ranks too, and its children in order.

use ergscope_model::PathId;

use crate::ranks::Extremes;
use crate::totals::Totals;

pub struct Outline {
    /// By path: on the thread, or for GPU work on the GPU.
    inclusive_ns: Vec<f64>,
    /// By path: the least and the most of any rank. Empty in a run of one rank.
    extremes: Vec<Extremes>,
    ranks: u64,
    /// The paths that hold anything, by parent and then the longest first.
    order: Vec<PathId>,
    /// The parent of each of those.
    parents: Vec<PathId>,
}

impl Outline {
    pub fn of(totals: &mut Totals, ranks: u64) -> Self {
        let by_rank = totals.close();
        let extremes = match ranks {
            1 => Vec::new(),
            _ => by_rank.finish(totals),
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

    /// The least, the mean and the greatest inclusive time of a rank.
    pub fn rank_seconds(&self, path: PathId) -> [f64; 3] {
        let mean_ns = self.inclusive_ns(path) / self.ranks as f64;
        let [least_ns, most_ns] = match self.extremes.get(path.index()) {
            None => [mean_ns; 2],
            Some(of) if of.ranks < self.ranks => [0.0, of.most_ns],
            Some(of) => [of.least_ns, of.most_ns],
        };
        [least_ns, mean_ns, most_ns].map(|ns| ns / 1e9)
    }

    /// `None` in a run of one rank.
    pub fn slowest_rank(&self, path: PathId) -> Option<u32> {
        let extremes = self.extremes.get(path.index())?;
        (extremes.ranks > 0).then_some(extremes.slowest)
    }
}
