//! How far the fitted joules of each call path, name and group may be off.
//!
//! A pool's covariance is applied while it is at hand, so only a [`Doubt`] a row outlives it.

use std::collections::BTreeMap;

use ergscope_model::{NameId, PathId};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::fit::{Covariance, Sum};
use crate::totals::Totals;

/// 95% of a normal distribution lies within this many standard deviations.
const DEVIATIONS: f64 = 1.96;

/// In joules.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Doubt {
    /// Standard deviations on hosts and on GPUs. Each adds up over its pools: like hardware
    /// that runs like work errs alike.
    deviations: [f32; 2],
    /// From the value to the middle of the interval.
    offset: f32,
}

impl Doubt {
    fn of(sum: &Sum, covariance: &Covariance<'_>, on_device: bool) -> Self {
        let mut deviations = [0.0; 2];
        deviations[usize::from(on_device)] = covariance.deviation(sum) as f32;
        let offset = sum.offset_j() as f32;
        Self { deviations, offset }
    }

    pub fn add(&mut self, other: &Self) {
        self.deviations[0] += other.deviations[0];
        self.deviations[1] += other.deviations[1];
        self.offset += other.offset;
    }

    /// For `factor` times the joules, with a further standard deviation.
    pub fn extend(&mut self, factor: f64, deviation_j: f64) {
        self.deviations = self.deviations.map(|it| it * factor as f32);
        self.deviations[0] = self.deviations[0].hypot(deviation_j as f32);
        self.offset *= factor as f32;
    }

    /// From the value to the ends of its interval.
    pub fn errors(&self) -> (f64, f64) {
        let margin = DEVIATIONS * f64::from(self.deviations[0].hypot(self.deviations[1]));
        let offset = f64::from(self.offset);
        let (below, above) = (offset - margin, offset + margin);
        (below.min(0.0), above.max(0.0))
    }
}

/// Of a row's two figures.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Doubts {
    pub inclusive: Doubt,
    pub exclusive: Doubt,
}

impl Doubts {
    pub fn add(&mut self, [inclusive, exclusive]: [Doubt; 2]) {
        self.inclusive.add(&inclusive);
        self.exclusive.add(&exclusive);
    }
}

/// Adds a pool's doubts to the totals. `own` has the time of its tracks, by falling call path.
pub fn spread(
    own: impl Iterator<Item = (PathId, Sum)>,
    covariance: &Covariance<'_>,
    groups: &[Vec<NameId>],
    on_device: bool,
    totals: &mut Totals,
) {
    let doubt = |sum: &Sum| Doubt::of(sum, covariance, on_device);
    let grouped: FxHashSet<_> = groups.iter().flatten().collect();
    // The inclusive and the exclusive time of the names that need more than one path's.
    let mut by_name: BTreeMap<NameId, [Sum; 2]> = BTreeMap::new();
    let mut own = own.peekable();
    // Children have greater ids than their parents, so each is whole when its turn comes.
    let mut below: BTreeMap<PathId, Sum> = BTreeMap::new();
    loop {
        let next = own
            .peek()
            .map(|(path, _)| path)
            .max(below.keys().next_back());
        let Some(&path) = next.filter(|&&path| path != PathId::ROOT) else {
            break;
        };
        let mut exclusive = Sum::default();
        while let Some((_, sum)) = own.next_if(|(next, _)| *next == path) {
            exclusive.merge(sum, covariance);
        }
        let mut inclusive = below.remove(&path).unwrap_or_default();
        inclusive.merge(exclusive.clone(), covariance);
        let doubts = [&inclusive, &exclusive].map(doubt);
        totals.accounts.path_mut(path).doubts.add(doubts);

        let (name, parent) = (totals.paths.name(path), totals.paths.parent(path));
        if totals.name_of(path).paths == 1 && !grouped.contains(&name) {
            totals.accounts.name_mut(name).doubts.add(doubts);
            totals.accounts.name_mut(name).ungrouped.add(&doubts[1]);
        } else {
            let sums = by_name.entry(name).or_default();
            sums[1].add(&exclusive);
            if !totals.paths.names_outward(parent).any(|it| it == name) {
                sums[0].add(&inclusive);
            }
        }
        if parent != PathId::ROOT {
            below
                .entry(parent)
                .or_default()
                .merge(inclusive, covariance);
        }
    }

    let mut joined = FxHashSet::default();
    for group in groups {
        let (mut names, mut joint) = (Vec::new(), Sum::default());
        for (&name, sums) in group.iter().filter_map(|name| by_name.get_key_value(name)) {
            names.push(name);
            joint.add(&sums[1]);
        }
        if names.len() > 1 {
            joined.extend(names.iter().copied());
            totals.accounts.groups.push((names, doubt(&joint)));
        }
    }
    for (name, sums) in by_name {
        let (doubts, account) = (sums.each_ref().map(doubt), totals.accounts.name_mut(name));
        account.doubts.add(doubts);
        if !joined.contains(&name) {
            account.ungrouped.add(&doubts[1]);
        }
    }
}
