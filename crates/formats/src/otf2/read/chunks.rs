//! A file as a row of chunks, and each chunk as a row of records.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::otf2::codes::mark;
use crate::otf2::fields::Fields;

const HEADER_BYTES: usize = 18;

/// Why a file gives no more records.
pub enum End {
    Whole,
    Missing,
    /// At this byte.
    Cut(u64),
    Failed(Error),
}

/// Holds one chunk and no descriptor, so any number can be read side by side.
pub struct Chunks {
    path: PathBuf,
    chunk_bytes: u64,
    bytes: Vec<u8>,
    /// Where the chunk lies in the file.
    offset: u64,
    pub is_big_endian: bool,
    /// Where the next record starts, and where the last one did.
    pub at: usize,
    pub start: usize,
    /// The events that the chunk's header promises, less those that were read.
    pub events_left: u64,
    end: Option<End>,
}

pub fn damaged(path: &Path, position: u64, cause: &str) -> Error {
    let message = format!("at byte {position}, {cause}, so the file is damaged; copy it again");
    Error::new(path, message)
}

impl Chunks {
    pub fn open(path: PathBuf, chunk_bytes: u64) -> Self {
        let mut chunks = Self {
            path,
            chunk_bytes,
            bytes: Vec::new(),
            offset: 0,
            is_big_endian: false,
            at: 0,
            start: 0,
            events_left: 0,
            end: None,
        };
        chunks.load();
        chunks
    }

    fn read(&mut self) -> io::Result<()> {
        // Opening a pipe would wait for ever.
        let metadata = self.path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is no plain file"));
        }
        let length = (metadata.len().saturating_sub(self.offset)).min(self.chunk_bytes);
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offset))?;
        self.bytes.reserve_exact(length as usize);
        file.take(length).read_to_end(&mut self.bytes).map(drop)
    }

    fn load(&mut self) -> Option<()> {
        self.bytes.clear();
        (self.start, self.at) = (0, 0);
        match self.read() {
            Ok(()) => {}
            Err(cause) if cause.kind() == ErrorKind::NotFound => return self.stop(End::Missing),
            Err(cause) => return self.stop(End::Failed(Error::reading(&self.path, &cause))),
        }
        match self.bytes[..] {
            [
                mark::CHUNK,
                order @ (mark::LITTLE_ENDIAN | mark::BIG_ENDIAN),
                ..,
            ] => {
                self.is_big_endian = order == mark::BIG_ENDIAN;
            }
            [mark::CHUNK] => return self.cut(),
            _ if self.is_blank() => return self.cut(),
            _ => return self.fail("a chunk has no header"),
        }
        if self.bytes.len() < HEADER_BYTES {
            return self.cut();
        }
        let mut header = self.fields(2..HEADER_BYTES);
        let (first, last) = (header.fixed(8)?, header.fixed(8)?);
        self.events_left = last.wrapping_sub(first).wrapping_add(1);
        self.at = HEADER_BYTES;
        Some(())
    }

    /// Whether only zeros follow, as where a file was extended and never written.
    fn is_blank(&self) -> bool {
        self.bytes[self.start..].iter().all(|&byte| byte == 0)
    }

    fn position(&self) -> u64 {
        self.offset + self.start as u64
    }

    #[cold]
    fn stop<T>(&mut self, end: End) -> Option<T> {
        self.end.get_or_insert(end);
        self.at = self.bytes.len();
        None
    }

    fn cut<T>(&mut self) -> Option<T> {
        self.stop(End::Cut(self.position()))
    }

    /// Ends the file with an error at the last record.
    #[cold]
    pub fn fail<T>(&mut self, cause: &str) -> Option<T> {
        self.stop(End::Failed(damaged(&self.path, self.position(), cause)))
    }

    /// Ends the file with an error that is no damage.
    pub fn refuse<T>(&mut self, message: &str) -> Option<T> {
        let message = format!("at byte {}, {message}", self.position());
        self.stop(End::Failed(Error::new(&self.path, message)))
    }

    /// For a record that reaches past the chunk.
    #[cold]
    pub fn overrun<T>(&mut self) -> Option<T> {
        match (self.bytes.len() as u64) < self.chunk_bytes {
            true => self.cut(),
            false => self.fail("a record is longer than its chunk"),
        }
    }

    #[inline(always)]
    pub fn fields(&self, range: Range<usize>) -> Fields<'_> {
        Fields {
            bytes: &self.bytes[range],
            is_big_endian: self.is_big_endian,
        }
    }

    /// The rest of the chunk.
    #[inline(always)]
    pub fn rest(&self) -> Fields<'_> {
        self.fields(self.at..self.bytes.len())
    }

    /// Moves on to where so many bytes are left.
    #[inline(always)]
    pub fn leave(&mut self, bytes: usize) {
        self.at = self.bytes.len() - bytes;
    }

    /// The next record's type. Its length and fields are left to the caller.
    #[inline(always)]
    pub fn kind(&mut self) -> Option<u8> {
        loop {
            self.start = self.at;
            match self.bytes.get(self.at) {
                Some(&kind @ 5..) => {
                    self.at += 1;
                    return Some(kind);
                }
                mark => self.pass(mark.copied())?,
            }
        }
    }

    #[cold]
    fn pass(&mut self, mark: Option<u8>) -> Option<()> {
        match mark {
            _ if self.end.is_some() => None,
            None => self.overrun(),
            Some(mark::END_OF_CHUNK) if self.events_left == 0 && self.is_full() => {
                self.offset += self.chunk_bytes;
                self.load()
            }
            Some(mark::END_OF_CHUNK) if self.is_blank() => self.cut(),
            Some(mark::END_OF_FILE) if self.events_left == 0 => self.stop(End::Whole),
            Some(mark::END_OF_CHUNK | mark::END_OF_FILE) => {
                self.fail("a chunk ends that does not hold what its header says")
            }
            Some(kind) => self.fail(&format!("no record has the type {kind}")),
        }
    }

    fn is_full(&self) -> bool {
        self.bytes.len() as u64 == self.chunk_bytes
    }

    /// Steps over a record's length and fields, and gives where those are.
    #[inline(always)]
    pub fn body(&mut self) -> Option<Range<usize>> {
        let mut rest = self.rest();
        let length = match rest.byte() {
            Some(0xff) => rest.fixed(8),
            short => short.map(u64::from),
        };
        let left = rest.bytes.len();
        let Some(length) = length.filter(|&length| length <= left as u64) else {
            return self.overrun();
        };
        let from = self.bytes.len() - left;
        self.at = from + length as usize;
        Some(from..self.at)
    }

    /// Gives each record of a file of definitions to `take`, which says whether it made sense.
    pub fn each(mut self, mut take: impl FnMut(u8, &mut Fields<'_>) -> Option<()>) -> End {
        while let Some((kind, body)) = self.kind().and_then(|kind| Some((kind, self.body()?))) {
            if take(kind, &mut self.fields(body)).is_none() {
                self.fail::<()>(&format!("a definition of type {kind} makes no sense"));
            }
        }
        self.finish()
    }

    pub fn finish(self) -> End {
        self.end.unwrap_or(End::Whole)
    }
}
