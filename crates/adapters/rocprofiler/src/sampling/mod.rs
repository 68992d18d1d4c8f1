//! PC sampling on all GPUs at once.

mod code;
pub mod method;
mod record;

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use ergscope_adapter_common::rocm::Version;
pub use ergscope_adapter_common::rocm::variables::PC_SAMPLING as SWITCH;
use ergscope_adapter_common::samples::{Spot, Sums};
use ergscope_adapter_common::{
    Missing, NameKind, Origin, Recorder, Subject, gpu_orders, guarded, lock,
};

use crate::abi::{self, Enqueued, Event, Header};
use crate::recent::Recent;
use crate::sdk::{Buffer, Context, Gpu, Sdk};
use crate::tracer::Tracer;
use crate::{calls, tracer};
use code::{Code, Object};
use method::{Method, Request};
use record::{Record, STALLS, Sample};

pub struct Sampling {
    /// For each GPU, unless it is skipped.
    sessions: Vec<Option<Session>>,
    state: Mutex<State>,
}

/// Each GPU has its own buffer, as a sample does not say where it was taken.
struct Session {
    method: Method,
    buffer: Buffer,
    /// Until its first kernel, HSA may not be ready for a flush.
    has_run: AtomicBool,
    dropped: AtomicU64,
}

#[derive(Default)]
struct State {
    /// Who launched which kernel, by our id.
    launches: Recent<(Origin, u32)>,
    code: Code,
    sums: Sums,
    /// The labels of [`STALLS`], or 0 until they are needed.
    stalls: [u32; STALLS.len()],
}

impl Sampling {
    /// Nothing if no GPU can be sampled. Adds a warning for each that is not sampled as wished.
    pub fn configure(
        sdk: Sdk,
        version: Version,
        context: Context,
        gpus: &[Gpu],
        warnings: &mut Vec<String>,
    ) -> Option<Self> {
        let (wish, interval) = (gpu_orders().pc_sampling?, gpu_orders().pc_interval);
        let open = |index, gpu| {
            let request = Request {
                sdk,
                version,
                gpu,
                wish,
                interval,
            };
            // Spares a GPU that cannot be sampled its buffer.
            request.methods()?;
            let buffer = sdk.buffer(context, on_samples, index)?;
            Ok(Session {
                method: request.configure(context, buffer)?,
                buffer,
                has_run: AtomicBool::new(false),
                dropped: AtomicU64::new(0),
            })
        };
        let mut session = |(index, gpu)| match open(index, gpu) {
            Ok(session) => {
                let method = session.method;
                if let Some(wish) = interval.filter(|&wish| wish != method.interval) {
                    warnings.push(format!(
                        "{gpu} does not allow --pc-interval {wish}, and was sampled at the \
                         nearest that it does: {method}"
                    ));
                }
                Some(session)
            }
            Err(Missing { reason, cure }) => {
                warnings.push(format!("{gpu} gave no PC samples: {reason}; {cure}"));
                None
            }
        };
        // A session would fix the interval for the job that a hidden GPU belongs to.
        let visible = (0..)
            .zip(gpus)
            .map(|it| Some(it).filter(|_| !it.1.is_hidden));
        let sessions: Vec<_> = visible.map(|it| it.and_then(&mut session)).collect();
        sessions.iter().any(Option::is_some).then(|| Self {
            sessions,
            state: Mutex::default(),
        })
    }

    /// Adds each GPU's method to the run's metadata.
    pub fn describe(&self, recorder: Recorder, gpus: &[Gpu]) {
        for (gpu, session) in gpus.iter().zip(&self.sessions) {
            if let Some(Session { method, .. }) = session {
                let key = format!("gpu.pc_sampling.kfd{}", gpu.kfd_node);
                recorder.metadata(&key, &method.to_string());
            }
        }
    }

    /// Returns when the samples so far are in the run.
    pub fn flush(&self, recorder: Recorder) {
        let sessions = self.sessions.iter().flatten();
        for session in sessions.filter(|session| session.has_run.load(Relaxed)) {
            session.buffer.flush();
        }
        lock(&self.state).sums.hand_over(recorder);
    }

