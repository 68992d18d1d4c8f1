//! Gathers, for each two nodes, the quickest messages from the one to the other.

use std::collections::BTreeMap;

use ergscope_model::mpi::Pattern;
use rustc_hash::FxHashMap;

use super::NodeClock;
use crate::tape::Store;
use crate::waits::calls::{Gathering, Item};
use crate::waits::channels::{Channels, Met};
use crate::waits::meetings::Meetings;
use crate::waits::ordering::BLOCKED_NS;
use crate::waits::strands::{self, Cursor, Strand};

/// Over all stretches. Past its part of these, a stretch takes no further pairs of nodes.
const MAX_EDGES: usize = 1 << 19;
const MAX_POINTS: usize = 64;
/// In a collective of more nodes, each is compared only with the one that came last.
const MAX_ALL_PAIRS: usize = 16;

/// Equal stretches that cover the run.
#[derive(Clone, Copy)]
pub struct Stretches {
    pub from_ns: i64,
    pub length_ns: i64,
    pub count: usize,
}

impl Stretches {
    pub fn over(strands: &[Strand], clocks: &[NodeClock], wanted_ns: i64, most: usize) -> Self {
        let times = strands
            .iter()
            .flat_map(|strand| (strand.calls.span_ns).map(|ns| clocks[strand.node].common_ns(ns)));
        let from_ns = times.clone().min().unwrap_or(0);
        let whole_ns = (times.max().unwrap_or(0) - from_ns).max(1_000_000);
        let count = ((whole_ns - 1) / wanted_ns + 1).min(most as i64);
        Self {
            from_ns,
            length_ns: whole_ns / count + 1,
            count: count as usize,
        }
    }

    pub fn middle_ns(self) -> i64 {
        self.from_ns + self.length_ns * self.count as i64 / 2
    }
}

/// The messages from one node to another.
#[derive(Clone, Default)]
pub struct Edge {
    /// When one was sent, and how much later it had arrived by the two clocks. Only the lower
    /// convex hull is kept: clocks that drift evenly and suit those points suit all.
    pub points: Vec<(i64, i64)>,
    pub messages: u64,
    /// How many of them were waited for, and for how long in all.
    pub awaited: u64,
    pub blocked_ns: f64,
}

impl Edge {
    fn trim(&mut self) {
        self.points.sort_unstable();
        self.points.dedup_by_key(|point| point.0);
        let mut kept = 0;
        for index in 0..self.points.len() {
            let next = self.points[index];
            let slope =
                |to: (i64, i64), from: (i64, i64)| (to.1 - from.1) as f64 / (to.0 - from.0) as f64;
            while let [.., before, last] = self.points[..kept]
                && slope(last, before) >= slope(next, last)
            {
                kept -= 1;
            }
            self.points[kept] = next;
            kept += 1;
        }
        self.points.truncate(kept);
        if kept > MAX_POINTS / 2 {
            let mut index = 0;
            self.points.retain(|_| {
                index += 1;
                index % 2 == 1 || index == kept
            });
        }
    }
}

/// By sending and receiving node.
pub type Edges = BTreeMap<(usize, usize), Edge>;

pub struct Bounds {
    pub stretches: Stretches,
    pub by_stretch: Vec<Edges>,
}

/// One end of a message, or a member of a collective.
#[derive(Clone, Copy)]
struct End {
    node: usize,
    begin_ns: i64,
    /// Unknown for a send, and for a collective that does not block.
    end_ns: Option<i64>,
    blocked_ns: i64,
    is_root: bool,
}

struct Gatherer {
    stretches: Stretches,
    most_edges: usize,
    by_stretch: Vec<FxHashMap<(usize, usize), Edge>>,
}

impl Gatherer {
    /// `to` cannot have ended before `from` began. `is_cause` if it waited for nothing else.
    fn add(&mut self, from: End, to: End, is_cause: bool) {
        let Some(end_ns) = to.end_ns.filter(|_| from.node != to.node) else {
            return;
        };
        let stretch = (from.begin_ns - self.stretches.from_ns) / self.stretches.length_ns;
        let edges = &mut self.by_stretch[(stretch.max(0) as usize).min(self.stretches.count - 1)];
        if edges.len() >= self.most_edges && !edges.contains_key(&(from.node, to.node)) {
            return;
        }
        let edge = edges.entry((from.node, to.node)).or_default();
        edge.points.push((from.begin_ns, end_ns - from.begin_ns));
        edge.messages += 1;
        if is_cause && to.blocked_ns >= BLOCKED_NS {
            edge.awaited += 1;
            edge.blocked_ns += to.blocked_ns as f64;
        }
        if edge.points.len() >= MAX_POINTS {
            edge.trim();
        }
    }

