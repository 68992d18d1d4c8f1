//! Where each version of CPython keeps what a stack needs, in bytes on a 64-bit machine.

use crate::lines;

/// Of every object.
pub const TYPE: usize = 8;
/// Of `bytes` and `str`.
pub const LENGTH: usize = 16;
/// The contents of `bytes`.
pub const BYTES: usize = 32;
/// The bit fields of `str`.
pub const TEXT_STATE: usize = 32;

/// How a frame says where it is in its code.
#[derive(Clone, Copy)]
pub enum Instruction {
    /// An `int` that counts units of so many bytes.
    Index { at: usize, bytes: i64 },
    /// A pointer into the code object, whose instructions start at `bytecode`.
    Pointer { at: usize, bytecode: usize },
}

/// How the first frame of each native call of the evaluator is told.
#[derive(Clone, Copy)]
pub enum Entry {
    Every,
    Flag(usize),
    /// Its caller is a frame that belongs to the interpreter and runs no function.
    AfterShim {
        owner: usize,
    },
}

pub struct Layout {
    /// The pointers to follow from the thread's state.
    pub to_innermost: &'static [usize],

    // Of a frame.
    pub previous: usize,
    pub code: usize,
    pub instruction: Instruction,
    pub entry: Entry,

    // Of a code object.
    pub name: usize,
    pub file: usize,
    pub first_line: usize,
    pub lines: usize,
    pub find_line: fn(&[u8], i64) -> Option<i64>,

    // The characters of a `str`.
    pub ascii: usize,
    pub wide: usize,
}

const V3_9: Layout = Layout {
    to_innermost: &[24],
    previous: 24,
    code: 32,
    instruction: Instruction::Index { at: 104, bytes: 1 },
    entry: Entry::Every,
    name: 112,
    file: 104,
    first_line: 40,
    lines: 120,
    find_line: lines::in_steps,
    ascii: 48,
    wide: 72,
};

const V3_10: Layout = Layout {
    instruction: Instruction::Index { at: 96, bytes: 2 },
    find_line: lines::in_ranges,
    ..V3_9
};

const fn pointer(bytecode: usize) -> Instruction {
    Instruction::Pointer { at: 56, bytecode }
}

const V3_11: Layout = Layout {
    to_innermost: &[56, 8],
    previous: 48,
    instruction: pointer(184),
    entry: Entry::Flag(68),
    name: 128,
    file: 112,
    first_line: 72,
    lines: 136,
    find_line: lines::in_locations,
    ..V3_10
};

const V3_12: Layout = Layout {
    to_innermost: &[56, 0],
    previous: 8,
    code: 0,
    instruction: pointer(192),
    entry: Entry::AfterShim { owner: 70 },
    first_line: 68,
    ascii: 40,
    wide: 56,
    ..V3_11
};

const V3_13: Layout = Layout {
    to_innermost: &[72],
    instruction: pointer(200),
    ..V3_12
};

const V3_14: Layout = Layout {
    instruction: pointer(208),
    entry: Entry::AfterShim { owner: 74 },
    ..V3_13
};

impl Layout {
    /// `version` starts like `3.12.1`.
    pub fn of(version: &[u8]) -> Option<&'static Self> {
        let known = [
            ("3.9.", &V3_9),
            ("3.10.", &V3_10),
            ("3.11.", &V3_11),
            ("3.12.", &V3_12),
            ("3.13.", &V3_13),
            ("3.14.", &V3_14),
        ];
        known
            .into_iter()
            .find_map(|(start, layout)| version.starts_with(start.as_bytes()).then_some(layout))
    }
}
