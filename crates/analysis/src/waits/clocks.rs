//! Puts all nodes on one clock.
//!
//! Each starts from its wall clock. No message arrives before it is sent, which gives [`bounds`] on
//! how two clocks differ. From those, [`lines`] estimates each clock's offset and drift, stretch by
//! stretch, and [`order`] nudges the result until it keeps to every bound.

mod bounds;
mod lines;
mod order;

use std::ops::RangeInclusive;

use ergscope_model::Clock;
use serde::{Deserialize, Serialize};

use super::strands::Strand;
use crate::tape::Store;
use bounds::{Bounds, Stretches};
use lines::Line;

/// Drift is taken to be steady for this long, unless the messages show otherwise.
const STRETCH_NS: i64 = 10_000_000_000;
const SHORTEST_STRETCH_NS: i64 = 20_000_000;
const MAX_STRETCHES: usize = 512;
/// Of all nodes together.
const MAX_LINES: usize = 1 << 19;
/// Clocks that are further off are first moved as a whole, and the bounds are gathered again.
const FAR_OFF_NS: f64 = 1e6;
/// From 1933 to 2116. No difference of two such times overflows.
const COMMON_NS: RangeInclusive<i64> = -(1 << 60)..=1 << 62;

/// The clocks of the nodes that have a trace of MPI.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clocks {
    /// In the order in which they were read.
    pub nodes: Vec<NodeClock>,
    /// The most by which two wall clocks were found to differ.
    pub offset_s: f64,
    /// The most by which two clocks' rates were.
    pub drift_ppm: f64,
    /// How far any clock could be moved, where its messages are quickest, before one arrives too
    /// early. `None` on one node, and where messages went only one way.
    pub within_s: Option<f64>,
    /// The calls that still end before the call that they need begins.
    pub reversed: u64,
    /// By how much at worst.
    pub worst_reversal_s: f64,
}

/// Takes a node's boot clock to the clock that all nodes share: nanoseconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeClock {
    /// Whose it is.
    pub host: String,
    /// From the boot clock to the wall clock, and then on to the others' as a whole.
    wall_ns: i64,
    moved_ns: i64,
    /// Such times, each with what is added there; between them that changes evenly.
    knots: Vec<(i64, f64)>,
}

impl NodeClock {
    /// By its wall clock alone, whose steps are left out. `None` with fewer than two anchors.
    pub fn of_anchors(host: &str, clock: &Clock) -> Option<Self> {
        // Later times are damage, and would overflow.
        let signed = |ns: u64| ns.min(1 << 62) as i64;
        let anchors = clock.anchors().iter();
        let offset = |it: &ergscope_model::Anchor| signed(it.wall_ns) - signed(it.boot_ns);
        let mut offsets: Vec<_> = anchors.map(offset).collect();
        offsets.sort_unstable();
        (offsets.len() >= 2).then(|| Self {
            host: host.to_owned(),
            wall_ns: offsets[offsets.len() / 2].max(*COMMON_NS.start()),
            moved_ns: 0,
            knots: Vec::new(),
        })
    }

    /// Whether it is as [`NodeClock::of_anchors`] makes them.
    pub(crate) fn is_unaligned(&self) -> bool {
        COMMON_NS.contains(&self.wall_ns) && self.moved_ns == 0 && self.knots.is_empty()
    }

    /// The same node's clock among those that messages have set, or else this one.
    pub fn among<'a>(&'a self, aligned: &'a [Self]) -> &'a Self {
        let is_same = |it: &&Self| it.wall_ns == self.wall_ns && it.host == self.host;
        aligned.iter().find(is_same).unwrap_or(self)
    }

    /// It never falls as `boot_ns` rises.
    #[inline]
    pub fn common_ns(&self, boot_ns: i64) -> i64 {
        let within = |ns: i64| ns.clamp(*COMMON_NS.start(), *COMMON_NS.end());
        let time_ns = within(
            boot_ns
                .saturating_add(self.wall_ns)
                .saturating_add(self.moved_ns),
        );
        match self.knots.is_empty() {
            true => time_ns,
            false => {
                let added_ns = self.added_ns(self.between(time_ns)).round() as i64;
                within(time_ns.saturating_add(added_ns))
            }
        }
    }

