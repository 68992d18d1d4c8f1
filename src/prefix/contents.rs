//! The embedded files, and how they are written and checked.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ergscope_ownership::check_own;
use ergscope_wire::standalone::BINARY;
use rustix::process::{Resource, getrlimit};

use crate::scratch::Scratch;

/// Starts the name of every build's prefix.
pub const FOLDER_STEM: &str = "prefix-";

enum Content {
    Verbatim(&'static [u8]),
    /// Text that mentions the prefix's own path.
    Template(&'static str),
}

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

impl Content {
    fn bytes(&self, root: &Path) -> Cow<'static, [u8]> {
        match self {
            Self::Verbatim(bytes) => Cow::Borrowed(bytes),
            Self::Template(text) => text
                .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
                .replace("@RPATH@", &super::rpath(root))
                .replace("@PREFIX@", &root.to_string_lossy())
                .into_bytes()
                .into(),
        }
    }
}

/// The name of this build's prefix.
pub fn folder_name() -> String {
    format!("{FOLDER_STEM}{HASH}")
}

/// Fills the new folder `staged`, which will be renamed to `root`.
pub fn write_all(staged: &Path, root: &Path) -> io::Result<()> {
    for (place, content) in FILES {
        write(&staged.join(place), &content.bytes(root))?;
    }
    links().try_for_each(|(place, target)| {
        create_parent(&staged.join(&place))?;
        symlink(target, staged.join(place))
    })
}

/// Checks that no other user can swap a file, as after a `chmod -R` that was only partly undone.
pub fn check_folders(root: &Path) -> Result<()> {
    let places = FILES.iter().map(|it| it.0).chain([BINARY, "bin/command"]);
    let folders = places.flat_map(|place| Path::new(place).ancestors().skip(1));
    for folder in BTreeSet::from_iter(folders) {
        let path = PathBuf::from_iter(root.join(folder).components());
        if let Ok(found) = path.symlink_metadata() {
            check_own(&path, &found).with_context(|| format!("cannot trust {path:?}"))?;
        }
    }
    Ok(())
}

/// Replaces each file that is missing, differs in any byte, or is open to other writers.
///
/// A damaged library would crash the measured program, and scratch purges,
/// full disks and power cuts all leave such files.
pub fn repair(root: &Path) -> Result<()> {
    for (place, content) in FILES {
        let path = root.join(place);
        let bytes = content.bytes(root);
        if !holds(&path, &bytes).unwrap_or(false) {
            replace(root, &path, &bytes).with_context(|| format!("cannot repair {place}"))?;
        }
    }
    for (place, target) in links() {
        let path = root.join(&place);
        if std::fs::read_link(&path).ok() != Some(target.clone()) {
            // Another copy of this build serves as well, in a prefix that cannot be written.
            let linked = relink(root, &path, &target);
            (linked.or_else(|cause| if path.exists() { Ok(()) } else { Err(cause) }))
                .with_context(|| format!("cannot repair {place}"))?;
        }
    }
    Ok(())
}

/// Each symbolic link's place and target. Libraries and commands reach the binary through one,
/// which follows it if it is moved.
fn links() -> impl Iterator<Item = (String, PathBuf)> {
    let aliases = (LINKS.iter()).map(|&(place, target)| (place.to_owned(), target.into()));
    let commands = crate::compat::COMMANDS.iter().map(|it| it.name.to_owned());
    let commands = commands.chain(crate::compat::scorep::wrapper::names());
    let commands = commands.map(|name| (format!("bin/{name}"), Path::new("..").join(BINARY)));
    let binary = std::env::current_exe().ok().filter(|path| path.exists());
    (aliases.chain(commands)).chain(binary.map(|path| (BINARY.to_owned(), path)))
}

fn relink(root: &Path, path: &Path, target: &Path) -> io::Result<()> {
    let scratch = Scratch::new(root)?;
    let staged = scratch.path().join("link");
    symlink(target, &staged)?;
    create_parent(path)?;
    std::fs::rename(staged, path)
}

fn holds(path: &Path, expected: &[u8]) -> io::Result<bool> {
    let mut file = File::open(path)?;
    let found = file.metadata()?;
    check_own(path, &found)?;
    if found.len() != expected.len() as u64 {
        return Ok(false);
    }
    let mut buffer = [0; 32 << 10];
    for chunk in expected.chunks(buffer.len()) {
        let found = &mut buffer[..chunk.len()];
        file.read_exact(found)?;
        if found != chunk {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Renames a new file over the old, which running programs may have mapped.
fn replace(root: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let scratch = Scratch::new(root)?;
    let staged = scratch.path().join("file");
    write(&staged, bytes)?;
    create_parent(path)?;
    std::fs::rename(staged, path)
}

/// The size in bytes to which `ulimit -f` lets a file grow.
pub fn file_size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Writing past the limit would kill us with SIGXFSZ and no explanation.
    if bytes.len() as u64 > file_size_limit() {
        return Err(io::Error::other("`ulimit -f` forbids files of their size"));
    }
    create_parent(path)?;
    File::options()
        .write(true)
        .create_new(true)
        .mode(0o644)
        .open(path)?
        .write_all(bytes)
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| {
        DirBuilder::new().recursive(true).mode(0o755).create(parent)
    })
}