    fn session_of(&self, tracer: &Tracer, agent: u64) -> Option<&Session> {
        self.sessions[tracer.services.index_of(agent)?].as_ref()
    }

    /// # Safety
    /// `payload` must be the SDK's, of the code object that it is loading or unloading.
    pub unsafe fn note_code(&self, tracer: &Tracer, payload: *const c_void, is_load: bool) {
        // SAFETY: the caller's promise.
        match unsafe { abi::read::<Object>(payload) } {
            Some(object) if self.session_of(tracer, object.agent).is_none() => {}
            // SAFETY: as above.
            Some(it) if is_load => unsafe { lock(&self.state).code.load(tracer.recorder, it) },
            Some(object) => lock(&self.state).code.unload(object),
            None => tracer.warn_of_short_record(),
        }
    }
}

impl State {
    #[inline]
    fn add(&mut self, recorder: Recorder, device: u32, sample: Sample) {
        let (origin, kernel) = self.launches.get(sample.id).unwrap_or_default();
        let (code, offset) = self.code.place(recorder, sample.object, sample.offset);
        let stall = sample.stall.map_or(0, |stall| {
            if self.stalls[stall] == 0 {
                self.stalls[stall] = recorder.define(NameKind::Label, STALLS[stall].as_bytes());
            }
            self.stalls[stall]
        });
        let spot = Spot {
            kernel,
            device,
            function: 0,
            stall,
            code,
            offset,
        };
        self.sums.add(recorder, origin, spot, 1);
    }
}

/// A long kernel's samples come before its record, so its name is noted as it is submitted.
pub unsafe extern "C" fn on_enqueue<const MAJOR: usize>(
    event: Event<MAJOR>,
    _kept: *mut u64,
    _data: *mut c_void,
) {
    guarded(|| {
        (event.operation == abi::ENQUEUE && event.phase == abi::BEGIN).then_some(())?;
        let tracer = tracer::get()?;
        let (recorder, sampling) = (tracer.recorder, tracer.sampling()?);
        // SAFETY: this operation's payload is a dispatch.
        let Some(Enqueued { dispatch, .. }) = (unsafe { abi::read::<Enqueued>(event.payload) })
        else {
            tracer.warn_of_short_record();
            return None;
        };
        let session = sampling.session_of(tracer, dispatch.agent)?;
        session.has_run.store(true, Relaxed);
        let mut symbols = lock(&tracer.symbols);
        let kernel = symbols.get(dispatch.symbol).map(|it| it.name(recorder));
        drop(symbols);
        let launch = (calls::origin(recorder), kernel.unwrap_or(0));
        lock(&sampling.state).launches.insert(event.id, launch);
        Some(())
    });
}

unsafe extern "C" fn on_samples(
    _context: u64,
    _buffer: u64,
    headers: *const *const Header,
    count: usize,
    index: usize,
    dropped_so_far: u64,
) {
    guarded(|| {
        let tracer = tracer::get()?;
        let (recorder, services, sampling) = (tracer.recorder, tracer.services, tracer.sampling()?);
        let session = sampling.sessions.get(index)?.as_ref()?;
        let device = || services.gpus[index].name(recorder);
        let dropped_before = session.dropped.fetch_max(dropped_so_far, Relaxed);
        let mut lost = dropped_so_far.saturating_sub(dropped_before);
        let mut state = lock(&sampling.state);
        // SAFETY: these are the SDK's arguments.
        for header in unsafe { abi::headers(headers, count) } {
            // SAFETY: as above.
            match unsafe { record::read(services.version, header) } {
                Record::Sample(sample) => state.add(recorder, device(), sample),
                Record::Invalid => lost += 1,
                Record::Unreadable => {
                    tracer.warn_of_short_record();
                    lost += 1;
                }
                Record::Other => {}
            }
        }
        if lost > 0 {
            let subject = Subject::PcSamplesLost { device: device() };
            recorder.detail(Origin::default(), subject, lost as f64);
        }
        Some(())
    });
}
