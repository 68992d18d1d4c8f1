//! One file's event trace: its threads, GPU work and messages.

mod nodes;

use std::collections::BTreeSet;
use std::path::Path;

use ergscope_model::mpi::{Act, Exchange, Exchanges, Traffic};
use ergscope_model::{Clock, Event, Kind, Sink, Stint, Warning, code};
use rustc_hash::FxHashMap;

use super::context::{Role, Snapshot};
use super::messages::Communicators;
use super::power::Power;
use super::threads::{BATCH, Blocks, Cause, Played, Step, Thread};
use super::{Globals, gpu};
use crate::collectives::Numbering;
use crate::sub_paths::SubPaths;
use crate::totals::{About, CallTree};
pub(super) use nodes::into_nodes;

/// Over a century; sums of a few such times fit in 64 bits.
const MAX_NS: u64 = 1 << 62;

/// One file's.
#[derive(Default)]
pub(super) struct Trace {
    has_events: bool,
    blocks: Blocks,
    communicators: Communicators,
    work: gpu::Work,
    pub power: Power,
    /// The rest is set at the end.
    threads: Vec<Thread>,
    host: Option<String>,
    /// That of records which name none.
    rank: Option<u32>,
    /// When Caliper started, since 1970 or 0 in older files; later on the run's clock.
    start_ns: u64,
}

impl Trace {
    /// Whether any begin or end has a time.
    pub(super) fn has_events(&self) -> bool {
        self.has_events
    }

    /// Whether its records do. Asked before [`Trace::finish`].
    pub(super) fn names_ranks(&self) -> bool {
        self.blocks.names_ranks()
    }

    /// Gives the time of a record of the host.
    pub(super) fn add(
        &mut self,
        record: &Snapshot,
        rank: Option<u32>,
        ends_visit: bool,
        tree: &mut CallTree,
    ) -> Result<Option<u64>, String> {
        if record.text(Role::GpuStart).is_some() {
            return self.work.add(record, rank, tree).map(|()| None);
        }
        let offset_us = record.number::<u64>(Role::OffsetUs)?;
        let offset_ns = record.number(Role::OffsetNs)?;
        let Some(time_ns) = offset_ns.or(offset_us.map(|us| us.saturating_mul(1000))) else {
            return Ok(None);
        };
        if time_ns > MAX_NS {
            return Err("its time is over a century from the start".into());
        }
        self.work.learn_clock(record, time_ns)?;
        let begins = record.text(Role::Begin).is_some();
        self.has_events |= begins || ends_visit;
        let said = self.communicators.said(record, rank)?;
        let duration_ns = record.number(Role::DurationNs)?;
        self.blocks.add(Step {
            rank,
            thread: record.number(Role::Thread)?,
            time_ns,
            previous_ns: offset_ns
                .zip(duration_ns)
                .map(|(it, less)| it.saturating_sub(less)),
            path: record.path,
            cause: match said {
                Some(_) => Cause::Message,
                None if ends_visit => Cause::End,
                None if begins => Cause::Begin,
                None => Cause::Other,
            },
            said,
        })?;
        Ok(Some(time_ns))
    }

    pub(super) fn finish(
        &mut self,
        own_rank: Option<u32>,
        globals: &Globals,
        file: &Path,
        about: &mut About,
    ) {
        self.threads = std::mem::take(&mut self.blocks).into_threads();
        self.rank = self.threads.iter().find_map(Thread::rank).or(own_rank);
        self.power.finish(file);
        self.host = globals.get("hostname").cloned();
        let number = |key| globals.get(key).and_then(|it| it.parse::<u32>().ok());
        let [seconds, ns] = ["starttime.sec", "starttime.nsec"].map(number);
        self.start_ns =
            u64::from(seconds.unwrap_or(0)) * 1_000_000_000 + u64::from(ns.unwrap_or(0));
        if self.work.is_adrift() {
            let message = format!(
                "nothing in {file:?} ties the GPU's clock to the host's, so its first GPU work is \
                 put at the start; lengths are right, but not idle times or joules"
            );
            about
                .warnings
                .push(Warning::new(code::CLOCK_OFFSET, message));
        }
    }

    pub(super) fn ranks(&self) -> Vec<u32> {
        let ranks = self.threads.iter().filter_map(|it| it.rank().or(self.rank));
        Vec::from_iter(BTreeSet::from_iter(ranks))
    }

    fn end_ns(&self) -> u64 {
        let ends = self.threads.iter().map(|thread| thread.span_ns()[1]);
        self.start_ns + ends.fold(self.work.end_ns(), u64::max)
    }

