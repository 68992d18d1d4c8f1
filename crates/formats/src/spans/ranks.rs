//! Checks the ranks that traces state, and numbers the traces that state none.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use ergscope_model::code;

use super::run::absolute;
use super::{Trace, file_name};
use crate::Error;

/// A host and a pid.
type Identity = (Option<String>, u32);

#[derive(Default)]
pub(super) struct Ranks {
    /// For each rank: its files, with each one's process and time.
    claims: BTreeMap<u32, Vec<(PathBuf, u32, Range<i64>)>>,
    /// The rank and the windows of the latest process that stated no rank.
    windows: BTreeMap<Identity, (u32, Vec<Range<i64>>)>,
}

fn overlap(a: &Range<i64>, b: &Range<i64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Ranks {
    /// A profiler with a schedule writes a file for each window of a process, but none overlap.
    pub(super) fn claim(&mut self, trace: &mut Trace) -> Result<(), Error> {
        let span = absolute(trace).unwrap_or_default();
        let ranks = trace
            .processes
            .iter()
            .filter_map(|it| Some((it.rank?, it.pid)));
        for (rank, pid) in BTreeMap::from_iter(ranks) {
            let claims = self.claims.entry(rank).or_default();
            let mut others = claims.iter().filter(|it| it.0 != trace.path);
            if let Some((other, ..)) = others
                .clone()
                .find(|it| it.1 == pid && overlap(&it.2, &span))
            {
                let message = format!(
                    "it and {} both hold rank {rank} at the same time; give only one of them",
                    file_name(other)
                );
                return Err(Error::new(&trace.path, message));
            }
            if let Some((other, ..)) = others.find(|it| it.1 != pid) {
                let message = format!(
                    "it and {} hold rank {rank} in different processes, which are summed; if they \
                     are of two runs, give one of them, or compare them with --by",
                    file_name(other)
                );
                trace.warn(code::MIXED_RUNS, message);
            }
            claims.push((trace.path.clone(), pid, span.clone()));
        }
        Ok(())
    }

    /// The first from `least` on that no file states.
    pub(super) fn free(&self, least: u32) -> u32 {
        let is_free = |rank: &u32| !self.claims.contains_key(rank);
        (least..).find(is_free).unwrap_or_default()
    }

    /// For a trace that states none: the rank of its process's other windows, or else `new`.
    pub(super) fn choose(&mut self, trace: &Trace, new: u32) -> u32 {
        let on_host = trace
            .processes
            .iter()
            .find(|it| !it.threads.is_empty() && it.pid > 0);
        let Some((process, span)) = on_host.zip(absolute(trace)) else {
            return new;
        };
        let identity = (process.host.clone(), process.pid);
        let (rank, windows) = self.windows.entry(identity).or_insert((new, Vec::new()));
        if windows.iter().any(|it| overlap(it, &span)) {
            (*rank, *windows) = (new, Vec::new());
        }
        windows.push(span);
        *rank
    }
}

impl Trace {
    pub(super) fn states_rank(&self) -> bool {
        self.processes.iter().any(|it| it.rank.is_some())
    }

    pub(super) fn set_rank(&mut self, rank: u32) {
        (self.processes.iter_mut()).for_each(|process| process.rank = Some(rank));
    }
}
