//! A stack that grows in libc's heap.

use core::ptr::null_mut;

pub struct Stack<T> {
    items: *mut T,
    len: usize,
    capacity: usize,
}

impl<T: Copy> Stack<T> {
    pub const EMPTY: Self = Self {
        items: null_mut(),
        len: 0,
        capacity: 0,
    };

    /// `None` without memory.
    pub fn push(&mut self, item: T) -> Option<()> {
        if self.len == self.capacity {
            let capacity = (2 * self.capacity).max(16);
            // SAFETY: the pointer is null or from `realloc`, and stays valid if this fails.
            let grown = unsafe { libc::realloc(self.items.cast(), capacity * size_of::<T>()) };
            (self.items, self.capacity) = ((!grown.is_null()).then_some(grown)?.cast(), capacity);
        }
        // SAFETY: the place is within the capacity.
        unsafe { self.items.add(self.len).write(item) };
        self.len += 1;
        Some(())
    }

    pub fn pop(&mut self) -> Option<T> {
        let top = self.downward().next()?;
        self.len -= 1;
        Some(top)
    }

    /// The items, from the top.
    pub fn downward(&self) -> impl Iterator<Item = T> {
        // SAFETY: every place below the length was written.
        let item = |index| unsafe { self.items.add(index).read() };
        (0..self.len).rev().map(item)
    }
}

impl<T> Drop for Stack<T> {
    fn drop(&mut self) {
        // SAFETY: the pointer is null or from `realloc`.
        unsafe { libc::free(self.items.cast()) };
    }
}
