//! The C interface between `libergscope.so` and the adapters for outside APIs.
//!
//! An adapter looks up [`ENTRY_POINT`] in the process and receives an [`Api`].
//! Every function may be called from any thread, takes no lock and keeps `errno`.

use core::ffi::{CStr, c_char};
use core::fmt;

use crate::detail::DETAIL_WORDS;
use crate::mpi::MPI_WORDS;

/// The symbol that `libergscope.so` exports, of type [`EntryPoint`].
pub const ENTRY_POINT: &CStr = c"ergscope_adapter_api";

/// The version of [`Api`] described here.
pub const VERSION: u32 = 1;

/// Gives the table, or nothing if the process is not measured or the version differs.
pub type EntryPoint = extern "C" fn(version: u32) -> Option<&'static Api>;

/// What a name stands for. Equal text under two kinds is two names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum NameKind {
    /// A region that the user marked.
    User,
    /// A call into a GPU runtime, such as `cudaMalloc`.
    GpuApi,
    /// A GPU kernel, as the vendor spells it (mangled).
    Kernel,
    /// A transfer: `host_to_device`, `device_to_host`, `device_to_device`,
    /// `host_to_host`, `peer_to_peer`, `memset` or `other`.
    Copy,
    /// A point in time.
    Mark,
    /// A value that the program reports.
    Metric,
    /// A GPU: `pci:0000:1b:00.0` in lower case, or `kfd:5` by its KFD node.
    Device,
    /// A call path. Its text is the parent path's id and the region's, little-endian.
    Path,
    /// A kernel that `--separate` ran again. Its text is the kernel's.
    Repeat,
    /// A copy with which `--separate` saved or restored device memory.
    Upkeep,
    /// Time for which `--separate` held a thread: `repeat`, `pause`, or `wait` for another's.
    Added,
    /// A span that may overlap others and cross threads.
    Range,
    /// Text that an adapter only keeps.
    Kept,
    /// Text that a detail refers to, such as a counter's name.
    Label,
    /// A function that the compiler instrumented.
    Function,
    /// A construct of OpenMP.
    OpenMp,
    /// A call of MPI.
    Mpi,
    /// A caller of a GPU launch or of MPI.
    CallSite,
}

impl NameKind {
    /// The kind with this discriminant.
    pub fn from_byte(byte: u8) -> Option<Self> {
        use NameKind::*;
        [
            User, GpuApi, Kernel, Copy, Mark, Metric, Device, Path, Repeat, Upkeep, Added, Range,
            Kept, Label, Function, OpenMp, Mpi, CallSite,
        ]
        .get(usize::from(byte))
        .copied()
    }
}

/// Where and when GPU work was asked for. All zeros means that this is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Origin {
    /// The regions that were open, or 0 for none.
    pub path: u32,
    /// The Linux id of the thread.
    pub tid: u32,
    /// `CLOCK_BOOTTIME`.
    pub time_ns: u64,
}

/// A finished kernel or copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Activity {
    /// A [`NameKind::Kernel`], [`NameKind::Copy`], [`NameKind::Repeat`] or [`NameKind::Upkeep`].
    pub name: u32,
    /// A [`NameKind::Device`].
    pub device: u32,
    /// The vendor's number for the stream or queue.
    pub stream: u64,
    /// `CLOCK_BOOTTIME`.
    pub start_ns: u64,
    /// `CLOCK_BOOTTIME`.
    pub end_ns: u64,
    /// Bytes moved or set; 0 for a kernel.
    pub bytes: u64,
    /// The call that asked for it.
    pub origin: Origin,
}

const _: () = assert!(size_of::<Activity>() == 56);

/// How a kernel was launched. Each number is [`Shape::UNKNOWN`] where the vendor does not tell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Shape {
    /// Blocks (workgroups) in each dimension.
    pub grid: [u32; 3],
    /// A block's threads in each dimension.
    pub block: [u32; 3],
    /// A thread's (vector) registers.
    pub registers: u32,
    /// A block's shared memory (LDS), static and dynamic.
    pub shared_bytes: u32,
    /// A thread's local memory (scratch).
    pub scratch_bytes: u32,
}

impl Shape {
    /// Stands for a number that is not known.
    pub const UNKNOWN: u32 = u32::MAX;
}

/// Borrowed text, which need not end in NUL.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Text<'a> {
    start: *const u8,
    len: usize,
    borrow: core::marker::PhantomData<&'a [u8]>,
}

impl<'a> Text<'a> {
    /// Borrows `bytes`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            start: bytes.as_ptr(),
            len: bytes.len(),
            borrow: core::marker::PhantomData,
        }
    }

    /// The bytes that were borrowed.
    pub fn bytes(self) -> &'a [u8] {
        // SAFETY: `new` is the only constructor, and `'a` keeps its slice alive.
        unsafe { core::slice::from_raw_parts(self.start, self.len) }
    }
}

/// One value of a [`NameKind::Metric`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Observed {
    /// The metric.
    pub name: u32,
    /// The value.
    pub value: f64,
    /// What it adds to the sum of the thread's innermost region; NaN if it has no such sum.
    pub growth: f64,
}

/// The most values that an [`Observer`] can give at once.
pub const MAX_OBSERVED: usize = 64;

