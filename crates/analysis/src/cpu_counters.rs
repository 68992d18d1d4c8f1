//! CPU counters by region, scaled where the kernel had them take turns.

use std::collections::BTreeMap;

use ergscope_model::{CountPart, CpuCounter, Detail, Kind, PathId, Subject, Warning, code};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::facts::{NodeFacts, add_to, in_order};
use crate::totals::{Extent, Renumbering, Totals};

/// More than a run can have: only a damaged one gets here.
const MAX_COUNTERS: usize = 256;

/// A region's counters, its call paths merged.
#[derive(Clone, Debug, PartialEq)]
pub struct RegionCounts {
    /// As in [`Row::name`](crate::Row::name).
    pub name: String,
    /// What the name stands for.
    pub kind: Kind,
    /// Entries.
    pub visits: u64,
    /// One for each counter that was asked for.
    pub counts: Vec<Count>,
}

/// What one counter counted in a region.
#[derive(Clone, Debug, PartialEq)]
pub struct Count {
    /// Which.
    pub counter: CpuCounter,
    /// With the regions inside it.
    pub inclusive: Option<u64>,
    /// Without them.
    pub exclusive: Option<u64>,
    /// The part of the region's CPU time in which it counted.
    pub counted_share: Option<f64>,
}

impl Count {
    /// Whether the values are scaled up from part of the region's time.
    pub fn is_scaled(&self) -> bool {
        self.inclusive.is_some() && self.counted_share.is_some_and(|share| share < 1.0)
    }
}

/// One counter's sums in one call path.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Own {
    count: f64,
    counted_ns: f64,
    missed_ns: f64,
}

/// Sums over call paths, each scaled by itself: their rates and their turns differ.
#[derive(Clone, Copy, Default)]
struct Scaled {
    count: f64,
    /// The CPU time that `count` stands for, that in which it was counted, and all of it.
    covered_ns: f64,
    counted_ns: f64,
    wanted_ns: f64,
}

impl Scaled {
    fn of(own: Own) -> Self {
        let wanted_ns = own.counted_ns + own.missed_ns;
        let (count, covered_ns) = match own.counted_ns > 0.0 {
            true => (own.count * (wanted_ns / own.counted_ns), wanted_ns),
            false => (0.0, 0.0),
        };
        Self {
            count,
            covered_ns,
            counted_ns: own.counted_ns,
            wanted_ns,
        }
    }

    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.covered_ns += other.covered_ns;
        self.counted_ns += other.counted_ns;
        self.wanted_ns += other.wanted_ns;
    }

    fn value(self) -> Option<u64> {
        let scaled = self.count * (self.wanted_ns / self.covered_ns);
        (self.covered_ns > 0.0).then(|| scaled.round() as u64)
    }
}

/// The counts of every node read so far.
#[derive(Default, Serialize, Deserialize)]
pub struct Sums {
    counters: Vec<(CpuCounter, FxHashMap<PathId, Own>)>,
    /// By the present node's index of a counter: that in `counters`.
    of_node: Vec<usize>,
}

impl Sums {
    pub fn begin_node(&mut self, facts: &NodeFacts) {
        let counters = facts.cpu_counters.iter().take(MAX_COUNTERS);
        self.of_node = counters.map(|counter| self.place(counter)).collect();
    }

    fn place(&mut self, counter: &CpuCounter) -> usize {
        let known = (self.counters.iter()).position(|it| it.0.name == counter.name);
        known.unwrap_or_else(|| {
            self.counters.push((counter.clone(), FxHashMap::default()));
            self.counters.len() - 1
        })
    }

    pub fn fits(&self, extent: Extent) -> bool {
        self.counters.len() <= MAX_COUNTERS
            && extent.has_paths(self.counters.iter().flat_map(|it| it.1.keys()))
    }

    pub fn merge(&mut self, node: Self, ids: &Renumbering) {
        for (counter, by_path) in node.counters {
            let place = self.place(&counter);
            for (path, more) in in_order(by_path) {
                let own = self.counters[place].1.entry(ids.path(path)).or_default();
                own.count += more.count;
                own.counted_ns += more.counted_ns;
                own.missed_ns += more.missed_ns;
            }
        }
    }

