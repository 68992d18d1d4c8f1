//! PAPI's names for the events that CPUs have in common.

use std::ffi::c_int;

/// Marks a preset's code, whose other bits are its line in `presets.txt`.
const MASK: c_int = c_int::MIN;

/// One of them, which this machine need not have.
#[derive(Clone, Copy)]
pub struct Preset {
    /// As `papi.h` defines it.
    pub code: c_int,
    /// Such as `PAPI_TOT_CYC`.
    pub name: &'static str,
    /// What it counts.
    pub description: &'static str,
}

/// In the order of their codes.
pub fn all() -> impl Iterator<Item = Preset> {
    let lines = include_str!("presets.txt").lines();
    let lines = lines.filter_map(|line| line.split_once(' '));
    (0..).zip(lines).map(|(index, (name, description))| Preset {
        code: MASK | index,
        name,
        description,
    })
}

/// Letter case does not matter.
pub fn named(name: &str) -> Option<Preset> {
    all().find(|preset| preset.name.eq_ignore_ascii_case(name))
}

pub(crate) fn with_code(code: c_int) -> Option<Preset> {
    all().find(|preset| preset.code == code)
}

pub(crate) fn is_code(code: c_int) -> bool {
    code & MASK != 0
}
