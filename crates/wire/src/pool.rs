//! One process's shared memory: a header, its names, its pauses and its blocks.
//!
//! Every field is atomic, and the collector checks each value that it reads,
//! because a faulty program may write anywhere in its own memory.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use crate::block::{Block, BlockHeader, State};
use crate::names::NameTable;

/// What the two sides tell each other about the whole process.
#[repr(C)]
pub struct Header {
    /// By [`Size`]: how many blocks have been born.
    pub born: [AtomicU32; 2],
    /// [`NameTable::count`].
    names: AtomicU32,
    /// Bits of [`limit`] that the process ran into.
    pub limits: AtomicU32,
    /// Events lost that no block's header counts.
    pub dropped: AtomicU64,
    /// Time that threads spent waiting for a block.
    pub waited_ns: AtomicU64,
    /// How many of [`Pool::thread_switches`] have been claimed.
    pub thread_switches: AtomicU64,
    /// Ticks that [`CALIBRATION_EVENTS`] events took in this process; 0 before the first.
    pub calibration_ticks: AtomicU64,
    /// When the process began to run its exit handlers, or 0.
    pub exit_ticks: AtomicU64,
    /// What the process had used by then.
    pub resources: crate::resources::AtExit,
    /// Name ids below this were defined by the process that forked this one.
    pub inherited_names: AtomicU32,
    /// How many of its forked children could not reach the collector.
    pub lost_children: AtomicU32,
    /// From the collector: how many blocks it has given back. It shows that it is alive.
    pub freed: AtomicU32,
    /// From the collector: not 0 once it has stopped reading for good.
    pub closed: AtomicU32,
    /// From the collector: not 0 while the process is to wait at its exit.
    pub holds_exit: AtomicU32,
}

/// How many events [`Header::calibration_ticks`] covers.
pub const CALIBRATION_EVENTS: u64 = 256;

/// The bits of [`Header::limits`].
pub mod limit {
    /// The name table was full.
    pub const NAMES: u32 = 1;
    /// A thread had too many regions open.
    pub const DEPTH: u32 = 2;
    /// The list of pauses was full.
    pub const PAUSES: u32 = 4;
    /// A name or value was cut.
    pub const TEXT: u32 = 8;
    /// Each of them.
    pub const ALL: u32 = NAMES | DEPTH | PAUSES | TEXT;
}

const _: () = assert!(size_of::<BlockHeader>() == 64);

/// Threads start on small blocks, so that thousands of quiet ones cost little.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// 4 KiB.
    Small,
    /// 128 KiB.
    Large,
}

impl Size {
    /// In the order of [`Header::born`].
    pub const ALL: [Self; 2] = [Self::Small, Self::Large];

    /// With the header.
    pub const fn bytes(self) -> usize {
        match self {
            Self::Small => 4 << 10,
            Self::Large => 128 << 10,
        }
    }

    /// Room for records.
    pub const fn words(self) -> usize {
        (self.bytes() - size_of::<BlockHeader>()) / 8
    }
}

/// No page is larger, so sections can be protected apart.
pub const ALIGNMENT: usize = 64 << 10;

/// Where each section of a pool lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    shrink: u32,
}

impl Layout {
    /// The smallest layout is 256 times smaller than the full one.
    pub const MAX_SHRINK: u32 = 8;

    /// The full layout with each capacity halved `shrink` times, for processes under `ulimit`.
    pub const fn new(shrink: u32) -> Option<Self> {
        if shrink <= Self::MAX_SHRINK {
            Some(Self { shrink })
        } else {
            None
        }
    }

    /// The argument of [`Layout::new`].
    pub const fn shrink(self) -> u32 {
        self.shrink
    }

    /// How many names and launch paths fit.
    pub const fn names(self) -> usize {
        (1 << 18) >> self.shrink
    }

    /// Room for their entries, in words.
    pub const fn text_words(self) -> usize {
        (2 << 20) >> self.shrink
    }

    /// How many pauses and resumes fit.
    pub const fn switches(self) -> usize {
        (1 << 19) >> self.shrink
    }

    /// How many blocks fit.
    pub const fn blocks(self, size: Size) -> usize {
        ((256 << 20) / size.bytes()) >> self.shrink
    }

    const fn states_at(self, size: Size) -> usize {
        match size {
            Size::Small => 4096,
            Size::Large => 4096 + self.blocks(Size::Small),
        }
    }

