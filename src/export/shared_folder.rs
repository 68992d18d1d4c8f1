//! The one folder that all the shards of an export by node write into.
//!
//! Beside the tables it has marks: one for the run, and one for each shard that is complete.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ergscope_formats::export::Job;

use super::staging::Staging;
use crate::shards::Shard;

/// Query engines pass over names that start like this.
pub const MARKS: &str = "_shards";
pub const RUN_MARK: &str = "run-";
pub const DONE_MARK: &str = "done-";

pub struct SharedFolder {
    path: PathBuf,
    shard: Shard,
    run_mark: String,
}

impl SharedFolder {
    /// `fingerprint` is of the run and the flags. Refuses a folder that holds anything else.
    pub fn new(out: &Path, shard: Shard, fingerprint: u32, force: bool) -> Result<Self> {
        ensure!(
            out != Path::new("-") && (out.is_dir() || out.symlink_metadata().is_err()),
            "{out:?} is no folder; give -o the one folder that all shards write into"
        );
        let folder = Self {
            path: ergscope_ownership::follow(out)?,
            shard,
            run_mark: format!("{RUN_MARK}{fingerprint:08x}-in-{}", shard.count),
        };
        folder.check()?;
        ensure!(
            force || !folder.done_mark().exists(),
            "{out:?} has shard {shard} already; replace it with --force"
        );
        Ok(folder)
    }

    fn done_mark(&self) -> PathBuf {
        let name = format!("{DONE_MARK}{}", self.shard.index);
        self.path.join(MARKS).join(name)
    }

    /// Other shards may be writing. Each marks the run before it adds anything else.
    fn check(&self) -> Result<()> {
        let is_used = names(&self.path).any(|name| name != MARKS);
        let marks = names(&self.path.join(MARKS)).filter(|name| name.starts_with(RUN_MARK));
        let marks = Vec::from_iter(marks);
        ensure!(
            marks.iter().all(|mark| *mark == self.run_mark) && !(is_used && marks.is_empty()),
            "{:?} holds something else than shards of this run with these flags and this N; \
             remove it, or give -o a new name",
            self.path
        );
        Ok(())
    }

    pub fn write(
        &self,
        job: &mut Job<'_>,
        write: fn(&mut Job<'_>, &Path) -> io::Result<()>,
    ) -> Result<()> {
        // In the folder itself, which may be a file system of its own.
        let marks = self.path.join(MARKS);
        make_folder(&marks)?;
        let staging = Staging::new(&marks)?;
        write(job, staging.path())?;
        staging.uninterrupted(|new| {
            self.check()?;
            mark(&marks.join(&self.run_mark))?;
            move_into(new, &self.path).context("cannot move the shard's files into place")?;
            Ok(mark(&self.done_mark())?)
        })
    }
}

/// A link in the output would take the files out of it.
fn make_folder(path: &Path) -> io::Result<()> {
    match path.is_symlink() {
        true => Err(io::Error::other(format!("{path:?} is a link; remove it"))),
        false => fs::create_dir_all(path),
    }
}

/// An empty file, unless something is there.
fn mark(path: &Path) -> io::Result<()> {
    match File::create_new(path) {
        Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(cause),
        _ => Ok(()),
    }
}

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned())
}

/// The files' names differ between shards, and the folders' do not.
fn move_into(from: &Path, to: &Path) -> io::Result<()> {
    make_folder(to)?;
    for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        let place = to.join(entry.file_name());
        match entry.file_type()?.is_dir() {
            true => move_into(&entry.path(), &place)?,
            false => fs::rename(entry.path(), place)?,
        }
    }
    Ok(())
}