    /// The members need not be all.
    fn add_meeting(&mut self, members: Vec<(Pattern, End)>, is_whole: bool) {
        let root = members.iter().map(|it| it.1).find(|end| end.is_root);
        let mut by_node: BTreeMap<usize, End> = BTreeMap::new();
        for (pattern, end) in members {
            match (pattern, root) {
                (Pattern::OneToAll, Some(root)) => self.add(root, end, true),
                (Pattern::AllToOne, Some(root)) => self.add(end, root, false),
                (Pattern::Barrier | Pattern::AllToAll, _) => {
                    let node = by_node.entry(end.node).or_insert(end);
                    node.begin_ns = node.begin_ns.max(end.begin_ns);
                    node.end_ns = node.end_ns.into_iter().chain(end.end_ns).min();
                    node.blocked_ns = node.blocked_ns.min(end.blocked_ns);
                }
                _ => {}
            }
        }
        // All leave at about the same time, so the one that stayed least came last.
        let stay_ns = |end: &&End| end.end_ns.map_or(i64::MAX, |ns| ns - end.begin_ns);
        let Some(&last) = by_node.values().min_by_key(stay_ns) else {
            return;
        };
        for &from in by_node.values() {
            let is_last = from.node == last.node;
            if is_last || by_node.len() <= MAX_ALL_PAIRS {
                (by_node.values()).for_each(|&to| self.add(from, to, is_last && is_whole));
            } else {
                self.add(from, last, false);
            }
        }
    }
}

impl Bounds {
    pub fn gather(
        strands: &[Strand],
        store: &Store,
        clocks: &[NodeClock],
        stretches: Stretches,
    ) -> Self {
        let mut gatherer = Gatherer {
            stretches,
            most_edges: (MAX_EDGES / stretches.count).max(4 * clocks.len()),
            by_stretch: vec![FxHashMap::default(); stretches.count],
        };
        let mut cursors: Vec<_> = strands.iter().map(|it| Cursor::new(it, store)).collect();
        let (mut channels, mut meetings) = (Channels::new(strands), Meetings::default());
        strands::in_turn(strands.len(), |index| {
            let (strand, call) = (&strands[index], &cursors[index].call);
            let clock = &clocks[strand.node];
            let (begin_ns, length_ns) =
                (clock.common_ns(call.begin_ns), call.end_ns - call.begin_ns);
            let end = |after_ns: Option<i64>, blocked_ns| End {
                node: strand.node,
                begin_ns,
                end_ns: after_ns.map(|ns| begin_ns + ns),
                blocked_ns,
                is_root: false,
            };
            for &item in &call.items {
                match item {
                    Item::Message { lane, receipt, .. } => {
                        let own = end(
                            (!lane.sends).then_some(receipt.ended_ns),
                            receipt.blocked_ns,
                        );
                        if let Met::Pair { own, other } = channels.meet(strand, lane, own) {
                            gatherer.add(own, other, true);
                            gatherer.add(other, own, true);
                        }
                    }
                    Item::Collective {
                        gathering: at,
                        request,
                        is_small,
                    } if !strand.is_ambiguous => {
                        let length_ns = (request == 0).then_some(length_ns);
                        let mut own = end(length_ns, length_ns.filter(|_| is_small).unwrap_or(0));
                        own.is_root = at.root == Some(strand.rank);
                        let join = |members: &mut Vec<_>| members.push((binding(at), own));
                        if let Some(members) = meetings.arrive(strand, at, join) {
                            gatherer.add_meeting(members, true);
                        }
                        meetings.make_room(|members| gatherer.add_meeting(members, false));
                    }
                    Item::Skipped(lane, count) => channels.skip(strand, lane, count),
                    Item::Lost => channels.lose(strand),
                    _ => {}
                }
            }
            let next_ns = cursors[index].advance().map(|ns| clock.common_ns(ns));
            if next_ns.is_none() {
                channels.retire(strand);
            }
            next_ns
        });
        (meetings.finish()).for_each(|members| gatherer.add_meeting(members, false));
        let trimmed = |(nodes, mut edge): (_, Edge)| {
            edge.trim();
            (nodes, edge)
        };
        let by_stretch = gatherer.by_stretch.into_iter();
        Self {
            stretches,
            by_stretch: by_stretch
                .map(|it| it.into_iter().map(trimmed).collect())
                .collect(),
        }
    }

    pub fn of_whole_run(&self) -> Edges {
        let mut whole = Edges::new();
        for (&nodes, edge) in self.by_stretch.iter().flatten() {
            let sum = whole.entry(nodes).or_default();
            sum.points.extend(&edge.points);
            sum.messages += edge.messages;
            sum.awaited += edge.awaited;
            sum.blocked_ns += edge.blocked_ns;
            sum.trim();
        }
        whole
    }
}

/// A member that moves no data to or from the root has none, and is bound by nothing.
fn binding(at: Gathering) -> Pattern {
    match at.pattern {
        Pattern::OneToAll | Pattern::AllToOne if at.root.is_none() => Pattern::Loose,
        pattern => pattern,
    }
}
