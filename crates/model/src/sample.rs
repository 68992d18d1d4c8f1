//! Call stacks, taken at intervals of CPU time.

use crate::{ModuleId, PathId, Paths, Place};

/// One look at a running thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The id of its [`Fact::Process`](crate::Fact::Process), or of the one that it forked from.
    /// A program that does not load the recorder has none.
    pub process: Option<u32>,
    /// The Linux id of the thread.
    pub tid: u32,
    /// On `CLOCK_BOOTTIME`.
    pub time_ns: u64,
    /// The CPU time that it stands for.
    pub weight_ns: u64,
    /// The open regions, in [`Samples::paths`].
    pub path: PathId,
    /// The running function and its callers, in [`Samples::stacks`].
    pub stack: PathId,
    /// How far the stack could be followed.
    pub reach: Reach,
}

/// How far a stack could be followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// To the thread's entry.
    Entry,
    /// To the entry, past a function without unwind tables, whose caller was searched for.
    Searched,
    /// Its outer frames are missing.
    Cut,
}

/// A batch of samples, in no particular order. It needs no other to be understood.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples {
    /// The call paths of regions.
    pub paths: Paths,
    /// The instructions that the stacks hold.
    pub places: Vec<Place>,
    /// The stacks, the outermost frame first. Each name is an index into `places`.
    pub stacks: Paths,
    /// The samples.
    pub list: Vec<Sample>,
    /// How many more were taken and lost.
    pub lost: u64,
}

impl Samples {
    /// The key of the metadata that says how a run was sampled.
    pub const METHOD_KEY: &str = "ergscope.sampling";

    /// The path of the module whose addresses stand for lines of Python.
    pub const PYTHON: &str = "[python]";

    /// Code that lies in no file, such as a just-in-time compiler's.
    pub const NOWHERE: Place = Place {
        module: ModuleId(0),
        address: 0,
    };

    /// Stands for the middle of a stack that is too deep to keep.
    pub const LEFT_OUT: Place = Place {
        module: ModuleId(0),
        address: 1,
    };

    /// Stands for ergscope's own code in the program.
    pub const OWN: Place = Place {
        module: ModuleId(0),
        address: 2,
    };
}
