//! Our time as HIP's tracer, and the kernels and transfers that it reports.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use ergscope_adapter_common::calls::{Calls, has_work};
use ergscope_adapter_common::launches::{Detail, Launches};
use ergscope_adapter_common::library::{self, Library};
use ergscope_adapter_common::separate::Separator;
use ergscope_adapter_common::{
    Activity, Missing, Recorder, Shape, Ticker, gpu_orders, guarded, guarded_call,
};

use crate::abi::{self, Command, USE_KNOWN_VERSION};
use crate::calls::{self, Traits};
use crate::separate::Hip;
use crate::slot::{self, Slot};
use crate::stragglers::{REPORTED_AT_SHUTDOWN_SINCE, Stragglers};
use crate::{api, signature};

/// What warnings call it.
pub const PLATFORM: &str = "HIP";

/// Never dropped: HIP reports its last commands while it shuts down, after our exit handler.
pub static TRACER: OnceLock<Tracer> = OnceLock::new();

/// Until it is set, the callback declines everything.
static IS_ACTIVE: AtomicBool = AtomicBool::new(false);

pub struct Tracer {
    pub recorder: Recorder,
    slot: Slot,
    pub api_name: abi::ApiName,
    get_version: abi::GetVersion,
    /// (major, minor) if we know its layouts.
    known_version: OnceLock<Option<(c_int, c_int)>>,
    pub calls: Calls<Traits>,
    pub launches: Launches,
    pub separator: Option<Separator<Hip>>,
    pub stragglers: Stragglers,
    pub last_correlation: AtomicU64,
    /// Set once the report says why the slot is no longer ours.
    explained: AtomicBool,
    is_successor: AtomicBool,
    ticker: Ticker,
}

/// Traces this process from its first HIP call, which must be starting the HSA runtime.
pub fn start(recorder: Recorder) {
    match register(recorder) {
        Ok(_) => IS_ACTIVE.store(true, Release),
        Err(why) => recorder.cannot_trace(PLATFORM, &why),
    }
}

/// The callback of a HIP that runs already, ready to trace in place of rocprofiler-sdk.
pub struct Successor(());

impl Successor {
    /// Registers the callback. Nothing if it is taken, or HIP's version is unknown.
    pub fn prepare(recorder: Recorder) -> Option<Self> {
        let tracer = register(recorder).ok()?;
        // Until the callback is active, nothing is lost if another tracer takes it.
        tracer.explained.store(true, Relaxed);
        tracer.is_successor.store(true, Relaxed);
        api::enter_call();
        let (version, _) = tracer.version();
        api::leave_call();
        if !abi::KNOWN_VERSIONS.contains(&version) {
            tracer.slot.release();
            return None;
        }
        tracer.known_version.set(Some(version)).ok().map(Self)
    }

    /// Traces the calls that begin from now on, and their work.
    pub fn take_over(&self) {
        TRACER
            .get()
            .inspect(|it| it.explained.store(false, Relaxed));
        IS_ACTIVE.store(true, Release);
    }
}

fn register(recorder: Recorder) -> Result<&'static Tracer, Missing> {
    let loaded = library::loaded();
    let Some((runtime, library)) = loaded
        .iter()
        .filter(|file| file.is("libamdhip64"))
        .find_map(|file| Some((file, Library::if_loaded(&file.path)?)))
    else {
        return Err(Missing::new(
            "the program started the GPU without libamdhip64, as OpenMP offload and OpenCL do",
            "only work that goes through HIP's shared library can be traced",
        ));
    };
    let unusable = |cause| {
        let reason = format!("the HIP runtime cannot be traced, as {cause}");
        Missing::new(reason, USE_KNOWN_VERSION)
    };
    // SAFETY: the types are those of HIP's headers.
    let (api_name, get_version, register) = unsafe {
        (
            library.function(c"hipApiName").map_err(unusable)?,
            library
                .function(c"hipRuntimeGetVersion")
                .map_err(unusable)?,
            library
                .function(c"hipRegisterTracerCallback")
                .map_err(unusable)?,
        )
    };
    let slot = Slot::take(runtime, register, on_event)?;
    let tracer = TRACER.get_or_init(|| Tracer {
        recorder,
        slot,
        api_name,
        get_version,
        known_version: OnceLock::new(),
        calls: Calls::default(),
        launches: Launches::default(),
        separator: Separator::start(recorder, || Hip::bind(library)),
        stragglers: Stragglers::default(),
        last_correlation: AtomicU64::new(0),
        explained: AtomicBool::new(false),
        is_successor: AtomicBool::new(false),
        ticker: Ticker::default(),
    });
    // Without the thread, a lost slot is still noticed at exit.
    let _ = tracer.ticker.start(check_slot);
    recorder.before_delivery(await_kernels);
    // SAFETY: the handler stays loaded.
    unsafe { libc::atexit(at_exit) };
    Ok(tracer)
}

fn check_slot() {
    if let Some(tracer) = TRACER.get()
        && !tracer.slot.is_ours()
        && !tracer.explained.swap(true, Relaxed)
    {
        tracer.recorder.yielded(PLATFORM, slot::TRACER);
    }
}

/// HIP reports a kernel from a thread of its own, which a wait for the kernel can overtake.
extern "C" fn await_kernels() {
    guarded(|| {
        let tracer = TRACER.get().filter(|tracer| tracer.slot.is_ours())?;
        (*tracer.known_version.get()?).map(|_| tracer.stragglers.await_last())
    });
}

