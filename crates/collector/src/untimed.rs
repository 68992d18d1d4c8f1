//! Turns the tallies of throttled functions into visits, and samples of them into time.
//!
//! A sample's time is owed to its call path, and is paid out of the spans in which that path was
//! visited. So a caller never gives away more time than it had.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use ergscope_model::{Event, EventSink, Gate, MAX_DEPTH, NameId, UNTIMED_COST};
use ergscope_wire::block::{Block, Phase};
use ergscope_wire::functions::{MAX_TALLIES, Tally};
use ergscope_wire::pool::{Pool, Size};
use ergscope_wire::record::{Op, Word};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::records::Reader;

/// Paths that differ only further out than this share their debts.
const TELLING_DEPTH: usize = 16;

/// Debts to paths that never come again are forgotten once there are this many.
const MAX_DEBTS: usize = 4096;

/// Over a minute's worth, where a record is read four times a second unless it was overwritten.
const MAX_SAMPLES: usize = 1 << 16;

/// Where a record lies: its block's sequence number, and the index of its payload there.
pub type Place = (u32, usize);

/// A tally's function, under its callers.
#[derive(Clone, Copy)]
struct Node {
    /// `None` if it is filtered out.
    name: Option<NameId>,
    /// The number of the nearest caller that is not, or 0.
    caller: usize,
    /// How many regions it lies inside the timed ones.
    depth: usize,
    /// A hash of its whole path.
    path: u64,
}

/// What one lane's throttled functions have done.
#[derive(Default)]
pub struct Untimed {
    /// Each sample's record, tally and ticks, in order.
    samples: Vec<(Place, usize, u64)>,
    /// By path: sampled ticks that it has not been given yet.
    debts: FxHashMap<u64, u64>,
    /// The record that was read while it grew, and the visits that its tallies had then.
    told: (Place, Vec<u16>),
    /// By a tally's number.
    nodes: Vec<Node>,
    /// The nodes that are open in the gate.
    open: Vec<usize>,
    /// Visits whose cost has not been taken.
    visits: u64,
}

/// A copy of the record at `start` with its first `tallies`, closed at `ticks`.
pub fn as_if_closed(block: Block<'_>, start: usize, tallies: usize, ticks: u64) -> Vec<AtomicU64> {
    let tallies = block.words.iter().skip(start + 2).take(tallies);
    let head = [Word::new(Op::Untimed, tallies.len() as u32, 0).0, ticks];
    let words = head.into_iter().chain(tallies.map(|it| it.load(Relaxed)));
    words.map(AtomicU64::new).collect()
}

/// The blocks whose writers are in an untimed function, each with its record and its tally.
pub fn running(pool: &Pool, born: [usize; 2]) -> impl Iterator<Item = (Block<'_>, (Place, usize))> {
    let blocks = Size::ALL
        .into_iter()
        .zip(born)
        .flat_map(move |(size, born)| {
            let states = pool.states(size).iter().enumerate().take(born);
            let written = states.filter(|(_, it)| it.phase() == Phase::Writing);
            written.filter_map(move |(index, _)| pool.block(size, index))
        });
    blocks.filter_map(|block| {
        let header = block.header;
        let start = header.open_record.load(Acquire);
        let number = header.running_tally.load(Acquire) as usize;
        let is_steady = number != 0 && header.open_record.load(Acquire) == start;
        let place = (header.sequence.load(Relaxed), start as usize + 1);
        is_steady.then_some((block, (place, number)))
    })
}

impl Untimed {
    /// Takes what [`running`] found, which stands for `ticks`.
    pub fn sample(&mut self, (place, number): (Place, usize), ticks: u64) {
        let is_full = self.samples.len() >= MAX_SAMPLES;
        match self.samples.last_mut() {
            Some(last) if (last.0, last.1) == (place, number) => last.2 += ticks,
            _ if is_full => {}
            _ => self.samples.push((place, number, ticks)),
        }
    }

    /// What the visits since the last call have cost, in timed events.
    pub fn take_cost(&mut self) -> u64 {
        (2.0 * UNTIMED_COST * std::mem::take(&mut self.visits) as f64) as u64
    }

