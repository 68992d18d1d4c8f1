//! The functions of `ergscope.h`.
//!
//! # Safety
//!
//! Each text argument is null, or ends in NUL, or (for the `_n` forms) has the
//! given length. It need only stay valid during the call.
#![allow(clippy::missing_safety_doc)]

use core::cell::Cell;
use core::ffi::c_char;
use core::iter::{empty, once};

use ergscope_wire::adapter::NameKind;
use ergscope_wire::lookup::slot_of;
use ergscope_wire::record::{OVERFLOW_NAME, Op, UNDEFINED_NAME};

use crate::lane::Lane;
use crate::names::Entry;
use crate::process::is_unmeasured;
use crate::regions::checked;
use crate::session::{self, Session};
use crate::text::{Counted, Terminated, Text};
use crate::thread::{quickly, with_lane};

/// The pointer only picks where to look; the text is always compared.
#[inline(always)]
pub(crate) fn recent_name(lane: &Lane, text: impl Text) -> Option<&Cell<Option<Entry>>> {
    let recent = &lane.recent_names;
    recent.get(slot_of(text.address(), recent.len()))
}

pub(crate) fn define(session: &Session, kind: NameKind, text: impl Text) -> u32 {
    text.bytes()
        .map_or(UNDEFINED_NAME, |text| session.define(kind, text))
}

/// The id of a short name that was seen at this address before. It calls nothing,
/// so that its callers save no registers.
#[inline(always)]
pub(crate) fn short_recent_name(lane: &Lane, text: impl Text) -> Option<u32> {
    let entry = recent_name(lane, text)?.get()?;
    text.is_short_and_equals(entry).then(|| entry.id())
}

#[inline(always)]
fn begin(text: impl Text) {
    let enter =
        |lane: &Lane| short_recent_name(lane, text).is_some_and(|id| lane.enter_quickly(id));
    if !is_unmeasured() && !quickly(enter) {
        begin_long(text);
    }
}

#[inline(never)]
fn begin_long(text: impl Text) {
    let done = quickly(|lane| {
        let recent = recent_name(lane, text).and_then(Cell::get);
        recent.is_some_and(|entry| text.equals(entry) && lane.enter_quickly(entry.id()))
    });
    if !done {
        begin_slowly(text);
    }
}

#[inline(never)]
fn begin_slowly(text: impl Text) {
    with_lane(|lane, session| {
        let Some(bytes) = text.bytes() else {
            return lane.enter(UNDEFINED_NAME);
        };
        let entry = session.intern(NameKind::User, bytes);
        if let Some(recent) = recent_name(lane, text) {
            recent.set(entry);
        }
        let name = entry.map_or(OVERFLOW_NAME, Entry::id);
        if !lane.enter_quickly(name) {
            lane.enter(name);
        }
    });
}

#[inline(always)]
fn end(text: impl Text) {
    let exit = |lane: &Lane| short_recent_name(lane, text).is_some_and(|id| lane.exit_quickly(id));
    if !is_unmeasured() && !quickly(exit) {
        end_innermost(text);
    }
}

#[inline(never)]
fn end_innermost(text: impl Text) {
    let done = quickly(|lane| {
        // After a fork the session is the parent's, and must not be read.
        let session = lane.session.get().filter(|_| lane.is_current());
        let innermost = || session?.process.names.entry(lane.innermost()?);
        innermost().is_some_and(|entry| {
            entry.is(NameKind::User) && text.equals(entry) && lane.exit_quickly(entry.id())
        })
    });
    if !done {
        end_slowly(text);
    }
}

#[inline(never)]
fn end_slowly(text: impl Text) {
    with_lane(|lane, session| lane.exit(define(session, NameKind::User, text)));
}

fn handle(text: impl Text) -> u32 {
    session::current().map_or(UNDEFINED_NAME, |session| {
        define(session, NameKind::User, text)
    })
}

