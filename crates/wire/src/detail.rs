//! Values that a process reports besides its events, and that the collector sums by subject.

use crate::adapter::Origin;

/// The length of a [`Detail`] as a payload.
pub const DETAIL_WORDS: usize = 8;

/// What a value says. Fields of 32 bits are ids of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum Subject {
    /// The bytes of one allocation on a device.
    Allocated { device: u32 },
    /// The bytes of one allocation, or of all at a reset, that were given back.
    Freed { device: u32 },
    /// The bytes that the process holds on a device, just after an allocation.
    InUse { device: u32 },
    /// A hardware counter's value in one launch of `blocks` blocks (0 if unknown). `counter` and
    /// `unit` are labels. With `adds`, launches' values add up; without, they are averaged.
    Counter {
        kernel: u32,
        device: u32,
        counter: u32,
        unit: u32,
        blocks: u64,
        adds: bool,
    },
    /// How many samples fell on one instruction of the code object `code` (0 if unknown).
    /// `offset` counts from the start of `function`, a label with a symbol's name, or is an
    /// address of the ELF file if that is 0. `stall` is a label, or 0 if the method gives none.
    PcSamples {
        kernel: u32,
        device: u32,
        function: u32,
        stall: u32,
        code: u64,
        offset: u64,
    },
    /// How many samples were lost.
    PcSamplesLost { device: u32 },
    /// What a metric grew by in the innermost region.
    Growth { metric: u32 },
}

/// One value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detail {
    /// What it says.
    pub subject: Subject,
    /// The value. One that is not finite is left out.
    pub value: f64,
    /// The call that it belongs to. Without a time, that of its recording is taken.
    pub origin: Origin,
}

pub(crate) fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

pub(crate) fn halves(word: u64) -> [u32; 2] {
    [word as u32, (word >> 32) as u32]
}

impl Subject {
    /// A tag, four names and two numbers.
    fn flatten(self) -> (u64, [u32; 4], [u64; 2]) {
        match self {
            Self::Allocated { device } => (0, [device, 0, 0, 0], [0; 2]),
            Self::Freed { device } => (1, [device, 0, 0, 0], [0; 2]),
            Self::InUse { device } => (2, [device, 0, 0, 0], [0; 2]),
            Self::Counter {
                kernel,
                device,
                counter,
                unit,
                blocks,
                adds,
            } => (3, [device, kernel, counter, unit], [blocks, adds.into()]),
            Self::PcSamples {
                kernel,
                device,
                function,
                stall,
                code,
                offset,
            } => (4, [device, kernel, function, stall], [code, offset]),
            Self::PcSamplesLost { device } => (5, [device, 0, 0, 0], [0; 2]),
            Self::Growth { metric } => (6, [metric, 0, 0, 0], [0; 2]),
        }
    }

    fn unflatten(tag: u64, names: [u32; 4], numbers: [u64; 2]) -> Option<Self> {
        Some(match (tag, names, numbers) {
            (0, [device, ..], _) => Self::Allocated { device },
            (1, [device, ..], _) => Self::Freed { device },
            (2, [device, ..], _) => Self::InUse { device },
            (3, [device, kernel, counter, unit], [blocks, adds]) => Self::Counter {
                kernel,
                device,
                counter,
                unit,
                blocks,
                adds: adds != 0,
            },
            (4, [device, kernel, function, stall], [code, offset]) => Self::PcSamples {
                kernel,
                device,
                function,
                stall,
                code,
                offset,
            },
            (5, [device, ..], _) => Self::PcSamplesLost { device },
            (6, [metric, ..], _) => Self::Growth { metric },
            _ => return None,
        })
    }
}

impl Detail {
    /// The payload that stands for it.
    pub fn to_words(self) -> [u64; DETAIL_WORDS] {
        let (tag, names, numbers) = self.subject.flatten();
        [
            tag,
            pair(names[0], names[1]),
            pair(names[2], names[3]),
            numbers[0],
            numbers[1],
            self.value.to_bits(),
            pair(self.origin.path, self.origin.tid),
            self.origin.time_ns,
        ]
    }

    /// The inverse of [`Detail::to_words`]; `None` if the program wrote over its block.
    pub fn from_words(words: [u64; DETAIL_WORDS]) -> Option<Self> {
        let [tag, early, late, first, second, value, place, time_ns] = words;
        let ([a, b], [c, d], [path, tid]) = (halves(early), halves(late), halves(place));
        Some(Self {
            subject: Subject::unflatten(tag, [a, b, c, d], [first, second])?,
            value: f64::from_bits(value),
            origin: Origin { path, tid, time_ns },
        })
    }
}
