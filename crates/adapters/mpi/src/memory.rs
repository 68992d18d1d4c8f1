//! Memory from libc, whose lack is an answer and not an abort.

use core::mem::MaybeUninit;
use core::ptr::NonNull;

// Not the program's own allocator, whose constructor may not have run when MPI is loaded.
unsafe extern "C" {
    safe fn __libc_calloc(count: usize, bytes: usize) -> *mut u8;
    fn __libc_free(room: *mut u8);
}

/// Zeroed room for `count` values, until [`release`].
pub fn zeroed<T>(count: usize) -> Option<NonNull<T>> {
    const { assert!(align_of::<T>() <= 16) };
    NonNull::new(__libc_calloc(count.max(1), size_of::<T>()).cast())
}

/// Moves `value` to the heap, until [`release`].
pub fn boxed<T>(value: T) -> Option<NonNull<T>> {
    // SAFETY: the room is fresh, and fits one value.
    zeroed(1).inspect(|room: &NonNull<T>| unsafe { room.write(value) })
}

/// # Safety
///
/// `room` came from this module, and is not used again.
pub unsafe fn release<T>(room: NonNull<T>) {
    // SAFETY: by this function's contract.
    unsafe { __libc_free(room.as_ptr().cast()) };
}

/// Room for the length of one call: on the stack if `WORDS` are enough.
pub struct Scratch<const WORDS: usize> {
    inline: [MaybeUninit<u64>; WORDS],
    heap: Option<NonNull<u8>>,
}

impl<const WORDS: usize> Scratch<WORDS> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            inline: [const { MaybeUninit::uninit() }; WORDS],
            heap: None,
        }
    }

    /// The room, which lasts while `self` stays where it is. Ask once.
    #[inline(always)]
    pub fn room(&mut self, bytes: usize) -> Option<NonNull<u8>> {
        if bytes <= size_of_val(&self.inline) {
            return Some(NonNull::from(&mut self.inline).cast());
        }
        self.heap = zeroed(bytes);
        self.heap
    }
}

impl<const WORDS: usize> Drop for Scratch<WORDS> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(heap) = self.heap {
            // SAFETY: it came from `zeroed`, and this is its owner's end.
            unsafe { release(heap) };
        }
    }
}
