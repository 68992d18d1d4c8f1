//! The critical path, found forwards.
//!
//! Each thread carries the chain of work that led to where it is. When it has waited for another,
//! it drops its own chain and goes on from that one's. The chain of the thread that ends last is
//! the critical path. Chains share their beginnings, and are summed as they grow.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use ergscope_model::PathId;

use super::history::{Cause, sum_up};
use super::results::{CriticalPath, CriticalStep};
use crate::totals::Totals;

/// A chain is summed when it has so many pieces more than twice those of its last sum.
const SLACK: usize = 256;

#[derive(Default)]
struct Link {
    earlier: Mark,
    /// In nanoseconds.
    pieces: Vec<(Cause, f64)>,
    /// How many more pieces may follow before the chain is summed.
    credit: isize,
}

/// A chain as it was at some moment.
#[derive(Clone, Default)]
pub struct Mark(Option<Rc<RefCell<Link>>>);

impl Drop for Link {
    /// Without recursion, since a chain may be long.
    fn drop(&mut self) {
        let mut next = self.earlier.0.take();
        while let Some(link) = next.and_then(Rc::into_inner) {
            next = link.into_inner().earlier.0.take();
        }
    }
}

impl Mark {
    fn sums(&self) -> Vec<(Cause, f64)> {
        let (mut pieces, mut next) = (Vec::new(), self.0.clone());
        while let Some(link) = next {
            pieces.extend(&link.borrow().pieces);
            next = link.borrow().earlier.0.clone();
        }
        sum_up(&mut pieces);
        pieces
    }

    /// Sums it in place, which serves all the chains that go on from it.
    fn credit(&self, most_sums: usize) -> isize {
        let Some(link) = &self.0 else {
            return SLACK as isize;
        };
        if link.borrow().credit < 0 {
            let mut pieces = self.sums();
            if pieces.len() > most_sums {
                pieces.select_nth_unstable_by(most_sums, |a, b| b.1.total_cmp(&a.1));
                for piece in &mut pieces[most_sums..] {
                    piece.0.rank = Cause::ANY_RANK;
                }
                sum_up(&mut pieces);
            }
            pieces.shrink_to_fit();
            link.replace(Link {
                earlier: Self::default(),
                credit: (SLACK + pieces.len()) as isize,
                pieces,
            });
        }
        link.borrow().credit
    }
}

pub struct Trail {
    mark: Mark,
    /// Since the mark.
    fresh: Vec<(Cause, f64)>,
    /// Beyond so many sums, the smallest no longer tell ranks apart.
    most_sums: usize,
}

impl Trail {
    /// For one of so many strands.
    pub fn new(strands: usize) -> Self {
        Self {
            mark: Mark::default(),
            fresh: Vec::new(),
            most_sums: ((1 << 22) / strands).max(64),
        }
    }

    pub fn add(&mut self, pieces: impl Iterator<Item = (Cause, f64)>) {
        self.fresh.extend(pieces);
        if self.fresh.len() > SLACK {
            self.mark();
        }
    }

    pub fn mark(&mut self) -> Mark {
        if !self.fresh.is_empty() {
            let link = Link {
                credit: self.mark.credit(self.most_sums) - self.fresh.len() as isize,
                earlier: std::mem::take(&mut self.mark),
                pieces: self.fresh.drain(..).collect(),
            };
            self.mark = Mark(Some(Rc::new(RefCell::new(link))));
        }
        self.mark.clone()
    }

    pub fn follow(&mut self, mark: Mark) {
        self.fresh.clear();
        self.mark = mark;
    }
}

/// The chains that have ended last so far, and what to set them against.
#[derive(Default)]
pub struct Critical {
    /// By job. Jobs ran in turn, so their chains add up.
    pub last: BTreeMap<u32, (i64, Mark)>,
    /// By path: the time of all ranks, without their waiting.
    pub work_ns: Vec<f64>,
    pub ranks: usize,
}

impl Critical {
    pub fn finish(self, tree: &Totals) -> CriticalPath {
        let mut sums = Vec::from_iter(self.last.values().flat_map(|(_, mark)| mark.sums()));
        sum_up(&mut sums);
        let step = |on_ranks: &[(Cause, f64)]| {
            let path: PathId = on_ranks[0].0.path;
            let named = on_ranks.iter().filter(|it| it.0.rank != Cause::ANY_RANK);
            let most = named.max_by(|a, b| a.1.total_cmp(&b.1));
            CriticalStep {
                path: tree.spelt(path),
                seconds: on_ranks.iter().map(|it| it.1).sum::<f64>() / 1e9,
                rank_avg_s: self.work_ns[path.index()] / self.ranks as f64 / 1e9,
                most_on: most.map(|(cause, ns)| (cause.rank, ns / 1e9)),
            }
        };
        let mut steps: Vec<_> = sums
            .chunk_by(|a, b| a.0.path == b.0.path)
            .map(step)
            .collect();
        steps.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        CriticalPath {
            seconds: steps.iter().map(|step| step.seconds).sum(),
            steps,
        }
    }
}
