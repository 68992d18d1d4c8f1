//! Gives the processes of some traces their ranks, and sorts them into nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use ergscope_model::{Warning, code};

use super::node::{Member, Node};
use super::{Trace, file_name};
use crate::table::time::is_on_epoch;
use crate::{Error, Nodes, Recording};

/// No node has more ranks with a GPU each. Of a larger run, one part at a time is in memory.
const MAX_HELD: usize = 64;

/// The files of one rank, or one file of several.
pub(crate) trait Part: 'static {
    /// The cure for files that hold nothing.
    const IF_EMPTY: &str;

    fn read(&mut self) -> Result<Vec<Trace>, Error>;
}

/// Sorts `rank-2` before `rank-10`.
pub(crate) fn in_natural_order(path: &Path) -> Vec<(usize, Vec<u8>)> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let pieces = bytes.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let digits = |piece: &[u8]| piece.iter().filter(|it| it.is_ascii_digit()).count();
    pieces.map(|it| (digits(it), it.to_vec())).collect()
}

/// Parts that state no rank are numbered in the order given.
pub(crate) fn open<P: Part>(mut parts: Vec<P>) -> Result<Box<dyn Nodes>, Error> {
    if parts.len() > MAX_HELD {
        let ranks = Ranks::default();
        return Ok(Box::new(OneByOne { parts, ranks }));
    }
    let mut traces = Vec::new();
    for part in &mut parts {
        traces.append(&mut read(part)?);
    }
    if traces.iter().all(|trace| trace.span_ns.is_none()) {
        return Err(empty::<P>(&traces[0]));
    }
    leave_out_empty(&mut traces);
    let mut ranks = Ranks::default();
    traces.iter().try_for_each(|trace| ranks.claim(trace))?;
    if traces.len() > 1 {
        for (place, trace) in traces.iter_mut().enumerate() {
            ranks.fill(trace, place);
        }
    }
    let command = traces.iter().find_map(|trace| trace.command.clone());
    let groups = by_node(members(traces));
    let is_alone = groups.len() == 1;
    let nodes = groups.into_iter().enumerate().map(|(index, members)| {
        let unnamed = || (!is_alone).then(|| format!("node-{index}"));
        let host = members[0].process().host.clone().or_else(unnamed);
        Node::new(host, members).map(Recording::new)
    });
    let nodes = nodes.collect::<Result<_, _>>()?;
    Ok(Box::new(Held { nodes, command }))
}

/// At least one trace, each with at least one process.
fn read(part: &mut impl Part) -> Result<Vec<Trace>, Error> {
    let mut traces = part.read()?;
    traces.iter_mut().try_for_each(Trace::finish)?;
    Ok(traces)
}

fn empty<P: Part>(trace: &Trace) -> Error {
    let Some((path, place)) = &trace.cut else {
        return Error::new(&trace.path, format!("it holds no events; {}", P::IF_EMPTY));
    };
    let message = format!("it breaks off at {place}, before its first event; copy it again");
    Error::new(path, message)
}

/// A launcher or a shell that ran under the profiler is no rank.
fn leave_out_empty(traces: &mut Vec<Trace>) {
    let is_empty = |trace: &mut Trace| trace.span_ns.is_none() && trace.cut.is_none();
    let empty: Vec<_> = traces.extract_if(.., is_empty).collect();
    if let Some(first) = empty.first() {
        let message = format!(
            "{} holds no events, and is left out ({} such in all)",
            file_name(&first.path),
            empty.len()
        );
        (traces[0].warnings).push(Warning::new(code::NOT_MEASURED, message));
    }
}

fn members(traces: Vec<Trace>) -> Vec<Member> {
    let of_trace = |trace: Rc<Trace>| {
        (0..trace.processes.len()).map(move |index| Member::new(Rc::clone(&trace), index))
    };
    traces.into_iter().map(Rc::new).flat_map(of_trace).collect()
}

