//! The four layouts of a sample.

use ergscope_adapter_common::rocm::Version;

use crate::abi::Header;

const CATEGORY: u32 = 2;

/// The names of why a wave did not issue its instruction, by the SDK's number.
pub const STALLS: [&str; 11] = [
    "unknown",
    "no_instruction",
    "alu_dependency",
    "waitcnt",
    "internal_instruction",
    "barrier",
    "not_selected",
    "pipe_stalled",
    "other_wait",
    "sleeping",
    "issued",
];
const ISSUED: usize = STALLS.len() - 1;

/// A sample's length and offsets, in bytes.
struct Layout {
    bytes: u64,
    object: Option<usize>,
    offset: usize,
    id: usize,
    /// The byte that says if the wave issued, and the one that says why not.
    stall: Option<[usize; 2]>,
}

const fn host_trap(bytes: u64, object: Option<usize>, offset: usize, id: usize) -> Layout {
    Layout {
        bytes,
        object,
        offset,
        id,
        stall: None,
    }
}

const OF_0_4: Layout = host_trap(80, None, 16, 64);
const OF_0_5: Layout = host_trap(88, Some(16), 24, 72);
const HOST_TRAP: Layout = host_trap(88, Some(16), 24, 64);
const STOCHASTIC: Layout = Layout {
    stall: Some([10, 96]),
    ..host_trap(104, Some(24), 32, 88)
};

pub struct Sample {
    /// The SDK's id of the code object. Without one, `offset` is an address on the GPU.
    pub object: Option<u64>,
    /// From where the code object was loaded.
    pub offset: u64,
    /// Our answer to the request for its dispatch.
    pub id: u64,
    /// A place in [`STALLS`].
    pub stall: Option<usize>,
}

pub enum Record {
    Sample(Sample),
    /// A sample that the hardware spoilt.
    Invalid,
    /// One that is shorter than its version's, or of an unknown kind.
    Unreadable,
    /// No sample.
    Other,
}

/// # Safety
/// The header must be the SDK's.
#[inline]
pub unsafe fn read(version: Version, header: &Header) -> Record {
    let layout = match (header.category, version.major, version.minor, header.kind) {
        (CATEGORY, 0, 4, 1) => &OF_0_4,
        // These mark the loading and unloading of a code object.
        (CATEGORY, 0, 4, 2 | 3) => return Record::Other,
        (CATEGORY, 0, 5, 1) => &OF_0_5,
        (CATEGORY, 0, 6, 1) | (CATEGORY, 1, _, 2) => &HOST_TRAP,
        (CATEGORY, 1, _, 3) => &STOCHASTIC,
        (CATEGORY, 1, _, 1) => return Record::Invalid,
        (CATEGORY, ..) => return Record::Unreadable,
        _ => return Record::Other,
    };
    // SAFETY: a sample begins with its size, and the rest is read only if that covers it.
    let word = |at| unsafe { header.payload.byte_add(at).cast::<u64>().read_unaligned() };
    if header.payload.is_null() || word(0) < layout.bytes {
        return Record::Unreadable;
    }
    let stall = layout.stall.map(|[issued, reason]| {
        match (word(issued) & 1, word(reason) as usize & 0xF) {
            (1, _) => ISSUED,
            (_, reason @ ..ISSUED) => reason,
            _ => 0,
        }
    });
    Record::Sample(Sample {
        object: layout.object.map(word),
        offset: word(layout.offset),
        id: word(layout.id),
        stall,
    })
}
