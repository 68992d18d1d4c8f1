//! Turns a node's recording into a [`Timeline`].
//!
//! A recording comes in batches of all threads at once, and GPU work in no order. One pass sorts
//! it onto tapes, which go to a temporary file: [`threads`] writes each thread's, [`work`] each
//! stream's, and [`playback`] reads them back with launches and MPI's exchanges in their calls.
//! A [`Follower`] takes the steps in the tapes' place.

mod follower;
mod playback;
mod power;
mod series;
mod sorter;
mod threads;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ergscope_model::timeline::{Lane, Name, Process, Series, Timeline};
use ergscope_model::{
    Activities, Event, Kind, NameId, Paths, Profile, Reading, Sensor, Sink, Source, Stint,
};

pub use follower::{Followed, Follower, Nobody};
pub use sorter::Sorter;

use crate::facts::NodeFacts;
use crate::tape::{Store, Tape};
use crate::waits::NodeClock;
use crate::{Selection, node, windows};

/// Gives the series, as yet empty, that are wanted of a sensor with these names in PAPI.
pub type WantedSeries<'a> = &'a dyn Fn(&Sensor, &[String]) -> Vec<Series>;

/// What a timeline shows otherwise than a report does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shortfall {
    /// Whether any thread or GPU has events.
    pub has_events: bool,
    /// Whether some of the run is there as totals only.
    pub has_totals: bool,
    /// Regions that open without being entered, as after a pause.
    pub reopened: u64,
    /// Visits of throttled functions that have no events of their own.
    pub untimed: u64,
}

/// What all parts of the pass go by.
struct Frame<'a> {
    facts: &'a NodeFacts,
    selection: &'a Selection,
    clock: Option<&'a NodeClock>,
    within_ns: Range<u64>,
    /// Ids from here on have no name, and are all given this one.
    lost: NameId,
    /// By name; empty unless a region is selected.
    is_region: Vec<bool>,
}

impl Frame<'_> {
    #[inline]
    fn common_ns(&self, boot_ns: u64) -> u64 {
        // Later times are damage, and would overflow.
        let boot_ns = boot_ns.min(1 << 62);
        let common = |clock: &NodeClock| clock.common_ns(boot_ns as i64).max(0) as u64;
        self.clock.map_or(boot_ns, common)
    }

    #[inline]
    fn of_ticks(&self, ticks: u64) -> u64 {
        self.common_ns(self.facts.clock.boot_ns(ticks))
    }

    #[inline]
    fn name(&self, id: NameId) -> NameId {
        id.min(self.lost)
    }

    fn has_process(&self, process: u32) -> bool {
        let process = self.facts.processes.get(&process);
        self.selection.has_process(process)
    }

    /// Whether a region of this name is selected wherever it lies.
    #[inline]
    fn selects(&self, name: NameId) -> bool {
        let is_region = self.is_region.get(self.name(name).0 as usize);
        is_region.copied().unwrap_or(true)
    }

    /// By path.
    fn selected(&self, paths: &Paths) -> Vec<bool> {
        let mut selected = vec![self.selection.region.is_none()];
        for (_, parent, name) in paths.iter() {
            selected.push(selected[parent.index()] || self.selects(name));
        }
        selected
    }
}

/// A lane's tapes. A stream has only the first.
#[derive(Default)]
struct Tapes {
    /// That of its thread or stream.
    number: usize,
    steps: Tape,
    launches: Tape,
    exchanges: Tape,
}

/// Where steps go: to the follower if there is one, and else onto tapes.
struct Outlet<'a, F> {
    store: Store,
    follower: Option<&'a mut F>,
}

struct Pass<'a, F> {
    frame: &'a Frame<'a>,
    outlet: Outlet<'a, F>,
    threads: threads::Threads,
    work: work::Gathered,
    sensors: power::Sensors,
    shortfall: &'a mut Shortfall,
}

impl<F: Follower> Sink for Pass<'_, F> {
    fn needs_slices(&self) -> bool {
        false
    }

    fn stint(&mut self, stint: Stint, events: impl Iterator<Item = (u64, Event)>) {
        if self.frame.has_process(stint.thread.process) {
            let outlet = &mut self.outlet;
            (self.threads).stint(stint, events, self.frame, outlet, self.shortfall);
        }
    }

    fn activities(&mut self, activities: Activities) {
        self.shortfall.has_events |= !activities.list.is_empty();
        self.work.add(&activities, self.frame);
    }

    fn profile(&mut self, profile: Profile) {
        self.shortfall.has_totals |= profile.paths.count() > 1;
    }

    fn readings(&mut self, sensor: usize, readings: &[Reading]) {
        self.sensors.push(sensor, readings);
    }
}

