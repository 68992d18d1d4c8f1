//! How a process finds the collector and introduces itself.

use core::ffi::CStr;

/// The variable that makes a process measured: a clock letter, then the name
/// of the collector's socket in the abstract namespace.
pub const VARIABLE: &CStr = c"ERGSCOPE_COLLECTOR";

/// The variable that holds the path of `ergscope`, for a rank that finds no collector.
pub const BINARY_VARIABLE: &CStr = c"ERGSCOPE_BINARY";

/// The name under which that rank starts it.
pub const NODE_HELPER: &CStr = c"ergscope-node";

/// The clock letter for [`counter`](crate::clock::counter).
pub const COUNTER_CLOCK: u8 = b'c';

/// The clock letter for `CLOCK_BOOTTIME` in nanoseconds.
pub const BOOT_CLOCK: u8 = b'b';

/// A clock letter is in upper case for a process that starts paused.
pub fn letter_when(letter: u8, paused: bool) -> u8 {
    if paused {
        letter.to_ascii_uppercase()
    } else {
        letter.to_ascii_lowercase()
    }
}

/// The inverse of [`letter_when`].
pub fn is_paused_letter(letter: u8) -> bool {
    letter.is_ascii_uppercase()
}

/// How long a process waits while the collector's queue of new ones is full.
pub const CONNECT_PATIENCE_NS: u64 = 1_000_000_000;

/// Changes with any layout in this crate.
pub const VERSION: u32 = 1;

/// [`Hello::rank`] of a process that no launcher numbered.
pub const NO_RANK: u32 = u32::MAX;

/// The one message that a process sends. Its pool's descriptor travels with it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Hello {
    /// [`VERSION`].
    pub version: u32,
    /// The `errno` that kept the process from making a pool, or 0.
    pub failure: i32,
    /// The argument of [`Layout::new`](crate::pool::Layout::new).
    pub shrink: u32,
    /// The rank in the launcher's variables, or [`NO_RANK`].
    pub rank: u32,
    /// When the process began to be measured.
    pub start_ticks: u64,
    /// Not 0 if it starts paused.
    pub paused: u32,
    /// How many ranks the launcher's variables give the job, or 0.
    pub ranks: u32,
    /// The kernel's name for the process, padded with NUL.
    pub name: [u8; 16],
}

const _: () = assert!(size_of::<Hello>() == 48);
