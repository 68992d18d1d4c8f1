//! Numbers a process's collectives, for formats that do not: on each communicator, in the order in
//! which they start, whichever thread calls them.

use rustc_hash::FxHashMap;

/// The default is for a process in which one thread calls MPI.
#[derive(Default)]
pub(crate) struct Numbering {
    /// By communicator: when all its collectives start, in order.
    starts: FxHashMap<u64, Vec<u64>>,
    /// The collectives so far, by communicator and by the first number that they can have.
    counts: FxHashMap<(u64, usize), u32>,
}

impl Numbering {
    /// For threads that take turns, given each collective's communicator and start.
    pub(crate) fn among_threads(collectives: Vec<(u64, u64)>) -> Self {
        let mut starts = FxHashMap::<_, Vec<_>>::default();
        for (communicator, start) in collectives {
            starts.entry(communicator).or_default().push(start);
        }
        starts.values_mut().for_each(|it| it.sort_unstable());
        let counts = FxHashMap::default();
        Self { starts, counts }
    }

    /// Those that start together are numbered in the order of asking.
    pub(crate) fn next(&mut self, communicator: u64, start: u64) -> u32 {
        let starts = self.starts.get(&communicator).map_or(&[][..], |it| it);
        let first = starts.partition_point(|&it| it < start);
        if !starts.is_empty() && starts.get(first + 1) != Some(&start) {
            return first as u32;
        }
        let count = self.counts.entry((communicator, first)).or_default();
        (first as u32).wrapping_add(std::mem::replace(count, count.wrapping_add(1)))
    }
}
