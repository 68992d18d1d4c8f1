//! Some of the names whose attribute the run knows, so that a phase need not tell it again.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use ergscope_wire::lookup::slot_of;

use crate::value::{Text, keep};

/// Each is filled once, so a program with endless names has only this many copied.
static SLOTS: [AtomicPtr<c_char>; 1 << 10] = [const { AtomicPtr::new(null_mut()) }; 1 << 10];

/// The pointer only picks where to look; the text is always compared.
#[inline(always)]
fn slot(name: *const c_char) -> Option<&'static AtomicPtr<c_char>> {
    let address = Some(name.addr()).filter(|&address| address != 0)?;
    SLOTS.get(slot_of(address, SLOTS.len()))
}

#[inline(always)]
fn known(name: *const c_char) -> *const c_char {
    slot(name).map_or(null_mut(), |slot| slot.load(Acquire))
}

#[inline(always)]
pub fn has(name: Text<'_>) -> bool {
    let known = known(name.pointer());
    // SAFETY: both end in NUL, and a name that has a slot is not null.
    !known.is_null() && unsafe { libc::strcmp(known, name.pointer()) } == 0
}

#[inline]
pub fn has_counted(name: &[u8]) -> bool {
    let known = known(name.as_ptr().cast());
    // SAFETY: a slot's text ends in NUL, and is never freed.
    !known.is_null() && unsafe { CStr::from_ptr(known) }.to_bytes() == name
}

pub fn add(name: &[u8]) {
    if let Some(slot) = slot(name.as_ptr().cast()).filter(|slot| slot.load(Acquire).is_null()) {
        slot.store(keep(name).as_ptr().cast_mut(), Release);
    }
}
