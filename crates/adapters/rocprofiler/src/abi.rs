//! The part of rocprofiler-sdk's C interface that we use.
//!
//! A structure that begins with its size is declared only as far as we read it.

use std::ffi::{c_char, c_int, c_void};
use std::mem::{MaybeUninit, offset_of};

pub type Status = c_int;
pub const SUCCESS: Status = 0;

/// Kinds of callback.
pub const HSA_CORE_CALL: u32 = 1;
pub const HSA_AMD_CALL: u32 = 2;
pub const HIP_CALL: u32 = 5;
pub const CODE_OBJECT: u32 = 10;
pub const DISPATCH: u32 = 12;

/// Operations of [`CODE_OBJECT`].
pub const OBJECT: u32 = 1;
pub const KERNEL_SYMBOL: u32 = 2;

/// The operation of [`DISPATCH`] that runs on the submitting thread.
pub const ENQUEUE: u32 = 1;

/// The phase of a call's entry or of a load. The other is that of an exit or an unload.
pub const BEGIN: u32 = 1;

/// Kinds of record, and of the request for an id that precedes each.
pub const COPY: u32 = 10;
pub const KERNEL: u32 = 11;

pub const CATEGORY_TRACING: u32 = 1;
pub const POLICY_LOSSLESS: u32 = 2;
pub const AGENT_VERSION: u32 = 1;
pub const AGENT_GPU: u32 = 2;

/// The SDK's filters hold operations below this.
pub const FILTERED_OPERATIONS: u32 = 512;

/// What a tool answers to `rocprofiler_configure`.
#[repr(C)]
pub struct Client {
    pub size: usize,
    pub initialize: extern "C" fn(finalize: *const c_void, data: *mut c_void) -> c_int,
    pub finalize: extern "C" fn(data: *mut c_void),
    pub data: usize,
}

/// What a callback is given, by value. `MAJOR` is the SDK's, which added a word in version 1.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Event<const MAJOR: usize> {
    _context: u64,
    _thread: u64,
    /// Counts the process's traced calls.
    pub serial: u64,
    /// Our answer to the request, in a dispatch's callback.
    pub id: u64,
    _ancestor: [u64; MAJOR],
    pub kind: u32,
    pub operation: u32,
    pub phase: u32,
    pub payload: *const c_void,
}

const _: () = assert!(size_of::<Event<0>>() == 56 && offset_of!(Event<0>, kind) == 32);
const _: () = assert!(size_of::<Event<1>>() == 64 && offset_of!(Event<1>, kind) == 40);

/// `kept` lasts from a call's entry to its exit.
pub type OnEvent<const MAJOR: usize> =
    unsafe extern "C" fn(event: Event<MAJOR>, kept: *mut u64, data: *mut c_void);

pub type OnRequest = unsafe extern "C" fn(
    thread: u64,
    context: u64,
    kind: u32,
    operation: u32,
    serial: u64,
    id: *mut u64,
    data: *mut c_void,
) -> c_int;

pub type OnRecords = unsafe extern "C" fn(
    context: u64,
    buffer: u64,
    headers: *const *const Header,
    count: usize,
    tag: usize,
    dropped_so_far: u64,
);

#[repr(C)]
pub struct Header {
    pub category: u32,
    pub kind: u32,
    pub payload: *const c_void,
}

/// The headers that [`OnRecords`] was given.
///
/// # Safety
/// Those must be its arguments, and `'a` must end with that call.
pub unsafe fn headers<'a>(
    start: *const *const Header,
    count: usize,
) -> impl Iterator<Item = &'a Header> {
    // SAFETY: the caller's promise.
    (0..count).filter_map(move |index| unsafe { start.add(index).read().as_ref() })
}

/// What the records of kernels and copies begin with.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span {
    _size: u64,
    _kind: u32,
    _operation: u32,
    _serial: u64,
    /// Our answer to the request.
    pub id: u64,
    _thread: u64,
    pub start_ns: u64,
    pub end_ns: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Kernel {
    pub span: Span,
    pub dispatch: Dispatch,
}

/// The payload of [`ENQUEUE`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Enqueued {
    _size: u64,
    _times: [u64; 2],
    pub dispatch: Dispatch,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dispatch {
    _size: u64,
    pub agent: u64,
    pub queue: u64,
    pub symbol: u64,
    /// Counts the process's dispatches.
    pub number: u64,
    pub scratch_bytes: u32,
    pub shared_bytes: u32,
    pub block: [u32; 3],
    threads: [u32; 3],
}

impl Dispatch {
    /// The blocks in each dimension, of which the last may be partial.
    #[inline]
    pub fn grid(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| match self.block[axis] {
            0 | 1 => self.threads[axis],
            block => self.threads[axis].div_ceil(block),
        })
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Transfer {
    pub span: Span,
    pub destination: u64,
    pub source: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Symbol {
    _size: u64,
    pub id: u64,
    _object: u64,
    pub name: *const c_char,
    _descriptor: u64,
    _segments: [u32; 4],
    _scalar_registers: u32,
    pub vector_registers: u32,
    pub accumulation_registers: u32,
}

/// The payload of a call, whose arguments are laid out as a C structure.
#[repr(C)]
pub struct Call {
    _size: u64,
    pub arguments: [MaybeUninit<u64>; 7],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Agent {
    _size: u64,
    pub id: u64,
    pub kind: u32,
    _properties: [MaybeUninit<u32>; 57],
    /// Such as `gfx90a`.
    pub target: *const c_char,
    _more_names: [MaybeUninit<u64>; 3],
    pub kfd_node: u32,
}

const _: () = assert!(offset_of!(Span, id) == 24 && size_of::<Span>() == 56);
const _: () = assert!(offset_of!(Kernel, dispatch) == 56 && offset_of!(Transfer, bytes) == 72);
const _: () = assert!(offset_of!(Symbol, name) == 24 && offset_of!(Agent, kfd_node) == 280);
const _: () = assert!(offset_of!(Symbol, vector_registers) == 60 && size_of::<Symbol>() == 72);
const _: () = assert!(offset_of!(Dispatch, threads) == 60 && offset_of!(Agent, target) == 248);

/// Whether `ROCR_VISIBLE_DEVICES` hides the agent. Versions before 0.6 do not say.
///
/// # Safety
/// `agent` must be null, or the SDK's description of one.
pub unsafe fn is_hidden(agent: *const c_void) -> bool {
    // SAFETY: the caller's promise. The first bit of this word is that of the HSA runtime.
    unsafe { whole::<[u32; 76]>(agent).is_some_and(|words| (*words)[292 / 4] & 1 == 0) }
}

/// The structure at `start`, unless its size says that it is shorter than `T`.
///
/// # Safety
/// `start` must be null, or point to the SDK's structure for `T`.
pub unsafe fn whole<T>(start: *const c_void) -> Option<*const T> {
    // SAFETY: each of these structures begins with its size.
    let size = (!start.is_null()).then(|| unsafe { start.cast::<u64>().read_unaligned() })?;
    (size >= size_of::<T>() as u64).then_some(start.cast())
}

/// A copy of what [`whole`] accepts. The SDK's buffers promise no alignment.
///
/// # Safety
/// As for [`whole`].
pub unsafe fn read<T: Copy>(start: *const c_void) -> Option<T> {
    // SAFETY: the caller's promise, and the size was checked.
    unsafe { whole::<T>(start).map(|whole| whole.read_unaligned()) }
}
