//! Turns one thread's exchanges into calls, with each receive at its posting.
//!
//! MPI matches receives in the order of posting, but whose message one got is known only when it
//! ends. So the latest calls are held back, and a receive fills in the place that it left there.

use std::collections::VecDeque;
use std::ops::Range;

use ergscope_model::mpi::{Act, Collective, Exchange, Message, Pattern, Request};
use ergscope_model::{Clock, PathId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::calls::{Call, Context, Gathering, Item, Lane, Receipt};
use super::times::LATEST_NS;
use crate::energy::Gross;
use crate::energy::meter::Grid;
use crate::facts::NodeFacts;
use crate::tape::{Store, Tape, Writer};

/// A receive that stays posted for more calls than this takes its turn when it ends.
const HELD_CALLS: usize = 4096;
/// A message of up to this size takes about as long as an empty one.
const SMALL_BYTES: u64 = 16 << 10;
/// A call that lasts longer than this did more than pick a message up.
pub const BLOCKED_NS: i64 = 20_000;
/// A long call's watts are kept in up to so many parts.
const MAX_PARTS: u64 = 16;
/// A call has joules if the sensors worked for this share of it.
const KNOWN: f64 = 0.95;

/// A rank's share of what its node draws.
pub struct Tariff {
    grid: Grid,
    ranks: f64,
}

/// Gives each process of a node its [`Tariff`].
pub struct Tariffs<'a> {
    facts: &'a NodeFacts,
    grid: Grid,
    /// The rank and the life of each process that takes a share.
    members: Vec<(u32, Range<u64>)>,
    /// How many ranks ran beside a life. In another tool's file, all lives are the same.
    counted: FxHashMap<Range<u64>, usize>,
}

impl<'a> Tariffs<'a> {
    pub fn new(facts: &'a NodeFacts, grid: Grid) -> Self {
        Self {
            facts,
            grid,
            members: facts.rank_lives(),
            counted: FxHashMap::default(),
        }
    }

    pub fn of(&mut self, process: u32) -> Tariff {
        let process = self.facts.processes.get(&process);
        let life_ns = process.map_or(0..u64::MAX, |it| it.alive_ns.clone());
        let ranks = self.counted.entry(life_ns).or_insert_with_key(|life_ns| {
            let overlaps = |it: &Range<u64>| it.start < life_ns.end && life_ns.start < it.end;
            let by_rank = self.members.chunk_by(|a, b| a.0 == b.0);
            (by_rank.filter(|lives| lives.iter().any(|it| overlaps(&it.1)))).count()
        });
        Tariff {
            grid: self.grid,
            ranks: (*ranks).max(1) as f64,
        }
    }
}

impl Tariff {
    fn price(&self, call: &mut Call, gross: &Gross) {
        let (begin_ns, length_ns) = (call.begin_ns as u64, (call.end_ns - call.begin_ns) as u64);
        let parts = (length_ns / self.grid.step_ns).clamp(1, MAX_PARTS);
        let (part_ns, mut known) = ((length_ns / parts).max(1), 0.0);
        for part in 0..parts {
            let from_ns = begin_ns + part * part_ns;
            let second = gross.during(&self.grid.seconds(&(from_ns..from_ns + part_ns)), 1.0, 1.0);
            call.watts.push((second.joules / self.ranks) as f32);
            known += second.known_s / parts as f64;
        }
        if known < KNOWN {
            call.watts.clear();
        }
    }
}

/// A thread's calls.
#[derive(Serialize, Deserialize)]
pub struct Calls {
    pub tape: Tape,
    /// From the start of the first to the end of the last.
    pub span_ns: [i64; 2],
    /// The first that it used.
    pub communicator: u64,
}

impl Calls {
    pub fn is_sound(&self) -> bool {
        self.span_ns.iter().all(|ns| (0..=LATEST_NS).contains(ns))
    }
}

/// An item among the held calls: the call's number, and its place in that.
type Place = (usize, usize);

