//! The shortest, mean and longest visit of each path, and iteration of each loop.

use std::io;

use ergscope_calql::{Database, Node, Row};
use ergscope_model::Tally;
use rustc_hash::FxHashMap;

use super::walk::{Happening, Walker};
use crate::recipe::Recipe;
use crate::{Timelines, Totals};

pub const VISIT_NS: &str = "time.inclusive.duration.ns";

/// In nanoseconds, by rank and path.
#[derive(Default)]
pub struct Visits {
    visits: FxHashMap<(u32, Node), Tally>,
    iterations: FxHashMap<(u32, Node), Tally>,
    /// The most in one visit.
    most_iterations: FxHashMap<(u32, Node), u64>,
}

/// Empty unless the recipe asks for them.
pub fn of(
    recipe: &Recipe,
    totals: &Totals,
    timelines: &mut Timelines<'_>,
    database: &mut Database,
) -> io::Result<Visits> {
    let mut all = Visits::default();
    if !recipe.times_visits {
        return Ok(all);
    }
    let add = |tallies: &mut FxHashMap<_, Tally>, place, ns: u64| {
        let one = Tally::of(ns as f64);
        tallies
            .entry(place)
            .and_modify(|it| it.merge(one))
            .or_insert(one);
    };
    timelines(&mut |node| {
        let mut walker = Walker::new(node, &recipe.filter, totals);
        (0..node.lanes.len()).try_for_each(|lane| {
            let (rank, mut counts) = (walker.rank(lane), FxHashMap::<Node, u64>::default());
            walker.walk(lane, database, &mut |_, time_ns, _, happening| {
                match happening {
                    Happening::End(visit) => {
                        add(
                            &mut all.visits,
                            (rank, visit.path),
                            time_ns - visit.start_ns,
                        );
                        if let Some(count) = counts.remove(&visit.path) {
                            let most = all.most_iterations.entry((rank, visit.path)).or_default();
                            *most = count.max(*most);
                        }
                    }
                    Happening::IterationEnds(visit) => {
                        let start_ns = visit.iteration.map_or(time_ns, |it| it.1);
                        add(&mut all.iterations, (rank, visit.path), time_ns - start_ns);
                        *counts.entry(visit.path).or_default() += 1;
                    }
                    _ => {}
                }
                Ok(())
            })
        })
    })?;
    Ok(all)
}

impl Visits {
    /// Under the names that the operations `min`, `avg` and `max` carry on from.
    pub fn add_to(&self, row: &mut Row, rank: u32, database: &mut Database) {
        let place = (rank, row.path);
        if let Some(tally) = self.visits.get(&place) {
            for (prefix, value) in parts(tally) {
                row.push(
                    database.count(&format!("{prefix}#{VISIT_NS}")),
                    value as u64,
                );
            }
            row.push(
                database.count(&format!("avg.count#{VISIT_NS}")),
                tally.count,
            );
        }
        if let Some((tally, &most)) = self
            .iterations
            .get(&place)
            .zip(self.most_iterations.get(&place))
        {
            for (prefix, ns) in parts(tally) {
                row.push(
                    database.amount(&format!("{prefix}#iter.duration"), "sec"),
                    ns / 1e9,
                );
            }
            row.push(database.count("avg.count#iter.duration"), tally.count);
            row.push(database.count("max#iter.count"), most);
        }
    }
}

fn parts(tally: &Tally) -> [(&'static str, f64); 3] {
    [
        ("min", tally.min),
        ("max", tally.max),
        ("avg.sum", tally.sum),
    ]
}
