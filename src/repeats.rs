//! The folder of `ergscope run --repeat`, which holds a run folder for each repeat.

use std::fs;
use std::path::{Path, PathBuf};

use ergscope_store::Folder;

/// Their numbers have three digits, so that they sort.
pub const MAX_REPEATS: u32 = 999;

/// Where the repeat with this number, from 1, goes.
pub fn path(folder: &Path, number: u32) -> PathBuf {
    folder.join(format!("repeat-{number:03}.erg"))
}

/// The repeats in `folder`, in order, whether or not they can be read.
pub fn list(folder: &Path) -> Vec<PathBuf> {
    let is_repeat = |found: &PathBuf| {
        let stem = found.file_stem().and_then(|it| it.to_str());
        let number = stem.and_then(|it| it.strip_prefix("repeat-")?.parse().ok());
        let has_files = || fs::read_dir(found).is_ok_and(|mut it| it.next().is_some());
        number.is_some_and(|number| path(folder, number) == *found) && has_files()
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut repeats = Vec::from_iter(entries.map(|entry| entry.path()).filter(is_repeat));
    repeats.sort();
    repeats
}

/// `inputs`, with each folder of repeats replaced by its runs.
pub fn spread(inputs: &[PathBuf]) -> Vec<PathBuf> {
    let runs = |input: &PathBuf| match list(input) {
        repeats if repeats.is_empty() || Folder::open(input).is_ok() => vec![input.clone()],
        repeats => repeats,
    };
    inputs.iter().flat_map(runs).collect()
}
