//! Decides whether our libcaliper can stand in for the one that a program has loaded.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ergscope_wire::standalone::REPLACED_LIBRARY;
use object::read::ReadCache;
use object::{Object, ObjectSymbol};

use super::Answer;
use crate::prefix::Prefix;
use crate::run::launcher::Variables;

/// Gives the `LD_PRELOAD` with which the program has ours.
pub fn caliper(pid: u32) -> Result<Answer> {
    let ours = Prefix::unpack()?.root().join("lib").join(REPLACED_LIBRARY);
    let is_theirs = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(b"libcaliper.so")
    };
    let (theirs, users): (Vec<_>, Vec<_>) = code_files(pid)?.into_iter().partition(is_theirs);
    let (offered, kept) = (symbols(&theirs, true), symbols(&[ours.clone()], true));
    // Templates of the standard library are defined wherever they are used.
    let is_calipers = |name: &&String| name.contains("cali");
    let needed = symbols(&users, false);
    let mut lost = needed.intersection(&offered).filter(is_calipers);
    if let Some(name) = lost.find(|&name| !kept.contains(name)) {
        bail!(
            "Caliper's regions are not recorded: the program uses {name}, which ergscope's \
             libcaliper lacks, so it keeps its own"
        );
    }
    let preloads = Variables::of(pid).get("LD_PRELOAD").unwrap_or_default();
    let preloads = format!("{preloads}:{}", ours.display());
    Ok(Some(vec![("LD_PRELOAD".to_owned(), preloads.into())]))
}

fn code_files(pid: u32) -> Result<BTreeSet<PathBuf>> {
    let maps = fs::read(format!("/proc/{pid}/maps"))?;
    let maps = String::from_utf8_lossy(&maps);
    let code = maps.lines().filter(|line| line.contains(" r-xp "));
    let files = code.filter_map(|line| Some(line[line.find('/')?..].into()));
    Ok(files.collect())
}

/// Those that the files define, or else those that they ask for.
fn symbols(files: &[PathBuf], defined: bool) -> BTreeSet<String> {
    let read = |path: &Path| {
        let cache = ReadCache::new(File::open(path).ok()?);
        let file = object::File::parse(&cache).ok()?;
        let wanted = (file.dynamic_symbols()).filter(|it| it.is_undefined() != defined);
        let names = wanted.filter_map(|it| Some(it.name().ok()?.to_owned()));
        Some(Vec::from_iter(names))
    };
    files.iter().filter_map(|it| read(it)).flatten().collect()
}
