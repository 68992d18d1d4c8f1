//! A block of records, and each move that its writer and the collector make on it.
//!
//! A block goes round free → claimed → writing → sealed → free. The writer makes the first three
//! moves, the collector the last. `tests/protocol` compiles this file with loom's atomics.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::atomic::{AtomicU8, AtomicU32, AtomicU64};
use crate::record::{Op, Word};

/// It has never been opened, and may have no memory behind it.
const UNBORN: u8 = 0;
const FREE: u8 = 1;
/// A thread is filling in its header.
const CLAIMED: u8 = 2;
const WRITING: u8 = 3;
const SEALED: u8 = 4;

/// Whose turn it is with a block. These lie apart from the blocks, so that looking is cheap.
#[derive(Default)]
#[repr(transparent)]
pub struct State(AtomicU8);

/// What the collector can do with a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Nothing.
    Idle,
    /// Read its committed words.
    Writing,
    /// Read them and give it back: its thread has let go of it.
    Sealed,
    /// No writer leaves a state like this.
    Overwritten,
}

impl State {
    /// For a writer: takes the block if the collector has given it back.
    pub fn claim(&self) -> bool {
        self.0.load(Relaxed) == FREE
            && (self.0.compare_exchange(FREE, CLAIMED, Acquire, Relaxed)).is_ok()
    }

    /// For the collector.
    pub fn phase(&self) -> Phase {
        match self.0.load(Acquire) {
            UNBORN | FREE | CLAIMED => Phase::Idle,
            WRITING => Phase::Writing,
            SEALED => Phase::Sealed,
            _ => Phase::Overwritten,
        }
    }
}

/// The start of each block.
#[derive(Default)]
#[repr(C, align(64))]
pub struct BlockHeader {
    /// [`Writer::lane`].
    pub lane: AtomicU32,
    /// How many blocks the writer had before this one.
    pub sequence: AtomicU32,
    /// [`Writer::tid`].
    pub tid: AtomicU32,
    /// [`Writer::nested`].
    pub nested: AtomicU32,
    /// The time from which the first delta counts.
    pub start_ticks: AtomicU64,
    /// When the thread ended, if this is its last block; otherwise 0.
    pub end_ticks: AtomicU64,
    /// Events lost after this block's last. Once it is not 0, `committed` is final.
    pub dropped: AtomicU64,
    /// How many of the open regions stayed open while events were lost.
    pub kept_depth: AtomicU32,
    /// How many words are whole records.
    pub committed: AtomicU32,
    /// Where the last [`Op::Untimed`] starts, or 0. It is still growing if that equals `committed`.
    pub open_record: AtomicU32,
    /// The number of that record's tally whose function is running, or 0.
    pub running_tally: AtomicU32,
}

/// Who writes a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Writer {
    /// Its number within its process.
    pub lane: u32,
    /// The Linux id of its thread.
    pub tid: u32,
    /// Whether it is the extra lane of a signal handler that interrupted the recorder.
    pub nested: bool,
}

/// A block in a mapped pool.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    /// Whose turn it is.
    pub state: &'a State,
    /// Who wrote it, and how much.
    pub header: &'a BlockHeader,
    /// The records.
    pub words: &'a [AtomicU64],
}

/// Lets the collector read the first `words` of the block that has this [`BlockHeader::committed`].
#[inline(always)]
pub fn commit(committed: &AtomicU32, words: u32) {
    committed.store(words, Release);
}

/// Lets the collector read the first `tallies` of the open record that starts at `head`.
#[inline]
pub fn commit_tallies(head: &AtomicU64, tallies: u32) {
    head.store(Word::new(Op::Untimed, tallies, 0).0, Release);
}