/// `aligned` has the clocks that messages have set; any other node keeps its wall clock.
pub fn read<S: Source>(
    source: &mut S,
    facts: &NodeFacts,
    selection: &Selection,
    aligned: &[NodeClock],
    wanted: WantedSeries<'_>,
    shortfall: &mut Shortfall,
    mut follower: Option<&mut impl Follower>,
) -> Result<Followed, S::Error> {
    let names = names(facts);
    if let Some(follower) = &mut follower {
        follower.names(&names);
    }
    let own = NodeClock::of_anchors(&facts.host, &facts.clock);
    let clock = own.as_ref().map(|own| own.among(aligned));
    let is_region = |region: &String| Vec::from_iter(names.iter().map(|it| it.text == *region));
    let frame = &Frame {
        facts,
        selection,
        clock,
        within_ns: selection.within_ns(facts.start().time_ns),
        lost: NameId(names.len() as u32 - 1),
        is_region: selection.region.as_ref().map(is_region).unwrap_or_default(),
    };
    let mut pass = Pass {
        frame,
        outlet: Outlet {
            store: Store::default(),
            follower,
        },
        threads: threads::Threads::default(),
        work: work::Gathered::default(),
        sensors: power::Sensors::new(frame, wanted),
        shortfall,
    };
    // Without two anchors, ticks have no length.
    if clock.is_some() {
        source.replay(&mut pass)?;
    }
    let mut outlet = pass.outlet;
    if clock.is_some() && outlet.follower.is_none() {
        source.exchanges(&mut |batch| pass.threads.exchanges(&batch, frame, &mut outlet.store))?;
    }
    let mut span_ns = pass.sensors.span_ns(frame);
    let streams = (pass.work).place(&mut pass.threads, &mut span_ns, &mut outlet);
    let mut lanes = pass.threads.finish(&mut span_ns, &mut outlet);
    lanes.extend(streams.lanes);

    let (places, processes) = processes(frame, lanes.iter().map(|lane| lane.0));
    let lanes = lanes.into_iter().map(|(process, place, tapes)| {
        let process = places[&process];
        (Lane { process, place }, tapes)
    });
    let mut lanes: Vec<_> = lanes.collect();
    lanes.sort_by_key(|lane| lane.0);
    let (domains, gauges, series) = pass.sensors.finish(frame);
    let named = Some(facts.host.as_str()).filter(|host| !host.is_empty());
    let numbers = lanes.iter().map(|lane| lane.1.number).collect();
    let timeline = Timeline {
        index: 0,
        host: named.unwrap_or("node").to_owned(),
        span_ns,
        processes,
        lanes: lanes.iter().map(|lane| lane.0).collect(),
        domains,
        is_narrowed: frame.selection.region.is_some()
            || (facts.processes.iter())
                .any(|(&id, it)| it.rank.is_some() && !frame.has_process(id)),
        gauges,
        series,
        summary: None,
        steps: Box::new(playback::Playback {
            store: outlet.store,
            failure: streams.failure,
            lanes,
            kinds: names.iter().map(|name| name.kind).collect(),
            shapes: streams.shapes,
        }),
        names,
    };
    let (selected_ns, _) = node::selected_time(facts, selection);
    let measured_ns = windows::measured(facts, selected_ns.clone());
    // Where steps have widened the span, that is no pause.
    let common = |boot_ns| match boot_ns {
        _ if boot_ns == selected_ns.start => timeline.span_ns.start,
        _ if boot_ns == selected_ns.end => timeline.span_ns.end,
        _ => frame.common_ns(boot_ns),
    };
    let measured_ns = Vec::from_iter(
        measured_ns
            .iter()
            .map(|it| common(it.start)..common(it.end)),
    );
    Ok(Followed {
        timeline,
        numbers,
        start_ns: clock.map(|_| frame.common_ns(facts.start().time_ns)),
        measured_ns,
    })
}

/// With one more, for ids that have none.
fn names(facts: &NodeFacts) -> Vec<Name> {
    let name = |id| {
        let (kind, text) = facts
            .name(NameId(id))
            .unwrap_or((Kind::User, "(lost name)"));
        Name {
            kind,
            text: text.to_owned(),
            symbol: None,
        }
    };
    (0..=facts.name_ids()).map(name).collect()
}

/// Each process's place by its id, and the processes. A launcher has neither rank nor lane.
fn processes(
    frame: &Frame<'_>,
    with_lanes: impl Iterator<Item = u32>,
) -> (BTreeMap<u32, usize>, Vec<Process>) {
    let known = &frame.facts.processes;
    let with_lanes: BTreeSet<_> = with_lanes.collect();
    let rank = |id| known.get(&id).and_then(|it| it.rank);
    let mut shown: BTreeSet<_> = with_lanes.iter().map(|&id| (rank(id), id)).collect();
    let mut ranks: BTreeSet<_> = shown.iter().map(|&(rank, _)| rank).collect();
    for id in BTreeSet::from_iter(known.keys().copied()) {
        if rank(id).is_some() && frame.has_process(id) && ranks.insert(rank(id)) {
            shown.insert((rank(id), id));
        }
    }
    let process = |&(rank, id): &(Option<u32>, u32)| Process {
        pid: known.get(&id).map_or(0, |it| it.pid),
        name: known.get(&id).map_or("", |it| &it.name).to_owned(),
        rank,
    };
    let places = shown.iter().map(|&(_, id)| id).zip(0..);
    (places.collect(), shown.iter().map(process).collect())
}

fn widen(span_ns: &mut Range<u64>, more: Range<u64>) {
    *span_ns = span_ns.start.min(more.start)..span_ns.end.max(more.end);
}
