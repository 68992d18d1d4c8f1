//! The collector's state, and one round of its work.

use std::io;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::Duration;

use ergscope_model::{Anchor, Ending, Fact, Status, Warning, code};
use ergscope_store::Writer;
use ergscope_wire::hello::{BOOT_CLOCK, COUNTER_CLOCK, NO_RANK, letter_when};
use rustc_hash::FxHashSet;

use crate::batch::Detail;
use crate::clock::{Timekeeper, boot_ns};
use crate::control::{Closed, Company, Job, Welcome, Written};
use crate::door::{Arrival, Door};
use crate::exits::Hold;
use crate::guest::Guest;
use crate::lane::Horizon;
use crate::libraries::Libraries;
use crate::life::Life;
use crate::names::{NodeNames, readable};
use crate::output::Output;
use crate::power::Power;
use crate::sampling::Sampling;
use crate::workers::Workers;

/// How often unfinished blocks are read and all is written. With [`SETTLE_NS`] it
/// bounds what a kill of the collector loses.
const FLUSH_NS: u64 = 250_000_000;

/// A thread may be preempted between reading the clock and publishing the event.
const SETTLE_NS: u64 = 100_000_000;

/// The length of a profile's slices: no sensor is faster, and without one only `--since` needs them.
const SLICE_NS: u64 = 1_000_000;
const SLICE_NS_WITHOUT_SENSORS: u64 = 10_000_000;

