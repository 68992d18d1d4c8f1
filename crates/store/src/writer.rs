//! Appends frames to a node's file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use ergscope_model::Fact;

use crate::frame::kind;
use crate::{Error, Frame, Packer};

/// Space that is set aside so that a run can still be closed on a full disk.
const RESERVE_BYTES: usize = 64 << 10;

/// Facts are cut into frames of about this size.
const FACTS_BYTES: usize = 1 << 20;

/// The one writer of a node's file.
pub struct Writer {
    file: File,
    bytes: u64,
    /// Frames' worth of facts that wait for the next write.
    facts: Vec<Vec<u8>>,
    packer: Packer,
    /// A file without a name: closing it gives its space back, and a kill leaves nothing.
    reserve: Option<File>,
}

impl Writer {
    /// Makes the file, which must not exist.
    pub fn create(path: &Path) -> Result<Self, Error> {
        let file = File::create_new(path).map_err(Error::writing(path))?;
        let packer = Packer::new().map_err(Error::writing(path))?;
        let reserve = reserve(&path.with_extension("reserve")).ok();
        Ok(Self {
            file,
            bytes: 0,
            facts: Vec::new(),
            packer,
            reserve,
        })
    }

    /// Goes on with a file whose writer has closed it.
    pub fn reopen(path: &Path) -> Result<Self, Error> {
        let reopen = || {
            let file = File::options().write(true).open(path)?;
            Ok(Self {
                bytes: file.metadata()?.len(),
                file,
                facts: Vec::new(),
                packer: Packer::new()?,
                reserve: None,
            })
        };
        reopen().map_err(Error::writing(path))
    }

    /// The size of the file.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Queues a fact. It is written before any frame that is appended later.
    pub fn fact(&mut self, fact: &Fact) {
        if self
            .facts
            .last()
            .is_none_or(|lines| lines.len() >= FACTS_BYTES)
        {
            self.facts.push(Vec::new());
        }
        if let Some(lines) = self.facts.last_mut() {
            serde_json::to_writer(&mut *lines, fact).expect("facts have only plain fields");
            lines.push(b'\n');
        }
    }

    /// Whether so many facts wait that they should be written now.
    pub fn has_many_facts(&self) -> bool {
        self.facts.len() > 1
    }

    /// Writes the queued facts. Those that fail are lost.
    pub fn flush(&mut self) -> io::Result<()> {
        for lines in std::mem::take(&mut self.facts) {
            let frame = self
                .packer
                .pack(kind::FACTS, |content| content.extend(lines))?;
            self.write(&frame)?;
        }
        Ok(())
    }

    /// Writes the queued facts, then `frame`.
    pub fn append(&mut self, frame: &Frame) -> io::Result<()> {
        self.flush()?;
        self.write(frame)
    }

    /// Frees the space that was set aside for the closing facts.
    pub fn release_reserve(&mut self) {
        self.reserve = None;
    }

    fn write(&mut self, frame: &Frame) -> io::Result<()> {
        // After a failure the next frame takes the place of the part that was written.
        self.file
            .write_all_at(&frame.0, self.bytes)
            .inspect_err(|_| {
                let _ = self.file.set_len(self.bytes);
            })?;
        self.bytes += frame.0.len() as u64;
        Ok(())
    }
}

fn reserve(path: &Path) -> io::Result<File> {
    let mut file = File::create_new(path)?;
    fs::remove_file(path)?;
    file.write_all(&vec![0xe7; RESERVE_BYTES])?;
    Ok(file)
}