/// The writer's moves.
impl Block<'_> {
    /// Starts on a block that was claimed or is new. The writer's last one must be sealed by now.
    pub fn open(self, writer: Writer, sequence: u32, start_ticks: u64) {
        let header = self.header;
        header.lane.store(writer.lane, Relaxed);
        header.sequence.store(sequence, Relaxed);
        header.tid.store(writer.tid, Relaxed);
        header.nested.store(writer.nested.into(), Relaxed);
        header.start_ticks.store(start_ticks, Relaxed);
        header.end_ticks.store(0, Relaxed);
        header.dropped.store(0, Relaxed);
        header.committed.store(0, Relaxed);
        header.open_record.store(0, Relaxed);
        header.running_tally.store(0, Relaxed);
        self.state.0.store(WRITING, Release);
    }

    /// Starts a record without tallies after the `committed` words, if there is room.
    pub fn open_record(self, committed: usize) -> Option<()> {
        let head = self.words.get(committed)?;
        head.store(Word::new(Op::Untimed, 0, 0).0, Relaxed);
        self.header.open_record.store(committed as u32, Release);
        Some(())
    }

    /// Counts an event that found no room. Nothing more may be committed.
    pub fn count_lost(self) {
        let dropped = &self.header.dropped;
        dropped.store(dropped.load(Relaxed).wrapping_add(1), Release);
    }

    /// Whether [`Self::count_lost`] was called.
    pub fn has_lost(self) -> bool {
        self.header.dropped.load(Relaxed) != 0
    }

    /// Lets go of it.
    pub fn seal(self) {
        self.state.0.store(SEALED, Release);
    }

    /// Lets go of it as the last of a thread that ended at `ticks`.
    pub fn seal_as_last(self, ticks: u64) {
        self.header.end_ticks.store(ticks, Relaxed);
        self.seal();
    }
}

/// What a block held at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot {
    /// Whether that is all.
    pub sealed: bool,
    /// [`BlockHeader::sequence`].
    pub sequence: u32,
    /// [`BlockHeader::start_ticks`].
    pub start_ticks: u64,
    /// When its thread ended, if that is so.
    pub end_ticks: Option<u64>,
    /// [`BlockHeader::dropped`].
    pub dropped: u64,
    /// [`BlockHeader::kept_depth`].
    pub kept_depth: usize,
    /// [`BlockHeader::committed`].
    pub committed: usize,
    /// Those of the record that still grows after the committed words.
    pub open_tallies: usize,
}

/// The collector's moves, on a block that it found in [`Phase::Writing`] or [`Phase::Sealed`].
impl Block<'_> {
    /// As given to [`Self::open`].
    pub fn writer(self) -> Writer {
        Writer {
            lane: self.header.lane.load(Relaxed),
            tid: self.header.tid.load(Relaxed),
            nested: self.header.nested.load(Relaxed) != 0,
        }
    }

    /// Notes how far it may be read.
    pub fn snapshot(self, sealed: bool) -> Snapshot {
        let header = self.header;
        // Once something was dropped `committed` is final, so the order matters.
        let dropped = header.dropped.load(Acquire);
        let committed = header.committed.load(Acquire) as usize;
        let is_open = committed > 0 && header.open_record.load(Acquire) as usize == committed;
        let head = self.words.get(committed).filter(|_| is_open);
        let head = head.map(|head| Word(head.load(Acquire)));
        let end_ticks = sealed.then(|| header.end_ticks.load(Relaxed));
        Snapshot {
            sealed,
            sequence: header.sequence.load(Relaxed),
            start_ticks: header.start_ticks.load(Relaxed),
            end_ticks: end_ticks.filter(|&ticks| ticks != 0),
            dropped,
            kept_depth: header.kept_depth.load(Relaxed) as usize,
            committed,
            open_tallies: (head.filter(|head| head.is(Op::Untimed)))
                .map_or(0, |head| head.argument() as usize),
        }
    }

    /// Gives a sealed block back, once it is read.
    pub fn free(self) {
        self.state.0.store(FREE, Release);
    }
}

/// Which of a writer's blocks the collector reads next.
#[derive(Default)]
pub struct Turn {
    sequence: u32,
    was_missed: bool,
}

/// When a block can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// It is its turn.
    Now,
    /// A scan can see a block and miss that its forerunner is sealed; the next scan sees both.
    Later,
    /// Two scans have missed its forerunner, so one of them was overwritten.
    Never,
}

impl Turn {
    /// That block's [`BlockHeader::sequence`].
    pub fn sequence(&self) -> u32 {
        self.sequence
    }

    /// The key by which a scan's snapshots are put in order.
    pub fn distance(&self, snapshot: &Snapshot) -> u32 {
        snapshot.sequence.wrapping_sub(self.sequence)
    }

    /// To be asked of a scan's snapshots in order, for as long as the answer is [`When::Now`].
    pub fn when(&mut self, snapshot: &Snapshot) -> When {
        if snapshot.sequence == self.sequence {
            When::Now
        } else if core::mem::replace(&mut self.was_missed, true) {
            When::Never
        } else {
            When::Later
        }
    }

    /// Goes on from a block that was sealed.
    pub fn advance(&mut self) {
        (self.sequence, self.was_missed) = (self.sequence.wrapping_add(1), false);
    }
}
