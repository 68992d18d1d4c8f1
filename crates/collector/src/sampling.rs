//! Puts each sample under the regions that its thread had open, and stores those that are measured.
//!
//! A sample waits in its thread's lane until the events pass its time. One whose thread has
//! no lane waits until it is certain that none will turn up.

use std::collections::VecDeque;
use std::ops::Range;
use std::os::fd::BorrowedFd;

use ergscope_model::{Clock, Fact, NameId, PathId, Place, Sample, Samples, Warning, code};
use ergscope_sampler::{Obstacle, Sampler, Taken};
use ergscope_store::Packer;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::clock::boot_ns;
use crate::control::{Company, Job};
use crate::guest::Guest;
use crate::lane::{Horizon, Lane};
use crate::output::Output;

/// A batch is written early once it has this many frames or samples.
const BATCH_RECORDS: usize = 64 << 10;

/// Past this many, what is known of processes that are no guests is forgotten.
const MAX_STRAYS: usize = 4096;

/// The samples of one lane's thread.
#[derive(Default)]
pub struct Stops {
    /// By rising time.
    due: VecDeque<Taken>,
    placed: Vec<(Taken, Vec<NameId>)>,
}

impl Stops {
    /// Takes `regions` to have been open up to `ticks`. Gives the time of the next sample.
    #[cold]
    pub fn pass(&mut self, ticks: u64, regions: &[NameId]) -> u64 {
        let passed = self.due.partition_point(|sample| sample.ticks < ticks);
        let passed = self.due.drain(..passed);
        (self.placed).extend(passed.map(|sample| (sample, regions.to_vec())));
        self.due.front().map_or(u64::MAX, |sample| sample.ticks)
    }
}

/// Whose a sample is, and whether it is measured.
#[derive(Clone, Copy)]
struct Verdict {
    process: Option<u32>,
    is_measured: bool,
}

#[derive(Default)]
pub struct Sampling(Option<Active>);

struct Active {
    sampler: Sampler,
    starts_paused: bool,
    /// The lowest id of a guest that the sampler has not heard of.
    next_guest: u32,
    laneless: Vec<Taken>,
    /// By process id: its founder, and what holds for a forked process that has recorded nothing.
    strays: FxHashMap<u32, (u32, Verdict)>,
    /// Our own processes among the program's descendants.
    helpers: FxHashSet<u32>,
    batch: Samples,
    numbers: FxHashMap<Place, NameId>,
    packer: Packer,
}

impl Sampling {
    /// Samples what the collector's parent starts next. If it cannot, the run says why.
    pub fn start(job: &Job, uses_counter: bool, output: &Output) -> std::io::Result<Self> {
        let Some(plan) = job.sampling else {
            return Ok(Self::default());
        };
        // A collector with no `ergscope run` above it adopts every rank.
        let parent = match job.company {
            Company::Remote | Company::Standalone { .. } => std::process::id(),
            _ => std::os::unix::process::parent_id(),
        };
        let sampler = match Sampler::start(plan, parent, uses_counter) {
            Ok(sampler) => sampler,
            Err(Obstacle { reason, cure }) => {
                let message = format!("call stacks were not sampled: {reason}; {cure}");
                output.fact(Fact::Warning(Warning::new(code::NOT_MEASURED, message)));
                return Ok(Self::default());
            }
        };
        output.fact(Fact::Metadata {
            key: Samples::METHOD_KEY.to_owned(),
            value: format!("{} Hz with {}", plan.hz, sampler.method()),
        });
        Ok(Self(Some(Active {
            sampler,
            starts_paused: job.start_paused,
            next_guest: 0,
            laneless: Vec::new(),
            strays: FxHashMap::default(),
            helpers: FxHashSet::default(),
            batch: Samples::default(),
            numbers: FxHashMap::default(),
            packer: Packer::new()?,
        })))
    }

    /// What leads programs to the memory for their own samples.
    pub fn address(&self) -> Option<String> {
        Some(self.0.as_ref()?.sampler.variable().to_owned())
    }

