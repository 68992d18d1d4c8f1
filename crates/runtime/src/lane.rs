//! One writer's way into the pool: its block, its clock and its open regions.

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use ergscope_wire::block::{Block, Writer, commit};
use ergscope_wire::clock;
use ergscope_wire::pool::{CALIBRATION_EVENTS, Size};
use ergscope_wire::record::{MAX_DEPTH, Op, Word};

use crate::counters::Counters;
use crate::functions::Calls;
use crate::markers::Pushes;
use crate::names::Entry;
use crate::scopes::Scopes;
use crate::session::{Session, Slot};
use crate::{observer, sys};

/// A thread moves on to large blocks after this many small ones.
const SMALL_BLOCKS: u32 = 2;

/// How far ahead of the cursor the next cache line is asked for.
const PREFETCH_WORDS: usize = 64;

/// An open region.
#[derive(Clone, Copy)]
pub struct Frame {
    pub name: u32,
    /// The id of the call path that ends here, or 0 until a GPU launch asks for it.
    pub path: u32,
}

/// Lives in zeroed memory of its own, and is only used by its thread.
#[repr(C)]
pub struct Lane {
    /// The stack pointer while the recorder runs, so that a signal handler takes the
    /// `nested` lane; otherwise 0.
    pub busy_at: AtomicUsize,
    /// The lane is its parent process's if `generation` differs from this one's.
    slot: Cell<*const Slot>,
    generation: Cell<u32>,
    used: Cell<u32>,
    /// 0 whenever the quick path must not be taken.
    quick_capacity: Cell<u32>,
    words: Cell<*const AtomicU64>,
    committed: Cell<*const AtomicU32>,
    last_ticks: Cell<u64>,
    /// It goes on counting past [`MAX_DEPTH`].
    pub depth: Cell<usize>,
    pub session: Cell<Option<&'static Session>>,

    /// How many frames are the parent process's, and so unknown to the collector.
    pub inherited: Cell<usize>,
    /// After lost events: how many frames the collector still has right.
    pub stated_depth: Cell<Option<usize>>,
    block: Cell<Option<Block<'static>>>,
    sequence: Cell<u32>,
    number: Cell<u32>,
    pub tid: Cell<u32>,
    pub is_nested: Cell<bool>,
    pub nested: AtomicPtr<Lane>,
    /// How often the thread's exit put off ending this lane.
    pub reprieves: Cell<u8>,
    /// By a hash of the caller's pointer: the name last seen there.
    pub recent_names: [Cell<Option<Entry>>; 256],
    pub stack: [Cell<Frame>; MAX_DEPTH],
    /// By name modulo the length: whether it may be among the regions past [`MAX_DEPTH`].
    pub too_deep: [Cell<bool>; 1024],
    pub pushes: Pushes,
    pub scopes: Scopes,
    pub counters: Counters,
    pub calls: Calls,
}

impl Lane {
    /// Starts the lane afresh in `session`, keeping only its stack.
    pub fn join(&self, session: &'static Session) {
        let slot = session.process.session;
        self.slot.set(slot);
        self.generation.set(slot.generation.load(Relaxed));
        self.session.set(Some(session));
        self.number.set(session.next_lane.fetch_add(1, Relaxed));
        session.live_lanes.fetch_add(1, Relaxed);
        self.tid.set(sys::tid());
        self.block.set(None);
        self.sequence.set(0);
        self.stated_depth.set(None);
        self.quick_capacity.set(0);
        if self.number.get() == 0 && !self.is_nested.get() {
            self.calibrate(session);
        }
        if !self.is_nested.get() {
            self.counters.open(session.process.orders.counters());
        }
        self.last_ticks.set(session.process.now());
    }

    #[inline(always)]
    fn slot(&self) -> &Slot {
        // SAFETY: a lane joins before it is shared, and the session's slot is never unmapped.
        unsafe { &*self.slot.get() }
    }

    #[inline(always)]
    pub fn epoch(&self) -> u32 {
        self.slot().epoch.load(Relaxed)
    }

