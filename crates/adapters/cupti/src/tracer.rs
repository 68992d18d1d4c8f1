//! Our time as CUPTI's client: the start, the flushes, and the end by exit or by yielding.

use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use ergscope_adapter_common::calls::Calls;
use ergscope_adapter_common::launches::Launches;
use ergscope_adapter_common::separate::Separator;
use ergscope_adapter_common::{Missing, NameKind, Recorder, Ticker, gpu_orders, guarded, library};

use crate::calls::{self, Traits};
use crate::claim::{CUPTI, check, claim};
use crate::clock::Clock;
use crate::driver::Driver;
use crate::frames::Frames;
use crate::functions::{Cupti, DOMAIN_RUNTIME, Subscriber};
use crate::memory::Memory;
use crate::profile::Profiler;
use crate::separate::Cuda;
use crate::{buffers, locate, records, tripwire};

pub const PLATFORM: &str = "CUDA";

/// How long yielding waits for other threads' calls, whose returns we would no longer see.
const RETURN_PATIENCE: Duration = Duration::from_secs(1);

pub static TRACER: OnceLock<Tracer> = OnceLock::new();

/// A PCI address, and its name once work has run there: a named device counts as the job's.
type Device = (String, OnceLock<u32>);

pub struct Tracer {
    pub recorder: Recorder,
    pub cupti: Cupti,
    pub clock: Clock,
    /// The driver's and the runtime's.
    pub calls: [Calls<Traits>; 2],
    pub launches: Launches,
    pub separator: Option<Separator<Cuda>>,
    pub profiler: Option<Profiler>,
    pub frames: Mutex<Frames>,
    pub memory: Mutex<Memory>,
    pub spells_arguments: bool,
    pub driver: Driver,
    pub contexts: AtomicIsize,
    pub open_calls: AtomicUsize,
    pub yielded: AtomicBool,
    pub exiting: AtomicBool,
    hears_runtime: AtomicBool,
    subscriber: Subscriber,
    devices: OnceLock<Vec<Device>>,
    ticker: Ticker,
}

pub fn start(recorder: Recorder) -> Result<(), Missing> {
    let driver = Driver::load()?;
    let loaded = library::loaded();
    let cupti = locate::choose(driver.major(), &loaded)?;
    let subscriber = claim(&cupti)?;
    let separator = Separator::start(recorder, Cuda::bind);
    let profiler = Profiler::start(recorder, &cupti, separator.is_some());
    let tracer = TRACER.get_or_init(|| Tracer {
        recorder,
        cupti,
        clock: Clock::default(),
        calls: Default::default(),
        launches: Launches::default(),
        separator,
        profiler,
        frames: Mutex::default(),
        memory: Mutex::default(),
        spells_arguments: gpu_orders().arguments,
        contexts: AtomicIsize::new(0),
        open_calls: AtomicUsize::new(0),
        yielded: AtomicBool::new(false),
        exiting: AtomicBool::new(false),
        hears_runtime: AtomicBool::new(true),
        driver,
        subscriber,
        devices: OnceLock::new(),
        ticker: Ticker::default(),
    });
    tracer.attach().inspect_err(|_| {
        tripwire::disarm();
        tracer.detach();
    })?;
    // SAFETY: the handler stays loaded.
    unsafe { libc::atexit(at_exit) };
    tracer.describe(locate::runtime_version(&loaded));
    Ok(())
}

fn tick() {
    if let Some(tracer) = TRACER.get() {
        tracer.cupti.flush_finished();
        tracer.profiler.as_ref().inspect(|it| it.tick(tracer));
    }
}

extern "C" fn at_exit() {
    guarded(|| {
        let tracer = TRACER.get()?;
        tracer.separator.as_ref().inspect(|it| it.stop());
        tracer.profiler.as_ref().inspect(|it| it.finish(tracer));
        tracer.ticker.stop(|| {
            TRACER.get().inspect(|tracer| tracer.drain());
        });
        tracer.exiting.store(true, SeqCst);
        Some(())
    });
}

/// Runs when the program is about to use CUPTI itself.
fn give_way() {
    if let Some(tracer) = TRACER.get() {
        tracer.detach();
        tracer.recorder.yielded(PLATFORM, CUPTI);
    }
}

