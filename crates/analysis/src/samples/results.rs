//! What the samples come to.

use ergscope_model::Kind;
use serde::{Deserialize, Serialize};

/// Something has joules if the sensors worked for this much of its time.
const KNOWN_ENOUGH: f64 = 0.95;

/// A run's sampled call stacks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sampled {
    /// The rate and the method, in words.
    pub method: String,
    /// All selected samples.
    pub all: Share,
    /// Samples that were taken and lost, whatever is selected.
    pub lost: u64,
    /// Of `all`, those that reach their thread's entry only through a search for a caller.
    pub searched: u64,
    /// Of `all`, those that do not reach it.
    pub cut: u64,
    /// The joules of the CPUs and memory that no selected sample has.
    pub unsampled_j: Option<f64>,
    /// The largest own time first.
    pub functions: Vec<Function>,
    /// Regions and the functions below them, each before its children; siblings by falling time.
    pub tree: Vec<StackRow>,
    /// One for each path of regions that has samples of its own, the largest first.
    pub regions: Vec<RegionSamples>,
}

/// Some samples together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Share {
    /// How many.
    pub samples: u64,
    /// The CPU time that they stand for.
    pub seconds: f64,
    known_j: f64,
    known_s: f64,
}

impl Share {
    /// One sample, during which its thread drew `watts`.
    pub fn of_sample(seconds: f64, watts: Option<f64>) -> Self {
        Self {
            samples: 1,
            seconds,
            known_j: watts.map_or(0.0, |watts| watts * seconds),
            known_s: watts.map_or(0.0, |_| seconds),
        }
    }

    /// Takes in other samples.
    pub fn add(&mut self, other: &Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.seconds += other.seconds;
        self.known_j += other.known_j;
        self.known_s += other.known_s;
    }

    /// Their part of what the CPUs and memory drew.
    pub fn joules(&self) -> Option<f64> {
        (self.known_s > 0.0 && self.known_s >= KNOWN_ENOUGH * self.seconds).then_some(self.known_j)
    }
}

/// A function that was on a sampled stack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// Demangled and whole.
    pub name: String,
    /// The file name of its executable or library.
    pub module: Option<String>,
    /// Its source file.
    pub file: Option<String>,
    /// Whether it was only ever seen inlined.
    pub is_inlined: bool,
    /// The samples that fell in it, and in nothing that it called or had inlined.
    pub own: Share,
    /// The seconds in its symbol: its own, and those of what was inlined into it.
    pub symbol_s: f64,
    /// The samples that had it anywhere on their stack.
    pub total: Share,
    /// Its direct callers' places in [`Sampled::functions`], with its seconds under each.
    pub callers: Vec<(usize, f64)>,
}

impl Function {
    /// As `own.joules()`, but 0 for a function that has joules only through what it calls.
    pub fn own_joules(&self) -> Option<f64> {
        match self.own.samples {
            0 => self.total.joules().map(|_| 0.0),
            _ => self.own.joules(),
        }
    }
}

/// One step of a call path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// A region, named as it was recorded.
    Region(Kind, String),
    /// A place in [`Sampled::functions`].
    Function(usize),
}

/// A path of regions and then functions.
#[derive(Clone, Debug, PartialEq)]
pub struct StackRow {
    /// 0 for the outermost.
    pub depth: usize,
    /// Its last step.
    pub step: Step,
    /// The samples that end here.
    pub own: Share,
    /// Those, and the samples below.
    pub total: Share,
    /// `own` by rising rank, with [`Selection::samples_by_rank`](crate::Selection::samples_by_rank).
    pub by_rank: Vec<(u32, Share)>,
}

/// What ran while a region was the innermost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RegionSamples {
    /// The regions, the outermost first; none for what ran outside all.
    pub path: Vec<String>,
    /// Its samples.
    pub all: Share,
    /// The places in [`Sampled::functions`] of those that they fell in, the largest first.
    pub functions: Vec<(usize, Share)>,
}
