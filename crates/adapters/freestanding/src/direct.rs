//! The recorder's own exports, for a library that is linked with it.
//!
//! Each is one jump, and returns at once in a process that is not measured.

use core::ffi::c_char;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

unsafe extern "C" {
    safe static ergscope_is_unmeasured: AtomicU8;
    fn ergscope_begin(name: *const c_char);
    fn ergscope_end(name: *const c_char);
    fn ergscope_begin_scope(name: *const c_char);
    safe fn ergscope_end_scope();
    fn ergscope_begin_n(name: *const u8, len: usize);
    fn ergscope_end_n(name: *const u8, len: usize);
    fn ergscope_define_n(name: *const u8, len: usize) -> u32;
    safe fn ergscope_enter(region: u32);
    safe fn ergscope_exit(region: u32);
    fn ergscope_metric_n(name: *const u8, len: usize, value: f64);
    fn ergscope_metadata_n(key: *const u8, key_len: usize, value: *const u8, value_len: usize);
}

/// Whether the process is measured, which it may come to be later. Before the recorder's
/// constructor has run, it is taken to be.
#[inline(always)]
pub fn is_measured() -> bool {
    ergscope_is_unmeasured.load(Relaxed) == 0
}

/// Opens a region.
///
/// # Safety
///
/// `name` is null or ends in NUL.
#[inline(always)]
pub unsafe fn begin(name: *const c_char) {
    // SAFETY: by this function's contract.
    unsafe { ergscope_begin(name) }
}

/// Closes a region, and any inside it.
///
/// # Safety
///
/// `name` is null or ends in NUL.
#[inline(always)]
pub unsafe fn end(name: *const c_char) {
    // SAFETY: by this function's contract.
    unsafe { ergscope_end(name) }
}

/// Opens a region that [`end_scope`] closes.
///
/// # Safety
///
/// `name` is null or ends in NUL.
#[inline(always)]
pub unsafe fn begin_scope(name: *const c_char) {
    // SAFETY: by this function's contract.
    unsafe { ergscope_begin_scope(name) }
}

/// Closes this thread's last region from [`begin_scope`].
#[inline(always)]
pub fn end_scope() {
    ergscope_end_scope();
}

/// [`begin`] for counted text.
#[inline(always)]
pub fn begin_n(name: &[u8]) {
    // SAFETY: the text has that length.
    unsafe { ergscope_begin_n(name.as_ptr(), name.len()) }
}

/// [`end`] for counted text.
#[inline(always)]
pub fn end_n(name: &[u8]) {
    // SAFETY: the text has that length.
    unsafe { ergscope_end_n(name.as_ptr(), name.len()) }
}

/// A region's handle, or 0 while the process is not measured.
#[inline(always)]
pub fn define(name: &[u8]) -> u32 {
    // SAFETY: the text has that length.
    unsafe { ergscope_define_n(name.as_ptr(), name.len()) }
}

/// Opens a region by its handle.
#[inline(always)]
pub fn enter(region: u32) {
    ergscope_enter(region);
}

/// Closes a region by its handle, and any inside it.
#[inline(always)]
pub fn exit(region: u32) {
    ergscope_exit(region);
}

/// Records a value.
#[inline(always)]
pub fn metric(name: &[u8], value: f64) {
    // SAFETY: the text has that length.
    unsafe { ergscope_metric_n(name.as_ptr(), name.len(), value) }
}

/// Describes the run.
#[inline(always)]
pub fn metadata(key: &[u8], value: &[u8]) {
    // SAFETY: the texts have those lengths.
    unsafe { ergscope_metadata_n(key.as_ptr(), key.len(), value.as_ptr(), value.len()) }
}
