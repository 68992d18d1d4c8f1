//! Work that ran on a GPU.

use serde::{Deserialize, Serialize};

use crate::{NameId, PathId, Paths};

/// A kernel, copy or memset. Times are on `CLOCK_BOOTTIME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    /// The id of its [`Fact::Process`](crate::Fact::Process).
    pub process: u32,
    /// The kernel, or the copy's direction.
    pub name: NameId,
    /// Where it ran.
    pub device: NameId,
    /// The vendor's number for its stream or queue.
    pub stream: u64,
    /// When it started.
    pub start_ns: u64,
    /// When it ended; never before `start_ns`.
    pub end_ns: u64,
    /// Bytes moved or set.
    pub bytes: u64,
    /// The call that asked for it, if that was seen.
    pub launch: Option<Launch>,
    /// How a kernel was launched, if that was seen.
    pub shape: Option<Shape>,
}

/// How a kernel was launched. `None` is what the vendor did not tell.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct Shape {
    /// Blocks (workgroups) in each dimension.
    pub grid: Option<[u32; 3]>,
    /// A block's threads in each dimension.
    pub block: Option<[u32; 3]>,
    /// A thread's (vector) registers.
    pub registers: Option<u32>,
    /// A block's shared memory (LDS), static and dynamic.
    pub shared_bytes: Option<u32>,
    /// A thread's local memory (scratch).
    pub scratch_bytes: Option<u32>,
}

impl Shape {
    /// The blocks of the whole grid.
    pub fn blocks(&self) -> Option<u64> {
        let [x, y, z] = self.grid?.map(u64::from);
        (x * y).checked_mul(z)
    }
}

/// The call behind an [`Activity`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The regions that were open around it, in [`Activities::paths`].
    pub path: PathId,
    /// The Linux id of the calling thread.
    pub tid: u32,
    /// When the call began.
    pub time_ns: u64,
}

/// A batch of GPU work, in no particular order. It needs no other to be understood.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Activities {
    /// The call paths that launched it.
    pub paths: Paths,
    /// The work.
    pub list: Vec<Activity>,
}
