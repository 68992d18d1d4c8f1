//! The frames of a node's file: a header, then compressed content.

use std::io;

use ergscope_model::mpi::{Exchanges, Traffic};
use ergscope_model::{Activities, CodePart, Details, Profile, Reading};

use crate::{TraceEncoder, activities, details, mpi, profile, readings};

/// Starts every frame, so that a reader can find the next one after damage.
pub const MAGIC: [u8; 4] = *b"\xe7ERG";

pub const HEADER_BYTES: usize = 24;

/// Writers stay near 1 MiB; a reader refuses more than this.
pub const MAX_CONTENT_BYTES: usize = 32 << 20;

/// Higher levels cost the collector more than they save.
const ZSTD_LEVEL: i32 = 1;

/// What a frame holds. Readers skip kinds that they do not know.
pub mod kind {
    pub const FACTS: u32 = 1;
    pub const TRACE: u32 = 2;
    pub const ACTIVITIES: u32 = 3;
    pub const PROFILE: u32 = 4;
    pub const READINGS: u32 = 5;
    pub const DETAILS: u32 = 6;
    pub const CODE: u32 = 7;
    pub const EXCHANGES: u32 = 10;
    pub const TRAFFIC: u32 = 11;
    pub const SAMPLES: u32 = 8;
}

#[derive(Clone, Copy)]
pub struct Header {
    pub kind: u32,
    pub stored_bytes: u32,
    pub content_bytes: u32,
    pub stored_crc: u32,
}

impl Header {
    fn to_bytes(self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        for field in [
            self.kind,
            self.stored_bytes,
            self.content_bytes,
            self.stored_crc,
        ] {
            bytes.extend(field.to_le_bytes());
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// `None` unless `bytes` start with a sound header.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let &[magic, kind, stored_bytes, content_bytes, stored_crc, crc] =
            bytes.get(..HEADER_BYTES)?.as_chunks::<4>().0
        else {
            return None;
        };
        let header = Self {
            kind: u32::from_le_bytes(kind),
            stored_bytes: u32::from_le_bytes(stored_bytes),
            content_bytes: u32::from_le_bytes(content_bytes),
            stored_crc: u32::from_le_bytes(stored_crc),
        };
        let sound = magic == MAGIC
            && u32::from_le_bytes(crc) == crc32fast::hash(&bytes[..HEADER_BYTES - 4])
            && header.content_bytes.max(header.stored_bytes) as usize <= MAX_CONTENT_BYTES;
        sound.then_some(header)
    }
}

/// A frame that is ready to be appended.
pub struct Frame(pub(crate) Vec<u8>);

/// Encodes and compresses frames. Each thread that makes frames has its own.
pub struct Packer {
    compressor: zstd::bulk::Compressor<'static>,
    content: Vec<u8>,
}

impl Packer {
    /// Fails only if memory is short.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            compressor: zstd::bulk::Compressor::new(ZSTD_LEVEL)?,
            content: Vec::new(),
        })
    }

    /// Packs the stints that `encoder` holds, and empties it.
    pub fn trace(&mut self, encoder: &mut TraceEncoder) -> io::Result<Frame> {
        self.pack(kind::TRACE, |content| encoder.finish(content))
    }

    /// Packs GPU work.
    pub fn activities(&mut self, batch: &Activities) -> io::Result<Frame> {
        self.pack(kind::ACTIVITIES, |content| {
            activities::encode(batch, content)
        })
    }

    /// Packs totals.
    pub fn profile(&mut self, totals: &Profile) -> io::Result<Frame> {
        self.pack(kind::PROFILE, |content| profile::encode(totals, content))
    }

    /// Packs details.
    pub fn details(&mut self, batch: &Details) -> io::Result<Frame> {
        self.pack(kind::DETAILS, |content| details::encode(batch, content))
    }

    /// Packs what MPI calls did.
    pub fn exchanges(&mut self, batch: &Exchanges) -> io::Result<Frame> {
        self.pack(kind::EXCHANGES, |content| {
            mpi::encode_exchanges(batch, content)
        })
    }

    /// Packs sums of what MPI moved.
    pub fn traffic(&mut self, batch: &Traffic) -> io::Result<Frame> {
        self.pack(kind::TRAFFIC, |content| mpi::encode_traffic(batch, content))
    }

    /// Packs a stretch of a GPU code object.
    pub fn code(&mut self, part: CodePart<'_>) -> io::Result<Frame> {
        self.pack(kind::CODE, |content| details::encode_code(part, content))
    }

    /// Packs readings, which are listed by sensor.
    pub fn readings(&mut self, by_sensor: &[Vec<Reading>]) -> io::Result<Frame> {
        self.pack(kind::READINGS, |content| {
            readings::encode(by_sensor, content)
        })
    }

    pub(crate) fn pack(&mut self, kind: u32, fill: impl FnOnce(&mut Vec<u8>)) -> io::Result<Frame> {
        self.content.clear();
        fill(&mut self.content);
        let stored = self.compressor.compress(&self.content)?;
        if self.content.len().max(stored.len()) > MAX_CONTENT_BYTES {
            return Err(io::Error::other("a frame is larger than the format allows"));
        }
        let header = Header {
            kind,
            stored_bytes: stored.len() as u32,
            content_bytes: self.content.len() as u32,
            stored_crc: crc32fast::hash(&stored),
        };
        Ok(Frame([header.to_bytes(), stored].concat()))
    }
}
