//! Many sequences of numbers that are written side by side, and read back side by side.
//!
//! They stay in memory while they are small, and then go to a temporary file that has no name.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Small, because every thread of a run has one in hand while it is read.
const CHUNK_BYTES: usize = 2 << 10;
const IN_MEMORY_BYTES: usize = 16 << 20;
const VALUE_BYTES: usize = 96;

#[derive(Default)]
pub struct Store {
    file: Option<File>,
    /// How many chunks the file has.
    filed: usize,
    /// The chunks after those.
    memory: Vec<u8>,
    failure: RefCell<Option<io::Error>>,
}

impl Store {
    /// Fails if anything was not written or read.
    pub fn check(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn write_out(&self, tape: &Tape, out: &mut dyn Write) -> io::Result<()> {
        let mut reader = Reader::new(tape, self);
        while reader.load().is_some() {
            out.write_all(&reader.chunk)?;
        }
        Ok(())
    }

    /// Gives a tape from a shard the content that was written out.
    pub fn read_in(&mut self, tape: &mut Tape, input: &mut dyn Read) -> io::Result<()> {
        let mut chunk = [0; CHUNK_BYTES];
        for start in (0..tape.bytes).step_by(CHUNK_BYTES) {
            let chunk = &mut chunk[..CHUNK_BYTES.min(tape.bytes - start)];
            input.read_exact(chunk)?;
            tape.chunks.push(self.add(chunk));
        }
        Ok(())
    }

    fn add(&mut self, chunk: &[u8]) -> u32 {
        if self.memory.len() >= IN_MEMORY_BYTES {
            if self.failure.get_mut().is_none() {
                *self.failure.get_mut() = self.file_away().err();
            }
            self.filed += self.memory.len() / CHUNK_BYTES;
            self.memory.clear();
        }
        let number = self.memory.len() / CHUNK_BYTES;
        self.memory.extend(chunk);
        self.memory.resize((number + 1) * CHUNK_BYTES, 0);
        (self.filed + number) as u32
    }

    fn file_away(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.file.insert(file).write_all(&self.memory)
    }

    fn read(&self, number: usize, chunk: &mut [u8]) {
        if let Some(later) = number.checked_sub(self.filed) {
            chunk.copy_from_slice(&self.memory[later * CHUNK_BYTES..][..chunk.len()]);
        } else if let Some(file) = &self.file
            && let Err(cause) = file.read_exact_at(chunk, (number * CHUNK_BYTES) as u64)
        {
            chunk.fill(0);
            self.failure.replace(Some(cause));
        }
    }
}

/// One sequence. Its content goes to a shard apart, through [`Store::write_out`].
#[derive(Default, Serialize, Deserialize)]
pub struct Tape {
    #[serde(skip)]
    chunks: Vec<u32>,
    bytes: usize,
}

#[derive(Default)]
pub struct Writer {
    tape: Tape,
    pending: Vec<u8>,
}

impl Writer {
    #[inline]
    pub fn put(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.pending.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.pending.push(value as u8);
    }

    pub fn put_signed(&mut self, value: i64) {
        self.put((value << 1 ^ value >> 63) as u64);
    }

    /// Writes how each field differs from `last`, which it then replaces.
    #[inline]
    pub fn put_changes<const N: usize>(&mut self, last: &mut [u64; N], fields: [u64; N]) {
        for (field, last) in fields.into_iter().zip(*last) {
            self.put_signed(field.wrapping_sub(last) as i64);
        }
        *last = fields;
    }

    /// For a value of at most [`VALUE_BYTES`].
    pub fn put_value(&mut self, value: &impl Serialize) {
        let mut room = [0; VALUE_BYTES];
        let bytes = postcard::to_slice(value, &mut room).expect("the value is small");
        self.put(bytes.len() as u64);
        bytes.iter().for_each(|&byte| self.put(byte.into()));
    }

    /// Hands over the whole chunks.
    #[inline]
    pub fn spill(&mut self, store: &mut Store) {
        if self.pending.len() >= CHUNK_BYTES {
            self.hand_over(self.pending.len() / CHUNK_BYTES * CHUNK_BYTES, store);
        }
    }

    pub fn finish(mut self, store: &mut Store) -> Tape {
        self.hand_over(self.pending.len(), store);
        self.tape
    }

    fn hand_over(&mut self, bytes: usize, store: &mut Store) {
        let chunks = self.pending[..bytes].chunks(CHUNK_BYTES);
        (self.tape.chunks).extend(chunks.map(|chunk| store.add(chunk)));
        self.tape.bytes += bytes;
        self.pending.drain(..bytes);
    }
}

pub struct Reader<'a> {
    store: &'a Store,
    chunks: &'a [u32],
    /// Of those chunks.
    bytes: usize,
    chunk: Vec<u8>,
    at: usize,
}

impl<'a> Reader<'a> {
    pub fn new(tape: &'a Tape, store: &'a Store) -> Self {
        Self {
            store,
            chunks: &tape.chunks,
            bytes: tape.bytes,
            chunk: Vec::new(),
            at: 0,
        }
    }

    /// `None` at the end.
    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            if self.at == self.chunk.len() {
                self.load()?;
            }
            let byte = self.chunk[self.at];
            self.at += 1;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        Some(value)
    }

    pub fn small(&mut self) -> Option<u32> {
        Some(self.number()? as u32)
    }

    pub fn signed(&mut self) -> Option<i64> {
        let zigzag = self.number()?;
        Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// What [`Writer::put_changes`] wrote after `fields`.
    #[inline]
    pub fn changed<const N: usize>(&mut self, mut fields: [u64; N]) -> Option<[u64; N]> {
        for field in &mut fields {
            *field = field.wrapping_add_signed(self.signed()?);
        }
        Some(fields)
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Option<T> {
        let mut room = [0; VALUE_BYTES];
        let bytes = room.get_mut(..self.number()? as usize)?;
        for byte in bytes.iter_mut() {
            *byte = self.number()? as u8;
        }
        postcard::from_bytes(bytes).ok()
    }

    #[cold]
    fn load(&mut self) -> Option<()> {
        let &number = self.chunks.split_off_first()?;
        self.chunk.resize(self.bytes.min(CHUNK_BYTES), 0);
        self.store.read(number as usize, &mut self.chunk);
        (self.bytes, self.at) = (self.bytes - self.chunk.len(), 0);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tapes_that_outgrow_the_memory_read_back_whole() {
        let value = |tape: usize, index: i64| (index - 9).wrapping_mul(1 << (20 * tape));
        let (mut store, mut writers) = (Store::default(), <[Writer; 3]>::default());
        let count = IN_MEMORY_BYTES as i64 / 8;
        for index in 0..count {
            for (tape, writer) in writers.iter_mut().enumerate() {
                writer.put_signed(value(tape, index));
                writer.spill(&mut store);
            }
        }
        let tapes = writers.map(|writer| writer.finish(&mut store));
        assert!(store.filed > 0 && store.memory.len() <= IN_MEMORY_BYTES);
        for (number, tape) in tapes.iter().enumerate() {
            let mut reader = Reader::new(tape, &store);
            let read = std::iter::from_fn(|| reader.signed());
            assert!(read.eq((0..count).map(|index| value(number, index))));
        }
        store.check().unwrap();
    }
}
