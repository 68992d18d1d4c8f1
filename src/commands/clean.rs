//! `ergscope clean`: removes unpacked prefixes and leftovers, and never a run.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use ergscope_report::visible;

use crate::prefix::home::Home;
use crate::prefix::lock::{self, Claim};
use crate::prefix::{CURRENT, is_prefix_name};
use crate::scratch::{Scratch, leftovers};

/// What has changed since may belong to a process that is still at work.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// Cleans `ERGSCOPE_HOME` if that is in use, and otherwise every default home; then the places
/// of other leftovers.
pub fn run() -> Result<()> {
    let mut found = Vec::new();
    for home in Home::candidates() {
        if home.check_ownership().is_ok() {
            let path = home.path();
            found.extend(clean(path).with_context(|| format!("cannot clean {home}"))?);
        }
        if home.is_chosen_by_user() && home.would_serve() {
            break;
        }
    }

    found.extend(
        [std::env::temp_dir(), ".".into()]
            .iter()
            .flat_map(|it| sweep(it)),
    );

    let mut text = String::new();
    for (path, outcome) in &found {
        let path = visible(&path.to_string_lossy()).into_owned();
        text += &match outcome {
            Outcome::Removed | Outcome::Swept => format!("removed {path}\n"),
            Outcome::InUse => format!("kept {path}: a running ergscope uses it\n"),
        };
    }
    if found.is_empty() {
        text += "nothing to remove\n";
    } else if found
        .iter()
        .any(|(_, outcome)| *outcome == Outcome::Removed)
    {
        text += "A program linked with -lergscope needs the library to start. `ergscope run` and\n\
                 `ergscope config --prefix` unpack it again; nothing has to be relinked.\n";
    }
    super::print(text)
}

#[derive(PartialEq)]
enum Outcome {
    Removed,
    InUse,
    /// A leftover of an interrupted ergscope.
    Swept,
}

/// Touches only names that ergscope makes, since the user may keep other things here.
fn clean(home: &Path) -> Result<Vec<(PathBuf, Outcome)>> {
    let mut entries = fs::read_dir(home)?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut found = Vec::from_iter(sweep(home));
    for entry in entries {
        let path = entry.path();
        let name = entry.file_name().to_string_lossy().into_owned();
        if !is_prefix_name(&name) || !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            continue;
        }
        match remove_prefix(home, &path) {
            // Another `clean` was quicker.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => found.push((
                path,
                outcome.with_context(|| format!("cannot remove {name}"))?,
            )),
        }
    }
    let survivor = found.iter().find(|(_, outcome)| *outcome == Outcome::InUse);
    mend_current(
        home,
        survivor
            .and_then(|(path, _)| path.file_name())
            .map(Path::new),
    );
    Ok(found)
}

fn remove_prefix(home: &Path, root: &Path) -> io::Result<Outcome> {
    let claim = match lock::exclude(root) {
        Claim::Granted(claim) => claim,
        Claim::Refused => return Ok(Outcome::InUse),
        Claim::Gone => return Err(io::ErrorKind::NotFound.into()),
    };
    // Renamed first, so that nobody finds half a prefix. A full disk has no room for that.
    let Ok(scratch) = Scratch::new(home) else {
        return fs::remove_dir_all(root).map(|()| Outcome::Removed);
    };
    fs::rename(root, scratch.path().join("prefix"))?;
    // NFS cannot remove a folder while a file in it is open.
    drop(claim);
    // A rival that was opening the lock file during the rename may create it anew.
    let remove = || fs::remove_dir_all(scratch.path());
    remove().or_else(|_| remove()).map(|()| Outcome::Removed)
}

fn sweep(folder: &Path) -> impl Iterator<Item = (PathBuf, Outcome)> + use<> {
    let swept = leftovers::sweep(folder, ABANDONED_AFTER).into_iter();
    swept.map(|path| (path, Outcome::Swept))
}

/// Failures are left alone, because the next unpacking sets the link anyway.
fn mend_current(home: &Path, survivor: Option<&Path>) {
    let link = home.join(CURRENT);
    let is_ours = fs::read_link(&link).is_ok_and(|to| to.to_str().is_some_and(is_prefix_name));
    if is_ours && !link.exists() {
        let _ = fs::remove_file(&link);
        if let Some(survivor) = survivor {
            let _ = symlink(survivor, &link);
        }
    }
}
