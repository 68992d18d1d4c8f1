//! `--shard I/N`: one of several processes reads a stretch of a run's nodes, and another merges
//! what they wrote.

mod file;
mod saving;
mod set;

use std::ffi::{CStr, OsStr};
use std::fmt;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use ergscope_wire::launcher::Placement;
use serde::{Deserialize, Serialize};

pub use file::{Header, Origin, find};
pub use saving::Saving;
pub use set::Shards;

/// Well above the nodes of any machine.
const MAX_SHARDS: u32 = 1 << 20;

/// One of so many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 0.
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// Its stretch of so many nodes. `continues` tells a node that must stay with the one before.
    pub fn of(self, nodes: usize, continues: impl Fn(usize) -> bool) -> Range<usize> {
        let start = |index: u32| {
            let even = (u64::from(index) * nodes as u64).div_ceil(self.count.into()) as usize;
            let mut later = even..nodes;
            later
                .find(|&node| node == 0 || !continues(node))
                .unwrap_or(nodes)
        };
        start(self.index)..start(self.index + 1)
    }

    fn of_launcher() -> Option<Self> {
        let get = |name: &CStr| {
            std::env::var_os(OsStr::from_bytes(name.to_bytes())).map(|it| it.into_vec())
        };
        let placement = Placement::find(get)?;
        Some(Self {
            index: placement.rank,
            count: placement.ranks?,
        })
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let shard = if text == "auto" {
            Self::of_launcher().context("no launcher gave this process a rank and a size; start it with srun or mpirun, or give I/N")?
        } else {
            let numbers = text
                .split_once('/')
                .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
            let (index, count) = numbers.context("give I/N, such as 0/16, or auto")?;
            Self { index, count }
        };
        ensure!(
            (1..=MAX_SHARDS).contains(&shard.count),
            "there can be 1 to {MAX_SHARDS} shards"
        );
        let (count, last) = (shard.count, shard.count - 1);
        ensure!(
            shard.index < count,
            "shards count from 0, so give 0/{count} to {last}/{count}"
        );
        Ok(shard)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}
