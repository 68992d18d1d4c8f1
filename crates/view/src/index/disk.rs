//! The index's bytes: in memory while they are few, and then in a temporary file without a name.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

const IN_MEMORY_BYTES: usize = 1 << 20;

/// Where some bytes lie: their offset, and then their number in the low 16 bits.
#[derive(Clone, Copy)]
pub struct Extent(u64);

#[derive(Default)]
pub struct Disk {
    file: Option<File>,
    filed: u64,
    /// What follows the file's bytes.
    memory: Vec<u8>,
    failure: Option<io::Error>,
}

impl Disk {
    pub fn append(&mut self, bytes: &[u8]) -> Extent {
        if self.memory.len() >= IN_MEMORY_BYTES {
            if self.failure.is_none() {
                self.failure = self.file_away().err();
            }
            self.filed += self.memory.len() as u64;
            self.memory.clear();
        }
        let offset = self.filed + self.memory.len() as u64;
        self.memory.extend_from_slice(bytes);
        let count = u16::try_from(bytes.len()).expect("a page is small");
        Extent(offset << u16::BITS | u64::from(count))
    }

    fn file_away(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.file.insert(file).write_all(&self.memory)
    }

    /// Fails if anything was not written.
    pub fn check(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn read(&self, extent: Extent, into: &mut Vec<u8>) -> io::Result<()> {
        let (offset, bytes) = (extent.0 >> u16::BITS, usize::from(extent.0 as u16));
        into.resize(bytes, 0);
        match (offset.checked_sub(self.filed), &self.file) {
            (Some(later), _) => into.copy_from_slice(&self.memory[later as usize..][..bytes]),
            (None, Some(file)) => file.read_exact_at(into, offset)?,
            (None, None) => return Err(io::ErrorKind::NotFound.into()),
        }
        Ok(())
    }
}
