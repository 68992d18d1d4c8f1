//! A shard's file: a fixed line, a line of JSON, the nodes' sums in zstd, and a CRC-32 of all that.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ergscope_analysis::{SHARD_LAYOUT, Selection};
use flate2::{CrcReader, CrcWriter};
use serde::{Deserialize, Serialize};

use super::Shard;

pub const MAGIC: &[u8] = b"ergscope-shard\n";
pub const EXTENSION: &str = "ergshard";
/// More than a run's manifest can take.
const MAX_HEADER_BYTES: u64 = 80 << 20;
/// So much of each of the input's files tells one run from another.
const IDENTIFYING_BYTES: u64 = 64 << 10;
/// Generous, since the times of many ranks in many call paths can be mostly zeros.
pub const MAX_SHRINKAGE: u64 = 2000;
/// This much is unpacked however far it had shrunk.
const FREE_BYTES: u64 = 64 << 20;
const CRC_BYTES: u64 = 4;

/// The run that a shard is of.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub command: Vec<String>,
    /// `None` for a run folder.
    pub format: Option<String>,
    pub nodes: usize,
    pub fingerprint: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub origin: Origin,
    pub selection: Selection,
    pub shard: Shard,
    pub nodes: Range<usize>,
}

/// The version comes first, because it says how to read the rest.
#[derive(Serialize, Deserialize)]
pub struct Versioned<T> {
    pub version: String,
    pub content: T,
}

pub fn version() -> String {
    format!("{}+{SHARD_LAYOUT}", env!("CARGO_PKG_VERSION"))
}

impl Origin {
    /// Of the selection, the starts of the `sampled` files, and the names and sizes of all.
    pub fn fingerprint(
        sampled: &[PathBuf],
        others: &[PathBuf],
        selection: &Selection,
    ) -> io::Result<u32> {
        let mut sum = CrcWriter::new(io::sink());
        serde_json::to_writer(&mut sum, selection)?;
        for (index, path) in sampled.iter().chain(others).enumerate() {
            // What a pipe held is gone.
            let Some(about) = fs::metadata(path).ok().filter(|it| it.is_file()) else {
                continue;
            };
            sum.write_all(path.file_name().unwrap_or_default().as_encoded_bytes())?;
            sum.write_all(&about.len().to_le_bytes())?;
            if index < sampled.len() {
                io::copy(&mut File::open(path)?.take(IDENTIFYING_BYTES), &mut sum)?;
            }
        }
        Ok(sum.crc().sum())
    }
}

/// The shards that `path` is, or holds.
pub fn find(path: &Path) -> Vec<PathBuf> {
    let is_named = |path: &PathBuf| path.extension().is_some_and(|it| it == EXTENSION);
    if path.is_dir() {
        let entries = path.read_dir().into_iter().flatten().flatten();
        return entries.map(|it| it.path()).filter(is_named).collect();
    }
    let is_shard = |path: &PathBuf| {
        path.is_file() && (is_named(path) || start(path).is_ok_and(|it| it == MAGIC))
    };
    Some(path.to_owned()).filter(is_shard).into_iter().collect()
}

pub fn start(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?
        .take(MAGIC.len() as u64)
        .read_to_end(&mut start)?;
    Ok(start)
}

impl Header {
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {path:?}"))?;
        Self::parse(path, &mut BufReader::new(file))
    }

    fn parse(path: &Path, input: &mut impl BufRead) -> Result<Self> {
        let (mut start, mut line) = (Vec::new(), Vec::new());
        (input.take(MAGIC.len() as u64).read_to_end(&mut start))
            .and_then(|_| input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line))
            .with_context(|| format!("cannot read {path:?}"))?;
        let damaged = |byte: usize| {
            format!(
                "{path:?} is no shard, or is damaged at byte {byte}; make it again with `report --shard I/N -o DIR`"
            )
        };
        ensure!(start == MAGIC, damaged(0));
        let at = |cause: serde_json::Error| anyhow::anyhow!(damaged(MAGIC.len() + cause.column()));
        let found: Versioned<serde::de::IgnoredAny> = serde_json::from_slice(&line).map_err(at)?;
        ensure!(
            found.version == version(),
            "{path:?} was written by ergscope {}, and this is {}; make and merge the shards with one version",
            found.version,
            version()
        );
        let found: Versioned<Self> = serde_json::from_slice(&line).map_err(at)?;
        Ok(found.content)
    }

    /// Why the two cannot be merged.
    pub fn conflict(&self, other: &Self) -> Option<&'static str> {
        let (ours, theirs) = (&self.origin, &other.origin);
        if self.selection != other.selection {
            Some("was made with other flags")
        } else if (ours.fingerprint, ours.nodes) != (theirs.fingerprint, theirs.nodes) {
            Some("is of another run, or of one that has grown since")
        } else {
            (self.shard.count != other.shard.count).then_some("is of another number of shards")
        }
    }

    /// Checks the whole file, and then gives as much of the nodes' sums as it may hold.
    pub fn content(&self, path: &Path) -> Result<io::Take<impl Read + use<>>> {
        let reading = || format!("cannot read {path:?}");
        let mut file = File::open(path).with_context(reading)?;
        let (bytes, is_sound) = check(&mut file).with_context(reading)?;
        ensure!(
            is_sound,
            "{path:?} is cut off or damaged: its {bytes} bytes fail their checksum; copy it again, or make shard {} again",
            self.shard
        );
        let mut input = BufReader::new(file);
        let now = Self::parse(path, &mut input)?;
        ensure!(
            self.conflict(&now).is_none() && self.shard == now.shard,
            "{path:?} was replaced during the merge; merge again"
        );
        let sums = BufReader::new(zstd::Decoder::with_buffer(input)?.single_frame());
        Ok(sums.take(FREE_BYTES.saturating_add(bytes.saturating_mul(MAX_SHRINKAGE))))
    }
}

/// The file's size, and whether its checksum holds.
fn check(file: &mut File) -> io::Result<(u64, bool)> {
    let bytes = file.metadata()?.len();
    let mut summed = CrcReader::new((&*file).take(bytes.saturating_sub(CRC_BYTES)));
    io::copy(&mut summed, &mut io::sink())?;
    let (sum, mut stored) = (summed.crc().sum(), Vec::new());
    (&*file).take(CRC_BYTES).read_to_end(&mut stored)?;
    file.rewind()?;
    Ok((bytes, stored == sum.to_le_bytes()))
}