extern "C" fn at_exit() {
    guarded(|| {
        let tracer = TRACER.get()?;
        tracer.separator.as_ref().inspect(|it| it.stop());
        tracer.ticker.stop(|| {});
        check_slot();
        let version = (*tracer.known_version.get()?)?;
        if version < REPORTED_AT_SHUTDOWN_SINCE
            && tracer.slot.is_ours()
            && !tracer.stragglers.await_last()
        {
            tracer.recorder.not_measured(
                "HIP never reported the program's last kernels; call hipDeviceSynchronize before \
                 it exits, or use ROCm 6.3 or later",
            );
        }
        Some(())
    });
}

unsafe extern "C" fn on_event(domain: u32, operation: u32, data: *mut c_void) -> c_int {
    // SAFETY: HIP gives static text for any id.
    let symbol = move || unsafe { library::text((TRACER.get()?.api_name)(operation)) };
    let has_work = move || domain == abi::DOMAIN_CALLS && symbol().is_some_and(has_work);
    let wanted = guarded_call(has_work, || {
        let tracer = TRACER.get().filter(|_| IS_ACTIVE.load(Acquire))?;
        match (domain, operation) {
            // SAFETY: in this domain HIP passes the data of a call that is starting.
            (abi::DOMAIN_CALLS, _) => unsafe { calls::begin(tracer, operation, data.cast()) },
            (abi::DOMAIN_COMMANDS, abi::OPERATION_KERNEL | abi::OPERATION_COPY) => {
                (*tracer.known_version.get()?)?;
                // SAFETY: HIP passes a finished command, or null to ask whether we want them.
                if let Some(command) = unsafe { data.cast::<Command>().as_ref() } {
                    tracer.deliver(command, operation == abi::OPERATION_KERNEL);
                    tracer.stragglers.reported(command.correlation);
                }
                Some(())
            }
            _ => None,
        }
    });
    wanted.flatten().map_or(abi::IGNORED, |()| abi::WANTED)
}

impl Tracer {
    /// Whether the runtime is one whose layouts we know. Only a call's callback may ask first.
    pub fn is_known(&self) -> bool {
        self.known_version
            .get_or_init(|| self.check_version())
            .is_some()
    }

    /// (major, minor), and all of it as text. While HSA starts, HIP would wait for its own start.
    fn version(&self) -> ((c_int, c_int), String) {
        let mut number = 0;
        // SAFETY: the pointer is to a live integer.
        unsafe { (self.get_version)(&mut number) };
        let (major, minor) = (number / 10_000_000, number / 100_000 % 100);
        let text = format!("{major}.{minor}.{}", number % 100_000);
        ((major, minor), text)
    }

    fn check_version(&self) -> Option<(c_int, c_int)> {
        let (release, version) = self.version();
        let known = abi::KNOWN_VERSIONS.contains(&release);
        if known {
            self.recorder.metadata("gpu.backend", "hip");
            self.recorder.metadata("gpu.runtime_version", &version);
            api::note_driver(self.recorder);
            if gpu_orders().arguments {
                self.recorder.metadata("gpu.arguments", signature::COVERED);
            }
        } else {
            self.explained.store(true, Relaxed);
            self.slot.release();
            let reason = format!("the tracer interface of HIP {version} is unknown");
            self.recorder
                .cannot_trace(PLATFORM, &Missing::new(reason, USE_KNOWN_VERSION));
        }
        known.then_some(release)
    }

    fn deliver(&self, command: &Command, is_kernel: bool) {
        // HIP also reports a launch with events that began before us, which the SDK has.
        if is_kernel && command.correlation == 0 && self.is_successor.load(Relaxed) {
            return;
        }
        let recorder = self.recorder;
        let mut lookup = self.launches.lookup();
        let launch = lookup.find(command.correlation, is_kernel);
        lookup.finish(recorder);
        if command.start_ns == 0 || command.end_ns < command.start_ns {
            return recorder.dropped(1);
        }
        let detail = launch.map_or(Detail::None, |launch| launch.detail);
        let (name, bytes) = if is_kernel {
            // SAFETY: a kernel's record holds its name, which lasts for this callback.
            let name = unsafe { library::text(command.detail.kernel_name) };
            let name = name.unwrap_or(c"unnamed").to_bytes();
            let (separator, ns) = (self.separator.as_ref(), command.end_ns - command.start_ns);
            (detail.name_kernel(recorder, separator, name, ns), 0)
        } else {
            let (stated, bytes) = match detail {
                Detail::Transfer(direction, bytes) => (direction, bytes),
                // SAFETY: HIP zeroes the union, and either field is eight plain bytes.
                _ => (None, unsafe { command.detail.bytes }),
            };
            let direction = abi::direction_of(command.kind, stated);
            (detail.name_transfer(recorder, direction), bytes)
        };
        let activity = Activity {
            name,
            device: api::device_name(recorder, command.kfd_node),
            stream: command.queue,
            start_ns: command.start_ns,
            end_ns: command.end_ns,
            bytes,
            origin: launch.map(|launch| launch.origin).unwrap_or_default(),
        };
        match detail {
            Detail::Grid(grid, block) if is_kernel => {
                let shape = Shape {
                    grid,
                    block: block.map(u32::from),
                    // A call states only the part of shared memory that is dynamic.
                    shared_bytes: Shape::UNKNOWN,
                    registers: Shape::UNKNOWN,
                    scratch_bytes: Shape::UNKNOWN,
                };
                recorder.kernel(&activity, &shape);
            }
            _ => recorder.activity(&activity),
        }
    }
}
