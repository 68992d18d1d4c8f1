//! Counts the forked children that cannot reach the collector, as when they have no descriptor left.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_wire::pool::Header;

use crate::sys;

/// A count in memory that `fork` shares.
pub struct LostChildren(Option<&'static AtomicU32>);

impl LostChildren {
    pub fn new() -> Self {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
        let memory = sys::map(size_of::<AtomicU32>(), access, flags, -1);
        // SAFETY: zeros are a valid count, and the mapping is never removed.
        Self(memory.map(|memory| unsafe { memory.cast().as_ref() }))
    }

    pub fn count(&self) {
        self.0.inspect(|count| _ = count.fetch_add(1, Relaxed));
    }

    /// Whichever relative exits next passes the count on.
    pub fn leave_in(&self, header: &Header) {
        let count = self.0.map_or(0, |count| count.swap(0, Relaxed));
        header.lost_children.fetch_add(count, Relaxed);
    }
}
