//! `ergscope env`: shell lines that put the prefix on the search paths, or take it off.
//!
//! Our entries are told from the user's by their shape, so either direction
//! also removes those of another version, and neither disturbs later edits.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use anyhow::Result;

use crate::prefix::{Prefix, fortran, is_prefix_name};

/// Each variable, with what follows the prefix in our entry.
const SEARCH_PATHS: &[(&str, &str)] = &[
    ("PATH", "/bin"),
    ("CPATH", "/include"),
    ("LIBRARY_PATH", "/lib"),
    ("LD_LIBRARY_PATH", "/lib"),
    ("PKG_CONFIG_PATH", "/lib/pkgconfig"),
    ("CMAKE_PREFIX_PATH", ""),
    ("PYTHONPATH", "/ergscope-python"),
];

/// Lists the variables that were set but empty. Our entry cannot record that
/// with a colon, because an empty entry means the current folder.
const WERE_EMPTY: &str = "ERGSCOPE_ENV_WERE_EMPTY";

/// Starts the name of a variable that keeps what one of [`set_prefix`]'s held before.
const EARLIER: &str = "ERGSCOPE_ENV_EARLIER_";

/// The arguments of `env`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Take ergscope off the search paths
    #[arg(long)]
    undo: bool,
    /// Also set INSTALL_DIR, for the scripts of the scorep-amd set-up
    #[arg(long, conflicts_with = "undo")]
    scorep_amd: bool,
}

/// Prints lines for a POSIX shell's `eval`.
pub fn run(arguments: Arguments) -> Result<()> {
    let prefix = (!arguments.undo).then(Prefix::unpack).transpose()?;
    prefix.iter().for_each(Prefix::warn_if_temporary);
    if let Some(Err(cause)) = prefix.as_ref().map(fortran::install_caliper_module) {
        crate::terminal::note(&format!("Caliper's Fortran module is missing: {cause:#}"));
    }
    let mut script = Vec::new();
    let mut were_empty = Vec::new();
    for &(name, suffix) in SEARCH_PATHS {
        let mut value = users_value(name, suffix);
        if let Some(prefix) = &prefix {
            let ours = format!("{}{suffix}", prefix.root().display()).into_bytes();
            were_empty.extend(value.take_if(|value| value.is_empty()).map(|_| name));
            value = Some(Vec::from_iter([ours].into_iter().chain(value)).join(&b':'));
        } else if value == env::var_os(name).map(OsStringExt::into_vec) {
            continue;
        }
        script.extend(assignment(name, value.as_deref()));
    }
    if !were_empty.is_empty() {
        script.extend(assignment(
            WERE_EMPTY,
            Some(were_empty.join(":").as_bytes()),
        ));
    } else if env::var_os(WERE_EMPTY).is_some() {
        script.extend(assignment(WERE_EMPTY, None));
    }
    script.extend(set_prefix("PAPI_DIR", prefix.as_ref()));
    if arguments.scorep_amd || arguments.undo {
        script.extend(set_prefix("INSTALL_DIR", prefix.as_ref()));
    }
    super::print(script)
}

/// Has a variable name the prefix, or without one hold again what it did before.
fn set_prefix(name: &str, prefix: Option<&Prefix>) -> Vec<u8> {
    let keeper = format!("{EARLIER}{name}");
    let [now, kept] = [name, &keeper].map(|it| env::var_os(it).map(OsStringExt::into_vec));
    let is_set = now.as_ref().is_some_and(|now| is_ours(now, ""));
    let users = if is_set { &kept } else { &now }.as_deref();
    let (value, keep) = match prefix {
        Some(prefix) => (Some(prefix.root().as_os_str().as_bytes()), users),
        None => (users, None),
    };
    let changes = [(name, &now, value), (&keeper, &kept, keep)].into_iter();
    let changes = changes.filter(|(_, old, new)| old.as_deref() != *new);
    changes
        .flat_map(|(name, _, new)| assignment(name, new))
        .collect()
}

/// The variable as it would be had `env` never been evaluated.
fn users_value(name: &str, suffix: &str) -> Option<Vec<u8>> {
    let value = env::var_os(name)?;
    let entries = value.as_bytes().split(|&byte| byte == b':');
    let kept: Vec<_> = entries.filter(|entry| !is_ours(entry, suffix)).collect();
    let was_empty = env::var(WERE_EMPTY).is_ok_and(|list| list.split(':').any(|word| word == name));
    (was_empty || !kept.is_empty()).then(|| kept.join(&b':'))
}

fn is_ours(entry: &[u8], suffix: &str) -> bool {
    entry
        .strip_suffix(suffix.as_bytes())
        .and_then(|root| Path::new(OsStr::from_bytes(root)).file_name()?.to_str())
        .is_some_and(is_prefix_name)
}

/// Ends in a semicolon, so that it also works where `eval` is given no quotes.
fn assignment(name: &str, value: Option<&[u8]>) -> Vec<u8> {
    let Some(value) = value else {
        return format!("unset {name};\n").into_bytes();
    };
    let pieces: Vec<_> = value.split(|&byte| byte == b'\'').collect();
    let quoted = pieces.join(&b"'\\''"[..]);
    [format!("export {name}='").as_bytes(), &quoted, b"';\n"].concat()
}
