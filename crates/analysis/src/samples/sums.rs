//! Sums by function and by call path over every node read so far.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use ergscope_model::{Kind, NameId, PathId, Paths, Warning, code};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::functions::{Call, Functions};
use super::{Function, RegionSamples, Sampled, Share, StackRow, Step};
use crate::facts::{add_to, in_order, sum_of};

/// Past this many paths, new stacks are merged by their innermost function.
const MAX_PATHS: usize = 500_000;
const OVERFLOW: &str = "(too many call stacks)";

/// Marks a step of the tree as a region's number, and not a function's.
const REGION: u32 = 1 << 31;

#[derive(Default, Serialize, Deserialize)]
pub struct SampleSums {
    pub(super) methods: BTreeSet<String>,
    pub(super) lost: u64,
    pub(super) searched: u64,
    pub(super) cut: u64,
    pub(super) supply_j: Option<f64>,
    pub(super) functions: Functions,
    /// By function: the number of the last stack that counted toward its total.
    counted_in: Vec<u64>,
    stacks: u64,
    region_names: Vec<(Kind, String)>,
    region_numbers: FxHashMap<(Kind, String), u32>,
    tree: Paths,
    own: FxHashMap<PathId, Share>,
    #[serde(skip)]
    by_rank: BTreeMap<(PathId, u32), Share>,
    overflowed: bool,
}

fn by_falling(left: f64, right: f64) -> Ordering {
    right.total_cmp(&left)
}

impl SampleSums {
    pub(super) fn region(&mut self, outer: PathId, kind: Kind, text: &str) -> PathId {
        let numbers = self.region_numbers.entry((kind, text.to_owned()));
        let number = *numbers.or_insert_with_key(|name| {
            self.region_names.push(name.clone());
            self.region_names.len() as u32 - 1
        });
        self.child(outer, REGION | number).unwrap_or(outer)
    }

    fn child(&mut self, parent: PathId, step: u32) -> Option<PathId> {
        if self.tree.count() < MAX_PATHS {
            return Some(self.tree.child(parent, NameId(step)));
        }
        let known = self.tree.find(parent, NameId(step));
        self.overflowed |= known.is_none();
        known
    }

    /// `stack` has the innermost function first.
    pub(super) fn add(&mut self, region: PathId, stack: &[Call], rank: Option<u32>, share: &Share) {
        let Some(real) = stack.iter().find(|call| !call.is_inlined) else {
            return;
        };
        let (functions, leaf) = (&mut self.functions.list, stack[0].function);
        functions[leaf].own.add(share);
        functions[real.function].symbol_s += share.seconds;
        self.stacks += 1;
        self.counted_in.resize(functions.len(), 0);
        for call in stack {
            if std::mem::replace(&mut self.counted_in[call.function], self.stacks) != self.stacks {
                functions[call.function].total.add(share);
            }
        }
        let path =
            (stack.iter().rev()).try_fold(region, |at, it| self.child(at, it.function as u32));
        let path = path.unwrap_or_else(|| self.overflow(leaf));
        self.own.entry(path).or_default().add(share);
        if let Some(rank) = rank {
            self.by_rank.entry((path, rank)).or_default().add(share);
        }
    }

    fn overflow(&mut self, leaf: usize) -> PathId {
        let steps = [self.functions.named(OVERFLOW), leaf];
        (steps.iter()).fold(PathId::ROOT, |at, &it| {
            self.tree.child(at, NameId(it as u32))
        })
    }

    pub fn is_sound(&self) -> bool {
        let is_known = |NameId(step)| match step.checked_sub(REGION) {
            Some(region) => (region as usize) < self.region_names.len(),
            None => (step as usize) < self.functions.list.len(),
        };
        self.functions.is_sound()
            && self.tree.iter().all(|(.., step)| is_known(step))
            && self.own.keys().all(|path| path.index() < self.tree.count())
    }

