//! Sorts the logs' series by the hardware that they watch.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::columns::{Part, is_plane};
use super::series::Series;
use super::subjects::Identity;
use super::vendors::is_nvidia_draw;

/// The series of one domain.
pub(super) struct Group {
    pub part: Part,
    pub identity: Identity,
    /// Whether it also covers the GPU with the next number.
    pub has_second_die: bool,
    /// The most trusted first.
    pub series: Vec<Series>,
}

type Key = (Part, Option<u32>, Option<String>);

fn key(series: &Series) -> Key {
    let Identity {
        number, address, ..
    } = &series.identity;
    let address = address.clone().filter(|_| number.is_none());
    (series.part, *number, address)
}

/// An MI250X reports both dies' power on the first, and 0 or N/A on the second.
fn second_dies(series: &[Series]) -> BTreeSet<u32> {
    let numbers = |test: fn(&Series) -> bool| -> BTreeSet<u32> {
        let is_of_die = |series: &&Series| {
            series.part == Part::Gpu && series.role.gives_joules() && !is_nvidia_draw(&series.title)
        };
        let dies = series.iter().filter(is_of_die).filter(|die| test(die));
        dies.filter_map(|die| die.identity.number).collect()
    };
    let live = numbers(Series::is_live);
    let is_second = |number: &&u32| *number % 2 == 1 && live.contains(&(*number - 1));
    let listed = numbers(|_| true);
    listed
        .difference(&live)
        .filter(is_second)
        .copied()
        .collect()
}

/// Beside a package, they would count twice or pass for it.
fn leave_planes_out(series: &mut Vec<Series>) {
    let is_package = |series: &&Series| {
        let is_measured = series.role.gives_joules() && series.span_ns.is_some();
        is_measured && series.part == Part::Cpu && !is_plane(&series.title)
    };
    // `cpu_soc_w` beside `cpu_core_w` is another part, and not the whole.
    let is_whole = |series: &Series| !series.title.has(&["soc", "io", "cache"]);
    if series.iter().filter(is_package).any(is_whole) {
        series
            .retain(|it| !it.role.gives_joules() || !is_plane(&it.title) || it.identity.is_of_row);
    }
}

/// Where columns that name no hardware belong.
fn home_of_unnamed(series: &[Series], are_kernels: bool) -> Key {
    let is_named = |series: &&Series| series.role.gives_joules() && series.part != Part::Unnamed;
    let named: BTreeSet<Key> = series.iter().filter(is_named).map(key).collect();
    let is_total = |series: &Series| series.part == Part::Unnamed && series.title.has(&["total"]);
    match Vec::from_iter(named).as_slice() {
        [] if are_kernels => (Part::Gpu, None, None),
        [only @ (_, None, _)] if !series.iter().any(is_total) => only.clone(),
        named if named.contains(&(Part::Node, None, None)) => (Part::Node, None, None),
        _ => (Part::Unnamed, None, None),
    }
}

/// In the order of [`Part`], and in each part by number. `are_kernels` says that the logs go
/// with a table of kernels.
pub(super) fn of(mut series: Vec<Series>, are_kernels: bool) -> Vec<Group> {
    leave_planes_out(&mut series);
    let second_dies = second_dies(&series);
    let unnamed = home_of_unnamed(&series, are_kernels);
    let mut groups: BTreeMap<Key, Vec<Series>> = BTreeMap::new();
    for series in series.into_iter().filter(|series| series.span_ns.is_some()) {
        let key = match key(&series) {
            (Part::Unnamed, ..) => unnamed.clone(),
            (Part::Gpu, Some(number), _) if second_dies.contains(&number) => continue,
            key => key,
        };
        add_or_continue(groups.entry(key).or_default(), series);
    }
    groups.retain(|_, group| group.iter().any(|series| series.role.gives_joules()));
    let group = |((part, number, _), mut series): (Key, Vec<Series>)| {
        // Of two sensors of one kind, the one that changes more often resolves more.
        series.sort_by_key(|series| (series.role, Reverse(series.changes)));
        let mut identities = series.iter().map(|series| &series.identity);
        let told = identities.find(|it| it.address.is_some() || it.product.is_some());
        let is_paired = |first: u32| part == Part::Gpu && second_dies.contains(&(first + 1));
        Group {
            part,
            identity: Identity {
                number,
                ..told.unwrap_or(&series[0].identity).clone()
            },
            has_second_die: number.is_some_and(is_paired),
            series,
        }
    };
    groups.into_iter().map(group).collect()
}

/// The same column in files that follow each other in time is one series.
fn add_or_continue(group: &mut Vec<Series>, series: Series) {
    let continued = group.iter_mut().find(|other| {
        let spans = other.span_ns.as_ref().zip(series.span_ns.as_ref());
        other.title.words == series.title.words
            && spans.is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start)
    });
    match continued {
        Some(other) => other.extend(series),
        None => group.push(series),
    }
}