pub struct Collector {
    job: Job,
    output: Output,
    time: Timekeeper,
    door: Door,
    power: Power,
    sampling: Sampling,
    names: NodeNames,
    libraries: Libraries,
    workers: Workers,
    guests: Vec<Guest>,
    arrivals: u32,
    /// The ids of the processes that have come, and of the programs that `ergscope run` started.
    met: FxHashSet<u32>,
    programs: Vec<u32>,
    started_ns: u64,
    measured_ns: Range<u64>,
    flushed_ns: u64,
    /// The value of `ERGSCOPE_COLLECTOR` that leads here.
    address: String,
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Collector {
    /// Makes the file and reads the sensors. The run's time starts when this returns.
    pub fn start(job: Job) -> io::Result<Self> {
        let counter = job.uses_counter;
        let mut time = Timekeeper::new(counter);
        let output = Output::new(Writer::create(Path::new(&job.file)).map_err(io::Error::other)?);
        output.fact(Fact::Node {
            host: job.host.clone(),
        });
        if let Some(id) = job.daemon.clone() {
            output.fact(Fact::Daemon { id });
        }
        output.fact(Fact::Anchor(time.first()));
        let clock_name = if counter {
            "cycle counter"
        } else {
            "CLOCK_BOOTTIME"
        };
        for (key, value) in job
            .metadata
            .iter()
            .cloned()
            .chain([("ergscope.clock".into(), clock_name.into())])
        {
            output.fact(Fact::Metadata { key, value });
        }
        for warning in &job.warnings {
            output.fact(Fact::Warning(warning.clone()));
        }
        if !job.cpu_counters.is_empty() {
            let list = job.cpu_counters.clone();
            output.fact(Fact::CpuCounters { list });
        }
        let names = NodeNames::new(job.filter.clone(), &output);
        let workers = Workers::new(Detail::Events)?;
        let sampling = Sampling::start(&job, counter, &output)?;
        let power = Power::start(&job, &output)?;

        // Remote ranks that find it open start at once.
        let door = Door::open(&job.door)?;

        let anchor = time.anchor();
        let time_ns = anchor.boot_ns.saturating_sub(nanoseconds(job.late));
        let from_ns = time_ns.saturating_add(nanoseconds(job.delay));
        let until_ns = job
            .duration
            .map(|duration| from_ns.saturating_add(nanoseconds(duration)));
        let from_ns = from_ns.max(anchor.boot_ns);
        let until_ns = until_ns.map(|until_ns| until_ns.max(from_ns));
        if job.company == Company::Remote {
            output.fact(Fact::Remote);
        }
        output.fact(Fact::Anchor(anchor));
        output.fact(Fact::Started {
            time_ns,
            from_ns,
            until_ns,
            paused: job.start_paused,
        });
        output.flush().map_err(|cause| {
            io::Error::other(format!(
                "cannot write {:?}: {cause}; choose another folder with -o",
                job.file
            ))
        })?;
        let letter = if counter { COUNTER_CLOCK } else { BOOT_CLOCK };
        let letter = char::from(letter_when(letter, job.start_paused));
        Ok(Self {
            address: format!("{letter}{}", job.door),
            job,
            output,
            time,
            door,
            power,
            sampling,
            names,
            libraries: Libraries::default(),
            workers,
            guests: Vec::new(),
            arrivals: 0,
            met: FxHashSet::default(),
            programs: Vec::new(),
            started_ns: anchor.boot_ns,
            measured_ns: from_ns..until_ns.unwrap_or(u64::MAX),
            flushed_ns: anchor.boot_ns,
        })
    }

    pub fn welcome(&self) -> Welcome {
        Welcome {
            address: self.address.clone(),
            timers: self.sampling.address(),
            file: self.job.file.clone(),
        }
    }

    pub fn program_started(&mut self, pid: u32) {
        self.programs.push(pid);
        if self.has_met(pid) {
            self.libraries.look_at(pid, &self.output);
        }
    }

    /// Names a rank that failed, because the node's status is only that of the first.
    pub fn program_ended(&self, rank: Option<u32>, status: Status) {
        if let (Some(rank), Status::Signal(signal)) = (rank, status) {
            self.output.fact(Fact::RankKilled { rank, signal });
        }
    }

    pub fn is_standalone(&self) -> bool {
        matches!(self.job.company, Company::Standalone { .. })
    }

    pub fn has_guests(&self) -> bool {
        self.guests.iter().any(|guest| !guest.has_ended())
    }

    pub fn has_met(&self, pid: u32) -> bool {
        self.met.contains(&pid)
    }

    /// Counts a process and its descendants as the job's, with the time that they have used.
    pub fn count_cpu_time_of(&self, pid: u32) {
        if self.job.company != Company::Alone {
            self.power.count_cpu_time_of(pid);
        }
    }

    /// Whether every process waits at its exit, and `none_is_expected`. If not, those go.
    pub fn all_are_leaving(&mut self, none_is_expected: bool) -> bool {
        let stays = |guest: &Guest| {
            !guest.has_ended() && guest.hold.as_ref().is_some_and(|it| !it.is_waiting())
        };
        let all = none_is_expected && !self.guests.iter().any(stays);
        for guest in &mut self.guests {
            if guest.hold.as_ref().is_some_and(Hold::is_waiting) {
                self.power.count_cpu_time_of(guest.life.pid());
                guest.hold.take_if(|_| !all);
            }
        }
        all
    }

    pub fn take_holds(&mut self) -> Vec<Hold> {
        self.guests
            .iter_mut()
            .filter_map(|guest| guest.hold.take())
            .collect()
    }

    /// What becomes readable when a process comes or goes.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.guests
            .iter()
            .filter_map(|guest| guest.life.descriptor())
            .chain(self.door.descriptors())
    }

    /// Takes in new processes and notes ended ones. `ready` follows [`Self::descriptors`].
    pub fn meet(&mut self, mut ready: impl Iterator<Item = bool>) {
        let now = self.time.anchor().ticks;
        let gone = |guest: &Guest| {
            (guest.life.descriptor().is_none() || ready.next() == Some(true))
                && guest.life.is_over()
        };
        let gone: Vec<bool> = self.guests.iter().map(gone).collect();
        // Arrivals first: a program that called `exec` ended then, not when its successor did.
        self.admit_arrivals();
        for (guest, _) in self.guests.iter_mut().zip(gone).filter(|&(_, gone)| gone) {
            guest.end(Ending::Vanished, now);
        }
    }