    /// The knot before a time, and how far that lies towards the next. The ends are carried on.
    fn between(&self, time_ns: i64) -> (usize, f64) {
        let after = self.knots.partition_point(|knot| knot.0 <= time_ns);
        let before = after.clamp(1, self.knots.len() - 1) - 1;
        let (from_ns, to_ns) = (self.knots[before].0, self.knots[before + 1].0);
        (
            before,
            (time_ns - from_ns) as f64 / (to_ns - from_ns) as f64,
        )
    }

    fn added_ns(&self, (before, part): (usize, f64)) -> f64 {
        self.knots[before].1 * (1.0 - part) + self.knots[before + 1].1 * part
    }
}

pub fn align(strands: &[Strand], store: &Store, mut nodes: Vec<NodeClock>) -> Clocks {
    if nodes.len() < 2 {
        return Clocks {
            nodes,
            ..Clocks::default()
        };
    }
    let most = (MAX_LINES / nodes.len()).clamp(1, MAX_STRETCHES);
    let (mut stretch_ns, mut moves) = (STRETCH_NS, 0);
    loop {
        nodes.iter_mut().for_each(|node| node.knots.clear());
        let stretches = Stretches::over(strands, &nodes, stretch_ns, most);
        let bounds = Bounds::gather(strands, store, &nodes, stretches);
        let mut whole = vec![Line::level(stretches.middle_ns()); nodes.len()];
        lines::improve(&mut whole, &bounds.of_whole_run());
        if moves < 2 && whole.iter().any(|line| line.value_ns.abs() > FAR_OFF_NS) {
            for (node, line) in nodes.iter_mut().zip(whole) {
                node.moved_ns = node.moved_ns.saturating_add(line.value_ns as i64);
            }
            moves += 1;
            continue;
        }
        set_knots(&mut nodes, &whole, &bounds);
        let is_finest = stretches.count >= most || stretches.length_ns < 2 * SHORTEST_STRETCH_NS;
        if order::enforce(&mut nodes, &bounds) || is_finest {
            let moved = nodes.iter().zip(&whole);
            let leeway_ns = order::leeway_ns(&nodes, &bounds);
            let leeway_ns = leeway_ns.filter(|_| are_joined(strands, nodes.len(), &bounds));
            return Clocks {
                offset_s: spread(moved.map(|(node, line)| node.moved_ns as f64 + line.value_ns))
                    / 1e9,
                drift_ppm: spread(whole.iter().map(|line| line.slope)) * 1e6,
                within_s: leeway_ns.map(|ns| ns / 1e9),
                nodes,
                ..Clocks::default()
            };
        }
        stretch_ns = (stretches.length_ns / 8).max(SHORTEST_STRETCH_NS);
    }
}

/// Whether bounds lead from each node with ranks to every other.
fn are_joined(strands: &[Strand], nodes: usize, bounds: &Bounds) -> bool {
    let mut groups = crate::energy::Sets::new(nodes);
    for (&(from, to), _) in bounds.by_stretch.iter().flatten() {
        groups.join(from, to);
    }
    let mut roots = strands.iter().map(|strand| groups.root(strand.node));
    let first = roots.next();
    roots.all(|root| Some(root) == first)
}

fn set_knots(nodes: &mut [NodeClock], whole: &[Line], bounds: &Bounds) {
    let mut lines = whole.to_vec();
    let Stretches { length_ns, .. } = bounds.stretches;
    for (index, edges) in bounds.by_stretch.iter().enumerate() {
        let from_ns = bounds.stretches.from_ns + index as i64 * length_ns;
        // Without messages, a clock goes on from where it was at the rate of the whole run.
        for (line, whole) in lines.iter_mut().zip(whole) {
            let reached = Line {
                at_ns: from_ns,
                value_ns: line.at(from_ns),
                slope: whole.slope,
            };
            *line = reached.around(from_ns + length_ns / 2);
        }
        lines::improve(&mut lines, edges);
        for (node, line) in nodes.iter_mut().zip(&lines) {
            // Two stretches meet halfway between their lines.
            let start = line.at(from_ns);
            let before = node.knots.pop().map_or(start, |knot| knot.1);
            node.knots.push((from_ns, (before + start) / 2.0));
            node.knots
                .push((from_ns + length_ns, line.at(from_ns + length_ns)));
        }
    }
}

fn spread(values: impl Iterator<Item = f64> + Clone) -> f64 {
    values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
}
