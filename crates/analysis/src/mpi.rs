//! What MPI moved: by function, by size and between ranks, in a size that ranks do not change.

mod endings;
mod pairs;

use std::collections::BTreeMap;

use ergscope_model::mpi::{Flow, MpiFact, Volume};
use ergscope_model::{Kind, NameId, Warning};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::facts::{NodeFacts, add_to};
use crate::totals::{Extent, Name, Renumbering};
use endings::Endings;
use pairs::Pairs;
pub use pairs::{Pair, RankMatrix, Talk};

/// What the MPI calls moved. Their times are the [`Kind::Mpi`] rows of the regions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mpi {
    /// The size of `MPI_COMM_WORLD`; of the largest, if the run held several jobs.
    pub world_size: Option<u32>,
    /// Point-to-point messages, as their senders saw them.
    pub sent: Transfers,
    /// The same, as their receivers saw them.
    pub received: Transfers,
    /// By name, for the functions that moved anything.
    pub functions: BTreeMap<String, FunctionBytes>,
    /// By rising size, for the sizes that occur.
    pub sizes: Vec<SizeClass>,
    /// Who talks to whom.
    pub talk: Talk,
}

/// Some transfers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfers {
    /// How many.
    pub count: u64,
    /// Their sum.
    pub bytes: u64,
}

/// What one function moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FunctionBytes {
    /// Sent, given to a collective, put into a window or written to a file.
    pub sent: u64,
    /// Received, taken from a collective, got from a window or read from a file.
    pub received: u64,
}

/// The transfers whose lengths lie between two powers of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SizeClass {
    /// The least length that it can hold.
    pub min_bytes: u64,
    /// The greatest.
    pub max_bytes: u64,
    /// Point to point.
    pub messages: Transfers,
    /// What a rank gave to a collective.
    pub collectives: Transfers,
    /// Puts and gets.
    pub one_sided: Transfers,
    /// Reads and writes.
    pub files: Transfers,
}

impl Transfers {
    fn add(&mut self, more: Self) {
        add_to(&mut self.count, more.count);
        add_to(&mut self.bytes, more.bytes);
    }

    fn less(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_sub(other.count),
            bytes: self.bytes.saturating_sub(other.bytes),
        }
    }
}

/// Transfers by their [`Flow`].
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Flows([Transfers; Flow::Read as usize + 1]);

impl Flows {
    fn add(&mut self, other: &Self) {
        (self.0.iter_mut().zip(other.0)).for_each(|(sum, more)| sum.add(more));
    }

    fn of(&self, flows: &[Flow]) -> Transfers {
        let mut sum = Transfers::default();
        flows.iter().for_each(|&it| sum.add(self.0[it as usize]));
        sum
    }

    fn messages(&self) -> Transfers {
        self.of(&[Flow::Sent]).less(self.of(&[Flow::Unsent]))
    }
}

/// The nodes that have been read so far.
#[derive(Default, Serialize, Deserialize)]
pub struct Sums {
    world_size: Option<u32>,
    all: Flows,
    by_function: FxHashMap<NameId, Flows>,
    by_size: BTreeMap<u8, Flows>,
    pairs: Pairs,
    endings: Endings,
}

impl Sums {
    /// Takes a volume of `rank`, in the function with this name in the totals.
    pub fn add(&mut self, volume: &Volume, rank: u32, function: NameId) {
        let (route, count, bytes) = (volume.route, volume.count, volume.bytes);
        let transfers = Transfers { count, bytes };
        for flows in [
            &mut self.all,
            self.by_function.entry(function).or_default(),
            self.by_size.entry(route.size_bits).or_default(),
        ] {
            flows.0[route.flow as usize].add(transfers);
        }
        if let Some(peer) = route.peer {
            self.pairs.add([rank, peer], route.flow, transfers);
        }
    }

    /// Follows a node's volumes.
    pub fn end_node(&mut self, facts: &NodeFacts) {
        for fact in &facts.mpi {
            if let MpiFact::Started { size, .. } = *fact {
                self.world_size = self.world_size.max(Some(size));
            }
        }
        self.pairs.end_node();
        self.endings.add(facts);
    }

    pub fn fits(&self, extent: Extent) -> bool {
        self.by_function.keys().all(|&name| extent.has_name(name))
            && self
                .by_size
                .keys()
                .all(|&bits| u32::from(bits) <= u64::BITS)
            && self.pairs.is_sound()
    }

    pub fn merge(&mut self, node: Self, ids: &Renumbering) {
        let Self {
            world_size,
            all,
            by_function,
            by_size,
            pairs,
            endings,
        } = node;
        self.world_size = self.world_size.max(world_size);
        self.all.add(&all);
        for (function, flows) in by_function {
            self.by_function
                .entry(ids.name(function))
                .or_default()
                .add(&flows);
        }
        for (bits, flows) in by_size {
            self.by_size.entry(bits).or_default().add(&flows);
        }
        self.pairs.merge(pairs);
        self.endings.merge(endings);
    }

    /// Tells of the ranks that did not end as MPI demands.
    pub fn warning(&self) -> Option<Warning> {
        self.endings.warning()
    }

    /// `None` if the run has no MPI.
    pub fn finish(self, names: &[Name]) -> Option<Mpi> {
        use Flow::*;
        if self.world_size.is_none() && !names.iter().any(|name| name.kind == Kind::Mpi) {
            return None;
        }
        let function = |(name, flows): (&NameId, &Flows)| {
            let bytes = FunctionBytes {
                sent: flows.of(&[Sent, Given, Put, Written]).bytes,
                received: flows.of(&[Received, Taken, Got, Read]).bytes,
            };
            (names[name.0 as usize].text.to_string(), bytes)
        };
        let size = |(&bits, flows): (&u8, &Flows)| {
            let max_bytes = u64::MAX.checked_shr(u64::BITS - u32::from(bits));
            let class = SizeClass {
                min_bytes: max_bytes.map_or(0, |max| max / 2 + 1),
                max_bytes: max_bytes.unwrap_or(0),
                messages: flows.messages(),
                collectives: flows.of(&[Given]),
                one_sided: flows.of(&[Put, Got]),
                files: flows.of(&[Written, Read]),
            };
            let kinds = [
                class.messages,
                class.collectives,
                class.one_sided,
                class.files,
            ];
            kinds.iter().any(|it| it.count > 0).then_some(class)
        };
        Some(Mpi {
            world_size: self.world_size,
            sent: self.all.messages(),
            received: self.all.of(&[Received]),
            functions: self.by_function.iter().map(function).collect(),
            sizes: self.by_size.iter().filter_map(size).collect(),
            talk: self.pairs.finish(self.world_size),
        })
    }
}