    /// Reads the payload of a record that starts at `ticks`. It may be read again once it has grown.
    #[inline(never)]
    pub fn read<S: EventSink>(
        &mut self,
        place: Place,
        payload: &[AtomicU64],
        ticks: u64,
        gate: &mut Gate<'_, S>,
        reader: &mut Reader<'_>,
    ) {
        let Some((end, tallies)) = payload.split_first() else {
            return;
        };
        let timed = gate.regions();
        let room = MAX_DEPTH - timed.len();
        let telling = &timed[timed.len().saturating_sub(TELLING_DEPTH)..];
        self.nodes.clear();
        self.nodes.push(Node {
            name: None,
            caller: 0,
            depth: 0,
            path: FxBuildHasher.hash_one((timed.len(), telling)),
        });
        if self.told.0 != place {
            self.told.0 = place;
            self.told.1.clear();
        }
        let tallies = &tallies[..tallies.len().min(MAX_TALLIES)];
        self.told.1.resize(tallies.len(), 0);
        gate.advance(ticks);
        let (is_measured, _) = (reader.context.schedule_of(reader.thread.tid)).at(gate.ticks());
        for (index, tally) in tallies.iter().enumerate() {
            let tally = Tally(tally.load(Relaxed));
            let node = self.node(tally, room, reader);
            self.nodes.push(node);
            let told = std::mem::replace(&mut self.told.1[index], tally.visits());
            let visits = u64::from(tally.visits().saturating_sub(told));
            self.visits += visits;
            if let Some(name) = node.name.filter(|_| visits > 0) {
                self.move_to(node.caller, gate);
                gate.event(0, Event::Untimed(name, visits));
                self.open.push(index + 1);
                reader
                    .notes
                    .untimed(name, if is_measured { visits } else { 0 });
            }
        }
        self.move_to(0, gate);
        self.take_samples(place);
        if !self.debts.is_empty() {
            self.pay(end.load(Relaxed).saturating_sub(gate.ticks()), gate);
        }
    }

    fn node(&self, tally: Tally, room: usize, reader: &Reader<'_>) -> Node {
        // A faulty program may have written anything.
        let caller = Some(usize::from(tally.caller())).filter(|&it| it < self.nodes.len());
        let caller = self.shown(caller.unwrap_or(0));
        let outer = self.nodes[caller];
        let name = reader.context.names.region(tally.name());
        Node {
            name: name.filter(|_| outer.depth < room),
            caller,
            depth: outer.depth + 1,
            path: FxBuildHasher.hash_one((outer.path, name)),
        }
    }

    /// The node itself, or its caller if it is filtered out.
    fn shown(&self, number: usize) -> usize {
        let node = self.nodes[number];
        node.name.map_or(node.caller, |_| number)
    }

    /// Closes and reopens regions, in no time, until that of a node is the innermost.
    fn move_to<S: EventSink>(&mut self, number: usize, gate: &mut Gate<'_, S>) {
        let is_open = |open: &[usize], number: usize| {
            number == 0 || open.get(self.nodes[number].depth - 1) == Some(&number)
        };
        let mut kept = number;
        while !is_open(&self.open, kept) {
            kept = self.nodes[kept].caller;
        }
        let (kept_depth, mut inner) = (self.nodes[kept].depth, number);
        (kept_depth..self.open.len()).for_each(|_| gate.event(0, Event::Exit));
        self.open.resize(self.nodes[number].depth, 0);
        for slot in self.open[kept_depth..].iter_mut().rev() {
            *slot = inner;
            inner = self.nodes[inner].caller;
        }
        for name in self.open[kept_depth..]
            .iter()
            .filter_map(|&it| self.nodes[it].name)
        {
            gate.event(0, Event::Reopen(name));
        }
    }

    fn take_samples(&mut self, place: Place) {
        let due = self.samples.partition_point(|&(at, ..)| at <= place);
        for index in 0..due {
            let (at, number, ticks) = self.samples[index];
            let number = (at == place && number < self.nodes.len()).then(|| self.shown(number));
            if let Some(number @ 1..) = number {
                if self.debts.len() >= MAX_DEBTS {
                    self.debts.clear();
                }
                let debt = self.debts.entry(self.nodes[number].path).or_default();
                *debt = debt.saturating_add(ticks);
            }
        }
        self.samples.drain(..due);
    }

    /// Gives this record's paths what they are owed, or equal parts of it if `ticks` are too few.
    fn pay<S: EventSink>(&mut self, ticks: u64, gate: &mut Gate<'_, S>) {
        let shown = (self.nodes.iter().enumerate()).filter(|(_, node)| node.name.is_some());
        let owed =
            shown.filter_map(|(number, node)| Some((number, self.debts.remove(&node.path)?)));
        let owed: Vec<(usize, u64)> = owed.collect();
        let total: u128 = owed.iter().map(|&(_, debt)| u128::from(debt)).sum();
        let affordable = total.min(ticks.into());
        for (number, debt) in owed {
            let paid = (u128::from(debt) * affordable / total.max(1)) as u64;
            if paid < debt {
                self.debts.insert(self.nodes[number].path, debt - paid);
            }
            if paid > 0 {
                self.move_to(number, gate);
                gate.advance(gate.ticks() + paid);
            }
        }
        self.move_to(0, gate);
    }
}
