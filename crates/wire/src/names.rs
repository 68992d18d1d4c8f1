//! How a process shows the collector its names.
//!
//! A name is published before any record can hold its id. So the collector knows every name of a
//! block if it looks here after taking the block's snapshot. `tests/protocol` compiles this
//! file with loom's atomics.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::atomic::{AtomicU32, AtomicU64};

/// The first word of a name's entry; its bytes follow, padded with NUL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NameHeader(pub u64);

impl NameHeader {
    /// `len` must be below 2²⁴.
    pub fn new(id: u32, kind: u8, len: usize) -> Self {
        Self(u64::from(id) << 32 | u64::from(kind) << 24 | len as u64)
    }

    /// The name's id.
    pub fn id(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// A `NameKind`'s discriminant.
    pub fn kind(self) -> u8 {
        (self.0 >> 24) as u8
    }

    /// The length of the text.
    pub fn bytes(self) -> usize {
        self.0 as usize & 0xff_ffff
    }
}

/// The names in a pool.
#[derive(Clone, Copy)]
pub struct NameTable<'a> {
    /// One more than the greatest id that is published.
    pub count: &'a AtomicU32,
    /// By id: where its entry starts in `text`, or 0 until it is whole.
    pub offsets: &'a [AtomicU32],
    /// The entries.
    pub text: &'a [AtomicU64],
}

/// A published name.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    /// Its id, kind and length.
    pub header: NameHeader,
    words: &'a [AtomicU64],
}

/// No writer leaves a table like this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overwritten;

impl<'a> NameTable<'a> {
    /// For a writer: copies in the `entry` of `id`. Its room at `offset` must be its alone.
    pub fn publish(self, id: u32, offset: u32, entry: impl Iterator<Item = u64>) -> Option<()> {
        for (to, word) in self.text.get(offset as usize..)?.iter().zip(entry) {
            to.store(word, Relaxed);
        }
        self.offsets.get(id as usize)?.store(offset, Release);
        self.count.fetch_max(id + 1, Release);
        Some(())
    }

    /// For the collector: ids below this have been given out.
    pub fn published(self) -> Result<u32, Overwritten> {
        let count = self.count.load(Acquire);
        match count.checked_sub(1) {
            Some(last) => self.name(last)?.map(|_| count).ok_or(Overwritten),
            None => Ok(0),
        }
    }

    /// For the collector. `None` while another thread is still copying it in.
    pub fn name(self, id: u32) -> Result<Option<Name<'a>>, Overwritten> {
        let offset = self.offsets.get(id as usize).ok_or(Overwritten)?;
        let offset @ 1.. = offset.load(Acquire) as usize else {
            return Ok(None);
        };
        let entry = self.text.get(offset..).and_then(<[_]>::split_first);
        let (header, rest) = entry.ok_or(Overwritten)?;
        let header = NameHeader(header.load(Relaxed));
        let is_sound = header.id() == id && header.bytes() <= crate::record::MAX_TEXT_BYTES;
        let words = rest.get(..header.bytes().div_ceil(8)).filter(|_| is_sound);
        words
            .map(|words| Some(Name { header, words }))
            .ok_or(Overwritten)
    }
}

impl Name<'_> {
    /// Its text.
    pub fn bytes(self) -> impl Iterator<Item = u8> {
        let words = self.words.iter().map(|word| word.load(Relaxed));
        words.flat_map(u64::to_le_bytes).take(self.header.bytes())
    }
}
