//! Regions for C++ guards, which end in the reverse order of their beginning and hold no name.

use core::cell::Cell;
use core::ffi::c_char;

use ergscope_wire::adapter::NameKind;
use ergscope_wire::record::MAX_DEPTH;

use crate::api::{define, ergscope_exit, recent_name, short_recent_name};
use crate::lane::Lane;
use crate::process::is_unmeasured;
use crate::text::{Terminated, Text};
use crate::thread::{quickly, with_lane};

/// The names of a thread's open guards. Zeros are a valid, empty one.
pub struct Scopes {
    /// It goes on counting past [`MAX_DEPTH`].
    len: Cell<usize>,
    names: [Cell<u32>; MAX_DEPTH],
}

#[inline(always)]
fn enter_quickly(lane: &Lane, name: u32) -> bool {
    let len = lane.scopes.len.get();
    let place = lane.scopes.names.get(len);
    let place = place.filter(|_| lane.enter_quickly(name));
    place
        .inspect(|place| {
            place.set(name);
            lane.scopes.len.set(len + 1);
        })
        .is_some()
}

/// `name` is null or ends in NUL.
#[unsafe(no_mangle)]
unsafe extern "C" fn ergscope_begin_scope(name: *const c_char) {
    let text = Terminated(name);
    let enter =
        |lane: &Lane| short_recent_name(lane, text).is_some_and(|id| enter_quickly(lane, id));
    if !is_unmeasured() && !quickly(enter) {
        begin_long(name);
    }
}

#[inline(never)]
extern "C" fn begin_long(name: *const c_char) {
    let text = Terminated(name);
    let enter = |lane: &Lane| {
        let recent = recent_name(lane, text).and_then(Cell::get);
        recent.is_some_and(|entry| text.equals(entry) && enter_quickly(lane, entry.id()))
    };
    if quickly(enter) {
        return;
    }
    with_lane(|lane, session| {
        let Scopes { len, names } = &lane.scopes;
        let Some(place) = names.get(len.replace(len.get() + 1)) else {
            return lane.count_too_deep();
        };
        let name = define(session, NameKind::User, text);
        if let Some(recent) = recent_name(lane, text) {
            recent.set(session.process.names.entry(name));
        }
        place.set(name);
        if !lane.enter_quickly(name) {
            lane.enter(name);
        }
    });
}

/// Does nothing for a guard that began before the process was measured.
#[unsafe(no_mangle)]
extern "C" fn ergscope_end_scope() {
    let exit = |lane: &Lane| {
        let last = lane.scopes.len.get().wrapping_sub(1);
        let name = lane.scopes.names.get(last);
        let is_done = name.is_some_and(|name| lane.exit_quickly(name.get()));
        if is_done {
            lane.scopes.len.set(last);
        }
        is_done
    };
    if !is_unmeasured() && !quickly(exit) {
        end_slowly();
    }
}

#[cold]
#[inline(never)]
extern "C" fn end_slowly() {
    let name = with_lane(|lane, _| {
        let Scopes { len, names } = &lane.scopes;
        len.set(len.get().checked_sub(1)?);
        let name = names.get(len.get()).map(Cell::get);
        if name.is_none() {
            lane.count_too_deep();
        }
        name
    });
    if let Some(name) = name.flatten() {
        ergscope_exit(name);
    }
}
