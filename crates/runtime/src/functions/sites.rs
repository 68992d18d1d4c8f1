//! A lane's table of the places from which the enter hook is called.

use core::cell::Cell;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU64;

use crate::sys;

const SLOTS: usize = 1 << 15;

/// A fuller table is emptied, which keeps searches short.
const MOST_USED: usize = SLOTS * 3 / 8;

/// What becomes of the calls at a site.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Mode {
    /// The slot is empty.
    Unknown,
    Timed,
    Untimed,
    Hidden,
}

/// One place in the code; for untimed calls, under one caller's tally.
#[repr(C)]
pub struct Site {
    key: Cell<usize>,
    /// Its tally and that one's number, if `serial` is the open record's.
    pub tally: Cell<*const AtomicU64>,
    pub serial: Cell<u32>,
    /// The bytes from the hook's stack pointer to the return address, and 1 more unless the
    /// function is inlined here: only then may its caller have the same position.
    pub reach: Cell<u32>,
    pub name: Cell<u32>,
    pub number: Cell<u16>,
    /// Timed visits until the next probe.
    pub countdown: Cell<u8>,
    pub mode: Cell<Mode>,
}

const _: () = assert!(size_of::<Site>() == 32);

#[inline(always)]
fn key(place: usize, caller_tally: u32) -> usize {
    place ^ (caller_tally as usize) << 48
}

/// Where a search starts. Neighbours in the code stay neighbours, so that few pages are touched.
#[inline(always)]
fn home(place: usize, caller_tally: u32) -> usize {
    (place >> 4) + caller_tally as usize * 0x2c9
}

type Table = [Site; SLOTS];

/// Its table is mapped when it is first needed.
#[repr(C)]
pub struct Sites {
    table: Cell<Option<NonNull<Table>>>,
    used: Cell<usize>,
}

impl Sites {
    /// Returns whether there is a table.
    pub fn map(&self) -> bool {
        if self.table.get().is_none() {
            let _errno = sys::SavedErrno::new();
            let memory = sys::map_private(size_of::<Table>());
            self.table.set(memory.map(NonNull::cast));
        }
        self.table.get().is_some()
    }

    pub fn unmap(&self) {
        if let Some(table) = self.table.take() {
            // SAFETY: `map` made it with this size, and its lane has ended.
            unsafe { libc::munmap(table.as_ptr().cast(), size_of::<Table>()) };
        }
    }

    /// # Safety
    ///
    /// [`Sites::map`] must have succeeded.
    #[inline(always)]
    unsafe fn table(&self) -> &Table {
        // SAFETY: the caller promises that it is mapped, and zeros are a valid table.
        unsafe { self.table.get().unwrap_unchecked().as_ref() }
    }

    /// The site, or the empty slot where it belongs.
    ///
    /// # Safety
    ///
    /// [`Sites::map`] must have succeeded.
    #[inline(always)]
    pub unsafe fn slot(&self, place: usize, caller_tally: u32) -> &Site {
        let key = key(place, caller_tally);
        let mut index = home(place, caller_tally);
        loop {
            // SAFETY: by the caller's promise.
            #[allow(clippy::indexing_slicing, reason = "a remainder is in range")]
            let site = unsafe { &self.table()[index % SLOTS] };
            if site.key.get() == key || site.key.get() == 0 {
                return site;
            }
            index += 0x209;
        }
    }

    /// The site, if it lies where a search would start, as most do.
    ///
    /// # Safety
    ///
    /// [`Sites::map`] must have succeeded.
    #[inline(always)]
    pub unsafe fn at_home(&self, place: usize, caller_tally: u32) -> Option<&Site> {
        // SAFETY: by the caller's promise.
        let site = unsafe { self.table() }.get(home(place, caller_tally) % SLOTS)?;
        (site.key.get() == key(place, caller_tally)).then_some(site)
    }

    /// The site, whose mode is unknown if it is new. `None` without a table.
    pub fn claim(&self, place: usize, caller_tally: u32) -> Option<&Site> {
        self.table.get()?;
        // SAFETY: the table was just seen.
        let site = unsafe { self.slot(place, caller_tally) };
        if site.key.replace(key(place, caller_tally)) == 0 {
            self.used.set(self.used.get() + 1);
        }
        Some(site)
    }

    pub fn is_crowded(&self) -> bool {
        self.used.get() > MOST_USED
    }

    /// Forgets every site.
    pub fn clear(&self) {
        let Some(table) = self.table.get().filter(|_| self.used.replace(0) > 0) else {
            return;
        };
        let _errno = sys::SavedErrno::new();
        // SAFETY: the table is ours and made of cells, for which zeros are valid. The advice
        // zeroes it without touching its pages, but is refused for locked memory.
        unsafe {
            if libc::madvise(
                table.as_ptr().cast(),
                size_of::<Table>(),
                libc::MADV_DONTNEED,
            ) != 0
            {
                table.write_bytes(0, 1);
            }
        }
    }
}
