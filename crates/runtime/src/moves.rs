//! Work that is taken up where it was left: by an OpenMP worker or task, or by a generator.
//!
//! Regions are reopened for it, which adds to their time and not to their visits.

use core::ffi::c_char;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_wire::adapter::NameKind;
use ergscope_wire::record::{MAX_DEPTH, Op};

use crate::lane::{Frame, Lane};
use crate::regions::checked;
use crate::session::{self, Session};
use crate::text::{Counted, Text};
use crate::thread::with_lane;

/// The parent of a call path, and its last name.
fn step(session: &Session, path: u32) -> Option<(u32, u32)> {
    let entry = session.process.names.entry(path)?;
    let bytes = entry.text().try_into().ok();
    let step = u64::from_le_bytes(bytes.filter(|_| entry.is(NameKind::Path))?);
    Some((step as u32, (step >> 32) as u32))
}

impl Lane {
    fn move_to(&self, session: &Session, path: u32, ticks: u64) -> Option<()> {
        let (mut from, mut to) = (self.path(), path);
        let depth = self.depth.get();
        // Past the limits on depth and names, the open regions have no path to come back to.
        if depth > MAX_DEPTH || from == 0 && depth > self.inherited.get() {
            return None;
        }
        // A parent is older than its child, so the two meet where they part.
        let (mut kept, mut added) = (depth, 0);
        while from != to {
            if from > to {
                (from, kept) = (step(session, from)?.0, kept - 1);
            } else {
                (to, added) = (step(session, to)?.0, added + 1);
            }
        }
        let frames = self.stack.get(kept..kept + added)?;
        for depth in (kept..depth).rev() {
            let recorded = self.append_at(ticks, Op::Exit, 0);
            self.depth.set(depth);
            if !recorded {
                self.keep_stated(depth);
            }
        }
        let mut path = path;
        for frame in frames.iter().rev() {
            let (parent, name) = step(session, path)?;
            frame.set(Frame { name, path });
            path = parent;
        }
        for frame in frames {
            self.append_at(ticks, Op::Reopen, frame.get().name);
            self.depth.set(self.depth.get() + 1);
        }
        Some(())
    }
}

pub extern "C" fn path() -> u32 {
    with_lane(|lane, _| lane.path()).unwrap_or(0)
}

pub extern "C" fn ticks() -> u64 {
    session::current().map_or(0, |session| session.process.now())
}

pub extern "C" fn move_to(path: u32, ticks: u64) {
    with_lane(|lane, session| lane.move_to(session, path, ticks));
}

/// For the Python package: [`ergscope_enter`](crate::api::ergscope_enter) without a new visit.
#[unsafe(no_mangle)]
extern "C" fn ergscope_reenter(region: u32) {
    let name = checked(region);
    with_lane(|lane, session| match lane.stack.get(lane.depth.get()) {
        Some(frame) => {
            lane.append_at(session.process.now(), Op::Reopen, name);
            frame.set(Frame { name, path: 0 });
            lane.depth.set(lane.depth.get() + 1);
        }
        None => lane.enter(name),
    });
}

/// For the Python package: starts a range, for a block that other work interrupts.
#[unsafe(no_mangle)]
unsafe extern "C" fn ergscope_start_range_n(name: *const c_char, len: usize) -> u64 {
    // Vendors' ids count up from 0, and the adapters' own from higher up.
    static NEXT_ID: AtomicU64 = AtomicU64::new(1 << 61);
    let id = NEXT_ID.fetch_add(1, Relaxed);
    if let Some(session) = session::current() {
        let name = Counted(name, len);
        let name = session.define(NameKind::Range, name.bytes().unwrap_or_default());
        crate::markers::start_range(id, name);
    }
    id
}

/// For the Python package: stops a range, on any thread.
#[unsafe(no_mangle)]
extern "C" fn ergscope_stop_range(id: u64) {
    crate::markers::stop_range(id);
}
