//! The GPUs' hardware counters by kernel, scaled to the launches in which they were not counted.

use std::collections::BTreeMap;

use ergscope_model::{Detail, Kind, NameId, Subject, Tally};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::facts::{NodeFacts, add_to};
use crate::totals::{Extent, Renumbering, Totals};

/// A hardware counter of one kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelCounter {
    /// Still mangled.
    pub kernel: String,
    /// As the vendor names it.
    pub counter: String,
    /// As the vendor gives it.
    pub unit: Option<String>,
    /// Over all the kernel's launches: their sum, or their mean.
    pub value: f64,
    /// Whether `value` is a sum.
    pub adds: bool,
    /// The least and the greatest value of one launch.
    pub range: (f64, f64),
    /// The launches in which it was counted.
    pub counted: u64,
    /// All the kernel's launches; at least `counted`.
    pub launches: u64,
}

impl KernelCounter {
    /// Whether `value` stands for more launches than were counted.
    pub fn is_scaled(&self) -> bool {
        self.counted < self.launches
    }
}

#[derive(Serialize, Deserialize)]
struct Values {
    unit: Option<String>,
    adds: bool,
    by_blocks: BTreeMap<u64, Tally>,
}

/// By kernel and counter.
#[derive(Default, Serialize, Deserialize)]
pub struct Sums(FxHashMap<(NameId, String), Values>);

impl Values {
    fn add(&mut self, blocks: u64, tally: Tally) {
        (self.by_blocks.entry(blocks))
            .and_modify(|sum| sum.merge(tally))
            .or_insert(tally);
    }
}

impl Sums {
    pub fn fits(&self, extent: Extent) -> bool {
        self.0.keys().all(|key| extent.has_name(key.0))
    }

    pub fn merge(&mut self, node: Self, ids: &Renumbering) {
        for ((kernel, counter), mut values) in node.0 {
            let by_blocks = std::mem::take(&mut values.by_blocks);
            let sum = self.0.entry((ids.name(kernel), counter)).or_insert(values);
            for (blocks, tally) in by_blocks {
                sum.add(blocks, tally);
            }
        }
    }
}

/// Takes a selected detail, if it is a counter's.
pub fn add(detail: &Detail, facts: &NodeFacts, totals: &mut Totals) {
    let Subject::Counter {
        kernel,
        counter,
        unit,
        blocks,
        adds,
        ..
    } = detail.subject
    else {
        return;
    };
    let (Some((_, kernel)), Some((_, counter))) = (facts.name(kernel), facts.name(counter)) else {
        return;
    };
    let key = (totals.intern(Kind::Kernel, kernel), counter.to_owned());
    let values = totals.counters.0.entry(key).or_insert_with(|| Values {
        unit: unit.and_then(|unit| Some(facts.name(unit)?.1.to_owned())),
        adds,
        by_blocks: BTreeMap::new(),
    });
    values.add(blocks, detail.values);
}

/// By kernel, the most GPU time first, and then by counter.
pub fn summarise(totals: &Totals) -> Vec<KernelCounter> {
    if totals.counters.0.is_empty() {
        return Vec::new();
    }
    let mut kernels: FxHashMap<NameId, (u64, f64)> = FxHashMap::default();
    for (path, _, name) in totals.paths.iter() {
        let ((launches, busy_ns), own) =
            (kernels.entry(name).or_default(), totals.own[path.index()]);
        add_to(launches, own.visits);
        *busy_ns += own.busy_ns;
    }
    let mut sizes: FxHashMap<(NameId, u64), u64> = FxHashMap::default();
    for (&(kernel, shape), lengths) in &totals.gpu.shapes {
        if let Some(blocks) = shape.blocks() {
            add_to(sizes.entry((kernel, blocks)).or_default(), lengths.count);
        }
    }
    let rows = totals
        .counters
        .0
        .iter()
        .filter_map(|((kernel, counter), values)| {
            let (launches, busy_ns) = kernels.get(kernel).copied().unwrap_or_default();
            let mut all = values.by_blocks.values().copied();
            let all = all.next().map(|first| all.fold(first, merged))?;
            let launches_of = |blocks| sizes.get(&(*kernel, blocks)).copied().unwrap_or(0);
            let (mut sum, mut covered) = (0.0, 0);
            for (&blocks, tally) in &values.by_blocks {
                let launches = launches_of(blocks).max(tally.count);
                sum += scaled(tally.sum, tally.count, launches);
                add_to(&mut covered, launches);
            }
            // Launches of a size that was never counted get the mean of the others.
            let launches = launches.max(covered);
            let row = KernelCounter {
                kernel: totals.names()[kernel.0 as usize].text.to_string(),
                counter: counter.clone(),
                unit: values.unit.clone(),
                value: match values.adds {
                    true => scaled(sum, covered, launches),
                    false => sum / covered as f64,
                },
                adds: values.adds,
                range: (all.min, all.max),
                counted: all.count,
                launches,
            };
            Some((busy_ns, row))
        });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|(a_ns, a), (b_ns, b)| {
        let by_name = || (&a.kernel, &a.counter).cmp(&(&b.kernel, &b.counter));
        b_ns.total_cmp(a_ns).then_with(by_name)
    });
    rows.into_iter().map(|(_, row)| row).collect()
}

/// In this order, whole numbers stay whole.
fn scaled(sum: f64, counted: u64, launches: u64) -> f64 {
    match counted == launches {
        true => sum,
        false => sum * launches as f64 / counted as f64,
    }
}

fn merged(mut sum: Tally, more: Tally) -> Tally {
    sum.merge(more);
    sum
}
