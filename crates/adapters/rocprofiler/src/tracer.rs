//! The time for which the SDK traces for us.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use ergscope_adapter_common::rocm::variables::USE_CALLBACK;
use ergscope_adapter_common::{Recorder, Ticker};
use ergscope_adapter_hip::api;

use crate::client::{self, Services};
use crate::counters::Counting;
use crate::handover::{self, Handover};
use crate::records::Ledger;
use crate::sampling::Sampling;
use crate::symbols::Symbols;

/// The SDK keeps 40 bytes for each traced call until the process ends, so this is 2 GB.
const MOST_CALLS: u64 = 50_000_000;

/// Holds nothing once HIP's callback was chosen, which keeps the two from ever both recording.
static TRACER: OnceLock<Option<Tracer>> = OnceLock::new();

pub struct Tracer {
    pub recorder: Recorder,
    pub services: &'static Services,
    pub symbols: Mutex<Symbols>,
    pub ledger: Ledger,
    pub handover: Handover,
    /// A recent count of the SDK's calls, once it matters.
    serial: AtomicU64,
    ticker: Ticker,
    is_ticking: bool,
    is_finished: AtomicBool,
    is_stopped: AtomicBool,
    has_warned_of_short: AtomicBool,
}

/// Waits for the first use of a GPU: a process may start the SDK early, and then fork workers.
pub fn recorder() -> Option<Recorder> {
    static RECORDER: OnceLock<Option<Recorder>> = OnceLock::new();
    *RECORDER.get_or_init(Recorder::connect)
}

/// The tracer, which the first call starts, if the SDK has granted what it needs.
#[inline]
pub fn get() -> Option<&'static Tracer> {
    TRACER.get().map_or_else(start, Option::as_ref)
}

#[cold]
fn start() -> Option<&'static Tracer> {
    let services = client::outcome()?.as_ref().ok()?;
    let recorder = recorder()?;
    let new = || {
        recorder.metadata("gpu.backend", "rocprofiler");
        recorder.metadata("gpu.rocprofiler_version", &services.version.to_string());
        api::note_driver(recorder);
        let refusals = services.refusals.iter();
        refusals.for_each(|message| recorder.not_measured(message));
        if services.counting.is_some() {
            Counting::describe(recorder);
        }
        if let Some(sampling) = &services.sampling {
            sampling.describe(recorder, &services.gpus);
        }
        let ticker = Ticker::default();
        Some(Tracer {
            recorder,
            services,
            symbols: Mutex::default(),
            ledger: Ledger::default(),
            handover: Handover::default(),
            serial: AtomicU64::new(0),
            is_ticking: ticker.start(tick).is_ok(),
            ticker,
            is_finished: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
            has_warned_of_short: AtomicBool::new(false),
        })
    };
    TRACER.get_or_init(new).as_ref()
}

/// Rules the SDK out for this process. Fails if it has begun to record.
pub fn rule_out() -> bool {
    TRACER.get_or_init(|| None).is_none()
}

pub fn is_ruled_out() -> bool {
    matches!(TRACER.get(), Some(None))
}

pub fn running() -> Option<&'static Tracer> {
    TRACER.get()?.as_ref()
}

fn tick() {
    let Some(tracer) = running() else { return };
    let (services, serial) = (tracer.services, tracer.serial.load(Relaxed));
    let handover = &tracer.handover;
    let when = match handover.has_foreign_kernels() {
        true => (serial > MOST_CALLS / 10 * 9).then_some("after 45 million calls"),
        false if serial > handover::AFTER_CALLS => Some("after a million calls"),
        false => (tracer.has_warned_of_short.load(Relaxed)).then_some("after a short record"),
    };
    if let Some(when) = when {
        handover.attempt(tracer.recorder, services.context, when);
    }
    if serial > MOST_CALLS && !handover.is_done() && !tracer.is_stopped.swap(true, Relaxed) {
        services.context.stop();
        services.counting.iter().for_each(|it| it.stop());
        tracer.recorder.not_measured(&format!(
            "HIP kernels, copies and calls were not recorded after the first {} million calls: \
             rocprofiler-sdk never frees its memory for a call, and held 2 GB; {USE_CALLBACK}",
            MOST_CALLS / 1_000_000
        ));
    }
    tracer.flush();
}

/// Called when the SDK has waited for all work. It must not be flushed once this returns.
pub fn finish() {
    let Some(tracer) = running() else { return };
    if tracer.is_ticking {
        tracer.ticker.stop(|| running().map_or((), Tracer::flush));
    } else {
        tracer.flush();
    }
    tracer.is_finished.store(true, Relaxed);
    tracer.recorder.dropped(tracer.ledger.unanswered());
    if let Some(counting) = &tracer.services.counting {
        counting.finish(tracer.recorder);
    }
}

impl Tracer {
    pub fn flush(&self) {
        if !self.is_finished.load(Relaxed) {
            self.services.buffer.flush();
            self.sampling().inspect(|it| it.flush(self.recorder));
        }
    }

    pub fn sampling(&self) -> Option<&'static Sampling> {
        self.services.sampling.as_ref()
    }

    /// Has the SDK's tracing end before its own memory endangers the program.
    #[inline]
    pub fn note_serial(&self, serial: u64) {
        // Not at each call, as all threads read the fields around it.
        if serial > handover::AFTER_CALLS && serial > self.serial.load(Relaxed) + 1000 {
            self.serial.store(serial, Relaxed);
        }
    }

    #[cold]
    pub fn warn_of_short_record(&self) {
        if !self.has_warned_of_short.swap(true, Relaxed) {
            self.recorder.not_measured(&format!(
                "rocprofiler-sdk {} gave records that are shorter than that version's, and they \
                 were left unread; {USE_CALLBACK}",
                self.services.version
            ));
        }
    }
}
