//! Each rank's part of the call paths' totals, which exports of a profile need.
//!
//! The fit knows no ranks. So ranks that share a sensor divide a path's joules by their time in it.

use std::collections::{BTreeMap, BinaryHeap};

use ergscope_model::summary::{PathMetric, PathTotals, RankTotals};
use ergscope_model::{NameId, PathId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::cells::Placed;
use crate::facts::{NodeFacts, add_to};
use crate::outline::Outline;
use crate::totals::{Extent, Renumbering, Totals};
use crate::{Selection, TreeRow};

/// What a rank has to itself in a path.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Entry {
    visits: u64,
    busy_ns: f64,
    joules: f64,
    /// The part of `busy_ns` that `joules` are not for, as on a node that was not fitted.
    unbilled_ns: f64,
}

impl Entry {
    fn add(&mut self, other: &Self) {
        add_to(&mut self.visits, other.visits);
        self.busy_ns += other.busy_ns;
        self.joules += other.joules;
        self.unbilled_ns += other.unbilled_ns;
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Rank {
    /// That of a process with this rank, before that of one without any.
    host: (bool, String),
    /// A path may come more than once.
    entries: Vec<(PathId, Entry)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// Of the node being read, by path, pool and rank.
    open: FxHashMap<(PathId, Option<usize>, u32), Entry>,
    bills_j: FxHashMap<(PathId, Option<usize>), f64>,
    ranks: BTreeMap<u32, Rank>,
    /// Of the node being read, by metric, rank and path.
    #[serde(skip)]
    open_growth: BTreeMap<(NameId, u32, PathId), f64>,
    #[serde(default)]
    growth: BTreeMap<String, Vec<(u32, PathId, f64)>>,
}

impl Ledger {
    pub fn add(&mut self, cell: &Placed<'_>, path: PathId, pool: Option<usize>, busy_ns: f64) {
        let entry = self.open.entry((path, pool, cell.rank)).or_default();
        add_to(&mut entry.visits, cell.counts.map_or(0, |it| it.visits));
        entry.busy_ns += busy_ns;
    }

    /// Joules that a profile which was read gives for this rank.
    pub fn state(&mut self, path: PathId, rank: u32, joules: f64) {
        self.open.entry((path, None, rank)).or_default().joules += joules;
    }

    pub fn grow(&mut self, metric: NameId, rank: u32, path: PathId, by: f64) {
        *self.open_growth.entry((metric, rank, path)).or_default() += by;
    }

    pub fn bill(&mut self, path: PathId, pool: usize, joules: f64) {
        *self.bills_j.entry((path, Some(pool))).or_default() += joules;
    }

    pub fn end_node(&mut self, facts: &NodeFacts, selection: &Selection) {
        let (mut open, bills_j) = (Vec::from_iter(self.open.drain()), &self.bills_j);
        open.sort_unstable_by_key(|it| it.0);
        for sharers in open.chunk_by(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)) {
            let all_ns: f64 = sharers.iter().map(|it| it.1.busy_ns).sum();
            for &((path, pool, rank), mut entry) in sharers {
                match bills_j.get(&(path, pool)) {
                    Some(joules) if all_ns > 0.0 => entry.joules += joules * entry.busy_ns / all_ns,
                    _ => entry.unbilled_ns = entry.busy_ns,
                }
                let rank = self.ranks.entry(rank).or_default();
                rank.host.1.clone_from(&facts.host);
                rank.entries.push((path, entry));
            }
        }
        self.bills_j.clear();
        for ((metric, rank, path), sum) in std::mem::take(&mut self.open_growth) {
            if let Some((_, name)) = facts.name(metric) {
                (self.growth.entry(name.to_owned()).or_default()).push((rank, path, sum));
            }
        }
        let selected = (facts.processes.values()).filter(|it| selection.has_process(Some(it)));
        for rank in selected.filter_map(|process| process.rank) {
            self.ranks.entry(rank).or_default().host = (true, facts.host.clone());
        }
    }

    pub fn fits(&self, extent: Extent) -> bool {
        let entries = self.ranks.values().flat_map(|rank| &rank.entries);
        let growth = self.growth.values().flatten();
        extent.has_paths(entries.map(|it| &it.0).chain(growth.map(|it| &it.1)))
    }

    pub fn merge(&mut self, node: Self, ids: &Renumbering) {
        for (number, Rank { host, entries }) in node.ranks {
            let rank = self.ranks.entry(number).or_default();
            if host.0 && !rank.host.0 || rank.host.1.is_empty() {
                rank.host = host;
            }
            let entries = entries.into_iter().map(|(path, it)| (ids.path(path), it));
            rank.entries.extend(entries);
        }
        for (name, sums) in node.growth {
            let sums = sums.into_iter().map(|it| (it.0, ids.path(it.1), it.2));
            self.growth.entry(name).or_default().extend(sums);
        }
    }

    pub fn path_metrics(&self, totals: &Totals, outline: &Outline) -> Vec<PathMetric> {
        let rows = rows_by_path(totals, outline);
        let placed = |&(rank, path, sum): &(_, PathId, _)| Some((rank, rows[path.index()]?, sum));
        let metrics = self.growth.iter().map(|(name, sums)| PathMetric {
            name: name.clone(),
            sums: sums.iter().filter_map(placed).collect(),
        });
        metrics.filter(|it| !it.sums.is_empty()).collect()
    }

    pub fn finish(self, totals: &Totals, outline: &Outline, tree: &[TreeRow]) -> Vec<RankTotals> {
        let mut sums = vec![Entry::default(); totals.paths.count()];
        for (path, entry) in self.ranks.values().flat_map(|rank| &rank.entries) {
            sums[path.index()].add(entry);
        }
        let book = Book {
            totals,
            tree,
            rows: rows_by_path(totals, outline),
            sums,
        };
        let ranks = self.ranks.into_iter().map(|(rank, it)| RankTotals {
            rank,
            host: it.host.1,
            paths: book.paths_of(it.entries),
        });
        ranks.collect()
    }
}

/// Each path's place in the tree.
fn rows_by_path(totals: &Totals, outline: &Outline) -> Vec<Option<usize>> {
    let mut rows = vec![None; totals.paths.count()];
    let mut due = Vec::from_iter(outline.children(PathId::ROOT).iter().rev());
    for row in 0.. {
        let Some(&path) = due.pop() else { break };
        rows[path.index()] = Some(row);
        due.extend(outline.children(path).iter().rev());
    }
    rows
}

/// The whole run's figures, by path.
struct Book<'a> {
    totals: &'a Totals,
    tree: &'a [TreeRow],
    rows: Vec<Option<usize>>,
    sums: Vec<Entry>,
}

