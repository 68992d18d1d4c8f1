//! Reads a node's bulk data as cells: a call path's time in a span of the boot clock.
//!
//! Traces are folded first, so what follows cannot tell one mode from the other.

use std::hash::BuildHasher;
use std::ops::Range;

use ergscope_model::mpi::{Traffic, Volume};
use ergscope_model::{
    Activities, Cell, Cursor, Detail, Details, DeviceProfile, Event, Fold, Gate, Kind, NameId,
    PathId, Paths, Profile, Reading, Schedule, Sink, Slice, Stint, Thread, ThreadProfile,
    size_class,
};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Selection;
use crate::energy::Owner;
use crate::facts::NodeFacts;
use crate::holds::Holds;
use crate::totals::Totals;

/// Folded records are passed on once there are this many.
const BATCH_RECORDS: usize = 32 << 10;

/// A [`Cell`] with its place.
pub struct Placed<'a> {
    /// What is not selected still takes its share of a sensor.
    pub owner: Owner,
    pub kind: Kind,
    /// In the totals. A kernel's repeats have the kernel's.
    pub name: NameId,
    /// What may make one name draw differently: GPU work's size class, a region's call path.
    pub variant: u32,
    pub rank: u32,
    pub process: u32,
    /// The GPU, or `None` for a thread.
    pub device: Option<&'a str>,
    pub thread: Option<Thread>,
    pub span_ns: Range<u64>,
    pub busy_ns: f64,
    /// Whether or not they are selected.
    pub visits: u64,
    /// `None` if they fall before the selected time.
    pub counts: Option<&'a Cell>,
}

/// What a batch's call path stands for.
#[derive(Clone, Copy)]
struct Place {
    /// In the totals, if it is selected. Added work has that of the path around it.
    path: Option<PathId>,
    is_added: bool,
    kind: Kind,
    name: NameId,
    /// The same for equal paths of any batch.
    hash: u32,
}

/// Where a slice ran.
#[derive(Clone, Copy)]
struct Lane<'a> {
    /// `None` if it is not selected.
    rank: Option<u32>,
    process: u32,
    device: Option<&'a str>,
    thread: Option<Thread>,
}

pub trait Visitor {
    /// If not, a stored profile may give each thread's time in a path as one cell.
    fn needs_slices(&self) -> bool {
        true
    }
    fn cell(&mut self, cell: &Placed<'_>, totals: &mut Totals);
    /// In place of `cell`, for a [`Kind::Range`].
    fn range(&mut self, _: &Placed<'_>, _: &mut Totals) {}
    /// Follows the cells of a selected rank's stint, which may start outside the selected time.
    fn stint(&mut self, _: &ThreadProfile, _starts_inside: bool, _: &Paths, _: &mut Totals) {}
    /// Precedes the cells of any rank's GPU work.
    fn device(&mut self, _: &DeviceProfile, _: &mut Totals) {}
    /// `selected` is its path in the totals, unless its time, rank or region is left out.
    fn detail(&mut self, _: &Detail, _selected: Option<PathId>, _: &mut Totals) {}
    /// A selected volume of `rank`, in the function with this name in the totals.
    fn volume(&mut self, _: &Volume, _rank: u32, _function: NameId, _: &mut Totals) {}
    fn readings(&mut self, _sensor: usize, _readings: &[Reading]) {}
}

pub struct Cells<'a, V> {
    facts: &'a NodeFacts,
    selection: &'a Selection,
    holds: &'a Holds,
    within_ns: Range<u64>,
    within_ticks: Range<u64>,
    fold: Fold,
    /// For each of the node's names: its kind, the totals' id, and whether it is the selected region.
    names: FxHashMap<NameId, (Kind, NameId, bool)>,
    totals: &'a mut Totals,
    visitor: V,
}

impl<'a, V: Visitor> Cells<'a, V> {
    pub fn new(
        facts: &'a NodeFacts,
        selection: &'a Selection,
        slice_ns: u64,
        holds: &'a Holds,
        totals: &'a mut Totals,
        visitor: V,
    ) -> Self {
        let within_ns = selection.within_ns(facts.start().time_ns);
        Self {
            facts,
            selection,
            holds,
            within_ticks: facts.ticks_of(&within_ns),
            within_ns,
            fold: Fold::new(slice_ns, facts.clock.ticks_in(slice_ns)),
            names: FxHashMap::default(),
            totals,
            visitor,
        }
    }

