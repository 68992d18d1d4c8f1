//! Gives each thread its lane, and a further one to a signal handler that interrupts it.

use core::ffi::c_void;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, compiler_fence};

use crate::hint::rarely;
use crate::lane::Lane;
use crate::session::{self, Session};
use crate::sys;

// Initial-exec storage, which stable Rust cannot declare. Unlike `__tls_get_addr`
// it never calls `malloc`, so it is safe in a signal handler.
core::arch::global_asm!(
    ".pushsection .tbss,\"awT\",%nobits",
    ".p2align 3",
    ".globl ergscope_lane",
    ".hidden ergscope_lane",
    "ergscope_lane: .zero {}",
    ".popsection",
    const size_of::<Local>(),
);

/// What `ergscope_lane` holds.
#[repr(C)]
struct Local {
    /// An `ifunc` resolver can call a hook before this library is relocated. The variable then
    /// seems to lie at the thread pointer, and this puts the lane on a word that glibc leaves 0.
    _padding: [AtomicUsize; if cfg!(target_arch = "x86_64") { 7 } else { 1 }],
    first_lane: AtomicPtr<Lane>,
    is_creating: AtomicBool,
}

#[inline(always)]
fn first_lane() -> &'static AtomicPtr<Lane> {
    &local().first_lane
}

/// Only for the calling thread to use.
#[inline(always)]
fn local() -> &'static Local {
    let slot: *const Local;
    // SAFETY: these are the ABI's sequences for the address of an initial-exec
    // variable, which is aligned, starts as zeros and lasts as long as its thread.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!(
            "mov {0}, qword ptr fs:[0]",
            "add {0}, qword ptr [rip + ergscope_lane@GOTTPOFF]",
            out(reg) slot,
            options(nostack, pure, readonly),
        );
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!(
            "mrs {0}, tpidr_el0",
            "adrp {1}, :gottprel:ergscope_lane",
            "ldr {1}, [{1}, #:gottprel_lo12:ergscope_lane]",
            "add {0}, {0}, {1}",
            out(reg) slot,
            out(reg) _,
            options(nostack, pure, readonly),
        );
        &*slot
    }
}

#[inline(always)]
fn lane_in(slot: &AtomicPtr<Lane>) -> Option<&'static Lane> {
    // SAFETY: a slot holds null or a lane that stays mapped until its thread clears the slot.
    unsafe { slot.load(Relaxed).as_ref() }
}

/// The thread's first lane, which may be busy.
#[inline(always)]
pub fn own_lane() -> Option<&'static Lane> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it reads what `local` leads to, by the ABI's shorter sequence; and see `lane_in`.
    unsafe {
        let lane: *const Lane;
        core::arch::asm!(
            "mov {0}, qword ptr [rip + ergscope_lane@GOTTPOFF]",
            "mov {0}, qword ptr fs:[{0} + {1}]",
            out(reg) lane,
            const core::mem::offset_of!(Local, first_lane),
            options(nostack, pure, readonly, preserves_flags),
        );
        lane.as_ref()
    }
    #[cfg(not(target_arch = "x86_64"))]
    lane_in(first_lane())
}

/// Less than the kernel puts on the stack for a signal handler, and more than the
/// recorder's frames above [`with_lane`].
const FRAME_SLACK: usize = 512;

const MOST_INTERRUPTED_HOOKS: usize = 3;

#[inline(always)]
fn is_busy(lane: &Lane) -> bool {
    lane.busy_at.load(Relaxed) != 0
}

#[inline(always)]
fn while_busy<T>(lane: &Lane, stack: usize, work: impl FnOnce(&Lane) -> T) -> T {
    lane.busy_at.store(stack, Relaxed);
    compiler_fence(SeqCst);
    let result = work(lane);
    compiler_fence(SeqCst);
    lane.busy_at.store(0, Relaxed);
    result
}

/// Tries `work` on the thread's own lane, if it has one and was not interrupted in it.
#[inline(always)]
pub fn quickly(work: impl FnOnce(&Lane) -> bool) -> bool {
    own_lane().is_some_and(|lane| quickly_on(lane, work))
}

/// As [`quickly`], with what [`own_lane`] gave.
#[inline(always)]
pub fn quickly_on(lane: &Lane, work: impl FnOnce(&Lane) -> bool) -> bool {
    !rarely(is_busy(lane)) && while_busy(lane, sys::stack_pointer(), work)
}

