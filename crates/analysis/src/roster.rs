//! Which ranks a job had, and which of them the run holds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ergscope_model::{Warning, code};
use serde::{Deserialize, Serialize};

use crate::facts::NodeFacts;

/// More stretches of ranks than this are only counted.
const MAX_LISTED: usize = 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Roster {
    /// By the size that they gave their job. A run may hold several steps, and a launcher's
    /// daemons may be the ranks of another.
    seen: BTreeMap<u32, BTreeSet<u32>>,
    files: usize,
    files_at_close: usize,
}

impl Roster {
    pub fn add(&mut self, facts: &NodeFacts) {
        self.files += 1;
        self.files_at_close = self.files_at_close.max(facts.files_at_close);
        for process in facts.processes.values() {
            if let (Some(rank), Some(size)) = (process.rank, process.ranks) {
                self.seen
                    .entry(size)
                    .or_default()
                    .extend((rank < size).then_some(rank));
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (size, ranks) in other.seen {
            let ranks = ranks.into_iter().filter(|&rank| rank < size);
            self.seen.entry(size).or_default().extend(ranks);
        }
        self.files = self.files.saturating_add(other.files);
        self.files_at_close = self.files_at_close.max(other.files_at_close);
    }

    /// Of one shard of a run that has so many files. The ranks that it lacks may be in another.
    pub fn narrow_to_shard(&mut self, files: usize) {
        (self.seen, self.files) = (BTreeMap::new(), files);
    }

    pub fn missing(&self) -> Vec<Warning> {
        let short = self
            .seen
            .iter()
            .filter(|&(&size, seen)| seen.len() < size as usize);
        let of_ranks = short.map(|(&size, seen)| {
            let starts = std::iter::once(0).chain(seen.iter().map(|rank| rank + 1));
            let ends = seen.iter().copied().chain([size]);
            format!(
                "the run lacks {} of {size}, so its totals are too low: a node's file is lost, or \
                 ergscope did not reach them; let every node see the run's folder and ergscope's \
                 files, or put `ergscope run` after the launcher, on every rank",
                spell(starts.zip(ends).map(|(start, end)| start..end)),
            )
        });
        let of_files = (self.files < self.files_at_close).then(|| {
            format!(
                "the run had {} node files and now has {}, so its totals are too low; copy it again",
                self.files_at_close, self.files
            )
        });
        let messages = of_ranks.chain(of_files);
        messages
            .map(|it| Warning::new(code::NOT_MEASURED, it))
            .collect()
    }
}

/// `rank 3` or `ranks 0,4-7`, from stretches in order.
pub fn spell(stretches: impl Iterator<Item = Range<u32>>) -> String {
    let mut joined: Vec<Range<u32>> = Vec::new();
    for stretch in stretches.filter(|it| !it.is_empty()) {
        match joined.last_mut().filter(|last| last.end == stretch.start) {
            Some(last) => last.end = stretch.end,
            None => joined.push(stretch),
        }
    }
    let spell = |stretch: &Range<u32>| match stretch.len() {
        1 => stretch.start.to_string(),
        _ => format!("{}-{}", stretch.start, stretch.end - 1),
    };
    let listed: Vec<_> = joined.iter().take(MAX_LISTED).map(spell).collect();
    let count = |stretches: &[Range<u32>]| stretches.iter().map(|it| it.len()).sum::<usize>();
    match (count(&joined), count(&joined[listed.len()..])) {
        (1, _) => format!("rank {}", listed[0]),
        (_, 0) => format!("ranks {}", listed.join(",")),
        (_, more) => format!("ranks {} and {more} more", listed.join(",")),
    }
}
