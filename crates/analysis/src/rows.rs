//! From each call path's own totals to the rows of the tree and of the regions.

use std::collections::BTreeMap;

use ergscope_model::summary::{PathMetric, RankTotals};
use ergscope_model::{Kind, NameId, PathId, Tally};
use rustc_hash::FxHashMap;

use crate::energy::{self, Amount, Doubts, Draw, Metered};
use crate::facts::add_to;
use crate::imported::Stated;
use crate::outline::Outline;
use crate::totals::{Name, Totals};
use crate::{Group, Joules, Method, Metric, Row, Run, TreeRow};

/// A call path whose children are being visited, with those that are done.
struct Visit<'a> {
    path: PathId,
    /// Its index in the tree.
    row: usize,
    children: &'a [PathId],
    /// On the thread, or for GPU work on the GPU.
    draw: Draw,
    /// The energy of the GPU work that it launched.
    launched: Amount,
    /// Each breaks the path's own time in two.
    child_visits: u64,
}

/// A row's figures, in a form that adds up over call paths.
#[derive(Clone, Default)]
struct Sums {
    visits: u64,
    inclusive_ns: f64,
    exclusive_ns: f64,
    energy: Amount,
    exclusive_energy: Amount,
    stated: Stated,
}

pub struct Rows {
    pub regions: Vec<Row>,
    pub tree: Vec<TreeRow>,
    pub by_rank: Vec<RankTotals>,
    pub path_metrics: Vec<PathMetric>,
    pub inseparable: Vec<Group>,
}

impl Rows {
    /// A run may have very many paths, so the totals go as soon as they can.
    pub fn of(mut totals: Totals, run: &Run) -> Self {
        let outline = Outline::of(&mut totals, run);
        let (mut rows, only_paths) = Self::of_paths(&totals, &outline);
        if let Some(ledger) = totals.ledger.take() {
            rows.path_metrics = ledger.path_metrics(&totals, &outline);
            rows.by_rank = ledger.finish(&totals, &outline, &rows.tree);
        }
        drop((totals, outline));
        let copies = only_paths.into_iter().map(|it| rows.tree[it].row.clone());
        rows.regions.extend(copies);
        rows.regions.retain(|row| row.kind != Kind::CallSite);
        rows.regions.sort_unstable_by(|a, b| {
            let by_time = b.inclusive_s.total_cmp(&a.inclusive_s);
            by_time.then_with(|| (&a.name, a.kind).cmp(&(&b.name, b.kind)))
        });
        rows
    }

    /// Leaves out of `regions` the names that have one path, and gives their rows of the tree.
    fn of_paths(totals: &Totals, outline: &Outline) -> (Self, Vec<usize>) {
        let mut tree = Vec::with_capacity(totals.paths.count());
        let mut only_paths = Vec::new();
        // Of the names that are in a group, or in several paths.
        let grouped = totals.accounts.groups.iter().flat_map(|(names, _)| names);
        let mut by_name: FxHashMap<_, _> = grouped.map(|&name| (name, Sums::default())).collect();
        // How often each name is in the path being visited.
        let mut times_above = vec![0_u32; totals.names().len()];
        let metered = Metered::of(totals);
        let stated = totals.imported.joules(&totals.paths);
        let visit = |path, row| Visit {
            path,
            row,
            children: outline.children(path),
            draw: metered.draw(path),
            launched: Amount::default(),
            child_visits: 0,
        };
        let mut stack = vec![visit(PathId::ROOT, 0)];
        while let Some(mut current) = stack.pop() {
            if let Some(&child) = current.children.split_off_first() {
                times_above[totals.paths.name(child).0 as usize] += 1;
                let (rank_avg_s, extremes_s) = outline.rank_seconds(child, &totals.imported);
                tree.push(TreeRow {
                    depth: stack.len(),
                    row: Sums::default().row(totals.name_of(child), 0, &Doubts::default()),
                    rank_min_s: extremes_s.map(|[least_s, _]| least_s),
                    rank_avg_s,
                    rank_max_s: extremes_s.map(|[_, most_s]| most_s),
                    slowest_rank: outline.slowest_rank(child),
                    first_seen: child.0,
                });
                stack.extend([current, visit(child, tree.len() - 1)]);
            } else if let Some(outer) = stack.last_mut() {
                let (path, name) = (current.path, totals.name_of(current.path));
                let (id, sums) = (
                    totals.paths.name(path),
                    current.sums(totals, outline, &metered, &stated),
                );
                let (threads, account) =
                    (totals.own[path.index()].threads, totals.accounts.path(path));
                tree[current.row].row = sums.row(name, threads, &account.doubts);
                times_above[id.0 as usize] -= 1;
                if name.paths > 1 || by_name.contains_key(&id) {
                    by_name
                        .entry(id)
                        .or_default()
                        .add(&sums, times_above[id.0 as usize] == 0);
                } else {
                    only_paths.push(current.row);
                }
                outer.take_in(&current, name.kind, sums.visits);
            }
        }
        let regions = by_name.iter().map(|(&id, sums): (&NameId, _)| {
            let name = &totals.names()[id.0 as usize];
            sums.row(name, name.threads, &totals.accounts.name(id).doubts)
        });
        let exclusive = |name| (by_name[&name].exclusive_ns, by_name[&name].exclusive_energy);
        let rows = Self {
            regions: regions.collect(),
            tree,
            by_rank: Vec::new(),
            path_metrics: Vec::new(),
            inseparable: energy::inseparable(totals, exclusive),
        };
        (rows, only_paths)
    }
}