    fn admit_arrivals(&mut self) {
        for arrival in self.door.arrivals(self.sampling.memory()) {
            self.admit(arrival);
        }
        if self.door.take_overflow() {
            let message = "some processes may not have been measured: they started while the \
                           collector was stopped or stuck, and its queue was full; raise \
                           net.core.somaxconn, or write the run to a faster disk";
            self.output
                .fact(Fact::Warning(Warning::new(code::NOT_MEASURED, message)));
        }
    }

    fn admit(
        &mut self,
        Arrival {
            pid,
            hello,
            mapping,
        }: Arrival,
    ) {
        self.met.insert(pid);
        if self.programs.contains(&pid) || hello.rank != NO_RANK {
            self.libraries.look_at(pid, &self.output);
        }
        for earlier in self
            .guests
            .iter_mut()
            .filter(|guest| guest.life.pid() == pid)
        {
            earlier.end(Ending::Replaced, hello.start_ticks);
        }
        let name = readable(
            hello
                .name
                .split(|&byte| byte == 0)
                .next()
                .unwrap_or_default(),
        );
        let id = self.arrivals;
        self.arrivals += 1;
        self.output.fact(Fact::Process {
            id,
            pid,
            name: name.clone(),
            rank: Some(hello.rank).filter(|&rank| rank != NO_RANK),
            time_ns: self.time.clock.boot_ns(hello.start_ticks),
            paused: hello.paused != 0,
        });
        if let size @ 1.. = hello.ranks {
            self.output.fact(Fact::Ranks { process: id, size });
        }
        match mapping {
            Ok(mapping) => {
                let mut guest = Guest::new(id, name, Life::watch(pid), mapping, &hello);
                if self.job.company == Company::Remote {
                    guest.hold_exit();
                    self.power.count_cpu_time_of(pid);
                }
                self.guests.push(guest);
            }
            Err(cause) => {
                let message = format!(
                    "{name} was not measured, because it could not share memory with ergscope: \
                     {cause}; raise `ulimit -f`, `-n` or `-v` if one is low"
                );
                self.output
                    .fact(Fact::Warning(Warning::new(code::NOT_MEASURED, message)));
            }
        }
    }

    /// Reads what is waiting, and writes everything out when that is due.
    /// Returns whether any lane had blocks.
    pub fn round(&mut self) -> bool {
        let now = self.time.anchor();
        for guest in &mut self.guests {
            guest.sample_untimed(now.ticks);
        }
        let due = now.boot_ns - self.flushed_ns >= FLUSH_NS;
        let settled =
            Horizon::Settled(self.time.clock.ticks(now.boot_ns.saturating_sub(SETTLE_NS)));
        let busy = self.drain(if due { settled } else { Horizon::Sealed });
        if due {
            // A failure is kept, and told at the end.
            let _ = self.write(now);
        }
        busy
    }

    fn write(&mut self, now: Anchor) -> Closed {
        self.flushed_ns = now.boot_ns;
        self.output.fact(Fact::Anchor(now));
        self.names.functions.tidy();
        self.workers.write(&self.output);
        self.sampling.write(&self.output);
        self.power.write(&self.output);
        for guest in &mut self.guests {
            if guest.is_due_for_a_look() {
                self.libraries.look_at(guest.life.pid(), &self.output);
            }
        }
        self.output.flush()
    }

    /// Writes the events up to `time_ns`, and has the sensors read past it.
    pub fn settle(&mut self, time_ns: u64) {
        let now = self.time.anchor();
        self.power.ask_for(now.boot_ns);
        let ticks = self.time.clock.ticks(time_ns.min(now.boot_ns));
        self.drain(Horizon::Settled(ticks));
        let _ = self.write(now);
    }

    pub fn ignore_samples_of(&mut self, pid: u32) {
        self.sampling.ignore(pid);
    }

    pub fn has_readings_past(&self, time_ns: u64) -> bool {
        self.power.has_reached(time_ns)
    }

    /// The process that `asker` means by `pid`, which differs if they are in a container.
    pub fn meant_by(&self, pid: u32, asker: u32) -> Option<u32> {
        ergscope_sampler::outer_id(pid, asker, self.guests.iter().map(|it| it.life.pid()))
    }

