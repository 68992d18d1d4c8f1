//! What a thread has lately done, from which follows why it came late.
//!
//! Two threads were last level when one waited for the other, or when both left a collective. What
//! the late one has since spent more time on than the other is the cause of its being late. Its own
//! waits count as the work that caused them, so blame reaches the rank at the start of a chain.

use std::collections::VecDeque;

use ergscope_model::PathId;
use rustc_hash::FxHashMap;

/// A wait is put down to no more causes than this; the greatest share the rest.
const MAX_CAUSES: usize = 8;
const MAX_CONTACTS: usize = 256;
const MAX_COLLECTIVES: usize = 8;

/// A call path on a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cause {
    pub path: PathId,
    pub rank: u32,
}

impl Cause {
    /// In place of ranks that are not told apart.
    pub const ANY_RANK: u32 = u32::MAX;
    /// A rank that was not recorded may have been later still, or the launcher was slow.
    pub const UNKNOWN: Self = Self {
        path: PathId(u32::MAX),
        rank: Self::ANY_RANK,
    };
}

/// Adds up the amounts of equal causes.
pub fn sum_up(amounts: &mut Vec<(Cause, f64)>) {
    amounts.sort_unstable_by_key(|amount| amount.0);
    amounts.dedup_by(|next, kept| {
        kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
        next.0 == kept.0
    });
}

/// A cause's share of a stretch of the common clock. Stretches are equal, or do not overlap.
#[derive(Clone, Copy)]
struct Piece {
    span_ns: [i64; 2],
    cause: Cause,
    share: f64,
}

pub struct History {
    pieces: VecDeque<Piece>,
    room: usize,
    /// By strand: when this one last stopped waiting for it.
    contacts: FxHashMap<usize, i64>,
    /// The communicator and the last arrival of recent collectives that held everyone up.
    collectives: Vec<(u64, i64)>,
}

impl History {
    /// For one of so many strands.
    pub fn new(strands: usize) -> Self {
        Self {
            pieces: VecDeque::new(),
            room: ((1 << 20) / strands).clamp(64, 1024),
            contacts: FxHashMap::default(),
            collectives: Vec::new(),
        }
    }

    pub fn add(&mut self, span_ns: [i64; 2], shares: impl Iterator<Item = (Cause, f64)>) {
        if self.pieces.len() >= self.room {
            self.coarsen();
        }
        self.pieces.extend(shares.map(|(cause, share)| Piece {
            span_ns,
            cause,
            share,
        }));
    }

    pub fn end_ns(&self) -> i64 {
        self.pieces.back().map_or(i64::MIN, |last| last.span_ns[1])
    }

    pub fn waited_for(&mut self, strand: usize, until_ns: i64) {
        if self.contacts.len() >= MAX_CONTACTS {
            self.contacts.clear();
        }
        self.contacts.insert(strand, until_ns);
    }

    /// Two of each communicator are kept, since another member may still be in the latest.
    pub fn left_collective(&mut self, communicator: u64, last_arrival_ns: i64) {
        let mut alike =
            (0..self.collectives.len()).filter(|&it| self.collectives[it].0 == communicator);
        let older = alike.next().filter(|_| alike.next().is_some());
        if let Some(index) = older.or((self.collectives.len() >= MAX_COLLECTIVES).then_some(0)) {
            self.collectives.remove(index);
        }
        self.collectives.push((communicator, last_arrival_ns));
    }

    /// Joins the older stretches, but not across a collective.
    #[cold]
    fn coarsen(&mut self) {
        let middle_ns = self.pieces[self.pieces.len() / 2].span_ns[0];
        let older = self.pieces.partition_point(|it| it.span_ns[0] < middle_ns);
        let older: Vec<_> = self.pieces.drain(..older).collect();
        let era = |piece: &Piece| {
            let collectives = self.collectives.iter();
            collectives.filter(|it| it.1 <= piece.span_ns[0]).count()
        };
        for pieces in older.chunk_by(|a, b| era(a) == era(b)).rev() {
            let span_ns = [pieces[0].span_ns[0], pieces[pieces.len() - 1].span_ns[1]];
            let mut amounts: Vec<_> = pieces.iter().map(|it| it.within(span_ns)).collect();
            sum_up(&mut amounts);
            amounts.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
            for &(cause, ns) in amounts.iter().take(1024) {
                self.pieces.push_front(Piece {
                    span_ns,
                    cause,
                    share: ns / (span_ns[1] - span_ns[0]).max(1) as f64,
                });
            }
        }
        self.room = self.room.max(self.pieces.len() / 2 * 3);
    }

    fn within(&self, span_ns: [i64; 2]) -> impl Iterator<Item = (Cause, f64)> {
        let later = self.pieces.iter().rev();
        let inside = later.take_while(move |piece| piece.span_ns[1] > span_ns[0]);
        inside.map(move |piece| piece.within(span_ns))
    }
}

impl Piece {
    fn within(&self, [from_ns, to_ns]: [i64; 2]) -> (Cause, f64) {
        let inside_ns = self.span_ns[1].min(to_ns) - self.span_ns[0].max(from_ns);
        (self.cause, self.share * inside_ns.max(0) as f64)
    }
}

/// One side of a wait.
pub struct Side<'a> {
    pub strand: usize,
    pub rank: u32,
    pub history: &'a History,
    /// When it arrived.
    pub time_ns: i64,
}

/// Fills `shares` with the causes of a wait; they add up to 1.
pub fn blame(early: &Side<'_>, late: &Side<'_>, shares: &mut Vec<(Cause, f64)>) {
    let contacts = [(early, late), (late, early)]
        .map(|(waiter, other)| waiter.history.contacts.get(&other.strand).copied());
    let common = early.history.collectives.iter();
    let common = common.filter(|it| late.history.collectives.contains(it));
    let level = contacts.into_iter().flatten().chain(common.map(|it| it.1));
    let level_ns = level.filter(|&ns| ns <= early.time_ns).max();
    let level_ns = level_ns.unwrap_or(i64::MIN / 2);

    shares.clear();
    shares.extend(late.history.within([level_ns, late.time_ns]));
    let less = early.history.within([level_ns, early.time_ns]);
    shares.extend(less.map(|(cause, ns)| (cause, -ns)));
    // The early one's own work stands against the same work of the late one.
    for (cause, ns) in shares.iter_mut() {
        if *ns < 0.0 && cause.rank == early.rank {
            cause.rank = late.rank;
        }
    }
    sum_up(shares);
    shares.retain(|share| share.1 > 0.0);
    // What the trace does not show happened before the first region, or in a pause.
    let unseen_ns = (late.time_ns - early.time_ns) as f64 - total(shares);
    if unseen_ns > 0.0 {
        let (path, rank) = (PathId::ROOT, late.rank);
        shares.push((Cause { path, rank }, unseen_ns));
    }
    if shares.len() > MAX_CAUSES {
        shares.select_nth_unstable_by(MAX_CAUSES, |a, b| b.1.total_cmp(&a.1));
        shares.truncate(MAX_CAUSES);
    }
    let whole_ns = total(shares);
    shares.iter_mut().for_each(|share| share.1 /= whole_ns);
}

fn total(amounts: &[(Cause, f64)]) -> f64 {
    amounts.iter().map(|amount| amount.1).sum()
}
