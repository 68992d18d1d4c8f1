//! A vector on the C library's heap, since this crate has no allocator.

use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

pub struct List<T> {
    start: NonNull<T>,
    len: usize,
    capacity: usize,
}

/// `None` without memory.
pub fn leak<T>(value: T) -> Option<&'static mut T> {
    const { assert!(align_of::<T>() <= 16) };
    // SAFETY: the memory has the size and alignment of a `T`, and is written before it is read.
    unsafe {
        let mut place = NonNull::new(libc::malloc(size_of::<T>()))?.cast::<T>();
        place.write(value);
        Some(place.as_mut())
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self {
            start: NonNull::dangling(),
            len: 0,
            capacity: 0,
        }
    }
}

impl<T> List<T> {
    /// Returns false without memory.
    pub fn push(&mut self, value: T) -> bool {
        const { assert!(align_of::<T>() <= 16) };
        if self.len == self.capacity {
            let capacity = (2 * self.capacity).max(4);
            // SAFETY: the old memory is null or from `realloc`.
            let grown = unsafe { libc::realloc(self.memory(), capacity * size_of::<T>()) };
            let Some(grown) = NonNull::new(grown) else {
                return false;
            };
            (self.start, self.capacity) = (grown.cast(), capacity);
        }
        // SAFETY: the place is within the capacity, and holds nothing yet.
        unsafe { self.start.add(self.len).write(value) };
        self.len += 1;
        true
    }

    fn memory(&self) -> *mut libc::c_void {
        match self.capacity {
            0 => core::ptr::null_mut(),
            _ => self.start.as_ptr().cast(),
        }
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` values were written.
        unsafe { core::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the list owns them.
        unsafe { core::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        // SAFETY: the values are not used again, and the memory is null or from `realloc`.
        unsafe {
            core::ptr::drop_in_place::<[T]>(&mut **self);
            libc::free(self.memory());
        }
    }
}
