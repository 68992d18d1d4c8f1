//! The node's shared memory in which timers' signal handlers leave copies of stacks.
//!
//! The collector makes it, and every process that samples itself maps it. A slot goes round
//! [`FREE`] → a writer's process id → [`FULL`] → free.

use core::ffi::CStr;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU32, AtomicU64};

/// The variable that leads to it: `PID:DESCRIPTOR:NAME` of the collector's `memfd`.
pub const VARIABLE: &CStr = c"ERGSCOPE_TIMERS";

/// The start of that name. One of [`who`] follows.
pub const NAME_START: &str = "ergscope-samples-";

/// What a process sends at the collector's socket if it cannot open the memory through `/proc`,
/// as in a container. The answer is a [`Grant`], with the descriptor.
pub const REQUEST: &[u8] = b"stacks";

/// The id by which the collector knows the process that asked.
pub type Grant = u32;

/// Which processes sample themselves.
pub mod who {
    /// Every one.
    pub const ALL: u8 = b'a';
    /// Those that run Python, whose frames only they can read in time.
    pub const PYTHON: u8 = b'p';
    /// None.
    pub const NONE: u8 = b'n';
}

/// The state of a slot that any writer may claim.
pub const FREE: u32 = 0;
/// The state of a slot that waits for the collector.
pub const FULL: u32 = u32::MAX;

/// The most slots.
pub const MAX_SLOTS: usize = 1024;
/// The size of a slot. Only pages that were written take memory.
pub const SLOT_BYTES: usize = 128 << 10;
/// What a slot holds after its [`Head`].
pub const BODY_BYTES: usize = SLOT_BYTES - size_of::<Head>();
const HEADER_BYTES: usize = 64 << 10;

/// How many general registers there are. They are kept in the order of their DWARF numbers.
pub const REGISTERS: usize = if cfg!(target_arch = "x86_64") { 16 } else { 32 };
/// The DWARF number of the stack pointer.
pub const STACK_POINTER: usize = if cfg!(target_arch = "x86_64") { 7 } else { 31 };

/// What both sides know.
#[repr(C)]
pub struct Header {
    /// The CPU time between two samples of a thread.
    pub period_ns: AtomicU64,
    /// Not 0 if times are on the cycle counter, and not on `CLOCK_BOOTTIME`.
    pub uses_counter: AtomicU64,
    /// Samples that found no free slot.
    pub lost: AtomicU64,
    /// Threads that could not have a timer, or had to give theirs up.
    pub untimed: AtomicU64,
    /// By slot.
    pub states: [AtomicU32; MAX_SLOTS],
}

const _: () = assert!(size_of::<Header>() <= HEADER_BYTES);

/// The start of a slot. It is followed by `text_bytes`, then by `stack_bytes`.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Head {
    /// The writer, as the collector knows it.
    pub pid: u32,
    /// The sampled thread; 0 if the text is the lines of `/proc/self/maps` that hold code.
    pub tid: u32,
    /// The process that started this program. It differs from `pid` after `fork`.
    pub founder: u32,
    /// Changes whenever an address may have changed its meaning.
    pub epoch: u32,
    /// When the process forked or started.
    pub born_ticks: u64,
    /// When the sample was taken.
    pub ticks: u64,
    /// The CPU time that it stands for.
    pub weight_ns: u64,
    /// The address of the native function that runs Python's frames, or 0.
    pub evaluator: u64,
    /// In a sample, each [`PythonFrame`] with its text, the innermost first.
    pub text_bytes: u32,
    /// The stack from its pointer up.
    pub stack_bytes: u32,
    /// The interrupted instruction.
    pub instruction: u64,
    /// The registers there.
    pub registers: [u64; REGISTERS],
}

/// Precedes the function's name and its file's.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PythonFrame {
    /// 0 if unknown.
    pub line: u32,
    /// Not 0 for the outermost frame that one call of [`Head::evaluator`] runs.
    pub is_entry: u32,
    /// The length of the function's name.
    pub function_bytes: u16,
    /// The length of the file's name.
    pub file_bytes: u16,
}

/// A view of the mapped memory.
#[derive(Clone, Copy)]
pub struct Arena {
    base: NonNull<u8>,
    slots: usize,
}

impl Arena {
    /// The size of an arena with this many slots.
    pub const fn bytes(slots: usize) -> usize {
        HEADER_BYTES + slots * SLOT_BYTES
    }

    /// `None` unless `bytes` is the size of an arena.
    ///
    /// # Safety
    ///
    /// `base` must be a readable and writable mapping of `bytes` that outlives the view.
    pub unsafe fn new(base: NonNull<u8>, bytes: usize) -> Option<Self> {
        let slots = bytes.checked_sub(HEADER_BYTES)? / SLOT_BYTES;
        (slots <= MAX_SLOTS).then_some(Self { base, slots })
    }

    /// The start of the mapping.
    pub fn base(&self) -> NonNull<u8> {
        self.base
    }

    /// The fields that all share.
    pub fn header(&self) -> &Header {
        // SAFETY: the header is made of atomics and lies at the start of the mapping.
        unsafe { self.base.cast().as_ref() }
    }

    /// Each slot's state and its [`SLOT_BYTES`], which belong to whom the state says.
    pub fn slots(&self) -> impl Iterator<Item = (&AtomicU32, *mut Head)> {
        let start = |index| self.base.as_ptr().wrapping_add(Self::bytes(index)).cast();
        let states = self.header().states.iter().take(self.slots).enumerate();
        states.map(move |(index, state)| (state, start(index)))
    }
}
