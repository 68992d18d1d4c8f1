//! Looks inside kernels, with hardware counters or by sampling instructions. The hardware does
//! one or the other.

mod api;
mod code;
mod counters;
mod gate;
mod metrics;
mod role;
mod rounds;
mod sampler;
mod sampling;
mod session;

use std::cell::Cell;
use std::sync::Mutex;

use ergscope_adapter_common::counters::Offered;
use ergscope_adapter_common::{Missing, NameKind, Origin, Recorder, gpu_orders, lock};

use crate::driver::Driver;
use crate::functions::{
    CAPTURE_INVALIDATED, CONTEXT_BEGINS, CONTEXT_ENDS, CallData, Cupti, MODULE_LOADED,
    MODULE_UNLOADS, ResourceData,
};
use crate::locate;
use crate::tracer::Tracer;
use api::Api;
use code::Kernels;
use counters::{Counters, Launch, Step};
use gate::Gate;
pub use gate::is_own_thread;
use metrics::Chip;
use role::Kernel;
pub use role::Role;
use sampling::Sampling;

/// This failure ends a capture too.
const CAPTURE_UNJOINED: i32 = 904;

/// The kernel with which CUPTI delays a counted one, under the same correlation id.
pub const OWN_KERNEL: &[u8] = b"WaitNs";

/// The counters of each model of GPU in this machine. Initialises CUDA.
pub fn counters() -> Result<Vec<(String, Vec<Offered>)>, Missing> {
    let driver = Driver::load()?;
    let cupti = locate::choose(driver.major(), &[])?;
    let (api, mut models) = (Api::load(&cupti)?, Vec::new());
    for ordinal in 0..driver.initialize()? {
        let model = driver.model(ordinal);
        if models.iter().all(|(known, _)| *known != model) {
            let offered = Chip::of(api, ordinal, None).and_then(|chip| chip.host()?.offered());
            models.push((model, offered.map_err(|failure| failure.explain(&cupti))?));
        }
    }
    Ok(models)
}

/// How the call that a thread is in has passed the gate.
#[derive(Clone, Copy)]
enum Passage {
    Shared,
    Alone(Step, Launch, Origin),
}

thread_local! {
    static PASSAGE: Cell<Option<(u32, Passage)>> = const { Cell::new(None) };
}

enum Method {
    Counters(Box<Mutex<Counters>>),
    Sampling(Box<Sampling>),
}

pub struct Profiler {
    method: Method,
    gate: Gate,
    kernels: Mutex<Kernels>,
}

impl Profiler {
    /// Gives nothing unless `run` has asked for it, and it can be done.
    pub fn start(recorder: Recorder, cupti: &Cupti, separates: bool) -> Option<Self> {
        let orders = gpu_orders();
        let refuse = |option: &str, Missing { reason, cure }: Missing| {
            recorder.not_measured(&format!("{option} did nothing on CUDA: {reason}; {cure}"));
        };
        let clash = |other| Missing::new(format!("{other} excludes it"), "use each in its own run");
        let (option, method) = match (orders.counter_names().next(), orders.pc_sampling) {
            (None, None) => return None,
            (None, Some(method)) => {
                let sampling = Api::load(cupti).and_then(|api| Sampling::new(api, method));
                (
                    "--pc-sampling",
                    sampling.map(|it| Method::Sampling(it.into())),
                )
            }
            (Some(_), sampling) => {
                if sampling.is_some() {
                    refuse("--pc-sampling", clash("--gpu-counters"));
                }
                let counters = Api::load(cupti).and_then(Counters::new);
                let method = counters.map(|it| Method::Counters(Mutex::new(it).into()));
                ("--gpu-counters", method)
            }
        };
        let method = if separates {
            Err(clash("--separate"))
        } else {
            method
        };
        Some(Self {
            method: method.map_err(|why| refuse(option, why)).ok()?,
            gate: Gate::default(),
            kernels: Mutex::default(),
        })
    }

    pub fn is_counting(&self) -> bool {
        matches!(self.method, Method::Counters(_))
    }

    /// Precedes the driver's call `id`. Says whether it was held up.
    ///
    /// # Safety
    /// `data` must be that of a call with this role.
    pub unsafe fn before(
        &'static self,
        tracer: &'static Tracer,
        (id, role): (u32, Role),
        data: &CallData,
        origin: Origin,
    ) -> bool {
        if PASSAGE.get().is_some() {
            return false;
        }
        // SAFETY: the caller's promise.
        let kernel = unsafe { role.kernel(data) };
        let alone = match (&self.method, kernel) {
            (Method::Sampling(sampling), _) if kernel.is_some() || role == Role::LaunchesGraph => {
                self.sample(tracer, sampling, kernel.map(|it| it.symbol), origin);
                None
            }
            (Method::Counters(counters), Some(kernel)) => {
                self.count(tracer, counters, kernel, data)
            }
            (Method::Counters(counters), None) if role == Role::LaunchesGraph => {
                let message = "kernels in CUDA graphs were not counted, as CUPTI would have to run \
                               them again; turn the program's graphs off to count them";
                lock(counters).warn_once(tracer, "not_measured", message);
                None
            }
            _ => None,
        };
        let passage = alone.map_or(Passage::Shared, |it| Passage::Alone(it.0, it.1, origin));
        if alone.is_none() {
            self.gate.enter();
        }
        if role == Role::BeginsCapture {
            self.gate.count_capture(1);
        }
        PASSAGE.set(Some((id, passage)));
        alone.is_some()
    }