    pub fn finish(mut self) -> V {
        self.pass_folded(0);
        self.visitor
    }

    fn pass_folded(&mut self, at_least: usize) {
        if self.fold.size() >= at_least {
            let profile = self.fold.take();
            self.visit(&profile);
        }
    }

    /// By a batch's paths.
    fn place(&mut self, paths: &Paths) -> Vec<Place> {
        let region = self.selection.region.as_deref();
        let mut placed = vec![Place {
            path: region.is_none().then_some(PathId::ROOT),
            is_added: false,
            kind: Kind::User,
            name: NameId::default(),
            hash: 0,
        }];
        for (_, parent, name) in paths.iter() {
            let (kind, name, is_region) = *self.names.entry(name).or_insert_with(|| {
                let lost;
                let (kind, text) = match self.facts.name(name) {
                    Some(known) => known,
                    None => {
                        lost = format!("(lost name {})", name.0);
                        (Kind::User, &*lost)
                    }
                };
                let draws_as = if kind == Kind::Repeat {
                    Kind::Kernel
                } else {
                    kind
                };
                (
                    kind,
                    self.totals.intern(draws_as, text),
                    Some(text) == region,
                )
            });
            let parent = placed[parent.index()];
            let is_added = matches!(kind, Kind::Added | Kind::Repeat | Kind::Upkeep)
                || parent.is_added && !kind.runs_on_device();
            let outer = parent.path.or(is_region.then_some(PathId::ROOT));
            placed.push(Place {
                path: match is_added {
                    true => parent.path,
                    false => outer.map(|outer| self.totals.child(outer, name)),
                },
                is_added,
                kind,
                name,
                hash: FxBuildHasher.hash_one((parent.hash, name)) as u32,
            });
        }
        placed
    }

    /// The process's rank, if that is selected.
    fn rank(&self, process: u32) -> Option<u32> {
        let process = self.facts.processes.get(&process);
        let rank = process.and_then(|process| process.rank).unwrap_or(0);
        self.selection.has_process(process).then_some(rank)
    }

    fn visit(&mut self, profile: &Profile) {
        let (facts, paths) = (self.facts, self.place(&profile.paths));
        for stint in &profile.threads {
            let rank = self.rank(stint.thread.process);
            for slice in &stint.slices {
                let span_ns = facts.clock.boot_ns(slice.start)..facts.clock.boot_ns(slice.end);
                let lane = Lane {
                    rank,
                    process: stint.thread.process,
                    device: None,
                    thread: Some(stint.thread),
                };
                self.visit_slice(
                    slice,
                    span_ns,
                    facts.clock.ns_per_tick(slice.start),
                    lane,
                    &paths,
                );
            }
            if rank.is_some() {
                let starts_inside = self.within_ticks.contains(&stint.start_ticks);
                self.visitor
                    .stint(stint, starts_inside, &profile.paths, self.totals);
            }
        }
        for work in &profile.devices {
            let device = Some(facts.name(work.device).map_or("", |(_, text)| text));
            let lane = Lane {
                rank: self.rank(work.process),
                process: work.process,
                device,
                thread: None,
            };
            self.visitor.device(work, self.totals);
            for slice in &work.slices {
                self.visit_slice(slice, slice.start..slice.end, 1.0, lane, &paths);
            }
        }
    }

