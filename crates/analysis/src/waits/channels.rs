//! Pairs sends with receives: on each channel, the first with the first, and so on.
//!
//! Whatever is left out keeps its place as a blank, so that it shifts no later pair.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::Lane;
use super::strands::Strand;

/// Past this many ends that wait for their partners, further ones wait as blanks.
const MAX_WAITING: usize = 1 << 18;
/// Past this many channels, a rank that would open another is matched no more.
const MAX_CHANNELS: usize = 2 * MAX_WAITING;

/// A job, and a rank in it.
type Party = (u32, u32);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    job: u32,
    communicator: u64,
    from: u32,
    to: u32,
    tag: u32,
}

enum Waiting<T> {
    End(T),
    Blanks(u64),
}

/// The ends on the side that is ahead. It is never empty.
struct Channel<T> {
    sends: bool,
    queue: VecDeque<Waiting<T>>,
}

pub enum Met<T> {
    /// The end is handed back with its partner.
    Pair {
        own: T,
        other: T,
    },
    /// The partner may yet come.
    Waiting,
    Unmatched,
}

pub struct Channels<T> {
    channels: FxHashMap<Key, Channel<T>>,
    /// How many strands of each party may still send or receive.
    live: FxHashMap<Party, u32>,
    lost: FxHashSet<Party>,
    waiting: usize,
}

fn key(strand: &Strand, lane: Lane) -> Key {
    let (from, to) = match lane.sends {
        true => (strand.rank, lane.peer),
        false => (lane.peer, strand.rank),
    };
    Key {
        job: strand.job,
        communicator: lane.communicator,
        from,
        to,
        tag: lane.tag,
    }
}

impl<T> Channels<T> {
    pub fn new(strands: &[Strand]) -> Self {
        let mut channels = Self {
            channels: FxHashMap::default(),
            live: FxHashMap::default(),
            lost: FxHashSet::default(),
            waiting: 0,
        };
        for strand in strands {
            *channels.live.entry((strand.job, strand.rank)).or_default() += 1;
        }
        for strand in strands.iter().filter(|it| it.has_gaps || it.is_ambiguous) {
            channels.lose(strand);
        }
        channels
    }

    /// From now on its rank's ends have unknown places.
    pub fn lose(&mut self, strand: &Strand) {
        self.lost.insert((strand.job, strand.rank));
        self.live.remove(&(strand.job, strand.rank));
    }

    /// It has no more calls.
    pub fn retire(&mut self, strand: &Strand) {
        if let Entry::Occupied(mut live) = self.live.entry((strand.job, strand.rank)) {
            *live.get_mut() -= 1;
            if *live.get() == 0 {
                live.remove();
            }
        }
    }

    /// The message that the next receive will get, if it has been sent.
    pub fn peek(&self, strand: &Strand, lane: Lane) -> Option<&T> {
        let is_lost = self.lost.contains(&(strand.job, strand.rank));
        let channel = self.channels.get(&key(strand, lane));
        match channel.filter(|it| it.sends && !is_lost)?.queue.front()? {
            Waiting::End(end) => Some(end),
            Waiting::Blanks(_) => None,
        }
    }

    pub fn meet(&mut self, strand: &Strand, lane: Lane, own: T) -> Met<T> {
        if self.lost.contains(&(strand.job, strand.rank)) {
            return Met::Unmatched;
        }
        match self.take(strand, lane, 1) {
            Some(Waiting::End(other)) => Met::Pair { own, other },
            Some(Waiting::Blanks(_)) => Met::Unmatched,
            None if self.waiting >= MAX_WAITING => {
                self.queue(strand, lane, Waiting::Blanks(1));
                Met::Unmatched
            }
            None if self.queue(strand, lane, Waiting::End(own)) => Met::Waiting,
            None => Met::Unmatched,
        }
    }

    /// So many ends were not recorded.
    pub fn skip(&mut self, strand: &Strand, lane: Lane, mut count: u64) {
        while count > 0 && !self.lost.contains(&(strand.job, strand.rank)) {
            count -= match self.take(strand, lane, count) {
                Some(Waiting::End(_)) => 1,
                Some(Waiting::Blanks(taken)) => taken,
                None => {
                    self.queue(strand, lane, Waiting::Blanks(count));
                    count
                }
            };
        }
    }

    /// The other side's first end, or up to `most` of its blanks.
    fn take(&mut self, strand: &Strand, lane: Lane, most: u64) -> Option<Waiting<T>> {
        let key = key(strand, lane);
        let channel = self.channels.get_mut(&key)?;
        if channel.sends == lane.sends {
            return None;
        }
        let taken = match channel.queue.front_mut()? {
            Waiting::Blanks(count) if *count > most => {
                *count -= most;
                Waiting::Blanks(most)
            }
            _ => channel.queue.pop_front()?,
        };
        self.waiting -= usize::from(matches!(taken, Waiting::End(_)));
        if channel.queue.is_empty() {
            self.channels.remove(&key);
        }
        Some(taken)
    }

    /// False if no partner can come.
    fn queue(&mut self, strand: &Strand, lane: Lane, end: Waiting<T>) -> bool {
        if !self.live.contains_key(&(strand.job, lane.peer)) {
            return false;
        }
        let key = key(strand, lane);
        if self.channels.len() >= MAX_CHANNELS && !self.channels.contains_key(&key) {
            self.lose(strand);
            return false;
        }
        let channel = self.channels.entry(key).or_insert_with(|| Channel {
            sends: lane.sends,
            queue: VecDeque::with_capacity(1),
        });
        self.waiting += usize::from(matches!(end, Waiting::End(_)));
        match (channel.queue.back_mut(), end) {
            (Some(Waiting::Blanks(count)), Waiting::Blanks(more)) => {
                *count = count.saturating_add(more);
            }
            (_, end) => channel.queue.push_back(end),
        }
        true
    }
}
