//! Writes a shard's file, which appears only when it is finished.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use flate2::CrcWriter;

use super::file::{EXTENSION, MAGIC, Versioned, start, version};
use super::{Header, Shard, find};
use crate::export::staging::Staging;

const UNFINISHED: &str = "shard";

type Content = zstd::Encoder<'static, CrcWriter<BufWriter<File>>>;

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
        ergscope_ownership::check_not_planted(folder)?;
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
