//! What a tool's writer is given.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::input::{Processes, Run, Wanted};

/// A run so far, as one or several processes ask for it.
pub struct Delivery {
    /// That of the lowest rank.
    pub request: Vec<u8>,
    /// Likewise.
    pub pid: u32,
    /// By rank; never empty.
    parts: Vec<Part>,
    /// The run's folder.
    folder: PathBuf,
}

/// One process's share in a [`Delivery`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    /// If a launcher has given it one.
    pub rank: Option<u32>,
    pub pid: u32,
    pub request: Vec<u8>,
    pub command: Vec<String>,
    /// The name of its node's file, and its id there.
    pub place: (OsString, u32),
    pub within_ns: Range<u64>,
    /// Known if it is at its exit.
    pub code: Option<i32>,
}

impl Delivery {
    /// `None` without parts.
    pub fn new(folder: PathBuf, mut parts: Vec<Part>) -> Option<Self> {
        parts.sort_by_key(|part| part.rank);
        let first = parts.first()?;
        Some(Self {
            request: first.request.clone(),
            pid: first.pid,
            parts,
            folder,
        })
    }

    /// What all parts have recorded.
    pub fn run(&self) -> Result<Run> {
        let mut nodes = BTreeMap::<_, Processes>::new();
        for part in &self.parts {
            let ((file, process), within_ns) = (&part.place, part.within_ns.clone());
            let (node, code) = (nodes.entry(self.folder.join(file)).or_default(), part.code);
            node.insert(*process, Wanted { within_ns, code });
        }
        let command = &self.parts.first().context("no process has asked")?.command;
        Ok(Run::excerpt(command.clone(), nodes))
    }
}