pub struct Ordering {
    tariff: Tariff,
    held: VecDeque<Call>,
    /// The request that each held item starts, by rising place.
    starts: VecDeque<(usize, u64)>,
    written: usize,
    /// By request: its place, and for a receive without wildcards its lane.
    places: FxHashMap<u64, (Place, Option<Lane>)>,
    /// The receives that end in the last call, and whether each is small.
    received: Vec<(Place, bool)>,
    start_ticks: Option<u64>,
    first: Option<(i64, u64)>,
    context: Context,
    tape: Writer,
}

impl Ordering {
    pub fn new(tariff: Tariff) -> Self {
        Self {
            tariff,
            held: VecDeque::new(),
            starts: VecDeque::new(),
            written: 0,
            places: FxHashMap::default(),
            received: Vec::new(),
            start_ticks: None,
            first: None,
            context: Context::default(),
            tape: Writer::default(),
        }
    }

    pub fn add(
        &mut self,
        exchange: &Exchange,
        path: PathId,
        clock: &Clock,
        gross: Option<&Gross>,
        store: &mut Store,
    ) {
        let boot_ns = |ticks| clock.boot_ns(ticks).min(LATEST_NS as u64) as i64;
        if self.start_ticks.replace(exchange.start_ticks) != Some(exchange.start_ticks) {
            self.note_blocking();
            let earliest_ns = self.held.back().map_or(0, |call| call.end_ns);
            let is_full = self.held.len() >= HELD_CALLS;
            let mut call = is_full
                .then(|| self.write_first(store))
                .flatten()
                .unwrap_or_default();
            call.begin_ns = boot_ns(exchange.start_ticks).max(earliest_ns);
            call.end_ns = boot_ns(exchange.end_ticks).max(call.begin_ns);
            call.path = path;
            call.items.clear();
            call.watts.clear();
            if let Some(gross) = gross {
                self.tariff.price(&mut call, gross);
            }
            self.first
                .get_or_insert((call.begin_ns, exchange.communicator));
            self.held.push_back(call);
        }
        let posted_ns = exchange.act.request().map(|it| boot_ns(it.posted_ticks));
        let item = self.item(exchange.act, exchange.communicator, posted_ns);
        if let Some(call) = self.held.back_mut() {
            call.items.push(item);
        }
    }

    fn item(&mut self, act: Act, communicator: u64, posted_ns: Option<i64>) -> Item {
        let lane = |sends, peer: Option<u32>, tag| {
            Some(Lane {
                communicator,
                sends,
                peer: peer?,
                tag,
            })
        };
        let request = act.request().map_or(0, |Request { id, .. }| id);
        match act {
            Act::Send { message, .. } => {
                let Some(lane) = lane(true, message.peer, message.tag) else {
                    return Item::Nothing;
                };
                self.starts(request, None);
                Item::Message {
                    lane,
                    request,
                    receipt: Receipt::default(),
                }
            }
            Act::Post { peer, tag, .. } => {
                self.starts(request, tag.and_then(|tag| lane(false, peer, tag)));
                Item::Nothing
            }
            Act::Receive { message, .. } => match lane(false, message.peer, message.tag) {
                Some(lane) => self.receive(lane, message, request, posted_ns),
                None => Item::Nothing,
            },
            Act::Probe { message } => {
                lane(false, message.peer, message.tag).map_or(Item::Nothing, Item::Probe)
            }
            Act::Collective { collective, .. } => gathering(collective, communicator, request),
            Act::Done { .. } => {
                // A receive that is freed still takes a message.
                if let Some((place, lane)) = self.places.remove(&request)
                    && let item @ Item::Nothing = self.at(place)
                {
                    *item = lane.map_or(Item::Lost, |lane| Item::Skipped(lane, 1));
                }
                Item::Finish { request }
            }
            Act::Cancelled { sent, .. } => match self.places.remove(&request) {
                None if sent.is_some() => Item::Lost,
                known => {
                    if let Some((place, _)) = known {
                        *self.at(place) = Item::Nothing;
                    }
                    Item::Nothing
                }
            },
            Act::Skipped {
                sent,
                peer,
                tag,
                count,
            } => lane(sent, Some(peer), tag).map_or(Item::Lost, |it| Item::Skipped(it, count)),
            Act::Lost => Item::Lost,
            Act::OneSided { .. } | Act::File { .. } => Item::Nothing,
        }
    }

