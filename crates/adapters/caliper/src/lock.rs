//! A lock that a forked child finds free.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// One flag guards the data of every [`Shared`], so `fork` has only it to wait for.
static IS_HELD: AtomicBool = AtomicBool::new(false);

/// The thread that holds it, which may take it again for other data.
static HOLDER: AtomicUsize = AtomicUsize::new(0);

/// Data of the whole process. It is held only briefly, and never while another process works.
pub struct Shared<T> {
    is_lent: AtomicBool,
    data: UnsafeCell<T>,
}

// SAFETY: `with` lends the data to one caller at a time.
unsafe impl<T: Send> Sync for Shared<T> {}

fn this_thread() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

extern "C" fn acquire() {
    while IS_HELD.swap(true, Acquire) {
        std::thread::yield_now();
    }
    HOLDER.store(this_thread(), Relaxed);
}

extern "C" fn release() {
    HOLDER.store(0, Relaxed);
    IS_HELD.store(false, Release);
}

pub fn hold_across_fork() {
    // SAFETY: the library is never unloaded, so the handlers stay.
    unsafe { libc::pthread_atfork(Some(acquire), Some(release), Some(release)) };
}

impl<T> Shared<T> {
    pub const fn new(data: T) -> Self {
        Self {
            is_lent: AtomicBool::new(false),
            data: UnsafeCell::new(data),
        }
    }

    /// Gives the default to a signal handler that interrupts its thread's own use of the data.
    pub fn with<R: Default>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let is_outermost = HOLDER.load(Relaxed) != this_thread();
        if is_outermost {
            acquire();
        }
        let mut result = R::default();
        if !self.is_lent.swap(true, Acquire) {
            // SAFETY: the flag was clear, so no other reference to the data exists.
            result = work(unsafe { &mut *self.data.get() });
            self.is_lent.store(false, Release);
        }
        if is_outermost {
            release();
        }
        result
    }
}
