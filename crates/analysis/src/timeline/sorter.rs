//! Sorts any number of records in bounded memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;

use crate::tape::{Reader, Store, Tape, Writer};

/// So many are sorted at a time, and then make one tape.
const RUN_RECORDS: usize = 1 << 17;

/// Sorts records through a temporary file.
#[derive(Default)]
pub struct Sorter<const FIELDS: usize> {
    store: Store,
    runs: Vec<Tape>,
    pending: Vec<[u64; FIELDS]>,
}

impl<const FIELDS: usize> Sorter<FIELDS> {
    /// Adds a record.
    pub fn push(&mut self, record: [u64; FIELDS]) {
        self.pending.push(record);
        if self.pending.len() == RUN_RECORDS {
            self.end_run();
        }
    }

    fn end_run(&mut self) {
        self.pending.sort_unstable();
        let (mut tape, mut before) = (Writer::default(), [0; FIELDS]);
        for record in self.pending.drain(..) {
            tape.put_changes(&mut before, record);
            tape.spill(&mut self.store);
        }
        self.runs.push(tape.finish(&mut self.store));
    }

    /// Gives every record, the least first.
    pub fn finish(mut self, mut each: impl FnMut([u64; FIELDS])) -> io::Result<()> {
        self.end_run();
        self.pending = Vec::new();
        let runs = self.runs.iter().map(|run| Reader::new(run, &self.store));
        let mut runs: Vec<_> = runs.collect();
        let firsts = runs.iter_mut().zip(0_usize..);
        let firsts = firsts.filter_map(|(run, index)| Some((run.changed([0; FIELDS])?, index)));
        let mut heads: BinaryHeap<_> = firsts.map(Reverse).collect();
        while let Some(mut head) = heads.peek_mut() {
            let (record, run) = head.0;
            match runs[run].changed(record) {
                Some(next) => head.0.0 = next,
                None => drop(PeekMut::pop(head)),
            }
            each(record);
        }
        self.store.check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_sorted_across_runs() {
        let scatter = |n: u64| n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let records = (0..2 * RUN_RECORDS as u64 + 7).map(|n| [scatter(n) >> (n % 64), n]);
        let (mut records, mut sorter) = (Vec::from_iter(records), Sorter::default());
        records.iter().for_each(|&record| sorter.push(record));
        let mut sorted = Vec::new();
        sorter.finish(|record| sorted.push(record)).unwrap();
        records.sort_unstable();
        assert!(sorted == records);
    }
}
