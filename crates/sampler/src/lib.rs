//! Takes and unwinds samples of other processes' call stacks.
//!
//! A [`Sampler`] lives in the collector. The kernel's perf events, or timers inside the program,
//! only copy a thread's registers and the top of its stack. All that could fail or take long
//! happens here: finding the code's files, and following their unwind tables.

mod container;
mod image;
mod memory;
mod method;
mod origin;
mod perf;
mod python;
mod rules;
mod search;
mod space;
mod timers;
mod unwind;

use std::os::fd::BorrowedFd;

use ergscope_model::{Clock, Fact, NewPlaces, Place, Reach, Warning, code};
use ergscope_wire::stacks::who;

pub use container::outer_id;
pub use method::{Choice, Method, Obstacle, Plan, probe};

use image::Images;
use perf::Perf;
use python::Python;
use timers::Timers;

/// A sample that was unwound.
#[derive(Clone, Debug)]
pub struct Taken {
    /// The thread's process.
    pub pid: u32,
    /// The thread, by the id that it has in its own container.
    pub tid: u32,
    /// The process that started the program; after `fork`, an ancestor.
    pub founder: u32,
    /// When the process forked or started.
    pub born_ticks: u64,
    /// When it was taken.
    pub ticks: u64,
    /// The CPU time that it stands for.
    pub weight_ns: u64,
    /// The innermost frame first.
    pub stack: Vec<Place>,
    /// How far that goes.
    pub reach: Reach,
}

/// Samples the programs that one process starts, and all that they start.
pub struct Sampler {
    method: Method,
    perf: Option<Perf>,
    timers: Timers,
    images: Images,
    python: Python,
    places: NewPlaces,
    told_untimed: bool,
}

impl Sampler {
    /// Begins with the next program that the process `parent` starts. `uses_counter` says whether
    /// ticks are the cycle counter's.
    pub fn start(plan: Plan, parent: u32, uses_counter: bool) -> Result<Self, Obstacle> {
        let period_ns = plan.period_ns();
        let (method, perf) = method::choose(plan.choice, || Perf::open(parent, period_ns))?;
        let who = match method {
            Method::Timers { .. } => who::ALL,
            Method::Perf { python: true, .. } => who::PYTHON,
            Method::Perf { python: false, .. } => who::NONE,
        };
        let timers = Timers::new(who, period_ns, uses_counter).map_err(|cause| Obstacle {
            reason: format!("cannot make shared memory for the samples: {cause}"),
            cure: "raise `ulimit -f` or `-v` if one is low".to_owned(),
        });
        Ok(Self {
            method,
            perf,
            timers: timers?,
            images: Images::default(),
            python: Python::default(),
            places: NewPlaces::default(),
            told_untimed: false,
        })
    }

    /// How it samples.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// The value that programs need in [`VARIABLE`](ergscope_wire::stacks::VARIABLE).
    pub fn variable(&self) -> &str {
        self.timers.variable()
    }

    /// The memory that the variable leads to, for processes that cannot follow it.
    pub fn memory(&self) -> BorrowedFd<'_> {
        self.timers.descriptor()
    }

    /// Samples a process of the run even if another parent started it, as a launcher does ranks.
    pub fn expect(&mut self, pid: u32) {
        self.perf.iter_mut().for_each(|perf| perf.expect(pid));
    }

    /// Every sample that was taken so far and not given yet. `now_ns` reads `CLOCK_BOOTTIME`.
    pub fn collect(&mut self, now_ns: fn() -> u64, clock: &Clock) -> Vec<Taken> {
        let mut taken = self.timers.collect(&mut self.images, &mut self.python);
        if let Some(perf) = &mut self.perf {
            taken.iter().for_each(|sample| perf.yield_to(sample));
            perf.collect(now_ns, clock, &mut self.images, &mut taken);
        }
        taken
    }

    /// Forgets what only ended processes needed. It is meant for a few calls a second.
    pub fn tidy(&mut self) {
        self.timers.tidy();
        self.perf.iter_mut().for_each(Perf::tidy);
        self.images.tidy();
    }

    /// How many samples were lost since the last call.
    pub fn take_lost(&mut self) -> u64 {
        self.timers.take_lost() + self.perf.as_mut().map_or(0, Perf::take_lost)
    }

    /// Notes that a stack is going to be stored.
    pub fn keep(&mut self, stack: &[Place]) {
        let is_code = |(_, place): &(usize, &Place)| place.module != Default::default();
        for (depth, &place) in stack.iter().enumerate().filter(is_code) {
            if let Some(module) = self.images.take_unstated(place.module) {
                self.places.module(&module);
            }
            match depth {
                0 => self.places.sampled(place),
                _ => self.places.named(place),
            }
        }
    }

    /// What must be stored before the stacks that were kept since the last call.
    pub fn take_facts(&mut self) -> Vec<Fact> {
        let mut facts = self.python.take_facts();
        facts.extend(self.places.take());
        if let Some(cause) = self.perf.as_mut().and_then(Perf::take_failure) {
            let message = format!(
                "some processes were not sampled: {cause}; raise `ulimit -Hn`, or use --sampler timer"
            );
            facts.push(Fact::Warning(Warning::new(code::NOT_MEASURED, message)));
        }
        // Perf events stand in for a missing timer.
        if self.perf.is_none() && !self.told_untimed && self.timers.has_untimed_threads() {
            self.told_untimed = true;
            let message = "some threads were not sampled: they could have no timer, or use a \
                signal stack of under 16 KiB; raise `ulimit -i`, or sample with perf events";
            facts.push(Fact::Warning(Warning::new(code::NOT_MEASURED, message)));
        }
        facts
    }
}
