//! Joules by call path in a run of very many nodes, where only a sample of them is fitted.
//!
//! A fit costs a hundred times as much as reading the node. The other nodes divide their own
//! measured joules as the fitted nodes of like hardware did: a path gets its time, times the node's
//! mean power, times the ratio that the sample shows. How much that ratio differs between the
//! fitted nodes widens the intervals.

mod sampler;
mod stratum;

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use ergscope_model::{NameId, PathId, Warning, code};
use rustc_hash::FxBuildHasher;

use super::{Doubt, Draw};
use crate::DomainEnergy;
use crate::totals::{Renumbering, Totals};
pub use sampler::{Candidate, Choice, Sampler};
use stratum::{Share, Stratum};

/// A node takes part if its counted sensors worked for this share of the time.
const KNOWN: f64 = 0.95;

#[derive(Default)]
pub struct Survey {
    nodes: usize,
    fitted: usize,
    strata: BTreeMap<u64, Stratum>,
}

/// What one node shows.
pub struct Observation {
    /// Of its hardware and its counted domains; `None` if their sensors failed.
    stratum: Option<u64>,
    joules: f64,
    measured_s: f64,
    is_fitted: bool,
    /// By the node's own paths: the time and the draw.
    paths: Vec<(f64, Draw)>,
}

impl Candidate {
    /// `totals` are the node's alone.
    pub fn observe(
        &self,
        totals: &Totals,
        domains: &[DomainEnergy],
        measured_s: f64,
        is_fitted: bool,
    ) -> Observation {
        let counted = || domains.iter().filter(|domain| domain.counted);
        let joules: f64 = counted().filter_map(|domain| domain.joules).sum();
        let is_sound = joules > 0.0 && counted().all(|it| it.known_s >= KNOWN * measured_s);
        let stratum = counted().fold(self.hardware, |hash, domain| {
            FxBuildHasher.hash_one((hash, &domain.name))
        });
        let paths = (0..).map(PathId).zip(&totals.own);
        let paths = paths.map(|(path, own)| (own.busy_ns / 1e9, totals.accounts.path(path).draw));
        Observation {
            stratum: is_sound.then_some(stratum),
            joules,
            measured_s,
            is_fitted,
            paths: paths.collect(),
        }
    }
}

impl Survey {
    pub fn add(&mut self, node: Observation, ids: &Renumbering) {
        self.nodes += 1;
        self.fitted += usize::from(node.is_fitted);
        let Some(stratum) = node.stratum else { return };
        let (stratum, mut claimed_j) = (self.strata.entry(stratum).or_default(), 0.0);
        for (&path, (seconds, draw)) in ids.paths.iter().zip(node.paths) {
            claimed_j += draw.joules;
            if seconds > 0.0 {
                let weight_j = seconds * node.joules / node.measured_s;
                stratum.add_path(path, seconds, weight_j, node.is_fitted.then_some(draw));
            }
        }
        stratum.add_node(node.joules, node.is_fitted.then_some(claimed_j));
    }

    /// Charges the nodes that were not fitted, and says so.
    pub fn finish(self, totals: &mut Totals) -> Option<Warning> {
        let shares: Vec<_> = self.strata.values().flat_map(Stratum::shares).collect();
        if shares.is_empty() {
            return None;
        }
        charge(totals, &shares);
        let message = format!(
            "watts were fitted on {} of the {} nodes, and the others' measured joules are divided \
             likewise, which the intervals allow for; --fit-all-nodes takes longer and fits each",
            self.fitted, self.nodes
        );
        Some(Warning::new(code::NODES_SAMPLED, message))
    }
}

/// What the sample says of some paths together.
#[derive(Clone, Copy, Default)]
struct Growth {
    fitted_j: f64,
    more_j: f64,
    /// The standard deviation of `more_j`.
    deviation_j: f64,
}

impl Growth {
    fn add(&mut self, other: Self) {
        self.fitted_j += other.fitted_j;
        self.more_j += other.more_j;
        self.deviation_j += other.deviation_j;
    }

    /// The fits' own errors carry over to the nodes that follow them.
    fn widen(self, doubt: &mut Doubt) {
        if self.fitted_j > 0.0 {
            doubt.extend(1.0 + self.more_j / self.fitted_j, self.deviation_j);
        }
    }
}

fn charge(totals: &mut Totals, shares: &[Share]) {
    let (paths, names) = (totals.paths.count(), totals.names().len());
    let accounts = &mut totals.accounts;
    accounts.open(paths, names);
    let fitted = |index| Growth {
        fitted_j: accounts.path(PathId(index as u32)).draw.joules,
        ..Growth::default()
    };
    let mut exclusive: Vec<_> = (0..paths).map(fitted).collect();
    for share in shares {
        accounts.path_mut(share.path).draw.add(&share.draw);
        exclusive[share.path.index()].more_j += share.draw.joules;
        exclusive[share.path.index()].deviation_j += share.deviation_j;
    }
    let mut inclusive = exclusive.clone();
    let mut by_name = vec![[Growth::default(); 2]; names];
    for (path, parent, name) in totals.paths.iter().rev() {
        let (all, own) = (inclusive[path.index()], exclusive[path.index()]);
        inclusive[parent.index()].add(all);
        let doubts = &mut accounts.path_mut(path).doubts;
        all.widen(&mut doubts.inclusive);
        own.widen(&mut doubts.exclusive);
        by_name[name.0 as usize][0].add(all);
        by_name[name.0 as usize][1].add(own);
    }
    for (name, [all, own]) in (0..).zip(&by_name) {
        let account = accounts.name_mut(NameId(name));
        all.widen(&mut account.doubts.inclusive);
        own.widen(&mut account.doubts.exclusive);
        own.widen(&mut account.ungrouped);
    }
    for (members, doubt) in &mut accounts.groups {
        let mut joint = Growth::default();
        for name in members {
            joint.add(by_name[name.0 as usize][1]);
        }
        // `ungrouped` has each member's scatter between nodes.
        joint.deviation_j = 0.0;
        joint.widen(doubt);
    }
}
