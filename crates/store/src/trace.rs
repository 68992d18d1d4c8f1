//! Trace frames: every event of some stints.
//!
//! What happened and when are kept apart, because the first repeats and
//! compresses to almost nothing, while the second is mostly noise.

use ergscope_model::{Event, EventSink, MAX_DEPTH, NameId, Sink, Stint, Thread};

use crate::varint::{Put, Take};

/// An event's code is 0 for an exit, or else `4 × name + tag + 1`.
mod tag {
    pub const ENTER: u64 = 0;
    pub const REOPEN: u64 = 1;
    pub const MARK: u64 = 2;
    pub const METRIC: u64 = 3;
    /// A metric's tag on a name past the limit, and then the visits.
    pub const UNTIMED: u64 = METRIC + 4 * ergscope_model::NameId::LIMIT as u64;
}

/// Collects stints for one frame.
#[derive(Default)]
pub struct TraceEncoder {
    heads: Vec<u8>,
    codes: Vec<u8>,
    deltas: Vec<u8>,
    stints: u64,
    events: u64,
    stint: Stint,
    /// The lengths of `codes` and `deltas` when the stint began.
    stint_offsets: (usize, usize),
    now: u64,
    previous_start: u64,
}

impl TraceEncoder {
    /// The size of what it holds, before compression.
    pub fn bytes(&self) -> usize {
        self.heads.len() + self.codes.len() + self.deltas.len()
    }

    /// How many events it holds.
    pub fn events(&self) -> u64 {
        self.events
    }

    pub(crate) fn finish(&mut self, content: &mut Vec<u8>) {
        content.put(self.stints);
        content.put(self.heads.len() as u64);
        content.put(self.codes.len() as u64);
        for section in [&mut self.heads, &mut self.codes, &mut self.deltas] {
            content.append(section);
        }
        (self.stints, self.events, self.previous_start) = (0, 0, 0);
    }
}

impl EventSink for TraceEncoder {
    fn begin(&mut self, thread: Thread, ticks: u64, open: &[NameId]) {
        (self.stint.thread, self.stint.start_ticks, self.now) = (thread, ticks, ticks);
        open.clone_into(&mut self.stint.open);
        self.stint_offsets = (self.codes.len(), self.deltas.len());
    }

    #[inline(always)]
    fn event(&mut self, ticks: u64, event: Event) {
        let code = |name: NameId, tag| u64::from(name.0) * 4 + tag + 1;
        self.events += 1;
        self.deltas.put(ticks - self.now);
        self.now = ticks;
        match event {
            Event::Exit => self.codes.push(0),
            Event::Enter(name) => self.codes.put(code(name, tag::ENTER)),
            Event::Reopen(name) => self.codes.put(code(name, tag::REOPEN)),
            Event::Untimed(name, visits) => {
                self.codes.put(code(name, tag::UNTIMED));
                self.codes.put(visits);
            }
            Event::Mark(name) => self.codes.put(code(name, tag::MARK)),
            Event::Metric(name, value) => {
                self.codes.put(code(name, tag::METRIC));
                self.codes.extend(value.to_le_bytes());
            }
        }
    }

    fn end(&mut self, ticks: u64, last: bool) {
        let (head, stint) = (&mut self.heads, &self.stint);
        head.put_thread(stint.thread, last);
        head.put_difference(stint.start_ticks, self.previous_start);
        head.put(ticks - stint.start_ticks);
        head.put(stint.open.len() as u64);
        for name in &stint.open {
            head.put(name.0.into());
        }
        head.put((self.codes.len() - self.stint_offsets.0) as u64);
        head.put((self.deltas.len() - self.stint_offsets.1) as u64);
        self.previous_start = stint.start_ticks;
        self.stints += 1;
    }
}

struct Events<'a> {
    codes: Take<'a>,
    deltas: Take<'a>,
    now: u64,
}

impl Iterator for Events<'_> {
    type Item = (u64, Event);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let code = self.codes.number()?;
        self.now = self.now.wrapping_add(self.deltas.number()?);
        let Some(code) = code.checked_sub(1) else {
            return Some((self.now, Event::Exit));
        };
        let name = NameId((code / 4) as u32);
        let event = match code % 4 {
            tag::ENTER => Event::Enter(name),
            tag::REOPEN => Event::Reopen(name),
            tag::MARK => Event::Mark(name),
            _ => match name.0.checked_sub(NameId::LIMIT) {
                Some(name) => Event::Untimed(NameId(name), self.codes.number()?),
                None => Event::Metric(name, self.codes.float()?),
            },
        };
        Some((self.now, event))
    }
}

pub fn decode(mut content: Take<'_>, sink: &mut impl Sink) -> Option<()> {
    let (stints, heads_len, codes_len) = (content.number()?, content.number()?, content.number()?);
    let (mut heads, mut codes) = (content.bytes(heads_len)?, content.bytes(codes_len)?);
    let mut start_ticks = 0;
    for _ in 0..stints {
        let (thread, last) = heads.thread()?;
        start_ticks = heads.difference(start_ticks)?;
        let end_ticks = heads.after(start_ticks)?;
        let open = heads
            .list(Take::name)
            .filter(|open| open.len() <= MAX_DEPTH)?;
        let events = Events {
            codes: codes.bytes(heads.number()?)?,
            deltas: content.bytes(heads.number()?)?,
            now: start_ticks,
        };
        sink.stint(
            Stint {
                thread,
                start_ticks,
                end_ticks,
                open,
                last,
            },
            events,
        );
    }
    Some(())
}
