//! Follows device memory through the driver's calls, which the runtime's end in too. Parameters
//! are laid out as in CUPTI's `generated_cuda_meta.h`.

use std::collections::{BTreeMap, HashMap};

use ergscope_adapter_common::Origin;
use ergscope_adapter_common::allocations::{Allocations, Level};
use ergscope_adapter_common::lock;

use crate::functions::CallData;
use crate::tracer::Tracer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Allocates,
    AllocatesRows,
    /// An array, described by so many sides and then its format.
    AllocatesArray(usize),
    /// From a pool, which outlives the context and may be another device's or the host's.
    Borrows,
    Frees,
    /// Physical memory, which lasts while it has a handle or a mapping.
    Creates,
    Retains,
    Releases,
    Maps,
    Unmaps,
}

impl Change {
    /// The change of the call with this region name.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name {
            "cuMemAlloc" | "cuMemAllocManaged" => Self::Allocates,
            "cuMemAllocPitch" => Self::AllocatesRows,
            "cuArrayCreate" => Self::AllocatesArray(2),
            "cuArray3DCreate" => Self::AllocatesArray(3),
            "cuMemAllocAsync" | "cuMemAllocFromPoolAsync" => Self::Borrows,
            "cuMemFree" | "cuMemFreeAsync" | "cuArrayDestroy" => Self::Frees,
            "cuMemCreate" => Self::Creates,
            "cuMemRetainAllocationHandle" => Self::Retains,
            "cuMemRelease" => Self::Releases,
            "cuMemMap" => Self::Maps,
            "cuMemUnmap" => Self::Unmaps,
            _ => return None,
        })
    }

    /// Memory is given back on entry: afterwards another thread may have got the same address.
    fn is_on_entry(self) -> bool {
        matches!(self, Self::Frees | Self::Releases | Self::Unmaps)
    }
}

#[derive(Default)]
pub struct Memory {
    levels: Allocations,
    /// By address: the context with which an allocation ends.
    owners: HashMap<u64, usize>,
    /// By handle: how many references and mappings keep physical memory.
    references: HashMap<u64, u32>,
    /// By address: the handle.
    mappings: BTreeMap<u64, u64>,
}

/// Keeps a handle apart from the addresses.
fn key(handle: u64) -> u64 {
    handle | 1 << 63
}

impl Memory {
    fn refer(&mut self, handle: u64) -> Option<()> {
        self.references.get_mut(&handle).map(|count| *count += 1)
    }

    fn release(&mut self, handle: u64) -> Option<Level> {
        let count = self.references.get_mut(&handle)?;
        *count -= 1;
        (*count == 0).then(|| self.references.remove(&handle))?;
        self.levels.freed(key(handle))
    }

    fn unmap(&mut self, start: u64, bytes: u64) -> Vec<Level> {
        let inside = self.mappings.range(start..start.saturating_add(bytes));
        let inside: Vec<_> = inside.map(|(&start, &handle)| (start, handle)).collect();
        let unmap = |(start, handle)| self.mappings.remove(&start).and(self.release(handle));
        inside.into_iter().filter_map(unmap).collect()
    }
}

pub fn context_ends(tracer: &Tracer, context: usize, origin: Origin) {
    let Memory { levels, owners, .. } = &mut *lock(&tracer.memory);
    let owned = owners.extract_if(|_, owner| *owner == context);
    let freed = owned.filter_map(|(address, _)| levels.freed(address));
    freed.for_each(|level| level.record(tracer.recorder, origin));
}

/// Runs before and after a call.
///
/// # Safety
/// `data` must be that of a call with this change.
pub unsafe fn note(tracer: &Tracer, change: Change, data: &CallData, origin: Origin) -> Option<()> {
    let is_now = match change.is_on_entry() {
        true => data.site == 0,
        false => data.status() == Some(0),
    };
    (is_now && !data.parameters.is_null()).then_some(())?;
    // SAFETY: the caller's promise: these parameters exist, and the results were written.
    let word = |index| unsafe { data.parameters.cast::<u64>().add(index).read() };
    // SAFETY: as above.
    let result = |index| unsafe { (word(index) as *const u64).read_unaligned() };
    let record = |level: Level| level.record(tracer.recorder, origin);
    let here = || tracer.cupti.ordinal(data.context);
    let memory = || lock(&tracer.memory);
    let (ordinal, bytes) = match change {
        Change::Allocates => (here()?, word(1)),
        Change::AllocatesRows => (here()?, result(1).checked_mul(word(3))?),
        // SAFETY: as above.
        Change::AllocatesArray(sides) => (here()?, unsafe { array_bytes(word(1) as _, sides) }?),
        Change::Borrows => (tracer.driver.holder(result(0), here)?, word(1)),
        Change::Creates => {
            const ON_DEVICE: u32 = 1;
            // SAFETY: as above. `CUmemAllocationProp` begins with two words and the location.
            let [_, _, place, ordinal] = unsafe { (word(2) as *const [u32; 4]).read() };
            ((place == ON_DEVICE).then_some(ordinal)?, word(1))
        }
        Change::Frees => {
            let mut memory = memory();
            memory.owners.remove(&word(0));
            return memory.levels.freed(word(0)).map(record);
        }
        Change::Retains => return memory().refer(result(0)),
        Change::Releases => return memory().release(word(0)).map(record),
        Change::Maps => {
            let mut memory = memory();
            memory.refer(word(3))?;
            return memory.mappings.insert(word(0), word(3)).map(drop);
        }
        Change::Unmaps => {
            memory()
                .unmap(word(0), word(1))
                .into_iter()
                .for_each(record);
            return None;
        }
    };
    let (device, mut address, mut memory) = (tracer.device(ordinal), result(0), memory());
    if change == Change::Creates {
        memory.references.insert(address, 1);
        address = key(address);
    } else if change != Change::Borrows {
        memory.owners.insert(address, data.context);
    }
    memory.levels.allocated(device, address, bytes).map(record)
}

/// The bytes of an array's elements, if they are plain numbers.
///
/// # Safety
/// `descriptor` must be a `CUDA_ARRAY_DESCRIPTOR` or `CUDA_ARRAY3D_DESCRIPTOR`, with so many sides.
unsafe fn array_bytes(descriptor: *const u64, sides: usize) -> Option<u64> {
    // SAFETY: the caller's promise.
    let (sides, [format, channels]) = unsafe {
        let format = descriptor.add(sides).cast::<[u32; 2]>().read();
        (std::slice::from_raw_parts(descriptor, sides), format)
    };
    let channel_bytes = match format {
        0x01 | 0x08 => 1,
        0x02 | 0x09 | 0x10 => 2,
        0x03 | 0x0a | 0x20 => 4,
        _ => return None,
    };
    let element_bytes = channel_bytes * u64::from(channels);
    (sides.iter()).try_fold(element_bytes, |bytes, &side| bytes.checked_mul(side.max(1)))
}
