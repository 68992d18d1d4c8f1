//! Keeps `clean` from removing a prefix that is in use.
//!
//! This is best effort, because many parallel file systems have no locks.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

const LOCK_FILE: &str = ".lock";

/// The outcome of asking for a prefix's lock.
pub enum Claim {
    /// The lock lasts until the file is closed, which `exec` also does. There is
    /// no file where the file system has no locks, or is read-only.
    Granted(Option<File>),
    /// Another process holds a lock that conflicts.
    Refused,
    /// A `clean` has taken the folder away.
    Gone,
}

/// Marks the prefix at `root` as in use.
pub fn share(root: &Path) -> Claim {
    claim(root, libc::LOCK_SH)
}

/// Claims the prefix at `root` for removal.
pub fn exclude(root: &Path) -> Claim {
    claim(root, libc::LOCK_EX)
}

fn claim(root: &Path, operation: libc::c_int) -> Claim {
    let path = root.join(LOCK_FILE);
    match lock(&path, operation) {
        Ok(file) if is_still_at(&file, &path) => Claim::Granted(Some(file)),
        Ok(_) => Claim::Gone,
        Err(error) => match error.kind() {
            io::ErrorKind::WouldBlock => Claim::Refused,
            io::ErrorKind::NotFound => Claim::Gone,
            _ => Claim::Granted(None),
        },
    }
}

fn lock(path: &Path, operation: libc::c_int) -> io::Result<File> {
    // NFS grants an exclusive lock only on a file that is open for writing.
    let file = File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        // Whoever can read it can lock it.
        .mode(0o600)
        .open(path)?;
    // SAFETY: `file` keeps the descriptor open during the call.
    match unsafe { libc::flock(file.as_raw_fd(), operation | libc::LOCK_NB) } {
        0 => Ok(file),
        _ => Err(io::Error::last_os_error()),
    }
}

fn is_still_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), fs::metadata(path)) {
        (Ok(open), Ok(named)) => open.ino() == named.ino(),
        _ => false,
    }
}
