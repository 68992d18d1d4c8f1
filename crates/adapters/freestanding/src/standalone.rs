//! Measuring without `ergscope run`, and having a tool's outputs written.
//!
//! `tool` names a row of the binary's table of tools, and only that row reads the `request`. Like
//! [`direct`](crate::direct), this is for libraries that are linked with the recorder.

use core::ffi::c_char;

use ergscope_wire::adapter::Text;
pub use ergscope_wire::standalone::{Scope, Window};

unsafe extern "C" {
    fn ergscope_tool_start(tool: Text<'_>, request: Text<'_>, argv: *const *const c_char) -> bool;
    safe fn ergscope_tool_deliver(
        tool: Text<'_>,
        request: Text<'_>,
        scope: Scope,
        window: Window,
    ) -> bool;
    safe fn ergscope_tool_at_exit(tool: Text<'_>, request: Option<&Text<'_>>, scope: Scope);
    safe fn ergscope_tool_is_own(tool: Text<'_>) -> bool;
    safe fn ergscope_tool_on_start(hook: extern "C" fn());
}

/// Has the program measured from its start, by executing it again as `ergscope run` would have.
/// In a library that `dlopen` loads, it acts as [`start`].
///
/// # Safety
///
/// It is called from a constructor, with the `argv` which that was given.
#[inline]
pub unsafe fn launch(tool: &str, request: &[u8], argv: *const *const c_char) -> bool {
    // SAFETY: by this function's contract.
    unsafe { ergscope_tool_start(Text::new(tool.as_bytes()), Text::new(request), argv) }
}

/// Has the process measured from now on. Returns whether it is, and the tool's plan agrees.
#[inline]
pub fn start(tool: &str, request: &[u8]) -> bool {
    // SAFETY: without arguments there is nothing to read.
    unsafe { launch(tool, request, core::ptr::null()) }
}

/// Whether it was this tool that had the process measured, and not `ergscope run` or another.
#[inline]
pub fn is_own(tool: &str) -> bool {
    ergscope_tool_is_own(Text::new(tool.as_bytes()))
}

/// Has the tool write what was recorded so far, and waits for that.
#[inline]
pub fn deliver(tool: &str, request: &[u8], scope: Scope, window: Window) -> bool {
    ergscope_tool_deliver(
        Text::new(tool.as_bytes()),
        Text::new(request),
        scope,
        window,
    )
}

/// Has the tool write when this process exits, in place of what it has ordered before.
#[inline]
pub fn at_exit(tool: &str, request: &[u8], scope: Scope) {
    ergscope_tool_at_exit(Text::new(tool.as_bytes()), Some(&Text::new(request)), scope);
}

/// Takes back an [`at_exit`].
#[inline]
pub fn cancel_at_exit(tool: &str) {
    ergscope_tool_at_exit(Text::new(tool.as_bytes()), None, Scope::Process);
}

/// Has `hook` called if measuring starts in mid-run, to record what was told before.
#[inline]
pub fn on_start(hook: extern "C" fn()) {
    ergscope_tool_on_start(hook);
}

/// The clock of a [`Window`].
pub fn now_ns() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
