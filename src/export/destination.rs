//! Makes an export appear whole or not at all, and replaces nothing by mistake.
//!
//! It is written into a hidden folder beside its place, and then renamed.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ergscope_formats::export::{Job, Output, Writer};
use ergscope_store::Folder;
use flate2::Compression;
use flate2::write::GzEncoder;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::shared_folder::MARKS;
use super::staging::Staging;

const DEFAULT_STEM: &str = "traces";
const BUFFER_BYTES: usize = 256 << 10;
/// What the export is called while it is written.
const NEW: &str = "new";

pub struct Destination {
    output: &'static Output,
    path: PathBuf,
    is_gzipped: bool,
    force: bool,
    /// If a folder's entries go beside `path`.
    stem: Option<String>,
    /// A pipe, a device or standard output, which cannot be renamed to.
    is_stream: bool,
}

impl Destination {
    /// Refuses at once what could not be written, or must not be replaced.
    pub fn new(
        out: &Path,
        writer: &'static Writer,
        force: bool,
        inputs: &[PathBuf],
    ) -> Result<Self> {
        let is_special = out.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        let is_stream = is_special || out == Path::new("-") || out == Path::new("/dev/stdout");
        let stem = match writer.output {
            Output::File(_) => None,
            Output::Folder { entries, .. } => {
                ensure!(!is_stream, "{} is a folder; give -o its name", writer.name);
                let name = out.file_name().and_then(|name| name.to_str());
                let ending = entries[0].strip_prefix('*');
                let stem = name
                    .zip(ending)
                    .and_then(|(name, it)| name.strip_suffix(it));
                stem.filter(|stem| !stem.is_empty() && !out.is_dir())
            }
        };
        let destination = Self {
            output: &writer.output,
            path: match is_stream {
                true => out.to_owned(),
                // A link stays, and what it points to is replaced.
                false => out.canonicalize().or_else(|_| std::path::absolute(out))?,
            },
            is_gzipped: out.extension().is_some_and(|it| it == "gz"),
            force,
            stem: stem.map(str::to_owned),
            is_stream,
        };
        if !is_stream {
            let mut moves = destination.moves().into_iter();
            moves.try_for_each(|(_, place)| destination.check(&place, writer.name, inputs))?;
        }
        Ok(destination)
    }

    pub fn stem(&self) -> &str {
        self.stem.as_deref().unwrap_or(DEFAULT_STEM)
    }

    fn entries(&self) -> Vec<String> {
        match self.output {
            Output::File(_) => Vec::new(),
            Output::Folder { entries, .. } => {
                Vec::from_iter(entries.iter().map(|it| it.replace('*', self.stem())))
            }
        }
    }

    /// From the hidden folder to their places. The entry that readers open comes last.
    fn moves(&self) -> Vec<(PathBuf, PathBuf)> {
        if self.stem.is_none() {
            return vec![(NEW.into(), self.path.clone())];
        }
        let beside = |name: String| (Path::new(NEW).join(&name), self.path.with_file_name(name));
        self.entries().into_iter().rev().map(beside).collect()
    }

    fn check(&self, place: &Path, format: &str, inputs: &[PathBuf]) -> Result<()> {
        let Ok(found) = place.symlink_metadata() else {
            return Ok(());
        };
        for input in inputs.iter().filter_map(|it| it.canonicalize().ok()) {
            let is_part = Folder::is_part(place) || self.stem.is_some();
            ensure!(
                !input.starts_with(place) && !(is_part && place.parent() == Some(&input)),
                "{place:?} is an input, or holds one; give -o another name"
            );
        }
        let is_folder = matches!(self.output, Output::Folder { .. });
        if found.is_dir() {
            ensure!(
                is_folder,
                "{place:?} is a folder; give -o the name of a file"
            );
            let entries = fs::read_dir(place).with_context(|| format!("cannot read {place:?}"))?;
            let names: Vec<_> = entries.flatten().map(|it| it.file_name()).collect();
            if names.is_empty() {
                return Ok(());
            }
            let is_export = match self.stem {
                Some(_) => self.path.is_file(),
                None => names
                    .iter()
                    .all(|name| name == MARKS || self.entries().iter().any(|it| name == &**it)),
            };
            ensure!(
                is_export,
                "{place:?} holds other files than an export to {format}; give -o a new name"
            );
        }
        if !self.force {
            bail!("{place:?} exists; give -o another name, or replace it with --force");
        }
        Ok(())
    }

    pub fn write(&self, job: &mut Job<'_>) -> Result<()> {
        let parent = match self.path.parent().filter(|_| !self.is_stream) {
            Some(parent) => parent.to_owned(),
            None => std::env::temp_dir(),
        };
        fs::create_dir_all(&parent)?;
        let staging = Staging::new(&parent)?;
        let new = staging.path().join(NEW);
        match self.output {
            Output::File(write) => self.write_file(&new, |out| write(job, out))?,
            Output::Folder { write, .. } => fs::create_dir(&new).and_then(|()| write(job, &new))?,
        }
        if self.is_stream {
            let mut out: Box<dyn Write> = match self.path.to_str() {
                Some("-" | "/dev/stdout") => Box::new(io::stdout().lock()),
                _ => Box::new(File::options().write(true).open(&self.path)?),
            };
            let mut written = File::open(&new)?;
            drop(staging);
            io::copy(&mut written, &mut out)?;
            return Ok(out.flush()?);
        }
        staging.uninterrupted(|folder| self.publish(folder))
    }

    fn write_file(
        &self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let buffered = |inner: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(BUFFER_BYTES, inner);
            write(&mut out).and_then(|()| out.flush())
        };
        let mut file = File::create(path)?;
        if self.is_gzipped {
            let mut packed = GzEncoder::new(&mut file, Compression::new(3));
            buffered(&mut packed).and_then(|()| packed.try_finish())?;
        } else {
            buffered(&mut file)?;
        }
        // A file server may tell only now that it is full.
        file.sync_data()
    }

    fn publish(&self, staging: &Path) -> Result<()> {
        let moves = self.moves();
        // Readers never find new entries under an old anchor.
        for (number, (new, place)) in moves.iter().enumerate().rev() {
            let is_renamed_over =
                moves.len() == 1 && place.is_file() && staging.join(new).is_file();
            if self.force && !is_renamed_over && place.symlink_metadata().is_ok() {
                fs::rename(place, staging.join(format!("old-{number}")))?;
            }
        }
        for (new, place) in moves {
            let new = staging.join(new);
            if !self.force && new.is_file() {
                match renameat_with(CWD, &new, CWD, &place, RenameFlags::NOREPLACE) {
                    Ok(()) => continue,
                    Err(Errno::EXIST) => bail!("{place:?} was made meanwhile; give another name"),
                    // Not every file system can.
                    Err(_) => {}
                }
            }
            fs::rename(new, place)?;
        }
        Ok(())
    }
}
