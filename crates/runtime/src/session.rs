//! A process's link to the collector. A forked child makes its own on first use.

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use ergscope_wire::pool::{Pool, Switch, limit};

use crate::process::Process;
use crate::{attach, sys, thread};

/// What the threads of one attached process share.
pub struct Session {
    pub process: &'static Process,
    pub pool: Pool,
    pub next_lane: AtomicU32,
    pub live_lanes: AtomicUsize,
    /// The pool's own count could be overwritten, and lead to a block without memory.
    pub born: [AtomicU32; 2],
    /// One more than the collector's `freed` count when a wait for it timed out, or 0.
    pub stalled_at: AtomicU64,
    /// No entry of the pool's switches before this one is empty.
    switches_used: AtomicUsize,
}

/// Holds the session, in memory that `fork` wipes.
pub struct Slot {
    /// Not 0 once attached, and never the same in a child as in its ancestors.
    pub generation: AtomicU32,
    /// Likewise, and it also changes whenever the function hooks have to look up.
    pub epoch: AtomicU32,
    /// The id of the thread that is attaching, [`FAILED`], or 0 before any tried.
    attacher: AtomicU32,
    /// The process that `fork` made, or 0. Its `vfork` children share this memory.
    owner: AtomicU32,
    session: UnsafeCell<MaybeUninit<Session>>,
}

const FAILED: u32 = u32::MAX;

static GENERATIONS: AtomicU32 = AtomicU32::new(0);

/// This process's session, attaching if need be. `None` when it is not measured.
#[inline]
pub fn current() -> Option<&'static Session> {
    let process = Process::get()?;
    process
        .session
        .attached()
        .or_else(|| process.session.attach(process))
}

impl Slot {
    pub fn new() -> Option<&'static Self> {
        let memory = sys::map_private(size_of::<Self>())?;
        // This also covers `clone` and `_Fork`, which run no fork handlers.
        sys::advise(memory, size_of::<Self>(), libc::MADV_WIPEONFORK);
        // SAFETY: zeros are a valid `Slot`, and the mapping is never removed.
        Some(unsafe { memory.cast().as_ref() })
    }

    pub fn forget_parent(&self) {
        self.owner.store(sys::pid(), Relaxed);
        // For kernels without `MADV_WIPEONFORK`.
        self.generation.store(0, Relaxed);
        self.epoch.store(0, Relaxed);
        self.attacher.store(0, Relaxed);
    }

    pub fn is_forked(&self) -> bool {
        self.owner.load(Relaxed) != 0
    }

    pub fn start_epoch(&self) {
        static EPOCHS: AtomicU32 = AtomicU32::new(0);
        self.epoch.store(EPOCHS.fetch_add(1, Relaxed) + 1, Release);
    }

    #[inline]
    pub fn attached(&self) -> Option<&Session> {
        // SAFETY: a generation is only stored after the session was written.
        (self.generation.load(Acquire) != 0)
            .then(|| unsafe { (*self.session.get()).assume_init_ref() })
    }

    #[cold]
    fn attach(&self, process: &'static Process) -> Option<&Session> {
        // A pool made by a `vfork` child would be closed at its `exec`, for the owner too.
        if self.attacher.load(Relaxed) == FAILED
            || ![0, sys::pid()].contains(&self.owner.load(Relaxed))
        {
            return None;
        }
        let _errno = sys::SavedErrno::new();
        let _signals = sys::BlockedSignals::new();
        let me = sys::tid();
        if self
            .attacher
            .compare_exchange(0, me, AcqRel, Acquire)
            .is_err()
        {
            return self.await_attacher(me);
        }
        let Some(pool) = attach::attach(process) else {
            self.attacher.store(FAILED, Release);
            return None;
        };
        let session = Session {
            process,
            pool,
            next_lane: AtomicU32::new(0),
            live_lanes: AtomicUsize::new(0),
            born: Default::default(),
            stalled_at: AtomicU64::new(0),
            switches_used: AtomicUsize::new(0),
        };
        // SAFETY: only the winner of the exchange gets here, and nobody reads before the store.
        unsafe { (*self.session.get()).write(session) };
        self.start_epoch();
        self.generation
            .store(GENERATIONS.fetch_add(1, Relaxed) + 1, Release);
        self.attached()
    }

    /// Attaching takes a bounded time and cannot be interrupted, so this ends.
    fn await_attacher(&self, me: u32) -> Option<&Session> {
        while self.attached().is_none() && ![me, FAILED].contains(&self.attacher.load(Acquire)) {
            sys::nap();
        }
        self.attached()
    }
}

impl Session {
    pub fn reached(&self, limit: u32) {
        self.pool.header().limits.fetch_or(limit, Relaxed);
    }

    pub fn count_dropped(&self, events: u64) {
        self.pool.header().dropped.fetch_add(events, Relaxed);
    }

    /// Tells the collector from when on to keep or discard this process's events.
    pub fn switch(&self, measuring: bool) {
        thread::record_counts(self);
        let switches = self.pool.switches();
        let mut index = self.switches_used.load(Acquire);
        loop {
            let last = index.checked_sub(1).and_then(|last| switches.get(last));
            let repeats =
                last.is_some_and(|last| Switch(last.load(Relaxed)).measuring() == measuring);
            let next = switches.get(index);
            if next.is_none_or(|next| next.load(Acquire) == 0) {
                if repeats {
                    return;
                }
                // A pause needs room for its resume, or the rest of the run would be hidden.
                let Some(next) = next.filter(|_| measuring || index + 1 < switches.len()) else {
                    return self.reached(limit::PAUSES);
                };
                let switch = Switch::new(self.process.now(), measuring);
                if next.compare_exchange(0, switch.0, AcqRel, Acquire).is_ok() {
                    self.process.pause.set(!measuring);
                    self.process.session.start_epoch();
                    self.switches_used.fetch_max(index + 1, Release);
                    return;
                }
            }
            index += 1;
        }
    }
}
