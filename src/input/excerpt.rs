//! Some processes' part of a run that is still being written, read as if it had ended.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use ergscope_model::mpi::{Exchanges, Traffic};
use ergscope_model::{
    Activities, Clock, Cursor, Details, Ending, Event, EventSink, Fact, Gate, NameId, Profile,
    Reading, Samples, Schedule, Sink, Slice, Source, Status, Stint, Thread, Warning,
};

use super::{Parts, Progress, Run};

/// More than the error between the events' clock and the one that a program reads.
const SLACK_NS: u64 = 10_000;

/// What is wanted of one process.
#[derive(Clone)]
pub struct Wanted {
    pub within_ns: Range<u64>,
    /// Known if it is at its exit.
    pub code: Option<i32>,
}

/// By the id of a node's process.
pub type Processes = BTreeMap<u32, Wanted>;

impl Run {
    /// The other processes of these nodes are left out, but take their share of the sensors.
    pub fn excerpt(command: Vec<String>, nodes: BTreeMap<PathBuf, Processes>) -> Self {
        let (files, wanted): (Vec<_>, _) = nodes.into_iter().unzip();
        Self {
            command,
            format: None,
            parts: Parts::NodeFiles(files.clone()),
            kept: None,
            wanted,
            identifying: Vec::new(),
            files,
            progress: Progress::hidden().into(),
        }
    }
}

pub struct Excerpt<S> {
    source: S,
    facts: Vec<Fact>,
    limits: Limits,
}

struct Limits {
    wanted: Processes,
    /// From the first wanted time to the last.
    node_ns: Range<u64>,
    clock: Clock,
}

impl<S: Source> Excerpt<S> {
    pub fn new(mut source: S, mut wanted: Processes) -> Result<Self, S::Error> {
        for Wanted { within_ns, .. } in wanted.values_mut() {
            *within_ns =
                within_ns.start.saturating_sub(SLACK_NS)..within_ns.end.saturating_add(SLACK_NS);
        }
        let mut facts = Vec::new();
        source.facts(&mut |fact| facts.push(fact))?;
        let (mut clock, mut start_ns) = (Clock::default(), u64::MAX);
        let mut others = Vec::new();
        for fact in &facts {
            match *fact {
                Fact::Anchor(anchor) => clock.push(anchor),
                Fact::Process { id, time_ns, .. } => match wanted.get(&id) {
                    Some(it) => start_ns = start_ns.min(time_ns.max(it.within_ns.start)),
                    None => others.push(Fact::LeftOut { process: id }),
                },
                _ => {}
            }
        }
        let end_ns = wanted.values().map(|it| it.within_ns.end).max();
        let end_ns = end_ns.unwrap_or_default();
        let limits = Limits {
            wanted,
            node_ns: start_ns.min(end_ns)..end_ns,
            clock,
        };
        limits.close(&mut facts);
        facts.extend(others);
        Ok(Self {
            source,
            facts,
            limits,
        })
    }
}

impl Limits {
    /// Makes the facts those of a run that lasted for the wanted time.
    fn close(&self, facts: &mut Vec<Fact>) {
        let mut resources_of = BTreeMap::new();
        facts.retain_mut(|fact| match fact {
            Fact::Started {
                time_ns, from_ns, ..
            } => {
                *time_ns = self.node_ns.start.max(*time_ns);
                *from_ns = self.node_ns.start.max(*from_ns);
                true
            }
            Fact::ProcessEnded {
                process, resources, ..
            } => {
                resources_of.insert(*process, *resources);
                !self.wanted.contains_key(process)
            }
            Fact::Remote | Fact::Files { .. } | Fact::Ended { .. } => false,
            _ => true,
        });
        facts.extend(
            self.wanted
                .iter()
                .map(|(&process, wanted)| Fact::ProcessEnded {
                    process,
                    time_ns: wanted.within_ns.end,
                    ending: wanted.code.map_or(Ending::Detached, |_| Ending::Exited),
                    resources: resources_of.get(&process).copied().flatten(),
                }),
        );
        let mut codes = self.wanted.values().filter_map(|it| it.code);
        facts.push(Fact::Ended {
            time_ns: self.node_ns.end,
            status: Some(Status::Code(codes.find(|&code| code != 0).unwrap_or(0))),
        });
    }

    fn nanoseconds(&self, process: u32) -> Range<u64> {
        let wanted = self.wanted.get(&process);
        wanted.map_or(&self.node_ns, |it| &it.within_ns).clone()
    }

    fn ticks(&self, process: u32) -> Range<u64> {
        let Range { start, end } = self.nanoseconds(process);
        let start = if start == 0 {
            0
        } else {
            self.clock.ticks(start)
        };
        start..self.clock.ticks(end)
    }
}