    /// False in a forked child, until the lane has joined the child's session.
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        self.slot().generation.load(Relaxed) == self.generation.get()
    }

    /// The hot path. Does nothing and returns false if anything is out of the ordinary.
    #[inline(always)]
    pub fn append_quickly(&self, op: Op, name: u32) -> bool {
        let used = self.used.get();
        if used >= self.quick_capacity.get() || !self.is_current() {
            return false;
        }
        let now = clock::counter();
        let Ok(delta) = u32::try_from(now.wrapping_sub(self.last_ticks.get())) else {
            return false;
        };
        self.last_ticks.set(now);
        self.used.set(used + 1);
        let next = self.words.get().wrapping_add(used as usize);
        prefetch_for_writing(next.wrapping_add(PREFETCH_WORDS));
        // SAFETY: while the quick capacity is not 0, both pointers are into a block
        // of at least that many words, in a pool that the generation shows to be ours.
        unsafe {
            (*next).store(Word::new(op, name, delta).0, Relaxed);
            commit(&*self.committed.get(), used + 1);
        }
        true
    }

    /// The time of the last record.
    #[inline(always)]
    pub fn last_ticks(&self) -> u64 {
        self.last_ticks.get()
    }

    /// Like [`Self::append_quickly`], with the first `len` of `payload` and at [`Self::last_ticks`].
    #[inline(always)]
    pub fn append_words_quickly<const N: usize>(
        &self,
        op: Op,
        argument: u32,
        payload: &[u64; N],
        len: usize,
    ) -> bool {
        let used = self.used.get() as usize;
        if used + N >= self.quick_capacity.get() as usize || len > N || !self.is_current() {
            return false;
        }
        self.used.set((used + 1 + len) as u32);
        let next = self.words.get().wrapping_add(used);
        prefetch_for_writing(next.wrapping_add(PREFETCH_WORDS));
        // SAFETY: as in `append_quickly`; there is room for all `N` words.
        unsafe {
            (*next).store(Word::new(op, argument, 0).0, Relaxed);
            for (index, &word) in payload.iter().enumerate() {
                (*next.add(1 + index)).store(word, Relaxed);
            }
            commit(&*self.committed.get(), self.used.get());
        }
        true
    }

    /// Like [`Self::append`], at [`Self::last_ticks`].
    pub fn append_words(&self, op: Op, argument: u32, payload: impl Iterator<Item = u64>) {
        self.append_as_of(self.last_ticks.get(), op, argument, payload);
    }

    /// Like [`Self::append`], at `now` or the lane's last record if that is later.
    pub fn append_as_of(
        &self,
        now: u64,
        op: Op,
        argument: u32,
        payload: impl Iterator<Item = u64>,
    ) {
        let Some(session) = self.session.get() else {
            return;
        };
        match self.restate_stack(session, now) && self.reserve(session, op.payload_words(argument))
        {
            true => self.write(now, op, argument, payload),
            false => self.count_lost(session),
        }
    }

    /// Appends any record, or counts it as lost and returns false.
    pub fn append(&self, op: Op, argument: u32, payload: impl Iterator<Item = u64>) -> bool {
        let Some(session) = self.session.get() else {
            return false;
        };
        // Getting a block is charged to the enclosing region, not to one that opens or closes.
        let before = session.process.now();
        let mut observed_at = None;
        if matches!(op, Op::Enter | Op::Exit) {
            self.append_counts(session, before);
            observed_at = observer::current().map(|it| self.append_observed(session, it));
        }
        if !(self.restate_stack(session, before)
            && self.reserve(session, op.payload_words(argument)))
        {
            self.count_lost(session);
            return false;
        }
        let now = match observed_at {
            Some(ticks) => ticks,
            None if op == Op::Enter => session.process.now(),
            None => before,
        };
        self.write(now, op, argument, payload);
        true
    }

    /// Appends a record without a payload, as of `ticks` or the lane's last record if that is later.
    pub fn append_at(&self, ticks: u64, op: Op, argument: u32) -> bool {
        let Some(session) = self.session.get() else {
            return false;
        };
        self.append_counts(session, ticks);
        observer::current().inspect(|&it| _ = self.append_observed(session, it));
        let has_room = self.restate_stack(session, ticks) && self.reserve(session, 0);
        match has_room {
            true => self.write(ticks, op, argument, core::iter::empty()),
            false => self.count_lost(session),
        }
        has_room
    }

    /// Gives the innermost region what the counters have counted since the last call.
    #[inline]
    pub fn append_counts(&self, session: &'static Session, now: u64) {
        let counters = self.counters.count() as u32;
        if counters > 0
            && self.restate_stack(session, now)
            && self.reserve(session, Op::Counts.payload_words(counters))
        {
            self.write(now, Op::Counts, counters, self.counters.read());
        }
    }

    /// Stamps the time, and gives the place of a record of at least `words` that will grow in the
    /// block. Nothing else may be appended before [`Lane::commit_open_record`].
    pub fn begin_open_record(
        &self,
        session: &'static Session,
        words: usize,
    ) -> Option<(Block<'static>, usize)> {
        let now = session.process.now();
        if !(self.restate_stack(session, now) && self.reserve(session, 1 + words)) {
            return None;
        }
        let now = now.max(self.last_ticks.get());
        self.write(now, Op::Time, 0, core::iter::once(now));
        self.quick_capacity.set(0);
        Some((self.block.get()?, self.used.get() as usize))
    }

    pub fn commit_open_record(&self, session: &Session, words: usize) {
        if let Some(block) = self.block.get() {
            self.used.set(self.used.get() + words as u32);
            commit(&block.header.committed, self.used.get());
            self.allow_quick_path(block.words, session);
        }
    }

    /// Tells the collector which regions opened while events were lost, or calls untimed.
    pub fn restate_stack(&self, session: &'static Session, now: u64) -> bool {
        while let Some(stated) = self.stated_depth.get() {
            let Some(frame) = self.stack.get(stated).filter(|_| stated < self.depth.get()) else {
                self.stated_depth.set(None);
                break;
            };
            if !self.reserve(session, 0) {
                return false;
            }
            self.write(now, Op::Reopen, frame.get().name, core::iter::empty());
            self.stated_depth.set(Some(stated + 1));
        }
        true
    }

    /// Makes room for a record, its payload and a restated time.
    fn reserve(&self, session: &'static Session, payload_words: usize) -> bool {
        let needed = 3 + payload_words;
        let old = self.block.get();
        if old.is_some_and(|old| {
            self.used.get() as usize + needed <= old.words.len() && !old.has_lost()
        }) {
            return true;
        }
        let sizes: &[Size] = match (
            needed > Size::Small.words(),
            self.sequence.get() < SMALL_BLOCKS,
        ) {
            (true, _) => &[Size::Large],
            (false, true) => &[Size::Small, Size::Large],
            (false, false) => &[Size::Large, Size::Small],
        };
        // The old block is kept until there is a new one: its header counts what is lost.
        let Some(new) = session.claim(sizes) else {
            return false;
        };
        // A handler that jumps out here would leave the lane between two blocks.
        let _signals = sys::BlockedSignals::new();
        if let Some(old) = old {
            old.seal();
        }
        self.open(new, session);
        true
    }

    fn open(&self, block: Block<'static>, session: &Session) {
        let writer = Writer {
            lane: self.number.get(),
            tid: self.tid.get(),
            nested: self.is_nested.get(),
        };
        block.open(writer, self.sequence.get(), self.last_ticks.get());
        self.sequence.set(self.sequence.get().wrapping_add(1));
        self.block.set(Some(block));
        self.aim_at(block.words, &block.header.committed, session);
    }

    fn aim_at(&self, words: &[AtomicU64], committed: &AtomicU32, session: &Session) {
        self.words.set(words.as_ptr());
        self.committed.set(committed);
        self.used.set(0);
        self.allow_quick_path(words, session);
    }

    /// Until its next block.
    pub fn leave_quick_path(&self) {
        self.quick_capacity.set(0);
    }

    /// For a lane that has no record yet.
    pub fn start_at(&self, ticks: u64) {
        self.last_ticks.set(ticks);
    }

    fn allow_quick_path(&self, words: &[AtomicU64], session: &Session) {
        let reads_more = self.counters.count() > 0 || observer::current().is_some();
        let is_allowed = session.process.uses_counter && !reads_more;
        let capacity = if is_allowed { words.len() } else { 0 };
        self.quick_capacity.set(capacity as u32);
    }

    /// There must be room, from `reserve`.
    fn write(&self, now: u64, op: Op, argument: u32, payload: impl Iterator<Item = u64>) {
        let Some(block) = self.block.get() else {
            return;
        };
        let put = |word: u64| {
            if let Some(slot) = block.words.get(self.used.get() as usize) {
                slot.store(word, Relaxed);
                self.used.set(self.used.get() + 1);
            }
        };
        // Cores' counters can differ by a few ticks; time on a lane never runs backwards.
        let now = now.max(self.last_ticks.get());
        let delta = u32::try_from(now - self.last_ticks.replace(now)).unwrap_or_else(|_| {
            put(Word::new(Op::Time, 0, 0).0);
            put(now);
            0
        });
        put(Word::new(op, argument, delta).0);
        payload.take(op.payload_words(argument)).for_each(put);
        commit(&block.header.committed, self.used.get());
    }

    fn count_lost(&self, session: &Session) {
        self.quick_capacity.set(0);
        self.keep_stated(self.depth.get());
        match self.block.get() {
            Some(block) => block.count_lost(),
            None => session.count_dropped(1),
        }
    }

    /// Mends the lane after a signal handler jumped out of the recorder, in mid-event.
    pub fn recover(&self, session: &Session) {
        self.abandon_untimed();
        self.count_lost(session);
        self.keep_stated(self.depth.get().saturating_sub(1).max(self.inherited.get()));
    }

    /// Notes that the collector's idea of the stack is right up to `depth` at most.
    pub fn keep_stated(&self, depth: usize) {
        let kept = self.stated_depth.get().unwrap_or(MAX_DEPTH).min(depth);
        self.stated_depth.set(Some(kept));
        if let Some(block) = self.block.get() {
            block
                .header
                .kept_depth
                .store(kept.saturating_sub(self.inherited.get()) as u32, Relaxed);
        }
    }

    /// Gives the block back as the thread's last.
    pub fn end(&self) {
        let Some(session) = self.session.get().filter(|_| self.is_current()) else {
            return;
        };
        self.end_untimed();
        self.append_counts(session, session.process.now());
        if let Some(block) = self.block.take() {
            block.seal_as_last(session.process.now());
        }
        session.live_lanes.fetch_sub(1, Relaxed);
    }

    /// Times the hot path on scratch memory, so that the report can state the overhead.
    fn calibrate(&self, session: &Session) {
        static SCRATCH: [AtomicU64; CALIBRATION_EVENTS as usize] =
            [const { AtomicU64::new(0) }; CALIBRATION_EVENTS as usize];
        static COMMITTED: AtomicU32 = AtomicU32::new(0);
        let timed = |_| {
            self.aim_at(&SCRATCH, &COMMITTED, session);
            let start = session.process.now();
            self.last_ticks.set(start);
            for _ in 0..CALIBRATION_EVENTS {
                if !self.append_quickly(Op::Exit, 0) {
                    self.last_ticks.set(session.process.now());
                }
            }
            session.process.now().saturating_sub(start)
        };
        let ticks = (0..3).map(timed).min().unwrap_or(0);
        self.quick_capacity.set(0);
        session
            .pool
            .header()
            .calibration_ticks
            .store(ticks, Relaxed);
    }
}

/// The collector's core last held the block's lines; without this each is a stall.
#[inline(always)]
fn prefetch_for_writing(address: *const AtomicU64) {
    // SAFETY: a prefetch is a hint, which never faults and changes no state.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
