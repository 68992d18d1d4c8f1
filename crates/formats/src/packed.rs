//! Many records in little memory: taken in any order, and given back sorted.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// So many records are sorted and packed at a time.
const RUN_RECORDS: usize = 16 << 10;

/// Each field is stored as its difference from the record before, in as few bytes as that takes.
#[derive(Default)]
pub(crate) struct Packed<const FIELDS: usize> {
    runs: Vec<Box<[u8]>>,
    pending: Vec<[u64; FIELDS]>,
}

impl<const FIELDS: usize> Packed<FIELDS> {
    pub(crate) fn push(&mut self, record: [u64; FIELDS]) {
        self.pending.push(record);
        if self.pending.len() == RUN_RECORDS {
            self.pack();
        }
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        other.pack();
        self.runs.append(&mut other.runs);
    }

    /// Packs what is pending if that saves much, as nothing may follow for long.
    pub(crate) fn settle(&mut self) {
        if self.pending.len() >= RUN_RECORDS / 16 {
            self.pack();
        }
    }

    fn pack(&mut self) {
        if self.pending.is_empty() {
            return;
        }
        self.pending.sort_unstable();
        let (mut bytes, mut before) = (Vec::new(), [0; FIELDS]);
        for record in std::mem::take(&mut self.pending) {
            for (field, before) in record.into_iter().zip(before) {
                let change = field.wrapping_sub(before) as i64;
                let mut zigzag = ((change << 1) ^ (change >> 63)) as u64;
                while zigzag >= 0x80 {
                    bytes.push(zigzag as u8 | 0x80);
                    zigzag >>= 7;
                }
                bytes.push(zigzag as u8);
            }
            before = record;
        }
        self.runs.push(bytes.into());
    }

    pub(crate) fn sorted(&mut self) -> impl Iterator<Item = [u64; FIELDS]> {
        self.pack();
        let firsts = self.runs.iter().filter_map(|run| after([0; FIELDS], run));
        let mut heads: BinaryHeap<_> = firsts.map(Reverse).collect();
        std::iter::from_fn(move || {
            let mut head = heads.peek_mut()?;
            let (record, rest) = head.0;
            match after(record, rest) {
                Some(next) => head.0 = next,
                None => drop(std::collections::binary_heap::PeekMut::pop(head)),
            }
            Some(record)
        })
    }
}

/// The record that follows `record` at the start of `bytes`, and the bytes after it.
fn after<const FIELDS: usize>(
    mut record: [u64; FIELDS],
    mut bytes: &[u8],
) -> Option<([u64; FIELDS], &[u8])> {
    for field in &mut record {
        let mut zigzag = 0;
        for shift in (0..).step_by(7) {
            let byte = *bytes.split_off_first()?;
            zigzag |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        *field = field.wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg());
    }
    Some((record, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_of_any_size_come_back_sorted_across_runs() {
        let scatter = |n: u64| n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut records: Vec<_> = (0..3 * RUN_RECORDS as u64 + 7)
            .map(|n| [scatter(n) >> (n % 64), scatter(n / 3)])
            .chain([[u64::MAX, 0], [0, u64::MAX]])
            .collect();
        let mut packed = Packed::default();
        records.iter().for_each(|&record| packed.push(record));
        records.sort_unstable();
        assert!(packed.sorted().eq(records));
    }
}