    /// Each with its id, in which the rank stands for the process.
    fn threads(&mut self) -> impl Iterator<Item = (ergscope_model::Thread, &mut Thread)> {
        let (rank, mut lanes) = (self.rank, FxHashMap::default());
        self.threads.iter_mut().map(move |thread| {
            let process = thread.rank().or(rank).unwrap_or(0);
            let lane = *lanes.entry(process).and_modify(|it| *it += 1).or_insert(0);
            let id = ergscope_model::Thread {
                process,
                lane,
                tid: lane,
                nested: false,
            };
            (id, thread)
        })
    }

    fn replay(&mut self, tree: &CallTree, sink: &mut impl Sink) {
        let (start_ns, rank) = (self.start_ns, self.rank);
        for (id, thread) in self.threads() {
            let [first_ns, last_ns] = thread.span_ns().map(|ns| start_ns + ns);
            let (mut open, mut events) = (Vec::new(), Vec::new());
            let mut stint = Stint {
                thread: id,
                start_ticks: first_ns,
                ..Stint::default()
            };
            thread.play(tree, |ns, played| {
                let Played::Event(event) = played else { return };
                match event {
                    Event::Enter(name) | Event::Reopen(name) => open.push(name),
                    _ => drop(open.pop()),
                }
                events.push((start_ns + ns, event));
                if events.len() == BATCH {
                    stint.end_ticks = start_ns + ns;
                    sink.stint(stint.clone(), events.drain(..));
                    (stint.start_ticks, stint.open) = (stint.end_ticks, open.clone());
                }
            });
            (stint.end_ticks, stint.last) = (last_ns, true);
            sink.stint(stint, events.into_iter());
        }
        let process = |named: Option<u32>| named.or(rank).unwrap_or(0);
        self.work.replay(start_ns, process, tree, sink);
        // Ticks are nanoseconds, which is what a clock without anchors takes them for.
        let clock = Clock::default();
        self.exchanges(tree, &mut |batch| sink.traffic(Traffic::of(&batch, &clock)));
    }

    /// By process. None is needed if one thread makes all calls.
    fn numberings(&mut self, tree: &CallTree) -> FxHashMap<u32, Numbering> {
        if self.threads.iter().filter(|it| it.has_messages()).count() < 2 {
            return FxHashMap::default();
        }
        let mut all = FxHashMap::<_, Vec<_>>::default();
        for (id, thread) in self.threads().filter(|it| it.1.has_messages()) {
            thread.play(tree, |ns, played| {
                if let Played::Said(said, _) = played
                    && matches!(said.act, Act::Collective { .. })
                {
                    all.entry(id.process)
                        .or_default()
                        .push((said.communicator, ns));
                }
            });
        }
        let numbering = |(process, calls)| (process, Numbering::among_threads(calls));
        all.into_iter().map(numbering).collect()
    }

    fn exchanges(&mut self, tree: &CallTree, each: &mut dyn FnMut(Exchanges)) {
        let (start_ns, mut numberings) = (self.start_ns, self.numberings(tree));
        for (id, thread) in self.threads().filter(|it| it.1.has_messages()) {
            let numbering = numberings.entry(id.process).or_default();
            let (mut paths, mut list) = (SubPaths::default(), Vec::<Exchange>::new());
            // When each open region was entered, and the exchanges whose calls have not returned.
            let (mut entered, mut unfinished) = (Vec::new(), Vec::new());
            let mut pass_on = |paths: &mut SubPaths, list: &mut Vec<_>| {
                let (paths, list) = (std::mem::take(paths).paths, std::mem::take(list));
                each(Exchanges { paths, list });
            };
            thread.play(tree, |ns, played| match played {
                Played::Event(Event::Exit) => {
                    while let Some((_, at)) =
                        unfinished.pop_if(|it: &mut (_, usize)| it.0 == entered.len())
                    {
                        list[at].end_ticks = start_ns + ns;
                    }
                    entered.pop();
                }
                Played::Event(_) => entered.push(start_ns + ns),
                Played::Said(said, path) => {
                    if list.len() >= BATCH && unfinished.is_empty() {
                        pass_on(&mut paths, &mut list);
                    }
                    let mut act = said.act;
                    if let Act::Collective { collective, .. } = &mut act {
                        collective.sequence = numbering.next(said.communicator, ns);
                    }
                    // Caliper notes MPI_Init, and calls that are filtered out, in no call.
                    let is_in_call = tree.last(path).is_some_and(|it| it.0 == Kind::Mpi);
                    if let Some(&start_ticks) = entered.last().filter(|_| is_in_call) {
                        unfinished.push((entered.len(), list.len()));
                        list.push(Exchange {
                            process: id.process,
                            tid: id.tid,
                            path: paths.add(path, tree.paths(), |name| name),
                            start_ticks,
                            end_ticks: start_ticks,
                            communicator: said.communicator,
                            act,
                        });
                    }
                }
            });
            pass_on(&mut paths, &mut list);
        }
    }
}
