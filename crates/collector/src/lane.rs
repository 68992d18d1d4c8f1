//! Reads one writer's blocks in order, and gives them back.

mod pass;

use std::sync::Mutex;
use std::sync::atomic::Ordering::Release;

use ergscope_model::{Clock, Cursor, Schedule, Thread};
use ergscope_wire::block::{Block, Snapshot, Turn, When, Writer};
use ergscope_wire::pool::{Pool, Size};

use crate::batch::Batch;
use crate::damage::Damage;
use crate::hidden::Hidden;
use crate::names::ProcessNames;
use crate::output::Output;
use crate::ranges::Ranges;
use crate::sampling::Stops;
use crate::switches::ThreadSwitches;
use crate::untimed::{self, Untimed};
use pass::Stop;

/// A thread would take months to lose this many events.
const MAX_DROPPED: u64 = 1 << 50;

const _: () = assert!(ergscope_wire::record::MAX_DEPTH == ergscope_model::MAX_DEPTH);

/// A block that a scan has found. Names are refreshed after it, so all that it uses are known.
pub struct Waiting {
    pub size: Size,
    pub index: usize,
    pub snapshot: Snapshot,
}

/// How far to go with a lane once its blocks are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Horizon {
    /// No further than its sealed blocks.
    Sealed,
    /// Every event up to these ticks is in, so open regions have lasted until then.
    Settled(u64),
    /// Its process ended at these ticks.
    Ended(u64),
}

/// What the lanes of one process are read with.
#[derive(Clone)]
pub struct Context<'a> {
    pub pool: &'a Pool,
    pub names: &'a ProcessNames,
    /// The whole process's.
    pub schedule: Schedule<'a>,
    pub thread_switches: &'a ThreadSwitches,
    pub ranges: &'a Mutex<Ranges>,
    pub damage: &'a Damage,
    pub clock: &'a Clock,
    pub horizon: Horizon,
}

impl<'a> Context<'a> {
    pub fn schedule_of(&self, tid: u32) -> Schedule<'a> {
        Schedule {
            thread_switches: self.thread_switches.of(tid),
            ..self.schedule.clone()
        }
    }
}

pub struct Lane {
    pub cursor: Cursor,
    pub stops: Stops,
    /// The time of the last record, from which the next one's delta counts.
    ticks: u64,
    turn: Turn,
    /// Of the block whose turn it is: the words read and the losses counted.
    read: usize,
    dropped: u64,
    hidden: Hidden,
    pub untimed: Untimed,
    omitted: crate::mpi::Omitted,
    pub waiting: Vec<Waiting>,
    /// Records read since this was last taken.
    pub records: u64,
    pub ended: bool,
}

impl Lane {
    pub fn new(process: u32, Writer { lane, tid, nested }: Writer) -> Self {
        let thread = Thread {
            process,
            lane,
            tid,
            nested,
        };
        Self {
            cursor: Cursor {
                thread,
                ticks: 0,
                open: Vec::new(),
            },
            stops: Stops::default(),
            ticks: 0,
            turn: Turn::default(),
            read: 0,
            dropped: 0,
            hidden: Hidden::default(),
            untimed: Untimed::default(),
            omitted: Default::default(),
            waiting: Vec::new(),
            records: 0,
            ended: false,
        }
    }

    pub fn waiting_words(&self) -> usize {
        self.waiting.iter().map(|it| it.snapshot.committed).sum()
    }