/// Runs `work` on a lane that is ready for it. `None` when the process is not measured.
pub fn with_lane<T>(work: impl FnOnce(&Lane, &'static Session) -> T) -> Option<T> {
    with_free_lane(usize::MAX, |lane, session| {
        lane.end_untimed();
        work(lane, session)
    })
}

/// As [`with_lane`], for a function's hook. The recorder may have called that function itself,
/// if the program has its own `mmap` or `memcmp`, and the two must not call each other for ever.
pub fn with_lane_for_hook(work: impl FnOnce(&Lane, &'static Session)) {
    if !local().is_creating.load(Relaxed) {
        with_free_lane(MOST_INTERRUPTED_HOOKS, work);
    }
}

/// Gives this thread's innermost region its counts, before a pause or the process's end.
pub fn record_counts(session: &Session) {
    if !session.process.orders.counters().is_empty() && lane_in(first_lane()).is_some() {
        with_lane(|lane, session| lane.append_counts(session, session.process.now()));
    }
}

fn with_free_lane<T>(
    mut most_busy: usize,
    work: impl FnOnce(&Lane, &'static Session) -> T,
) -> Option<T> {
    let session = session::current()?;
    let stack = sys::stack_pointer() + FRAME_SLACK;
    let mut slot = first_lane();
    let lane = loop {
        match lane_in(slot) {
            Some(lane) if is_busy(lane) && !reclaim(lane, stack, session) => {
                most_busy = most_busy.checked_sub(1)?;
                slot = &lane.nested;
            }
            Some(lane) => break lane,
            None => create(slot, session)?,
        }
    };
    Some(while_busy(lane, stack, |lane| {
        if !lane.is_current() {
            lane.abandon_untimed();
            lane.disown_stack();
            lane.join(session);
        }
        work(lane, session)
    }))
}

/// Frees a busy lane if the call that held it is gone, as after a `siglongjmp` out of a
/// handler. What interrupts a call runs deeper on its stack, or on the signal stack.
#[cold]
fn reclaim(lane: &Lane, stack: usize, session: &Session) -> bool {
    let _errno = sys::SavedErrno::new();
    if stack < lane.busy_at.load(Relaxed) || sys::is_on_signal_stack() {
        return false;
    }
    let _signals = sys::BlockedSignals::new();
    end_lanes(&lane.nested);
    if lane.is_current() {
        lane.recover(session);
    }
    lane.busy_at.store(0, Relaxed);
    true
}

#[cold]
fn create(slot: &AtomicPtr<Lane>, session: &'static Session) -> Option<()> {
    let _errno = sys::SavedErrno::new();
    let _signals = sys::BlockedSignals::new();
    // A signal handler may have got here first.
    if lane_in(slot).is_some() {
        return Some(());
    }
    let was_creating = local().is_creating.swap(true, Relaxed);
    let made = make_lane(slot, session);
    local().is_creating.store(was_creating, Relaxed);
    made
}

fn make_lane(slot: &AtomicPtr<Lane>, session: &'static Session) -> Option<()> {
    let Some(memory) = sys::map_private(size_of::<Lane>()) else {
        session.count_dropped(1);
        return None;
    };
    // SAFETY: zeros are valid for each field that is read before `join` sets it.
    let lane: &Lane = unsafe { memory.cast().as_ref() };
    lane.is_nested.set(!core::ptr::eq(slot, first_lane()));
    lane.join(session);
    slot.store(memory.as_ptr().cast(), Relaxed);
    call_at_thread_exit(session);
    Some(())
}

fn call_at_thread_exit(session: &Session) {
    // SAFETY: the key was created, and any value but null arms its destructor.
    unsafe { libc::pthread_setspecific(session.process.thread_key, core::ptr::dangling()) };
}

/// The destructor of the process's thread key.
pub extern "C" fn on_thread_exit(_: *mut c_void) {
    let _errno = sys::SavedErrno::new();
    // The program's own destructors may still end regions; libc makes four rounds.
    if let Some(lane) = lane_in(first_lane())
        && let Some(session) = lane.session.get().filter(|_| lane.is_current())
        && lane.depth.get() > 0
        && lane.reprieves.replace(lane.reprieves.get() + 1) < 2
    {
        return call_at_thread_exit(session);
    }
    // The program's own instrumented `munmap` would otherwise start a lane anew.
    let _signals = sys::BlockedSignals::new();
    local().is_creating.store(true, Relaxed);
    end_lanes(first_lane());
    local().is_creating.store(false, Relaxed);
}

/// Ends the lane in `slot` and those nested in it. No call may still be using them.
fn end_lanes(slot: &AtomicPtr<Lane>) {
    let mut next = slot.swap(null_mut(), Relaxed);
    // SAFETY: the pointer came from a slot, and nothing else leads to the lane any more.
    while let Some(lane) = unsafe { next.as_ref() } {
        lane.end();
        lane.counters.close();
        lane.calls.release();
        let ended = core::mem::replace(&mut next, lane.nested.load(Relaxed));
        // SAFETY: `create` mapped it with this size, and this was its last use.
        unsafe { libc::munmap(ended.cast(), size_of::<Lane>()) };
    }
}
