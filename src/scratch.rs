//! Folders for unfinished work, which are the user's alone and go however the command ends.

pub mod janitor;
pub mod leftovers;

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use janitor::Janitor;

/// Starts the name of most.
pub const STEM: &str = ".ergscope-scratch-";
/// Starts the name of an export that is being written.
pub const EXPORT_STEM: &str = ".ergscope-export-";
/// Starts the name of a run that nobody asked to keep.
pub const RUN_STEM: &str = ".ergscope-temporary-";

/// A new folder, whose name is unique across nodes.
pub struct Scratch {
    folder: TempDir,
    /// Dropped after the folder. Without one, a kill leaves that to [`leftovers`].
    janitor: Option<Janitor>,
}

impl Scratch {
    pub fn temporary() -> Result<Self> {
        Self::new(&std::env::temp_dir()).context("cannot make a temporary folder; set TMPDIR")
    }

    pub fn new(parent: &Path) -> io::Result<Self> {
        Self::named(parent, STEM)
    }

    pub fn named(parent: &Path, stem: &str) -> io::Result<Self> {
        let janitor = Janitor::start().ok();
        let folder = tempfile::Builder::new()
            .prefix(stem)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let janitor = janitor.filter(|it| it.watch(folder.path()).is_ok());
        Ok(Self { folder, janitor })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// From now on it may hold the only copy of something, so a kill leaves it.
    pub fn spare(&self) {
        self.janitor.iter().for_each(Janitor::dismiss);
    }

    /// Leaves it to the user, under a name that no cleaning looks for.
    pub fn keep(self, stem: &str) -> PathBuf {
        self.spare();
        let path = self.folder.keep();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let kept = path.with_file_name(name.replacen(STEM, stem, 1));
        std::fs::rename(&path, &kept).map_or(path, |()| kept)
    }
}

/// Removes a folder that something may still be writing to.
pub fn remove_busy(folder: &Path) -> io::Result<()> {
    // Under another name, the writer can add nothing to it.
    let doomed = folder.with_extension("gone");
    std::fs::rename(folder, &doomed).and_then(|()| std::fs::remove_dir_all(doomed))
}
