//! The addresses of functions that are filtered out, whose hooks need do nothing.
//!
//! It is only a cache: of two functions with one slot, the other takes a longer way.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

const SLOTS: usize = 1 << 14;

static FUNCTIONS: [AtomicUsize; SLOTS] = [const { AtomicUsize::new(0) }; SLOTS];

/// Spares a program without a filter the pages of the table.
static IS_USED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
#[allow(clippy::indexing_slicing, reason = "a remainder is in range")]
fn slot(function: usize) -> &'static AtomicUsize {
    &FUNCTIONS[(function >> 4) % SLOTS]
}

#[inline(always)]
pub fn has(function: usize) -> bool {
    slot(function).load(Relaxed) == function
}

pub fn add(function: usize) {
    if !has(function) {
        IS_USED.store(true, Relaxed);
        slot(function).store(function, Relaxed);
    }
}

pub fn clear() {
    if IS_USED.load(Relaxed) {
        FUNCTIONS.iter().for_each(|slot| slot.store(0, Relaxed));
    }
}
