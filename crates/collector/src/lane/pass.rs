//! Turns a stretch of a lane's records into events.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_model::{Event, EventSink, Gate};
use ergscope_wire::record::{Op, Word};

use super::{Context, Lane};
use crate::batch::{Batch, Events};
use crate::records::Reader;

impl Lane {
    /// Passes `words` through a gate of their own.
    pub(super) fn pass(
        &mut self,
        words: &[AtomicU64],
        stop: Stop,
        context: &Context<'_>,
        batch: &mut Batch,
    ) {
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
        mut stop: Stop,
        reader: &mut Reader<'_>,
    ) {
        let latest = reader.context.damage.latest_ticks();
        let mut gate = Gate::open(
            std::mem::take(&mut self.cursor),
            reader.context.schedule_of(reader.thread.tid),
            sink,
        );
        let (names, mut ticks, mut records) = (reader.context.names, self.ticks, words.len());
        let mut rest = words;
        let (mut next_look, mut is_sound) = (0, true);
        while let Some((word, after)) = rest.split_first() {
            let word = Word(word.load(Relaxed));
            rest = after;
            ticks = ticks.wrapping_add(word.delta_ticks());
            if ticks > next_look {
                is_sound = ticks <= latest;
                if !is_sound {
                    break;
                }
                next_look = self.stops.pass(ticks, gate.regions()).min(latest);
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
                    is_sound = false;
                    break;
                };
                rest = after;
                records -= payload.len();
                if op == Op::Untimed {
                    let place = (self.turn.sequence(), self.read - rest.len() - payload.len());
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
        if !reader.context.damage.check(is_sound) {
            stop = Stop::ThreadEnd(0);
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
pub enum Stop {
    At(u64),
    ThreadEnd(u64),
}
