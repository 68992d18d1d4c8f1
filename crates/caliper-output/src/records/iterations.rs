//! A record for each stretch of a loop's iterations, as Caliper's `loop_monitor` makes them.

use std::io;

use ergscope_calql::{Database, Node, Row, Value};
use ergscope_formats::cali::Type;
use ergscope_model::timeline::{Power, Timeline};

use super::walk::{Happening, Visit, Walker};
use super::{Take, own};
use crate::recipe::{Loops, Recipe};
use crate::{Timelines, Totals};

pub const JOULES: &str = "node.energy.j";
/// How many of its slowest sensor's readings a stretch spans.
pub const READINGS: &str = "node.energy.readings";

/// The loop that one thread is followed through.
struct Stretch {
    target: Node,
    start_ns: u64,
    first: Option<f64>,
    iterations: u64,
}

impl Stretch {
    fn new(target: Node, start_ns: u64) -> Self {
        Self {
            target,
            start_ns,
            first: None,
            iterations: 0,
        }
    }

    fn is_full(&self, loops: &Loops, time_ns: u64) -> bool {
        let seconds = (time_ns - self.start_ns) as f64 / 1e9;
        loops.iterations.is_some_and(|it| self.iterations >= it)
            || loops.seconds.is_some_and(|it| seconds > it)
    }
}

/// Their paths are the loop alone. The first thread of a node in a loop has the node's joules.
pub fn make(
    recipe: &Recipe,
    totals: &Totals,
    timelines: &mut Timelines<'_>,
    database: &mut Database,
    take: &mut Take<'_>,
) -> io::Result<()> {
    let (loops, loop_key) = (&recipe.loops, database.nested("loop"));
    let [count, time] = ["loop.iterations", "time.duration.ns"].map(|it| database.count(it));
    let first = own(database, "loop.start_iteration", Type::Int);
    timelines(&mut |node| {
        let is_target = |visit: &Visit| {
            let name = &node.name(visit.name).text;
            visit.attribute == loop_key
                && (loops.targets.is_empty() || loops.targets.contains(name))
        };
        let (mut walker, mut metered) = (Walker::new(node, &recipe.filter, totals), Vec::new());
        (0..node.lanes.len()).try_for_each(|lane| {
            let (rank, mut current) = (walker.rank(lane), None::<Stretch>);
            walker.walk(lane, database, &mut |database, time_ns, _, happening| {
                let (visit, is_last) = match (happening, &mut current) {
                    (Happening::Begin(visit), None) if is_target(&visit) => {
                        current = Some(Stretch::new(visit.path, time_ns));
                        return Ok(());
                    }
                    (Happening::IterationEnds(visit), Some(stretch))
                        if visit.path == stretch.target =>
                    {
                        stretch.first = stretch.first.or(visit.iteration.map(|it| it.0));
                        stretch.iterations += 1;
                        match stretch.is_full(loops, time_ns) {
                            true => (visit, false),
                            false => return Ok(()),
                        }
                    }
                    (Happening::End(visit), Some(stretch)) if visit.path == stretch.target => {
                        (visit, true)
                    }
                    _ => return Ok(()),
                };
                let next = (!is_last).then(|| Stretch::new(visit.path, time_ns));
                let done = std::mem::replace(&mut current, next);
                let Some(done) = done.filter(|it| it.iterations > 0 || it.start_ns < time_ns)
                else {
                    return Ok(());
                };
                let name = node.name(visit.name).text.as_str();
                let mut row = Row::at(database.child(Node::NONE, loop_key, name.into())?);
                row.push(count, done.iterations);
                row.push(time, time_ns - done.start_ns);
                (row.values).extend(done.first.map(|it| (first, Value::Whole(it as i128))));
                if metered.iter().all(|it: &(_, _)| it.0 != visit.name) {
                    metered.push((visit.name, lane));
                }
                if metered.contains(&(visit.name, lane)) {
                    let (joules, readings) = drawn(node, done.start_ns, time_ns);
                    row.push(database.amount(JOULES, "J"), joules);
                    row.push(database.amount(READINGS, "count"), readings);
                }
                take(database, rank, &mut row)
            })
        })
    })
}

/// The joules of the counted domains, or NaN, and the fewest readings of any of them.
fn drawn(node: &Timeline, from_ns: u64, to_ns: u64) -> (f64, f64) {
    let counted = node.domains.iter().filter(|it| it.counted);
    let each = counted.map(|power| drawn_by(power, from_ns, to_ns));
    let all = each.reduce(|a, b| (a.0 + b.0, a.1.min(b.1)));
    all.unwrap_or((f64::NAN, 0.0))
}

fn drawn_by(power: &Power, from_ns: u64, to_ns: u64) -> (f64, f64) {
    /// A sensor's last reading comes a little before the end.
    const KNOWN_ENOUGH: f64 = 0.95;
    let first = power.intervals.partition_point(|it| it.to_ns <= from_ns);
    let (mut joules, mut readings, mut known_ns) = (0.0, 0.0, 0);
    for interval in power.intervals[first..]
        .iter()
        .take_while(|it| it.from_ns < to_ns)
    {
        let shared_ns = interval.to_ns.min(to_ns) - interval.from_ns.max(from_ns);
        let share = shared_ns as f64 / (interval.to_ns - interval.from_ns) as f64;
        (joules, readings, known_ns) = (
            joules + share * interval.joules,
            readings + share,
            known_ns + shared_ns,
        );
    }
    match known_ns as f64 >= KNOWN_ENOUGH * (to_ns - from_ns) as f64 {
        true => (joules, readings),
        false => (f64::NAN, readings),
    }
}
