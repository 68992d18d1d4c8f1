//! The layouts of GNU's C++ library that code compiled with Caliper's own headers expects.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use ergscope_adapter_freestanding::find;

/// Memory that the program's `operator delete` can free.
fn allocate<T>(len: usize) -> *mut T {
    type Allocate = unsafe extern "C" fn(usize) -> *mut c_void;
    // SAFETY: the symbol is `operator new`, and both it and `malloc` take any size.
    let memory = unsafe {
        let new = find::<Allocate>(libc::RTLD_DEFAULT, c"_Znwm");
        new.unwrap_or(libc::malloc)(len * size_of::<T>())
    };
    if memory.is_null() {
        std::alloc::handle_alloc_error(std::alloc::Layout::new::<T>());
    }
    memory.cast()
}

/// `std::string`. Its text is never in the object itself, so that it can be moved.
#[repr(C)]
pub struct StdString {
    text: *mut u8,
    len: usize,
    capacity: [usize; 2],
}

impl From<String> for StdString {
    fn from(text: String) -> Self {
        // The library assumes that a buffer is no smaller than the one in the object.
        let capacity = text.len().max(15);
        let copy = allocate::<u8>(capacity + 1);
        // SAFETY: the buffer has room for the text and a NUL.
        unsafe {
            copy.copy_from_nonoverlapping(text.as_ptr(), text.len());
            copy.add(text.len()).write(0);
        }
        Self {
            text: copy,
            len: text.len(),
            capacity: [capacity, 0],
        }
    }
}

/// `std::vector<std::string>`: its start, its end, and the end of its room.
#[repr(C)]
pub struct StdStrings([*mut StdString; 3]);

impl From<Vec<String>> for StdStrings {
    fn from(texts: Vec<String>) -> Self {
        let start = allocate::<StdString>(texts.len().max(1));
        let [end, limit] = [texts.len(), texts.len().max(1)].map(|len| start.wrapping_add(len));
        for (at, text) in texts.into_iter().enumerate() {
            // SAFETY: there is room for them all.
            unsafe { start.add(at).write(text.into()) };
        }
        Self([start, end, limit])
    }
}

/// What `std::shared_ptr` counts in. Inlined copies and assignments reach into it.
#[repr(C)]
struct Counted<T: 'static> {
    /// Two destructors, `_M_dispose` and `_M_destroy`.
    methods: &'static [unsafe extern "C" fn(*mut Self); 4],
    users: AtomicI32,
    watchers: AtomicI32,
    value: T,
}

impl<T> Counted<T> {
    const METHODS: &'static [unsafe extern "C" fn(*mut Self); 4] =
        &[Self::ignore, Self::ignore, Self::ignore, Self::destroy];

    unsafe extern "C" fn ignore(_: *mut Self) {}

    unsafe extern "C" fn destroy(this: *mut Self) {
        // SAFETY: it came from a box, and its last user calls this.
        drop(unsafe { Box::from_raw(this) });
    }
}

/// `std::shared_ptr`, to a type that only we look into.
#[repr(C)]
pub struct SharedPointer<T: 'static> {
    unused: MaybeUninit<usize>,
    counted: NonNull<Counted<T>>,
}

impl<T> SharedPointer<T> {
    pub fn new(value: T) -> Self {
        let counted = Box::new(Counted {
            methods: Counted::METHODS,
            users: 1.into(),
            watchers: 1.into(),
            value,
        });
        Self {
            unused: MaybeUninit::new(0),
            counted: Box::leak(counted).into(),
        }
    }

    fn counted(&self) -> &Counted<T> {
        // SAFETY: it lives for as long as it has a user.
        unsafe { self.counted.as_ref() }
    }

    pub fn get(&self) -> &T {
        &self.counted().value
    }
}

impl<T> Clone for SharedPointer<T> {
    fn clone(&self) -> Self {
        self.counted().users.fetch_add(1, Relaxed);
        Self { ..*self }
    }
}

impl<T> Drop for SharedPointer<T> {
    fn drop(&mut self) {
        if self.counted().users.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: this was its last user.
            unsafe { Counted::destroy(self.counted.as_ptr()) };
        }
    }
}
