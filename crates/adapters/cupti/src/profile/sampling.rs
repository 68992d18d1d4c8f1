//! `--pc-sampling`: one sampler on each device, and names for what they find.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ergscope_adapter_common::samples::{CodeObjects, Spot, Sums};
use ergscope_adapter_common::{Missing, NameKind, Origin, PcSampling, Subject, gpu_orders, lock};

use super::api::{Api, Context, Failure};
use super::code::Kernels;
use super::sampler::{Instruction, Sampler};
use crate::functions::{SUCCESS, Status};
use crate::tracer::Tracer;

/// Four million samples a second on an H100. At CUPTI's own 2^11, its decoder falls behind.
const USUAL_CYCLES: u64 = 1 << 16;

const OUT_OF_MEMORY: Status = 8;

/// The hardware takes a power of two from 2^5 to 2^31.
fn exponent(cycles: u64) -> u32 {
    ((cycles as f64).log2().round() as u32).clamp(5, 31)
}

/// Samples name no launch, so they go to the latest one that they can be from.
#[derive(Default)]
struct Origins {
    kernels: HashMap<Box<[u8]>, Origin>,
    graphs: Option<Origin>,
}

/// Launches from several call paths share none.
fn follow(known: &mut Origin, latest: Origin) {
    let path = if known.path == latest.path {
        known.path
    } else {
        0
    };
    *known = Origin { path, ..latest };
}

pub struct Sampling {
    api: Api,
    exponent: u32,
    /// By ordinal. CUPTI is called under this lock, and under no other.
    samplers: Mutex<HashMap<u32, Sampler>>,
    code: Mutex<CodeObjects>,
    origins: Mutex<Origins>,
    is_paused: AtomicBool,
}

impl Sampling {
    pub fn new(api: Api, method: PcSampling) -> Result<Self, Missing> {
        if method == PcSampling::HostTrap {
            return Err(Missing::new(
                "NVIDIA GPUs have no host-trap method",
                "use --pc-sampling without a method",
            ));
        }
        Ok(Self {
            api,
            exponent: exponent(gpu_orders().pc_interval.unwrap_or(USUAL_CYCLES)),
            samplers: Mutex::default(),
            code: Mutex::default(),
            origins: Mutex::default(),
            is_paused: AtomicBool::new(false),
        })
    }

    pub fn context_begins(&self, tracer: &Tracer, context: Context, ordinal: u32) {
        let (recorder, mut samplers) = (tracer.recorder, lock(&self.samplers));
        // CUPTI would accept a second one, and then lose the samples of both.
        if samplers.contains_key(&ordinal) {
            return recorder.not_measured(&format!(
                "a second context on CUDA device {ordinal} was not sampled: CUPTI samples one \
                 context of a device at a time"
            ));
        }
        // SAFETY: `context_ends` drops the sampler.
        match unsafe { Sampler::open(self.api, tracer.cupti.version, context, self.exponent) } {
            Ok(sampler) => {
                samplers.insert(ordinal, sampler);
                let cycles = 1u64 << self.exponent;
                recorder.metadata(
                    "gpu.pc_sampling",
                    &format!("stochastic, every {cycles} cycles"),
                );
            }
            Err(failure) => self.refuse(tracer, ordinal, failure),
        }
    }

    pub fn module_loaded(&self, tracer: &Tracer, cubin: &[u8]) -> Option<()> {
        /// `CUpti_GetCubinCrcParams`, which unlike the others has no private pointer.
        #[repr(C)]
        struct Checksum(usize, usize, *const u8, u64);
        let mut request = Checksum(size_of::<Checksum>(), cubin.len(), cubin.as_ptr(), 0);
        // SAFETY: the type is that of CUPTI's header, and the size is the cubin's.
        let status = unsafe {
            let function: unsafe extern "C" fn(*mut c_void) -> Status =
                (tracer.cupti.library.function(c"cuptiGetCubinCrc")).ok()?;
            function((&raw mut request).cast())
        };
        (status == SUCCESS).then(|| lock(&self.code).loaded(tracer.recorder, request.3, cubin))
    }

    /// Whether measuring was paused or resumed since the last launch.
    pub fn has_switched(&self, tracer: &Tracer) -> bool {
        let is_paused = tracer.recorder.is_paused();
        self.is_paused.swap(is_paused, SeqCst) != is_paused
    }

    /// Notes the launch of a kernel or, without one, of a graph.
    pub fn launched(&self, kernel: Option<&[u8]>, origin: Origin) {
        let origins = &mut *lock(&self.origins);
        let known = match kernel {
            Some(kernel) if origins.kernels.contains_key(kernel) => origins.kernels.get_mut(kernel),
            Some(kernel) => Some(origins.kernels.entry(kernel.into()).or_insert(origin)),
            None => Some(origins.graphs.get_or_insert(origin)),
        };
        known.into_iter().for_each(|known| follow(known, origin));
    }

