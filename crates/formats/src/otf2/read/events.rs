//! A location's events, with the archive's ids and on its clock.

use std::ops::Range;

use super::chunks::{Chunks, End};
use super::local::{Line, Local};
use crate::otf2::codes::{event, mapping, value};
use crate::otf2::fields::Fields;

/// A region is given by the location's own id, because that indexes a short table.
#[derive(Clone, Copy)]
pub enum Item {
    Enter(u32),
    Leave(u32),
    /// [`Events::record`] decodes it.
    Other(u8),
}

#[derive(Clone, Copy)]
pub struct Envelope {
    pub peer: u32,
    pub comm: u32,
    pub tag: u32,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Gathering {
    pub operation: u8,
    pub comm: u32,
    pub root: u32,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub window: u32,
    pub remote: u32,
    pub put_bytes: u64,
    pub got_bytes: u64,
    pub is_put: bool,
    pub id: u64,
}

/// What MPI or a GPU moved. A number beside it is a request.
#[derive(Clone, Copy)]
pub enum Move {
    Send(Envelope, Option<u64>),
    Receive(Envelope, Option<u64>),
    Collective(Gathering, Option<u64>),
    ReceivePosted(u64),
    CollectivePosted(u64),
    SendDone(u64),
    Cancelled(u64),
    Transfer(Transfer),
    TransferDone(u64),
    FileBegun { is_write: bool, id: u64 },
    FileDone { bytes: u64, id: u64 },
}

#[derive(Clone, Copy)]
pub enum Record {
    Move(Move),
    /// A class or instance, whose values are [`Events::values`].
    Metric(u32),
    Parameter(u32, u64),
    ContextEnter(u32),
    ContextLeave(u32),
    Sample,
    Measuring(bool),
    /// It lasts for so many ticks.
    Flush(u64),
    /// The strings of its command line are [`Events::arguments`].
    ProgramBegin,
    ProgramEnd(Option<i32>),
    Ignored,
}

pub struct Events<'a> {
    pub chunks: Chunks,
    pub local: &'a Local,
    /// The last event's corrected time, since the archive's start. It never falls.
    pub now: u64,
    /// By how much the first event lies before that start.
    pub early_ticks: u64,
    /// The archive's start, and the longest that it can last.
    limits: Range<u64>,
    stamp: u64,
    line: Line,
    body: Range<usize>,
    attributes: Range<usize>,
    pub values: Vec<f64>,
    pub arguments: Vec<u32>,
}

impl<'a> Events<'a> {
    /// Corrected times are to lie within `limits`, and are given from its start.
    pub fn new(chunks: Chunks, local: &'a Local, limits: Range<u64>) -> Self {
        Self {
            chunks,
            local,
            now: 0,
            early_ticks: 0,
            limits,
            stamp: 0,
            line: local.line(0),
            body: 0..0,
            attributes: 0..0,
            values: Vec::new(),
            arguments: Vec::new(),
        }
    }

