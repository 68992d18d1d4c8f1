//! The table of names: a hash table that only grows and takes no lock.
//!
//! It is private, so that a forked child inherits a steady copy with the same
//! ids. Each entry is also copied into the pool before anyone can learn its id.

use core::ffi::c_char;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use ergscope_wire::adapter::NameKind;
use ergscope_wire::functions::verdict;
use ergscope_wire::names::NameHeader;
use ergscope_wire::pool::{Layout, Pool, limit};
use ergscope_wire::record::{FIRST_NAME, MAX_TEXT_BYTES, OVERFLOW_NAME};

use crate::session::Session;
use crate::sys;

pub struct Names {
    /// The first id of each hash chain.
    buckets: &'static [AtomicU32],
    /// By id: the next id in its chain.
    next: &'static [AtomicU32],
    /// By id: where its entry starts in `text`, or 0.
    offsets: &'static [AtomicU32],
    text: &'static [AtomicU64],
    next_id: AtomicUsize,
    next_offset: AtomicUsize,
}

/// A name in the table.
#[derive(Clone, Copy)]
pub struct Entry(&'static AtomicU64);

impl Entry {
    /// This much may be read at [`Entry::c_text`], however short the text is.
    pub const READABLE_BYTES: usize = 32;

    #[inline(always)]
    fn header(self) -> NameHeader {
        NameHeader(self.0.load(Relaxed))
    }

    #[inline(always)]
    pub fn id(self) -> u32 {
        self.header().id()
    }

    /// The text, which ends in NUL and never changes.
    #[inline(always)]
    pub fn c_text(self) -> *const c_char {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline(always)]
    pub fn text(self) -> &'static [u8] {
        // SAFETY: an entry is only reachable once its bytes follow its header.
        unsafe { core::slice::from_raw_parts(self.c_text().cast(), self.header().bytes()) }
    }

    #[inline(always)]
    pub fn is(self, kind: NameKind) -> bool {
        self.header().kind() == kind as u8
    }
}

pub fn table<T>(len: usize) -> Option<&'static [T]> {
    let memory = sys::map_private(len * size_of::<T>())?;
    // SAFETY: `T` is an atomic integer, for which zeros are valid; the mapping is never removed.
    Some(unsafe { core::slice::from_raw_parts(memory.as_ptr().cast(), len) })
}

/// The bytes of `text` as little-endian words, the last padded with NUL.
fn words(text: &[u8]) -> impl Iterator<Item = u64> {
    let (whole, rest) = text.as_chunks::<8>();
    let last = rest
        .iter()
        .rev()
        .fold(0, |word, &byte| word << 8 | u64::from(byte));
    whole
        .iter()
        .map(|&bytes| u64::from_le_bytes(bytes))
        .chain([last])
}

fn hash(kind: NameKind, text: &[u8]) -> usize {
    let mix =
        |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(words(text).fold(kind as u64, mix), 0) >> 32) as usize
}

impl Names {
    pub fn new(layout: Layout) -> Option<Self> {
        Some(Self {
            buckets: table(layout.names() / 4)?,
            next: table(layout.names())?,
            offsets: table(layout.names())?,
            text: table(layout.text_words() + Entry::READABLE_BYTES / 8)?
                .get(..layout.text_words())?,
            next_id: AtomicUsize::new(FIRST_NAME as usize),
            next_offset: AtomicUsize::new(1),
        })
    }

    #[inline(always)]
    pub fn entry(&self, id: u32) -> Option<Entry> {
        let offset = self.offsets.get(id as usize)?.load(Acquire);
        self.text
            .get(offset as usize)
            .filter(|_| offset != 0)
            .map(Entry)
    }

    /// Copies every name into a new pool: a forked child's handles are its parent's.
    pub fn publish_all(&self, pool: &Pool) {
        let known = self.next_id.load(Relaxed).min(self.offsets.len());
        pool.header().inherited_names.store(known as u32, Relaxed);
        for id in FIRST_NAME..known as u32 {
            self.publish(id, pool);
        }
    }

    fn publish(&self, id: u32, pool: &Pool) -> Option<()> {
        let offset = self.offsets.get(id as usize)?.load(Acquire);
        let start = offset as usize;
        let span = start..start + entry_words(self.entry(id)?.text());
        let entry = self.text.get(span)?.iter().map(|word| word.load(Relaxed));
        pool.names().publish(id, offset, entry)
    }

    fn find(&self, mut id: u32, kind: NameKind, text: &[u8]) -> Option<Entry> {
        loop {
            let entry = self.entry(id)?;
            if entry.is(kind) && entry.text() == text {
                return Some(entry);
            }
            id = self.next.get(id as usize)?.load(Relaxed);
        }
    }

    /// Writes an entry that no chain leads to yet.
    fn write(&self, kind: NameKind, text: &[u8]) -> Option<Entry> {
        let id = self.next_id.fetch_add(1, Relaxed);
        let offset = self.offsets.get(id)?;
        let start = self.next_offset.fetch_add(entry_words(text), Relaxed);
        let (header, body) = self
            .text
            .get(start..start + entry_words(text))?
            .split_first()?;
        header.store(
            NameHeader::new(id as u32, kind as u8, text.len()).0,
            Relaxed,
        );
        for (to, word) in body.iter().zip(words(text)) {
            to.store(word, Relaxed);
        }
        offset.store(start as u32, Release);
        Some(Entry(header))
    }

    fn intern(&self, kind: NameKind, text: &[u8], pool: &Pool) -> Option<Entry> {
        let bucket = self
            .buckets
            .get(hash(kind, text) & (self.buckets.len() - 1))?;
        let mut first = bucket.load(Acquire);
        if let Some(known) = self.find(first, kind, text) {
            return Some(known);
        }
        let entry = self.write(kind, text)?;
        self.publish(entry.id(), pool)?;
        loop {
            self.next.get(entry.id() as usize)?.store(first, Relaxed);
            match bucket.compare_exchange(first, entry.id(), AcqRel, Acquire) {
                Ok(_) => return Some(entry),
                Err(newer) => first = newer,
            }
            // Another thread may just have added the same name; ours then stays unused.
            if let Some(known) = self.find(first, kind, text) {
                return Some(known);
            }
        }
    }
}

/// The header, the text and at least one NUL.
fn entry_words(text: &[u8]) -> usize {
    2 + text.len() / 8
}

impl Session {
    /// The first [`MAX_TEXT_BYTES`] of `text`.
    pub fn within_limit<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        match text.split_at_checked(MAX_TEXT_BYTES) {
            Some((kept, [_, ..])) => {
                self.reached(limit::TEXT);
                kept
            }
            _ => text,
        }
    }

    /// `None` once the table is full.
    pub fn intern(&self, kind: NameKind, text: &[u8]) -> Option<Entry> {
        let entry = self
            .process
            .names
            .intern(kind, self.within_limit(text), &self.pool);
        if entry.is_none() {
            self.reached(limit::NAMES);
        }
        entry
    }

    pub fn define(&self, kind: NameKind, text: &[u8]) -> u32 {
        self.intern(kind, text).map_or(OVERFLOW_NAME, Entry::id)
    }

    /// What the collector says of a function.
    pub fn verdict(&self, name: u32) -> u8 {
        let verdict = self.pool.verdicts().get(name as usize);
        verdict.map_or(verdict::KEPT, |verdict| verdict.load(Relaxed))
    }
}
