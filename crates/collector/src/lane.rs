//! Reads one writer's blocks in order, and turns their records into events.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ergscope_model::{Clock, Cursor, Event, EventSink, Gate, Schedule, Thread};
use ergscope_wire::pool::{Block, Pool, Size, state};
use ergscope_wire::record::{Op, Word};

use crate::batch::{Batch, Events};
use crate::hidden::Hidden;
use crate::names::ProcessNames;
use crate::output::Output;
use crate::ranges::Ranges;
use crate::records::Reader;
use crate::sampling::Stops;
use crate::switches::ThreadSwitches;
use crate::untimed::{self, Untimed};

const _: () = assert!(ergscope_wire::record::MAX_DEPTH == ergscope_model::MAX_DEPTH);

/// What a block held at one moment. Names are refreshed after it, so all that it uses are known.
#[derive(Clone, Copy)]
pub struct Snapshot {
    size: Size,
    index: usize,
    sealed: bool,
    sequence: u32,
    dropped: u64,
    kept_depth: usize,
    committed: usize,
    /// Those of the record that still grows after the committed words.
    open_tallies: usize,
}

impl Snapshot {
    pub fn of(block: Block<'_>, size: Size, index: usize, sealed: bool) -> Self {
        // Once something was dropped `committed` is final, so the order matters.
        let dropped = block.header.dropped.load(Acquire);
        let committed = (block.header.committed.load(Acquire) as usize).min(block.words.len());
        Self {
            size,
            index,
            sealed,
            sequence: block.header.sequence.load(Relaxed),
            dropped,
            kept_depth: block.header.kept_depth.load(Relaxed) as usize,
            committed,
            open_tallies: untimed::open_tallies(block, committed),
        }
    }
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
    sequence: u32,
    /// Of the block with that sequence number: the words read and the losses counted.
    read: usize,
    dropped: u64,
    hidden: Hidden,
    pub untimed: Untimed,
    omitted: crate::mpi::Omitted,
    pub waiting: Vec<Snapshot>,
    /// Records read since this was last taken.
    pub records: u64,
    pub ended: bool,
}

impl Lane {
    pub fn new(process: u32, first: Block<'_>) -> Self {
        let header = first.header;
        let thread = Thread {
            process,
            lane: header.lane.load(Relaxed),
            tid: header.tid.load(Relaxed),
            nested: header.nested.load(Relaxed) != 0,
        };
        Self {
            cursor: Cursor {
                thread,
                ticks: 0,
                open: Vec::new(),
            },
            stops: Stops::default(),
            ticks: 0,
            sequence: 0,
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
        self.waiting.iter().map(|snapshot| snapshot.committed).sum()
    }

    /// Reads the waiting blocks that come next, and gives the sealed ones back.
    pub fn drain(&mut self, context: &Context<'_>, batch: &mut Batch, output: &Output) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_unstable_by_key(|snapshot| snapshot.sequence.wrapping_sub(self.sequence));
        for snapshot in waiting {
            // The scan can see a block sealed and miss its forerunner; the next scan has both.
            let Some(block) = context
                .pool
                .block(snapshot.size, snapshot.index)
                .filter(|_| snapshot.sequence == self.sequence && !self.ended)
            else {
                return self.finish_if_ended(context, batch);
            };
            self.read_block(block, snapshot, context, batch);
            if snapshot.sealed {
                (self.sequence, self.read, self.dropped) = (self.sequence.wrapping_add(1), 0, 0);
                block.state.store(state::FREE, Release);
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
            self.ticks = block.header.start_ticks.load(Relaxed);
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
            // When the deeper regions closed was lost, so they get no more time.
            let open = &mut self.cursor.open;
            open.truncate(self.hidden.truncate(open.len(), snapshot.kept_depth));
        }
        let end_ticks = block.header.end_ticks.load(Relaxed);
        if snapshot.sealed && end_ticks != 0 {
            self.pass(&[], Stop::ThreadEnd(end_ticks), context, batch);
        }
    }

    /// Passes `words` through a gate of their own.
    fn pass(&mut self, words: &[AtomicU64], stop: Stop, context: &Context<'_>, batch: &mut Batch) {
        let Batch {
            events,
            gpu,
            sums,
            mpi,
            notes,
            ..
        } = batch;
        let mut reader = Reader {
            thread: self.cursor.thread,
            context,
            gpu,
            sums,
            mpi,
            notes,
        };
        match events {
            Events::Kept(encoder) => self.pass_into(encoder, words, stop, &mut reader),
            Events::Folded(fold) => self.pass_into(&mut **fold, words, stop, &mut reader),
        }
    }

    fn pass_into(
        &mut self,
        sink: &mut impl EventSink,
        words: &[AtomicU64],
        stop: Stop,
        reader: &mut Reader<'_>,
    ) {
        let mut gate = Gate::open(
            std::mem::take(&mut self.cursor),
            reader.context.schedule_of(reader.thread.tid),
            sink,
        );
        let (names, mut ticks, mut records) = (reader.context.names, self.ticks, words.len());
        let mut rest = words;
        let mut next_sample = 0;
        while let Some((word, after)) = rest.split_first() {
            let word = Word(word.load(Relaxed));
            rest = after;
            ticks = ticks.wrapping_add(word.delta_ticks());
            if ticks > next_sample {
                next_sample = self.stops.pass(ticks, gate.regions());
            }
            if word.is(Op::Exit) {
                if !self.hidden.exit(gate.regions().len()) {
                    gate.event(ticks, Event::Exit);
                }
            } else if word.is(Op::Enter) {
                match names.region(word.argument()) {
                    Some(name) => gate.event(ticks, Event::Enter(name)),
                    None => self.hidden.enter(gate.regions().len()),
                }
            } else if word.is(Op::Reopen) && names.region(word.argument()).is_none() {
                self.hidden.enter(gate.regions().len());
            } else {
                let Some((op, (payload, after))) = word.op().and_then(|op| {
                    Some((
                        op,
                        rest.split_at_checked(op.payload_words(word.argument()))?,
                    ))
                }) else {
                    reader
                        .notes
                        .overwritten(reader.thread, rest.len() as u64 + 1);
                    break;
                };
                rest = after;
                records -= payload.len();
                if op == Op::Untimed {
                    let place = (self.sequence, self.read - rest.len() - payload.len());
                    self.untimed.read(place, payload, ticks, &mut gate, reader);
                }
                if op == Op::Mpi {
                    let record = (word.argument(), payload);
                    reader.mpi_record(record, ticks, gate.regions(), &mut self.omitted);
                    continue;
                }
                let event;
                (ticks, event) =
                    reader.rare_record(op, word.argument(), payload, ticks, gate.regions());
                if let Some(event) = event {
                    gate.event(ticks, event);
                }
            }
        }
        let (Stop::At(until) | Stop::ThreadEnd(until)) = stop;
        self.stops.pass(until, gate.regions());
        gate.advance(until);
        self.ended = matches!(stop, Stop::ThreadEnd(_));
        if self.ended {
            reader.notes.left_open(gate.regions());
        }
        self.cursor = gate.close(self.ended);
        self.ticks = ticks;
        self.records += records as u64;
    }
}

/// Where a pass leaves the lane, if that is later than its last record.
#[derive(Clone, Copy)]
enum Stop {
    At(u64),
    ThreadEnd(u64),
}
