//! Who talks to whom: the heaviest pairs of ranks, and all pairs in a matrix of rank blocks.

use std::cmp::Reverse;

use ergscope_model::mpi::Flow;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Transfers;
use crate::facts::add_to;

/// Only the heaviest pairs are kept.
const MAX_LISTED: usize = 10_000;

/// A node's pairs past this many are only in the matrix.
const MAX_ON_NODE: usize = 1 << 20;

/// The most rows and columns of the matrix.
const BLOCKS: usize = 32;

/// Point-to-point and one-sided traffic between ranks of `MPI_COMM_WORLD`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Talk {
    /// The heaviest first.
    pub pairs: Vec<Pair>,
    /// How many there are in all. `None` if a node had too many, so that some heavy ones may be
    /// missing from `pairs` too.
    pub pair_count: Option<u64>,
    /// All of them.
    pub matrix: RankMatrix,
}

/// What one rank addressed to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pair {
    /// The sender, or the origin.
    pub from: u32,
    /// The receiver, or the target.
    pub to: u32,
    /// Point to point.
    pub messages: Transfers,
    /// Put into the target's window, or got from it.
    pub one_sided_bytes: u64,
}

/// Bytes between blocks of consecutive ranks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RankMatrix {
    /// A power of two.
    pub ranks_per_block: u32,
    /// By the senders' block, then the receivers'. Empty if no rank addressed another.
    pub bytes: Vec<Vec<u64>>,
}

impl Pair {
    /// Of both kinds.
    pub fn bytes(&self) -> u64 {
        self.messages.bytes.saturating_add(self.one_sided_bytes)
    }
}

/// A cancelled send can be read before or after the send.
#[derive(Clone, Copy, Default)]
struct Sum {
    sent: Transfers,
    unsent: Transfers,
    one_sided_bytes: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Pairs {
    /// A rank lives on one node, so its pairs are whole when that has been read.
    #[serde(skip)]
    on_node: FxHashMap<[u32; 2], Sum>,
    heaviest: Vec<Pair>,
    count: u64,
    has_overflowed: bool,
    /// `BLOCKS` rows of `BLOCKS`, or nothing yet.
    cells: Vec<i128>,
    /// A block has two to this power of ranks.
    block_bits: u32,
    last_rank: u32,
}

impl Pairs {
    pub fn add(&mut self, ranks: [u32; 2], flow: Flow, transfers: Transfers) {
        self.reach(ranks[0].max(ranks[1]));
        let [row, column] = ranks.map(|rank| (rank >> self.block_bits) as usize);
        let sign = if flow == Flow::Unsent { -1 } else { 1 };
        self.cells[row * BLOCKS + column] += sign * i128::from(transfers.bytes);
        if self.on_node.len() >= MAX_ON_NODE && !self.on_node.contains_key(&ranks) {
            self.has_overflowed = true;
            return;
        }
        let sum = self.on_node.entry(ranks).or_default();
        match flow {
            Flow::Sent => sum.sent.add(transfers),
            Flow::Unsent => sum.unsent.add(transfers),
            _ => add_to(&mut sum.one_sided_bytes, transfers.bytes),
        }
    }

    /// Doubles the blocks until the matrix holds `rank`.
    fn reach(&mut self, rank: u32) {
        self.cells.resize(BLOCKS * BLOCKS, 0);
        self.last_rank = self.last_rank.max(rank);
        while (rank >> self.block_bits) as usize >= BLOCKS {
            let finer = std::mem::replace(&mut self.cells, vec![0; BLOCKS * BLOCKS]);
            for (index, bytes) in finer.into_iter().enumerate() {
                self.cells[index / BLOCKS / 2 * BLOCKS + index % BLOCKS / 2] += bytes;
            }
            self.block_bits += 1;
        }
    }

