//! Takes a folder for a new run, without risk to the run that it may hold.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use crate::{Error, Folder, Manifest};

/// The right to write a run. Dropped before [`Claim::commit`], it leaves the folder as it was.
pub struct Claim {
    folder: Folder,
    /// An earlier run's files, which wait under other names until the new one starts.
    set_aside: Vec<PathBuf>,
    /// Whether the manifest is this claim's, and no program has started yet.
    tentative: bool,
    /// Absent where the file system has no locks.
    _lock: Option<File>,
}

fn aside(file: &Path) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(".replaced");
    name.into()
}

/// Keeps other runs out of the folder while the file is open. `None` where there are no locks.
pub fn lock(path: &Path) -> Result<Option<File>, Error> {
    let folder = File::open(path).map_err(Error::writing(path))?;
    match flock(&folder, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::WOULDBLOCK) => Err(Error::InUse { path: path.into() }),
        locked => Ok(locked.ok().map(|()| folder)),
    }
}

impl Claim {
    /// Claims `path` and writes the manifest. Of several callers at once, one succeeds.
    ///
    /// With `replace`, an earlier run's files are set aside; no others are ever touched.
    pub fn new(path: &Path, manifest: Manifest, replace: bool) -> Result<Self, Error> {
        fs::create_dir_all(path).map_err(Error::writing(path))?;
        let mut claim = Self {
            _lock: lock(path)?,
            folder: Folder::new(path, manifest),
            set_aside: Vec::new(),
            tentative: false,
        };
        let occupied = || Error::Occupied { path: path.into() };
        let file = claim.folder.manifest_file();
        let has_text = fs::metadata(&file).is_ok_and(|file| file.len() > 0);
        if has_text && Manifest::read(path).is_err() {
            return Err(Error::Foreign { path: path.into() });
        }
        if replace && claim.folder.is_being_written() {
            return Err(Error::InUse { path: path.into() });
        }
        for earlier in claim.files().map_err(Error::writing(path))? {
            if !replace {
                return Err(occupied());
            }
            fs::rename(&earlier, aside(&earlier)).map_err(Error::writing(path))?;
            claim.set_aside.push(earlier);
        }
        (claim.folder.write_manifest(&file)).map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => occupied(),
            _ => Error::writing(path)(cause),
        })?;
        claim.tentative = true;
        claim.folder.forget_open_files();
        Ok(claim)
    }

    /// The claimed folder.
    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// Makes the new run final, and removes the one that it replaces.
    pub fn commit(&mut self) {
        self.tentative = false;
        for earlier in self.set_aside.drain(..) {
            // What stays behind only takes up space.
            let _ = fs::remove_file(aside(&earlier));
        }
    }

    /// The files of the run that the folder holds now.
    fn files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = self.folder.list_node_files()?;
        files.extend(Some(self.folder.manifest_file()).filter(|file| file.exists()));
        Ok(files)
    }
}

impl Drop for Claim {
    /// The user is told why the run failed, and nothing here can lose more.
    fn drop(&mut self) {
        if self.tentative {
            for file in self.files().unwrap_or_default() {
                let _ = fs::remove_file(file);
            }
        }
        for earlier in &self.set_aside {
            let _ = fs::rename(aside(earlier), earlier);
        }
    }
}
