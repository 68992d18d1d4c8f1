//! The settings of call-stack sampling.

use std::ffi::OsStr;

use anyhow::{Context, Result};
use ergscope_sampler::{Choice, Plan};

use super::{Settings, values};

pub const DEFAULT_HZ: u32 = 100;

pub const SAMPLERS: &[(&str, Choice)] = &[
    ("auto", Choice::Auto),
    ("perf", Choice::Perf),
    ("timer", Choice::Timer),
];

impl Settings {
    /// How call stacks are sampled, if they are.
    pub fn sampling(&self) -> Option<Plan> {
        (self.sample_hz > 0).then_some(Plan {
            hz: self.sample_hz,
            choice: self.sampler,
        })
    }
}

/// Reads `250`, `250 Hz`, `1kHz` or `off`.
pub fn hertz(text: &OsStr) -> Result<u32> {
    let word = values::word(text);
    let digits = word.trim_end_matches("hz").trim_end();
    let hertz = match digits.strip_suffix('k') {
        Some(digits) => values::number(digits.trim_end()).map(|thousands| thousands * 1e3),
        None => values::number(digits),
    };
    let switched = |on| if on { DEFAULT_HZ.into() } else { 0.0 };
    let hertz = hertz.or_else(|_| values::switch(text).map(switched)).ok();
    let hertz = hertz.filter(|hertz| hertz.fract() == 0.0 && *hertz <= Plan::MAX_HZ.into());
    hertz.map(|hertz| hertz as u32).with_context(|| {
        format!(
            "give a whole number of samples a second up to {}, or 0 for none",
            Plan::MAX_HZ
        )
    })
}
