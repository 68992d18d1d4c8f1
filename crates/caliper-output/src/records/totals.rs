//! A record for each rank and shown path, as Caliper's `aggregate` service makes them.

use std::io;

use ergscope_calql::{Database, Node, Row};
use ergscope_formats::cali::Type;
use ergscope_model::summary::RankTotals;
use rustc_hash::FxHashMap;

use super::visits::{VISIT_NS, Visits};
use super::{Take, attribute, nanoseconds, own};
use crate::Totals;
use crate::filter::Verdict;
use crate::recipe::{Recipe, Shape};

/// Which record a path of the run adds to.
#[derive(Clone, Copy)]
struct Place {
    path: Node,
    /// Those of GPU work that has records of its own.
    work: Option<Node>,
    /// If not, only its own time and joules go there.
    is_shown: bool,
}

#[derive(Default)]
struct Sums {
    first_seen: Option<u32>,
    visits: u64,
    /// Of the shown regions directly inside it.
    inner_visits: u64,
    own_s: f64,
    all_s: f64,
    own_j: Option<f64>,
    all_j: Option<f64>,
}

pub fn make(
    recipe: &Recipe,
    totals: &Totals,
    visits: &Visits,
    database: &mut Database,
    take: &mut Take<'_>,
) -> io::Result<()> {
    let places = places(recipe, totals, database)?;
    let mut labels = Node::NONE;
    if let Some(channel) = recipe.channel {
        let key = database.label("spot.channel");
        labels = database.child(labels, key, channel.into())?;
    }
    let [count, ends, time] =
        ["count", "sum#region.count", "sum#time.duration.ns"].map(|it| database.count(it));
    let slot = own(database, "aggregate.slot", Type::Uint);
    for rank in &totals.summary.by_rank {
        let mut shown_s = 0.0;
        for ((path, work), sums) in sums_of(rank, &places, totals, database) {
            let mut row = Row {
                labels: work.unwrap_or(labels),
                ..Row::at(path)
            };
            if let Some(names) = work.and(recipe.gpu).map(|vendor| vendor.names()) {
                row.push(database.count(names.count), sums.visits);
                row.push(database.count(names.summed_ns), nanoseconds(sums.own_s));
                row.labels = database.join(labels, row.labels)?;
            } else if path == Node::NONE {
                continue;
            } else {
                shown_s += sums.own_s;
                // Caliper counts a snapshot at each end, and at each begin inside.
                row.push(count, sums.visits.saturating_add(sums.inner_visits));
                row.push(ends, sums.visits);
                row.push(time, nanoseconds(sums.own_s));
                if recipe.sums_visits {
                    row.push(
                        database.count(&format!("sum#{VISIT_NS}")),
                        nanoseconds(sums.all_s),
                    );
                }
                visits.add_to(&mut row, rank.rank, database);
            }
            (row.values).extend(sums.first_seen.map(|it| (slot, u64::from(it).into())));
            for (name, joules) in [
                ("sum#energy.j", sums.own_j),
                ("inclusive#sum#energy.j", sums.all_j),
            ] {
                (row.values).extend(joules.map(|it| (database.amount(name, "J"), it.into())));
            }
            take(database, rank.rank, &mut row)?;
        }
        if recipe.shape == Shape::WithRest {
            let mut row = Row::default();
            row.push(time, nanoseconds(totals.measured_s - shown_s));
            take(database, rank.rank, &mut row)?;
        }
    }
    Ok(())
}

/// By path of the run; `None` for a range.
fn places(
    recipe: &Recipe,
    totals: &Totals,
    database: &mut Database,
) -> io::Result<Vec<Option<Place>>> {
    let (tree, filter) = (&totals.summary.tree, &recipe.filter);
    let (mut verdicts, mut is_in_branch) = (Vec::new(), Vec::new());
    for path in tree {
        let (kind, name) = (path.name.kind, &path.name.text);
        let is_in = path.parent.is_some_and(|it| is_in_branch[it]) || filter.starts_branch(name);
        is_in_branch.push(is_in);
        verdicts.push(
            filter
                .verdict(kind, attribute(totals, kind, name), name)
                .within(is_in),
        );
    }
    let mut holds_shown = vec![false; tree.len()];
    for (index, path) in tree.iter().enumerate().rev() {
        holds_shown[index] |= verdicts[index] == Verdict::Shown;
        if let Some(parent) = path.parent {
            holds_shown[parent] |= holds_shown[index];
        }
    }
    let mut places = Vec::<Option<Place>>::new();
    for (index, path) in tree.iter().enumerate() {
        let (kind, name) = (path.name.kind, &path.name.text);
        let outer = path
            .parent
            .and_then(|it| places[it])
            .map_or(Node::NONE, |it| it.path);
        let mut place = Place {
            path: outer,
            work: None,
            is_shown: holds_shown[index] && verdicts[index] != Verdict::Hidden,
        };
        if place.is_shown {
            let key = database.nested(attribute(totals, kind, name));
            place.path = database.child(outer, key, name.as_str().into())?;
        } else if let Some(vendor) = recipe.gpu {
            place.work = vendor.labels(&path.name, database)?;
        }
        let is_last = tree.get(index + 1).is_none_or(|next| next.depth == 0);
        let is_range = path.depth == 0 && is_last && totals.ranges.contains(name);
        places.push((!is_range).then_some(place));
    }
    Ok(places)
}

/// In the order of their first visits.
fn sums_of(
    rank: &RankTotals,
    places: &[Option<Place>],
    totals: &Totals,
    database: &Database,
) -> Vec<((Node, Option<Node>), Sums)> {
    let sum = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
    let mut all = FxHashMap::<_, Sums>::default();
    for &(index, ref figures) in &rank.paths {
        let Some(place) = places[index] else { continue };
        let (visits, first_seen) = (figures.visits.unwrap_or(0), totals.first_seen[index]);
        let sums = all.entry((place.path, place.work)).or_default();
        sums.own_j = sum(sums.own_j, figures.exclusive_energy_j);
        if place.work.is_some() || !totals.summary.tree[index].name.kind.runs_on_device() {
            sums.own_s += figures.exclusive_s;
        }
        if place.is_shown || place.work.is_some() {
            sums.visits = sums.visits.saturating_add(visits);
            sums.first_seen = Some(sums.first_seen.unwrap_or(first_seen).min(first_seen));
        }
        if place.is_shown {
            sums.all_s += figures.inclusive_s;
            sums.all_j = sum(sums.all_j, figures.energy_j);
            let outer = all.entry((database.parent(place.path), None)).or_default();
            outer.inner_visits = outer.inner_visits.saturating_add(visits);
        }
    }
    let mut all = Vec::from_iter(all);
    all.sort_unstable_by_key(|(place, sums)| (sums.first_seen, *place));
    all
}
