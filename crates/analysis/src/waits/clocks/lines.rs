//! Estimates each clock's offset and drift from the quickest messages.
//!
//! Messages both ways hem the difference of two clocks in. Where they leave much room, as when one
//! node is always the late one, the middle would be far off: the truth lies next to the messages
//! that were waited for, since those were picked up as they came.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::bounds::{Edge, Edges};

/// NTP slews a clock by 500 ppm at most.
const MAX_SLOPE: f64 = 1e-3;
/// With no more room than this, the middle is taken.
const NARROW_NS: f64 = 100_000.0;
/// What a message is taken to last where nothing shows it.
const LATENCY_NS: f64 = 5_000.0;
/// Clocks that cannot be off by more than this share of the usual wait are left alone.
const NEGLIGIBLE: f64 = 0.003;
/// Ranks an estimate that rests on the wall clocks behind all others.
const UNKNOWN_NS: f64 = 1e12;

/// What is added to a clock.
#[derive(Clone, Copy)]
pub struct Line {
    pub at_ns: i64,
    pub value_ns: f64,
    pub slope: f64,
}

impl Line {
    pub fn level(at_ns: i64) -> Self {
        Self {
            at_ns,
            value_ns: 0.0,
            slope: 0.0,
        }
    }

    pub fn at(&self, time_ns: i64) -> f64 {
        self.value_ns + self.slope * (time_ns - self.at_ns) as f64
    }

    pub fn around(self, at_ns: i64) -> Self {
        Self {
            at_ns,
            value_ns: self.at(at_ns),
            ..self
        }
    }
}

/// An edge under the lines so far.
#[derive(Default)]
struct Way {
    /// From the lines' own time, and how long the message then took.
    points: Vec<(f64, f64)>,
    is_mostly_awaited: bool,
    mean_blocked_ns: f64,
    blocked_ns: f64,
}

impl Way {
    fn new(edge: Option<&Edge>, from: Line, to: Line) -> Self {
        let point = |&(time_ns, delay_ns): &(i64, i64)| {
            let moved_ns = to.at(time_ns) - from.at(time_ns);
            ((time_ns - from.at_ns) as f64, delay_ns as f64 + moved_ns)
        };
        edge.map_or_else(Self::default, |edge| Self {
            points: edge.points.iter().map(point).collect(),
            is_mostly_awaited: 4 * edge.awaited >= edge.messages,
            mean_blocked_ns: edge.blocked_ns / edge.awaited.max(1) as f64,
            blocked_ns: edge.blocked_ns,
        })
    }

    /// How much the sender's clock can be put forward, if also sped up by `slope`.
    fn room_ns(&self, slope: f64) -> f64 {
        let rooms = self.points.iter().map(|(at, delay)| delay - slope * at);
        rooms.fold(f64::INFINITY, f64::min)
    }

    /// That of the hull halfway along, unless it makes no difference to speak of.
    fn slope(&self) -> f64 {
        let [(first_ns, _), .., (last_ns, _)] = self.points[..] else {
            return 0.0;
        };
        let after = self
            .points
            .partition_point(|it| it.0 < (first_ns + last_ns) / 2.0);
        let after = after.clamp(1, self.points.len() - 1);
        let (a, b) = (self.points[after - 1], self.points[after]);
        let slope = ((b.1 - a.1) / (b.0 - a.0)).clamp(-MAX_SLOPE, MAX_SLOPE);
        let matters = slope.abs() * (last_ns - first_ns) > LATENCY_NS;
        if matters { slope } else { 0.0 }
    }

    /// Whether its quickest messages were picked up as they came.
    fn is_prompt(&self, back: &Self) -> bool {
        // One call that was held up by chance says nothing of a message that had long lain there.
        let is_plausible = self.is_mostly_awaited || self.blocked_ns > self.room_ns(0.0);
        is_plausible && self.blocked_ns > 0.0 && 10.0 * self.blocked_ns >= back.blocked_ns
    }
}

/// What is to be added to one clock more than to another.
#[derive(Clone, Copy)]
struct Change {
    value_ns: f64,
    slope: f64,
    doubt_ns: f64,
}