    pub fn merge(&mut self, node: Self) {
        self.methods.extend(node.methods);
        add_to(&mut self.lost, node.lost);
        add_to(&mut self.searched, node.searched);
        add_to(&mut self.cut, node.cut);
        self.supply_j = sum_of(self.supply_j, node.supply_j);
        self.overflowed |= node.overflowed;
        let functions = self.functions.merge(node.functions);
        let mut paths = vec![PathId::ROOT];
        for (_, parent, NameId(step)) in node.tree.iter() {
            let parent = paths[parent.index()];
            paths.push(if let Some(region) = step.checked_sub(REGION) {
                let (kind, text) = &node.region_names[region as usize];
                self.region(parent, *kind, text)
            } else {
                let function = functions[step as usize];
                let path = self.child(parent, function as u32);
                path.unwrap_or_else(|| self.overflow(function))
            });
        }
        for (path, share) in in_order(node.own) {
            self.own.entry(paths[path.index()]).or_default().add(&share);
        }
        for ((path, rank), share) in node.by_rank {
            let sum = self.by_rank.entry((paths[path.index()], rank));
            sum.or_default().add(&share);
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> + use<> {
        let lost = format!(
            "{} samples were lost because the collector fell behind, so functions' times are too \
             low; lower --sample-hz, or leave a core free",
            self.lost
        );
        let merged = format!(
            "the samples have over {MAX_PATHS} call paths; later ones are merged under \
             \"{OVERFLOW}\" in the tree, the callers and the regions, while each function's own \
             and total figures stay exact; narrow the report with --region or --until"
        );
        let lost = (self.lost > 0).then(|| Warning::new(code::SAMPLES_LOST, lost));
        let merged = self
            .overflowed
            .then(|| Warning::new(code::LIMIT_REACHED, merged));
        lost.into_iter().chain(merged)
    }

    /// `None` if nothing was set to take samples.
    pub fn finish(mut self) -> Option<Sampled> {
        self.methods.first()?;
        let mut ranked: Vec<_> = std::mem::take(&mut self.functions.list)
            .into_iter()
            .enumerate()
            .collect();
        ranked.sort_by(|(_, left), (_, right)| {
            (by_falling(left.own.seconds, right.own.seconds))
                .then(by_falling(left.total.seconds, right.total.seconds))
                .then_with(|| {
                    (&left.name, &left.module, &left.file).cmp(&(
                        &right.name,
                        &right.module,
                        &right.file,
                    ))
                })
        });
        let mut ranks = vec![0; ranked.len()];
        (ranked.iter().enumerate()).for_each(|(rank, &(number, _))| ranks[number] = rank);
        let mut functions: Vec<_> = ranked.into_iter().map(|(_, function)| function).collect();
        let (all, tree) = self.rows(&ranks);
        find_callers(&tree, &mut functions);
        let rest = |supply_j: f64| {
            let sampled_j: f64 = functions.iter().filter_map(Function::own_joules).sum();
            (supply_j - sampled_j).max(0.0)
        };
        Some(Sampled {
            method: Vec::from_iter(self.methods).join(" and "),
            all,
            lost: self.lost,
            searched: self.searched,
            cut: self.cut,
            unsampled_j: self.supply_j.map(rest),
            regions: by_region(&tree),
            functions,
            tree,
        })
    }

    /// All samples together, and the tree. `ranks` has each function's place in the results.
    fn rows(&self, ranks: &[usize]) -> (Share, Vec<StackRow>) {
        let own = |path| self.own.get(&path).copied().unwrap_or_default();
        let mut totals: Vec<_> = (0..self.tree.count() as u32).map(PathId).map(own).collect();
        let mut children = vec![Vec::new(); totals.len()];
        for (path, parent, _) in self.tree.iter().rev() {
            let total = totals[path.index()];
            totals[parent.index()].add(&total);
            children[parent.index()].extend((total.samples > 0).then_some(path));
        }
        let step = |path| match self.tree.name(path).0 {
            function @ ..REGION => Step::Function(ranks[function as usize]),
            region => {
                let (kind, text) = &self.region_names[(region - REGION) as usize];
                Step::Region(*kind, text.clone())
            }
        };
        let (mut rows, mut waiting) = (Vec::new(), vec![(PathId::ROOT, 0)]);
        while let Some((path, depth)) = waiting.pop() {
            rows.extend((path != PathId::ROOT).then(|| {
                StackRow {
                    depth: depth - 1,
                    step: step(path),
                    own: own(path),
                    total: totals[path.index()],
                    by_rank: (self.by_rank.range((path, 0)..=(path, u32::MAX)))
                        .map(|(&(_, rank), &share)| (rank, share))
                        .collect(),
                }
            }));
            let below = &mut children[path.index()];
            below.sort_by(|&left, &right| {
                by_falling(totals[left.index()].seconds, totals[right.index()].seconds)
                    .then_with(|| step(left).cmp(&step(right)))
            });
            waiting.extend(below.iter().rev().map(|&child| (child, depth + 1)));
        }
        (totals[0], rows)
    }
}

/// In a recursion only the outermost call counts, so a function's callers add up to its total.
fn find_callers(tree: &[StackRow], functions: &mut [Function]) {
    let mut seconds: BTreeMap<(usize, usize), f64> = BTreeMap::new();
    let (mut open, mut times_open) = (Vec::new(), vec![0_u32; functions.len()]);
    for row in tree {
        for closed in open.drain(row.depth..).flatten() {
            times_open[closed] -= 1;
        }
        let Step::Function(function) = row.step else {
            open.push(None);
            continue;
        };
        if let (Some(&Some(caller)), 0) = (open.last(), times_open[function]) {
            *seconds.entry((function, caller)).or_default() += row.total.seconds;
        }
        times_open[function] += 1;
        open.push(Some(function));
    }
    for ((function, caller), seconds) in seconds {
        functions[function].callers.push((caller, seconds));
    }
    for function in functions {
        function
            .callers
            .sort_by(|left, right| by_falling(left.1, right.1));
    }
}

fn by_region(tree: &[StackRow]) -> Vec<RegionSamples> {
    let mut found: BTreeMap<Vec<&str>, BTreeMap<usize, Share>> = BTreeMap::new();
    let mut path = Vec::new();
    for row in tree {
        path.truncate(row.depth);
        match &row.step {
            Step::Region(_, name) => path.push(name.as_str()),
            Step::Function(_) if row.own.samples == 0 => {}
            Step::Function(function) => {
                let functions = found.entry(path.clone()).or_default();
                functions.entry(*function).or_default().add(&row.own);
            }
        }
    }
    let regions = found.into_iter().map(|(path, functions)| {
        let mut region = RegionSamples {
            path: path.into_iter().map(str::to_owned).collect(),
            all: Share::default(),
            functions: functions.into_iter().collect(),
        };
        region
            .functions
            .iter()
            .for_each(|(_, share)| region.all.add(share));
        (region.functions).sort_by(|left, right| by_falling(left.1.seconds, right.1.seconds));
        region
    });
    let mut regions: Vec<_> = regions.collect();
    regions.sort_by(|left, right| by_falling(left.all.seconds, right.all.seconds));
    regions
}
