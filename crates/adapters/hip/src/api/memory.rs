//! The device memory that calls allocate and free.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use ergscope_adapter_common::allocations::Allocations;
use ergscope_adapter_common::{Recorder, lock};

use super::hsa::{self, Owner};
use super::{Arguments, device_name};

static ALLOCATIONS: LazyLock<Mutex<Allocations>> = LazyLock::new(Mutex::default);
static SPANS_DEVICES: AtomicBool = AtomicBool::new(false);

/// Whether the program has had memory on more than one GPU.
#[inline]
pub(super) fn spans_devices() -> bool {
    SPANS_DEVICES.load(Relaxed)
}

/// Where the argument lies that follows the address of a result.
#[derive(Clone, Copy)]
pub enum Layout {
    /// Right after it, as in rocprofiler-sdk.
    Plain = 8,
    /// After a word for the result, as in HIP's callback.
    WithResults = 16,
}

/// What a call does to device memory. Numbers are offsets in its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It allocates, and pads the size unless `bytes` states it.
    Allocates {
        /// The address of the result.
        result: usize,
        /// The size.
        bytes: Option<usize>,
    },
    /// It frees its first argument.
    Frees,
    /// It frees what a device holds.
    Resets,
    /// It allocates without saying where or how much.
    Hides,
}

impl Effect {
    /// The effect of the call with this region name.
    pub fn of(name: &str, layout: Layout) -> Option<Self> {
        let allocates = |result, bytes| Self::Allocates { result, bytes };
        Some(match name {
            "hipMalloc" | "hipMallocAsync" | "hipMallocFromPoolAsync" | "hipExtMallocWithFlags" => {
                allocates(0, Some(layout as usize))
            }
            "hipMallocPitch" | "hipMemAllocPitch" | "hipMalloc3D" => allocates(0, None),
            "hsa_memory_allocate" => allocates(16, Some(8)),
            "hsa_amd_memory_pool_allocate" => allocates(24, Some(8)),
            "hipFree" | "hipFreeAsync" | "hsa_memory_free" | "hsa_amd_memory_pool_free" => {
                Self::Frees
            }
            "hipDeviceReset" => Self::Resets,
            "hipMemCreate" | "hipGraphAddMemAllocNode" | "hsa_amd_vmem_handle_create" => {
                Self::Hides
            }
            "hipMallocArray" | "hipMalloc3DArray" | "hipArrayCreate" | "hipArray3DCreate" => {
                Self::Hides
            }
            "hipMallocMipmappedArray" | "hipMipmappedArrayCreate" => Self::Hides,
            _ => return None,
        })
    }

    /// Runs as the call begins: afterwards another thread may have been given a freed address.
    pub fn before(self, recorder: Recorder, arguments: Arguments) {
        if self == Self::Frees {
            free(recorder, arguments.long(0));
        }
    }

    /// Runs once the call with this name has returned and its region is closed.
    pub fn after(self, recorder: Recorder, name: &str, arguments: Arguments) {
        match self {
            Self::Allocates { result, bytes } => {
                let address = arguments.result(result).unwrap_or(0);
                let asked = bytes.map(|offset| arguments.long(offset));
                if address != 0 && asked != Some(0) {
                    allocate(recorder, name, address, asked);
                }
            }
            Self::Frees => {}
            Self::Resets => {
                let mut addresses = lock(&ALLOCATIONS).addresses();
                addresses.retain(|&address| hsa::owner(address) == Owner::Unknown);
                addresses.into_iter().for_each(|gone| free(recorder, gone));
            }
            Self::Hides => warn_of_hidden(recorder, name),
        }
    }
}

fn allocate(recorder: Recorder, call: &str, address: u64, asked: Option<u64>) {
    match hsa::owner(address) {
        // A call that fails may leave the address of an earlier allocation in its result.
        Owner::Gpu { kfd_node, bytes } if asked <= Some(bytes) => {
            let (device, origin) = (device_name(recorder, kfd_node), recorder.origin());
            let mut all = lock(&ALLOCATIONS);
            let level = all.allocated(device, address, asked.unwrap_or(bytes));
            SPANS_DEVICES.store(all.devices() > 1, Relaxed);
            drop(all);
            level.inspect(|level| level.record(recorder, origin));
        }
        // A pool may map its memory itself, and a graph's is not there yet.
        Owner::Unknown if call.ends_with("Async") => warn_of_hidden(recorder, call),
        _ => {}
    }
}

fn free(recorder: Recorder, address: u64) {
    let level = lock(&ALLOCATIONS).freed(address);
    level.inspect(|level| level.record(recorder, recorder.origin()));
}

fn warn_of_hidden(recorder: Recorder, call: &str) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Relaxed) {
        recorder.not_measured(&format!(
            "the figures of device memory leave out arrays, graphs' memory and mapped memory, \
             such as that of {call}; the GPU's own gauge of used memory includes them"
        ));
    }
}