    /// Notes that a kernel went into a graph, so that its own launches no longer tell.
    pub fn captured(&self, kernel: &[u8]) {
        lock(&self.origins).kernels.remove(kernel);
    }

    pub fn contexts(&self) -> Vec<Context> {
        lock(&self.samplers)
            .values()
            .map(Sampler::context)
            .collect()
    }

    /// Takes the samples that are ready. It is called from inside the driver too, so it never waits.
    pub fn collect(&self, tracer: &Tracer, kernels: &Mutex<Kernels>) {
        if let Ok(mut samplers) = self.samplers.try_lock() {
            for (&ordinal, sampler) in samplers.iter_mut() {
                self.attempt(tracer, ordinal, sampler, |sampler| {
                    self.read(tracer, kernels, ordinal, sampler)
                });
            }
        }
    }

    /// Takes all samples so far from idle contexts, before later launches can claim them.
    pub fn flush(&self, tracer: &Tracer, kernels: &Mutex<Kernels>) {
        for (&ordinal, sampler) in lock(&self.samplers).iter_mut() {
            self.attempt(tracer, ordinal, sampler, |sampler| {
                sampler.stop()?;
                self.read(tracer, kernels, ordinal, sampler)?;
                sampler.start()
            });
        }
        *lock(&self.origins) = Origins::default();
    }

    /// Takes the last samples of one context, or of all, after waiting for their work.
    pub fn end(&self, tracer: &Tracer, kernels: &Mutex<Kernels>, context: Option<Context>) {
        let mut samplers = lock(&self.samplers);
        let ends = |sampler: &Sampler| context.is_none_or(|it| it == sampler.context());
        for (ordinal, mut sampler) in samplers.extract_if(|_, sampler| ends(sampler)) {
            self.attempt(tracer, ordinal, &mut sampler, |sampler| {
                sampler.stop()?;
                self.read(tracer, kernels, ordinal, sampler)
            });
        }
    }

    /// A sampler that fails is kept, because dropping it would wait for the GPU.
    fn attempt(
        &self,
        tracer: &Tracer,
        ordinal: u32,
        sampler: &mut Sampler,
        work: impl FnOnce(&mut Sampler) -> Result<(), Failure>,
    ) {
        if !sampler.has_failed
            && let Err(failure) = work(sampler)
        {
            sampler.has_failed = true;
            self.refuse(tracer, ordinal, failure);
        }
    }

    fn read(
        &self,
        tracer: &Tracer,
        kernels: &Mutex<Kernels>,
        ordinal: u32,
        sampler: &mut Sampler,
    ) -> Result<(), Failure> {
        let (recorder, mut sums) = (tracer.recorder, Sums::default());
        let label = |text: &[u8]| recorder.define(NameKind::Label, text);
        let reasons = sampler.reasons.clone();
        let dropped = sampler.read(|instruction: Instruction| {
            let function = instruction.function.to_bytes();
            // A function that was compiled on its own does not say which kernel called it.
            let is_kernel = lock(kernels).has(function);
            let origins = lock(&self.origins);
            let origin = origins.kernels.get(function).copied();
            let origin = origin.or(origins.graphs.filter(|_| is_kernel));
            drop(origins);
            let mut spot = Spot {
                device: tracer.device(ordinal),
                function: label(function),
                code: lock(&self.code).sampled(recorder, instruction.crc),
                offset: instruction.offset,
                ..Spot::default()
            };
            if origin.is_some() || is_kernel {
                spot.kernel = recorder.define(NameKind::Kernel, function);
            }
            for &[index, samples] in instruction.reasons {
                if let Some((_, reason)) = reasons.iter().find(|it| it.0 == index && samples > 0) {
                    spot.stall = label(reason.as_bytes());
                    sums.add(recorder, origin.unwrap_or_default(), spot, samples.into());
                }
            }
        });
        sums.hand_over(recorder);
        if let dropped @ 1.. = dropped? {
            let device = tracer.device(ordinal);
            let subject = Subject::PcSamplesLost { device };
            recorder.detail(Origin::default(), subject, dropped as f64);
        }
        Ok(())
    }

    fn refuse(&self, tracer: &Tracer, ordinal: u32, failure: Failure) {
        if failure == Failure::Refused(c"cuptiPCSamplingGetData", OUT_OF_MEMORY) {
            let message = format!(
                "PC sampling on CUDA device {ordinal} ended early, and lost an unknown number of \
                 samples: they came faster than CUPTI decodes them; raise --pc-interval above {}",
                1u64 << self.exponent
            );
            return tracer.recorder.warn("events_dropped", &message);
        }
        let Missing { reason, cure } = failure.explain(&tracer.cupti);
        tracer.recorder.not_measured(&format!(
            "instructions on CUDA device {ordinal} were not sampled: {reason}; {cure}"
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_becomes_the_nearest_power_of_two_in_range() {
        let cycles = [0, 1, 32, 1000, 65_536, 100_000, u64::MAX];
        assert_eq!(cycles.map(exponent), [5, 5, 5, 10, 16, 17, 31]);
    }
}
