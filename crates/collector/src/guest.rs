//! One measured process, from its arrival to its end.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, Mutex};

use ergscope_model::{Clock, Ending, Fact, Schedule, Thread, Warning, code};
use ergscope_wire::pool::{CALIBRATION_EVENTS, Pool, Size, limit, state};
use ergscope_wire::record::{MAX_DEPTH, MAX_TEXT_BYTES};
use rustc_hash::FxHashMap;

use crate::batch::Batch;
use crate::door::Mapping;
use crate::exits::Hold;
use crate::lane::{Context, Horizon, Lane, Snapshot};
use crate::life::Life;
use crate::names::{NodeNames, ProcessNames};
use crate::output::Output;
use crate::ranges::{MAX_WAITING, Ranges};
use crate::records::Reader;
use crate::resources::Watch;
use crate::switches::{Switches, ThreadSwitches};
use crate::untimed;

pub struct Guest {
    pub id: u32,
    name: String,
    pub life: Life,
    resources: Watch,
    pub hold: Option<Hold>,
    mapping: Arc<Mapping>,
    names: ProcessNames,
    switches: Switches,
    thread_switches: ThreadSwitches,
    ranges: Mutex<Ranges>,
    lanes: FxHashMap<u32, Lane>,
    horizon: Horizon,
    ending: Option<Ending>,
    recording: bool,
    /// How often the file was written since it began to record.
    writes: u32,
    /// Records read whose cost is not yet in the run.
    records: u64,
    /// When its throttled functions were last sampled.
    sampled_ticks: Option<u64>,
    /// What the run already says of the pool header's counts.
    told: Told,
}

#[derive(Default)]
struct Told {
    dropped: u64,
    waited_ns: u64,
    limits: u32,
}

impl Guest {
    pub fn new(id: u32, name: String, life: Life, mapping: Mapping, paused: bool) -> Self {
        Self {
            id,
            name,
            life,
            resources: Watch::default(),
            hold: None,
            mapping: Arc::new(mapping),
            names: ProcessNames::new(),
            switches: Switches::new(paused),
            thread_switches: ThreadSwitches::default(),
            ranges: Mutex::default(),
            lanes: FxHashMap::default(),
            horizon: Horizon::Sealed,
            ending: None,
            recording: false,
            writes: 0,
            records: 0,
            sampled_ticks: None,
            told: Told::default(),
        }
    }

    /// Has the process wait at its exit.
    pub fn hold_exit(&mut self) {
        self.hold = Some(Hold::new(Arc::clone(&self.mapping)));
    }

