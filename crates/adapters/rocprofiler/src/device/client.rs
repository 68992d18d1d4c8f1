//! Becomes the SDK's client for device counting, which is possible only before HSA starts.

use std::ffi::{c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::{env, process};

use ergscope_adapter_common::library::{self, Library};
use ergscope_adapter_common::rocm::variables::{self, SDK_LIBRARY};
use ergscope_adapter_common::rocm::{Version, locate};
use ergscope_adapter_common::{Missing, gpu_orders, guarded, lock, with_signals_blocked};

use super::Device;
use crate::abi::{self, Client, Header, Status};
use crate::choice::set_variable;
use crate::counters::catalogue::Catalogue;
use crate::sdk::{Data, Failure, Sdk, call};

const CATEGORY_COUNTERS: u32 = 3;

static CLIENT: Client = Client {
    size: size_of::<Client>(),
    initialize,
    finalize,
    data: 0,
};

static IS_JOINING: AtomicBool = AtomicBool::new(false);
/// The SDK that is being joined.
static CHOSEN: OnceLock<(Sdk, Version, Catalogue)> = OnceLock::new();
static DEVICES: OnceLock<Result<Vec<Device>, Missing>> = OnceLock::new();
/// The process in which the SDK runs, until it ends. A forked child cannot use the GPU.
static OWNER: AtomicU32 = AtomicU32::new(0);

pub fn is_running() -> bool {
    OWNER.load(Relaxed) == process::id()
}

fn refused(failure: Failure) -> Missing {
    let cure = "check that rocprofv3 can count on this machine";
    Missing::new(failure.to_string(), cure)
}

fn too_late() -> Missing {
    Missing::new(
        "the GPU's runtime or another profiler started before rocprofiler-sdk could be joined",
        "set PAPI_ROCM_ROOT, or add a GPU event before the first HIP call",
    )
}

/// The program's own runtime, or else the machine's.
fn runtime() -> Result<PathBuf, Missing> {
    let loaded = library::loaded();
    let find = |stem| loaded.iter().find(|file| file.is(stem));
    let own = find("libamdhip64").or_else(|| find("libhsa-runtime64"));
    own.map_or_else(ergscope_adapter_hip::locate, |file| Ok(file.path.clone()))
}

/// The SDK that would count in this process. Loads nothing.
pub fn check() -> Result<PathBuf, Missing> {
    if !gpu_orders().counters.is_empty() || gpu_orders().pc_sampling.is_some() {
        let cure = "run without --gpu-counters and --pc-sampling";
        return Err(Missing::new("`ergscope run` uses the GPU's counters", cure));
    }
    if variables::needs_callback() {
        return Err(Missing::new(
            "rocprofiler-sdk would end the tracing by HIP's callback",
            "run without --amd-tracer hip and --separate",
        ));
    }
    let named = env::var_os("PAPI_ROCP_SDK_LIB").filter(|file| !file.is_empty());
    let loaded = Sdk::loaded().next().map(|(_, file)| file);
    match loaded.or(named.map(PathBuf::from)) {
        Some(file) => Ok(file),
        None => locate::diagnose(&runtime()?),
    }
}

/// Starts the SDK with us as its client, unless that has begun: loading it may load a runtime,
/// whose start leads back here. [`open`] tells of a failure.
pub fn join_early() {
    if !IS_JOINING.load(Relaxed) {
        let _ = join();
    }
}

fn join() -> Result<(), Missing> {
    static JOINED: OnceLock<Result<(), Missing>> = OnceLock::new();
    IS_JOINING.store(true, Relaxed);
    JOINED.get_or_init(|| join_sdk(&check()?)).clone()
}

fn join_sdk(file: &Path) -> Result<(), Missing> {
    let sdk = Sdk::load(file)?;
    let version = sdk.version()?.known()?;
    let _ = CHOSEN.set((sdk, version, Catalogue::open(sdk, file, version)?));
    // Otherwise rocprofiler-register looks for it by name, and aborts if that fails.
    set_variable(SDK_LIBRARY, Some(file.as_ref()));
    with_signals_blocked(|| sdk.force_configure(configure as Data)).map_err(|_| too_late())
}

/// The GPUs that the process sees, in the HSA runtime's order. Starts that runtime.
pub fn open() -> Result<&'static [&'static Device], Missing> {
    static OPENED: OnceLock<Result<Vec<&'static Device>, Missing>> = OnceLock::new();
    let opened = OPENED.get_or_init(|| {
        join()?;
        let all = DEVICES.get().ok_or_else(too_late)?;
        let all = all.as_ref().map_err(Missing::clone)?;
        let cure = "check that `rocminfo` lists the GPU";
        let nodes = start_hsa(&runtime()?).map_err(|cause| Missing::new(cause, cure))?;
        let at = |node| all.iter().find(|device| device.gpu.kfd_node == node);
        let visible: Vec<_> = nodes.into_iter().filter_map(at).collect();
        let none = || Missing::new("the HSA runtime sees no GPU", cure);
        let is_reached = visible.first().ok_or_else(none)?.is_reached();
        is_reached.then_some(visible).ok_or_else(too_late)
    });
    let devices = opened.as_deref().map_err(Missing::clone)?;
    let cure = "count in the parent, before it exits";
    let gone = || Missing::new("rocprofiler-sdk does not run in this process", cure);
    is_running().then_some(devices).ok_or_else(gone)
}

