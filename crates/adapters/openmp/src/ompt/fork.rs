//! What the threads of one visit to a parallel region share.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::{AcqRel, Relaxed};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// Where a region is in the program.
#[derive(Clone, Copy)]
pub struct Place {
    /// The return address that the runtime gave, or 0.
    pub caller: usize,
    /// An address on the line of its directive.
    pub address: Option<usize>,
}

struct Shared {
    name: u32,
    place: Place,
    path: u32,
    /// When the region ended, or 0.
    joined_ticks: AtomicU64,
    holders: AtomicU32,
}

/// Each thread of the team gives it up once, with [`Fork::release`], and then uses it no more.
#[derive(Clone, Copy)]
pub struct Fork(NonNull<Shared>);

impl Fork {
    /// `path` is of the regions that are open around it.
    pub fn new(name: u32, place: Place, path: u32) -> Option<Self> {
        let shared = Shared {
            name,
            place,
            path,
            joined_ticks: AtomicU64::new(0),
            holders: AtomicU32::new(1),
        };
        crate::allocate(shared).map(Self)
    }

    pub fn into_word(self) -> u64 {
        self.0.as_ptr() as u64
    }

    /// # Safety
    ///
    /// `word` is 0, or from [`Self::into_word`] for a region that has not ended.
    pub unsafe fn from_word(word: u64) -> Option<Self> {
        NonNull::new(word as *mut Shared).map(Self)
    }

    fn shared(&self) -> &Shared {
        // SAFETY: it is only freed by the last holder's release.
        unsafe { self.0.as_ref() }
    }

    pub fn name(self) -> u32 {
        self.shared().name
    }

    pub fn place(self) -> Place {
        self.shared().place
    }

    pub fn path(self) -> u32 {
        self.shared().path
    }

    /// The primary thread counts the workers in; none can leave before it has joined them.
    pub fn share_with(self, workers: u32) {
        self.shared().holders.fetch_add(workers, Relaxed);
    }

    pub fn join(self, ticks: u64) {
        self.shared().joined_ticks.store(ticks, Relaxed);
    }

    pub fn joined_ticks(self) -> Option<u64> {
        Some(self.shared().joined_ticks.load(Relaxed)).filter(|&ticks| ticks != 0)
    }

    pub fn release(self) {
        if self.shared().holders.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: it came from `allocate`, and nobody else holds it.
            unsafe { libc::free(self.0.as_ptr().cast()) };
        }
    }
}
