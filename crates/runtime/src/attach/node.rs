//! A rank on another node than `ergscope run` starts that node's collector, and sees it out.

use core::ffi::c_int;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed};
use core::sync::atomic::{AtomicBool, AtomicI32};

use ergscope_wire::hello::{BINARY_VARIABLE, NODE_HELPER};
use ergscope_wire::launcher::Placement;
use ergscope_wire::pool::Header;

use crate::sys;

/// How long an exiting process waits for the collector to close the node's file.
const CLOSE_PATIENCE_NS: u64 = 5_000_000_000;

/// The collector's process id, or 0 if it is in another namespace.
pub static COLLECTOR: AtomicI32 = AtomicI32::new(0);

pub fn placement() -> Option<Placement> {
    Placement::find(sys::variable)
}

/// Starts a collector only on the first call, which comes before `main`: the program must never
/// learn of the child.
pub fn reach_collector<T>(connect: impl Fn() -> Option<T>) -> Option<T> {
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    let is_first = !HAS_TRIED.swap(true, Relaxed);
    connect().or_else(|| (is_first && !adopts_orphans() && start_collector()).then(&connect)?)
}

/// The collector would become such a process's child, and each could wait for the other.
pub fn adopts_orphans() -> bool {
    let mut is_subreaper: c_int = 0;
    // SAFETY: the kernel writes one integer.
    unsafe { libc::prctl(libc::PR_GET_CHILD_SUBREAPER, &raw mut is_subreaper, 0, 0, 0) };
    is_subreaper != 0 || sys::pid() == 1
}

/// Returns whether a collector may now be there.
fn start_collector() -> bool {
    let (Some(_), Some(binary)) = (placement(), sys::variable(BINARY_VARIABLE)) else {
        return false;
    };
    let Some(variables) = sys::Variables::without_preloads() else {
        return false;
    };
    let (mut child, arguments) = (0, [NODE_HELPER.as_ptr().cast_mut(), null_mut()]);
    let (path, none) = (binary.as_ptr().cast(), core::ptr::null());
    // SAFETY: a variable's value ends in NUL, and both lists in null.
    unsafe {
        let failure = libc::posix_spawn(
            &mut child,
            path,
            none,
            none.cast(),
            arguments.as_ptr(),
            variables.list().cast(),
        );
        // Signals are blocked. Where SIGCHLD is ignored this fails, but only once the child is gone.
        failure == 0
            && (libc::waitpid(child, null_mut(), 0) == child || sys::errno() == libc::ECHILD)
    }
}

/// At exit. A batch system kills what is left of a step once its last rank has ended.
pub fn await_release(header: &Header) {
    let _errno = sys::SavedErrno::new();
    let deadline = sys::boot_ns() + CLOSE_PATIENCE_NS;
    // SAFETY: signal 0 is never delivered. For the id 0 it finds this process itself.
    let is_alive = || unsafe { libc::kill(COLLECTOR.load(Relaxed), 0) } == 0;
    while header.holds_exit.load(Acquire) != 0 && sys::boot_ns() < deadline && is_alive() {
        sys::nap();
    }
}