/// Gives the KFD node of each agent.
fn start_hsa(runtime: &Path) -> Result<Vec<u32>, String> {
    const DRIVER_NODE: c_int = 0xA004;
    type Visit = unsafe extern "C" fn(u64, Data) -> c_int;
    unsafe extern "C" fn visit(agent: u64, to: Data) -> c_int {
        // SAFETY: `to` is the list below.
        unsafe { (*to.cast::<Vec<u64>>()).push(agent) };
        0
    }
    let library = Library::load(runtime)?;
    let mut agents = Vec::<u64>::new();
    // SAFETY: the types are those of HSA's headers, and each pointer outlives its call.
    unsafe {
        let start: unsafe extern "C" fn() -> c_int = library.function(c"hsa_init")?;
        let iterate: unsafe extern "C" fn(Visit, Data) -> c_int =
            library.function(c"hsa_iterate_agents")?;
        let ask: unsafe extern "C" fn(u64, c_int, *mut u32) -> c_int =
            library.function(c"hsa_agent_get_info")?;
        match start() {
            0 => iterate(visit, (&raw mut agents).cast()),
            status => return Err(format!("hsa_init failed with status {status:#x}")),
        };
        let node_of = |agent| {
            let mut node = 0;
            (ask(agent, DRIVER_NODE, &mut node) == 0).then_some(node)
        };
        Ok(agents.into_iter().filter_map(node_of).collect())
    }
}

extern "C" fn configure(_: u32, _: *const c_char, _: u32, _: Data) -> &'static Client {
    &CLIENT
}

extern "C" fn initialize(_finalize: *const c_void, _data: Data) -> c_int {
    guarded(|| {
        let &(sdk, version, catalogue) = CHOSEN.get()?;
        OWNER.store(process::id(), Relaxed);
        DEVICES.set(ask(sdk, version, catalogue)).ok()
    });
    0
}

extern "C" fn finalize(_data: Data) {
    OWNER.store(0, Relaxed);
}

fn ask(sdk: Sdk, version: Version, catalogue: Catalogue) -> Result<Vec<Device>, Missing> {
    let is_version_0_4 = (version.major, version.minor) == (0, 4);
    let gpus = sdk.gpus()?.into_iter().enumerate();
    let devices = gpus.filter(|(_, gpu)| !gpu.is_hidden).map(|(place, gpu)| {
        let context = sdk.context()?;
        let buffer = sdk.buffer(context, on_values, place)?;
        match is_version_0_4 {
            true => call!(sdk, "configure_agent_profile_counting_service"(
                context.id => u64, buffer.id => u64, gpu.agent => u64,
                on_start => OnStart, place => usize
            )),
            false => call!(sdk, "configure_device_counting_service"(
                context.id => u64, buffer.id => u64, gpu.agent => u64,
                on_start => OnStart, place => usize
            )),
        }?;
        Ok(Device {
            place,
            gpu,
            sdk,
            is_version_0_4,
            catalogue,
            context,
            buffer,
            counters: OnceLock::new(),
            turn: Mutex::default(),
            mail: Mutex::default(),
        })
    });
    devices.collect::<Result<_, Failure>>().map_err(refused)
}

fn device_at(place: usize) -> Option<&'static Device> {
    let all = DEVICES.get()?.as_ref().ok()?;
    all.iter().find(|device| device.place == place)
}

type Choose = unsafe extern "C" fn(context: u64, set: u64) -> Status;
type OnStart = unsafe extern "C" fn(context: u64, agent: u64, choose: Choose, place: usize);

unsafe extern "C" fn on_start(context: u64, _agent: u64, choose: Choose, place: usize) {
    guarded(|| {
        let mut mail = lock(&device_at(place)?.mail);
        mail.was_asked = true;
        // SAFETY: the SDK offers it for just this, and the set is of this agent.
        Some(unsafe { choose(context, mail.set?) })
    });
}

unsafe extern "C" fn on_values(
    _context: u64,
    _buffer: u64,
    headers: *const *const Header,
    count: usize,
    place: usize,
    _dropped: u64,
) {
    guarded(|| {
        // SAFETY: these are the SDK's arguments.
        let headers = unsafe { abi::headers(headers, count) };
        let values = headers.filter(|it| it.category == CATEGORY_COUNTERS && !it.payload.is_null());
        // SAFETY: in every version, such a record begins with an instance's id and its value.
        let values = values.map(|it| unsafe { it.payload.cast::<[u64; 2]>().read_unaligned() });
        let values = values.map(|[instance, bits]| (instance, f64::from_bits(bits)));
        lock(&device_at(place)?.mail).values.extend(values);
        Some(())
    });
}