impl Tracer {
    fn attach(&self) -> Result<(), Missing> {
        let cupti = &self.cupti;
        // SAFETY: the subscriber is ours.
        unsafe {
            for kind in records::KINDS {
                check(cupti, (cupti.enable_records)(kind))?;
            }
            // CUPTI names some ids that it no longer serves.
            for (domain, id) in calls::wanted(self) {
                (cupti.enable_callback)(1, self.subscriber, domain, id);
            }
        }
        tripwire::arm(give_way).map_err(|error| {
            Missing::new(
                format!("ergscope could not prepare to yield CUPTI to other profilers ({error})"),
                "allow the process to change its own code (SELinux `execmod`, systemd's \
                 MemoryDenyWriteExecute)",
            )
        })?;
        self.ticker.start(tick).map_err(|error| {
            Missing::new(
                format!("a thread could not be started ({error})"),
                "raise the limit on processes (`ulimit -u`)",
            )
        })
    }

    /// Leaves CUPTI with no subscriber, no kind enabled and none of our buffers.
    fn detach(&'static self) {
        self.separator.as_ref().inspect(|it| it.stop());
        self.profiler.as_ref().inspect(|it| it.finish(self));
        self.yielded.store(true, SeqCst);
        self.ticker.stop(|| {});
        let began = Instant::now();
        while self.open_calls.load(SeqCst) > 0 && began.elapsed() < RETURN_PATIENCE {
            thread::sleep(Duration::from_millis(1));
        }
        for kind in records::KINDS {
            // SAFETY: the call has no preconditions.
            unsafe { (self.cupti.disable_records)(kind) };
        }
        self.drain();
        // SAFETY: the subscriber is ours, and we detach only once.
        unsafe { (self.cupti.unsubscribe)(self.subscriber) };
    }

    /// While any tool hears the runtime's calls, one in the per-thread stream crashes the driver
    /// if it is the first after a reset. So until the next context only the driver's are heard.
    #[cold]
    pub fn hear_runtime(&self, on: bool) {
        // With a second device, another thread may be in a call whose return we would miss.
        let devices = self.devices.get().into_iter().flatten();
        let is_alone = devices.filter(|(_, name)| name.get().is_some()).count() <= 1;
        if (on || is_alone) && self.hears_runtime.swap(on, SeqCst) != on {
            let calls = calls::wanted(self);
            for (domain, id) in calls.filter(|&(domain, _)| domain == DOMAIN_RUNTIME) {
                // SAFETY: the subscriber is ours, as we are in its callback.
                unsafe { (self.cupti.enable_callback)(on.into(), self.subscriber, domain, id) };
            }
        }
    }

    fn drain(&self) {
        self.cupti.flush_everything();
        buffers::count_dropped(self, ptr::null_mut(), 0);
    }

    fn describe(&self, runtime_version: Option<String>) {
        for (key, value) in [
            ("gpu.backend", Some("cupti".to_owned())),
            ("gpu.cupti_version", Some(self.cupti.version.to_string())),
            ("gpu.driver_version", self.driver.release.clone()),
            ("gpu.driver_cuda_version", Some(self.driver.cuda_version())),
            ("gpu.runtime_version", runtime_version),
        ] {
            if let Some(value) = value {
                self.recorder.metadata(key, &value);
            }
        }
    }

    /// The devices by ordinal. Launches ask first: the driver cannot tell while it loads us, and
    /// may be shutting down by the time that records arrive.
    #[inline]
    pub fn devices(&self) -> Option<&Vec<Device>> {
        self.devices.get().or_else(|| {
            let addresses = self.driver.pci_addresses()?.into_iter();
            let devices = addresses.map(|address| (address, OnceLock::new()));
            Some(self.devices.get_or_init(|| devices.collect()))
        })
    }

    /// Work on a device without an address is still listed, but matches no sensor.
    pub fn device(&self, ordinal: u32) -> u32 {
        match self.devices().and_then(|all| all.get(ordinal as usize)) {
            Some((address, name)) => *name.get_or_init(|| self.define_device("pci", address)),
            None => self.define_device("cuda", &ordinal.to_string()),
        }
    }

    fn define_device(&self, scheme: &str, address: &str) -> u32 {
        self.recorder
            .define(NameKind::Device, format!("{scheme}:{address}").as_bytes())
    }
}
