//! Reads through pointers that may be stale or half written, without faulting.

use core::cell::Cell;

use crate::layout::TYPE;

/// The smallest that any machine has.
const PAGE_BYTES: usize = 4096;

/// No name or line table is longer, so such a length is a stale one.
const MAX_BYTES: usize = 1 << 20;

/// An integer, for which any bits are valid.
pub trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for i32 {}
impl Plain for usize {}

/// Remembers the pages that could be read, so it must not outlast one sample.
pub struct Memory {
    readable: [Cell<usize>; 64],
}

/// The kernel copies a signal set in before it looks at what to do with it, so an unknown order
/// changes nothing and only tests the address. Unlike `process_vm_readv`, no sandbox forbids it.
fn is_readable(address: usize) -> bool {
    const NO_ORDER: libc::c_long = -1;
    const SET_BYTES: usize = 8;
    // SAFETY: the call always fails and writes nothing, and `errno` is this thread's.
    unsafe {
        let errno = libc::__errno_location();
        let saved = errno.read();
        let call = libc::SYS_rt_sigprocmask;
        libc::syscall(call, NO_ORDER, address, 0_usize, SET_BYTES);
        errno.replace(saved) == libc::EINVAL
    }
}

/// How many of the `most` bytes from `start` can be read.
pub fn readable_bytes(start: usize, most: usize) -> usize {
    let mut pages = (start - start % PAGE_BYTES..start + most).step_by(PAGE_BYTES);
    (pages.find(|&page| !is_readable(page))).map_or(most, |page| page.saturating_sub(start))
}

impl Memory {
    pub fn new() -> Self {
        Self {
            readable: [const { Cell::new(0) }; 64],
        }
    }

    /// An emulated kernel may check its arguments in another order.
    pub fn detects_faults(&self) -> bool {
        !is_readable(8)
    }

    fn has_page(&self, page: usize) -> bool {
        let Some(known) = self.readable.get(page % self.readable.len()) else {
            return false;
        };
        let readable = page != 0 && (known.get() == page || is_readable(page * PAGE_BYTES));
        if readable {
            known.set(page);
        }
        readable
    }

    pub fn bytes(&self, start: usize, len: usize) -> Option<&[u8]> {
        let end = start.checked_add(len).filter(|_| len <= MAX_BYTES)?;
        let mut pages = start / PAGE_BYTES..end.div_ceil(PAGE_BYTES);
        (start != 0 && pages.all(|page| self.has_page(page))).then(|| {
            // SAFETY: its pages can be read, and the interrupted thread, which holds the
            // objects, frees nothing meanwhile.
            unsafe { core::slice::from_raw_parts(start as *const u8, len) }
        })
    }

    pub fn field<T: Plain>(&self, base: usize, offset: usize) -> Option<T> {
        let bytes = self.bytes(base.checked_add(offset)?, size_of::<T>())?;
        // SAFETY: there are enough bytes, and any make a `T`.
        Some(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
    }

    /// `address`, if an object of exactly this type is there.
    pub fn object(&self, address: usize, of_type: usize) -> Option<usize> {
        (self.field::<usize>(address, TYPE)? == of_type).then_some(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_that_reaches_a_forbidden_page_gives_nothing() {
        // SAFETY: the mapping is new, and only this test uses it.
        let edge = unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let start = libc::mmap(
                core::ptr::null_mut(),
                2 * page,
                libc::PROT_READ,
                flags,
                -1,
                0,
            );
            libc::mprotect(start.byte_add(page), page, libc::PROT_NONE);
            start as usize + page
        };
        let memory = Memory::new();
        assert_eq!(memory.field::<usize>(edge - 8, 0), Some(0));
        assert_eq!([edge - 24, edge].map(|it| readable_bytes(it, 64)), [24, 0]);
        for address in [edge - 7, edge, 0, 24, usize::MAX - 3, 1 << 63] {
            assert_eq!(memory.field::<usize>(address, 0), None);
        }
    }
}
