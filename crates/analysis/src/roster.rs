//! Which ranks a job had, and which of them the run holds.

use std::collections::BTreeSet;
use std::ops::Range;

use ergscope_model::{Warning, code};

use crate::facts::NodeFacts;

/// More stretches of ranks than this are only counted.
const MAX_LISTED: usize = 20;

#[derive(Default)]
pub struct Roster {
    /// The greatest size that a rank gave. A launcher's daemons may be ranks of a smaller job.
    size: u32,
    seen: BTreeSet<u32>,
}

impl Roster {
    pub fn add(&mut self, facts: &NodeFacts) {
        for process in facts.processes.values() {
            let (Some(rank), Some(size)) = (process.rank, process.ranks) else {
                continue;
            };
            if size > self.size {
                (self.size, self.seen) = (size, BTreeSet::new());
            }
            self.seen
                .extend((size == self.size && rank < size).then_some(rank));
        }
    }

    pub fn missing(&self) -> Option<Warning> {
        (self.seen.len() < self.size as usize).then_some(())?;
        let starts = std::iter::once(0).chain(self.seen.iter().map(|rank| rank + 1));
        let ends = self.seen.iter().copied().chain([self.size]);
        let message = format!(
            "the run lacks {} of {}, so its totals are too low: a node's file is lost, or \
             ergscope did not reach them; let every node see the run's folder and ergscope's \
             files, or put `ergscope run` after the launcher, on every rank",
            spell(starts.zip(ends).map(|(start, end)| start..end)),
            self.size
        );
        Some(Warning::new(code::NOT_MEASURED, message))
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
