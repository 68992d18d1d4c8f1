//! Joules by call path in a run of very many nodes, where only a sample of them is fitted.
//!
//! A fit costs a hundred times as much as reading the node. The other nodes divide their own
//! measured joules as the fitted nodes of like hardware did: a path gets its time, times the node's
//! mean power, times the ratio that the sample shows. How much that ratio differs between the
//! fitted nodes widens the intervals.

mod stratum;

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use ergscope_model::{Kind, NameId, PathId, Warning, code};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::fit::scramble;
use super::{Doubt, Draw};
use crate::facts::NodeFacts;
use crate::totals::Totals;
use crate::{DomainEnergy, Selection};
use stratum::{Share, Stratum};

/// Up to this many nodes, all are fitted.
const FEW: usize = 64;
/// Of more, one is fitted from each of so many equal stretches.
const SAMPLE: usize = 8;
/// At most so many more are, because their hardware or one of their names is new.
const UNLIKE: usize = 48;
/// A node takes part if its counted sensors worked for this share of the time.
const KNOWN: f64 = 0.95;

#[derive(Default)]
pub struct Survey {
    /// How many nodes there are, if only a sample is fitted.
    nodes: Option<usize>,
    begun: usize,
    fitted: usize,
    unlike: usize,
    is_fitting: bool,
    /// The hardware of the node being read.
    hardware: u64,
    /// Hashes of each hardware with each name that was fitted on it.
    names: FxHashSet<u64>,
    strata: BTreeMap<u64, Stratum>,
    /// By path, before the node being read: its own time, and its draw.
    busy_ns: Vec<f64>,
    draws: Vec<Draw>,
}

impl Survey {
    pub fn expect(&mut self, nodes: usize) {
        self.nodes = Some(nodes).filter(|&nodes| nodes > FEW);
    }

    /// Begins a node, and says whether to fit it.
    pub fn fits(&mut self, facts: &NodeFacts, selection: &Selection) -> bool {
        let Some(nodes) = self.nodes else {
            return true;
        };
        let stretch = self.begun * SAMPLE / nodes;
        let [first, end] = [stretch, stretch + 1].map(|it| (it * nodes).div_ceil(SAMPLE));
        let is_drawn = self.begun == first + scramble(stretch) as usize % (end - first);
        self.begun += 1;
        let domains = facts.domains.iter();
        self.hardware = domains.fold(0, |hash, domain| {
            FxBuildHasher.hash_one((hash, &domain.name, &domain.description))
        });
        let hardware = self.hardware;
        let names = || {
            let drawing = facts.names().filter(|(kind, _)| draws_power(*kind));
            drawing.map(|name| FxBuildHasher.hash_one((hardware, name)))
        };
        let mut processes = facts.processes.values();
        let is_wanted = !facts.domains.is_empty()
            && processes.any(|process| process.recording && selection.has_rank(process.rank));
        // Only a fit tells the work that `--separate` added from the rest.
        let must = facts.has_kind(Kind::Added) || facts.has_kind(Kind::Repeat);
        let is_chosen = must || is_drawn || selection.ranks.is_some() && self.fitted < FEW;
        let is_unlike =
            !is_chosen && self.unlike < UNLIKE && names().any(|it| !self.names.contains(&it));
        self.is_fitting = must || is_wanted && (is_chosen || is_unlike);
        if self.is_fitting {
            self.fitted += 1;
            self.unlike += usize::from(is_unlike);
            self.names.extend(names());
        }
        self.is_fitting
    }

    /// Ends a node, whose time and joules are in the totals.
    pub fn add_node(totals: &mut Totals, domains: &[DomainEnergy], measured_s: f64) {
        let survey = &mut totals.survey;
        if survey.nodes.is_none() {
            return;
        }
        let counted = || domains.iter().filter(|domain| domain.counted);
        let joules: f64 = counted().filter_map(|domain| domain.joules).sum();
        let is_sound = joules > 0.0 && counted().all(|it| it.known_s >= KNOWN * measured_s);
        let key = counted().fold(survey.hardware, |hash, domain| {
            FxBuildHasher.hash_one((hash, &domain.name))
        });
        let mut stratum = is_sound.then(|| survey.strata.entry(key).or_default());
        survey.busy_ns.resize(totals.own.len(), 0.0);
        let mut claimed_j = 0.0;
        for (index, own) in totals.own.iter().enumerate() {
            let path = PathId(index as u32);
            let seconds = (own.busy_ns - survey.busy_ns[index]) / 1e9;
            survey.busy_ns[index] = own.busy_ns;
            let weight_j = seconds * joules / measured_s;
            let draw = survey.is_fitting.then(|| {
                survey.draws.resize(totals.own.len(), Draw::default());
                let mut draw = totals.accounts.path(path).draw;
                let before = std::mem::replace(&mut survey.draws[index], draw);
                draw.add(&before.scaled(-1.0, -1.0));
                claimed_j += draw.joules;
                draw
            });
            if let Some(stratum) = stratum.as_mut().filter(|_| seconds > 0.0) {
                stratum.add_path(path, seconds, weight_j, draw);
            }
        }
        if let Some(stratum) = stratum {
            stratum.add_node(joules, survey.is_fitting.then_some(claimed_j));
        }
    }

    /// Charges the nodes that were not fitted, and says so.
    pub fn finish(totals: &mut Totals) -> Option<Warning> {
        let survey = std::mem::take(&mut totals.survey);
        let shares: Vec<_> = survey.strata.values().flat_map(Stratum::shares).collect();
        if shares.is_empty() {
            return None;
        }
        charge(totals, &shares);
        let message = format!(
            "watts were fitted on {} of the {} nodes, and the others' measured joules are divided \
             likewise, which the intervals allow for; --fit-all-nodes takes longer and fits each",
            survey.fitted, survey.begun
        );
        Some(Warning::new(code::NODES_SAMPLED, message))
    }
}

fn draws_power(kind: Kind) -> bool {
    !matches!(
        kind,
        Kind::Mark | Kind::Metric | Kind::Device | Kind::Label | Kind::Range
    )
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
