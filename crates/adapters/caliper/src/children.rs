//! Counts the forked children whose regions reach no output, as when they end with `_exit`.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32};

use ergscope_adapter_freestanding::{direct, standalone};
use ergscope_caliper_config::TOOL;

use crate::{log, regions};

/// In memory that the first process shares with all that are forked from it.
static UNWRITTEN: AtomicPtr<AtomicU32> = AtomicPtr::new(null_mut());

static STATE: AtomicU8 = AtomicU8::new(PARENT);
const PARENT: u8 = 0;
const IDLE: u8 = 1;
const COUNTED: u8 = 2;
const WRITTEN: u8 = 3;

fn unwritten() -> Option<&'static AtomicU32> {
    // SAFETY: it is null or a mapping that stays.
    unsafe { UNWRITTEN.load(Acquire).as_ref() }
}

fn moves(from: u8, to: u8) -> bool {
    STATE.load(Relaxed) == from && STATE.swap(to, Relaxed) == from
}

pub fn watch() {
    extern "C" fn before_fork() {
        if unwritten().is_none() && direct::is_measured() {
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED);
            // SAFETY: the mapping is new.
            let page = unsafe { libc::mmap(null_mut(), 4, access, kind | libc::MAP_ANON, -1, 0) };
            if page != libc::MAP_FAILED {
                UNWRITTEN.store(page.cast(), Release);
            }
        }
    }
    extern "C" fn in_child() {
        STATE.store(IDLE, Relaxed);
        regions::notice_next();
    }
    // SAFETY: the library is never unloaded, so the handlers stay.
    unsafe { libc::pthread_atfork(Some(before_fork), None, Some(in_child)) };
}

pub fn region_begins() {
    if moves(IDLE, COUNTED) {
        unwritten().inspect(|count| _ = count.fetch_add(1, Relaxed));
    }
}

/// This process has asked for its outputs.
pub fn writes() {
    if moves(COUNTED, WRITTEN) {
        unwritten().inspect(|count| _ = count.fetch_sub(1, Relaxed));
    }
}

/// At the exit. Under `ergscope run` nothing is lost, as the run has all processes.
pub fn tell_of_lost() {
    let lost = unwritten().map_or(0, |count| count.load(Relaxed));
    if lost > 0 && STATE.load(Relaxed) == PARENT && standalone::is_own(TOOL) {
        log::warn(&format!(
            "no output has the regions of forked children ({lost}) that did not call exit before \
             their parent; `ergscope run` records them"
        ));
    }
}
