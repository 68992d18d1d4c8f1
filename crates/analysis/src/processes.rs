//! Each process's peak memory and I/O.

use std::collections::BTreeMap;

use ergscope_model::Resources;
use serde::{Deserialize, Serialize};

use crate::Selection;
use crate::facts::NodeFacts;

/// Only the largest are kept.
pub const MAX_LISTED: usize = 10_000;

/// What a process used over its whole life, whatever part of that was measured or selected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProcessUse {
    /// Its node.
    pub host: String,
    /// Its id there.
    pub pid: u32,
    /// Its last program.
    pub name: String,
    /// Its rank, under a launcher.
    pub rank: Option<u32>,
    /// What it used.
    pub resources: Resources,
}

/// Adds a node's to `list`.
pub fn add(facts: &NodeFacts, selection: &Selection, list: &mut Vec<ProcessUse>) {
    let mut processes: Vec<_> = facts.processes.iter().collect();
    processes.sort_unstable_by_key(|&(id, _)| id);
    // By id: what the programs before an `exec` held.
    let mut earlier_peaks = BTreeMap::new();
    for (_, process) in processes {
        let peak_bytes = process.resources.and_then(|it| it.peak_bytes);
        let peak_bytes = peak_bytes.max(earlier_peaks.remove(&process.pid).flatten());
        if process.is_replaced {
            earlier_peaks.insert(process.pid, peak_bytes);
        } else if let Some(resources) = process
            .resources
            .filter(|_| selection.has_process(Some(process)))
        {
            list.push(ProcessUse {
                host: facts.host.clone(),
                pid: process.pid,
                name: process.name.clone(),
                rank: process.rank,
                resources: Resources {
                    peak_bytes,
                    ..resources
                },
            });
        }
    }
}

pub fn merge(list: &mut Vec<ProcessUse>, more: Vec<ProcessUse>) {
    list.extend(more);
    if list.len() > 2 * MAX_LISTED {
        finish(list);
    }
}

/// Puts the greatest peak first.
pub fn finish(list: &mut Vec<ProcessUse>) {
    list.sort_by(|a, b| {
        let by_peak = b.resources.peak_bytes.cmp(&a.resources.peak_bytes);
        by_peak.then_with(|| (&a.host, a.pid).cmp(&(&b.host, b.pid)))
    });
    list.truncate(MAX_LISTED);
}
