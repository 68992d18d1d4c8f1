//! Where an output goes.

use std::fmt;
use std::fs::{self, File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ergscope_caliper_config::PARENT_KEY;
use ergscope_calql::Value;

use crate::Totals;

/// A report fits, so those of several ranks do not mix.
const BUFFER_BYTES: usize = 1 << 20;
const RANK: &str = "%mpi.rank%";

/// As a config gives it.
#[derive(Default)]
pub struct Destination {
    /// `stdout`, `stderr` or a file, in which `%key%` stands for metadata. Empty for a new name.
    pub name: String,
    pub folder: String,
    pub appends: bool,
}

pub enum Place {
    Stdout,
    Stderr,
    Append(PathBuf),
    Replace(PathBuf),
}

impl Destination {
    pub fn place(&self, globals: &[(String, Value)], totals: &Totals) -> Place {
        let name = match self.name.as_str() {
            "stdout" => return Place::Stdout,
            "stderr" => return Place::Stderr,
            "" => new_name(totals.pid),
            name => name.to_owned(),
        };
        let pattern = Path::new(&self.folder).join(name);
        let (pattern, rank) = (pattern.to_string_lossy(), totals.rank());
        let path = expand_path(&pattern.replace(RANK, &rank.to_string()), globals);
        if self.appends || is_special(&path) {
            return Place::Append(path);
        }
        // In Caliper, ranks and forked children overwrite each other's file.
        let is_forked = globals.iter().any(|it| it.0 == PARENT_KEY);
        let is_shared = rank > 0 && !pattern.contains(RANK);
        let number = (is_forked.then_some(totals.pid)).or(is_shared.then_some(rank));
        let number = number.filter(|_| !self.name.is_empty());
        Place::Replace(match (number, path.extension()) {
            (None, _) => path,
            (Some(it), None) => path.with_extension(it.to_string()),
            (Some(it), Some(ending)) => path.with_extension(format!("{it}.{}", ending.display())),
        })
    }
}

fn expand(pattern: &str, globals: &[(String, Value)]) -> String {
    let (mut name, mut rest) = (String::new(), pattern);
    while let Some((before, after)) = rest.split_once('%')
        && let Some((key, after)) = after.split_once('%')
    {
        let value = globals.iter().find(|it| it.0 == key);
        name += before;
        name.extend(value.map(|it| it.1.to_string().replace('/', "_")));
        rest = after;
    }
    name + rest
}

/// Metadata only ever fills in one part of the path, and cannot make that lead out of its folder.
fn expand_path(pattern: &str, globals: &[(String, Value)]) -> PathBuf {
    let part = |part: &str| match expand(part, globals) {
        name if name != part && ["", ".", ".."].contains(&name.as_str()) => format!("_{name}"),
        name => name,
    };
    Vec::from_iter(pattern.split('/').map(part))
        .join("/")
        .into()
}

fn new_name(pid: u32) -> String {
    let now = jiff::Zoned::now().strftime("%y%m%d-%H%M%S");
    let random = RandomState::new().hash_one(pid) >> 16;
    format!("{now}_{pid}_{random:012x}.cali")
}

impl Place {
    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        if let Self::Append(path) | Self::Replace(path) = self {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
        }
        match self {
            Self::Stdout => buffered(io::stdout().lock(), write),
            Self::Stderr => buffered(io::stderr().lock(), write),
            Self::Append(path) => buffered(append(path)?, write),
            Self::Replace(path) => replace_file(path, write),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout => out.write_str("to stdout"),
            Self::Stderr => out.write_str("to stderr"),
            Self::Append(path) | Self::Replace(path) => write!(out, "{path:?}"),
        }
    }
}

fn append(path: &Path) -> io::Result<File> {
    ergscope_ownership::check_not_planted(path)?;
    File::options().create(true).append(true).open(path)
}

/// A pipe or a device, or a standard stream that leads to a file.
fn is_special(path: &Path) -> bool {
    let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd"].map(|it| path.starts_with(it));
    is_stream.contains(&true) || path.metadata().is_ok_and(|it| !it.is_file())
}

fn buffered(
    out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    write(&mut out).and_then(|()| out.flush())
}

/// Makes the file appear whole; after an error, an earlier one is as it was.
pub fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if is_special(path) {
        return buffered(append(path)?, write);
    }
    let path = ergscope_ownership::follow(path)?;
    let earlier = path.metadata().map(|it| it.permissions());
    let mut builder = tempfile::Builder::new();
    builder.prefix(".ergscope-scratch-");
    builder.permissions(earlier.unwrap_or(Permissions::from_mode(0o666)));
    let new = builder.tempfile_in(path.parent().unwrap_or(&path));
    // The temporary name would only confuse.
    let new = new.map_err(|cause| io::Error::from(cause.kind()))?;
    buffered(new.as_file(), write)?;
    new.persist(&path).map(drop).map_err(|it| it.error)
}