    pub fn add(&mut self, detail: &Detail, path: PathId) {
        if let Subject::CpuCount { counter, part } = detail.subject
            && let Some(&index) = self.of_node.get(counter as usize)
        {
            let own = self.counters[index].1.entry(path).or_default();
            *match part {
                CountPart::Count => &mut own.count,
                CountPart::CountedNs => &mut own.counted_ns,
                CountPart::MissedNs => &mut own.missed_ns,
            } += detail.values.sum;
        }
    }
}

/// The regions on threads, the longest first. A throttled function's counts are its callers'.
pub fn summarise(totals: &Totals, throttled: &BTreeMap<String, u64>) -> Vec<RegionCounts> {
    let (counters, paths) = (&totals.cpu_counts.counters, &totals.paths);
    if counters.is_empty() {
        return Vec::new();
    }
    let is_on_thread = |path| !totals.name_of(path).kind.is_activity();
    // A path inside another of the same name is already in that one's inclusive figures.
    let mut is_outermost = vec![false; paths.count()];
    let mut uses = vec![(0, 0.0); totals.names().len()];
    for (path, parent, name) in paths.iter().filter(|it| is_on_thread(it.0)) {
        let has_others = totals.name_of(path).paths > 1;
        is_outermost[path.index()] =
            !has_others || paths.names_outward(parent).all(|it| it != name);
        let (visits, busy_ns) = &mut uses[name.0 as usize];
        add_to(visits, totals.own[path.index()].visits);
        *busy_ns += totals.own[path.index()].busy_ns;
    }
    let by_name = counters.iter().map(|(_, own)| {
        let mut below = vec![Scaled::default(); paths.count()];
        let mut by_name = vec![[Scaled::default(); 2]; uses.len()];
        for (path, parent, name) in paths.iter().rev() {
            let own = Scaled::of(own.get(&path).copied().unwrap_or_default());
            let [inclusive, exclusive] = &mut by_name[name.0 as usize];
            let mut all = below[path.index()];
            all.add(own);
            exclusive.add(own);
            if is_outermost[path.index()] {
                inclusive.add(all);
            }
            below[parent.index()].add(all);
        }
        by_name
    });
    let by_name: Vec<_> = by_name.collect();
    let mut used: Vec<_> = (0..uses.len()).filter(|&id| uses[id] != (0, 0.0)).collect();
    let cpu_ns = |id: usize| by_name[0][id][0].wanted_ns;
    used.sort_by(|&a, &b| cpu_ns(b).total_cmp(&cpu_ns(a)));
    let region = |id: usize| {
        let name = &totals.names()[id];
        let is_throttled = name.kind == Kind::Function && throttled.contains_key(&*name.text);
        let counts = counters.iter().zip(&by_name).map(|((counter, _), sums)| {
            let [all, own] = if is_throttled {
                Default::default()
            } else {
                sums[id]
            };
            Count {
                counter: counter.clone(),
                inclusive: all.value(),
                exclusive: own.value(),
                counted_share: (all.wanted_ns > 0.0).then(|| all.counted_ns / all.wanted_ns),
            }
        });
        RegionCounts {
            name: name.text.to_string(),
            kind: name.kind,
            visits: uses[id].0,
            counts: counts.collect(),
        }
    };
    used.into_iter().map(region).collect()
}

/// Names the counters that missed part of some region, or says that they had none to count in.
pub fn warnings(totals: &Totals, regions: &[RegionCounts]) -> Option<Warning> {
    if regions.is_empty() && !totals.cpu_counts.counters.is_empty() {
        let message = "--counters counts in regions, and the program entered none; annotate it, \
                       or build it with `ergscope cc`";
        return Some(Warning::new(code::NOT_MEASURED, message));
    }
    let missed = |index: usize| {
        let mut counts = regions.iter().map(|region| &region.counts[index]);
        counts.any(|count| count.counted_share.is_some_and(|share| share < 1.0))
    };
    let counts = regions.first()?.counts.iter().enumerate();
    let partial = counts.filter(|&(index, _)| missed(index));
    let names: Vec<_> = partial.map(|(_, count)| &*count.counter.name).collect();
    let message = format!(
        "{} counted only part of the time, and the counts are scaled to the whole: the CPU \
         multiplexed them, or a thread had no descriptor for them; ask for fewer counters at once, \
         or raise `ulimit -n`",
        names.join(", ")
    );
    (!names.is_empty()).then(|| Warning::new(code::NOT_COUNTED, message))
}
