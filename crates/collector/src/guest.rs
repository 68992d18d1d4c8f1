//! One measured process, from its arrival to its end.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ergscope_model::{Clock, Ending, Fact, Schedule, Thread, Warning, code};
use ergscope_wire::block::Phase;
use ergscope_wire::hello::Hello;
use ergscope_wire::pool::{Pool, Size};
use rustc_hash::FxHashMap;

use crate::account::Account;
use crate::batch::Batch;
use crate::clock::Ticker;
use crate::damage::Damage;
use crate::door::Mapping;
use crate::exits::Hold;
use crate::lane::{Context, Horizon, Lane, Waiting};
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
    /// When its throttled functions were last sampled.
    sampled_ticks: Option<u64>,
    /// By [`Size`]: how many blocks it has.
    born: [usize; 2],
    account: Account,
    damage: Damage,
}

impl Guest {
    pub fn new(id: u32, name: String, life: Life, mapping: Mapping, hello: &Hello) -> Self {
        Self {
            id,
            name,
            life,
            resources: Watch::default(),
            hold: None,
            mapping: Arc::new(mapping),
            names: ProcessNames::new(),
            switches: Switches::new(hello.paused != 0),
            thread_switches: ThreadSwitches::default(),
            ranges: Mutex::default(),
            lanes: FxHashMap::default(),
            horizon: Horizon::Sealed,
            ending: None,
            recording: false,
            writes: 0,
            sampled_ticks: None,
            born: [0; 2],
            account: Account::default(),
            damage: Damage::new(hello.start_ticks),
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
            _ if self.damage.is_found() => (ending, ticks),
            0 => (ending, ticks),
            exit_ticks => (Ending::Exited, exit_ticks.min(ticks)),
        };
        (self.ending, self.horizon) = (Some(ending), Horizon::Ended(ticks));
    }

    /// Hands each lane its blocks. Unfinished ones are left alone until there is a
    /// horizon, because reading them takes cache lines from their writers.
    pub fn scan(&mut self, horizon: Horizon, ticker: Ticker) {
        self.damage.ticker = ticker;
        self.count_blocks();
        if self.damage.is_found() {
            self.end(Ending::Detached, ticker.now());
        }
        if !self.has_ended() {
            self.horizon = horizon;
        }
        let pool = self.mapping.pool();
        for (size, born) in Size::ALL.into_iter().zip(self.born) {
            for (index, state) in pool.states(size).iter().enumerate().take(born) {
                let sealed = match state.phase() {
                    Phase::Sealed => true,
                    Phase::Writing if self.horizon != Horizon::Sealed => false,
                    Phase::Writing | Phase::Idle => continue,
                    Phase::Overwritten => return self.damage.note(),
                };
                let Some(block) = pool.block(size, index) else {
                    break;
                };
                let writer = block.writer();
                // Reading on could give memory to every block that was never born.
                if !self.damage.check(writer.tid != 0) {
                    return;
                }
                let lane = self.lanes.entry(writer.lane);
                let lane = lane.or_insert_with(|| Lane::new(self.id, writer));
                lane.waiting.push(Waiting {
                    size,
                    index,
                    snapshot: block.snapshot(sealed),
                });
            }
        }
    }

    fn count_blocks(&mut self) {
        let pool = self.mapping.pool();
        for (size, known) in Size::ALL.into_iter().zip(&mut self.born) {
            let born = pool.header().born[size as usize].load(Relaxed) as usize;
            if (self.damage).check((*known..=pool.layout().blocks(size)).contains(&born)) {
                *known = born;
            }
        }
        // A writer holds a block until it ends.
        (self.damage).check(self.lanes.len() <= self.born.iter().sum());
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
        self.count_blocks();
        for (block, running) in untimed::running(self.mapping.pool(), self.born) {
            let writer = block.writer();
            let lane = self.lanes.entry(writer.lane);
            let lane = lane.or_insert_with(|| Lane::new(self.id, writer));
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
        (self.damage).check(self.names.refresh(pool, node, output).is_ok());
        self.names.name_code(pool, node, pools, output);
        self.thread_switches.refresh(pool, &self.damage);
        let mut active = !self.lanes.is_empty();
        while let Some((ticks, measuring)) = self.switches.next_change(pool, &self.damage) {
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
            damage: &self.damage,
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
            let message = format!(
                "had over {MAX_WAITING} ranges open, and further ones were not recorded; look \
                 for a start without its stop"
            );
            self.warn(code::LIMIT_REACHED, message, output);
        } else if strays > 0 {
            let message = format!("stopped ranges that were not open ({strays}); check their ids");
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
            self.account.records += std::mem::take(&mut lane.records) + lane.untimed.take_cost();
            // A lane that damage has ended must not start again on its later blocks.
            !lane.ended || self.damage.is_found()
        });
        let pool = self.mapping.pool();
        if self.horizon != Horizon::Sealed {
            let told = (self.account).tell((self.id, &self.name), pool, clock, output);
            self.damage.check(told.is_some());
            if !self.has_ended() {
                self.resources.look(&self.life);
            }
        }
        if let (Some(ending), Horizon::Ended(ticks)) = (self.ending, self.horizon) {
            output.fact(Fact::ProcessEnded {
                process: self.id,
                time_ns: clock.boot_ns(ticks),
                ending,
                resources: (self.resources.finish(&pool.header().resources))
                    .filter(|_| !self.damage.is_found()),
            });
            self.tell_unfinished(ending, output);
        }
    }

    fn tell_unfinished(&self, ending: Ending, output: &Output) {
        if self.damage.is_found() {
            let message = "wrote over ergscope's event memory, and is measured only until then; \
                           look for a stray pointer in it";
            self.warn(code::DAMAGED_INPUT, message, output);
        } else if ending == Ending::Detached && self.recording {
            let message = "was still running when the program ended, and is measured only until \
                           then; have the program wait for it";
            self.warn(code::NOT_MEASURED, message, output);
        } else if ending != Ending::Exited && self.names.uses_gpu {
            let message = "ended without its exit handlers, so its last kernels and copies, which \
                           the GPU tracer still held, may be missing";
            self.warn(code::NOT_MEASURED, message, output);
        }
    }

    fn warn(&self, code: &str, message: impl std::fmt::Display, output: &Output) {
        output.fact(Fact::Warning(Warning::new(
            code,
            format!("{} {message}", self.name),
        )));
    }
}