    /// `None` at the end, which [`Events::finish`] explains.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Item> {
        self.attributes = 0..0;
        let mut time = self.now;
        let item = loop {
            match self.chunks.kind()? {
                event::TIMESTAMP => time = self.timestamp()?,
                event::ENTER => break Item::Enter(self.bare(|it| it.id())?),
                event::LEAVE => break Item::Leave(self.bare(|it| it.id())?),
                event::ATTRIBUTES => self.attributes = self.chunks.body()?,
                kind @ ..event::BUFFER_FLUSH => {
                    return self.chunks.fail(&format!("no event has the type {kind}"));
                }
                kind if event::is_bare(kind) => {
                    let from = self.chunks.at;
                    self.bare(|it| it.long())?;
                    self.body = from..self.chunks.at;
                    break Item::Other(kind);
                }
                kind => {
                    self.body = self.chunks.body()?;
                    break Item::Other(kind);
                }
            }
        };
        self.now = self.now.max(time);
        self.chunks.events_left = self.chunks.events_left.wrapping_sub(1);
        Some(item)
    }

    #[inline(always)]
    fn timestamp(&mut self) -> Option<u64> {
        let Some(stamp) = self.chunks.rest().fixed(8) else {
            return self.chunks.overrun();
        };
        self.chunks.at += 8;
        if stamp < self.stamp {
            return self.chunks.fail("time runs backwards");
        }
        self.stamp = stamp;
        if stamp > self.line.until {
            self.line = self.local.line(stamp);
        }
        let ticks = self.line.correct(stamp);
        match self.limits.contains(&ticks) {
            true => Some(ticks - self.limits.start),
            false => self.out_of_limits(ticks),
        }
    }

    #[cold]
    fn out_of_limits(&mut self, ticks: u64) -> Option<u64> {
        let Some(early_ticks) = self.limits.start.checked_sub(ticks) else {
            return self.chunks.fail("an event lies years after the start");
        };
        self.early_ticks = self.early_ticks.max(early_ticks);
        Some(0)
    }

    #[inline(always)]
    fn bare<T>(&mut self, read: impl for<'f> Fn(&mut Fields<'f>) -> Option<T>) -> Option<T> {
        let mut rest = self.chunks.rest();
        let Some(number) = read(&mut rest) else {
            return self.bad_number();
        };
        let left = rest.bytes.len();
        self.chunks.leave(left);
        Some(number)
    }

    #[cold]
    fn bad_number<T>(&mut self) -> Option<T> {
        match self.chunks.rest().bytes {
            [width, rest @ ..] if *width > 8 || usize::from(*width) <= rest.len() => {
                self.chunks.fail("a number is too wide")
            }
            _ => self.chunks.overrun(),
        }
    }

    #[inline(always)]
    pub fn has_attributes(&self) -> bool {
        !self.attributes.is_empty()
    }

    /// The value of one of the last event's attributes.
    pub fn attribute(&self, wanted: Option<u32>) -> Option<u64> {
        // In a damaged file, the list may have been of the chunk before.
        let wanted = wanted.filter(|_| self.attributes.end == self.chunks.start)?;
        let mut fields = self.chunks.fields(self.attributes.clone());
        for _ in 0..fields.id()? {
            let (id, (_, bits)) = (fields.id()?, fields.typed()?);
            if self.local.global(mapping::ATTRIBUTE, id) == wanted {
                return Some(bits);
            }
        }
        None
    }

    /// The fields of the last [`Item::Other`].
    #[inline]
    pub fn record(&mut self, kind: u8) -> Option<Record> {
        let record = self.decode(kind);
        record.or_else(|| (self.chunks).fail(&format!("an event of type {kind} makes no sense")))
    }

    #[inline]
    fn decode(&mut self, kind: u8) -> Option<Record> {
        let (local, it) = (self.local, &mut self.chunks.fields(self.body.clone()));
        let global = |mapped, it: &mut Fields<'_>| Some(local.global(mapped, it.id()?));
        Some(match kind {
            event::METRIC => {
                let metric = global(mapping::METRIC, it)?;
                self.values.clear();
                for _ in 0..it.byte()? {
                    self.values.push(match (it.byte()?, it.long()?) {
                        (value::DOUBLE, bits) => f64::from_bits(bits),
                        (value::INT8..=value::INT64, bits) => bits as i64 as f64,
                        (_, bits) => bits as f64,
                    });
                }
                Record::Metric(metric)
            }
            event::PARAMETER_UNSIGNED => {
                Record::Parameter(global(mapping::PARAMETER, it)?, it.long()?)
            }
            event::CONTEXT_ENTER => Record::ContextEnter(global(mapping::CONTEXT, it)?),
            event::CONTEXT_LEAVE => Record::ContextLeave(global(mapping::CONTEXT, it)?),
            event::CONTEXT_SAMPLE => Record::Sample,
            event::MEASUREMENT => Record::Measuring(it.byte()? == event::MEASUREMENT_ON),
            event::BUFFER_FLUSH => Record::Flush(it.fixed(8)?.saturating_sub(self.stamp)),
            event::PROGRAM_BEGIN => {
                self.arguments = vec![global(mapping::STRING, it)?];
                for _ in 0..it.id()? {
                    self.arguments.push(global(mapping::STRING, it)?);
                }
                Record::ProgramBegin
            }
            event::PROGRAM_END => Record::ProgramEnd(i32::try_from(it.long()? as i64).ok()),
            _ => movement(kind, it, local)?.map_or(Record::Ignored, Record::Move),
        })
    }

    pub fn finish(self) -> End {
        self.chunks.finish()
    }
}

/// The inner `None` is for an event of another kind.
#[inline]
fn movement(kind: u8, it: &mut Fields<'_>, local: &Local) -> Option<Option<Move>> {
    let envelope = |it: &mut Fields<'_>| {
        Some(Envelope {
            peer: it.id()?,
            comm: local.global(mapping::COMM, it.id()?),
            tag: it.id()?,
            bytes: it.long()?,
        })
    };
    let gathering = |it: &mut Fields<'_>| {
        Some(Gathering {
            operation: it.byte()?,
            comm: local.global(mapping::COMM, it.id()?),
            root: it.id()?,
            sent_bytes: it.long()?,
            received_bytes: it.long()?,
        })
    };
    Some(Some(match kind {
        event::SEND => Move::Send(envelope(it)?, None),
        event::ISEND => Move::Send(envelope(it)?, Some(it.long()?)),
        event::RECV => Move::Receive(envelope(it)?, None),
        event::IRECV => Move::Receive(envelope(it)?, Some(it.long()?)),
        event::COLLECTIVE_END => Move::Collective(gathering(it)?, None),
        event::COLLECTIVE_COMPLETE => Move::Collective(gathering(it)?, Some(it.long()?)),
        event::IRECV_REQUEST => Move::ReceivePosted(it.long()?),
        event::COLLECTIVE_REQUEST => Move::CollectivePosted(it.long()?),
        event::ISEND_COMPLETE => Move::SendDone(it.long()?),
        event::CANCELLED => Move::Cancelled(it.long()?),
        event::RMA_PUT | event::RMA_GET | event::RMA_ATOMIC => {
            let (window, remote) = (local.global(mapping::WINDOW, it.id()?), it.id()?);
            let (put_bytes, got_bytes) = match kind {
                event::RMA_PUT => (it.long()?, 0),
                event::RMA_GET => (0, it.long()?),
                _ => it.byte().and_then(|_| it.long().zip(it.long()))?,
            };
            Move::Transfer(Transfer {
                window,
                remote,
                put_bytes,
                got_bytes,
                is_put: kind != event::RMA_GET,
                id: it.long()?,
            })
        }
        event::RMA_COMPLETE_BLOCKING | event::RMA_COMPLETE => {
            Move::TransferDone(it.id().and_then(|_window| it.long())?)
        }
        event::IO_BEGIN => {
            let (_handle, mode, _flags, _wanted) = (it.id()?, it.byte()?, it.id()?, it.long()?);
            let (is_write, id) = (mode == 1, it.long()?);
            Move::FileBegun { is_write, id }
        }
        event::IO_COMPLETE => {
            let (_handle, bytes, id) = (it.id()?, it.long()?, it.long()?);
            Move::FileDone { bytes, id }
        }
        _ => return Some(None),
    }))
}
