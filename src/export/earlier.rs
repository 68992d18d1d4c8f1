//! Tells an earlier export, which `--force` removes, from a user's files with the same names.

use std::fs;
use std::path::Path;

use super::shared_folder::{DONE_MARK, MARKS, RUN_MARK};
use crate::scratch::EXPORT_STEM;

/// The table that every node has a row in.
const NODES: &str = "nodes";

/// Whether `folder` holds just an OTF2 archive called `stem`.
pub fn is_archive(folder: &Path, stem: &str) -> bool {
    let anchor = folder.join(format!("{stem}.otf2"));
    holds_only(folder, |_, path| is_of_archive(path, &anchor))
}

/// Whether `path` is the anchor, or what an archive has beside it.
pub fn is_of_archive(path: &Path, anchor: &Path) -> bool {
    let is_location = |name: &str, path: &Path| {
        is_file(path) && (is_numbered(name, ".evt") || is_numbered(name, ".def"))
    };
    is_file(anchor)
        && (path == anchor
            || path == anchor.with_extension("def") && is_file(path)
            || path == anchor.with_extension("") && holds_only(path, is_location))
}

/// Whether `folder` holds just these Parquet tables, or some shards' part of them.
pub fn are_tables(folder: &Path, tables: &[&str]) -> bool {
    let is_partition = |name: &str, path: &Path| {
        name.starts_with("node=")
            && holds_only(path, |name, it| {
                is_numbered(name, ".parquet") && is_file(it)
            })
    };
    let is_mark = |name: &str, path: &Path| {
        name.starts_with(EXPORT_STEM)
            || is_file(path) && (name.starts_with(RUN_MARK) || name.starts_with(DONE_MARK))
    };
    (folder.join(NODES).is_dir() || folder.join(MARKS).is_dir())
        && holds_only(folder, |name, path| match name {
            MARKS => holds_only(path, is_mark),
            _ => tables.contains(&name) && holds_only(path, is_partition),
        })
}

/// False for a link, and for what cannot be listed.
fn holds_only(folder: &Path, is_ours: impl Fn(&str, &Path) -> bool) -> bool {
    let is_ours = |entry: fs::DirEntry| {
        (entry.file_name().to_str()).is_some_and(|name| is_ours(name, &entry.path()))
    };
    !folder.is_symlink()
        && fs::read_dir(folder).is_ok_and(|mut entries| entries.all(|it| it.is_ok_and(&is_ours)))
}

fn is_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_file())
}

fn is_numbered(name: &str, ending: &str) -> bool {
    (name.strip_suffix(ending)).is_some_and(|number| number.parse::<u64>().is_ok())
}
