//! Samples from outside, through a clock event on each CPU that the program's threads inherit.

mod adopt;
mod record;
mod ring;

use std::io;
use std::os::fd::OwnedFd;

use ergscope_model::{Clock, Reach, Samples};
use rustc_hash::FxHashMap;
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::Taken;
use crate::container::inner_id;
use crate::image::Images;
use crate::space::{self, Processes, Space};
use crate::unwind::unwind;
use adopt::Adoptions;
use record::Record;
use ring::{Ring, Target};

/// A ring is meant to hold this much of a CPU's samples, if that much memory may be locked.
const BACKLOG_NS: u64 = 600_000_000;
const MIN_RING_BYTES: usize = 256 << 10;
/// Every user may lock this much for each CPU. Larger rings stay within a total.
const USUAL_RING_BYTES: usize = 512 << 10;
const TOTAL_BYTES: usize = 16 << 20;

pub struct Perf {
    pub sees_kernel: bool,
    rings: Vec<Ring>,
    /// By ring: its CPU, and the event that owns it.
    events: Vec<(usize, OwnedFd)>,
    buffer: Vec<u8>,
    state: State,
}

#[derive(Default)]
struct State {
    period_ns: u64,
    processes: Processes<Process>,
    adoptions: Adoptions,
    lost: u64,
}

#[derive(Default)]
struct Process {
    space: Space,
    founder: u32,
    born_ns: u64,
    /// By thread, if its own timer is sampling it: the ticks up to which all samples are left
    /// out, and how many more after them.
    yielded: FxHashMap<u32, (u64, u64)>,
    is_contained: Option<bool>,
    /// If so, each thread's id there, by which its events and its timer name it.
    inner_ids: FxHashMap<u32, u32>,
}

impl Process {
    fn own_id(&mut self, pid: u32, tid: u32) -> u32 {
        let is_contained = || inner_id(pid, pid).is_some();
        if !*self.is_contained.get_or_insert_with(is_contained) {
            return tid;
        }
        let find = || inner_id(pid, tid).unwrap_or(tid);
        *self.inner_ids.entry(tid).or_insert_with(find)
    }
}

impl Perf {
    pub fn open(parent: u32, period_ns: u64) -> io::Result<Self> {
        let allowed = sched_getaffinity(None)?;
        let on_each_cpu = |kernel| -> io::Result<Vec<_>> {
            let cpus = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
            let target = Target::ChildrenOf(parent);
            cpus.map(|cpu| Ok((cpu, ring::open(target, cpu, period_ns, kernel)?)))
                .collect()
        };
        let (events, sees_kernel) = match on_each_cpu(true) {
            Ok(events) => (events, true),
            Err(_) => (on_each_cpu(false)?, false),
        };
        let most = USUAL_RING_BYTES.max(TOTAL_BYTES / events.len().next_power_of_two());
        let wanted = (BACKLOG_NS / period_ns) as usize * ring::STACK_BYTES;
        let wanted = wanted.next_power_of_two().clamp(MIN_RING_BYTES, most);
        let rings = std::iter::successors(Some(wanted), |bytes| Some(bytes / 2))
            .take_while(|&bytes| bytes >= MIN_RING_BYTES)
            .find_map(|bytes| {
                events
                    .iter()
                    .map(|it| Ring::map(&it.1, bytes).ok())
                    .collect()
            });
        Ok(Self {
            sees_kernel,
            rings: rings.ok_or(io::ErrorKind::OutOfMemory)?,
            events,
            buffer: Vec::new(),
            state: State {
                period_ns,
                ..State::default()
            },
        })
    }

    /// Leaves a thread to its timer, for as long as that gives samples.
    pub fn yield_to(&mut self, timed: &Taken) {
        let samples = 4 + 4 * timed.weight_ns / self.state.period_ns;
        let process = self.state.processes.get(timed.pid);
        let yielded = process.yielded.entry(timed.tid).or_default();
        *yielded = (yielded.0.max(timed.ticks), samples);
    }

    /// Samples `pid` too, if it turns out not to have inherited the events.
    pub fn expect(&mut self, pid: u32) {
        self.state.adoptions.expect(pid);
    }

