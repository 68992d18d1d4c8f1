//! What is set up once a program: whether it samples itself, and where its samples go.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use ergscope_python_frames::Interpreter;
use ergscope_wire::stacks::{Arena, FREE, Head, who};

use crate::door::Door;
use crate::orders::Orders;
use crate::{maps, python, signal, sys, thread, vendors};

/// A program that samples itself.
pub struct Process {
    pub arena: Arena,
    pub period_ns: u64,
    pub python: Option<Interpreter>,
    uses_counter: bool,
    /// Its destructor ends a thread's timer.
    pub thread_key: libc::pthread_key_t,
    door: Option<Door>,
    founder: u32,
    /// As the collector knows it.
    pub pid: AtomicU32,
    pub epoch: AtomicU32,
    pub born_ticks: AtomicU64,
    /// When its mappings were last copied, and the ticks that such copies have taken.
    pub maps_left: AtomicU64,
    pub spent_on_maps: AtomicU64,
}

const UNKNOWN: u8 = 0;
const UNSAMPLED: u8 = 1;
const SAMPLED: u8 = 2;

struct Shared(UnsafeCell<MaybeUninit<Process>>);

// SAFETY: it is written once, before `STATE` is released as `SAMPLED`, and only read after.
unsafe impl Sync for Shared {}

static STATE: AtomicU8 = AtomicU8::new(UNKNOWN);
static PROCESS: Shared = Shared(UnsafeCell::new(MaybeUninit::uninit()));

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = start;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

/// Another library's constructor may start threads, and so get here before ours.
pub extern "C" fn start() {
    if (STATE.compare_exchange(UNKNOWN, UNSAMPLED, Relaxed, Relaxed)).is_err() {
        return;
    }
    let Some(orders) = Orders::inherited().or_else(Orders::of_this_node) else {
        return;
    };
    // SAFETY: the library is never unloaded, so the handler stays.
    unsafe { libc::pthread_atfork(None, None, Some(on_fork_in_child)) };
    if let Some(process) = Process::new(&orders) {
        // SAFETY: only the winner of the exchange gets here, and nobody reads before the store.
        let process = unsafe { (*PROCESS.0.get()).write(process) };
        vendors::prepare();
        STATE.store(SAMPLED, Release);
        if signal::install().is_some() {
            thread::time_main(process);
        }
    }
}

extern "C" fn on_exit() {
    if let Some(process) = Process::get() {
        maps::leave_if_needed(process);
    }
}

extern "C" fn on_fork_in_child() {
    // A child does not inherit the collector's leave to read it.
    Orders::inherited();
    if let Some(process) = Process::get() {
        let granted = |door: Door| door.ask().map(|(_, pid)| pid);
        match process.door.map_or_else(|| Some(sys::pid()), granted) {
            Some(pid) => {
                process.be_born(pid);
                thread::time_forked(process);
            }
            None => {
                signal::forget_watch();
                STATE.store(UNSAMPLED, Release);
            }
        }
    }
}

impl Process {
    /// `None` if the program does not sample itself.
    pub fn get() -> Option<&'static Self> {
        // SAFETY: `SAMPLED` is only stored after the value was written.
        (STATE.load(Acquire) == SAMPLED).then(|| unsafe { (*PROCESS.0.get()).assume_init_ref() })
    }

    fn new(orders: &Orders) -> Option<Self> {
        let python = (orders.who != who::NONE).then(python::find)?;
        if orders.who != who::ALL && python.is_none() {
            return None;
        }
        let (arena, pid) = orders.map()?;
        let mut thread_key = 0;
        // SAFETY: the key is live, and the library is never unloaded, so its functions stay.
        if unsafe { libc::pthread_key_create(&mut thread_key, Some(thread::on_exit)) } != 0 {
            return None;
        }
        let process = Self {
            arena,
            python,
            period_ns: arena.header().period_ns.load(Relaxed).max(1),
            uses_counter: arena.header().uses_counter.load(Relaxed) != 0,
            thread_key,
            door: orders.door(),
            founder: pid,
            pid: AtomicU32::new(0),
            epoch: AtomicU32::new(0),
            born_ticks: AtomicU64::new(0),
            maps_left: AtomicU64::new(0),
            spent_on_maps: AtomicU64::new(0),
        };
        process.be_born(pid);
        Some(process)
    }

    fn be_born(&self, pid: u32) {
        self.pid.store(pid, Relaxed);
        self.born_ticks.store(self.now(), Relaxed);
        self.spent_on_maps.store(0, Relaxed);
    }

    pub fn is_forked(&self) -> bool {
        self.pid.load(Relaxed) != self.founder
    }

    pub fn now(&self) -> u64 {
        match self.uses_counter {
            true => ergscope_wire::clock::counter(),
            false => sys::boot_ns(),
        }
    }

    /// A slot whose head says who writes, and when, and is otherwise empty.
    pub fn claim(&self) -> Option<(&AtomicU32, *mut Head)> {
        let pid = self.pid.load(Relaxed);
        let (state, slot) = self.arena.slots().find(|(state, _)| {
            state.load(Relaxed) == FREE
                && state.compare_exchange(FREE, pid, Acquire, Relaxed).is_ok()
        })?;
        // SAFETY: the slot is ours, and any bytes are a valid head.
        let head = unsafe { &mut *slot };
        (head.pid, head.tid, head.founder) = (pid, 0, self.founder);
        (head.epoch, head.born_ticks) = (self.epoch.load(Relaxed), self.born_ticks.load(Relaxed));
        (head.ticks, head.evaluator) = (self.now(), 0);
        (head.text_bytes, head.stack_bytes) = (0, 0);
        Some((state, slot))
    }
}
