//! What the recorder and the collector share about compiler-instrumented functions.
//!
//! The recorder knows only addresses. The collector finds their names, and answers each with a
//! [`verdict`]. Until then it discards the events of what is filtered out, so a report does not
//! depend on when the answer came.

/// The values of [`Pool::verdicts`](crate::pool::Pool::verdicts).
pub mod verdict {
    /// The collector has not read the name yet.
    pub const AWAITED: u8 = 0;
    /// It is recorded.
    pub const KEPT: u8 = 1;
    /// It is filtered out.
    pub const HIDDEN: u8 = 2;
}

/// The text of a [`NameKind::Function`](crate::adapter::NameKind::Function). A name of another
/// kind may start with one too, and then stands for the rest of its text and that source line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodePlace {
    /// The id of a name whose text is a [`FileStamp`] and a path; 0 if no file is known.
    pub file: u32,
    /// The offset in that file, or without one the address.
    pub offset: u64,
}

impl CodePlace {
    /// The name's text. It starts with NUL, as no other does.
    pub fn bytes(self) -> [u8; 16] {
        (u128::from(self.offset) << 64 | u128::from(self.file) << 32).to_le_bytes()
    }

    /// The place with which `text` starts, and the rest.
    pub fn split(text: &[u8]) -> Option<(Self, &[u8])> {
        let (&head, rest) = text.split_first_chunk()?;
        let both = u128::from_le_bytes(head);
        let place = Self {
            file: (both >> 32) as u32,
            offset: (both >> 64) as u64,
        };
        (both as u32 == 0).then_some((place, rest))
    }
}

/// Tells a file from one that has replaced it since the program saw it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileStamp(pub [u8; 16]);

impl FileStamp {
    /// From the fields of `stat`.
    pub fn new(inode: u64, modified_s: i64, modified_ns: i64) -> Self {
        let modified = (modified_s as u64) << 30 | modified_ns as u64;
        Self((u128::from(inode) << 64 | u128::from(modified)).to_le_bytes())
    }
}

/// An [`Op::Untimed`](crate::record::Op::Untimed) record has at most this many [`Tally`]s.
pub const MAX_TALLIES: usize = 4096;

/// The visits to one throttled function from one caller. Tallies are numbered from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally(pub u64);

impl Tally {
    /// One without visits. `caller` is an earlier tally, or 0 for the innermost timed region.
    pub fn new(name: u32, caller: u16) -> Self {
        Self(u64::from(name) << 32 | u64::from(caller) << 16)
    }

    /// The function.
    pub fn name(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// As given to [`Tally::new`].
    pub fn caller(self) -> u16 {
        (self.0 >> 16) as u16
    }

    /// How often it was entered.
    pub fn visits(self) -> u16 {
        self.0 as u16
    }

    /// A full one ends its record, which keeps visits near their time.
    #[inline(always)]
    pub fn is_full(self) -> bool {
        self.visits() >= 0x7fff
    }

    /// With one more visit. It must not be full.
    #[inline(always)]
    pub fn visited(self) -> Self {
        Self(self.0 + 1)
    }
}
