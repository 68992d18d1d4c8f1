//! Lets the nodes of one job take a folder together, with no lock and no word between them.
//!
//! It needs only what every cluster file system makes atomic: creating, renaming and removing.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ergscope_model::{Fact, Source};

use crate::claim::lock;
use crate::{Error, Folder, Manifest, Reader};

/// Holds an empty file for each node's file that is still being written.
const OPEN: &str = "open";
/// Exists while one node replaces an earlier run.
const TICKET: &str = "replacing";

/// How long another node may take to write the manifest, or to remove an earlier run.
const PATIENCE: Duration = Duration::from_secs(60);
/// A collector writes four times a second, but a file server may show that late.
const FRESH: Duration = Duration::from_secs(10);

/// One node's wish for the folder of its job.
pub struct Wish {
    /// The manifest, with the job's key.
    pub manifest: Manifest,
    /// Whether no earlier job can have had that key.
    pub is_unique: bool,
    /// This node.
    pub host: String,
    /// The launcher's own process on it, which tells a late rank from a later job's.
    pub daemon: Option<String>,
    /// Whether another run may be replaced.
    pub replace: bool,
}

enum Content {
    Nothing,
    Ours(Manifest),
    Other,
    /// A manifest that another node may not have finished writing.
    Unreadable,
}

fn is_fresh(path: &Path, limit: Duration) -> bool {
    let modified = fs::metadata(path).and_then(|file| file.modified());
    modified.is_ok_and(|modified| modified.elapsed().unwrap_or_default() < limit)
}

fn daemon_of(file: &Path) -> Option<String> {
    let mut daemon = None;
    let mut learn = |fact| {
        if let Fact::Daemon { id } = fact {
            daemon = Some(id);
        }
    };
    Reader::open(file).ok()?.facts(&mut learn).ok()?;
    daemon
}

impl Wish {
    /// Makes the run, or joins it if another node has.
    pub fn take(&self, path: &Path) -> Result<Folder, Error> {
        fs::create_dir_all(path).map_err(Error::writing(path))?;
        let (folder, start) = (Folder::new(path, self.manifest.clone()), Instant::now());
        loop {
            let is_taken = match self.look(&folder).map_err(Error::writing(path))? {
                Content::Ours(manifest) => return Ok(Folder::new(path, manifest)),
                Content::Nothing => match folder.write_manifest(&folder.manifest_file()) {
                    Err(cause) if cause.kind() == ErrorKind::AlreadyExists => false,
                    written => written.map(|()| true).map_err(Error::writing(path))?,
                },
                Content::Other if self.replace => self.replace_other(&folder)?,
                Content::Other => return Err(Error::Occupied { path: path.into() }),
                Content::Unreadable if is_fresh(&folder.manifest_file(), FRESH) => false,
                Content::Unreadable => return Err(Error::Foreign { path: path.into() }),
            };
            if is_taken {
                return Ok(folder);
            } else if start.elapsed() > 2 * PATIENCE {
                return Err(Error::InUse { path: path.into() });
            }
            std::thread::sleep((start.elapsed() / 4).max(Duration::from_millis(5)));
        }
    }

    fn look(&self, folder: &Folder) -> io::Result<Content> {
        if !folder.manifest_file().exists() {
            let is_other =
                !folder.list_node_files()?.is_empty() && !folder.manifest_file().exists();
            return Ok(if is_other {
                Content::Other
            } else {
                Content::Nothing
            });
        }
        let Ok(manifest) = Manifest::read(folder.path()) else {
            return Ok(Content::Unreadable);
        };
        let is_this_one = || match folder.node_file(&self.host) {
            file if file.exists() => self.daemon.is_some() && daemon_of(&file) == self.daemon,
            _ => is_fresh(&folder.manifest_file(), FRESH) || folder.is_written(PATIENCE),
        };
        let is_ours = manifest.key == self.manifest.key && (self.is_unique || is_this_one());
        Ok(if is_ours {
            Content::Ours(manifest)
        } else {
            Content::Other
        })
    }