    /// A sample can depend on a record in another ring. That is older, and so was written
    /// before now if the sample was; later records are left for the next call.
    pub fn collect(
        &mut self,
        now_ns: fn() -> u64,
        clock: &Clock,
        images: &mut Images,
        out: &mut Vec<Taken>,
    ) {
        let mut records = Vec::new();
        let listed = self.state.adoptions.list_threads();
        let now_ns = now_ns();
        for ring in &self.rings {
            let (mut unread, mut latest_ns) = (ring.unread(), 0);
            while !unread.is_empty() {
                let (time_ns, words) = record::locate(ring, unread.start);
                if time_ns >= now_ns {
                    break;
                }
                // Each ring's records keep their order.
                (unread.start, latest_ns) = (words.end, time_ns.max(latest_ns));
                records.push((latest_ns, ring, words));
            }
        }
        records.sort_by_key(|&(time_ns, ..)| time_ns);
        for (time_ns, ring, words) in records {
            let record = record::parse(ring, words.clone(), &mut self.buffer);
            ring.give_back(words.end);
            out.extend(record.and_then(|it| self.state.apply(it, time_ns, clock, images)));
        }
        let State {
            processes,
            adoptions,
            period_ns,
            ..
        } = &mut self.state;
        let attach = |tid| {
            let events = self.events.iter().map(|(cpu, owner)| {
                let event = ring::open(Target::Thread(tid), *cpu, *period_ns, self.sees_kernel)?;
                ring::share(&event, owner).map(|()| event)
            });
            events.collect()
        };
        let is_heir = |pid| {
            let process = processes.get(pid);
            let is_heir = process.founder != 0;
            process.founder = if is_heir { process.founder } else { pid };
            is_heir
        };
        adoptions.adopt(listed, is_heir, attach);
    }

    pub fn tidy(&mut self) {
        self.state.processes.forget_ended();
        self.state.adoptions.forget_ended();
    }

    /// Why some thread that had not inherited the events could not have its own; given once.
    pub fn take_failure(&mut self) -> Option<io::Error> {
        self.state.adoptions.failure.take()
    }

    pub fn take_lost(&mut self) -> u64 {
        std::mem::take(&mut self.state.lost)
    }
}

impl State {
    fn apply(
        &mut self,
        record: Record<'_>,
        time_ns: u64,
        clock: &Clock,
        images: &mut Images,
    ) -> Option<Taken> {
        match record {
            Record::Sample { pid, tid, thread } => {
                let process = self.processes.get(pid);
                let own_id = process.own_id(pid, tid);
                match process.yielded.get_mut(&own_id) {
                    Some((until, _)) if clock.ticks(time_ns) <= *until => return None,
                    Some((_, left @ 1..)) => {
                        *left -= 1;
                        return None;
                    }
                    _ => {}
                }
                let (stack, reach) = match thread {
                    None => (vec![Samples::NOWHERE], Reach::Cut),
                    Some(thread) => {
                        let maps = || space::read_maps(pid, tid);
                        let (frames, reach) = unwind(&thread, &mut process.space, images, &maps);
                        (frames.iter().map(|frame| frame.place).collect(), reach)
                    }
                };
                return Some(Taken {
                    pid,
                    tid: own_id,
                    founder: process.founder,
                    born_ticks: clock.ticks(process.born_ns),
                    ticks: clock.ticks(time_ns),
                    weight_ns: self.period_ns,
                    stack,
                    reach,
                });
            }
            Record::Mapped { pid, mapping } => self.processes.get(pid).space.add(mapping),
            Record::Executed { pid } => self.begin(pid, pid, Space::default(), time_ns),
            Record::Forked { pid, parent, tid } if pid == parent => {
                let process = self.processes.get(pid);
                process.inner_ids.remove(&tid);
                let own_id = process.own_id(pid, tid);
                process.yielded.remove(&own_id);
                self.adoptions.has_inherited(pid, tid);
            }
            Record::Forked { pid, parent, .. } => {
                let parent = self.processes.get(parent);
                let (founder, space) = (parent.founder, parent.space.clone());
                self.begin(pid, founder, space, time_ns);
            }
            Record::Lost { records } => {
                self.lost += records;
                self.adoptions.give_up();
                // Some of them may have told of new code.
                self.processes.each().for_each(|it| it.space.distrust());
            }
        }
        None
    }

    fn begin(&mut self, pid: u32, founder: u32, space: Space, born_ns: u64) {
        *self.processes.get(pid) = Process {
            space,
            founder,
            born_ns,
            ..Process::default()
        };
    }
}
