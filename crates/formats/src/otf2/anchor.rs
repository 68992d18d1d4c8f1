//! The anchor file, which says how the archive's other files are laid out.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::codes::mark;
use super::fields::{Fields, Put};

/// The sizes that a chunk may have.
pub const CHUNK_BYTES: RangeInclusive<u64> = 256 << 10..=16 << 20;

const MAGIC: &[u8] = b"OTF2\0";
const ANCHOR_FORMAT: u8 = 3;
const TRACE_FORMAT: u8 = 2;
const POSIX: u8 = 1;
const SION: u8 = 2;
const UNCOMPRESSED: u8 = 1;

/// A property: `true` if no MPI call that moved data went unrecorded.
pub const MPI_COMPLETE: &str = "OTF2::MPI_COMMUNICATION_COMPLETE";

#[derive(Default)]
pub struct Anchor {
    pub event_chunk_bytes: u64,
    pub definition_chunk_bytes: u64,
    pub locations: u64,
    pub definitions: u64,
    pub machine: String,
    pub creator: String,
    pub description: String,
    pub properties: Vec<(String, String)>,
    pub trace_id: u64,
}

pub fn is_anchor(head: &[u8]) -> bool {
    match head {
        [
            mark::CHUNK,
            mark::LITTLE_ENDIAN | mark::BIG_ENDIAN,
            rest @ ..,
        ] => rest.starts_with(MAGIC),
        _ => false,
    }
}

impl Anchor {
    /// Of bytes that [`is_anchor`] has recognised. An error is the position and the cause.
    pub fn parse(bytes: &[u8]) -> Result<Self, (usize, String)> {
        let mut fields = Fields {
            bytes: &bytes[2 + MAGIC.len()..],
            is_big_endian: bytes[1] == mark::BIG_ENDIAN,
        };
        let mut anchor = Self::default();
        let refusal = anchor.read(&mut fields);
        let position = bytes.len() - fields.bytes.len();
        match refusal {
            Some(None) => Ok(anchor),
            Some(Some(cause)) => Err((position, cause)),
            None => Err((
                position,
                "the anchor file breaks off; copy the archive again".into(),
            )),
        }
    }

    /// Gives why the archive cannot be read, if it cannot.
    fn read(&mut self, fields: &mut Fields<'_>) -> Option<Option<String>> {
        let anchor_format = fields.byte()?;
        let trace_format = fields.byte()?;
        if trace_format > TRACE_FORMAT {
            return Some(Some(format!(
                "its trace format is {trace_format}, and {TRACE_FORMAT} is the newest known; use a \
                 later ergscope"
            )));
        }
        let _library_version = fields.fixed(3)?;
        for size in [
            &mut self.event_chunk_bytes,
            &mut self.definition_chunk_bytes,
        ] {
            *size = fields.fixed(8)?;
            if !CHUNK_BYTES.contains(size) {
                return Some(Some(format!(
                    "no chunk has {size} bytes, so the file is damaged; copy the archive again"
                )));
            }
        }
        let refusal = match (fields.byte()?, fields.byte()?) {
            (POSIX, UNCOMPRESSED) => None,
            (SION, _) => Some(
                "its files are in a SIONlib container; record again with \
                 SCOREP_TRACING_USE_SION=false",
            ),
            _ => Some("its files are compressed or were never written; record it again"),
        };
        if let Some(refusal) = refusal {
            return Some(Some(refusal.into()));
        }
        (self.locations, self.definitions) = (fields.fixed(8)?, fields.fixed(8)?);
        (self.machine, self.creator) = (fields.text()?, fields.text()?);
        self.description = fields.text()?;
        if anchor_format > 1 {
            let count = fields.fixed(4)?;
            self.properties = fields.list(count, |it| Some((it.text()?, it.text()?)))?;
            self.trace_id = fields.fixed(8)?;
        }
        Some(None)
    }

    pub fn is_mpi_complete(&self) -> bool {
        let mut properties = self.properties.iter();
        properties.any(|it| it.0 == MPI_COMPLETE && it.1 == "true")
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        const LIBRARY_VERSION: [u8; 3] = [3, 0, 0];
        const SNAPSHOTS_AND_THUMBNAILS: u64 = 0;
        let mut bytes = vec![mark::CHUNK, mark::LITTLE_ENDIAN];
        bytes.bytes(MAGIC).bytes(&[ANCHOR_FORMAT, TRACE_FORMAT]);
        bytes.bytes(&LIBRARY_VERSION).fixed(self.event_chunk_bytes);
        bytes.fixed(self.definition_chunk_bytes);
        bytes.bytes(&[POSIX, UNCOMPRESSED]);
        bytes.fixed(self.locations).fixed(self.definitions);
        bytes.text(&self.machine).text(&self.creator);
        bytes.text(&self.description);
        bytes.bytes(&(self.properties.len() as u32).to_le_bytes());
        for (name, value) in &self.properties {
            bytes.text(name).text(value);
        }
        bytes.fixed(self.trace_id).fixed(SNAPSHOTS_AND_THUMBNAILS);
        bytes.bytes(&[mark::END_OF_FILE, mark::END_OF_BUFFER, mark::END_OF_CHUNK]);
        bytes
    }
}

/// Where the files of an archive are, given its anchor.
#[derive(Clone)]
pub struct Files(PathBuf);

impl Files {
    pub fn beside(anchor: &Path) -> Self {
        Self(anchor.to_owned())
    }

    pub fn anchor(&self) -> &Path {
        &self.0
    }

    pub fn global_definitions(&self) -> PathBuf {
        self.0.with_extension("def")
    }

    pub fn folder(&self) -> PathBuf {
        self.0.with_extension("")
    }

    pub fn definitions(&self, location: u64) -> PathBuf {
        self.folder().join(format!("{location}.def"))
    }

    pub fn events(&self, location: u64) -> PathBuf {
        self.folder().join(format!("{location}.evt"))
    }
}
