//! How a program that is only linked with an adapter has ergscope start a collector and write.
//!
//! The recorder starts the binary as [`HELPER`], with a socket as its stdin. It sends an
//! [`Errand`], the collector's address, and each [`Order`] followed by its request. The answer is
//! its length as a `u32`, a byte that is 1 for success, and `NAME=VALUE` entries that end in NUL.
//! After [`task::START`], each `LD_PRELOAD` entry is one library to load.

use core::ffi::CStr;

/// Where the prefix has a link to the binary.
pub const BINARY: &str = "libexec/ergscope";

/// The name under which the recorder starts it.
pub const HELPER: &CStr = c"ergscope-tool";

/// Holds `PID:TOOL:DOOR` for the program that started its own collector. Its children are not
/// measured by that collector, and start their own if they have a tool.
pub const OWNER_VARIABLE: &CStr = c"ERGSCOPE_STANDALONE";

/// The library for which ours stands in under `ergscope run`, whichever the program would load.
pub const REPLACED_LIBRARY: &str = "libcaliper.so.2";

/// The longest request.
pub const MAX_REQUEST_BYTES: usize = 1 << 20;

/// A tool's name, padded with NUL.
pub type ToolName = [u8; 16];

/// The values of [`Errand::task`].
pub mod task {
    /// Check the request, in a process that is measured already.
    pub const CHECK: u32 = 0;
    /// Start a collector for a process that will execute its program again.
    pub const LAUNCH: u32 = 1;
    /// Start a collector for a process in mid-run.
    pub const START: u32 = 2;
    /// Write what was recorded so far.
    pub const DELIVER: u32 = 3;
    /// Write, and take the process's leave.
    pub const EXIT: u32 = 4;
    /// Have our [`REPLACED_LIBRARY`](super::REPLACED_LIBRARY) preloaded, if it is enough.
    pub const REPLACE: u32 = 5;
}

/// Whose data a tool's writer gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Scope {
    /// This process's.
    Process,
    /// That of all the job's ranks, once.
    Ranks,
}

/// The time that a writer gets of a process, on `CLOCK_BOOTTIME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Window {
    /// Where it starts.
    pub since_ns: u64,
    /// Where it ends.
    pub until_ns: u64,
}

impl Window {
    /// All so far.
    pub const ALL: Self = Self {
        since_ns: 0,
        until_ns: u64::MAX,
    };
}

/// What the helper is started for.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Errand {
    /// [`VERSION`](crate::hello::VERSION).
    pub version: u32,
    /// One of [`task`].
    pub task: u32,
    /// The program's process.
    pub pid: u32,
    /// Its exit code, with [`task::EXIT`].
    pub status: i32,
    /// When the program asked, on `CLOCK_BOOTTIME`.
    pub time_ns: u64,
    /// The length of the name of the collector's socket; 0 if there is none.
    pub door_bytes: u32,
    /// How many orders follow.
    pub orders: u32,
}

/// One tool's part of an [`Errand`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Order {
    /// Whose it is.
    pub tool: ToolName,
    /// The time to deliver.
    pub window: Window,
    /// The length of the request that follows.
    pub request_bytes: u64,
    /// A [`Scope`].
    pub scope: u32,
    /// How many deliveries for all ranks the process has asked for before.
    pub number: u32,
}

// They travel as their bytes, so they must have no padding.
const _: () = assert!(size_of::<Errand>() == 32 && size_of::<Order>() == 48);

/// The parts of [`OWNER_VARIABLE`]'s value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner<'a> {
    /// The process that started the collector.
    pub pid: u32,
    /// The tool that asked for it.
    pub tool: &'a str,
    /// The name of the collector's socket.
    pub door: &'a str,
}

impl<'a> Owner<'a> {
    /// The inverse of displaying it.
    pub fn parse(value: &'a [u8]) -> Option<Self> {
        // Splitting it as text would bring a path that panics into the recorder.
        let words = value.split(|&byte| byte == b':');
        let mut words = words.map_while(|word| core::str::from_utf8(word).ok());
        Some(Self {
            pid: words.next()?.parse().ok()?,
            tool: words.next()?,
            door: words.next()?,
        })
    }
}

impl core::fmt::Display for Owner<'_> {
    fn fmt(&self, formatter: &mut core::fmt::Formatter) -> core::fmt::Result {
        write!(formatter, "{}:{}:{}", self.pid, self.tool, self.door)
    }
}