impl Book<'_> {
    /// With its share of the path's joules that no rank was billed for.
    fn joules(&self, path: PathId, entry: &Entry) -> f64 {
        let all = &self.sums[path.index()];
        let rest_j = self.totals.accounts.path(path).draw.joules - all.joules;
        entry.joules + share(rest_j.max(0.0), entry.unbilled_ns, all.unbilled_ns)
    }

    fn paths_of(&self, entries: Vec<(PathId, Entry)>) -> Vec<(usize, PathTotals)> {
        // Each with the time and joules of what lies inside it.
        let mut own = FxHashMap::<PathId, (Entry, f64, f64)>::default();
        for (path, entry) in entries {
            own.entry(path).or_default().0.add(&entry);
        }
        // Children have greater ids than their parents, so each is whole when its turn comes.
        let mut due: BinaryHeap<_> = own.keys().copied().collect();
        let mut paths = Vec::new();
        while let Some(path) = due.pop() {
            let Some(place) = self.rows[path.index()] else {
                continue;
            };
            let (row, (entry, inner_ns, inner_j)) = (&self.tree[place].row, own[&path]);
            let (own_j, all_ns) = (self.joules(path, &entry), self.sums[path.index()].busy_ns);
            let (whole_ns, whole_j) = (entry.busy_ns + inner_ns, own_j + inner_j);
            let drawn_j = self.totals.range_draws.get(&path).map(|draw| draw.joules);
            let drawn_j = drawn_j.map_or(0.0, |joules| share(joules, entry.busy_ns, all_ns));
            let totals = PathTotals {
                visits: Some(entry.visits),
                inclusive_s: whole_ns / 1e9,
                exclusive_s: entry.busy_ns / 1e9,
                energy_j: row.energy.map(|_| whole_j + drawn_j),
                exclusive_energy_j: row.exclusive_energy.map(|_| own_j),
            };
            paths.push((place, totals));
            let parent = self.totals.paths.parent(path);
            let (_, outer_ns, outer_j) = own.entry(parent).or_insert_with(|| {
                due.push(parent);
                Default::default()
            });
            *outer_j += whole_j;
            if !row.kind.runs_on_device() {
                *outer_ns += whole_ns;
            }
        }
        paths.sort_unstable_by_key(|it| it.0);
        paths
    }
}

fn share(amount: f64, part: f64, whole: f64) -> f64 {
    if whole > 0.0 {
        amount * part / whole
    } else {
        0.0
    }
}
