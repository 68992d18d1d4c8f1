//! Manners for code that runs inside someone else's process.

use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, ptr};

use crate::Recorder;

/// Set after a panic, and in a forked child: it inherits our locks but not the threads that
/// hold them, and neither vendor lets it use the GPU.
static RETIRED: AtomicBool = AtomicBool::new(false);

/// Set in a forked child, until it has been seen to ask for GPU work all the same.
static OWES_WARNING: AtomicBool = AtomicBool::new(false);

/// Silences panics, which only touches this library's own copy of `std`, and watches for `fork`.
pub(crate) fn move_in() {
    extern "C" fn in_child() {
        RETIRED.store(true, Relaxed);
        OWES_WARNING.store(true, Relaxed);
    }
    panic::set_hook(Box::new(|_| {}));
    // SAFETY: the handler is async-signal-safe, and glibc forgets it if we are unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// Runs `work` for a C caller: `errno` is kept and no panic escapes.
///
/// Does nothing in a forked child or after a panic.
#[inline]
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    if RETIRED.load(Relaxed) {
        return None;
    }
    shielded(work)
}

/// [`guarded`] for one of the program's calls. In a forked child, the first for which `has_work`
/// holds gets a warning; that test must take no lock.
#[inline]
pub fn guarded_call<T>(has_work: impl FnOnce() -> bool, work: impl FnOnce() -> T) -> Option<T> {
    if RETIRED.load(Relaxed) {
        warn_in_child(has_work);
        return None;
    }
    shielded(work)
}

#[cold]
fn warn_in_child(has_work: impl FnOnce() -> bool) {
    shielded(|| {
        (OWES_WARNING.load(Relaxed) && has_work() && OWES_WARNING.swap(false, Relaxed))
            .then(Recorder::find)??
            .not_measured(
                "the GPU work of a forked child was not recorded, as its parent had started the \
                 GPU; fork before the first GPU call, or start workers by exec (in Python, spawn)",
            );
        Some(())
    });
}

#[inline]
fn shielded<T>(work: impl FnOnce() -> T) -> Option<T> {
    // SAFETY: the location is valid for as long as this thread lives.
    let errno = unsafe { libc::__errno_location() };
    // SAFETY: as above.
    let saved = unsafe { errno.read() };
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    if result.is_err() {
        retire();
    }
    // SAFETY: as above.
    unsafe { errno.write(saved) };
    result.ok()
}

#[cold]
fn retire() {
    RETIRED.store(true, Relaxed);
    if let Some(recorder) = Recorder::find() {
        recorder.not_measured("GPU tracing stopped on an error inside ergscope; please report it");
    }
}

/// Locks `mutex`. Poison needs no care, because a panic retires the adapter.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` with signals blocked, so that threads started in it never get the program's.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let _blocked = BlockedSignals::but(&[]);
    work()
}

/// Keeps signals pending until it is dropped, on the same thread.
pub(crate) struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    pub fn but(spared: &[libc::c_int]) -> Self {
        let (mut blocked, mut before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: both sets are live, and all zeros is a valid set.
        unsafe {
            libc::sigfillset(blocked.as_mut_ptr());
            for &signal in spared {
                libc::sigdelset(blocked.as_mut_ptr(), signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
            Self(before.assume_init())
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set came from `pthread_sigmask`.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// `CLOCK_BOOTTIME`, the clock of GPU records and sensors.
pub fn boot_ns() -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is live.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Seconds since this process started.
pub fn process_age_s() -> Option<f64> {
    let stat = fs::read("/proc/self/stat").ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The command's name, in parentheses, may hold anything. The start is the 20th field after it.
    let ticks: u64 = stat
        .rsplit_once(')')?
        .1
        .split_whitespace()
        .nth(19)?
        .parse()
        .ok()?;
    // SAFETY: `sysconf` has no preconditions.
    let ticks_per_s = unsafe { libc::sysconf(libc::_SC_CLK_TCK) };
    Some(boot_ns() as f64 / 1e9 - ticks as f64 / ticks_per_s as f64)
}
