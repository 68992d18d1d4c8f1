//! HIP's calls with which kernels are saved for, compared after and repeated.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::Mutex;

use ergscope_adapter_common::library::{self, Library};
use ergscope_adapter_common::separate::{self, Block, Gpu, Reach, Refusal, Span, arguments};
use ergscope_adapter_common::{lock, vendor_calls};

use super::code::Catalogue;
use super::effects::Way;
use crate::api::Arguments;

const DEVICE_TO_HOST: u32 = 2;
const DEVICE_TO_DEVICE: u32 = 3;

/// Memory is compared on the host, this much at a time.
const CHUNK_BYTES: u64 = 64 * Block::BYTES;

#[derive(Clone, Copy)]
#[repr(C)]
struct Dim3([u32; 3]);

vendor_calls! {
    struct Calls {
        device = "hipGetDevice"(device: *mut i32);
        set_device = "hipSetDevice"(device: i32);
        attribute = "hipDeviceGetAttribute"(value: *mut i32, attribute: u32, device: i32);
        synchronize = "hipDeviceSynchronize"();
        allocate = "hipMalloc"(address: *mut u64, bytes: u64);
        free = "hipFree"(address: u64);
        allocation_at = "hipMemGetAddressRange"(start: *mut u64, bytes: *mut u64, address: u64);
        copy = "hipMemcpy"(to: u64, from: u64, bytes: u64, kind: u32);
        queue_copy = "hipMemcpyAsync"(to: u64, from: u64, bytes: u64, kind: u32, stream: u64);
        launch = "hipLaunchKernel"(
            function: u64, grid: Dim3, block: Dim3, arguments: u64, shared: u64, stream: u64);
        launch_in_threads = "hipExtModuleLaunchKernel"(
            function: u64, x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared: u64, stream: u64, arguments: u64, extra: u64, start: u64, end: u64, flags: u32);
    }
}

#[derive(Clone, Copy)]
pub struct Launch {
    way: Way,
    function: u64,
    /// The grid, the block and the shared bytes.
    size: [u32; 7],
    arguments: u64,
    extra: u64,
}

impl Launch {
    pub fn read(way: Way, call: Arguments) -> Self {
        let (shared, arguments, extra) = match way {
            Way::ByAddress => (48, 32, None),
            Way::FromModule | Way::InThreads => (32, 48, Some(64)),
        };
        Self {
            way,
            function: call.long(0),
            size: [8, 12, 16, 20, 24, 28, shared].map(|offset| call.int(offset)),
            arguments: call.long(arguments),
            extra: extra.map_or(0, |offset| call.long(offset)),
        }
    }

    pub fn shape(&self) -> u64 {
        separate::shape(&self.size)
    }
}

type NameOf = unsafe extern "C" fn(function: u64, stream: u64) -> *const c_char;

pub struct Hip {
    calls: Calls,
    name_by_address: NameOf,
    /// It ignores the stream.
    name_in_module: NameOf,
    catalogue: Mutex<Catalogue>,
}

impl Hip {
    pub fn bind(runtime: Library) -> Result<Self, String> {
        // SAFETY: the types are those of HIP's headers. Its symbols include the HSA runtime's.
        unsafe {
            Ok(Self {
                calls: Calls::bind(runtime)?,
                name_by_address: runtime.function(c"hipKernelNameRefByPtr")?,
                name_in_module: runtime.function(c"hipKernelNameRef")?,
                catalogue: Mutex::new(Catalogue::new(runtime)?),
            })
        }
    }

    /// The calling thread's device.
    pub fn device(&self) -> usize {
        let mut device = 0;
        // SAFETY: the result is a live integer.
        let _ = unsafe { self.calls.device(&mut device) };
        device as usize
    }

    pub fn kernel_name<'a>(&self, launch: &Launch) -> Option<&'a [u8]> {
        let name_of = match launch.way {
            Way::ByAddress => self.name_by_address,
            Way::FromModule | Way::InThreads => self.name_in_module,
        };
        // SAFETY: the program is launching this function, and HIP keeps its name meanwhile.
        unsafe { library::text(name_of(launch.function, 0)) }.map(CStr::to_bytes)
    }