fn mark(text: impl Text) {
    with_lane(|lane, session| {
        lane.append(Op::Mark, define(session, NameKind::Mark, text), empty())
    });
}

fn metric(text: impl Text, value: f64) {
    with_lane(|lane, session| {
        lane.append(
            Op::Metric,
            define(session, NameKind::Metric, text),
            once(value.to_bits()),
        )
    });
}

fn metadata(key: impl Text, value: impl Text) {
    if !is_unmeasured()
        && let Some(key) = key.bytes()
    {
        append_pair(Op::Metadata, key, value.bytes().unwrap_or_default());
    }
}

/// Records two texts with a NUL between them.
pub(crate) fn append_pair(op: Op, first: &[u8], second: &[u8]) {
    with_lane(|lane, session| {
        let (first, second) = (session.within_limit(first), session.within_limit(second));
        let mut bytes = first.iter().chain(&[0]).chain(second);
        let words = core::iter::repeat_with(|| {
            (0..8).zip(&mut bytes).fold(0, |word, (place, &byte)| {
                word | u64::from(byte) << (8 * place)
            })
        });
        lane.append(op, (first.len() + 1 + second.len()) as u32, words)
    });
}

/// Opens the region with this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_begin(name: *const c_char) {
    begin(Terminated(name));
}

/// [`ergscope_begin`] for counted text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_begin_n(name: *const c_char, len: usize) {
    begin(Counted(name, len));
}

/// Closes the region with this name, and any inside it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_end(name: *const c_char) {
    end(Terminated(name));
}

/// [`ergscope_end`] for counted text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_end_n(name: *const c_char, len: usize) {
    end(Counted(name, len));
}

/// The handle of the region with this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_define(name: *const c_char) -> u32 {
    handle(Terminated(name))
}

/// [`ergscope_define`] for counted text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_define_n(name: *const c_char, len: usize) -> u32 {
    handle(Counted(name, len))
}

/// Opens a region by its handle.
#[unsafe(no_mangle)]
pub extern "C" fn ergscope_enter(region: u32) {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(name: u32) {
        with_lane(|lane, _| lane.enter(name));
    }
    let name = checked(region);
    if !is_unmeasured() && !quickly(|lane| lane.enter_quickly(name)) {
        slowly(name);
    }
}

/// Closes a region by its handle, and any inside it.
#[unsafe(no_mangle)]
pub extern "C" fn ergscope_exit(region: u32) {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(name: u32) {
        with_lane(|lane, _| lane.exit(name));
    }
    let name = checked(region);
    if !is_unmeasured() && !quickly(|lane| lane.exit_quickly(name)) {
        slowly(name);
    }
}

/// Notes that this point was passed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_mark(name: *const c_char) {
    mark(Terminated(name));
}

/// [`ergscope_mark`] for counted text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_mark_n(name: *const c_char, len: usize) {
    mark(Counted(name, len));
}

/// Records a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_metric(name: *const c_char, value: f64) {
    metric(Terminated(name), value);
}

/// [`ergscope_metric`] for counted text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_metric_n(name: *const c_char, len: usize, value: f64) {
    metric(Counted(name, len), value);
}

/// Describes the run. A key keeps its last value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_metadata(key: *const c_char, value: *const c_char) {
    metadata(Terminated(key), Terminated(value));
}

/// [`ergscope_metadata`] for counted text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ergscope_metadata_n(
    key: *const c_char,
    key_len: usize,
    value: *const c_char,
    value_len: usize,
) {
    metadata(Counted(key, key_len), Counted(value, value_len));
}

/// Leaves what the process does from now on out of the run.
#[unsafe(no_mangle)]
pub extern "C" fn ergscope_pause() {
    if let Some(session) = session::current() {
        session.switch(false);
    }
}

/// Measures the process again.
#[unsafe(no_mangle)]
pub extern "C" fn ergscope_resume() {
    if let Some(session) = session::current() {
        session.switch(true);
    }
}
