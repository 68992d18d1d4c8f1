//! Names the ranks that aborted, died or never called `MPI_Finalize`.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_model::mpi::MpiFact;
use ergscope_model::{Ending, Warning, code};
use serde::{Deserialize, Serialize};

use crate::facts::{NodeFacts, add_ranks};
use crate::roster;

/// MPICH kills the others as soon as a dying rank's socket closes, and they can be gone before it
/// is. So deaths this close together have no order.
const TOGETHER_NS: i128 = 250_000_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Endings {
    /// By the code.
    aborted: BTreeMap<i32, BTreeSet<u32>>,
    exited: BTreeSet<u32>,
    /// When each was found gone, on the wall clock.
    vanished: BTreeMap<u32, i128>,
}

fn spelt(ranks: &BTreeSet<u32>) -> String {
    roster::spell(ranks.iter().map(|&rank| rank..rank.saturating_add(1)))
}

impl Endings {
    pub fn add(&mut self, facts: &NodeFacts) {
        // Threads' facts come in any order, so what has been started is counted.
        let (mut unfinished, mut aborted) = (BTreeMap::<u32, i32>::new(), BTreeMap::new());
        for &fact in &facts.mpi {
            match fact {
                MpiFact::Started { process, .. } => *unfinished.entry(process).or_default() += 1,
                MpiFact::Finalized { process } => *unfinished.entry(process).or_default() -= 1,
                MpiFact::Aborted { process, code } => drop(aborted.insert(process, code)),
            }
        }
        let anchor = facts.clock.anchors().last();
        let to_wall = anchor.map_or(0, |it| i128::from(it.wall_ns) - i128::from(it.boot_ns));
        // MPICH's MPI_Abort can return before the launcher has killed the rank.
        unfinished.retain(|id, starts| *starts > 0 || aborted.contains_key(id));
        for id in unfinished.into_keys() {
            let Some((process, rank)) =
                facts.processes.get(&id).and_then(|it| Some((it, it.rank?)))
            else {
                continue;
            };
            match (aborted.get(&id), process.ending) {
                (Some(&code), _) => drop(self.aborted.entry(code).or_default().insert(rank)),
                (_, Some(Ending::Exited | Ending::Replaced)) => drop(self.exited.insert(rank)),
                (_, Some(Ending::Vanished)) => {
                    self.vanish(rank, i128::from(process.alive_ns.end) + to_wall);
                }
                // It is still running, or the recording breaks off; other warnings say so.
                _ => {}
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        add_ranks(&mut self.aborted, other.aborted);
        self.exited.extend(other.exited);
        for (rank, time_ns) in other.vanished {
            self.vanish(rank, time_ns);
        }
    }

    fn vanish(&mut self, rank: u32, time_ns: i128) {
        let earliest_ns = self.vanished.entry(rank).or_insert(time_ns);
        *earliest_ns = time_ns.min(*earliest_ns);
    }

    fn vanished_by(&self, time_ns: i128) -> BTreeSet<u32> {
        let gone = self.vanished.iter().filter(|(_, it)| **it <= time_ns);
        gone.map(|(&rank, _)| rank).collect()
    }

    pub fn warning(&self) -> Option<Warning> {
        let aborts = self.aborted.iter();
        let mut parts: Vec<_> = aborts
            .map(|(code, ranks)| format!("{} called MPI_Abort with code {code}", spelt(ranks)))
            .collect();
        if !self.exited.is_empty() {
            parts.push(format!(
                "{} ended without MPI_Finalize",
                spelt(&self.exited)
            ));
        }
        if let Some(first_ns) = self.vanished.values().min() {
            let first = self.vanished_by(first_ns.saturating_add(TOGETHER_NS));
            // The launcher kills the rest, so the first to go is the likely cause.
            let is_cause = parts.is_empty() && first.len() < self.vanished.len();
            let first = is_cause.then(|| format!(", {} first", spelt(&first)));
            parts.push(format!(
                "{} died before MPI_Finalize (killed or crashed){}",
                spelt(&self.vanished.keys().copied().collect()),
                first.unwrap_or_default()
            ));
        }
        let message = format!("{}; what was recorded until then is here", parts.join("; "));
        (!parts.is_empty()).then(|| Warning::new(code::INCOMPLETE, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(deaths_ms: [i128; 2]) -> String {
        let mut endings = Endings::default();
        for (rank, time_ms) in (0..).zip(deaths_ms) {
            let mut node = Endings::default();
            node.vanish(rank, time_ms * 1_000_000);
            endings.merge(node);
        }
        endings.warning().unwrap().message
    }

    #[test]
    fn a_rank_is_named_as_the_first_only_with_a_clear_lead() {
        assert!(message([1000, 0]).contains("rank 1 first"));
        assert!(!message([0, 3]).contains("first"));
    }
}
