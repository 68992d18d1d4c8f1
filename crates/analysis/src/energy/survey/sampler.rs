//! Chooses the nodes of a large run that are fitted.

use std::hash::BuildHasher;

use ergscope_model::Kind;
use rustc_hash::{FxBuildHasher, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::Selection;
use crate::energy::fit::scramble;
use crate::facts::NodeFacts;

/// Up to this many nodes, all are fitted.
const FEW: usize = 64;
/// Of more, one is fitted from each of so many equal stretches.
const SAMPLE: usize = 8;
/// At most so many more are, because their hardware or one of their names is new.
const UNLIKE: usize = 48;

/// What the choice goes by.
#[derive(Serialize, Deserialize)]
pub struct Candidate {
    pub(super) hardware: u64,
    /// Hashes of the hardware with each name.
    names: Vec<u64>,
    is_wanted: bool,
    /// Only a fit tells the work that `--separate` added from the rest.
    is_separated: bool,
}

/// Whether a node is fitted.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    No,
    /// Whatever the nodes before it were like.
    Always,
    /// Because the nodes before it left something open.
    AsNeeded,
}

pub struct Sampler {
    nodes: usize,
    next: usize,
    /// How many more nodes may be fitted for holding a selected rank, and for being new.
    room_for_selected: usize,
    room_for_unlike: usize,
    /// Those of the fitted candidates.
    names: FxHashSet<u64>,
}

impl Candidate {
    pub fn of(facts: &NodeFacts, selection: &Selection) -> Self {
        let hardware = facts.domains.iter().fold(0, |hash, domain| {
            FxBuildHasher.hash_one((hash, &domain.name, &domain.description))
        });
        let drawing = facts.names().filter(|(kind, _)| draws_power(*kind));
        let names = drawing.map(|name| FxBuildHasher.hash_one((hardware, name)));
        let mut processes = facts.processes.values();
        Self {
            hardware,
            names: names.collect(),
            is_wanted: !facts.domains.is_empty()
                && processes
                    .any(|process| process.recording && selection.has_process(Some(process))),
            is_separated: facts.has_kind(Kind::Added) || facts.has_kind(Kind::Repeat),
        }
    }

    /// For one that will not be fitted.
    pub fn forget_names(&mut self) {
        self.names.clear();
    }
}

impl Sampler {
    /// `None` if all of so many nodes are fitted.
    pub fn new(nodes: usize, selection: &Selection) -> Option<Self> {
        (nodes > FEW && !selection.fit_all_nodes).then(|| Self {
            nodes,
            next: 0,
            room_for_selected: selection.ranks.as_ref().map_or(0, |_| FEW),
            room_for_unlike: UNLIKE,
            names: FxHashSet::default(),
        })
    }

    /// For a shard, which knows nothing of the nodes before its `first`. It chooses every node
    /// that the whole run's sampler will, and perhaps more.
    pub fn starting_at(self, first: usize) -> Self {
        Self {
            next: first,
            // What is new to this shard may not be new to the run, and would use the room up.
            room_for_unlike: if first == 0 { UNLIKE } else { usize::MAX },
            ..self
        }
    }

    /// Takes the nodes in the order of the run.
    pub fn choose(&mut self, node: &Candidate) -> Choice {
        let stretch = self.next * SAMPLE / self.nodes;
        let [first, end] = [stretch, stretch + 1].map(|it| (it * self.nodes).div_ceil(SAMPLE));
        let is_drawn = self.next == first + scramble(stretch) as usize % (end - first);
        self.next += 1;
        let is_unlike = || node.names.iter().any(|it| !self.names.contains(it));
        let choice = if node.is_separated || node.is_wanted && is_drawn {
            Choice::Always
        } else if node.is_wanted && self.room_for_selected > 0 {
            Choice::AsNeeded
        } else if node.is_wanted && self.room_for_unlike > 0 && is_unlike() {
            self.room_for_unlike -= 1;
            Choice::AsNeeded
        } else {
            return Choice::No;
        };
        self.room_for_selected = self.room_for_selected.saturating_sub(1);
        self.names.extend(&node.names);
        choice
    }
}

fn draws_power(kind: Kind) -> bool {
    !matches!(
        kind,
        Kind::Mark | Kind::Metric | Kind::Device | Kind::Label | Kind::Range
    )
}