    /// Reads the waiting blocks that come next, and gives the sealed ones back.
    pub fn drain(&mut self, context: &Context<'_>, batch: &mut Batch, output: &Output) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_unstable_by_key(|it| self.turn.distance(&it.snapshot));
        for Waiting {
            size,
            index,
            snapshot,
        } in waiting
        {
            let block = context.pool.block(size, index);
            let is_sound = |block: &Block<'_>| self.can_be(*block, &snapshot, context);
            let Some(block) = block.filter(is_sound) else {
                return self.give_up(context, batch);
            };
            match (self.turn.when(&snapshot), context.horizon) {
                (When::Now, _) => self.read_block(block, snapshot, context, batch),
                (When::Never, _) => return self.give_up(context, batch),
                // There will be no further scan.
                (When::Later, Horizon::Ended(_)) => {
                    let unread = snapshot.committed as u64;
                    batch.notes.dropped(self.cursor.thread, unread);
                    return self.finish_if_ended(context, batch);
                }
                (When::Later, _) => return,
            }
            if snapshot.sealed {
                self.turn.advance();
                (self.read, self.dropped) = (0, 0);
                block.free();
                context.pool.header().freed.fetch_add(1, Release);
            }
            batch.write_if_full(output);
        }
        if let Horizon::Settled(ticks) = context.horizon
            && !self.ended
            && !self.cursor.open.is_empty()
        {
            self.pass(&[], Stop::At(ticks), context, batch);
        }
        self.finish_if_ended(context, batch);
        batch.write_if_full(output);
    }

    /// Whether a recorder can have left this block.
    fn can_be(&self, block: Block<'_>, snapshot: &Snapshot, context: &Context<'_>) -> bool {
        let is_begun = snapshot.sequence == self.turn.sequence();
        let (read, dropped) = if is_begun {
            (self.read, self.dropped)
        } else {
            (0, 0)
        };
        let times = [snapshot.start_ticks, snapshot.end_ticks.unwrap_or(0)];
        // A plug-in's series has a nested lane, and may go back to before its process.
        let is_early = snapshot.start_ticks < context.damage.earliest_ticks();
        !self.ended
            && (!is_early || self.cursor.thread.nested)
            && (read..=block.words.len()).contains(&snapshot.committed)
            && (dropped..MAX_DROPPED).contains(&snapshot.dropped)
            && times.into_iter().max() <= Some(context.damage.latest_ticks())
    }

    /// Ends the lane at its last sound record.
    fn give_up(&mut self, context: &Context<'_>, batch: &mut Batch) {
        context.damage.note();
        if !self.ended {
            self.pass(&[], Stop::ThreadEnd(0), context, batch);
        }
    }

    fn finish_if_ended(&mut self, context: &Context<'_>, batch: &mut Batch) {
        if let Horizon::Ended(ticks) = context.horizon
            && !self.ended
        {
            self.pass(&[], Stop::ThreadEnd(ticks), context, batch);
        }
    }

    fn read_block(
        &mut self,
        block: Block<'_>,
        snapshot: Snapshot,
        context: &Context<'_>,
        batch: &mut Batch,
    ) {
        if self.read == 0 {
            self.ticks = snapshot.start_ticks;
        }
        if self.cursor.ticks == 0 {
            self.cursor.ticks = self.ticks;
        }
        let words = block
            .words
            .get(self.read..snapshot.committed)
            .unwrap_or_default();
        self.read += words.len();
        if !words.is_empty() {
            self.pass(words, Stop::At(0), context, batch);
        }
        if self.ended {
            return;
        }
        let until = match context.horizon {
            _ if snapshot.sealed => self.ticks,
            Horizon::Sealed => 0,
            Horizon::Settled(ticks) => ticks,
            Horizon::Ended(ticks) => ticks.max(self.ticks),
        };
        if snapshot.open_tallies > 0 && until >= self.ticks {
            let record = untimed::as_if_closed(block, self.read, snapshot.open_tallies, until);
            self.read += record.len();
            self.pass(&record, Stop::At(0), context, batch);
            self.read -= record.len();
        }
        if snapshot.dropped > self.dropped {
            batch
                .notes
                .dropped(self.cursor.thread, snapshot.dropped - self.dropped);
            self.dropped = snapshot.dropped;
            self.omitted.is_lost = true;
        }
        // The writer lowers the depth after it has counted the exit that it lost.
        if snapshot.dropped > 0 {
            // When the deeper regions closed was lost, so they get no more time.
            let open = &mut self.cursor.open;
            open.truncate(self.hidden.truncate(open.len(), snapshot.kept_depth));
        }
        if let Some(end_ticks) = snapshot.end_ticks {
            self.pass(&[], Stop::ThreadEnd(end_ticks), context, batch);
        }
    }
}
