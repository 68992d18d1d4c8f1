//! Symbols, libraries and variables of the measured process.

use core::ffi::{CStr, c_void};

use crate::name::narrow;

/// Runs a lookup, and leaves `errno` as it was and no error of ours for `dlerror`.
pub fn look_up<T>(lookup: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's, and `dlerror` has no preconditions.
    unsafe {
        let errno = libc::__errno_location().read();
        let found = lookup();
        libc::dlerror();
        libc::__errno_location().write(errno);
        found
    }
}

/// `dlsym`, for a pseudo-handle or a handle from `dlopen`.
#[allow(clippy::not_unsafe_ptr_arg_deref, reason = "a handle is only a token")]
pub fn symbol(library: *mut c_void, name: &CStr) -> *mut c_void {
    // SAFETY: callers pass a pseudo-handle or one from `dlopen`, and the name ends in NUL.
    unsafe { libc::dlsym(library, name.as_ptr()) }
}

/// A function of `library`, looked up without a trace.
///
/// # Safety
///
/// `F` is the type of a pointer to the function of that name.
pub unsafe fn find<F>(library: *mut c_void, name: &CStr) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    let address = look_up(|| symbol(library, name));
    // SAFETY: by this function's contract.
    (!address.is_null()).then(|| unsafe { core::mem::transmute_copy(&address) })
}

/// A handle of a library that is loaded already. It stays loaded until the handle is closed.
pub fn loaded(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name ends in NUL, and nothing new is loaded.
    let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    (!handle.is_null()).then_some(handle)
}

/// An environment variable's value; empty if it is not set.
pub fn variable(name: &CStr) -> &'static [u8] {
    // SAFETY: the name ends in NUL, and libc never frees a variable's text.
    unsafe { narrow(libc::getenv(name.as_ptr())) }
}