    /// Follows the driver's call `id`.
    pub fn after(&'static self, tracer: &'static Tracer, (id, role): (u32, Role), status: i32) {
        let Some((_, passage)) = PASSAGE.get().filter(|passage| passage.0 == id) else {
            return;
        };
        if let (Passage::Alone(step, launch, origin), Method::Counters(counters)) =
            (passage, &self.method)
        {
            match step {
                Step::Count => lock(counters).stop(tracer, launch, (status == 0).then_some(origin)),
                Step::Try if status == 0 => {
                    let drained = self.gate.drain(&tracer.driver, vec![launch.context]);
                    lock(counters).tried(tracer, launch, drained);
                }
                Step::Try => {}
            }
            self.gate.release();
        } else {
            if let (Role::BeginsCapture, 1..)
            | (Role::EndsCapture, 0 | CAPTURE_INVALIDATED | CAPTURE_UNJOINED) = (role, status)
            {
                self.gate.count_capture(-1);
            }
            self.gate.leave();
        }
        PASSAGE.set(None);
    }

    /// Gives the step if the launch now holds the gate.
    fn count(
        &'static self,
        tracer: &'static Tracer,
        counters: &Mutex<Counters>,
        Kernel {
            symbol,
            handle,
            blocks,
        }: Kernel,
        data: &CallData,
    ) -> Option<(Step, Launch)> {
        (!tracer.recorder.is_paused() && !self.gate.is_capturing()).then_some(())?;
        let launch = Launch {
            context: data.context,
            ordinal: tracer.cupti.ordinal(data.context)?,
            size: (tracer.recorder.define(NameKind::Kernel, symbol), blocks),
        };
        if !lock(&self.kernels).has(symbol) {
            tracer.driver.load_lazy(handle);
        }
        let watch = lock(&self.kernels).watch(symbol);
        let step = lock(counters).choose(tracer, launch, symbol, watch)?;
        let idle = self.gate.hold().and_then(|()| {
            let contexts = lock(counters).contexts(launch);
            (self.gate.drain(&tracer.driver, contexts)).inspect_err(|_| self.gate.release())
        });
        let mut counters = lock(counters);
        idle.map_err(|denial| counters.denied(tracer, launch, denial))
            .ok()?;
        if step == Step::Count && !counters.start(tracer, launch) {
            self.gate.release();
            return None;
        }
        Some((step, launch))
    }

    fn sample(
        &'static self,
        tracer: &'static Tracer,
        sampling: &Sampling,
        kernel: Option<&[u8]>,
        origin: Origin,
    ) {
        if let Some(kernel) = kernel.filter(|_| self.gate.is_capturing()) {
            return sampling.captured(kernel);
        }
        if sampling.has_switched(tracer) && self.gate.hold().is_ok() {
            if self.gate.drain(&tracer.driver, sampling.contexts()).is_ok() {
                sampling.flush(tracer, &self.kernels);
            }
            self.gate.release();
        }
        sampling.launched(kernel, origin);
    }

    /// # Safety
    /// `data` must be what CUPTI passes for the resource callback `id`.
    pub unsafe fn on_resource(&self, tracer: &Tracer, id: u32, data: &ResourceData) -> Option<()> {
        match (id, &self.method) {
            (MODULE_LOADED, method) => {
                // SAFETY: the caller's promise.
                let cubin = unsafe { data.code() }?;
                lock(&self.kernels).add(cubin);
                if let Method::Sampling(sampling) = method {
                    sampling.module_loaded(tracer, cubin);
                }
            }
            (CONTEXT_BEGINS, Method::Sampling(sampling)) => {
                sampling.context_begins(tracer, data.context, tracer.cupti.ordinal(data.context)?);
            }
            // Other code may get the same addresses.
            (MODULE_UNLOADS, Method::Sampling(sampling)) => sampling.collect(tracer, &self.kernels),
            (CONTEXT_ENDS, Method::Sampling(sampling)) => {
                sampling.end(tracer, &self.kernels, Some(data.context));
            }
            (CONTEXT_ENDS, Method::Counters(counters)) => lock(counters).context_ends(data.context),
            _ => {}
        }
        Some(())
    }

    pub fn tick(&self, tracer: &Tracer) {
        if let Method::Sampling(sampling) = &self.method {
            sampling.collect(tracer, &self.kernels);
        }
    }

    /// Records what is left, and gives the hardware back, unless a kernel goes on and on.
    pub fn finish(&'static self, tracer: &'static Tracer) {
        if self.gate.close() {
            gate::within_patience(move || match &self.method {
                Method::Counters(counters) => lock(counters).finish(tracer),
                Method::Sampling(sampling) => sampling.end(tracer, &self.kernels, None),
            });
        }
    }
}
