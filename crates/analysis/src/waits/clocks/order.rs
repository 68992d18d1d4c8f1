//! Makes the clocks keep to every bound, and finds how much room the bounds leave.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::NodeClock;
use super::bounds::{Bounds, Edge, Edges};
use crate::energy::Sets;

const MAX_ROUNDS: usize = 200;
/// Going beyond a bound, and not just to it, ends in far fewer rounds.
const OVERSHOOT: f64 = 1.5;
/// More than rounding.
const MARGIN_NS: f64 = 2.0;

/// How long a message took on the common clock.
fn delay_ns(from: &NodeClock, to: &NodeClock, (time_ns, delay_ns): (i64, i64)) -> f64 {
    let moved_ns =
        to.added_ns(to.between(time_ns + delay_ns)) - from.added_ns(from.between(time_ns));
    delay_ns as f64 + moved_ns
}

/// Moves the two clocks of each message that arrives too early. False if some still do.
pub fn enforce(nodes: &mut [NodeClock], bounds: &Bounds) -> bool {
    let is_in_order = (0..MAX_ROUNDS).any(|_| {
        let mut is_in_order = true;
        for (&(from, to), edge) in bounds.by_stretch.iter().flatten() {
            for &point in &edge.points {
                let lack_ns = MARGIN_NS - delay_ns(&nodes[from], &nodes[to], point);
                if lack_ns > 0.0 {
                    let step_ns = OVERSHOOT * (lack_ns + MARGIN_NS) / 2.0;
                    nudge(&mut nodes[from], point.0, -step_ns);
                    nudge(&mut nodes[to], point.0 + point.1, step_ns);
                    is_in_order = false;
                }
            }
        }
        is_in_order
    });
    for node in nodes {
        for index in 1..node.knots.len() {
            // Time must not run backwards.
            let ((before_ns, before), knot) = (node.knots[index - 1], &mut node.knots[index]);
            knot.1 = knot.1.max(before - (knot.0 - before_ns) as f64 / 2.0);
        }
    }
    is_in_order
}

/// The least change of its knots that moves one time by so much.
fn nudge(clock: &mut NodeClock, time_ns: i64, step_ns: f64) {
    let (before, part) = clock.between(time_ns);
    let scale = step_ns / (part.powi(2) + (1.0 - part).powi(2));
    clock.knots[before].1 += scale * (1.0 - part);
    clock.knots[before + 1].1 += scale * part;
}

/// The furthest that a clock could move against the first of those that it talks to, in any
/// stretch. `None` if there is no limit.
pub fn leeway_ns(nodes: &[NodeClock], bounds: &Bounds) -> Option<f64> {
    let stretches = bounds.by_stretch.iter().filter(|edges| !edges.is_empty());
    let both_ways =
        stretches.flat_map(|edges| [true, false].map(|it| furthest_ns(nodes, edges, it)));
    both_ways
        .max()
        .filter(|&ns| ns < u64::MAX)
        .map(|ns| ns as f64)
}

/// The longest of the quickest ways from those first nodes, or else to them, as by Dijkstra.
fn furthest_ns(nodes: &[NodeClock], edges: &Edges, outwards: bool) -> u64 {
    let mut groups = Sets::new(nodes.len());
    let mut ways = vec![Vec::new(); nodes.len()];
    for (&(from, to), Edge { points, .. }) in edges {
        let delays = points
            .iter()
            .map(|&it| delay_ns(&nodes[from], &nodes[to], it));
        let quickest_ns = delays.fold(f64::INFINITY, f64::min).abs() as u64;
        let (from, to) = if outwards { (from, to) } else { (to, from) };
        ways[from].push((to, quickest_ns));
        groups.join(from, to);
    }
    let firsts = groups.among(0..nodes.len()).into_values();
    let mut frontier: BinaryHeap<_> = firsts.map(|group| Reverse((0, group[0]))).collect();
    let mut distances_ns = vec![u64::MAX; nodes.len()];
    while let Some(Reverse((distance_ns, node))) = frontier.pop() {
        if distance_ns < distances_ns[node] {
            distances_ns[node] = distance_ns;
            let onwards = ways[node].iter();
            frontier.extend(onwards.map(|&(to, ns)| Reverse((distance_ns.saturating_add(ns), to))));
        }
    }
    distances_ns.into_iter().max().unwrap_or(0)
}