    /// A stored profile's slice may reach past the selected time, and is then cut in proportion.
    fn visit_slice(
        &mut self,
        slice: &Slice,
        whole_ns: Range<u64>,
        ns_per_unit: f64,
        lane: Lane<'_>,
        paths: &[Place],
    ) {
        // A trace was cut exactly, in ticks; the conversion back may differ by a nanosecond.
        const ROUNDING_NS: u64 = 2;
        let span_ns =
            whole_ns.start.max(self.within_ns.start)..whole_ns.end.min(self.within_ns.end);
        if span_ns.start > span_ns.end {
            return;
        }
        let length = |span: &Range<u64>| (span.end - span.start) as f64;
        let kept = if span_ns == whole_ns {
            1.0
        } else {
            length(&span_ns) / length(&whole_ns)
        };
        let starts_inside = span_ns.start - whole_ns.start <= ROUNDING_NS;
        let held = lane
            .thread
            .map_or(0.0, |thread| self.holds.beside(thread, &span_ns));
        for cell in &slice.cells {
            let (place, busy_ns) = (
                paths[cell.path.index()],
                cell.busy as f64 * ns_per_unit * kept,
            );
            let mut placed = Placed {
                owner: match lane.rank.and(place.path) {
                    _ if place.is_added => Owner::Added,
                    Some(path) => Owner::Path(path),
                    None => Owner::Other,
                },
                kind: place.kind,
                name: place.name,
                variant: match lane.device {
                    Some(_) => size_class(cell.busy / cell.visits.max(1)),
                    None => place.hash,
                },
                rank: lane.rank.unwrap_or(0),
                process: lane.process,
                device: lane.device,
                thread: lane.thread,
                span_ns: span_ns.clone(),
                busy_ns: busy_ns * (1.0 - held),
                visits: cell.visits,
                counts: starts_inside.then_some(cell),
            };
            if place.kind == Kind::Range {
                self.visitor.range(&placed, self.totals);
                continue;
            }
            self.visitor.cell(&placed, self.totals);
            if held > 0.0 {
                (placed.owner, placed.busy_ns) = (Owner::Added, busy_ns * held);
                (placed.visits, placed.counts) = (0, None);
                self.visitor.cell(&placed, self.totals);
            }
        }
    }
}

impl<V: Visitor> Sink for Cells<'_, V> {
    fn needs_slices(&self) -> bool {
        self.visitor.needs_slices() || self.within_ns != (0..u64::MAX)
    }

    fn stint(&mut self, stint: Stint, events: impl Iterator<Item = (u64, Event)>) {
        if stint.start_ticks >= self.within_ticks.end || stint.end_ticks < self.within_ticks.start {
            return;
        }
        let cursor = Cursor {
            thread: stint.thread,
            ticks: stint.start_ticks,
            open: stint.open,
        };
        let schedule = Schedule {
            within: self.within_ticks.clone(),
            switches: &[],
            thread_switches: &[],
        };
        let mut gate = Gate::open(cursor, schedule, &mut self.fold);
        for (ticks, event) in events {
            gate.event(ticks, event);
        }
        gate.advance(stint.end_ticks);
        gate.close(stint.last);
        self.pass_folded(BATCH_RECORDS);
    }

    fn activities(&mut self, mut activities: Activities) {
        let schedule = Schedule {
            within: self.within_ns.clone(),
            switches: &[],
            thread_switches: &[],
        };
        activities.list.retain_mut(|work| {
            let part = schedule.first_part(work.start_ns..work.end_ns);
            part.map(|part| (work.start_ns, work.end_ns) = (part.start, part.end))
                .is_some()
        });
        self.fold.activities(activities);
        self.pass_folded(BATCH_RECORDS);
    }

    fn profile(&mut self, profile: Profile) {
        // A thread's stints stay in order across the change from trace to totals.
        self.pass_folded(1);
        self.visit(&profile);
    }

    fn details(&mut self, details: Details) {
        let paths = self.place(&details.paths);
        for detail in &details.list {
            let is_selected =
                self.within_ns.contains(&detail.time_ns) && self.rank(detail.process).is_some();
            let is_region = || {
                let kernel = self.facts.name(detail.subject.kernel()?)?.1;
                (Some(kernel) == self.selection.region.as_deref()).then_some(PathId::ROOT)
            };
            let path = paths[detail.path.index()].path.or_else(is_region);
            let path = path.filter(|_| is_selected);
            self.visitor.detail(detail, path, self.totals);
        }
    }

    fn traffic(&mut self, traffic: Traffic) {
        let paths = self.place(&traffic.paths);
        for volume in &traffic.list {
            let place = paths[volume.route.path.index()];
            if place.kind == Kind::Mpi
                && place.path.is_some()
                && self.within_ns.contains(&volume.time_ns)
                && let Some(rank) = self.rank(volume.route.process)
            {
                self.visitor.volume(volume, rank, place.name, self.totals);
            }
        }
    }

    fn readings(&mut self, sensor: usize, readings: &[Reading]) {
        self.visitor.readings(sensor, readings);
    }
}
