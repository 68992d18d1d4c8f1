//! Makes an export appear whole or not at all, and replaces nothing by mistake.
//!
//! It is written into a hidden folder beside its place, and then renamed.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ergscope_formats::export::{Job, Output, Writer};
use ergscope_ownership::{check_not_planted, follow};
use ergscope_store::Folder;
use flate2::Compression;
use flate2::write::GzEncoder;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::earlier;
use super::staging::Staging;

const DEFAULT_STEM: &str = "traces";
const BUFFER_BYTES: usize = 256 << 10;
/// What the export is called while it is written.
const NEW: &str = "new";

pub struct Destination {
    /// Those of a folder; `None` for a file.
    entries: Option<&'static [&'static str]>,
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
        let entries = match writer.output {
            Output::File(_) => None,
            Output::Folder { entries, .. } => Some(entries),
        };
        Self::of(out, (writer.name, entries), force, inputs)
    }

    /// As [`new`](Self::new), for a file of any other kind.
    pub fn of_file(out: &Path, force: bool, inputs: &[PathBuf]) -> Result<Self> {
        Self::of(out, ("a file", None), force, inputs)
    }

    fn of(
        out: &Path,
        (format, entries): (&str, Option<&'static [&'static str]>),
        force: bool,
        inputs: &[PathBuf],
    ) -> Result<Self> {
        let is_special = out.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
        let is_stream = is_special || out == Path::new("-") || out == Path::new("/dev/stdout");
        let path = match is_stream {
            true => check_not_planted(out).map(|()| out.to_owned())?,
            false => follow(out)?,
        };
        let stem = match entries {
            None => None,
            Some(entries) => {
                ensure!(!is_stream, "{format} is a folder; give -o its name");
                let name = path.file_name().and_then(|name| name.to_str());
                let ending = entries[0].strip_prefix('*');
                let stem = name
                    .zip(ending)
                    .and_then(|(name, it)| name.strip_suffix(it));
                stem.filter(|stem| !stem.is_empty() && !path.is_dir())
                    .map(str::to_owned)
            }
        };
        let destination = Self {
            entries,
            path,
            is_gzipped: out.extension().is_some_and(|it| it == "gz"),
            force,
            stem,
            is_stream,
        };
        if !is_stream {
            let mut moves = destination.moves().into_iter();
            moves.try_for_each(|(_, place)| destination.check(&place, format, inputs))?;
        }
        Ok(destination)
    }

    /// Refuses to replace any of the files that the inputs turned out to stand for.
    pub fn spare(&self, read: &[PathBuf]) -> Result<()> {
        for (_, place) in self.moves() {
            if self.is_stream || !place.exists() {
                continue;
            }
            let mut read = read.iter().filter_map(|it| it.canonicalize().ok());
            if read.any(|it| it.starts_with(&place) || place.starts_with(&it)) {
                return Err(is_an_input(&place));
            }
        }
        Ok(())
    }

    pub fn stem(&self) -> &str {
        self.stem.as_deref().unwrap_or(DEFAULT_STEM)
    }

    fn entries(&self) -> Vec<String> {
        let entries = self.entries.unwrap_or_default().iter();
        entries.map(|it| it.replace('*', self.stem())).collect()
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
            if input.starts_with(place) || is_part && place.parent() == Some(&input) {
                return Err(is_an_input(place));
            }
        }
        if found.is_dir() {
            ensure!(
                self.entries.is_some(),
                "{place:?} is a folder; give -o the name of a file"
            );
            let entries = fs::read_dir(place).with_context(|| format!("cannot read {place:?}"));
            if entries?.next().is_none() {
                return Ok(());
            }
        }
        let is_replaceable = match self.entries {
            _ if self.stem.is_some() => {
                place == self.path || earlier::is_of_archive(place, &self.path)
            }
            Some(entries) if found.is_dir() => match entries[0].starts_with('*') {
                true => earlier::is_archive(place, DEFAULT_STEM),
                false => earlier::are_tables(place, entries),
            },
            _ => true,
        };
        let why = match place == self.path {
            true => String::new(),
            false => format!(", and {:?} needs that name too", self.path),
        };
        ensure!(
            is_replaceable,
            "{place:?} is or holds other files than an export to {format}{why}; give -o a new name"
        );
        if !self.force {
            bail!("{place:?} exists; give -o another name, or replace it with --force");
        }
        Ok(())
    }

    /// `writer` is the one that it was made for.
    pub fn write(&self, writer: &Writer, job: &mut Job<'_>) -> Result<()> {
        self.make(|new| match writer.output {
            Output::File(write) => self.write_file(new, |out| write(job, out)),
            Output::Folder { write, .. } => fs::create_dir(new).and_then(|()| write(job, new)),
        })
    }

    pub fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.make(|new| self.write_file(new, |out| out.write_all(bytes)))
    }

    fn make(&self, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let parent = match self.path.parent().filter(|_| !self.is_stream) {
            Some(parent) => parent.to_owned(),
            None => std::env::temp_dir(),
        };
        fs::create_dir_all(&parent)?;
        let staging = Staging::new(&parent)?;
        let new = staging.path().join(NEW);
        write(&new)?;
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

    /// After an error, the earlier export is back in its place.
    fn publish(&self, staging: &Path) -> Result<()> {
        let mut renamed = Vec::new();
        let Err(error) = self.swap(staging, &mut renamed) else {
            return Ok(());
        };
        let mut undoing = renamed.into_iter().rev();
        if undoing
            .try_for_each(|(from, to)| fs::rename(to, from))
            .is_err()
        {
            // Under another name, it is not removed.
            let name = staging.file_name().unwrap_or_default().to_string_lossy();
            let kept = staging.with_file_name(format!("kept{name}"));
            if fs::rename(staging, &kept).is_ok() {
                bail!("{error:#}; what could not be put back is in {kept:?}");
            }
        }
        Err(error)
    }

    fn swap(&self, staging: &Path, renamed: &mut Vec<(PathBuf, PathBuf)>) -> Result<()> {
        let moves = self.moves();
        // Readers never find new entries under an old anchor.
        for (number, (new, place)) in moves.iter().enumerate().rev() {
            let is_renamed_over =
                moves.len() == 1 && place.is_file() && staging.join(new).is_file();
            if self.force && !is_renamed_over && place.symlink_metadata().is_ok() {
                let old = staging.join(format!("old-{number}"));
                fs::rename(place, &old)?;
                renamed.push((place.clone(), old));
            }
        }
        for (new, place) in moves {
            let new = staging.join(new);
            self.put(&new, &place)?;
            renamed.push((new, place));
        }
        Ok(())
    }

    fn put(&self, new: &Path, place: &Path) -> Result<()> {
        if !self.force && new.is_file() {
            match renameat_with(CWD, new, CWD, place, RenameFlags::NOREPLACE) {
                Ok(()) => return Ok(()),
                Err(Errno::EXIST) => bail!("{place:?} was made meanwhile; give another name"),
                // Not every file system can.
                Err(_) => {}
            }
        }
        Ok(fs::rename(new, place)?)
    }
}

fn is_an_input(place: &Path) -> anyhow::Error {
    anyhow!("{place:?} is an input, or holds one; give -o another name")
}

#[cfg(test)]
mod tests {
    use ergscope_formats::export::WRITERS;

    use super::*;

    #[test]
    fn a_rename_that_fails_puts_the_earlier_export_back() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        // The new export lacks its last two entries.
        fs::create_dir_all(at("staging/new/x")).unwrap();
        fs::create_dir(at("x")).unwrap();
        let earlier = ["x.otf2", "x.def", "x/0.evt"].map(at);
        for file in &earlier {
            fs::write(file, "earlier").unwrap();
        }
        let otf2 = WRITERS.iter().find(|it| it.name == "otf2").unwrap();
        let destination = Destination::new(&earlier[0], otf2, true, &[]).unwrap();
        assert!(destination.publish(&at("staging")).is_err());
        for file in earlier {
            assert_eq!(fs::read(file).unwrap(), b"earlier");
        }
    }
}
