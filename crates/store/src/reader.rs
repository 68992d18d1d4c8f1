//! Reads a node's file, skipping what is damaged.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ergscope_model::mpi::Exchanges;
use ergscope_model::{CodePart, Details, Fact, Samples, Sink, Source, Warning, code};
use zstd::bulk::Decompressor;

use crate::ahead::Ahead;
use crate::frame::{HEADER_BYTES, Header, kind};
use crate::sums::Sums;
use crate::varint::Take;
use crate::{Error, activities, details, facts, mpi, profile, readings, samples, trace};

/// How much is read at a time when looking for the next sound header.
const SEARCH_BYTES: usize = 64 << 10;

/// What these frames hold stays in memory, so it may not unpack without end. The others stream.
const KEPT: [u32; 3] = [kind::FACTS, kind::DETAILS, kind::CODE];
const MAX_SHRINKAGE: u64 = 300;
/// This much is unpacked however far it had shrunk.
const FREE_BYTES: u64 = 64 << 20;

thread_local! {
    /// Making one takes as long as reading a small file.
    static DECOMPRESSOR: Cell<Option<Decompressor<'static>>> = const { Cell::new(None) };
}

/// A node's file as it was when opened; what is appended later is not seen.
pub struct Reader<'a> {
    path: PathBuf,
    file: File,
    bytes: u64,
    /// The start and length of each stretch that could not be read.
    damaged: BTreeMap<u64, u64>,
    progress: Box<dyn FnMut(u64) + 'a>,
    ahead: Ahead,
}

impl<'a> Reader<'a> {
    /// Opens the file. Nothing is read yet.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(Error::reading(path))?;
        let bytes = file.metadata().map_err(Error::reading(path))?.len();
        Ok(Self {
            path: path.to_owned(),
            file,
            bytes,
            damaged: BTreeMap::new(),
            progress: Box::new(|_| {}),
            ahead: Ahead::default(),
        })
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Goes on from what was read when the file had so many bytes.
    pub(crate) fn take_over(&mut self, ahead: Ahead, bytes: u64) {
        (self.ahead, self.bytes) = (ahead, bytes);
    }

    /// Has `progress` told each offset that a pass reaches.
    pub fn on_progress(&mut self, progress: impl FnMut(u64) + 'a) {
        self.progress = Box::new(progress);
    }

    /// Gives the stored stretches of GPU code objects.
    pub fn code(&mut self, mut each: impl FnMut(CodePart<'_>)) -> Result<(), Error> {
        let read = self.frames(&[kind::CODE], |_, content| {
            details::decode_code(content).map(&mut each)
        });
        read.map_err(Error::reading(&self.path))
    }

    /// Gives the details alone, without the cost of a replay.
    pub fn details(&mut self, mut each: impl FnMut(Details)) -> Result<(), Error> {
        let read = self.frames(&[kind::DETAILS], |_, content| {
            details::decode(content).map(&mut each)
        });
        read.map_err(Error::reading(&self.path))
    }

    /// False if the file ends first, as it does while a frame is being written.
    fn read_at(&self, offset: u64, len: usize, buffer: &mut Vec<u8>) -> io::Result<bool> {
        if offset + len as u64 > self.bytes {
            return Ok(false);
        }
        buffer.resize(len, 0);
        match self.file.read_exact_at(buffer, offset) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            result => result.map(|()| true),
        }
    }

    fn next_header_from(&self, mut offset: u64, buffer: &mut Vec<u8>) -> io::Result<u64> {
        loop {
            let len = (self.bytes - offset).min(SEARCH_BYTES as u64) as usize;
            if len < HEADER_BYTES || !self.read_at(offset, len, buffer)? {
                return Ok(self.bytes);
            }
            match buffer
                .windows(HEADER_BYTES)
                .position(|bytes| Header::parse(bytes).is_some())
            {
                Some(found) => return Ok(offset + found as u64),
                None => offset += (len - HEADER_BYTES + 1) as u64,
            }
        }
    }

