//! What HIP's calls mean, whether its own callback or rocprofiler-sdk reports them.

pub mod hsa;
pub mod memory;
pub mod transfer;

use std::cell::Cell;
use std::ffi::c_void;

use ergscope_adapter_common::{NameKind, Recorder};

thread_local! {
    /// HIP calls its own interface, and so do we. Only the program's call is a region.
    static IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Notes that this thread begins a call. Fails if it is in one already.
#[inline]
pub fn enter_call() -> bool {
    !IN_CALL.replace(true)
}

/// Ends what [`enter_call`] began.
#[inline]
pub fn leave_call() {
    IN_CALL.set(false);
}

/// Whether this thread is in a call.
#[inline]
pub fn is_in_call() -> bool {
    IN_CALL.get()
}

/// The name of the GPU that is this node of the driver.
#[inline]
pub fn device_name(recorder: Recorder, kfd_node: u32) -> u32 {
    thread_local! {
        static LAST: Cell<Option<(u32, u32)>> = const { Cell::new(None) };
    }
    if let Some((node, name)) = LAST.get()
        && node == kfd_node
    {
        return name;
    }
    let name = recorder.define(NameKind::Device, format!("kfd:{kfd_node}").as_bytes());
    LAST.set(Some((kfd_node, name)));
    name
}

/// Adds the driver's version to the run's metadata.
pub fn note_driver(recorder: Recorder) {
    if let Ok(driver) = std::fs::read_to_string("/sys/module/amdgpu/version") {
        recorder.metadata("gpu.driver_version", driver.trim());
    }
}

/// A call's arguments, laid out as a C structure. Offsets are in bytes.
#[derive(Clone, Copy)]
pub struct Arguments(*const c_void);

impl Arguments {
    /// # Safety
    /// The call's arguments must be at `start`, and only those may be read, during the call.
    pub unsafe fn at(start: *const c_void) -> Self {
        Self(start)
    }

    /// An argument of four bytes.
    #[inline]
    pub fn int(self, offset: usize) -> u32 {
        // SAFETY: the promise given to `at`.
        unsafe { self.0.byte_add(offset).cast::<u32>().read_unaligned() }
    }

    /// An argument of eight bytes.
    #[inline]
    pub fn long(self, offset: usize) -> u64 {
        // SAFETY: the promise given to `at`.
        unsafe { self.0.byte_add(offset).cast::<u64>().read_unaligned() }
    }

    /// The eight bytes that an argument points to, unless it is null.
    pub fn result(self, offset: usize) -> Option<u64> {
        let address = self.long(offset) as *const u64;
        // SAFETY: the promise given to `at`; the program passed this address for a result.
        (!address.is_null()).then(|| unsafe { address.read_unaligned() })
    }
}
