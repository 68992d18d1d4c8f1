//! Claims blocks from the pool: reusing, growing, waiting, and giving up.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

use ergscope_wire::block::{Block, State};
use ergscope_wire::pool::{ALIGNMENT, Size};

use crate::session::Session;
use crate::sys;

/// How long a writer waits for a collector that gives nothing back.
const PATIENCE_NS: u64 = 1_000_000_000;

/// A longer nap means that this process was stopped too, which is not the collector's fault.
const LONGEST_NAP_NS: u64 = 20_000_000;

/// `MADV_POPULATE_WRITE`, since Linux 5.14.
const POPULATE: libc::c_int = 23;

impl Session {
    /// A claimed block of one of `sizes`, in order of preference; `None` means "drop the event".
    pub fn claim(&'static self, sizes: &[Size]) -> Option<Block<'static>> {
        let header = self.pool.header();
        let progress = || u64::from(header.freed.load(Acquire)) + 1;
        let closed = || header.closed.load(Relaxed) != 0;
        let mut seen = progress();
        if self.stalled_at.load(Relaxed) == seen || closed() {
            return None;
        }
        let _errno = sys::SavedErrno::new();
        let mut fruitless_ns = 0;
        loop {
            let block = sizes
                .iter()
                .find_map(|&size| self.reuse(size).or_else(|| self.grow(size)));
            if block.is_some() || closed() {
                return block;
            }
            if fruitless_ns >= PATIENCE_NS {
                self.stalled_at.store(seen, Relaxed);
                return None;
            }
            let before = sys::boot_ns();
            sys::nap();
            let waited_ns = sys::boot_ns() - before;
            header.waited_ns.fetch_add(waited_ns, Relaxed);
            fruitless_ns += waited_ns.min(LONGEST_NAP_NS);
            if progress() != seen {
                (seen, fruitless_ns) = (progress(), 0);
            }
        }
    }

    /// The lowest free block, which keeps the pages in use few and warm.
    fn reuse(&'static self, size: Size) -> Option<Block<'static>> {
        let born = self.born.get(size as usize)?.load(Relaxed) as usize;
        let index = (self.pool.states(size).iter().take(born)).position(State::claim)?;
        self.pool.block(size, index)
    }

    fn grow(&'static self, size: Size) -> Option<Block<'static>> {
        let lanes = self.live_lanes.load(Relaxed);
        // One busy thread gets 8 MiB: about 10 ms, or twice the collector's longest sleep.
        let allowed = match size {
            Size::Small => 256 + 2 * lanes,
            Size::Large => 48 + 16 * lanes,
        };
        let allowed = allowed.min(self.pool.layout().blocks(size)) as u32;
        let index = (self.born.get(size as usize)?)
            .fetch_update(Relaxed, Relaxed, |born| (born < allowed).then(|| born + 1))
            .ok()?;
        (self.pool.header().born.get(size as usize)?).fetch_max(index + 1, Relaxed);
        let offset = self.pool.layout().blocks_at(size) + index as usize * size.bytes();
        let pages = NonNull::new(
            self.pool
                .base()
                .as_ptr()
                .wrapping_add(offset / ALIGNMENT * ALIGNMENT),
        )?;
        let bytes = size.bytes().max(ALIGNMENT);
        // Asking for the memory now turns a shortage into an error, not a SIGBUS on writing.
        let backed = sys::unlock(pages, bytes)
            && (sys::advise(pages, bytes, POPULATE) || sys::errno() == libc::EINVAL);
        backed.then(|| self.pool.block(size, index as usize))?
    }
}