/// Reads the calling thread's metrics, and returns how many it has.
pub type Observer = extern "C" fn(values: &mut [Observed; MAX_OBSERVED]) -> usize;

/// What the recorder offers to adapters.
#[repr(C)]
pub struct Api {
    /// The id of a name: the same for the same kind and text, also after `fork`.
    pub define: extern "C" fn(kind: NameKind, text: Text<'_>) -> u32,
    /// The id of a name that reads `PREFIX@file:line`, for the code at `address`.
    pub define_code: extern "C" fn(kind: NameKind, address: usize, prefix: Text<'_>) -> u32,
    /// Opens a region on this thread.
    pub enter: extern "C" fn(name: u32),
    /// Closes a region on this thread.
    pub exit: extern "C" fn(name: u32),
    /// Opens a region that [`Api::pop`] closes, and returns how many of `stack` are open around it.
    pub push: extern "C" fn(stack: usize, name: u32) -> i32,
    /// Closes this thread's last region of `stack`, and returns what its push did, or -1.
    pub pop: extern "C" fn(stack: usize) -> i32,
    /// Notes that a [`NameKind::Mark`] was passed.
    pub mark: extern "C" fn(name: u32),
    /// Starts a [`NameKind::Range`], under an id that no other of this process has.
    pub start_range: extern "C" fn(id: u64, name: u32),
    /// Stops a range, from any thread.
    pub stop_range: extern "C" fn(id: u64),
    /// Pauses or resumes the thread with this Linux id, or with 0 every thread.
    pub switch: extern "C" fn(tid: u32, measuring: bool),
    /// A copy that ends in NUL and lasts, at the same address for the same text.
    pub keep: extern "C" fn(text: Text<'_>) -> *const c_char,
    /// The call path of this thread's open regions, or 0 for none.
    pub path: extern "C" fn() -> u32,
    /// The time on the events' clock.
    pub ticks: extern "C" fn() -> u64,
    /// Closes and reopens this thread's regions until they are `path`, as of `ticks`, which may
    /// lie as far back as its last event. It counts no visits.
    pub move_to: extern "C" fn(path: u32, ticks: u64),
    /// This thread's open regions, now. Ask before entering the launching call's own region.
    pub origin: extern "C" fn() -> Origin,
    /// [`Api::enter`], which returns the event's ticks.
    pub enter_timed: extern "C" fn(name: u32) -> u64,
    /// Records an MPI [`Record`](crate::mpi::Record), at the time of the thread's last event.
    pub mpi: extern "C" fn(argument: u32, words: &[u64; MPI_WORDS]),
    /// Records finished GPU work.
    pub activity: extern "C" fn(activity: &Activity),
    /// Records a finished kernel with its shape.
    pub kernel: extern "C" fn(activity: &Activity, shape: &Shape),
    /// Records a [`Detail`](crate::detail::Detail).
    pub detail: extern "C" fn(words: &[u64; DETAIL_WORDS]),
    /// Records the arguments of this thread's innermost region, a call.
    pub arguments: extern "C" fn(text: Text<'_>),
    /// Stores a GPU code object's file under `id`, a hash of it.
    pub code: extern "C" fn(id: u64, file: Text<'_>),
    /// Adds to the run's metadata.
    pub metadata: extern "C" fn(key: Text<'_>, value: Text<'_>),
    /// Adds a warning with a report code, such as `not_measured`, and a sentence with the cure.
    pub warn: extern "C" fn(code: Text<'_>, message: Text<'_>),
    /// Counts records that the vendor or the adapter lost.
    pub dropped: extern "C" fn(records: u64),
    /// Has the process's one observer called before each enter and exit, or no longer.
    pub observe: extern "C" fn(observer: Option<Observer>),
    /// Records a value, now.
    pub report: extern "C" fn(observed: &Observed),
    /// Records a metric's past values. `values` points to `len` pairs of rising [`Api::ticks`] and
    /// the bits of a double.
    pub series: unsafe extern "C" fn(name: u32, values: *const [u64; 2], len: usize),
    /// Whether the process waits for `ergscope_resume`.
    pub is_paused: extern "C" fn() -> bool,
    /// Has `hook` hand over the records that the adapter holds, before a tool writes in mid-run.
    pub before_delivery: extern "C" fn(hook: extern "C" fn()),
}

/// What `run --separate` asks of the GPU adapters. Times are on `CLOCK_BOOTTIME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Separation {
    /// How long each process may be held in all.
    pub limit_ns: u64,
    /// When measuring begins.
    pub from_ns: u64,
    /// When measuring ends.
    pub until_ns: u64,
}

impl Separation {
    /// The variable that holds it, as it is displayed.
    pub const VARIABLE: &str = "ERGSCOPE_SEPARATION_ORDERS";

    /// The inverse of displaying it.
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(',');
        Some(Self {
            limit_ns: words.next()?.parse().ok()?,
            from_ns: words.next()?.parse().ok()?,
            until_ns: words.next()?.parse().ok()?,
        })
    }
}

impl fmt::Display for Separation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            limit_ns,
            from_ns,
            until_ns,
        } = self;
        write!(formatter, "{limit_ns},{from_ns},{until_ns}")
    }
}