    /// That memory itself.
    pub fn memory(&self) -> Option<BorrowedFd<'_>> {
        Some(self.0.as_ref()?.sampler.memory())
    }

    /// Leaves out the samples of a process that works for a tool, until a guest has its id.
    pub fn ignore(&mut self, pid: u32) {
        self.0.iter_mut().for_each(|it| _ = it.helpers.insert(pid));
    }

    /// After the guests' blocks were scanned, so that every sample before their events is here.
    pub fn hand_out(&mut self, guests: &mut [Guest], clock: &Clock) {
        let Some(active) = &mut self.0 else {
            return;
        };
        for guest in guests.iter() {
            if guest.id >= active.next_guest {
                active.next_guest = guest.id + 1;
                active.sampler.expect(guest.life.pid());
                active.helpers.remove(&guest.life.pid());
            }
        }
        active
            .laneless
            .extend(active.sampler.collect(boot_ns, clock));
        // A process that called `exec` is here twice, and its older self comes first.
        let mut lanes: FxHashMap<(u32, u32), Vec<(u64, &mut Lane)>> = FxHashMap::default();
        for guest in guests.iter_mut().filter(|_| !active.laneless.is_empty()) {
            // Threads of two containers can have one id.
            let pid = guest.life.pid();
            let (own, context) = guest.parts(0..0, clock);
            for lane in own.values_mut().filter(|it| !it.cursor.thread.nested) {
                let of_thread = lanes.entry((pid, lane.cursor.thread.tid)).or_default();
                of_thread.push((end_of(context.horizon), lane));
            }
        }
        if lanes.is_empty() {
            return;
        }
        for sample in std::mem::take(&mut active.laneless) {
            let of_thread = lanes.get_mut(&(sample.pid, sample.tid));
            let mut of_thread = of_thread.into_iter().flatten();
            match of_thread.find(|(end, _)| sample.ticks < *end) {
                Some((_, lane)) => lane.stops.due.push_back(sample),
                None => active.laneless.push(sample),
            }
        }
    }

    /// After the lanes were read up to `horizon`, and before those that ended are forgotten.
    pub fn gather(
        &mut self,
        guests: &mut [Guest],
        horizon: Horizon,
        within: Range<u64>,
        clock: &Clock,
        output: &Output,
    ) {
        let Some(active) = &mut self.0 else {
            return;
        };
        for guest in guests.iter_mut() {
            let (id, pid) = (guest.id, guest.life.pid());
            let (lanes, context) = guest.parts(within.clone(), clock);
            let mut ready = Vec::new();
            for lane in lanes.values_mut() {
                match context.horizon {
                    _ if lane.ended => lane.stops.pass(u64::MAX, &[]),
                    Horizon::Settled(ticks) => lane.stops.pass(ticks, &lane.cursor.open),
                    _ => 0,
                };
                ready.append(&mut lane.stops.placed);
            }
            if context.horizon != Horizon::Sealed {
                let until = reach_of(context.horizon);
                let own = (active.laneless).extract_if(.., |it| it.pid == pid && it.ticks < until);
                ready.extend(own.map(|sample| (sample, Vec::new())));
            }
            for (sample, regions) in ready {
                let (is_measured, _) = context.schedule_of(sample.tid).at(sample.ticks);
                if is_measured {
                    active.add(Some(id), &sample, &regions, clock, output);
                }
            }
        }
        active.gather_strays(guests, reach_of(horizon), within, clock, output);
    }

    pub fn write(&mut self, output: &Output) {
        if let Some(active) = &mut self.0 {
            active.write(output);
            active.sampler.tidy();
        }
    }
}

fn end_of(horizon: Horizon) -> u64 {
    match horizon {
        Horizon::Ended(ticks) => ticks,
        _ => u64::MAX,
    }
}

/// Up to where all is known.
fn reach_of(horizon: Horizon) -> u64 {
    match horizon {
        Horizon::Sealed => 0,
        Horizon::Settled(ticks) | Horizon::Ended(ticks) => ticks,
    }
}

impl Active {
    /// Stores the samples of processes that are no guests: they have forked and recorded nothing,
    /// have not loaded the recorder, or are past their exit handlers.
    fn gather_strays(
        &mut self,
        guests: &mut [Guest],
        until: u64,
        within: Range<u64>,
        clock: &Clock,
        output: &Output,
    ) {
        if until == 0 && !guests.iter().any(Guest::has_ended) {
            return;
        }
        if self.strays.len() > MAX_STRAYS {
            self.strays.clear();
        }
        // A founder may end before its children's samples are due, so it is asked now.
        let mut founders: FxHashMap<_, _> =
            (guests.iter_mut()).map(|it| (it.life.pid(), it)).collect();
        for sample in &self.laneless {
            let known = self.strays.get(&sample.pid);
            let has_forked = sample.pid != sample.founder;
            if known.is_none_or(|&(founder, _)| founder != sample.founder || !has_forked)
                && let Some(founder) = founders.get_mut(&sample.founder)
            {
                let when = if has_forked {
                    sample.born_ticks
                } else {
                    sample.ticks
                };
                let verdict = Verdict {
                    process: Some(founder.id),
                    is_measured: founder.parts(0..u64::MAX, clock).1.schedule.at(when).0,
                };
                self.strays.insert(sample.pid, (sample.founder, verdict));
            }
        }
        let due: Vec<_> = self
            .laneless
            .extract_if(.., |it| it.ticks < until)
            .collect();
        for sample in due.iter().filter(|it| within.contains(&it.ticks)) {
            let unknown = Verdict {
                process: None,
                is_measured: !self.starts_paused,
            };
            let verdict = self
                .strays
                .get(&sample.pid)
                .map_or(unknown, |known| known.1);
            if verdict.is_measured && !self.helpers.contains(&sample.pid) {
                self.add(verdict.process, sample, &[], clock, output);
            }
        }
    }

    fn add(
        &mut self,
        process: Option<u32>,
        sample: &Taken,
        regions: &[NameId],
        clock: &Clock,
        output: &Output,
    ) {
        self.sampler.keep(&sample.stack);
        let batch = &mut self.batch;
        let stack = sample.stack.iter().rfold(PathId::ROOT, |caller, &place| {
            let number = self.numbers.entry(place).or_insert_with(|| {
                batch.places.push(place);
                NameId(batch.places.len() as u32 - 1)
            });
            batch.stacks.child(caller, *number)
        });
        let path =
            (regions.iter()).fold(PathId::ROOT, |outer, &name| batch.paths.child(outer, name));
        batch.list.push(Sample {
            process,
            tid: sample.tid,
            time_ns: clock.boot_ns(sample.ticks),
            weight_ns: sample.weight_ns,
            path,
            stack,
            reach: sample.reach,
        });
        if batch.list.len() + batch.stacks.count() + batch.paths.count() >= BATCH_RECORDS {
            self.write(output);
        }
    }

    fn write(&mut self, output: &Output) {
        for fact in self.sampler.take_facts() {
            output.fact(fact);
        }
        let mut batch = std::mem::take(&mut self.batch);
        self.numbers.clear();
        batch.lost = self.sampler.take_lost();
        if !batch.list.is_empty() || batch.lost > 0 {
            output.append(self.packer.samples(&batch), 0);
        }
    }
}