impl<S: Source> Source for Excerpt<S> {
    type Error = S::Error;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), S::Error> {
        self.facts.iter().cloned().for_each(each);
        Ok(())
    }

    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), S::Error> {
        self.source.replay(&mut Cutting(&self.limits, sink))
    }

    fn exchanges(&mut self, each: &mut dyn FnMut(Exchanges)) -> Result<(), S::Error> {
        self.source.exchanges(&mut |mut batch| {
            (batch.list).retain(|it| self.limits.ticks(it.process).contains(&it.start_ticks));
            each(batch);
        })
    }

    fn samples(&mut self, each: &mut dyn FnMut(Samples)) -> Result<(), S::Error> {
        let is_wanted = |process, time_ns| self.limits.nanoseconds(process).contains(&time_ns);
        self.source.samples(&mut |mut batch| {
            (batch.list).retain(|it| it.process.is_some_and(|id| is_wanted(id, it.time_ns)));
            each(batch);
        })
    }

    fn damage(&self) -> Option<Warning> {
        self.source.damage()
    }
}

struct Cutting<'a, S>(&'a Limits, &'a mut S);

impl<S: Sink> Sink for Cutting<'_, S> {
    fn stint(&mut self, stint: Stint, events: impl Iterator<Item = (u64, Event)>) {
        let within = self.0.ticks(stint.thread.process);
        if within.start <= stint.start_ticks && stint.end_ticks < within.end {
            return self.1.stint(stint, events);
        }
        let cursor = Cursor {
            thread: stint.thread,
            ticks: stint.start_ticks,
            open: stint.open,
        };
        let schedule = Schedule {
            within,
            switches: &[],
            thread_switches: &[],
        };
        let mut cut = Restint(Stint::default(), Vec::new(), &mut *self.1);
        let mut gate = Gate::open(cursor, schedule, &mut cut);
        events.for_each(|(ticks, event)| gate.event(ticks, event));
        gate.advance(stint.end_ticks);
        gate.close(false);
    }

    fn activities(&mut self, mut batch: Activities) {
        (batch.list).retain(|it| self.0.nanoseconds(it.process).contains(&it.start_ns));
        self.1.activities(batch);
    }

    fn profile(&mut self, mut profile: Profile) {
        profile.threads.retain_mut(|stint| {
            let within = self.0.ticks(stint.thread.process);
            stint.slices.retain_mut(|slice| cut(slice, &within));
            within.contains(&stint.start_ticks) || !stint.slices.is_empty()
        });
        profile.devices.retain_mut(|work| {
            let within = self.0.nanoseconds(work.process);
            work.slices.retain(|it| within.contains(&it.start));
            work.busy.retain(|it| within.contains(&it.start_ns));
            !work.slices.is_empty()
        });
        self.1.profile(profile);
    }

    fn details(&mut self, mut batch: Details) {
        (batch.list).retain(|it| self.0.nanoseconds(it.process).contains(&it.time_ns));
        self.1.details(batch);
    }

    fn traffic(&mut self, mut batch: Traffic) {
        (batch.list).retain(|it| self.0.nanoseconds(it.route.process).contains(&it.time_ns));
        self.1.traffic(batch);
    }

    fn readings(&mut self, sensor: usize, readings: &[Reading]) {
        self.1.readings(sensor, readings);
    }
}

/// Returns whether any of it is left. One that several regions share is short, and stays whole.
fn cut(slice: &mut Slice, within: &Range<u64>) -> bool {
    let kept = slice.start.max(within.start)..slice.end.min(within.end);
    if kept.start > kept.end {
        return false;
    }
    if let [cell] = &mut slice.cells[..]
        && kept != (slice.start..slice.end)
    {
        let part = (kept.end - kept.start) as f64 / (slice.end - slice.start) as f64;
        cell.busy = (cell.busy as f64 * part) as u64;
        cell.visits *= u64::from(kept.start == slice.start);
        (slice.start, slice.end) = (kept.start, kept.end);
    }
    true
}

/// Puts what a gate lets through together as stints again.
struct Restint<'a, S>(Stint, Vec<(u64, Event)>, &'a mut S);

impl<S: Sink> EventSink for Restint<'_, S> {
    fn begin(&mut self, thread: Thread, ticks: u64, open: &[NameId]) {
        (self.0.thread, self.0.start_ticks, self.0.open) = (thread, ticks, open.to_vec());
    }

    fn event(&mut self, ticks: u64, event: Event) {
        self.1.push((ticks, event));
    }

    fn end(&mut self, ticks: u64, last: bool) {
        (self.0.end_ticks, self.0.last) = (ticks, last);
        self.2.stint(std::mem::take(&mut self.0), self.1.drain(..));
    }
}
