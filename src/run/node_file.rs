//! Sees to a node's file once its collector has closed it.

use std::path::Path;

use anyhow::{Context, Result};
use ergscope_model::Fact;
use ergscope_store::{Folder, Writer};

use super::temporary;

/// Stores how many files the run has, so that the loss of one is noticed.
pub fn note_count(folder: &Folder, own_file: &Path) -> Result<()> {
    if let count @ 2.. = folder.node_files()?.len() {
        let mut writer = Writer::reopen(own_file)?;
        writer.fact(&Fact::Files { count });
        writer.flush()?;
    }
    Ok(())
}

/// Gives the folder if the file was the last of its run to be open.
pub fn close(file: &Path) -> Result<Option<Folder>> {
    let path = file.parent().context("the node's file has no folder")?;
    let here = std::env::current_dir().unwrap_or_default();
    let path = path
        .strip_prefix(here)
        .ok()
        .filter(|it| *it != Path::new(""))
        .unwrap_or(path);
    let folder = Folder::open(path)?;
    Ok(folder.close_node_file(file).then_some(folder))
}

/// [`close`] with no program left to report to, so that a temporary run goes.
pub fn give_up(file: &Path) -> Result<()> {
    if close(file)?.is_some() {
        temporary::remove(file);
    }
    Ok(())
}

/// Of the run that `file` is in.
pub fn count(file: &Path) -> Option<usize> {
    Some(Folder::open(file.parent()?).ok()?.node_files().ok()?.len())
}