impl Visit<'_> {
    fn take_in(&mut self, child: &Self, kind: Kind, visits: u64) {
        if kind.runs_on_device() {
            self.launched.add(&child.draw.in_stretches(visits));
        } else {
            self.draw.add(&child.draw);
            self.launched.add(&child.launched);
            add_to(&mut self.child_visits, visits);
        }
    }

    fn sums(
        &self,
        totals: &Totals,
        outline: &Outline,
        metered: &Metered<'_>,
        stated: &[Stated],
    ) -> Sums {
        let (own, draw) = (&totals.own[self.path.index()], metered.draw(self.path));
        let mut energy = self.draw.in_stretches(own.visits);
        energy.add(&self.launched);
        if let Some(draw) = totals.range_draws.get(&self.path) {
            energy.add(&draw.in_stretches(own.visits));
        }
        Sums {
            visits: own.visits,
            inclusive_ns: outline.inclusive_ns(self.path),
            exclusive_ns: own.busy_ns,
            energy,
            exclusive_energy: draw.in_stretches(own.visits.saturating_add(self.child_visits)),
            stated: stated.get(self.path.index()).copied().unwrap_or_default(),
        }
    }
}

impl Sums {
    /// A path inside another of the same name is already in that one's inclusive figures.
    fn add(&mut self, path: &Self, outermost: bool) {
        add_to(&mut self.visits, path.visits);
        self.exclusive_ns += path.exclusive_ns;
        self.exclusive_energy.add(&path.exclusive_energy);
        self.stated.add(path.stated, outermost);
        if outermost {
            self.inclusive_ns += path.inclusive_ns;
            self.energy.add(&path.energy);
        }
    }

    fn row(&self, name: &Name, threads: u64, doubts: &Doubts) -> Row {
        let is_range = name.kind == Kind::Range;
        // Ranges are in no fit, so a short one would only have a guess.
        let is_measured = |joules: &Joules| !is_range || joules.method == Method::Integrated;
        let [stated, stated_exclusive] = self.stated.figures();
        Row {
            name: name.text.to_string(),
            kind: if is_range { Kind::User } else { name.kind },
            visits: self.visits,
            threads: Some(threads).filter(|&threads| threads > 0 && !name.kind.runs_on_device()),
            inclusive_s: self.inclusive_ns / 1e9,
            exclusive_s: self.exclusive_ns / 1e9,
            energy: self
                .energy
                .figure(&doubts.inclusive)
                .filter(is_measured)
                .or(stated),
            exclusive_energy: self
                .exclusive_energy
                .figure(&doubts.exclusive)
                .or(stated_exclusive),
        }
    }
}

pub fn metrics(tallies: BTreeMap<String, Tally>) -> BTreeMap<String, Metric> {
    let metric = |Tally {
                      count,
                      sum,
                      min,
                      max,
                  }| Metric {
        count,
        sum,
        min,
        max,
    };
    tallies
        .into_iter()
        .map(|(name, tally)| (name, metric(tally)))
        .collect()
}
