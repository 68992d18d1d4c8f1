//! Values that are summed by subject, and that stand beside a trace and a profile alike.

use serde::{Deserialize, Serialize};

use crate::{CountPart, NameId, PathId, Paths, Shape, Tally};

/// The values of one [`Detail`] of device memory lie between two multiples of this.
pub const MEMORY_SPAN_NS: u64 = 1_000_000;

/// What a [`Detail`]'s values say.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "subject", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum Subject {
    /// The nanoseconds of a kernel's launches in one shape.
    Launches { kernel: NameId, shape: Shape },
    /// Calls of a GPU runtime with these arguments. Each value is 1.
    Arguments { call: NameId, text: String },
    /// The bytes of allocations on a device.
    Allocated { device: NameId },
    /// The bytes that were given back.
    Freed { device: NameId },
    /// The bytes that the process held on a device, just after each allocation.
    InUse { device: NameId },
    /// A hardware counter's values, one a launch of `blocks` blocks (0 if unknown). With `adds`,
    /// launches' values add up; without, they are averaged.
    Counter {
        kernel: NameId,
        device: NameId,
        counter: NameId,
        unit: Option<NameId>,
        blocks: u64,
        adds: bool,
    },
    /// Numbers of samples on one instruction of the code object `code` (0 if unknown). `offset`
    /// counts from the start of the symbol `function`, or without one is an address of the ELF file.
    PcSamples {
        kernel: Option<NameId>,
        device: NameId,
        function: Option<NameId>,
        stall: Option<NameId>,
        code: u64,
        offset: u64,
    },
    /// Numbers of samples that were lost.
    PcSamplesLost { device: NameId },
    /// Part of what the CPU counter with this index counted in the path's innermost region.
    CpuCount { counter: u32, part: CountPart },
    /// What a metric grew by in the path's innermost region.
    Growth { metric: NameId },
    /// The joules that another tool's profile states for the path alone.
    Joules,
    /// The path's inclusive nanoseconds on each rank that was in it, where a profile's ranks are
    /// [merged](crate::Lacks::merged_ranks).
    RankTimes,
    /// Written by a later release, and of no use to this one.
    #[serde(other)]
    Unknown,
}

impl Subject {
    /// The kernel that it is about.
    pub fn kernel(&self) -> Option<NameId> {
        match *self {
            Self::Launches { kernel, .. } | Self::Counter { kernel, .. } => Some(kernel),
            Self::PcSamples { kernel, .. } => kernel,
            _ => None,
        }
    }
}

/// The values of one subject and call path in a short span.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    /// The id of its [`Fact::Process`](crate::Fact::Process).
    pub process: u32,
    /// When the first was taken, on `CLOCK_BOOTTIME`.
    pub time_ns: u64,
    /// The regions that were open, in [`Details::paths`].
    pub path: PathId,
    /// What they say.
    pub subject: Subject,
    /// The values.
    pub values: Tally,
}

/// A batch of details, in no particular order. It needs no other to be understood.
///
/// Those of device memory cover the whole run, because what was allocated during a pause is
/// still in use after it. The others cover the measured time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// The call paths that they refer to.
    pub paths: Paths,
    /// The details.
    pub list: Vec<Detail>,
}

/// A stretch of a GPU code object's file. Several processes may each give the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodePart<'a> {
    /// A hash of the whole file, as in [`Subject::PcSamples`].
    pub code: u64,
    /// The length of the whole file.
    pub total_bytes: u64,
    /// Where this stretch starts.
    pub offset: u64,
    /// The stretch.
    pub bytes: &'a [u8],
}
