//! Gives the processes of some traces their ranks, and sorts them into nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use ergscope_model::{Warning, code};

use super::node::{Member, Node};
use super::ranks::Ranks;
use super::{Trace, file_name};
use crate::table::time::is_on_epoch;
use crate::{Error, Nodes, Recording};

/// No node has more ranks with a GPU each. Of a larger run, one part at a time is in memory.
const MAX_HELD: usize = 64;
/// Processes of one job on one host are not further apart.
const MAX_GAP_NS: i64 = 60_000_000_000;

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
        return Ok(Box::new(OneByOne {
            parts,
            ranks: Ranks::default(),
            chosen: BTreeMap::new(),
            is_one_node: false,
            whole: None,
        }));
    }
    let mut traces = Vec::new();
    for part in &mut parts {
        traces.append(&mut read(part)?);
    }
    Ok(Box::new(hold::<P>(traces)?))
}

fn hold<P: Part>(mut traces: Vec<Trace>) -> Result<Held, Error> {
    if traces.iter().all(|trace| trace.span_ns.is_none()) {
        return Err(empty::<P>(&traces[0]));
    }
    leave_out_empty(&mut traces);
    let mut ranks = Ranks::default();
    traces.iter_mut().try_for_each(|trace| ranks.claim(trace))?;
    if traces.len() > 1 {
        let (mut place, mut next) = (0, 0);
        for trace in &mut traces {
            if !trace.states_rank() {
                let new = ranks.free(next.max(place));
                let rank = ranks.choose(trace, new);
                trace.set_rank(rank);
                if rank != new {
                    continue;
                }
                next = new + 1;
            }
            place += 1;
        }
    }
    doubt_guessed_hosts(&mut traces);
    let command = traces.iter().find_map(|trace| trace.command.clone());
    let groups = by_node(members(traces));
    let is_alone = groups.len() == 1;
    let nodes = groups.into_iter().enumerate().map(|(index, members)| {
        let unnamed = || (!is_alone).then(|| format!("node-{index}"));
        let host = members[0].process().host.clone().or_else(unnamed);
        (host, members)
    });
    let nodes = nodes.collect();
    Ok(Held { nodes, command })
}

/// The files of several hosts may have been copied into one folder. Each has its own boot clock.
fn doubt_guessed_hosts(traces: &mut [Trace]) {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for trace in traces.iter_mut().filter(|it| it.is_host_guessed) {
        if let Some((host, span)) = trace.processes[0].host.clone().zip(absolute(trace)) {
            hosts.entry(host).or_default().push((span, trace));
        }
    }
    for (host, mut traces) in hosts {
        traces.sort_by_key(|it| it.0.start);
        let mut end_ns = traces[0].0.end;
        for (span, trace) in traces {
            if span.start - end_ns > MAX_GAP_NS {
                let message = format!(
                    "it starts {} s after the processes before it in the folder {host:?} end, so \
                     they may be of several hosts or runs, and the wall time wrong; give each host \
                     a folder of its own",
                    (span.start - end_ns) / 1_000_000_000
                );
                trace.warn(code::CLOCK_OFFSET, message);
                break;
            }
            end_ns = end_ns.max(span.end);
        }
    }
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

/// Files that name no host are already one node here, unless they show that they cannot be.
struct Held {
    /// Each one's host and processes. A node copies its trace's names, so it is made when asked for.
    nodes: Vec<(Option<String>, Vec<Member>)>,
    command: Option<Vec<String>>,
}

impl Nodes for Held {
    fn count(&self) -> usize {
        self.nodes.len()
    }

    fn node(&mut self, index: usize) -> Result<Recording, Error> {
        let (host, members) = self.nodes[index].clone();
        Node::new(host, members).map(Recording::new)
    }

    fn command(&self) -> Option<Vec<String>> {
        self.command.clone()
    }
}

/// Each part stands as a node, unless a sensor log is given.
struct OneByOne<P> {
    parts: Vec<P>,
    ranks: Ranks,
    /// The ranks of the parts that state none, since a part may be read again.
    chosen: BTreeMap<usize, u32>,
    is_one_node: bool,
    whole: Option<Recording>,
}

impl<P: Part> OneByOne<P> {
    /// Stops at the first file of another host, so a large run is never held.
    fn read_as_one(&mut self) -> Result<Recording, Error> {
        const SEVERAL: &str = "its run has several nodes, and a sensor log is of one node; give \
                               that node's files alone";
        let mut traces = Vec::new();
        for part in &mut self.parts {
            let new = traces.len();
            traces.append(&mut read(part)?);
            if traces[new].processes[0].host != traces[0].processes[0].host {
                return Err(Error::new(&traces[new].path, SEVERAL));
            }
        }
        let first = traces[0].path.clone();
        let mut held = hold::<P>(traces)?;
        match held.count() {
            1 => held.node(0),
            _ => Err(Error::new(&first, SEVERAL)),
        }
    }
}

impl<P: Part> Nodes for OneByOne<P> {
    fn count(&self) -> usize {
        if self.is_one_node {
            1
        } else {
            self.parts.len()
        }
    }

    fn assume_one_node(&mut self) {
        self.is_one_node = true;
    }

    fn node(&mut self, index: usize) -> Result<Recording, Error> {
        if self.is_one_node {
            let whole = self.whole.take().map_or_else(|| self.read_as_one(), Ok)?;
            return Ok(self.whole.insert(whole).clone());
        }
        let mut traces = read(&mut self.parts[index])?;
        for trace in &mut traces {
            self.ranks.claim(trace)?;
            if !trace.states_rank() {
                let choose = || self.ranks.choose(trace, index as u32);
                let rank = *self.chosen.entry(index).or_insert_with(choose);
                trace.set_rank(rank);
            }
        }
        let host = traces[0].processes[0].host.as_deref().unwrap_or("node");
        Node::new(Some(format!("{host}-{index}")), members(traces)).map(Recording::new)
    }
}
