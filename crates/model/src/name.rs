//! Names, and what they stand for.

use serde::{Deserialize, Serialize};

/// A name's number within one node's recording.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct NameId(pub u32);

impl NameId {
    /// Every id is below this.
    pub const LIMIT: u32 = 1 << 20;
}

/// What a name stands for. Equal text under two kinds is two names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A region that the user marked.
    User,
    /// A call into a GPU runtime.
    GpuApi,
    /// A GPU kernel, mangled as the vendor gave it.
    Kernel,
    /// A GPU transfer or memset, named by its direction.
    Copy,
    /// A point in time.
    Mark,
    /// A value that the program reports.
    Metric,
    /// A GPU, spelt as in [`Domain::devices`](crate::Domain::devices).
    Device,
    /// A kernel that `--separate` ran again. Its text is the kernel's.
    Repeat,
    /// A copy with which `--separate` saved or restored device memory.
    Upkeep,
    /// Time for which `--separate` held a thread.
    Added,
    /// A span that the user marked, which may overlap others and cross threads. It is
    /// recorded as an [`Activity`](crate::Activity) without a device.
    Range,
    /// Text that a [`Detail`](crate::Detail) refers to, such as a counter's name.
    Label,
    /// A function that the compiler instrumented.
    Function,
    /// A construct of OpenMP.
    #[serde(rename = "openmp")]
    OpenMp,
    /// A function that launched GPU work, with the line of its call. It takes no time itself.
    CallSite,
    /// A call of MPI.
    Mpi,
}

impl Kind {
    /// Whether its time is a GPU's, and so no part of the enclosing region's time.
    pub fn runs_on_device(self) -> bool {
        matches!(
            self,
            Self::Kernel | Self::Copy | Self::Repeat | Self::Upkeep
        )
    }

    /// Whether it is recorded as one [`Activity`](crate::Activity), outside any thread's nesting.
    pub fn is_activity(self) -> bool {
        self.runs_on_device() || self == Self::Range
    }
}
