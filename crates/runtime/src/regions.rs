//! A lane's stack of open regions, and the repair of ends that do not match it.

use core::cell::Cell;
use core::iter::empty;

use ergscope_wire::adapter::NameKind;
use ergscope_wire::pool::limit;
use ergscope_wire::record::{MAX_ARGUMENT, MAX_DEPTH, OVERFLOW_NAME, Op, UNDEFINED_NAME};

use crate::lane::{Frame, Lane};

/// Marks a frame of the parent process, so that no quick exit matches it.
const INHERITED: u32 = 1 << 31;

/// A handle from the program may be anything.
#[inline(always)]
pub fn checked(name: u32) -> u32 {
    if name > MAX_ARGUMENT {
        UNDEFINED_NAME
    } else {
        name
    }
}

impl Lane {
    /// The innermost region, unless there is none or it is too deep to be recorded.
    #[inline(always)]
    pub fn innermost(&self) -> Option<u32> {
        self.stack
            .get(self.depth.get().wrapping_sub(1))
            .map(|frame| frame.get().name)
    }

    #[inline(always)]
    pub fn enter_quickly(&self, name: u32) -> bool {
        let depth = self.depth.get();
        let Some(frame) = self
            .stack
            .get(depth)
            .filter(|_| self.append_quickly(Op::Enter, name))
        else {
            return false;
        };
        frame.set(Frame { name, path: 0 });
        self.depth.set(depth + 1);
        true
    }

    #[inline(always)]
    pub fn exit_quickly(&self, name: u32) -> bool {
        let done = self.innermost() == Some(name) && self.append_quickly(Op::Exit, 0);
        if done {
            self.depth.set(self.depth.get() - 1);
        }
        done
    }

    pub fn enter(&self, name: u32) {
        match self.stack.get(self.depth.get()) {
            Some(frame) => {
                self.append(Op::Enter, name, empty());
                frame.set(Frame { name, path: 0 });
            }
            None => {
                if self.depth.get() == MAX_DEPTH {
                    self.too_deep.iter().for_each(|seen| seen.set(false));
                }
                self.seen_too_deep(name).set(true);
                self.count_too_deep();
            }
        }
        self.depth.set(self.depth.get() + 1);
    }

    /// Closes a region and those inside it. Functions inside it go on under the one around it.
    pub fn exit(&self, name: u32) {
        let Some(session) = self.session.get() else {
            return;
        };
        let is_function = |name| {
            let entry = session.process.names.entry(name);
            entry.is_some_and(|entry| entry.is(NameKind::Function))
        };
        if self.close(name, is_function).is_none() && !session.process.is_late {
            self.append(Op::EndedNothing, name, empty());
        }
    }

    /// Closes a function's region. One that it began and did not end outlives it.
    pub fn exit_keeping_inner(&self, name: u32) {
        self.close(name, |_| true);
    }

    /// `None` if `name` is not open.
    fn close(&self, name: u32, goes_on: impl Fn(u32) -> bool) -> Option<()> {
        if self.depth.get() > MAX_DEPTH && self.seen_too_deep(name).get() {
            self.depth.set(self.depth.get() - 1);
            self.count_too_deep();
            return Some(());
        }
        let name_of = |frame: &Cell<Frame>| frame.get().name & !INHERITED;
        let frames = self.frames();
        let found = frames.iter().rposition(|frame| name_of(frame) == name)?;
        self.depth.set(frames.len());
        // The parent process recorded the inherited regions, and reports their ends.
        let first_recorded = found.max(self.inherited.get());
        let mut has_told = false;
        while self.depth.get() > first_recorded {
            let innermost = self.depth.get() - 1;
            if !has_told && innermost > found && !goes_on(name_of(frames.get(innermost)?)) {
                self.append(Op::EndedOuter, name, empty());
                has_told = true;
            }
            let recorded = self.append(Op::Exit, 0, empty());
            self.depth.set(self.depth.get() - 1);
            if !recorded {
                self.keep_stated(self.depth.get());
            }
        }
        if found < self.inherited.get() {
            self.inherited.set(found);
            self.depth.set(found);
            self.stated_depth
                .set(self.stated_depth.get().map(|_| found));
        }
        for frame in frames.get(found + 1..)? {
            if goes_on(name_of(frame)) {
                self.reopen(frame.get().name);
            }
        }
        let session = self.session.get()?;
        if self.stated_depth.get().is_some() {
            self.restate_stack(session, session.process.now());
        }
        Some(())
    }

    /// Opens a region without a visit. The collector learns of it when the stack is restated.
    pub fn reopen(&self, name: u32) {
        let depth = self.depth.get();
        let Some(frame) = self.stack.get(depth) else {
            return self.enter(name);
        };
        frame.set(Frame { name, path: 0 });
        self.depth.set(depth + 1);
        if name & INHERITED == 0 {
            return self.keep_stated(depth);
        }
        self.inherited.set(depth + 1);
        self.stated_depth
            .set(self.stated_depth.get().map(|_| depth + 1));
    }

    fn frames(&self) -> &[Cell<Frame>] {
        self.stack.get(..self.depth.get()).unwrap_or(&self.stack)
    }

    #[allow(clippy::indexing_slicing, reason = "a remainder is in range")]
    fn seen_too_deep(&self, name: u32) -> &Cell<bool> {
        &self.too_deep[name as usize % self.too_deep.len()]
    }

    pub fn count_too_deep(&self) {
        if let Some(session) = self.session.get() {
            session.reached(limit::DEPTH);
            session.count_dropped(1);
        }
    }

    /// In a forked child: the open regions were the parent's visits, and may be ended in silence.
    pub fn disown_stack(&self) {
        for frame in self.frames() {
            frame.set(Frame {
                name: frame.get().name | INHERITED,
                path: 0,
            });
        }
        self.inherited.set(self.frames().len());
    }

    /// The id of the call path of the open regions, or 0 for none.
    pub fn path(&self) -> u32 {
        let (Some(session), Some(own)) = (
            self.session.get(),
            self.frames().get(self.inherited.get()..),
        ) else {
            return 0;
        };
        let known = own.iter().rposition(|frame| frame.get().path != 0);
        let mut path = known
            .and_then(|known| own.get(known))
            .map_or(0, |frame| frame.get().path);
        for frame in own.iter().skip(known.map_or(0, |known| known + 1)) {
            let name = frame.get().name;
            let step = u64::from(name) << 32 | u64::from(path);
            path = session.define(NameKind::Path, &step.to_le_bytes());
            if path == OVERFLOW_NAME {
                return 0;
            }
            frame.set(Frame { name, path });
        }
        path
    }
}
