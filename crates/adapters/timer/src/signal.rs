//! The timers' signal, and the timers.
//!
//! glibc keeps signals 32 and 33 for itself: `sigaction` refuses them, and no mask or set that
//! it makes holds them. Its own handlers ignore a timer's, so the two uses cannot be confused.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};

use crate::{handler, sys};

/// With this one glibc has every thread change its user or group id.
pub const SAMPLE: c_int = 33;

/// With this one glibc cancels threads, and from 2.34 on it has no handler until it first does.
const REMINDER: c_int = 32;
const REMINDER_NS: u64 = 50_000_000;

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

static GLIBC_HANDLER: AtomicUsize = AtomicUsize::new(0);
static HAS_REMINDER_HANDLER: AtomicBool = AtomicBool::new(false);
/// One more than the id of the reminder's timer, or 0.
static WATCH: AtomicI32 = AtomicI32::new(0);

/// The kernel's `struct sigaction`.
#[derive(Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
extern "C" fn restore() {
    core::arch::naked_asm!("mov rax, {}", "syscall", const libc::SYS_rt_sigreturn)
}

fn handler_of(signal: c_int) -> Option<usize> {
    let mut action = Action::default();
    let arguments = [signal as usize, 0, &raw mut action as usize, 8];
    // SAFETY: the kernel writes one action.
    unsafe { sys::call(libc::SYS_rt_sigaction, arguments) }.map(|_| action.handler)
}

fn set_handler(signal: c_int, handler: Handler) -> Option<()> {
    // aarch64 returns from handlers through the vDSO.
    #[cfg(target_arch = "aarch64")]
    let (has_restorer, restorer) = (0, 0);
    #[cfg(target_arch = "x86_64")]
    let (has_restorer, restorer) = (0x0400_0000, restore as extern "C" fn() as usize);
    let action = Action {
        handler: handler as usize,
        flags: (libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK | has_restorer) as usize,
        restorer,
        mask: u64::MAX,
    };
    let arguments = [signal as usize, &raw const action as usize, 0, 8];
    // SAFETY: the kernel reads one action, whose functions are never unloaded.
    unsafe { sys::call(libc::SYS_rt_sigaction, arguments) }.map(|_| ())
}

/// Puts our handler in front of glibc's, which from 2.34 on comes with the first thread.
pub fn install() -> Option<()> {
    let present = handler_of(SAMPLE)?;
    if present == on_signal as Handler as usize {
        return Some(());
    }
    if present > libc::SIG_IGN {
        GLIBC_HANDLER.store(present, Release);
    }
    set_handler(SAMPLE, on_signal)
}

unsafe extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel gives valid pointers, and what was stored is a handler of this kind.
    unsafe {
        if (*info).si_code == libc::SI_TIMER {
            handler::sample(&*info, &*context.cast());
        } else if let glibc @ 1.. = GLIBC_HANDLER.load(Acquire) {
            core::mem::transmute::<usize, Handler>(glibc)(signal, info, context);
        }
    }
}

/// glibc also starts threads that we do not see, as for `SIGEV_THREAD` timers. So until its
/// handler is there, the first thread looks now and then whether it has replaced ours.
pub fn keep_watch(tid: u32) -> Option<()> {
    extern "C" fn on_reminder(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
        if install().is_some() && GLIBC_HANDLER.load(Relaxed) != 0 {
            end_watch();
        }
    }
    if GLIBC_HANDLER.load(Relaxed) != 0 {
        return None;
    }
    if handler_of(REMINDER)? <= libc::SIG_IGN {
        set_handler(REMINDER, on_reminder)?;
        HAS_REMINDER_HANDLER.store(true, Relaxed);
    }
    HAS_REMINDER_HANDLER.load(Relaxed).then_some(())?;
    let Timer(id) = Timer::start(REMINDER, tid, 0, REMINDER_NS, REMINDER_NS)?;
    WATCH.store(id + 1, Relaxed);
    Some(())
}

/// A forked child has none of its parent's timers.
pub fn forget_watch() {
    WATCH.store(0, Relaxed);
}

pub fn end_watch() {
    if let timer @ 1.. = WATCH.swap(0, Relaxed) {
        Timer(timer - 1).delete();
    }
}

/// What a `siginfo_t` holds for a timer.
#[repr(C)]
pub struct Expiry {
    _before: [c_int; 5],
    /// How many further periods had passed when the kernel noticed.
    pub overruns: c_int,
    pub value: usize,
}

impl Expiry {
    pub fn of(info: &libc::siginfo_t) -> &Self {
        // SAFETY: this is the start of the kernel's structure, and made of integers.
        unsafe { &*core::ptr::from_ref(info).cast() }
    }
}

/// The kernel's id of a timer on a thread's CPU time.
pub struct Timer(pub c_int);

impl Timer {
    /// `tid` must be the calling thread's. Each signal carries `value`.
    pub fn start(signal: c_int, tid: u32, value: usize, first_ns: u64, ns: u64) -> Option<Self> {
        // SAFETY: zeros are a valid `sigevent`.
        let mut event: libc::sigevent = unsafe { core::mem::zeroed() };
        event.sigev_value.sival_ptr = value as *mut c_void;
        (event.sigev_signo, event.sigev_notify) = (signal, libc::SIGEV_THREAD_ID);
        event.sigev_notify_thread_id = tid as c_int;
        let times = [ns, first_ns].map(|ns| [ns / 1_000_000_000, ns % 1_000_000_000]);
        let (clock, mut id) = (libc::CLOCK_THREAD_CPUTIME_ID as usize, 0);
        // SAFETY: the pointers are to live values, and `times` has the layout of an `itimerspec`.
        unsafe {
            let arguments = [clock, &raw const event as usize, &raw mut id as usize];
            sys::call(libc::SYS_timer_create, arguments)?;
            let arguments = [id as usize, 0, &raw const times as usize];
            sys::call(libc::SYS_timer_settime, arguments)?;
        }
        Some(Self(id))
    }

    pub fn delete(self) {
        // SAFETY: the call takes only an integer.
        unsafe { sys::call(libc::SYS_timer_delete, [self.0 as usize]) };
    }
}
