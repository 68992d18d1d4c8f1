//! What was open on the host while a GPU stood idle, and while its memory was in use.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ergscope_model::{Detail, PathId, Subject, Thread};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Gap;
use super::memory::Levels;
use super::occupancy::Timeline;
use crate::cells::{Placed, Visitor};
use crate::energy::meter::Grid;
use crate::energy::{Owner, Running};
use crate::facts::{NodeFacts, add_to};
use crate::findings::Stalls;
use crate::totals::Totals;

/// One device's idle time.
pub struct Idle {
    device: usize,
    /// Those that gave it work.
    processes: BTreeSet<u32>,
    seconds: Running,
    stalls: Stalls,
    /// Each with the nanoseconds that call paths spent in it.
    gaps: Vec<(Range<u64>, FxHashMap<PathId, f64>)>,
}

impl Idle {
    pub fn new(
        device: usize,
        processes: BTreeSet<u32>,
        timeline: Timeline,
        stalls: Stalls,
        grid: Grid,
    ) -> Self {
        let gaps = timeline.gaps.into_iter();
        Self {
            device,
            processes,
            seconds: Running::of(timeline.idle_s.into_iter(), grid),
            stalls,
            gaps: gaps.map(|gap| (gap, FxHashMap::default())).collect(),
        }
    }
}

pub struct Host<'a> {
    facts: &'a NodeFacts,
    grid: Grid,
    windows: &'a [Range<u64>],
    idle: Vec<Idle>,
    /// The threads that can keep a GPU waiting. If none is known to, any can.
    callers: FxHashSet<Thread>,
    /// By process and device.
    levels: BTreeMap<(u32, usize), Levels>,
}

impl<'a> Host<'a> {
    pub(super) fn new(
        facts: &'a NodeFacts,
        grid: Grid,
        windows: &'a [Range<u64>],
        idle: Vec<Idle>,
        callers: FxHashSet<Thread>,
        levels: BTreeMap<(u32, usize), Levels>,
    ) -> Self {
        Self {
            facts,
            grid,
            windows,
            idle,
            callers,
            levels,
        }
    }

    pub fn finish(self, totals: &mut Totals) -> Vec<Stalls> {
        let (started_ns, mut stalls) = (self.facts.start().time_ns, Vec::new());
        for idle in self.idle {
            let gaps = idle.gaps.into_iter().map(|(span, paths)| {
                let length_ns = (span.end - span.start) as f64;
                let outside_ns = length_ns - paths.values().sum::<f64>();
                let longest = paths.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
                let longest = longest.filter(|&(_, ns)| ns >= outside_ns);
                Gap {
                    node: self.facts.host.clone(),
                    start_s: span.start.saturating_sub(started_ns) as f64 / 1e9,
                    length_s: length_ns / 1e9,
                    host: longest.map(|(path, ns)| (totals.spelt(path), ns / 1e9)),
                }
            });
            let more: Vec<_> = gaps.collect();
            totals.gpu.devices[idle.device].add_gaps(more);
            stalls.push(idle.stalls);
        }
        stalls
    }

    fn idle_time(&mut self, cell: &Placed<'_>, path: PathId, totals: &mut Totals) {
        let (span, span_s) = (&cell.span_ns, self.grid.seconds(&cell.span_ns));
        let density = cell.busy_ns / (span.end - span.start).max(1) as f64;
        let is_caller =
            self.callers.is_empty() || cell.thread.is_some_and(|it| self.callers.contains(&it));
        for idle in &mut self.idle {
            if !idle.processes.contains(&cell.process) {
                continue;
            }
            totals.gpu.own(path, idle.device).idle_ns += cell.busy_ns * idle.seconds.rate(&span_s);
            if is_caller {
                let lost_s = idle
                    .stalls
                    .shares(&span_s)
                    .map(|it| it * cell.busy_ns / 1e9);
                totals.losses.add_path(path, lost_s);
            }
            for (gap, paths) in &mut idle.gaps {
                let shared_ns = (gap.end.min(span.end)).saturating_sub(gap.start.max(span.start));
                if shared_ns > 0 {
                    *paths.entry(path).or_default() += density * shared_ns as f64;
                }
            }
        }
    }
}

impl Visitor for Host<'_> {
    fn cell(&mut self, cell: &Placed<'_>, totals: &mut Totals) {
        let Owner::Path(path) = cell.owner else {
            return;
        };
        if cell.device.is_none() {
            self.idle_time(cell, path, totals);
        }
        // In a slice that it shares, it may have missed any moment.
        let fills_span = cell.busy_ns + 2.0 >= (cell.span_ns.end - cell.span_ns.start) as f64;
        let of_process = (cell.process, 0)..=(cell.process, usize::MAX);
        for (&(_, device), levels) in self.levels.range(of_process) {
            let held = match fills_span {
                true => levels.peak(&cell.span_ns),
                false => levels.throughout(&cell.span_ns),
            };
            let peak = &mut totals.gpu.own(path, device).memory.peak_bytes;
            *peak = held.max(*peak);
        }
    }

    fn detail(&mut self, detail: &Detail, selected: Option<PathId>, totals: &mut Totals) {
        let (Subject::Allocated { device } | Subject::InUse { device }) = detail.subject else {
            return;
        };
        let later = self.windows.partition_point(|it| it.end <= detail.time_ns);
        let is_measured = (self.windows.get(later)).is_some_and(|it| it.start <= detail.time_ns);
        let Some(path) = selected.filter(|_| is_measured) else {
            return;
        };
        let device = totals
            .gpu
            .device(self.facts.name(device).map_or("", |it| it.1));
        let (memory, values) = (&mut totals.gpu.own(path, device).memory, detail.values);
        if matches!(detail.subject, Subject::InUse { .. }) {
            memory.peak_bytes = memory.peak_bytes.max(values.max as u64);
        } else {
            add_to(&mut memory.allocations, values.count);
            add_to(&mut memory.allocated_bytes, values.sum as u64);
        }
    }
}
