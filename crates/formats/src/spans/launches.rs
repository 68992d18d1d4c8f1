//! Sorts a trace's spans, and gives each piece of GPU work its launch and its process.

use std::collections::BTreeMap;

use ergscope_model::{Event, Kind, MAX_DEPTH, NameId, code};

use super::nesting::{self, Stack};
use super::{Launch, Process, Trace};
use crate::error::quoted;

/// Times in whole microseconds cross by up to this much.
const ROUNDING_NS: i64 = 2000;
/// Crossing may cost this many events a span, after the first million.
const MAX_REOPENED: usize = 16;

struct Launcher {
    correlation: u64,
    process: usize,
    bytes: u64,
    launch: Launch,
}

#[derive(Default)]
struct Crossings {
    /// Those that have no known reason: how many, and the first pair.
    odd: Option<(u64, [NameId; 2])>,
    spans: usize,
    reopened: usize,
}

impl Crossings {
    fn note(&mut self, event: Event) {
        self.reopened += usize::from(matches!(event, Event::Reopen(_)));
    }

    fn check(&self, depth: usize, around: &str, tid: u32) -> Result<(), String> {
        if depth <= MAX_DEPTH && self.reopened <= MAX_REOPENED * self.spans + (1 << 20) {
            return Ok(());
        }
        Err(format!(
            "around {}, the regions of thread {tid} nest over {MAX_DEPTH} deep, or dozens overlap \
             without nesting; record those as asynchronous ranges",
            quoted(around)
        ))
    }
}

impl Trace {
    pub(super) fn find_launches(&mut self) -> Result<(), String> {
        let (mut launchers, mut crossings) = (Vec::new(), Crossings::default());
        for process in 0..self.processes.len() {
            for thread in 0..self.processes[process].threads.len() {
                self.walk(process, thread, &mut launchers, &mut crossings)?;
            }
        }
        if let Some((count, pair)) = crossings.odd {
            let [earlier, later] = pair.map(|name| quoted(self.names.text(name)));
            let message = format!(
                "{later} starts inside {earlier} but ends after it ({count} such in all); each \
                 keeps its time and visits, but the shorter stands at two places in the tree"
            );
            self.warn(code::REGION_MISMATCH, message);
        }
        // A call says more than a region with the same number.
        launchers.sort_by_key(|it| (it.correlation, it.process, it.launch.time_ns.is_none()));
        self.hand_out_work(&mut launchers);
        Ok(())
    }

    fn walk(
        &mut self,
        process: usize,
        thread: usize,
        launchers: &mut Vec<Launcher>,
        crossings: &mut Crossings,
    ) -> Result<(), String> {
        let (thread, names) = (&mut self.processes[process].threads[thread], &self.names);
        nesting::sort(&mut thread.spans, names);
        thread.points.sort_by_key(|&(ns, _)| ns);
        crossings.spans += thread.spans.len();
        let mut stack = Stack::default();
        for span in &thread.spans {
            let kind = names.kind(span.name);
            stack.close_until(span.start_ns, &mut |_, event| crossings.note(event));
            if let Some((outer, end_ns)) = stack.top()
                && span.end_ns - end_ns > ROUNDING_NS
                && end_ns - span.start_ns > ROUNDING_NS
                && ![kind, names.kind(outer)].contains(&Kind::Function)
            {
                crossings.odd.get_or_insert((0, [outer, span.name])).0 += 1;
            }
            stack.enter(span, kind, &mut |_, event| crossings.note(event));
            crossings.check(stack.names().len(), names.text(span.name), thread.tid)?;
            let link = span.link.checked_sub(1).map(|it| self.links[it as usize]);
            if let Some(link) = link.filter(|link| link.correlation != 0) {
                launchers.push(Launcher {
                    correlation: link.correlation,
                    process,
                    bytes: link.bytes,
                    launch: Launch {
                        path: stack.path(&mut self.paths),
                        tid: thread.tid,
                        time_ns: (kind == Kind::GpuApi).then_some(span.start_ns),
                    },
                });
            }
        }
        if let Some(placeholder) = self.placeholder {
            thread.spans.retain(|span| span.name != placeholder);
        }
        let last = stack.top().map_or("", |(name, _)| names.text(name));
        stack.close_until(i64::MAX, &mut |_, event| crossings.note(event));
        crossings.check(0, last, thread.tid)
    }

    /// Viewers show a GPU or a group of counters as a process. What those hold goes to the process
    /// that launched it, or else to the first of its host.
    fn hand_out_work(&mut self, launchers: &mut [Launcher]) {
        let is_real = |it: &Process| {
            it.rank.is_some() || it.threads.iter().any(|thread| !thread.spans.is_empty())
        };
        let are_real: Vec<_> = self.processes.iter().map(is_real).collect();
        let first = are_real.iter().position(|&it| it).unwrap_or(0);
        let mut first_on = BTreeMap::new();
        for (index, process) in self.processes.iter().enumerate() {
            if are_real[index] || index == first {
                first_on.entry(process.host.clone()).or_insert(index);
            }
        }
        let keeper = |(own, process): (usize, &Process)| match first_on.get(&process.host) {
            _ if are_real[own] => own,
            Some(&index) => index,
            None if process.host.is_some() => own,
            None => first,
        };
        let keepers: Vec<_> = self.processes.iter().enumerate().map(keeper).collect();
        let (mut total, mut lost) = (0_u64, 0_u64);
        let mut handed = vec![Vec::new(); are_real.len()];
        for (own, process) in self.processes.iter_mut().enumerate() {
            for mut work in std::mem::take(&mut process.work) {
                let mut owner = keepers[own];
                if let Some(launcher) = launcher_of(launchers, work.correlation, own) {
                    (owner, work.launch) = (keepers[launcher.process], Some(launcher.launch));
                    if work.bytes == 0 && self.names.kind(work.name) == Kind::Copy {
                        work.bytes = std::mem::take(&mut launcher.bytes);
                    }
                }
                total += u64::from(work.device.is_some());
                lost += u64::from(work.device.is_some() && work.launch.is_none());
                handed[owner].push(work);
            }
        }
        for (own, mut work) in handed.into_iter().enumerate() {
            work.sort_by_key(|work| work.start_ns);
            self.processes[own].work = work;
            if keepers[own] != own {
                let threads = std::mem::take(&mut self.processes[own].threads);
                self.processes[keepers[own]].threads.extend(threads);
            }
        }
        let mut are_kept = keepers.iter().enumerate().map(|(own, &it)| own == it);
        self.processes.retain(|_| are_kept.next() == Some(true));
        let mut threads = self.processes.iter().flat_map(|it| &it.threads);
        if lost > 0 && threads.any(|thread| !thread.spans.is_empty()) {
            let message = format!(
                "the launches of {lost} of {total} kernels and copies were not recorded, so no \
                 region holds those or their joules"
            );
            self.warn(code::NOT_MEASURED, message);
        }
    }
}

/// In merged traces, several processes use one number.
fn launcher_of(sorted: &mut [Launcher], correlation: u64, own: usize) -> Option<&mut Launcher> {
    let start = sorted.partition_point(|it| it.correlation < correlation);
    let end = sorted.partition_point(|it| it.correlation <= correlation);
    let equal = &mut sorted[start..end];
    if equal.first()?.process == equal.last()?.process {
        return equal.first_mut();
    }
    let index = equal.partition_point(|it| it.process < own);
    equal.get_mut(index).filter(|it| it.process == own)
}
