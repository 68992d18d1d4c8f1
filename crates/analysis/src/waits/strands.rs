//! The threads that communicated, and their calls in the order of time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;
use std::rc::Rc;

use ergscope_model::PathId;
use serde::{Deserialize, Serialize};

use super::NodeClock;
use super::calls::{Call, Context};
use super::ordering::Calls;
use crate::tape::{Reader, Store, Tape};

/// A thread that communicated.
#[derive(Serialize, Deserialize)]
pub struct Strand {
    pub node: usize,
    pub process: u32,
    /// Only a timeline needs it, and shards have none.
    #[serde(skip)]
    pub tid: u32,
    pub rank: u32,
    /// Which of the MPI jobs that a run held in turn.
    pub job: u32,
    /// Another job ran at the same time, and their messages cannot be told apart.
    pub is_ambiguous: bool,
    /// Some of its exchanges may be missing, with nothing to show where.
    pub has_gaps: bool,
    pub selected_ns: Range<i64>,
    pub calls: Calls,
    pub work: Tape,
    /// By the node's own number for a call path, which the tapes have: the run's. Empty where
    /// they are the same.
    #[serde(skip)]
    pub paths: Rc<[PathId]>,
}

impl Strand {
    #[inline]
    pub fn path(&self, on_tape: PathId) -> PathId {
        match self.paths.is_empty() {
            true => on_tape,
            // Only a shard that was tampered with has a path that its tree lacks.
            false => self.paths.get(on_tape.index()).copied().unwrap_or_default(),
        }
    }
}

/// Where one rank was several processes, numbers the jobs by the gaps in time between them.
pub fn tell_jobs_apart(strands: &mut [Strand], clocks: &[NodeClock]) {
    if !repeats(strands, |strand| (strand.rank, 0)) {
        return;
    }
    let span_ns = |it: &Strand| it.calls.span_ns.map(|ns| clocks[it.node].common_ns(ns));
    strands.sort_by_key(span_ns);
    let (mut job, mut busy_until_ns) = (0, i64::MIN);
    for strand in strands.iter_mut() {
        let [first_ns, last_ns] = span_ns(strand);
        job += u32::from(first_ns > busy_until_ns);
        (strand.job, busy_until_ns) = (job, busy_until_ns.max(last_ns));
    }
    for job in strands.chunk_by_mut(|a, b| a.job == b.job) {
        let is_ambiguous = repeats(job, |strand| (strand.rank, strand.calls.communicator));
        job.iter_mut().for_each(|it| it.is_ambiguous = is_ambiguous);
    }
}

/// Whether two processes have one key.
fn repeats(strands: &[Strand], key: impl Fn(&Strand) -> (u32, u64)) -> bool {
    let mut owners = BTreeMap::new();
    strands.iter().any(|strand| {
        let process = (strand.node, strand.process);
        *owners.entry(key(strand)).or_insert(process) != process
    })
}

/// By strand: the first strand of its process.
pub fn processes(strands: &[Strand]) -> Vec<usize> {
    let mut firsts = BTreeMap::new();
    let first = |(index, it): (_, &Strand)| *firsts.entry((it.node, it.process)).or_insert(index);
    strands.iter().enumerate().map(first).collect()
}

/// Reads a strand's calls.
pub struct Cursor<'a> {
    strand: &'a Strand,
    tape: Reader<'a>,
    context: Context,
    pub call: Call,
}

impl<'a> Cursor<'a> {
    pub fn new(strand: &'a Strand, store: &'a Store) -> Self {
        Self {
            strand,
            tape: Reader::new(&strand.calls.tape, store),
            context: Context::default(),
            call: Call::default(),
        }
    }

    /// Moves to the next call, and gives its start.
    pub fn advance(&mut self) -> Option<i64> {
        self.context.read(&mut self.tape, &mut self.call)?;
        self.call.path = self.strand.path(self.call.path);
        Some(self.call.begin_ns)
    }
}

/// Gives each strand its turn, always the one that is furthest behind. `step` says when that one
/// is due again. All start at once.
pub fn in_turn(strands: usize, mut step: impl FnMut(usize) -> Option<i64>) {
    let mut due: BinaryHeap<_> = (0..strands).map(|it| Reverse((i64::MIN, it))).collect();
    while let Some(mut first) = due.peek_mut() {
        match step(first.0.1) {
            Some(time_ns) => first.0.0 = time_ns,
            None => drop(std::collections::binary_heap::PeekMut::pop(first)),
        }
    }
}