    const fn verdicts_at(self) -> usize {
        self.states_at(Size::Large) + self.blocks(Size::Large)
    }

    const fn name_offsets_at(self) -> usize {
        self.verdicts_at() + self.names()
    }

    const fn text_at(self) -> usize {
        self.name_offsets_at() + self.names() * 4
    }

    const fn switches_at(self) -> usize {
        self.text_at() + self.text_words() * 8
    }

    const fn thread_switches_at(self) -> usize {
        self.switches_at() + self.switches() * 8
    }

    /// Where the first block of this size starts. All before the small ones is tables.
    pub const fn blocks_at(self, size: Size) -> usize {
        let small = (self.thread_switches_at() + self.switches() * 16).next_multiple_of(ALIGNMENT);
        match size {
            Size::Small => small,
            Size::Large => small + self.blocks(Size::Small) * Size::Small.bytes(),
        }
    }

    /// The size of the whole. Only pages that were written take memory.
    pub const fn bytes(self) -> usize {
        self.blocks_at(Size::Large) + self.blocks(Size::Large) * Size::Large.bytes()
    }
}

/// A pause or a resume: the time, and in the lowest bit whether measuring goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch(pub u64);

impl Switch {
    /// Loses at most one tick.
    pub fn new(ticks: u64, measuring: bool) -> Self {
        Self(ticks & !1 | u64::from(measuring))
    }

    /// When it happened.
    pub fn ticks(self) -> u64 {
        self.0 & !1
    }

    /// True for a resume.
    pub fn measuring(self) -> bool {
        self.0 & 1 == 1
    }
}

/// A view of a mapped pool.
#[derive(Clone, Copy)]
pub struct Pool {
    base: NonNull<u8>,
    layout: Layout,
}

// SAFETY: the view only hands out references to atomics.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

impl Pool {
    /// # Safety
    ///
    /// `base` must be a page-aligned mapping of `layout.bytes()` that outlives every
    /// use of the view, and be readable and writable wherever it is used.
    pub unsafe fn new(base: NonNull<u8>, layout: Layout) -> Self {
        Self { base, layout }
    }

    /// The start of the mapping.
    pub fn base(&self) -> NonNull<u8> {
        self.base
    }

    /// Its sections.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// `T` must be made of atomics, and `offset` and `len` come from the layout.
    fn section<T>(&self, offset: usize, len: usize) -> &[T] {
        // SAFETY: the layout keeps each section aligned and inside the mapping, and
        // atomics are valid for any bits and may change under a shared reference.
        unsafe { core::slice::from_raw_parts(self.base.as_ptr().add(offset).cast(), len) }
    }

    /// The process-wide fields.
    pub fn header(&self) -> &Header {
        // SAFETY: the header is made of atomics and lies at the start of the mapping.
        unsafe { self.base.cast().as_ref() }
    }

    /// The state of each block of one size.
    pub fn states(&self, size: Size) -> &[State] {
        self.section(self.layout.states_at(size), self.layout.blocks(size))
    }

    /// Its names.
    pub fn names(&self) -> NameTable<'_> {
        NameTable {
            count: &self.header().names,
            offsets: self.section(self.layout.name_offsets_at(), self.layout.names()),
            text: self.section(self.layout.text_at(), self.layout.text_words()),
        }
    }

    /// By id, from the collector: a function's [`verdict`](crate::functions::verdict).
    pub fn verdicts(&self) -> &[AtomicU8] {
        self.section(self.layout.verdicts_at(), self.layout.names())
    }

    /// Each [`Switch`] in order, then zeros.
    pub fn switches(&self) -> &[AtomicU64] {
        self.section(self.layout.switches_at(), self.layout.switches())
    }

    /// Single threads' switches, each a Linux id and then a [`Switch`], or 0 until it is whole.
    /// The id 0 resumes all.
    pub fn thread_switches(&self) -> &[[AtomicU64; 2]] {
        self.section(self.layout.thread_switches_at(), self.layout.switches())
    }

    /// The block at `index` among those of its size.
    pub fn block(&self, size: Size, index: usize) -> Option<Block<'_>> {
        let state = self.states(size).get(index)?;
        let offset = self.layout.blocks_at(size) + index * size.bytes();
        Some(Block {
            state,
            header: self.section(offset, 1).first()?,
            words: self.section(offset + size_of::<BlockHeader>(), size.words()),
        })
    }
}
