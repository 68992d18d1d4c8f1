//! Adds up the waits by where they were and by what caused them.

use std::collections::BTreeMap;

use ergscope_model::PathId;
use rustc_hash::FxHashMap;

use super::history::Cause;
use super::results::{Cost, Imbalance, Wait, WaitCause, WaitKind, WaitPlace};
use crate::totals::Totals;

/// Past this many sums, the smaller half no longer tells ranks apart.
const MAX_SUMS: usize = 1 << 18;
/// So many causes or ranks are named in a row.
const MAX_NAMED: usize = 10;
/// A sum has joules if the sensors worked for this share of it.
const KNOWN: f64 = 0.95;

/// A kind of waiting in a call path.
pub type Place = (WaitKind, PathId);

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub seconds: f64,
    /// The part of `seconds` that `joules` covers.
    pub known_s: f64,
    pub joules: f64,
}

impl Sum {
    fn add(&mut self, other: Self, share: f64) {
        self.seconds += share * other.seconds;
        self.known_s += share * other.known_s;
        self.joules += share * other.joules;
    }

    fn cost(self) -> Cost {
        Cost {
            seconds: self.seconds,
            joules: (self.known_s >= KNOWN * self.seconds).then_some(self.joules),
        }
    }
}

#[derive(Default)]
pub struct Costs {
    sums: FxHashMap<(Place, Cause), Sum>,
    /// How many of those stayed when room was last made.
    kept: usize,
    calls: FxHashMap<Place, u64>,
}

impl Costs {
    pub fn add(&mut self, place: Place, wait: Sum, shares: &[(Cause, f64)]) {
        *self.calls.entry(place).or_default() += 1;
        for &(cause, share) in shares {
            self.sums
                .entry((place, cause))
                .or_default()
                .add(wait, share);
        }
        if self.sums.len() > MAX_SUMS.max(self.kept / 2 * 3) {
            self.make_room();
        }
    }

    #[cold]
    fn make_room(&mut self) {
        let mut sums: Vec<_> = self.sums.drain().collect();
        sums.sort_unstable_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds));
        for (index, ((place, mut cause), sum)) in sums.into_iter().enumerate() {
            if index > MAX_SUMS / 2 {
                cause.rank = Cause::ANY_RANK;
            }
            self.sums.entry((place, cause)).or_default().add(sum, 1.0);
        }
        self.kept = self.sums.len();
    }

    pub fn finish(self, tree: &Totals) -> (Vec<Wait>, Vec<Imbalance>) {
        let mut by_kind: BTreeMap<_, BTreeMap<_, BTreeMap<_, Sum>>> = BTreeMap::new();
        let mut by_cause: BTreeMap<_, BTreeMap<_, Sum>> = BTreeMap::new();
        for (((kind, path), cause), sum) in self.sums {
            let causes = by_kind.entry(kind).or_default().entry(path).or_default();
            causes.insert(cause, sum);
            if cause != Cause::UNKNOWN {
                let ranks = by_cause.entry(cause.path).or_default();
                ranks.entry(cause).or_default().add(sum, 1.0);
            }
        }
        let wait = |(&kind, places): (_, &BTreeMap<_, BTreeMap<_, _>>)| {
            let place = |(&path, causes): (_, &BTreeMap<_, _>)| WaitPlace {
                path: tree.spelt(path),
                calls: self.calls[&(kind, path)],
                cost: total(causes.values()),
                causes: greatest(causes, |cause, cost| WaitCause {
                    rank: cause.rank,
                    path: tree.spelt(cause.path),
                    cost,
                }),
            };
            Wait {
                kind,
                cost: total(places.values().flat_map(BTreeMap::values)),
                places: longest_first(places.iter().map(place), |it| it.cost),
            }
        };
        let imbalance = |(&path, ranks): (_, &BTreeMap<_, _>)| Imbalance {
            path: tree.spelt(path),
            cost: total(ranks.values()),
            ranks: greatest(ranks, |cause, cost| (cause.rank, cost)),
        };
        (
            longest_first(by_kind.iter().map(wait), |it| it.cost),
            longest_first(by_cause.iter().map(imbalance), |it| it.cost),
        )
    }
}

fn total<'a>(sums: impl Iterator<Item = &'a Sum>) -> Cost {
    let mut total = Sum::default();
    sums.for_each(|&sum| total.add(sum, 1.0));
    total.cost()
}

fn longest_first<T>(items: impl Iterator<Item = T>, cost: impl Fn(&T) -> Cost) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort_by(|a, b| cost(b).seconds.total_cmp(&cost(a).seconds));
    items
}

fn greatest<T>(causes: &BTreeMap<Cause, Sum>, row: impl Fn(Cause, Cost) -> T) -> Vec<T> {
    let named = causes.iter().filter(|(it, _)| it.rank != Cause::ANY_RANK);
    let named = longest_first(named.map(|(&cause, sum)| (cause, sum.cost())), |it| it.1);
    let first = named.into_iter().take(MAX_NAMED);
    first.map(|(cause, cost)| row(cause, cost)).collect()
}