    /// False if another node is at it, or was.
    fn replace_other(&self, folder: &Folder) -> Result<bool, Error> {
        let (path, ticket) = (folder.path(), folder.path().join(TICKET));
        let seen = fs::read(folder.manifest_file()).ok();
        if !matches!(self.look(folder), Ok(Content::Other)) {
            return Ok(false);
        }
        match folder.write_manifest(&ticket) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                if ticket.exists() && !is_fresh(&ticket, PATIENCE) {
                    let _ = fs::remove_file(&ticket);
                }
                return Ok(false);
            }
            written => written.map_err(Error::writing(path))?,
        }
        let replace = || {
            if fs::read(folder.manifest_file()).ok() != seen {
                return Ok(false);
            }
            let _lock = lock(path)?;
            if folder.is_being_written() {
                return Err(Error::InUse { path: path.into() });
            }
            let files = folder.list_node_files().map_err(Error::writing(path))?;
            folder.forget_open_files();
            (files.iter().try_for_each(fs::remove_file))
                .and_then(|()| fs::rename(&ticket, folder.manifest_file()))
                .map(|()| true)
                .map_err(Error::writing(path))
        };
        let replaced = replace();
        if !matches!(replaced, Ok(true)) {
            let _ = fs::remove_file(&ticket);
        }
        replaced
    }
}

impl Folder {
    fn open_files(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let (path, entries) = (self.path().to_owned(), fs::read_dir(self.path().join(OPEN)));
        let files = entries.into_iter().flatten().flatten();
        files
            .map(move |mark| path.join(mark.file_name()))
            .filter(|file| Self::is_node_name(file))
    }

    fn is_written(&self, within: Duration) -> bool {
        self.open_files()
            .take(8)
            .any(|file| is_fresh(&file, within))
    }

    /// Whether a node of a job with several is at work here. A job that was just killed is not.
    pub fn is_being_written(&self) -> bool {
        // Opening a file makes a file server tell its present size.
        let sizes = || {
            Vec::from_iter(self.open_files().take(8).map(|it| {
                File::open(it)
                    .and_then(|it| it.metadata())
                    .ok()
                    .map(|it| it.len())
            }))
        };
        let before = sizes();
        let changes = |_| {
            std::thread::sleep(Duration::from_millis(20));
            sizes() != before
        };
        self.is_written(FRESH) && (0..50).any(changes)
    }

    /// A run folder may have come from anyone, with a link that leads marks out of it.
    fn remove_link_to_marks(&self) {
        let marks = self.path().join(OPEN);
        if marks.is_symlink() {
            let _ = fs::remove_file(marks);
        }
    }

    pub(crate) fn forget_open_files(&self) {
        self.remove_link_to_marks();
        for file in self.open_files() {
            self.close_node_file(&file);
        }
    }

    /// A name for a new file of the node `host`, which counts as open until it is closed.
    pub fn open_node_file(&self, host: &str) -> Result<PathBuf, Error> {
        let (first, mut number) = (self.node_file(host), 1);
        loop {
            let file = match number {
                1 => first.clone(),
                _ => first.with_extension(format!("{number}.ergs")),
            };
            match self.mark_open(&file) {
                Ok(()) if !file.exists() => return Ok(file),
                Ok(()) => drop(self.close_node_file(&file)),
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(Error::writing(self.path())(cause)),
            }
            number += 1;
        }
    }

    fn mark(&self, file: &Path) -> PathBuf {
        self.path()
            .join(OPEN)
            .join(file.file_name().unwrap_or_default())
    }

    fn mark_open(&self, file: &Path) -> io::Result<()> {
        self.remove_link_to_marks();
        loop {
            match fs::create_dir(self.path().join(OPEN)) {
                Err(cause) if cause.kind() != ErrorKind::AlreadyExists => return Err(cause),
                _ => {}
            }
            match File::create_new(self.mark(file)) {
                // Another node was the last until now, and removed the folder.
                Err(cause)
                    if cause.kind() == ErrorKind::NotFound
                        && self.path().join(OPEN).symlink_metadata().is_err() => {}
                made => return made.map(drop),
            }
        }
    }

    /// Returns whether no other is open. Of several nodes that close at once, one hears so.
    pub fn close_node_file(&self, file: &Path) -> bool {
        let _ = fs::remove_file(self.mark(file));
        fs::remove_dir(self.path().join(OPEN)).is_ok()
    }
}
