//! Gives a thread its timer, and a stack for the handler, since its own may be nearly full.

use core::ffi::c_void;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, AtomicUsize};

use crate::process::Process;
use crate::signal::{self, Timer};
use crate::sys;

/// The most threads of a process that have timers at once.
const MAX_THREADS: usize = 8192;

/// The program's own `SA_ONSTACK` handlers run on it too, unless it brings another.
const SIGNAL_STACK_BYTES: usize = 256 << 10;
const GUARD_BYTES: usize = 64 << 10;

/// A smaller signal stack may not hold our handler on top of the program's.
const SMALLEST_SIGNAL_STACK: usize = 16 << 10;

/// More than libc's and a sanitizer's frames above a thread's start routine.
const ENTRY_FRAMES_BYTES: usize = 4 << 10;

/// Entries are reused and never freed, so a late signal always finds one.
pub struct Thread {
    is_taken: AtomicBool,
    pub tid: AtomicU32,
    /// One more than the timer's id, or 0.
    timer: AtomicI32,
    /// The ticks before which it takes no sample, and the time that its next one also stands for.
    pub rests_until: AtomicU64,
    pub owed_ns: AtomicU64,
    /// What the first expiry after its last sample stood for.
    pub first_due_ns: AtomicU64,
    /// From its creator: what to run, and the size of its stack.
    pub routine: AtomicUsize,
    pub argument: AtomicUsize,
    pub stack_bytes: AtomicUsize,
    stack_top: AtomicUsize,
    /// Kept for the entry's next thread.
    signal_stack: AtomicUsize,
}

// SAFETY: zeros are valid for atomics.
static THREADS: [Thread; MAX_THREADS] = unsafe { core::mem::zeroed() };

pub fn time_main(process: &Process) {
    // The kernel keeps other mappings further away than this, however large the limit.
    const MAX_STACK_BYTES: usize = 1 << 30;
    let Some(thread) = Thread::claim(process).filter(|_| sys::tid() == sys::pid()) else {
        return;
    };
    let bytes = sys::soft_limit(libc::RLIMIT_STACK).min(MAX_STACK_BYTES);
    thread.stack_bytes.store(bytes, Relaxed);
    // SAFETY: the call only reads the auxiliary vector.
    let above_first_frame = unsafe { libc::getauxval(libc::AT_RANDOM) };
    thread.begin(process, above_first_frame as usize);
    thread.keep_watch();
}

/// A forked child keeps its signal stack and loses its timers.
pub fn time_forked(process: &Process) {
    signal::forget_watch();
    if let Some(thread) = Thread::current(process)
        && thread.timer.swap(0, Relaxed) != 0
    {
        thread.start_timer(process);
        thread.keep_watch();
    }
}

/// The destructor of the process's thread key.
pub unsafe extern "C" fn on_exit(thread: *mut c_void) {
    // SAFETY: the key only ever holds an entry.
    let thread: &Thread = unsafe { &*thread.cast() };
    thread.stop_timer();
    // A thread that ends in a handler is still on it.
    if thread.has_our_signal_stack() && set_signal_stack(0, libc::SS_DISABLE).is_none() {
        thread.signal_stack.store(0, Relaxed);
    }
    thread.release();
}

