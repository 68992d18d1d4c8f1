//! `--gpu-counters`: chooses the launches that are counted, and counts them.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use ergscope_adapter_common::kernels::Filter;
use ergscope_adapter_common::{Missing, Origin, gpu_orders};

use super::api::{Api, Context, Failure};
use super::code::Watch;
use super::gate::{Denial, PATIENCE};
use super::metrics::{Chip, Plan};
use super::rounds::{Rounds, Size};
use crate::records::{CONCURRENT_KERNEL, SERIAL_KERNEL};
use crate::tracer::Tracer;
use crate::tripwire;

/// Counted launches may take this much longer than the rest of the program.
const ALLOWANCE: Duration = Duration::from_secs(10);
/// So many grids of a kernel get their first value whatever that adds.
const FIRST_SIZES: usize = 16;
const MOST_TIMEOUTS: u32 = 10;

/// Parts of the names of kernels that wait for other devices.
const COMMUNICATING: [&str; 4] = ["nccl", "nvshmem", "mscclpp", "cross_device"];

/// A launch of one kernel.
#[derive(Clone, Copy)]
pub struct Launch {
    pub context: Context,
    pub ordinal: u32,
    pub size: Size,
}

/// What is done with a launch, which has the GPU to itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// It runs as usual, and shows whether its kernel finishes without later work.
    Try,
    Count,
}

struct Kernel {
    /// Nothing if it is never counted.
    step: Option<Step>,
    watch: Watch,
    first_sizes: HashSet<(u32, u64)>,
    has_value: bool,
    sits_out: bool,
    has_timed_out: bool,
}

pub struct Counters {
    api: Api,
    filter: Filter,
    kernels: HashMap<u32, Kernel>,
    /// By ordinal; nothing where counting has failed.
    devices: HashMap<u32, Option<Rounds>>,
    began: Instant,
    /// The time in counted launches, and the start of the latest.
    added: Duration,
    started: Instant,
    timeouts: u32,
    said: HashSet<String>,
}

impl Counters {
    pub fn new(api: Api) -> Result<Self, Missing> {
        let pattern = Some(gpu_orders().kernels).filter(|pattern| !pattern.is_empty());
        let filter = Filter::new(pattern)
            .map_err(|cause| Missing::new(format!("--kernels is {cause}"), "correct it"))?;
        Ok(Self {
            api,
            filter,
            kernels: HashMap::new(),
            devices: HashMap::new(),
            began: Instant::now(),
            added: Duration::ZERO,
            started: Instant::now(),
            timeouts: 0,
            said: HashSet::new(),
        })
    }

    pub fn warn_once(&mut self, tracer: &Tracer, code: &str, message: &str) {
        if !self.said.contains(message) {
            tracer.recorder.warn(code, message);
            self.said.insert(message.to_owned());
        }
    }

    /// What to do with a launch of the kernel `symbol`, if anything.
    pub fn choose(
        &mut self,
        tracer: &Tracer,
        launch: Launch,
        symbol: &[u8],
        watch: Watch,
    ) -> Option<Step> {
        let (name, blocks) = launch.size;
        let finished = match self.devices.get(&launch.ordinal) {
            Some(rounds) => rounds.as_ref()?.finished(launch.size),
            None => 0,
        };
        (self.timeouts < MOST_TIMEOUTS && self.filter.takes(name, symbol)).then_some(())?;
        // A later module may bring other code under the same name.
        if self.kernels.get(&name).is_none_or(|it| it.watch < watch) {
            let kernel = Kernel {
                step: self.first_step(tracer, symbol, watch),
                watch,
                first_sizes: HashSet::new(),
                has_value: false,
                sits_out: false,
                has_timed_out: false,
            };
            self.kernels.insert(name, kernel);
        }
        let kernel = self.kernels.get_mut(&name)?;
        if kernel.first_sizes.len() < FIRST_SIZES {
            kernel.first_sizes.insert((launch.ordinal, blocks));
        }
        let is_first = finished == 0 && kernel.first_sizes.contains(&(launch.ordinal, blocks));
        let is_affordable = 2 * self.added < ALLOWANCE + self.began.elapsed();
        let takes_part = !std::mem::take(&mut kernel.sits_out) && (is_first || is_affordable);
        kernel.step.filter(|_| takes_part)
    }