    /// Writes the readings that [`Self::settle`] asked for.
    pub fn written(&mut self, pid: u32) -> Written {
        self.power.write(&self.output);
        let is_asker = |guest: &&Guest| guest.life.pid() == pid && !guest.has_ended();
        let file = &self.job.file;
        Written {
            file: std::path::absolute(file).map_or_else(|_| file.clone(), Into::into),
            process: self.guests.iter().find(is_asker).map(|guest| guest.id),
            company: self.job.company,
            closed: self.output.flush(),
        }
    }

    fn drain(&mut self, horizon: Horizon) -> bool {
        self.apply_trace_limit();
        let (clock, output) = (&self.time.clock, &self.output);
        let Range { start, end } = self.measured_ns;
        // An open end stays open, whatever the error of a young clock.
        let within = if start == self.started_ns {
            0
        } else {
            clock.ticks(start)
        }..if end == u64::MAX {
            end
        } else {
            clock.ticks(end)
        };
        let pools: Vec<_> = self.guests.iter().map(Guest::pool).collect();
        for guest in &mut self.guests {
            guest.scan(horizon, self.time.ticker);
            guest.catch_up(&mut self.names, &pools, clock, output);
        }
        self.sampling.hand_out(&mut self.guests, clock);
        let lanes: Vec<_> = self
            .guests
            .iter_mut()
            .flat_map(|guest| guest.work(within.clone(), clock))
            .collect();
        let busy = horizon == Horizon::Sealed && !lanes.is_empty();
        self.workers.drain(lanes, output);
        self.sampling
            .gather(&mut self.guests, horizon, within.clone(), clock, output);
        self.guests.retain_mut(|guest| {
            guest.close_ranges(within.clone(), clock, self.workers.own_batch(), output);
            guest.settle(clock, output);
            !guest.has_ended()
        });
        busy
    }

    fn apply_trace_limit(&mut self) {
        let reached =
            |limit: &u64| self.workers.detail() == Detail::Events && self.output.bytes() >= *limit;
        let Some(limit) = self.job.trace_limit.filter(reached) else {
            return;
        };
        let slice_ns = if self.power.has_sensors {
            SLICE_NS
        } else {
            SLICE_NS_WITHOUT_SENSORS
        };
        let slice_ticks = self.time.clock.ticks_in(slice_ns);
        let Ok(folding) = Workers::new(Detail::Totals {
            slice_ns,
            slice_ticks,
        }) else {
            return;
        };
        std::mem::replace(&mut self.workers, folding).write(&self.output);
        if self.job.warn_at_limit {
            let seconds = (boot_ns() - self.started_ns) as f64 / 1e9;
            let message = format!(
                "the trace reached its limit of {limit} bytes after {seconds:.1} s; later events \
                 are kept as totals, which stay exact; raise --trace-limit to keep them all"
            );
            self.output
                .fact(Fact::Warning(Warning::new(code::TRACE_LIMIT, message)));
        }
    }

    /// Reads all that is left and closes the run. Processes that still run are let go.
    pub fn finish(mut self, time_ns: u64, status: Option<Status>) -> Closed {
        self.admit_arrivals();
        if self.door.has_unheard_callers() {
            let message = "some processes were not measured, because the collector ran out of \
                           descriptors; raise `ulimit -n`";
            self.output
                .fact(Fact::Warning(Warning::new(code::NOT_MEASURED, message)));
        }
        self.time.anchor();
        let ticks = self.time.clock.ticks(time_ns);
        for guest in &mut self.guests {
            guest.end(
                if guest.life.is_over() {
                    Ending::Vanished
                } else {
                    Ending::Detached
                },
                ticks,
            );
        }
        self.drain(Horizon::Ended(ticks));
        self.sampling.write(&self.output);
        self.workers.write(&self.output);
        if self.programs.iter().any(|pid| !self.met.contains(pid)) {
            self.output
                .fact(Fact::Warning(self.job.if_unmeasured.clone()));
        }
        self.power.finish(&self.output);
        self.output.fact(Fact::Anchor(self.time.anchor()));
        self.output.close(&Fact::Ended { time_ns, status })
    }
}
