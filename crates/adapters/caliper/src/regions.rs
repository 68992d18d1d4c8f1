//! The hot path: regions, phases and iterations go straight to the recorder.
//!
//! Their values are also kept in the `context` only at first, so that a `ConfigManager` that starts
//! inside `main` finds it open, and from the time that the program first asks for one.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use ergscope_adapter_freestanding::direct;

use crate::attribute::{Attribute, REGION};
use crate::context::{self, Recorded};
use crate::value::Text;
use crate::{announced, children, settings};

const KEPT_AT_FIRST: u32 = 4096;

static KEEPS: AtomicBool = AtomicBool::new(true);
static IS_DEMANDED: AtomicBool = AtomicBool::new(false);
static KEPT: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
fn keeps() -> bool {
    KEEPS.load(Relaxed)
}

/// Whether a begin or an end has any effect.
#[inline(always)]
pub fn are_heard() -> bool {
    keeps() || direct::is_measured()
}

/// Whether those that were kept at first may have ended unnoticed.
pub fn has_lapsed() -> bool {
    KEPT.load(Relaxed) > KEPT_AT_FIRST
}

/// Has them kept from now on.
pub fn demand() {
    IS_DEMANDED.store(true, Relaxed);
    KEEPS.store(true, Relaxed);
}

/// Takes the next region off the hot path.
pub fn notice_next() {
    KEEPS.store(true, Relaxed);
}

/// Counts one more, and says whether to keep it.
fn admits() -> bool {
    settings::initialize();
    children::region_begins();
    let is_last = !IS_DEMANDED.load(Relaxed) && KEPT.fetch_add(1, Relaxed) >= KEPT_AT_FIRST;
    if is_last {
        KEEPS.store(IS_DEMANDED.load(Relaxed), Relaxed);
    }
    !is_last
}

fn keep(attribute: &'static Attribute, name: &[u8], recorded: Recorded) {
    if admits() {
        context::push_hot(attribute, name.into(), recorded);
    }
}

#[inline(always)]
pub fn begin(name: Text<'_>) {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(name: Text<'_>) {
        begin_counted(name.bytes());
    }
    if keeps() {
        slowly(name);
    } else if direct::is_measured() {
        // SAFETY: a `Text` is null or ends in NUL.
        unsafe { direct::begin(name.pointer()) };
    }
}

#[inline(always)]
pub fn end(attribute: &Attribute, name: Text<'_>) {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(name: Text<'_>, attribute: &Attribute) {
        end_counted(attribute, name.bytes());
    }
    if keeps() {
        slowly(name, attribute);
    } else if direct::is_measured() {
        // SAFETY: a `Text` is null or ends in NUL.
        unsafe { direct::end(name.pointer()) };
    }
}

pub fn begin_counted(name: &[u8]) {
    if keeps() {
        keep(&REGION, name, Recorded::Region);
    }
    direct::begin_n(name);
}

pub fn end_counted(attribute: &Attribute, name: &[u8]) {
    direct::end_n(name);
    if keeps() {
        context::pop(attribute, |entry| *entry.value.spelling() == *name);
    }
}

/// Opens a phase, or a region of another such attribute.
#[inline(always)]
pub fn begin_as(attribute: &'static Attribute, name: Text<'_>) {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(name: Text<'_>, attribute: &'static Attribute) {
        begin_counted_as(attribute, name.bytes());
    }
    if keeps() {
        slowly(name, attribute);
    } else if direct::is_measured() {
        match announced::has(name) {
            // SAFETY: a `Text` is null or ends in NUL.
            true => unsafe { direct::begin(name.pointer()) },
            false => slowly(name, attribute),
        }
    }
}

pub fn begin_counted_as(attribute: &'static Attribute, name: &[u8]) {
    if keeps() {
        keep(attribute, name, Recorded::Region);
    }
    if direct::is_measured() {
        if !announced::has_counted(name) {
            context::announce(attribute, name);
            announced::add(name);
        }
        direct::begin_n(name);
    }
}

/// Opens a region for a C++ guard, which has no room for the name.
#[inline(always)]
pub fn begin_scope(name: Text<'_>) {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly(name: Text<'_>) {
        keep(&REGION, name.bytes(), Recorded::Scope);
        // SAFETY: a `Text` is null or ends in NUL.
        unsafe { direct::begin_scope(name.pointer()) };
    }
    if keeps() {
        slowly(name);
    } else if direct::is_measured() {
        // SAFETY: a `Text` is null or ends in NUL.
        unsafe { direct::begin_scope(name.pointer()) };
    }
}

#[inline(always)]
pub fn end_scope() {
    #[cold]
    #[inline(never)]
    extern "C" fn slowly() {
        direct::end_scope();
        context::pop(&REGION, |entry| matches!(entry.recorded, Recorded::Scope));
    }
    if keeps() {
        slowly();
    } else if direct::is_measured() {
        direct::end_scope();
    }
}

#[inline]
pub fn begin_iteration(attribute: &'static Attribute, number: i32) {
    if keeps() && admits() {
        context::push_hot(attribute, number.into(), Recorded::Nothing);
    }
    if direct::is_measured() {
        direct::metric(attribute.name(), number.into());
    }
}

#[inline]
pub fn end_iteration(attribute: &Attribute) {
    if keeps() {
        context::pop(attribute, |_| true);
    }
}