    fn first_step(&mut self, tracer: &Tracer, symbol: &[u8], watch: Watch) -> Option<Step> {
        let text = String::from_utf8_lossy(symbol).to_lowercase();
        let refusal = match watch {
            _ if COMMUNICATING.iter().any(|part| text.contains(part)) => {
                "kernels that communicate between GPUs were not counted: alone they would never \
                 finish"
            }
            Watch::System if gpu_orders().kernels.is_empty() => {
                "kernels that may wait for the host (they have volatile loads, or their code is \
                 unknown) were not counted, as that could hang; choose those that never wait with \
                 --kernels"
            }
            Watch::Nobody => return Some(Step::Count),
            _ => return Some(Step::Try),
        };
        self.warn_once(tracer, "not_measured", refusal);
        None
    }

    /// The contexts that must be idle for a launch to be counted.
    pub fn contexts(&self, launch: Launch) -> Vec<Context> {
        let rounds = self.devices.get(&launch.ordinal).and_then(Option::as_ref);
        let other = rounds.and_then(Rounds::context);
        let other = other.filter(|&other| other != launch.context);
        other.into_iter().chain([launch.context]).collect()
    }

    /// Notes that a launch did not get the GPU to itself.
    pub fn denied(&mut self, tracer: &Tracer, launch: Launch, denial: Denial) {
        if denial == Denial::TimedOut {
            self.timeouts += 1;
            // The second time is no accident: this is the kernel that the others wait for.
            if let Some(kernel) = self.kernels.get_mut(&launch.size.0)
                && std::mem::replace(&mut kernel.has_timed_out, true)
            {
                kernel.step = None;
            }
            let message = format!(
                "some launches were not counted, because GPU work was still running after \
                 {PATIENCE:?} and may have been waiting for them"
            );
            self.warn_once(tracer, "not_measured", &message);
        }
    }

    /// Notes how a [`Step::Try`] ended.
    pub fn tried(&mut self, tracer: &Tracer, launch: Launch, drained: Result<(), Denial>) {
        if let Some(kernel) = self.kernels.get_mut(&launch.size.0) {
            kernel.step = drained.is_ok().then_some(Step::Count);
        }
        if drained == Err(Denial::TimedOut) {
            let message = format!(
                "a kernel that may wait for the host or for later work was not counted: \
                 alone it did not finish in {PATIENCE:?}"
            );
            self.warn_once(tracer, "not_measured", &message);
        }
    }

    /// Begins a [`Step::Count`]. Says whether it has begun.
    pub fn start(&mut self, tracer: &Tracer, launch: Launch) -> bool {
        self.started = Instant::now();
        if !self.devices.contains_key(&launch.ordinal) {
            let rounds = self.prepare(tracer, launch);
            let rounds = rounds.inspect_err(|&failure| refuse(tracer, launch, failure));
            self.devices.insert(launch.ordinal, rounds.ok().flatten());
        }
        let started = self.on_device(tracer, launch, |rounds| {
            // The usual records come from code that CUPTI adds to a kernel, which would be counted.
            record_kernels(tracer, CONCURRENT_KERNEL, SERIAL_KERNEL);
            // SAFETY: `context_ends` ends the session.
            unsafe { rounds.start(launch.context, launch.size) }
                .inspect_err(|_| record_kernels(tracer, SERIAL_KERNEL, CONCURRENT_KERNEL))
        });
        if started.is_some() {
            let message = "--gpu-counters runs each counted kernel alone and holds its launch for \
                           tens of milliseconds; take times and joules from a run without it";
            self.warn_once(tracer, "serialised", message);
        }
        started.is_some()
    }

