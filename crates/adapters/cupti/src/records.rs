//! Reads CUPTI's activity records.
//!
//! Each release appends fields, but those read here lie at the same offsets in the headers of
//! CUDA 11.8, 12.1, 12.8, 13.0 and 13.5.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;

use ergscope_adapter_common::{Direction, Shape, library};

const COPY: u32 = 1;
const MEMSET: u32 = 2;
/// Kernels run one at a time while this kind is on, but their code is left as it is.
pub const SERIAL_KERNEL: u32 = 3;
pub const CONCURRENT_KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;

/// The kinds that we ask for.
pub const KINDS: [u32; 4] = [CONCURRENT_KERNEL, COPY, MEMSET, PEER_COPY];

/// A kernel's name, which is not read until it is needed.
#[derive(Clone, Copy)]
pub struct Name<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Name<'a> {
    /// The records of one kernel share it.
    pub fn address(self) -> usize {
        self.0.addr()
    }

    pub fn text(self) -> &'a [u8] {
        // SAFETY: it is from a record, and lasts as long as that does.
        unsafe { library::text(self.0) }
            .unwrap_or(c"unnamed")
            .to_bytes()
    }
}

pub enum What<'a> {
    Kernel(Name<'a>, Shape),
    Transfer(Direction, u64),
}

pub struct Record<'a> {
    pub what: What<'a>,
    /// On CUPTI's clock; 0 if the work had not finished.
    pub start_ns: u64,
    pub end_ns: u64,
    /// CUDA's ordinal.
    pub device: u32,
    pub stream: u32,
    pub correlation: u32,
}

impl Record<'_> {
    /// The record at `start`, if it is a kernel's or a transfer's.
    ///
    /// # Safety
    /// `start` must come from `cuptiActivityGetNextRecord`, and its buffer must outlive the result.
    pub unsafe fn read(start: *const u8) -> Option<Self> {
        // SAFETY: every record begins with its kind, and the offsets lie within that kind's record.
        unsafe {
            let word = |offset| start.add(offset).cast::<u32>().read_unaligned();
            let long = |offset| start.add(offset).cast::<u64>().read_unaligned();
            let (what, [device, stream, correlation]) = match word(0) {
                CONCURRENT_KERNEL | SERIAL_KERNEL => {
                    let shape = Shape {
                        grid: [52, 56, 60].map(word),
                        block: [64, 68, 72].map(word),
                        registers: start.add(6).cast::<u16>().read_unaligned().into(),
                        shared_bytes: word(76).wrapping_add(word(80)),
                        scratch_bytes: Shape::UNKNOWN,
                    };
                    let name = Name(long(104) as *const _, PhantomData);
                    (What::Kernel(name, shape), [40, 48, 92])
                }
                COPY => (
                    What::Transfer(direction(start.add(4).read()), long(8)),
                    [32, 40, 44],
                ),
                MEMSET => (What::Transfer(Direction::Memset, long(8)), [32, 40, 44]),
                PEER_COPY => (What::Transfer(Direction::PeerToPeer, long(8)), [32, 40, 60]),
                _ => return None,
            };
            Some(Self {
                what,
                start_ns: long(16),
                end_ns: long(24),
                device: word(device),
                stream: word(stream),
                correlation: word(correlation),
            })
        }
    }
}

/// From `CUpti_ActivityMemcpyKind`, with arrays counted as device memory.
fn direction(kind: u8) -> Direction {
    match kind {
        1 | 3 => Direction::HostToDevice,
        2 | 4 => Direction::DeviceToHost,
        5..=8 => Direction::DeviceToDevice,
        9 => Direction::HostToHost,
        10 => Direction::PeerToPeer,
        _ => Direction::Other,
    }
}