    pub fn end_node(&mut self) {
        for ([from, to], sum) in std::mem::take(&mut self.on_node) {
            let pair = Pair {
                from,
                to,
                messages: sum.sent.less(sum.unsent),
                one_sided_bytes: sum.one_sided_bytes,
            };
            if pair.messages.count > 0 || pair.one_sided_bytes > 0 {
                self.count += 1;
                self.list(pair);
            }
        }
    }

    fn list(&mut self, pair: Pair) {
        self.heaviest.push(pair);
        if self.heaviest.len() > 2 * MAX_LISTED {
            self.heaviest.select_nth_unstable_by_key(MAX_LISTED, weight);
            self.heaviest.truncate(MAX_LISTED);
        }
    }

    pub fn is_sound(&self) -> bool {
        // As `reach` leaves it.
        let bits = (self.last_rank / BLOCKS as u32)
            .checked_ilog2()
            .map_or(0, |it| it + 1);
        let is_summable = |bytes: &i128| bytes.unsigned_abs() < 1 << 96;
        [0, BLOCKS * BLOCKS].contains(&self.cells.len())
            && self.block_bits == bits
            && self.cells.iter().all(is_summable)
    }

    /// Takes a node that has ended.
    pub fn merge(&mut self, node: Self) {
        if node.cells.is_empty() {
            return;
        }
        self.reach(node.last_rank);
        let coarser = self.block_bits - node.block_bits;
        for (index, bytes) in node.cells.into_iter().enumerate() {
            let [row, column] = [index / BLOCKS, index % BLOCKS].map(|it| it >> coarser);
            self.cells[row * BLOCKS + column] += bytes;
        }
        node.heaviest.into_iter().for_each(|pair| self.list(pair));
        self.count = self.count.saturating_add(node.count);
        self.has_overflowed |= node.has_overflowed;
    }

    pub fn finish(mut self, world_size: Option<u32>) -> Talk {
        self.heaviest.sort_unstable_by_key(weight);
        self.heaviest.truncate(MAX_LISTED);
        if !self.cells.is_empty() {
            self.reach(world_size.unwrap_or(0).saturating_sub(1));
        }
        let side = (self.last_rank >> self.block_bits) as usize + 1;
        let clamped = |&bytes: &i128| bytes.clamp(0, u64::MAX.into()) as u64;
        let row = |cells: &[i128]| cells[..side].iter().map(clamped).collect();
        Talk {
            matrix: RankMatrix {
                ranks_per_block: 1 << self.block_bits,
                bytes: self.cells.chunks(BLOCKS).take(side).map(row).collect(),
            },
            pairs: self.heaviest,
            pair_count: (!self.has_overflowed).then_some(self.count),
        }
    }
}

fn weight(pair: &Pair) -> impl Ord + use<> {
    let size = (pair.bytes(), pair.messages.count);
    (Reverse(size), pair.from, pair.to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hundred_thousand_ranks_stay_small_and_lose_no_byte() {
        const RANKS: u32 = 100_000;
        let mut pairs = Pairs::default();
        for rank in 0..RANKS {
            let (count, bytes) = (2, u64::from(rank));
            let next = (rank + 1) % RANKS;
            pairs.add([rank, next], Flow::Sent, Transfers { count, bytes });
            for flow in [Flow::Unsent, Flow::Sent] {
                pairs.add([rank, rank / 2], flow, Transfers { count, bytes });
            }
            if rank % 8 == 7 {
                pairs.end_node();
                assert!(pairs.heaviest.len() <= 2 * MAX_LISTED);
            }
        }
        let talk = pairs.finish(Some(RANKS));
        assert_eq!(talk.pair_count, Some(RANKS.into()));
        let senders = talk.pairs.iter().map(|pair| pair.from);
        assert!(senders.eq((90_000..RANKS).rev()));
        let RankMatrix {
            ranks_per_block,
            bytes,
        } = talk.matrix;
        assert_eq!((ranks_per_block, bytes.len()), (4096, 25));
        assert_eq!(bytes.iter().flatten().sum::<u64>(), 99_999 * 50_000);
        assert_eq!((bytes[0][1], bytes[24][0]), (4095, 99_999));
    }
}
