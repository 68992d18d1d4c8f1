//! The records in a block: one word each, some followed by a payload.
//!
//! Bits 0–23 of the word hold an argument, 24–31 an [`Op`], and 32–63 the ticks
//! since the record before. The writer repairs mismatched ends, so enters and
//! exits always nest.

use crate::adapter::{Activity, Origin, Shape};
use crate::detail::{DETAIL_WORDS, halves, pair};

/// The most regions that a thread can have open.
pub const MAX_DEPTH: usize = 4096;

/// Longer names and values are cut to this many bytes.
pub const MAX_TEXT_BYTES: usize = 60_000;

/// The id of a null name, and of a handle that `ergscope_define` never gave.
pub const UNDEFINED_NAME: u32 = 0;

/// The id of every name that came after the table was full.
pub const OVERFLOW_NAME: u32 = 1;

/// The first id in the name table.
pub const FIRST_NAME: u32 = 2;

/// The largest argument.
pub const MAX_ARGUMENT: u32 = (1 << 24) - 1;

/// What a record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Op {
    /// The named region opens.
    Enter,
    /// The innermost region closes.
    Exit,
    /// The named region, whose entry was dropped, is open.
    Reopen,
    /// The payload is the time: it was too far from the last for a delta.
    Time,
    /// The named mark is passed.
    Mark,
    /// The payload is the bits of the named metric's value.
    Metric,
    /// The payload is [`activity_words`].
    Activity,
    /// The payload is a key, a NUL and a value; the argument counts their bytes.
    Metadata,
    /// The payload is a code, a NUL and a message; the argument counts their bytes.
    Warning,
    /// The named region was ended around others. Their exits follow, then its own.
    EndedOuter,
    /// The named region was ended but was not open.
    EndedNothing,
    /// The named range starts; the payload is its id.
    RangeStart,
    /// The range with the id in the payload stops.
    RangeStop,
    /// The argument and the payload are an MPI [`Record`](crate::mpi::Record).
    Mpi,
    /// The payload is [`activity_words`], then [`shape_words`].
    Kernel,
    /// The payload is a [`Detail`](crate::detail::Detail).
    Detail,
    /// The payload is the innermost call's arguments and a NUL; the argument counts their bytes.
    Arguments,
    /// The payload is a code object's id, its length, an offset, and as many of its bytes from
    /// there as the argument counts.
    Code,
    /// Visits of throttled functions, from now until the time in the payload. As many
    /// [`Tally`](crate::functions::Tally)s as the argument counts follow that.
    Untimed,
    /// What the innermost region has counted, on as many CPU counters as the argument counts.
    Counts,
}

/// The first word of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(pub u64);

impl Word {
    /// `argument` must not pass [`MAX_ARGUMENT`].
    #[inline(always)]
    pub fn new(op: Op, argument: u32, delta_ticks: u32) -> Self {
        Self(u64::from(delta_ticks) << 32 | (op as u64) << 24 | u64::from(argument))
    }

    /// Whether this is such a record; cheaper than [`Word::op`].
    #[inline(always)]
    pub fn is(self, op: Op) -> bool {
        (self.0 >> 24) as u8 == op as u8
    }

    /// `None` if the program wrote over its block.
    pub fn op(self) -> Option<Op> {
        use Op::*;
        let ops = [
            Enter,
            Exit,
            Reopen,
            Time,
            Mark,
            Metric,
            Activity,
            Metadata,
            Warning,
            EndedOuter,
            EndedNothing,
            RangeStart,
            RangeStop,
            Mpi,
            Kernel,
            Detail,
            Arguments,
            Code,
            Untimed,
            Counts,
        ];
        ops.get(usize::from((self.0 >> 24) as u8)).copied()
    }

    /// A name's id, or a length.
    #[inline(always)]
    pub fn argument(self) -> u32 {
        self.0 as u32 & MAX_ARGUMENT
    }

    /// Ticks since the record before.
    #[inline(always)]
    pub fn delta_ticks(self) -> u64 {
        self.0 >> 32
    }
}

impl Op {
    /// How many words follow a record with this argument.
    pub fn payload_words(self, argument: u32) -> usize {
        match self {
            Self::Time | Self::Metric | Self::RangeStart | Self::RangeStop => 1,
            Self::Activity => ACTIVITY_WORDS,
            Self::Kernel => ACTIVITY_WORDS + SHAPE_WORDS,
            Self::Mpi => crate::mpi::payload_words(argument),
            Self::Detail => DETAIL_WORDS,
            Self::Metadata | Self::Warning | Self::Arguments => (argument as usize).div_ceil(8),
            Self::Code => CODE_HEAD_WORDS + (argument as usize).div_ceil(8),
            Self::Untimed => 1 + argument as usize,
            Self::Counts => crate::cpu::COUNT_WORDS * argument as usize,
            _ => 0,
        }
    }
}

/// The length of an [`Op::Activity`] payload.
pub const ACTIVITY_WORDS: usize = 7;

/// The payload that stands for `activity`.
pub fn activity_words(activity: &Activity) -> [u64; ACTIVITY_WORDS] {
    [
        pair(activity.name, activity.device),
        activity.stream,
        activity.start_ns,
        activity.end_ns,
        activity.bytes,
        pair(activity.origin.path, activity.origin.tid),
        activity.origin.time_ns,
    ]
}

/// The inverse of [`activity_words`].
pub fn activity_from(words: [u64; ACTIVITY_WORDS]) -> Activity {
    let [names, stream, start_ns, end_ns, bytes, place, time_ns] = words;
    Activity {
        name: names as u32,
        device: (names >> 32) as u32,
        stream,
        start_ns,
        end_ns,
        bytes,
        origin: Origin {
            path: place as u32,
            tid: (place >> 32) as u32,
            time_ns,
        },
    }
}

/// The words of an [`Op::Code`] payload that come before the bytes.
pub const CODE_HEAD_WORDS: usize = 3;

/// The length of a [`Shape`] as a payload.
pub const SHAPE_WORDS: usize = 5;

/// The payload that stands for `shape`.
pub fn shape_words(shape: &Shape) -> [u64; SHAPE_WORDS] {
    let [x, y, z] = [0, 1, 2].map(|axis| pair(shape.grid[axis], shape.block[axis]));
    let memory = pair(shape.shared_bytes, shape.scratch_bytes);
    [x, y, z, memory, shape.registers.into()]
}

/// The inverse of [`shape_words`].
pub fn shape_from(words: [u64; SHAPE_WORDS]) -> Shape {
    let [x, y, z, [shared_bytes, scratch_bytes], [registers, _]] = words.map(halves);
    Shape {
        grid: [x[0], y[0], z[0]],
        block: [x[1], y[1], z[1]],
        registers,
        shared_bytes,
        scratch_bytes,
    }
}