    /// To be asked at each write. Programs load their libraries early, so it is ever rarer.
    pub fn is_due_for_a_look(&mut self) -> bool {
        self.writes = self.writes.saturating_add(self.recording.into());
        [1, 8, 64, 512].contains(&self.writes)
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// Notes that the process was over by `ticks`. The next round reads all that it left.
    pub fn end(&mut self, ending: Ending, ticks: u64) {
        if self.has_ended() {
            return;
        }
        let header = self.mapping.pool().header();
        header.closed.store(1, Relaxed);
        let (ending, ticks) = match header.exit_ticks.load(Relaxed) {
            0 => (ending, ticks),
            exit_ticks => (Ending::Exited, exit_ticks.min(ticks)),
        };
        (self.ending, self.horizon) = (Some(ending), Horizon::Ended(ticks));
    }

    /// Hands each lane its blocks. Unfinished ones are left alone until there is a
    /// horizon, because reading them takes cache lines from their writers.
    pub fn scan(&mut self, horizon: Horizon) {
        if !self.has_ended() {
            self.horizon = horizon;
        }
        let pool = self.mapping.pool();
        for size in [Size::Small, Size::Large] {
            let born = pool.header().born[size as usize].load(Relaxed) as usize;
            for (index, state) in pool.states(size).iter().enumerate().take(born) {
                let sealed = match state.load(Acquire) {
                    state::SEALED => true,
                    state::WRITING if self.horizon != Horizon::Sealed => false,
                    _ => continue,
                };
                if let Some(block) = pool.block(size, index) {
                    let lane = self.lanes.entry(block.header.lane.load(Relaxed));
                    let lane = lane.or_insert_with(|| Lane::new(self.id, block));
                    lane.waiting.push(Snapshot::of(block, size, index, sealed));
                }
            }
        }
    }

    pub fn pool(&self) -> Pool {
        *self.mapping.pool()
    }

    /// Notes which threads are in a throttled function. They get the time since the last call.
    pub fn sample_untimed(&mut self, now: u64) {
        let last = self.sampled_ticks.replace(now);
        let Some(last) = last.filter(|_| self.names.has_functions) else {
            return;
        };
        for (block, running) in untimed::running(self.mapping.pool()) {
            let lane = self.lanes.entry(block.header.lane.load(Relaxed));
            let lane = lane.or_insert_with(|| Lane::new(self.id, block));
            lane.untimed.sample(running, now.saturating_sub(last));
        }
    }

    /// Learns the names and pauses that the scanned blocks can depend on. That can take long, so
    /// the writers of all `pools` are told to wait.
    pub fn catch_up(
        &mut self,
        node: &mut NodeNames,
        pools: &[Pool],
        clock: &Clock,
        output: &Output,
    ) {
        let (process, pool) = (self.id, self.mapping.pool());
        self.names.refresh(pool, node, output);
        self.names.name_code(pool, node, pools, output);
        self.thread_switches.refresh(pool);
        let mut active = !self.lanes.is_empty();
        while let Some((ticks, measuring)) = self.switches.next_change(pool) {
            output.fact(Fact::Switch {
                process,
                time_ns: clock.boot_ns(ticks),
                measuring,
            });
            active = true;
        }
        if active && !std::mem::replace(&mut self.recording, true) {
            output.fact(Fact::Recording { process });
        }
    }

    pub fn parts<'a>(
        &'a mut self,
        within: Range<u64>,
        clock: &'a Clock,
    ) -> (&'a mut FxHashMap<u32, Lane>, Context<'a>) {
        let context = Context {
            pool: self.mapping.pool(),
            names: &self.names,
            schedule: Schedule {
                within,
                switches: self.switches.ticks(),
                thread_switches: &[],
            },
            thread_switches: &self.thread_switches,
            ranges: &self.ranges,
            clock,
            horizon: self.horizon,
        };
        (&mut self.lanes, context)
    }