/// Files that name no host are of one node, unless a GPU's number recurs or their clocks differ.
fn by_node(members: Vec<Member>) -> Vec<Vec<Member>> {
    let mut named = BTreeMap::<_, Vec<_>>::new();
    for member in members {
        let host = member.process().host.clone();
        named.entry(host).or_default().push(member);
    }
    let unnamed = named.remove(&None).unwrap_or_default();
    let (mut users, mut clocks, mut is_one_node) = (BTreeMap::new(), BTreeSet::new(), true);
    for member in &unnamed {
        let rank = member.process().rank;
        for device in member.devices() {
            is_one_node &= *users.entry(member.trace.names.text(device)).or_insert(rank) == rank;
        }
        clocks.extend(absolute(&member.trace).map(|it| is_on_epoch(it.start.max(0) as u64)));
    }
    is_one_node &= clocks.len() <= 1;
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for member in unnamed {
        let key = member.process().rank.filter(|_| !is_one_node);
        groups.entry(key).or_default().push(member);
    }
    named.into_values().chain(groups.into_values()).collect()
}

pub(super) fn absolute(trace: &Trace) -> Option<Range<i64>> {
    let span = trace.span_ns.as_ref()?;
    Some(span.start + trace.origin_ns..span.end + trace.origin_ns)
}

/// For each rank: its files, with each one's process and time.
#[derive(Default)]
struct Ranks(BTreeMap<u32, Vec<(PathBuf, u32, Range<i64>)>>);

impl Ranks {
    /// A profiler with a schedule writes a file for each window of a process, but none overlap.
    fn claim(&mut self, trace: &Trace) -> Result<(), Error> {
        let span = absolute(trace).unwrap_or_default();
        let ranks = trace
            .processes
            .iter()
            .filter_map(|it| Some((it.rank?, it.pid)));
        for (rank, pid) in BTreeMap::from_iter(ranks) {
            let claims = self.0.entry(rank).or_default();
            let twin = claims.iter().find(|(path, other_pid, other)| {
                let overlaps = other.start < span.end && span.start < other.end;
                overlaps && *other_pid == pid && *path != trace.path
            });
            if let Some((other, ..)) = twin {
                let message = format!(
                    "it and {} both hold rank {rank} at the same time; give only one of them",
                    file_name(other)
                );
                return Err(Error::new(&trace.path, message));
            }
            claims.push((trace.path.clone(), pid, span.clone()));
        }
        Ok(())
    }

    fn fill(&mut self, trace: &mut Trace, place: usize) {
        if trace.processes.iter().any(|it| it.rank.is_some()) {
            return;
        }
        let is_free = |rank: &u32| !self.0.contains_key(rank);
        let rank = (place as u32..).find(is_free).unwrap_or_default();
        self.0.entry(rank).or_default();
        (trace.processes.iter_mut()).for_each(|process| process.rank = Some(rank));
    }
}

struct Held {
    nodes: Vec<Recording>,
    command: Option<Vec<String>>,
}

impl Nodes for Held {
    fn count(&self) -> usize {
        self.nodes.len()
    }

    fn node(&mut self, index: usize) -> Result<Recording, Error> {
        self.nodes.node(index)
    }

    fn command(&self) -> Option<Vec<String>> {
        self.command.clone()
    }
}

/// Each part stands as a node.
struct OneByOne<P> {
    parts: Vec<P>,
    ranks: Ranks,
}

impl<P: Part> Nodes for OneByOne<P> {
    fn count(&self) -> usize {
        self.parts.len()
    }

    fn node(&mut self, index: usize) -> Result<Recording, Error> {
        let mut traces = read(&mut self.parts[index])?;
        for trace in &mut traces {
            self.ranks.claim(trace)?;
            Ranks::default().fill(trace, index);
        }
        let host = traces[0].processes[0].host.as_deref().unwrap_or("node");
        Node::new(Some(format!("{host}-{index}")), members(traces)).map(Recording::new)
    }
}
