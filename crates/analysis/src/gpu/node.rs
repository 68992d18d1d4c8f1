//! Gathers one node's GPU work as it is first read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ergscope_model::{Detail, DeviceProfile, Kind, NameId, PathId, Subject, Thread};
use rustc_hash::FxHashSet;

use super::host::{Host, Idle};
use super::memory::Changes;
use super::occupancy::{Occupancy, counted_shares};
use super::sums::LONGEST_GAPS;
use crate::Selection;
use crate::cells::Placed;
use crate::energy::meter::Grid;
use crate::facts::{NodeFacts, add_to};
use crate::findings::{Pace, Stalls};
use crate::totals::Totals;

/// No node has more; each costs megabytes.
const MAX_TIMELINES: usize = 64;

pub struct Node<'a> {
    facts: &'a NodeFacts,
    grid: Grid,
    /// By device: when it was busy, with what, and the processes that gave it work.
    occupancy: BTreeMap<usize, (Occupancy, Pace, BTreeSet<u32>)>,
    /// The threads that called a GPU runtime.
    callers: FxHashSet<Thread>,
    /// By process and device.
    memory: BTreeMap<(u32, usize), Changes>,
}

impl<'a> Node<'a> {
    pub fn new(facts: &'a NodeFacts, grid: Grid) -> Self {
        Self {
            facts,
            grid,
            occupancy: BTreeMap::new(),
            callers: FxHashSet::default(),
            memory: BTreeMap::new(),
        }
    }

    fn text(&self, name: NameId) -> &'a str {
        self.facts.name(name).map_or("", |(_, text)| text)
    }

    /// A selected cell.
    pub fn cell(&mut self, cell: &Placed<'_>, path: PathId, totals: &mut Totals) {
        if cell.kind == Kind::GpuApi {
            self.callers.extend(cell.thread);
        }
        let Some(device) = cell.device else { return };
        let device = totals.gpu.device(device);
        if let Some((_, pace, _)) = self.occupancy.get_mut(&device) {
            pace.add(cell, &totals.names()[cell.name.0 as usize].text);
        }
        let work = &mut totals.gpu.own(path, device).work;
        work.busy_ns += cell.busy_ns;
        if let Some(counts) = cell.counts {
            add_to(&mut work.visits, counts.visits);
            add_to(&mut work.bytes, counts.bytes);
            add_to(&mut work.queued_ns, counts.queued_ns);
        }
    }

    pub fn busy(&mut self, work: &DeviceProfile, totals: &mut Totals) {
        if work.busy.is_empty()
            || self
                .facts
                .name(work.device)
                .is_none_or(|it| it.0 != Kind::Device)
        {
            return;
        }
        let device = totals.gpu.device(self.text(work.device));
        if self.occupancy.len() < MAX_TIMELINES || self.occupancy.contains_key(&device) {
            let new = || {
                (
                    Occupancy::new(self.grid),
                    Pace::new(self.grid),
                    BTreeSet::new(),
                )
            };
            let (occupancy, _, processes) = self.occupancy.entry(device).or_insert_with(new);
            work.busy.iter().for_each(|busy| occupancy.add(busy));
            processes.insert(work.process);
        }
    }

    pub fn detail(&mut self, detail: &Detail, selected: Option<PathId>, totals: &mut Totals) {
        let values = detail.values;
        match (&detail.subject, selected) {
            (&Subject::Launches { kernel, shape }, Some(_)) => {
                let kernel = totals.intern(Kind::Kernel, self.text(kernel));
                totals.gpu.add_shape(kernel, shape, values);
            }
            (Subject::Arguments { call, text }, Some(_)) => {
                let call = totals.intern(Kind::GpuApi, self.text(*call));
                totals.gpu.add_arguments(call, text, values.count);
            }
            (
                &(Subject::Allocated { device }
                | Subject::Freed { device }
                | Subject::InUse { device }),
                _,
            ) => {
                let device = totals.gpu.device(self.text(device));
                let changes = self.memory.entry((detail.process, device)).or_default();
                changes.add(detail, self.grid.step_ns);
            }
            _ => {}
        }
    }

    /// What a second reading needs, if there is any GPU. `held` is as `Holds::fractions` gives it.
    pub fn finish(
        self,
        selection: &Selection,
        windows: &'a [Range<u64>],
        held: &[f64],
        totals: &mut Totals,
    ) -> Option<Host<'a>> {
        if self.occupancy.is_empty() && self.memory.is_empty() {
            return None;
        }
        let counted = counted_shares(self.grid, windows, held);
        for device in &mut totals.gpu.devices {
            let mut domains = self.facts.domains.iter();
            let domain = domains.rfind(|domain| domain.devices.contains(&device.id));
            device.domain = device.domain.take().or(domain.map(|it| it.name.clone()));
        }
        // A device's own time is no region's.
        let is_whole = selection.region.is_none();
        let is_selected = |process: &u32| {
            let process = self.facts.processes.get(process);
            selection.has_process(process)
        };
        let mut idle = Vec::new();
        for (device, (occupancy, pace, mut processes)) in self.occupancy {
            processes.retain(is_selected);
            let timeline = occupancy.finish(&counted, if is_whole { LONGEST_GAPS } else { 0 });
            let Some(timeline) = timeline.filter(|_| !processes.is_empty()) else {
                continue;
            };
            totals.gpu.devices[device].has_timeline = true;
            if is_whole {
                let [busy_s, idle_s] = totals.gpu.devices[device].time_s.get_or_insert_default();
                *busy_s += timeline.busy_s;
                *idle_s += timeline.idle_s.iter().sum::<f64>();
            }
            let id = &totals.gpu.devices[device].id;
            let stalls = Stalls::of(id, &timeline, &pace, self.grid, self.facts);
            idle.push(Idle::new(device, processes, timeline, stalls, self.grid));
        }
        let mut levels = BTreeMap::new();
        for ((process, device), changes) in self.memory {
            if is_selected(&process) {
                let level = changes.finish();
                let peaks = windows.iter().filter(|_| is_whole).map(|it| level.peak(it));
                let peak = &mut totals.gpu.devices[device].peak_bytes;
                *peak = Some(peaks.fold(peak.unwrap_or(0), u64::max));
                levels.insert((process, device), level);
            }
        }
        Some(Host::new(
            self.facts,
            self.grid,
            windows,
            idle,
            self.callers,
            levels,
        ))
    }
}
