//! The run of a program that started its own collector, and that nobody asked to keep.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};

use super::launcher::{Launch, digest};
use crate::scratch::RUN_STEM;
use crate::scratch::leftovers::{self, SURELY_ABANDONED};

/// Each of a job's ranks has to find the same name, which another user may have taken.
fn names(parent: &Path, key: &str) -> impl Iterator<Item = PathBuf> {
    let name = move |number: u32| digest((ergscope_ownership::user(), key, number));
    (0..).map(move |number| parent.join(format!("{RUN_STEM}{}", name(number))))
}

/// Makes or joins that of the job with this key.
pub fn folder(key: &str, launch: Option<&Launch>) -> Result<PathBuf> {
    // Nodes share only the working folder.
    let parent = match launch.is_none_or(Launch::has_one_node) {
        true => env::temp_dir(),
        false => env::current_dir()?,
    };
    if launch.is_none_or(|it| it.rank == 0) {
        leftovers::sweep(&parent, SURELY_ABANDONED);
    }
    let take = |path: PathBuf| match DirBuilder::new().mode(0o700).create(&path) {
        Ok(()) => Some(Ok(path)),
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
            is_own(&path).then_some(Ok(path))
        }
        Err(cause) => Some(Err(cause)),
    };
    let taken = names(&parent, key).find_map(take);
    (taken.context("every name is taken")?).with_context(|| {
        format!(
            "cannot write in {parent:?} (set ERGSCOPE_OUTPUT to a new folder that all nodes see)"
        )
    })
}

fn is_own(path: &Path) -> bool {
    let found = path.symlink_metadata();
    found.is_ok_and(|it| it.is_dir() && ergscope_ownership::check_own(path, &it).is_ok())
}

/// Removes the run that `file` is of, if that is a temporary one.
pub fn remove(file: &Path) {
    let is_temporary = |folder: &&Path| {
        let name = folder.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(RUN_STEM.as_bytes())
    };
    // Nothing depends on it, and nobody is left to tell.
    let _ = file.parent().filter(is_temporary).map(fs::remove_dir_all);
}

/// Removes that of a program without a launcher, whose collector at `door` has died.
pub fn remove_orphaned(door: &str) {
    let first = names(&env::temp_dir(), door).next();
    let _ = first.filter(|it| is_own(it)).map(fs::remove_dir_all);
}
