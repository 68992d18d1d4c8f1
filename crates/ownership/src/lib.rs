//! Tells a user's own files from those that another user could have planted, or could swap.
//!
//! Code that programs load must pass [`check_own`] and [`check_way`]. A name that the user gave,
//! such as an output's, need only pass [`check_not_planted`].
//!
//! ```
//! let output = ergscope_ownership::follow("/tmp/no such report.json".as_ref())?;
//! assert!(output.is_absolute());
//! # Ok::<(), std::io::Error>(())
//! ```

mod group;

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const ROOT: u32 = 0;
/// What a user namespace or a file server shows in place of root.
const NOBODY: u32 = 65534;
/// As many as the kernel follows.
const MAX_LINKS: u32 = 40;

/// The id that this process acts under.
pub fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

fn refuse(reason: String) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::PermissionDenied, reason))
}

/// Who besides its owner may write to `path`.
fn other_writers(path: &Path, found: &Metadata) -> Option<&'static str> {
    if found.mode() & libc::S_IWOTH != 0 {
        return Some("every user");
    }
    // With an access list, the group's bits stand for everyone on it.
    let has_list = || rustix::fs::getxattr(path, "system.posix_acl_access", &mut [0_u8; 0]).is_ok();
    let is_shared = || has_list() || !group::is_private(found.gid());
    (found.mode() & libc::S_IWGRP != 0 && is_shared()).then_some("its group")
}

/// Checks that `path`, which `found` describes, is this user's, and that no other can write to it.
pub fn check_own(path: &Path, found: &Metadata) -> io::Result<()> {
    if found.uid() != user() {
        return refuse("it belongs to another user".into());
    }
    other_writers(path, found).map_or(Ok(()), |who| refuse(format!("{who} can write to it")))
}

/// Checks that no other user can make the absolute `path` lead elsewhere.
///
/// The folders for which `is_trusted` holds, by their real paths, may be anyone's.
pub fn check_way(path: &Path, is_trusted: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    walk(path, is_trusted, &mut 0)
}

fn walk(path: &Path, is_trusted: &dyn Fn(&Path) -> bool, links: &mut u32) -> io::Result<()> {
    for step in path.ancestors() {
        let Ok(found) = fs::symlink_metadata(step) else {
            continue;
        };
        let is_foreign = ![user(), ROOT, NOBODY].contains(&found.uid());
        if found.is_symlink() {
            *links += 1;
            if is_foreign || *links > MAX_LINKS {
                return refuse(format!("the link {step:?} is another user's, or loops"));
            }
            let folder = step.parent().unwrap_or(step);
            walk(&folder.join(fs::read_link(step)?), is_trusted, links)?;
            continue;
        }
        // In a sticky folder, each user can rename only their own entries.
        let writers = || other_writers(step, &found).filter(|_| found.mode() & libc::S_ISVTX == 0);
        let fault = match is_foreign {
            true => Some(format!("{step:?} belongs to another user")),
            false => writers().map(|who| format!("{who} can write to {step:?}")),
        };
        if let Some(fault) = fault
            && !step.canonicalize().is_ok_and(|real| is_trusted(&real))
        {
            return refuse(fault);
        }
    }
    Ok(())
}

/// Refuses what another user has put at `path`, in a folder such as `/tmp` where all may do so.
pub fn check_not_planted(path: &Path) -> io::Result<()> {
    // Without a slash at its end, a link is not followed.
    let path = PathBuf::from_iter(std::path::absolute(path)?.components());
    let folder = path.parent().unwrap_or(&path).metadata();
    let (Ok(found), Ok(folder)) = (path.symlink_metadata(), folder) else {
        return Ok(());
    };
    if folder.mode() & libc::S_IWOTH == 0 || [user(), ROOT, folder.uid()].contains(&found.uid()) {
        return Ok(());
    }
    refuse(format!(
        "another user has made {path:?}, in a folder where everyone may; choose another name"
    ))
}

/// The absolute path that an output named `path` is to replace: a link stays, and leads there.
///
/// Resolving a link ourselves would get round the kernel's own refusal to follow a planted one.
pub fn follow(path: &Path) -> io::Result<PathBuf> {
    check_not_planted(path)?;
    match path.metadata() {
        Ok(_) => path.canonicalize(),
        Err(_) => std::path::absolute(path),
    }
}
