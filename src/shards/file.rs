//! A shard's file: a fixed line, a line of JSON, the nodes' sums in zstd, and a CRC-32 of all that.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ergscope_analysis::{SHARD_LAYOUT, Selection};
use flate2::{CrcReader, CrcWriter};
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::export::staging::Staging;

const MAGIC: &[u8] = b"ergscope-shard\n";
const EXTENSION: &str = "ergshard";
/// More than a run's manifest can take.
const MAX_HEADER_BYTES: u64 = 80 << 20;
/// So much of each of the input's files tells one run from another.
const IDENTIFYING_BYTES: u64 = 64 << 10;
const CRC_BYTES: u64 = 4;
const UNFINISHED: &str = "shard";

type Content = zstd::Encoder<'static, CrcWriter<BufWriter<File>>>;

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
struct Versioned<T> {
    version: String,
    content: T,
}

fn version() -> String {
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

fn start(path: &Path) -> io::Result<Vec<u8>> {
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

    /// Checks the whole file, and then gives the nodes' sums.
    pub fn content(&self, path: &Path) -> Result<impl Read + use<>> {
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
        Ok(BufReader::new(
            zstd::Decoder::with_buffer(input)?.single_frame(),
        ))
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

/// A shard's file, which appears only when it is finished.
pub struct Saving {
    pub path: PathBuf,
    pub content: Content,
    staging: Staging,
}

impl Saving {
    /// Replaces only an earlier attempt at the same shard.
    pub fn begin(folder: &Path, header: &Header) -> Result<Self> {
        let Shard { index, count } = header.shard;
        let ending = format!("-of-{count}.{EXTENSION}");
        let path = folder.join(format!(
            "shard-{index:0width$}{ending}",
            width = count.to_string().len()
        ));
        fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {folder:?}"))?;
        let mut present = find(folder);
        // Of the others one is read, since every shard does this.
        present.sort_by_key(|it| (*it != path, it.to_string_lossy().ends_with(&ending)));
        for other in present.iter().take(2) {
            let is_ours = || *other == path && start(other).is_ok_and(|it| MAGIC.starts_with(&it));
            match Header::read(other).map(|it| header.conflict(&it)) {
                Ok(Some(conflict)) => {
                    bail!("{other:?} {conflict}; remove it, or choose another folder with -o")
                }
                Err(_) if *other == path && !is_ours() => {
                    bail!("{other:?} is no shard; remove it, or choose another folder with -o")
                }
                _ => {}
            }
        }
        let writing = || format!("cannot write {path:?}");
        let staging = Staging::new(folder).with_context(writing)?;
        let content =
            Self::start(&staging.path().join(UNFINISHED), header).with_context(writing)?;
        Ok(Self {
            path,
            content,
            staging,
        })
    }

    fn start(file: &Path, content: &Header) -> io::Result<Content> {
        let (mut out, version) = (
            CrcWriter::new(BufWriter::new(File::create(file)?)),
            version(),
        );
        out.write_all(MAGIC)?;
        serde_json::to_writer(&mut out, &Versioned { version, content })?;
        out.write_all(b"\n")?;
        zstd::Encoder::new(out, 1)
    }

    pub fn finish(self) -> Result<()> {
        let Self {
            path,
            content,
            staging,
        } = self;
        let finish = || -> io::Result<()> {
            let summed = content.finish()?;
            let (sum, mut out) = (summed.crc().sum(), summed.into_inner());
            out.write_all(&sum.to_le_bytes())?;
            out.into_inner()?.sync_all()?;
            staging.uninterrupted(|folder| fs::rename(folder.join(UNFINISHED), &path))
        };
        finish().with_context(|| format!("cannot write {path:?}"))
    }
}
