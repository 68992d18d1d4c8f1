//! The time that a node's ranks spend outside all regions.
//!
//! A program without annotations has only its MPI calls as regions. A rank that waits in one must
//! not get the joules of those that compute beside it.

use std::ops::Range;

use ergscope_model::NameId;

use super::meter::Grid;
use super::pools::HOST;
use super::signal::{Bins, Spread};
use super::tracks::{Key, Owner, Tracks};
use crate::facts::NodeFacts;

/// Slices are cut at events, not at bins, so a smaller shortfall of the load means nothing.
const SLACK: f64 = 0.1;

const KEY: Key = Key {
    pool: HOST as u32,
    name: NameId(u32::MAX),
    variant: 0,
    owner: Owner::Other,
};

/// When each rank had a process. Empty for a lone rank, beside which nothing else is charged.
pub struct Lives(Vec<(u32, Range<u64>)>);

impl Lives {
    pub fn of(facts: &NodeFacts) -> Self {
        let (mut lives, end_ns) = (facts.rank_lives(), facts.end_ns());
        lives.retain_mut(|(_, life)| {
            life.end = life.end.min(end_ns);
            !Range::is_empty(life)
        });
        lives.dedup_by(|(rank, next), (same, kept)| {
            let overlaps = rank == same && next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        if lives.first().map(|it| it.0) == lives.last().map(|it| it.0) {
            lives.clear();
        }
        Self(lives)
    }

    /// Raises the threads' `load` to one for each rank, and gives the difference a track.
    pub fn add_outside(&self, grid: Grid, measured: &[f64], load: &mut [f64], tracks: &mut Tracks) {
        let bins = Bins::of(grid);
        let mut ranks = Spread::new(bins);
        for (_, life) in &self.0 {
            ranks.add(grid.seconds(life), 1.0);
        }
        let mut outside = ranks.levels();
        for ((level, measured), load) in outside.iter_mut().zip(measured).zip(load) {
            let shortfall = *level * measured - *load;
            *level = if shortfall > SLACK { shortfall } else { 0.0 };
            *load += *level;
        }
        let mut bin = 0;
        for steady in outside.chunk_by(|a, b| (a - b).abs() < 1e-6) {
            let span_s = [bin, bin + steady.len()].map(|bin| bin as f64 * bins.step_s);
            if steady[0] > 0.0 {
                let busy_s = steady.iter().sum::<f64>() * bins.step_s;
                tracks.add(KEY, span_s[0]..span_s[1], busy_s, 1);
            }
            bin += steady.len();
        }
    }
}