/// For the clock that sends `out` and receives `back`.
fn change(out: &Way, back: &Way) -> Change {
    let width_ns = |slope: f64| out.room_ns(slope) + back.room_ns(-slope);
    // The width is concave in the slope.
    let (mut low, mut high) = (-MAX_SLOPE, MAX_SLOPE);
    while width_ns(0.0).is_finite() && high - low > 1e-10 {
        let third = (high - low) / 3.0;
        match width_ns(low + third) < width_ns(high - third) {
            true => low += third,
            false => high -= third,
        }
    }
    let widest = (low + high) / 2.0;
    let is_narrow = width_ns(widest) <= NARROW_NS;
    let prompt = [out.is_prompt(back), back.is_prompt(out)];
    let suits = |way: &Way, is_prompt: bool| match way.room_ns(0.0) {
        room_ns if is_prompt => (0.0..NEGLIGIBLE * way.mean_blocked_ns).contains(&room_ns),
        room_ns => room_ns >= 0.0,
    };
    // Over a slow or busy network, a change would only follow its noise.
    if !is_narrow && prompt != [false; 2] && suits(out, prompt[0]) && suits(back, prompt[1]) {
        return Change {
            value_ns: 0.0,
            slope: 0.0,
            doubt_ns: NARROW_NS,
        };
    }
    let mut slope = match prompt {
        _ if is_narrow && width_ns(widest) - width_ns(0.0) > LATENCY_NS / 5.0 => widest,
        _ if is_narrow => 0.0,
        [true, true] => (out.slope() - back.slope()) / 2.0,
        [true, false] => out.slope(),
        [false, true] => -back.slope(),
        [false, false] => 0.0,
    };
    if width_ns(slope) < 0.0 {
        // No further than is needed: the widest may rest on messages that lay waiting.
        let reach =
            (0..=10).map(|halvings| slope + (widest - slope) / f64::from(1 << (10 - halvings)));
        slope = reach
            .into_iter()
            .find(|&it| width_ns(it) >= 0.0)
            .unwrap_or(widest);
    }
    let (most_ns, least_ns) = (out.room_ns(slope), -back.room_ns(-slope));
    let half_ns = (most_ns - least_ns) / 2.0;
    let (value_ns, doubt_ns) = match prompt {
        _ if half_ns <= NARROW_NS / 2.0 => (least_ns + half_ns, half_ns.abs()),
        [true, true] => (least_ns + half_ns, half_ns),
        [true, false] => (most_ns - LATENCY_NS, NARROW_NS),
        [false, true] => (least_ns + LATENCY_NS, NARROW_NS),
        [false, false] => (
            0_f64.clamp(least_ns + LATENCY_NS, most_ns - LATENCY_NS),
            UNKNOWN_NS + half_ns.min(UNKNOWN_NS),
        ),
    };
    Change {
        value_ns,
        slope,
        doubt_ns,
    }
}

/// Corrects the nodes' lines, which are all around one time, along the best known pairs that join them.
pub fn improve(lines: &mut [Line], edges: &Edges) {
    let mut neighbours = vec![Vec::new(); lines.len()];
    for (&(a, b), edge) in edges {
        let back = edges.get(&(b, a));
        if a < b || back.is_none() {
            let out = Way::new(Some(edge), lines[a], lines[b]);
            let change = change(&out, &Way::new(back, lines[b], lines[a]));
            neighbours[a].push((b, change, -1.0));
            neighbours[b].push((a, change, 1.0));
        }
    }
    // By node: what is added to its value and its slope. The tree grows as by Prim's method.
    let mut added: Vec<Option<[f64; 2]>> = vec![None; lines.len()];
    let mut frontier = BinaryHeap::new();
    for root in 0..lines.len() {
        let mut next = added[root].is_none().then_some((root, [0.0; 2]));
        while let Some((node, more)) = next {
            added[node] = Some(more);
            let ways = neighbours[node].iter().enumerate();
            frontier.extend(ways.map(|(way, it)| Reverse((it.1.doubt_ns as u64, node, way))));
            next = std::iter::from_fn(|| frontier.pop()).find_map(|Reverse((_, from, way))| {
                let ((to, change, sign), [value_ns, slope]) = (neighbours[from][way], added[from]?);
                let more = [
                    value_ns + sign * change.value_ns,
                    slope + sign * change.slope,
                ];
                added[to].is_none().then_some((to, more))
            });
        }
    }
    for (line, [value_ns, slope]) in lines.iter_mut().zip(added.into_iter().flatten()) {
        line.value_ns += value_ns;
        line.slope += slope;
    }
}