    /// Where the next item goes.
    fn next_place(&self) -> Place {
        let last = self.held.len() - 1;
        (self.written + last, self.held[last].items.len())
    }

    fn at(&mut self, (call, item): Place) -> &mut Item {
        &mut self.held[call - self.written].items[item]
    }

    fn starts(&mut self, request: u64, lane: Option<Lane>) {
        if request != 0 {
            let place = self.next_place();
            self.places.insert(request, (place, lane));
            self.starts.push_back((place.0, request));
        }
    }

    fn receive(&mut self, lane: Lane, got: Message, request: u64, posted: Option<i64>) -> Item {
        let earlier = self.places.remove(&request).map(|(place, _)| place);
        let place = earlier.unwrap_or(self.next_place());
        self.received.push((place, got.bytes <= SMALL_BYTES));
        let begin_ns = self.held[place.0 - self.written].begin_ns;
        let item = Item::Message {
            lane,
            request: earlier.map_or(0, |_| request),
            receipt: Receipt {
                posted_ns: posted.map_or(0, |posted_ns| (posted_ns - begin_ns).min(0)),
                ended_ns: self.held[self.held.len() - 1].end_ns - begin_ns,
                blocked_ns: 0,
            },
        };
        match earlier {
            Some(place) => {
                *self.at(place) = item;
                Item::Finish { request }
            }
            None => item,
        }
    }

    /// Once the last call is whole.
    fn note_blocking(&mut self) {
        if let ([(place, true)], Some(call)) = (&self.received[..], self.held.back())
            && let (place, length_ns @ BLOCKED_NS..) = (*place, call.end_ns - call.begin_ns)
            && call.items.len() == 1
            && let Item::Message { receipt, .. } = self.at(place)
        {
            receipt.blocked_ns = length_ns;
        }
        self.received.clear();
    }

    fn write_first(&mut self, store: &mut Store) -> Option<Call> {
        let call = self.held.pop_front()?;
        while let Some(&(_, request)) = self.starts.front().filter(|it| it.0 == self.written) {
            self.places.remove(&request);
            self.starts.pop_front();
        }
        self.written += 1;
        self.context.write(&call, &mut self.tape);
        self.tape.spill(store);
        Some(call)
    }

    pub fn finish(mut self, store: &mut Store) -> Calls {
        self.note_blocking();
        let (first_ns, communicator) = self.first.unwrap_or_default();
        let last_ns = self.held.back().map_or(first_ns, |call| call.end_ns);
        while self.write_first(store).is_some() {}
        Calls {
            tape: self.tape.finish(store),
            span_ns: [first_ns, last_ns],
            communicator,
        }
    }
}

fn gathering(collective: Collective, communicator: u64, request: u64) -> Item {
    let bytes = collective.sent_bytes.max(collective.received_bytes);
    let is_needed = match collective.pattern {
        Pattern::OneToAll | Pattern::AllToAll | Pattern::AllToOne => collective.received_bytes > 0,
        Pattern::Barrier | Pattern::Loose => true,
    };
    Item::Collective {
        gathering: Gathering {
            communicator,
            sequence: collective.sequence,
            members: collective.members,
            // A rank that is given nothing may leave at once.
            pattern: match collective.pattern {
                Pattern::AllToAll if !is_needed => Pattern::Loose,
                pattern => pattern,
            },
            root: collective
                .root
                .filter(|_| is_needed || collective.sent_bytes > 0),
        },
        request,
        is_small: bytes <= SMALL_BYTES,
    }
}