    fn download(&self, from: u64, bytes: u64, to: &mut Vec<u8>) -> Result<(), Refusal> {
        to.resize(bytes as usize, 0);
        // SAFETY: the buffer has this length, and the device memory was seen to exist.
        unsafe {
            self.calls
                .copy(to.as_mut_ptr() as u64, from, bytes, DEVICE_TO_HOST)
        }
    }
}

impl Gpu for Hip {
    type Launch = Launch;

    const PAUSES_NS: Range<u64> = 5_000_000..30_000_000;
    const MOST_BYTES: u64 = 2 << 30;

    fn attach(&self, device: usize) -> Result<(), Refusal> {
        // SAFETY: HIP checks the number.
        unsafe { self.calls.set_device(device as i32) }
    }

    fn finish(&self) -> Result<(), Refusal> {
        // SAFETY: the call has no preconditions.
        unsafe { self.calls.synchronize() }
    }

    fn inspect(&self, name: &[u8], launch: &Launch) -> Result<Reach, Refusal> {
        const INTEGRATED: u32 = 16;
        let mut is_apu = 0;
        // SAFETY: the result is a live integer.
        unsafe {
            self.calls
                .attribute(&mut is_apu, INTEGRATED, self.device() as i32)
        }?;
        // On an APU, host threads use what `hipMalloc` gives as their own.
        if is_apu != 0 {
            return Err(Refusal::Managed);
        }
        let mut catalogue = lock(&self.catalogue);
        let sizes = catalogue.check(name)?.into_iter();
        // SAFETY: the program's call has not returned.
        let given =
            unsafe { arguments::read(launch.arguments as usize, launch.extra as usize, sizes) };
        let words = given.into_iter().flat_map(arguments::words);
        Ok(Reach {
            variables: Vec::new(),
            pointers: words.filter(|&word| catalogue.is_known(word)).collect(),
        })
    }

    fn exists(&self, memory: &Span) -> bool {
        let (mut start, mut bytes) = (0, 0);
        // SAFETY: HIP accepts any address, and the results are live integers.
        let found = unsafe {
            self.calls
                .allocation_at(&mut start, &mut bytes, memory.start)
        };
        found.is_ok() && start == memory.start && memory.end <= start + bytes
    }

    fn allocate(&self, bytes: u64) -> Result<u64, Refusal> {
        let mut address = 0;
        // SAFETY: the result is a live integer.
        unsafe { self.calls.allocate(&mut address, bytes) }.map(|()| address)
    }

    fn free(&self, address: u64) {
        // SAFETY: the allocation is ours.
        let _ = unsafe { self.calls.free(address) };
    }

    fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<(), Refusal> {
        // SAFETY: both lie in allocations that were seen to exist.
        unsafe { self.calls.queue_copy(to, from, bytes, DEVICE_TO_DEVICE, 0) }
    }

    fn launch(&self, launch: &Launch) -> Result<(), Refusal> {
        let &Launch {
            way,
            function,
            size: [x, y, z, u, v, w, shared],
            arguments,
            extra,
        } = launch;
        let [x, y, z] = match way {
            Way::FromModule => {
                [(x, u), (y, v), (z, w)].map(|(grid, block)| grid.wrapping_mul(block))
            }
            Way::ByAddress | Way::InThreads => [x, y, z],
        };
        let (calls, shared) = (&self.calls, shared.into());
        // SAFETY: the program's call has not returned, and was made with these arguments.
        unsafe {
            if way == Way::ByAddress {
                let (grid, block) = (Dim3([x, y, z]), Dim3([u, v, w]));
                calls.launch(function, grid, block, arguments, shared, 0)
            } else {
                calls.launch_in_threads(
                    function, x, y, z, u, v, w, shared, 0, arguments, extra, 0, 0, 0,
                )
            }
        }
    }

    fn changed(&self, pieces: &[Block]) -> Result<Vec<bool>, Refusal> {
        let (mut live, mut copy, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        for chunk in pieces.iter().flat_map(|piece| piece.parts(CHUNK_BYTES)) {
            self.download(chunk.live, chunk.bytes, &mut live)?;
            self.download(chunk.copy, chunk.bytes, &mut copy)?;
            let [live, copy] = [&live, &copy].map(|side| side.chunks(Block::BYTES as usize));
            changed.extend(live.zip(copy).map(|(live, copy)| live != copy));
        }
        Ok(changed)
    }
}
