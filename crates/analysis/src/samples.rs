//! CPU time and joules by function, from sampled call stacks.

mod functions;
mod prices;
mod results;
mod sums;

use std::ops::Range;

use ergscope_model::{Kind, PathId, Paths, Place, Reach, Sample, Samples, Source};
use rustc_hash::FxHashMap;

pub use functions::stand_in;
pub use results::{Function, RegionSamples, Sampled, Share, StackRow, Step};
pub use sums::SampleSums;

use crate::Selection;
use crate::energy::Supply;
use crate::energy::meter::Grid;
use crate::facts::{NodeFacts, add_to};
use crate::totals::Totals;
use prices::{Load, Prices};

/// What a node's samples are read with.
pub struct Node<'a> {
    pub facts: &'a NodeFacts,
    pub selection: &'a Selection,
    pub grid: Grid,
    /// The fraction of each bin for which `--separate` held the program.
    pub held: &'a [f64],
}

/// What a batch's path of regions stands for.
#[derive(Clone, Copy, PartialEq)]
enum Region {
    /// In the sums' tree.
    Selected(PathId),
    Other,
    /// Work that `--separate` added.
    Added,
}

impl Node<'_> {
    /// `supply` is the joules that the node's threads share.
    pub fn read<S: Source>(
        &self,
        source: &mut S,
        supply: Option<&Supply>,
        totals: &mut Totals,
    ) -> Result<(), S::Error> {
        let Some(method) = self.facts.metadata.get(Samples::METHOD_KEY) else {
            return Ok(());
        };
        totals.samples.methods.insert(method.clone());
        let mut prices = None;
        if let Some(supply) = supply {
            let mut load = Load::new(self.grid);
            source.samples(&mut |batch| {
                for (sample, seconds) in self.within(&batch) {
                    load.add(sample, seconds);
                }
            })?;
            let known = prices.insert(load.prices(supply, self.held));
            *totals.samples.supply_j.get_or_insert(0.0) += known.supply_j;
        }
        let mut leaves = FxHashMap::default();
        source.samples(&mut |batch| {
            self.add(&batch, prices.as_ref(), &mut totals.samples, &mut leaves);
        })?;
        for (place, share) in leaves {
            let (
                code,
                Share {
                    samples, seconds, ..
                },
            ) = (&self.facts.code, share);
            (totals.source).add_cpu(code, place, samples, seconds, share.joules());
        }
        Ok(())
    }

    /// The samples in the selected time, each with the seconds that it stands for.
    fn within<'b>(&self, batch: &'b Samples) -> impl Iterator<Item = (&'b Sample, f64)> {
        let within: Range<u64> = self.selection.within_ns(self.facts.start().time_ns);
        let samples = (batch.list.iter()).filter(move |it| within.contains(&it.time_ns));
        samples.filter_map(|sample| {
            let held = self.held.get(prices::bin_of(self.grid, sample.time_ns));
            let free = 1.0 - held.copied().unwrap_or(0.0);
            (free > 0.5).then_some((sample, sample.weight_ns as f64 / 1e9))
        })
    }

    fn regions(&self, paths: &Paths, sums: &mut SampleSums) -> Vec<Region> {
        let wanted = self.selection.region.as_deref();
        let mut regions = vec![wanted.map_or(Region::Selected(PathId::ROOT), |_| Region::Other)];
        for (_, parent, name) in paths.iter() {
            let (kind, text) = self.facts.name(name).unwrap_or((Kind::User, "(lost name)"));
            regions.push(match regions[parent.index()] {
                _ if kind == Kind::Added => Region::Added,
                Region::Selected(outer) => Region::Selected(sums.region(outer, kind, text)),
                Region::Other if Some(text) == wanted => {
                    Region::Selected(sums.region(PathId::ROOT, kind, text))
                }
                outer => outer,
            });
        }
        regions
    }

    fn add(
        &self,
        batch: &Samples,
        prices: Option<&Prices>,
        sums: &mut SampleSums,
        leaves: &mut FxHashMap<Place, Share>,
    ) {
        add_to(&mut sums.lost, batch.lost);
        let regions = self.regions(&batch.paths, sums);
        let mut shares: FxHashMap<(PathId, PathId, Option<u32>), Share> = FxHashMap::default();
        for (sample, seconds) in self.within(batch) {
            let process = sample.process.and_then(|id| self.facts.processes.get(&id));
            let Region::Selected(region) = regions[sample.path.index()] else {
                continue;
            };
            let rank = process.and_then(|it| it.rank);
            if !self.selection.has_process(process) {
                continue;
            }
            let rank = self.selection.samples_by_rank.then(|| rank.unwrap_or(0));
            let watts = prices.and_then(|prices| prices.watts_at(sample.time_ns));
            let share = shares.entry((region, sample.stack, rank)).or_default();
            share.add(&Share::of_sample(seconds, watts));
            sums.searched += u64::from(sample.reach == Reach::Searched);
            sums.cut += u64::from(sample.reach == Reach::Cut);
        }
        let mut named = vec![None; batch.places.len()];
        let mut stack = Vec::new();
        for ((region, leaf, rank), share) in shares {
            stack.clear();
            for place in batch.stacks.names_outward(leaf).map(|it| it.0 as usize) {
                let name = || sums.functions.at(batch.places[place], &self.facts.code);
                stack.extend_from_slice(named[place].get_or_insert_with(name));
            }
            sums.add(region, &stack, rank, &share);
            if let Some(place) = batch.stacks.names_outward(leaf).next() {
                let place = batch.places[place.0 as usize];
                leaves.entry(place).or_default().add(&share);
            }
        }
    }
}
