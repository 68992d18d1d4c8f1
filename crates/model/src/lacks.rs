//! What another tool's file does not hold, so that a report gives null for it and not 0.

use serde::{Deserialize, Serialize};

/// The default lacks nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lacks {
    /// It holds only totals: no events and no wall time. Its slices say nothing of when, and a
    /// count of 0 means that nothing counted.
    pub timeline: bool,
    /// It does not tell a process's threads apart.
    pub threads: bool,
    /// It does not say what its MPI calls moved.
    pub messages: bool,
    /// It does not say when GPU work was launched.
    pub launch_times: bool,
    /// It breaks off.
    pub end: bool,
    /// It does not say how many bytes some copies moved.
    pub copy_sizes: bool,
    /// Its one process stands for the sum of so many ranks.
    pub merged_ranks: Option<u32>,
}

impl Lacks {
    /// Visits, calls or bytes, if they were counted.
    pub fn count(self, count: u64) -> Option<u64> {
        (count > 0 || !self.timeline).then_some(count)
    }

    /// The bytes of some copies, if they are known.
    pub fn copied(self, bytes: u64) -> Option<u64> {
        self.count(bytes).filter(|&it| it > 0 || !self.copy_sizes)
    }

    /// Adds what `other` lacks.
    pub fn merge(&mut self, other: Self) {
        self.timeline |= other.timeline;
        self.end |= other.end;
        self.threads |= other.threads;
        self.messages |= other.messages;
        self.launch_times |= other.launch_times;
        self.copy_sizes |= other.copy_sizes;
        self.merged_ranks = self.merged_ranks.max(other.merged_ranks);
    }
}