    /// The lanes that have something to do in this round.
    pub fn work<'a>(
        &'a mut self,
        within: Range<u64>,
        clock: &'a Clock,
    ) -> impl Iterator<Item = (&'a mut Lane, Context<'a>)> {
        let (lanes, context) = self.parts(within, clock);
        let every_lane = context.horizon != Horizon::Sealed;
        let lanes = lanes
            .values_mut()
            .filter(move |lane| every_lane || !lane.waiting.is_empty());
        lanes.map(move |lane| (lane, context.clone()))
    }

    /// Once the process has ended and its lanes are read, stops the ranges that it left open.
    pub fn close_ranges(
        &mut self,
        within: Range<u64>,
        clock: &Clock,
        batch: &mut Batch,
        output: &Output,
    ) {
        let (Horizon::Ended(ticks), Ok(ranges)) = (self.horizon, self.ranges.get_mut()) else {
            return;
        };
        let ((open, strays), refused) = (ranges.finish(), ranges.refused);
        if refused > 0 {
            let message = format_args!(
                "had over {MAX_WAITING} ranges open, and further ones were not recorded; look \
                 for a start without its stop"
            );
            self.warn(code::LIMIT_REACHED, message, output);
        } else if strays > 0 {
            let message =
                format_args!("stopped ranges that were not open ({strays}); check their ids");
            self.warn(code::REGION_MISMATCH, message, output);
        }
        let thread = Thread {
            process: self.id,
            ..Thread::default()
        };
        let mut reader = Reader {
            thread,
            context: &self.parts(within, clock).1,
            gpu: &mut batch.gpu,
            sums: &mut batch.sums,
            mpi: &mut batch.mpi,
            notes: &mut batch.notes,
        };
        for start in open {
            reader.range(start, ticks);
            reader.notes.left_open(&[start.name]);
        }
    }

    /// Forgets ended lanes and, if the round went past the sealed blocks, states costs and losses.
    pub fn settle(&mut self, clock: &Clock, output: &Output) {
        self.lanes.retain(|_, lane| {
            self.records += std::mem::take(&mut lane.records) + lane.untimed.take_cost();
            !lane.ended
        });
        if self.horizon != Horizon::Sealed {
            self.tell_counts(clock, output);
            self.tell_limits(output);
            if !self.has_ended() {
                self.resources.look(&self.life);
            }
        }
        if let (Some(ending), Horizon::Ended(ticks)) = (self.ending, self.horizon) {
            output.fact(Fact::ProcessEnded {
                process: self.id,
                time_ns: clock.boot_ns(ticks),
                ending,
                resources: self
                    .resources
                    .finish(&self.mapping.pool().header().resources),
            });
            self.tell_unfinished(ending, output);
        }
    }

    fn tell_counts(&mut self, clock: &Clock, output: &Output) {
        let header = self.mapping.pool().header();
        let since = |told: &mut u64, now: u64| now.saturating_sub(std::mem::replace(told, now));
        let events = since(&mut self.told.dropped, header.dropped.load(Relaxed));
        if events > 0 {
            output.fact(Fact::Dropped {
                process: self.id,
                tid: None,
                events,
            });
        }
        let record_ticks =
            header.calibration_ticks.load(Relaxed) as f64 / CALIBRATION_EVENTS as f64;
        let records = std::mem::take(&mut self.records) as f64;
        let recording_ns = (records * record_ticks * clock.ns_per_tick(u64::MAX)) as u64;
        let waiting_ns = since(&mut self.told.waited_ns, header.waited_ns.load(Relaxed));
        if recording_ns > 0 || waiting_ns > 0 {
            output.fact(Fact::Overhead {
                recording_ns,
                waiting_ns,
            });
        }
    }

    fn tell_limits(&mut self, output: &Output) {
        let layout = self.mapping.pool().layout();
        let new = self.mapping.pool().header().limits.load(Relaxed) & !self.told.limits;
        self.told.limits |= new;
        let tell = |bit: u32, message: std::fmt::Arguments<'_>| {
            if new & bit != 0 {
                self.warn(code::LIMIT_REACHED, message, output);
            }
        };
        tell(
            limit::NAMES,
            format_args!(
                "used over {} names or {} KiB of them, and later ones are merged as \"(too many names)\"; \
             keep step numbers and the like out of names",
                layout.names(),
                layout.text_words() / 128,
            ),
        );
        tell(
            limit::DEPTH,
            format_args!(
                "had over {MAX_DEPTH} regions open on a thread, and deeper ones were not recorded; \
             look for a begin without its end",
            ),
        );
        tell(
            limit::PAUSES,
            format_args!(
                "paused over {} times, and was measured without a break after that; pause less often",
                layout.switches() / 2,
            ),
        );
        tell(
            limit::TEXT,
            format_args!(
                "used a name or value of over {MAX_TEXT_BYTES} bytes, which was cut there"
            ),
        );
    }

    fn tell_unfinished(&self, ending: Ending, output: &Output) {
        if ending == Ending::Detached && self.recording {
            let message = format_args!(
                "was still running when the program ended, and is measured only until then; \
                 have the program wait for it"
            );
            self.warn(code::NOT_MEASURED, message, output);
        } else if ending != Ending::Exited && self.names.uses_gpu {
            let message = format_args!(
                "ended without its exit handlers, so its last kernels and copies, which the GPU \
                 tracer still held, may be missing"
            );
            self.warn(code::NOT_MEASURED, message, output);
        }
    }

    fn warn(&self, code: &str, message: std::fmt::Arguments<'_>, output: &Output) {
        output.fact(Fact::Warning(Warning::new(
            code,
            format!("{} {message}", self.name),
        )));
    }
}