    /// Gives `decode` each wanted frame's kind and content. It returns `None` for a malformed one.
    fn frames(
        &mut self,
        wanted: &[u32],
        mut decode: impl FnMut(u32, Take<'_>) -> Option<()>,
    ) -> io::Result<()> {
        let mut decompressor = DECOMPRESSOR.take().map_or_else(Decompressor::new, Ok)?;
        let (mut offset, mut stored, mut content) = (0, Vec::new(), Vec::new());
        let mut room = FREE_BYTES.saturating_add(self.bytes.saturating_mul(MAX_SHRINKAGE));
        while self.read_at(offset, HEADER_BYTES, &mut stored)? {
            let Some(header) = Header::parse(&stored) else {
                let next = self.next_header_from(offset + 1, &mut stored)?;
                self.damaged.insert(offset, next - offset);
                offset = next;
                continue;
            };
            let len = HEADER_BYTES as u64 + u64::from(header.stored_bytes);
            if wanted.contains(&header.kind) {
                if !self.read_at(
                    offset + HEADER_BYTES as u64,
                    header.stored_bytes as usize,
                    &mut stored,
                )? {
                    break;
                }
                if KEPT.contains(&header.kind) {
                    let left = room.checked_sub(header.content_bytes.into());
                    room = left.ok_or_else(unpacks_too_far)?;
                }
                content.clear();
                content.reserve(header.content_bytes as usize);
                let sound = crc32fast::hash(&stored) == header.stored_crc
                    && decompressor
                        .decompress_to_buffer(&stored, &mut content)
                        .ok()
                        == Some(header.content_bytes as usize)
                    && decode(header.kind, Take(&content)).is_some();
                if !sound {
                    self.damaged.insert(offset, len);
                }
            }
            offset += len;
            if wanted.contains(&kind::TRACE) {
                (self.progress)(offset.min(self.bytes));
            }
        }
        DECOMPRESSOR.set(Some(decompressor));
        Ok(())
    }
}

fn unpacks_too_far() -> io::Error {
    let cause = format!("it unpacks to over {MAX_SHRINKAGE} times its size, as no recording does");
    io::Error::other(cause)
}

impl Source for Reader<'_> {
    type Error = Error;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Error> {
        if let Some(facts) = self.ahead.facts.take() {
            facts.into_iter().for_each(each);
            return Ok(());
        }
        let read = self.frames(&[kind::FACTS], |_, content| facts::decode(content, each));
        read.map_err(Error::reading(&self.path))
    }

    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), Error> {
        if self.ahead.replay(sink) {
            (self.progress)(self.bytes);
            return Ok(());
        }
        let bulk = [
            kind::TRACE,
            kind::ACTIVITIES,
            kind::PROFILE,
            kind::DETAILS,
            kind::TRAFFIC,
            kind::READINGS,
        ];
        let mut sums = Sums::default();
        let read = self.frames(&bulk, |kind, content| match kind {
            kind::PROFILE if !sink.needs_slices() => sums.add(content, sink),
            kind::TRACE => trace::decode(content, sink),
            kind::ACTIVITIES => activities::decode(content).map(|batch| sink.activities(batch)),
            kind::PROFILE => profile::decode(content).map(|totals| sink.profile(totals)),
            kind::DETAILS => details::decode(content).map(|batch| sink.details(batch)),
            kind::TRAFFIC => mpi::decode_traffic(content).map(|batch| sink.traffic(batch)),
            _ => readings::decode(content, sink),
        });
        sums.pass_on(sink);
        read.map_err(Error::reading(&self.path))
    }

    fn exchanges(&mut self, each: &mut dyn FnMut(Exchanges)) -> Result<(), Error> {
        let read = self.frames(&[kind::EXCHANGES], |_, content| {
            mpi::decode_exchanges(content).map(&mut *each)
        });
        read.map_err(Error::reading(&self.path))
    }

    fn samples(&mut self, each: &mut dyn FnMut(Samples)) -> Result<(), Error> {
        let read = self.frames(&[kind::SAMPLES], |_, content| {
            samples::decode(content).map(&mut *each)
        });
        read.map_err(Error::reading(&self.path))
    }

    fn damage(&self) -> Option<Warning> {
        let (first, _) = self.damaged.first_key_value()?;
        let message = format!(
            "{} of the {} bytes of {} are damaged, from byte {first} on, and what they held is \
             left out; copy the run again if this is a copy",
            self.damaged.values().sum::<u64>(),
            self.bytes,
            self.path.file_name().unwrap_or_default().display(),
        );
        Some(Warning::new(code::DAMAGED_INPUT, message))
    }
}
