//! A table's rows, one for each rank and call path.

use ergscope_model::PathId;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(super) struct Row {
    pub rank: Option<u32>,
    pub path: PathId,
    pub records: u64,
    /// Records that each stand for one visit or launch.
    pub visits: u64,
}

/// A rank's records mostly come together. So each rank has an index of its own, which stays in
/// the cache where one of all ranks would not.
#[derive(Default)]
pub(super) struct Rows {
    pub list: Vec<Row>,
    indices: Vec<FxHashMap<PathId, u32>>,
    /// The place of each rank's index.
    ranks: FxHashMap<Option<u32>, usize>,
}

impl Rows {
    pub(super) fn ranks(&self) -> impl Iterator<Item = u32> {
        self.ranks.keys().copied().flatten()
    }

    pub(super) fn find(&self, rank: Option<u32>, path: PathId) -> Option<usize> {
        Some(*self.indices[*self.ranks.get(&rank)?].get(&path)? as usize)
    }

    /// That of a row, which is added if it is new.
    #[inline]
    pub(super) fn place(&mut self, rank: Option<u32>, path: PathId) -> usize {
        let index = *self.ranks.entry(rank).or_insert_with(|| {
            let likely = self.indices.last().map_or(0, FxHashMap::len);
            (self.indices).push(FxHashMap::with_capacity_and_hasher(likely, FxBuildHasher));
            self.indices.len() - 1
        });
        *self.indices[index].entry(path).or_insert_with(|| {
            self.list.push(Row {
                rank,
                path,
                records: 0,
                visits: 0,
            });
            self.list.len() as u32 - 1
        }) as usize
    }
}