    /// Ends a [`Step::Count`]. `launched` is nothing if the launch failed.
    pub fn stop(&mut self, tracer: &Tracer, launch: Launch, launched: Option<Origin>) {
        let stopped = self.on_device(tracer, launch, |rounds| {
            let is_whole = rounds.stop(launch.size, launched)?;
            Ok(is_whole.then(|| (rounds.passes(), rounds.finished(launch.size))))
        });
        record_kernels(tracer, SERIAL_KERNEL, CONCURRENT_KERNEL);
        if let Some(Some((passes, rounds))) = stopped
            && let Some(kernel) = self.kernels.get_mut(&launch.size.0)
        {
            kernel.has_value = true;
            // Or a pass could always meet the same step of the program's own cycle. The parity of
            // the bits is a sequence that has no period.
            kernel.sits_out = passes > 1 && rounds.count_ones() % 2 == 1;
        }
        self.added += self.started.elapsed();
    }

    pub fn context_ends(&mut self, context: Context) {
        let all = self.devices.values_mut().flatten();
        all.filter(|rounds| rounds.context() == Some(context))
            .for_each(Rounds::end_session);
    }

    /// Records what is left, and gives the hardware back. Changes this thread's context.
    pub fn finish(&mut self, tracer: &Tracer) {
        let passes = self.devices.values().flatten().map(Rounds::passes).max();
        let has_failed = self.devices.values().any(Option::is_none);
        let kernels = self.kernels.drain();
        let short = kernels.filter(|(_, it)| it.step.is_some() && !it.has_value);
        if short.count() > 0 && !has_failed {
            let need = match passes {
                Some(passes @ 2..) => {
                    format!("this set takes {passes} launches with one grid, and ")
                }
                _ => String::new(),
            };
            tracer.recorder.not_measured(&format!(
                "some kernels lack counters, because they were launched too seldom: {need}the \
                 first launch of a kernel with atomics, fences or volatile loads only shows that \
                 it finishes alone"
            ));
        }
        if let Some(complaint) = self.filter.complaint() {
            tracer.recorder.not_measured(&complaint);
        }
        for mut rounds in self.devices.drain().filter_map(|(_, rounds)| rounds) {
            if let Some(context) = rounds.context() {
                tracer.driver.make_current(context);
            }
            rounds.end_early();
        }
    }

    /// Gives nothing if the device has none of the counters.
    fn prepare(&self, tracer: &Tracer, launch: Launch) -> Result<Option<Rounds>, Failure> {
        let (recorder, ordinal) = (tracer.recorder, launch.ordinal);
        let chip = Chip::of(self.api, ordinal, Some(launch.context))?;
        let (model, names) = (tracer.driver.model(ordinal), gpu_orders().counter_names());
        let (metrics, warnings) = chip.choose(&model, names)?;
        warnings.iter().for_each(|it| recorder.not_measured(it));
        if metrics.is_empty() {
            return Ok(None);
        }
        let plan = Plan::new(chip.host()?, metrics)?;
        recorder.metadata("gpu.counter_passes", &plan.passes.to_string());
        if plan.passes > 1 && plan.metrics.iter().any(|metric| !metric.adds) {
            let message = format!(
                "these counters take {} passes, so a ratio's parts may be from different launches \
                 of one grid; it holds only for a kernel whose launches do the same work",
                plan.passes
            );
            recorder.warn("serialised", &message);
        }
        let device = tracer.device(ordinal);
        Ok(Some(Rounds::new(self.api, recorder, device, plan)))
    }

    /// A failure ends counting on the launch's device.
    fn on_device<T>(
        &mut self,
        tracer: &Tracer,
        launch: Launch,
        work: impl FnOnce(&mut Rounds) -> Result<T, Failure>,
    ) -> Option<T> {
        let device = self.devices.get_mut(&launch.ordinal)?;
        let result = work(device.as_mut()?).inspect_err(|&failure| {
            *device = None;
            refuse(tracer, launch, failure);
        });
        result.ok()
    }
}

fn refuse(tracer: &Tracer, launch: Launch, failure: Failure) {
    let Missing { reason, cure } = failure.explain(&tracer.cupti);
    tracer.recorder.not_measured(&format!(
        "kernels on CUDA device {} were not counted: {reason}; {cure}",
        launch.ordinal
    ));
}

fn record_kernels(tracer: &Tracer, former_kind: u32, kind: u32) {
    let (disable, enable) = (tracer.cupti.disable_records, tracer.cupti.enable_records);
    // SAFETY: the calls have no preconditions.
    tripwire::stepping_over(enable as usize, || unsafe {
        disable(former_kind);
        enable(kind);
    });
}
