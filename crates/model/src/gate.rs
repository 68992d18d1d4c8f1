//! Lets through the events that fall in measured time, and only well-formed ones.

use std::ops::Range;

use crate::{Event, EventSink, MAX_DEPTH, NameId, Thread};

/// When something is measured.
#[derive(Clone, Debug)]
pub struct Schedule<'a> {
    /// Nothing outside this is.
    pub within: Range<u64>,
    /// The rising times of a pause, its resume, the next pause and so on.
    pub switches: &'a [u64],
    /// Likewise, for one thread alone. Both must allow a time.
    pub thread_switches: &'a [u64],
}

impl Schedule<'_> {
    /// Whether `time` is measured, and the next time at which that may change.
    pub fn at(&self, time: u64) -> (bool, u64) {
        if time >= self.within.end {
            return (false, u64::MAX);
        }
        if time < self.within.start {
            return (false, self.within.start);
        }
        let (mut measured, mut next) = (true, self.within.end);
        for switches in [self.switches, self.thread_switches] {
            let passed = switches.partition_point(|&switch| switch <= time);
            measured &= passed % 2 == 0;
            next = next.min(switches.get(passed).copied().unwrap_or(u64::MAX));
        }
        (measured, next)
    }

    /// The first measured part of `span`. An empty span is kept if its time is measured.
    pub fn first_part(&self, span: Range<u64>) -> Option<Range<u64>> {
        let mut start = span.start;
        loop {
            let (measured, until) = self.at(start);
            if measured {
                return Some(start..span.end.min(until));
            }
            start = Some(until).filter(|&until| until < span.end)?;
        }
    }
}

/// How far a thread's events have been read.
#[derive(Clone, Debug, Default)]
pub struct Cursor {
    /// Whose they are.
    pub thread: Thread,
    /// The time reached.
    pub ticks: u64,
    /// The regions open then, the outermost first.
    pub open: Vec<NameId>,
}

/// Moves a [`Cursor`] on, and makes a stint of each measured stretch that it passes.
pub struct Gate<'a, S: EventSink> {
    cursor: Cursor,
    schedule: Schedule<'a>,
    sink: &'a mut S,
    measured: bool,
    until: u64,
}

impl<'a, S: EventSink> Gate<'a, S> {
    /// Starts where `cursor` stands. [`Gate::close`] must follow.
    pub fn open(cursor: Cursor, schedule: Schedule<'a>, sink: &'a mut S) -> Self {
        let (measured, until) = schedule.at(cursor.ticks);
        if measured {
            sink.begin(cursor.thread, cursor.ticks, &cursor.open);
        }
        Self {
            cursor,
            schedule,
            sink,
            measured,
            until,
        }
    }

    /// The regions open now, the outermost first.
    pub fn regions(&self) -> &[NameId] {
        &self.cursor.open
    }

    /// The time reached.
    pub fn ticks(&self) -> u64 {
        self.cursor.ticks
    }

    /// Lets time pass. It never runs backwards.
    #[inline(always)]
    pub fn advance(&mut self, ticks: u64) {
        if ticks >= self.until {
            self.cross(ticks);
        }
        self.cursor.ticks = self.cursor.ticks.max(ticks);
    }

    #[cold]
    fn cross(&mut self, ticks: u64) {
        while ticks >= self.until && self.until != u64::MAX {
            let boundary = self.until;
            if self.measured {
                self.sink.end(boundary, false);
            }
            (self.measured, self.until) = self.schedule.at(boundary);
            if self.measured {
                self.sink
                    .begin(self.cursor.thread, boundary, &self.cursor.open);
            }
        }
    }

    /// Takes the next event. One that would break the nesting is ignored.
    #[inline(always)]
    pub fn event(&mut self, ticks: u64, event: Event) {
        self.advance(ticks);
        match event {
            Event::Enter(name) | Event::Reopen(name) | Event::Untimed(name, _) => {
                if self.cursor.open.len() >= MAX_DEPTH {
                    return;
                }
                self.cursor.open.push(name);
            }
            Event::Exit if self.cursor.open.pop().is_none() => return,
            _ => {}
        }
        if self.measured {
            self.sink.event(self.cursor.ticks, event);
        }
    }

    /// Ends the stint at the time reached, and with `last` the thread.
    pub fn close(self, last: bool) -> Cursor {
        // Readers learn that a thread is gone from its last stint, so there is always one.
        if last && !self.measured {
            self.sink.begin(self.cursor.thread, self.cursor.ticks, &[]);
        }
        if last || self.measured {
            self.sink.end(self.cursor.ticks, last);
        }
        self.cursor
    }
}
