//! Removes what stayed when every process of a job was killed at once, or its node failed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{EXPORT_STEM, RUN_STEM, STEM};

/// For sweeping unasked. A batch system may have suspended the owner for long.
pub const SURELY_ABANDONED: Duration = Duration::from_secs(7 * 24 * 3600);

/// Removes this user's leftovers in `folder` in which nothing has changed for `idle`, and names them.
pub fn sweep(folder: &Path, idle: Duration) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_ours = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_own = |it: fs::Metadata| it.uid() == ergscope_ownership::user();
        [STEM, EXPORT_STEM, RUN_STEM].map(|it| name.starts_with(it)) != [false; 3]
            && entry.metadata().is_ok_and(is_own)
    };
    let is_removed = |path: &PathBuf| {
        is_idle(path, idle) && (fs::remove_file(path).is_ok() || fs::remove_dir_all(path).is_ok())
    };
    let paths = entries.filter(is_ours).map(|entry| entry.path());
    let mut swept = Vec::from_iter(paths.filter(is_removed));
    swept.sort();
    swept
}

fn is_idle(path: &Path, idle: Duration) -> bool {
    let Ok(found) = path.symlink_metadata() else {
        return false;
    };
    let age = found.modified().ok().and_then(|time| time.elapsed().ok());
    let are_idle = |mut entries: fs::ReadDir| {
        entries.all(|entry| entry.is_ok_and(|it| is_idle(&it.path(), idle)))
    };
    age.is_some_and(|age| age > idle) && (!found.is_dir() || fs::read_dir(path).is_ok_and(are_idle))
}
