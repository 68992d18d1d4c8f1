//! Totals by call path, with enough of their timing to be set against a sensor.

use serde::{Deserialize, Serialize};

use crate::{NameId, PathId, Paths, Thread};

/// What a batch of stints and GPU work came to. It needs no other to be understood.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The call paths that the rest refers to. A kernel's extends its launcher's.
    pub paths: Paths,
    /// One for each stint. Times are in ticks.
    pub threads: Vec<ThreadProfile>,
    /// One for each process and device. Times are nanoseconds on `CLOCK_BOOTTIME`.
    pub devices: Vec<DeviceProfile>,
}

/// The totals of one [`Stint`](crate::Stint).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ThreadProfile {
    /// Whose it is.
    pub thread: Thread,
    /// Where the stint starts.
    pub start_ticks: u64,
    /// How many events it held.
    pub events: u64,
    /// The regions open at its end.
    pub open: PathId,
    /// Whether the thread ends with it.
    pub last: bool,
    /// Its time in regions.
    pub slices: Vec<Slice>,
    /// Its marks and metrics.
    pub tallies: Vec<(NameId, Tally)>,
}

/// One process's work on one GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeviceProfile {
    /// The id of its [`Fact::Process`](crate::Fact::Process).
    pub process: u32,
    /// The GPU.
    pub device: NameId,
    /// Its work, by rising start. Slices overlap where streams do.
    pub slices: Vec<Slice>,
    /// When any of it ran, in order and without overlaps.
    pub busy: Vec<Busy>,
}

/// A span that begins and ends with GPU work, and is either full of it or no longer than a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Busy {
    /// Where it starts.
    pub start_ns: u64,
    /// Where it ends; after `start_ns`.
    pub end_ns: u64,
    /// How much of it any work covers.
    pub busy_ns: u64,
}

/// A span that is either shorter than a sensor resolves, or wholly one activity's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slice {
    /// Where it starts.
    pub start: u64,
    /// Where it ends; never before `start`.
    pub end: u64,
    /// Who had it.
    pub cells: Vec<Cell>,
}

impl Slice {
    /// One that holds nothing yet.
    pub fn at(start: u64) -> Self {
        Self {
            start,
            end: start,
            cells: Vec::new(),
        }
    }
}

/// One call path's part of a [`Slice`]; on a GPU, that of its work of one [`size_class`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cell {
    /// Never the root.
    pub path: PathId,
    /// Entries, or kernels and copies started.
    pub visits: u64,
    /// Time as the innermost region, or running.
    pub busy: u64,
    /// Bytes moved or set.
    pub bytes: u64,
    /// From each launching call's start to the work's.
    pub queued_ns: u64,
}

/// Sorts GPU work by its length, in doublings: one kernel draws differently at different sizes.
/// All work under 8 µs is mostly a launch, and is one class.
#[inline]
pub fn size_class(length_ns: u64) -> u32 {
    (length_ns >> 12).max(1).ilog2()
}

/// The values under one name. A mark's are all 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// How many; at least 1.
    pub count: u64,
    /// Their sum.
    pub sum: f64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
}

impl Tally {
    /// The tally of a single value.
    pub fn of(value: f64) -> Self {
        Self {
            count: 1,
            sum: value,
            min: value,
            max: value,
        }
    }

    /// Adds the values of `other`.
    pub fn merge(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}
