//! The lines and instructions on which samples fell. Every list has its hottest item first.

use std::collections::BTreeMap;
use std::sync::Arc;

use ergscope_model::Frame;
use serde::{Deserialize, Serialize};

use crate::Joules;
use crate::facts::{add_to, sum_of};

/// Where samples fell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HotSpots {
    /// The GPU's samples, by the kernel that was running.
    pub kernels: Vec<HotCode>,
    /// The CPU's, by the function that was running; what was inlined into it is part of it.
    pub functions: Vec<HotCode>,
    /// GPU samples that the vendor's sampler lost.
    pub dropped_samples: u64,
    /// GPU samples that are left out of a report on one region, because their launch is unknown.
    pub unplaced_samples: u64,
}

/// A kernel or a function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HotCode {
    /// A kernel's is still mangled.
    pub name: String,
    /// That of its lines. A kernel's seconds are those of its launches.
    pub weight: Weight,
    /// A kernel's joules as they were found, before they were apportioned.
    pub energy: Option<Joules>,
    /// A line that was inlined in several places has a row for each.
    pub lines: Vec<HotLine>,
}

/// A source line, or all of a function's code that has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HotLine {
    /// The line itself, then each call through which it was inlined. Nameless code has none.
    pub frames: Vec<SourceLine>,
    /// That of its instructions.
    pub weight: Weight,
    /// Those on which samples fell.
    pub instructions: Vec<HotInstruction>,
}

/// A frame with the text of its line.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceLine {
    /// Where it is.
    pub frame: Frame,
    /// If the source was at hand, and unchanged, when the run closed.
    pub text: Option<Arc<str>>,
}

/// One instruction.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HotInstruction {
    /// As the linker spells it.
    pub symbol: Option<Arc<str>>,
    /// Bytes from the start of `symbol`; without one, the address.
    pub offset: u64,
    /// If a disassembler was at hand when the run closed.
    pub text: Option<Arc<str>>,
    /// What fell on it.
    pub weight: Weight,
}

/// What some samples stand for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Weight {
    /// How many they are.
    pub samples: u64,
    /// Their CPU time. A GPU runs many instructions at once, so its samples have no time.
    pub seconds: Option<f64>,
    /// Apportioned by samples; no sensor resolves a line.
    pub joules: Option<f64>,
    /// The samples by the reason that the vendor gives, where it gives one.
    pub stalls: BTreeMap<String, u64>,
}

impl Weight {
    /// Adds the samples of `other`.
    pub fn add(&mut self, other: &Self) {
        add_to(&mut self.samples, other.samples);
        self.seconds = sum_of(self.seconds, other.seconds);
        self.joules = sum_of(self.joules, other.joules);
        for (reason, &samples) in &other.stalls {
            add_to(self.stalls.entry(reason.clone()).or_default(), samples);
        }
    }

    /// Orders by time where that is known, and then by samples.
    pub fn rank(&self) -> (u64, u64) {
        (self.seconds.map_or(0, |it| (it * 1e9) as u64), self.samples)
    }

    /// Its part of `whole`, from 0 to 1: by time if it has one, because CPU samples differ in that.
    pub fn share_of(&self, whole: &Self) -> f64 {
        match (self.seconds, whole.seconds) {
            (Some(part), Some(whole)) if whole > 0.0 => part / whole,
            _ => self.samples as f64 / whole.samples.max(1) as f64,
        }
    }
}