impl Thread {
    pub fn claim(process: &Process) -> Option<&'static Self> {
        let is_free = |it: &&Self| !it.is_taken.load(Relaxed) && !it.is_taken.swap(true, Acquire);
        THREADS.iter().find(is_free).or_else(|| {
            process.arena.header().untimed.fetch_add(1, Relaxed);
            None
        })
    }

    pub fn release(&self) {
        self.is_taken.store(false, Release);
    }

    /// The entry whose timer sends `value`.
    pub fn at(value: usize) -> Option<&'static Self> {
        THREADS.get(value.wrapping_sub(THREADS.as_ptr() as usize) / size_of::<Self>())
    }

    pub fn current(process: &Process) -> Option<&'static Self> {
        // SAFETY: the key was created.
        Self::at(unsafe { libc::pthread_getspecific(process.thread_key) } as usize)
    }

    /// Where the thread's own stack lies.
    pub fn stack(&self) -> Range<usize> {
        let top = self.stack_top.load(Relaxed);
        top.saturating_sub(self.stack_bytes.load(Relaxed))..top
    }

    /// In a new thread, before its start routine.
    #[inline(never)]
    pub fn enter(&'static self, process: &Process) {
        let local = 0_u8;
        let here = core::hint::black_box(&raw const local) as usize;
        // glibc puts the thread's descriptor at the top of the memory that holds its stack.
        // SAFETY: the call cannot fail.
        let descriptor = (unsafe { libc::pthread_self() } as usize).max(here);
        let top = descriptor.min(here + ENTRY_FRAMES_BYTES);
        // Thread-local storage lies between the two, and counts toward the size.
        let bytes = self.stack_bytes.load(Relaxed);
        let bytes = bytes.saturating_sub(descriptor - top + ENTRY_FRAMES_BYTES);
        self.stack_bytes.store(bytes, Relaxed);
        self.begin(process, top);
    }

    fn begin(&'static self, process: &Process, stack_top: usize) {
        self.stack_top.store(stack_top, Relaxed);
        // SAFETY: the key was created, and the entry is never freed.
        unsafe { libc::pthread_setspecific(process.thread_key, core::ptr::from_ref(self).cast()) };
        match self.provide_signal_stack() {
            Some(()) => self.start_timer(process),
            None => _ = process.arena.header().untimed.fetch_add(1, Relaxed),
        }
    }

    fn provide_signal_stack(&self) -> Option<()> {
        let present = signal_stack()?;
        if present.ss_flags & libc::SS_DISABLE == 0 {
            return (present.ss_size >= SMALLEST_SIGNAL_STACK).then_some(());
        }
        if self.signal_stack.load(Relaxed) == 0 {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
            let start = sys::map(GUARD_BYTES + SIGNAL_STACK_BYTES, flags, usize::MAX)?;
            let start = start.as_ptr() as usize;
            let nothing = libc::PROT_NONE as usize;
            // SAFETY: the guard is the start of the mapping just made.
            unsafe { sys::call(libc::SYS_mprotect, [start, GUARD_BYTES, nothing]) };
            self.signal_stack.store(start + GUARD_BYTES, Relaxed);
        }
        set_signal_stack(self.signal_stack.load(Relaxed), 0)
    }

    fn start_timer(&self, process: &Process) {
        let tid = sys::tid();
        self.tid.store(tid, Relaxed);
        self.rests_until.store(0, Relaxed);
        self.owed_ns.store(0, Relaxed);
        // A random start gives threads that live for less than a period their fair chance.
        let random = process.now().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16;
        let (ns, value) = (process.period_ns, core::ptr::from_ref(self) as usize);
        match Timer::start(signal::SAMPLE, tid, value, 1 + random % ns.max(1), ns) {
            Some(Timer(id)) => self.timer.store(id + 1, Relaxed),
            None => _ = process.arena.header().untimed.fetch_add(1, Relaxed),
        }
    }

    fn keep_watch(&self) {
        if self.timer.load(Relaxed) != 0 {
            signal::keep_watch(self.tid.load(Relaxed));
        }
    }

    /// Whether it had one. In a child of a bare `clone`, the id is not ours.
    fn stop_timer(&self) -> bool {
        let timer = self.timer.swap(0, Relaxed);
        let is_ours = timer != 0 && self.tid.load(Relaxed) == sys::tid();
        if is_ours {
            Timer(timer - 1).delete();
        }
        is_ours
    }

    fn has_our_signal_stack(&self) -> bool {
        let ours = self.signal_stack.load(Relaxed);
        signal_stack().is_some_and(|stack| stack.ss_sp as usize == ours)
    }

    /// Before the program replaces the thread's signal stack, and perhaps `takes_old` one.
    pub fn expect_signal_stack(&self, process: &Process, stack: &libc::stack_t, takes_old: bool) {
        let disables = stack.ss_flags & libc::SS_DISABLE != 0;
        // A sanitizer unmaps whichever stack it takes away so.
        if disables && takes_old && self.has_our_signal_stack() {
            self.signal_stack.store(0, Relaxed);
        }
        let is_small = !disables && stack.ss_size < SMALLEST_SIGNAL_STACK;
        if is_small && self.stop_timer() {
            signal::end_watch();
            process.arena.header().untimed.fetch_add(1, Relaxed);
        }
    }
}

fn signal_stack() -> Option<libc::stack_t> {
    // SAFETY: zeros are a valid `stack_t`, and without a new stack nothing changes.
    unsafe {
        let mut stack: libc::stack_t = core::mem::zeroed();
        sys::call(libc::SYS_sigaltstack, [0, &raw mut stack as usize]).map(|_| stack)
    }
}

fn set_signal_stack(start: usize, ss_flags: i32) -> Option<()> {
    let stack = libc::stack_t {
        ss_sp: start as *mut c_void,
        ss_flags,
        ss_size: SIGNAL_STACK_BYTES,
    };
    // SAFETY: the stack is disabled, or is a mapping of ours that no other thread uses.
    unsafe { sys::call(libc::SYS_sigaltstack, [&raw const stack as usize]) }.map(|_| ())
}
