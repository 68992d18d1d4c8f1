//! What vendors' markers need beyond regions: ends without a name, ranges, and threads' pauses.

use core::cell::Cell;
use core::ffi::c_char;
use core::iter::{empty, once};
use core::sync::atomic::Ordering::{Relaxed, Release};

use ergscope_wire::adapter::{NameKind, Text};
use ergscope_wire::pool::{Switch, limit};
use ergscope_wire::record::{MAX_DEPTH, Op};

use crate::api::{ergscope_enter, ergscope_exit};
use crate::session::{self, Session};
use crate::thread::with_lane;

/// What a pop returns when nothing was pushed.
const EMPTY: i32 = -1;

#[derive(Clone, Copy)]
struct Pushed {
    stack: usize,
    name: u32,
    level: i32,
}

/// A thread's pushed regions, of all stacks. Zeros are a valid, empty one.
pub struct Pushes {
    /// It goes on counting past [`MAX_DEPTH`].
    len: Cell<usize>,
    entries: [Cell<Pushed>; MAX_DEPTH],
}

impl Pushes {
    /// The last entry of `stack`, and all after it.
    fn top_of(&self, stack: usize) -> Option<&[Cell<Pushed>]> {
        let entries = self.entries.get(..self.len.get())?;
        entries.get(entries.iter().rposition(|it| it.get().stack == stack)?..)
    }

    fn push(&self, stack: usize, name: u32) -> Option<i32> {
        let top = self.top_of(stack).and_then(<[_]>::first);
        let level = top.map_or(0, |top| top.get().level + 1);
        let entry = self.entries.get(self.len.replace(self.len.get() + 1))?;
        entry.set(Pushed { stack, name, level });
        Some(level)
    }

    fn pop(&self, stack: usize) -> Option<Pushed> {
        let top = self.top_of(stack)?;
        let popped = top.first()?.get();
        for (entry, next) in top.iter().zip(top.iter().skip(1)) {
            entry.set(next.get());
        }
        self.len.set(self.len.get() - 1);
        Some(popped)
    }
}

pub extern "C" fn push(stack: usize, name: u32) -> i32 {
    let level = with_lane(|lane, _| {
        let level = lane.pushes.push(stack, name);
        level.or_else(|| {
            lane.count_too_deep();
            None
        })
    });
    level
        .flatten()
        .inspect(|_| ergscope_enter(name))
        .unwrap_or(MAX_DEPTH as i32)
}

pub extern "C" fn pop(stack: usize) -> i32 {
    let popped = with_lane(|lane, session| {
        let pushes = &lane.pushes;
        if pushes.len.get() > MAX_DEPTH {
            pushes.len.set(pushes.len.get() - 1);
            lane.count_too_deep();
            return Err(MAX_DEPTH as i32);
        }
        pushes.pop(stack).ok_or_else(|| {
            let name = session.define(NameKind::User, b"(a popped range)");
            lane.append(Op::EndedNothing, name, empty());
            EMPTY
        })
    });
    match popped.unwrap_or(Err(EMPTY)) {
        Ok(Pushed { name, level, .. }) => {
            ergscope_exit(name);
            level
        }
        Err(level) => level,
    }
}

pub extern "C" fn mark(name: u32) {
    with_lane(|lane, _| lane.append(Op::Mark, name, empty()));
}

pub extern "C" fn start_range(id: u64, name: u32) {
    with_lane(|lane, _| lane.append(Op::RangeStart, name, once(id)));
}

pub extern "C" fn stop_range(id: u64) {
    with_lane(|lane, _| lane.append(Op::RangeStop, 0, once(id)));
}

pub extern "C" fn keep(text: Text<'_>) -> *const c_char {
    let kept = |session: &Session| {
        let id = session.define(NameKind::Kept, text.bytes());
        Some(session.process.names.entry(id)?.c_text())
    };
    session::current()
        .and_then(kept)
        .unwrap_or(c"(too many names)".as_ptr())
}

pub extern "C" fn switch(tid: u32, measuring: bool) {
    let Some(session) = session::current() else {
        return;
    };
    // A thread cannot be measured in a process that is not.
    if tid == 0 || measuring {
        session.switch(measuring);
    }
    let claimed = &session.pool.header().thread_switches;
    if tid == 0 && (!measuring || claimed.load(Relaxed) == 0) {
        return;
    }
    let slots = session.pool.thread_switches();
    match slots.get(claimed.fetch_add(1, Relaxed) as usize) {
        Some([thread, switch]) => {
            thread.store(tid.into(), Relaxed);
            switch.store(Switch::new(session.process.now(), measuring).0, Release);
            session.process.session.start_epoch();
        }
        None => session.reached(limit::PAUSES),
    }
}
