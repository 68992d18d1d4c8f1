//! The least and the most time of any rank in each call path, in memory that does not grow with
//! the ranks.

mod times;

use ergscope_model::PathId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::totals::{Renumbering, Totals};
use times::Times;

/// Up to this many times are kept, so that a rank may have run on several nodes in turn.
const KEPT_TIMES: usize = 1 << 20;

/// Of a call path's inclusive time.
#[derive(Clone, Copy)]
pub struct Extremes {
    pub least_ns: f64,
    pub most_ns: f64,
    /// The lowest rank that took `most_ns`.
    pub slowest: u32,
    /// The ranks that spent time in it.
    pub ranks: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RankTimes {
    /// Each rank with its exclusive nanoseconds by path.
    open: Vec<(u32, Times)>,
    #[serde(skip)]
    places: FxHashMap<u32, usize>,
    /// The place that was last added to.
    last: usize,
    /// By path, of the ranks that are no longer open.
    #[serde(skip)]
    extremes: Vec<Extremes>,
}

impl RankTimes {
    #[inline]
    pub fn add(&mut self, rank: u32, path: PathId, ns: f64) {
        if self.open.get(self.last).is_none_or(|open| open.0 != rank) {
            self.turn_to(rank);
        }
        self.open[self.last].1.add(path.index(), ns);
    }

    fn turn_to(&mut self, rank: u32) {
        self.last = *self.places.entry(rank).or_insert_with(|| {
            self.open.push((rank, Times::default()));
            self.open.len() - 1
        });
    }

    /// Takes a node's times, which are all open.
    pub fn merge(&mut self, node: Self, ids: &Renumbering) {
        // Like nodes number their paths alike, and a new rank's times can then stay as they are.
        let is_alike = (0..).map(PathId).zip(&ids.paths).all(|(a, &b)| a == b);
        for (rank, times) in node.open {
            if is_alike && times.lie_within(ids.paths.len()) && !self.places.contains_key(&rank) {
                self.turn_to(rank);
                self.open[self.last].1 = times;
                continue;
            }
            for (path, ns) in times.entries() {
                if let Some(&path) = ids.paths.get(path) {
                    self.add(rank, path, ns);
                }
            }
        }
    }

    /// Called between two hosts. Rank 0 stays open: processes without a rank count as it anywhere.
    pub fn make_room(totals: &mut Totals) {
        let mut times = std::mem::take(&mut totals.by_rank);
        let is_large = !times.extremes.is_empty();
        if is_large || times.open.len() * totals.paths.count() > KEPT_TIMES {
            times.close(totals, |rank| rank != 0);
        }
        totals.by_rank = times;
    }

    /// By path.
    pub fn finish(mut self, totals: &Totals) -> Vec<Extremes> {
        self.close(totals, |_| true);
        self.extremes
    }

    fn close(&mut self, totals: &Totals, is_done: impl Fn(u32) -> bool) {
        let unseen = Extremes {
            least_ns: f64::INFINITY,
            most_ns: 0.0,
            slowest: 0,
            ranks: 0,
        };
        self.extremes.resize(totals.paths.count(), unseen);
        for (rank, mut times) in self.open.extract_if(.., |open| is_done(open.0)) {
            // Children have greater ids than their parents, so each is whole when its turn comes.
            while let Some((index @ 1.., ns)) = times.pop() {
                let path = PathId(index as u32);
                if ns == 0.0 {
                    continue;
                }
                self.extremes[index].add(rank, ns);
                if !totals.name_of(path).kind.runs_on_device() {
                    times.add(totals.paths.parent(path).index(), ns);
                }
            }
        }
        self.places.clear();
        let ranks = self.open.iter().map(|open| open.0);
        self.places.extend(ranks.zip(0..));
    }
}

impl Extremes {
    fn add(&mut self, rank: u32, ns: f64) {
        if ns > self.most_ns || ns == self.most_ns && rank < self.slowest {
            (self.most_ns, self.slowest) = (ns, rank);
        }
        self.least_ns = self.least_ns.min(ns);
        self.ranks += 1;
    }
}
