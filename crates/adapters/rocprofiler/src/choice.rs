//! Chooses between the SDK and HIP's callback, once for each process.
//!
//! `ergscope run` names us as the SDK's client but holds its loading back. It is released when
//! HIP or HSA starts, and no sooner: a program's own client can only join until the SDK runs.

use std::env;
use std::ffi::{OsStr, OsString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ergscope_adapter_common::library::{self, Library};
use ergscope_adapter_common::rocm::locate;
use ergscope_adapter_common::rocm::variables::{
    self, Backend, FORCE_LOAD, HELD_BACK, Orders, SDK_LIBRARY, SDK_TOOLS,
};
use ergscope_adapter_common::{Missing, gpu_orders, held};
use ergscope_adapter_hip::PLATFORM;
use ergscope_wire::rocm::Offer;

use crate::sdk::Sdk;
use crate::{client, tracer};

/// The SDK that we started, or why we did not.
static STARTED: OnceLock<Result<PathBuf, Refusal>> = OnceLock::new();
static HSA_WAS_ACCEPTED: AtomicBool = AtomicBool::new(false);

struct Refusal {
    why: Missing,
    /// Whether it merely is not installed, or not ours to start, which is worth no warning.
    is_ordinary: bool,
}

impl Refusal {
    fn ordinary(why: Missing) -> Self {
        let is_ordinary = true;
        Self { why, is_ordinary }
    }
}

impl From<Missing> for Refusal {
    fn from(why: Missing) -> Self {
        let is_ordinary = false;
        Self { why, is_ordinary }
    }
}

/// What was asked for that HIP's callback cannot give, as warnings call it.
fn needs() -> Vec<&'static str> {
    let hsa_calls = Orders::inherited().is_some_and(|orders| orders.hsa_calls);
    let all = [
        hsa_calls.then_some("HSA calls"),
        (!gpu_orders().counters.is_empty()).then_some("GPU counters"),
        gpu_orders().pc_sampling.map(|_| "PC samples"),
    ];
    all.into_iter().flatten().collect()
}

/// Whether HIP's callback would do as well.
fn is_free_to_choose() -> bool {
    Orders::inherited().is_some_and(|orders| orders.backend == Backend::Auto) && needs().is_empty()
}

/// Whether the SDK runs for us alone, and nothing that was asked for depends on it.
pub fn may_leave_sdk() -> bool {
    matches!(STARTED.get(), Some(Ok(_))) && is_free_to_choose() && !gpu_orders().arguments
}

/// A runtime's way through rocprofiler-register, and what to put back after it.
pub struct Passage {
    table: &'static [u8],
    runtime: PathBuf,
    was_held_back: bool,
    sdk_library: Option<OsString>,
}

impl Passage {
    /// # Safety
    /// The offer's texts must be null or valid until [`Self::close`].
    pub unsafe fn open(offer: &Offer) -> Self {
        // SAFETY: the caller's promise.
        let texts = [offer.name, offer.runtime].map(|text| unsafe { library::text(text) });
        let [table, runtime] = texts.map(|text| text.unwrap_or_default().to_bytes());
        let passage = Self {
            table,
            runtime: OsStr::from_bytes(runtime).into(),
            was_held_back: env::var_os(FORCE_LOAD).is_none_or(|value| value == HELD_BACK),
            sdk_library: env::var_os(SDK_LIBRARY),
        };
        if let Some(adapter) = env::var_os(variables::adapter_variable()) {
            // A script may have replaced the list since.
            set_variable(
                SDK_TOOLS,
                Some(&variables::sdk_tools_with(adapter.as_ref())),
            );
        }
        let is_wanted = passage.is_wanted_by_others() || passage.start_for_us();
        if passage.was_held_back {
            let value = if is_wanted { "1" } else { HELD_BACK };
            set_variable(FORCE_LOAD, Some(value.as_ref()));
        }
        passage
    }

    /// Whether the SDK would run without ergscope.
    fn is_wanted_by_others(&self) -> bool {
        let has_tools = !variables::foreign_sdk_tools().is_empty();
        let has_library = self.sdk_library.as_ref().is_some_and(|it| !it.is_empty());
        let exported = exported_client();
        // The SDK would put us before such a client, which may then decline.
        if let Some(configure) = exported.filter(|_| !has_tools && client::outcome().is_none())
            && let Some((sdk, _)) = Sdk::loaded().next()
        {
            // If it runs already, nothing changes.
            let _ = sdk.force_configure(configure);
        }
        let runs = client::outcome().is_some() && STARTED.get().is_none();
        has_tools || has_library || exported.is_some() || runs
    }

    fn start_for_us(&self) -> bool {
        let started = match self.table {
            b"hip" | b"hsa" => Some(STARTED.get_or_init(|| self.load_sdk())),
            _ => STARTED.get(),
        };
        let sdk = started.and_then(|started| started.as_ref().ok());
        sdk.inspect(|sdk| set_variable(SDK_LIBRARY, Some(sdk.as_ref())))
            .is_some()
    }

    fn load_sdk(&self) -> Result<PathBuf, Refusal> {
        let backend = Orders::inherited().map_or(Backend::Hip, |orders| orders.backend);
        let refuse = |reason: &str, cure| Err(Refusal::ordinary(Missing::new(reason, cure)));
        if backend == Backend::Hip {
            return refuse("it was not asked for", "run with --amd-tracer auto");
        }
        if !self.was_held_back {
            return refuse(&format!("{FORCE_LOAD} is set"), "unset it");
        }
        for (name, off) in [
            ("HSA_TOOLS_DISABLE_REGISTER", "1"),
            ("ROCPROFILER_REGISTER_ENABLED", "0"),
        ] {
            if env::var_os(name).is_some_and(|value| value == off) {
                return refuse(&format!("{name} is {off}"), "unset it");
            }
        }
        if let Some(tool) = older_tool().filter(|_| is_free_to_choose()) {
            let reason = format!("it would disable the program's own {}", tool.display());
            return refuse(
                &reason,
                "run with --amd-tracer rocprofiler if that is unused",
            );
        }
        let path = match Sdk::loaded().next() {
            // Once it runs, it would refuse the client that the program may yet bring.
            Some(_) if is_free_to_choose() => {
                return refuse(
                    "the program has loaded it for itself, and has not started it",
                    "run with --amd-tracer rocprofiler if it never does",
                );
            }
            Some((_, path)) => path,
            None => locate::sdk_for(&self.runtime).map_err(Refusal::ordinary)?,
        };
        let path = locate::check_name(path)?;
        Sdk::load(&path)?.version()?.known()?;
        Ok(path)
    }

    /// `status` is rocprofiler-register's: 0 if the SDK took the tables.
    pub fn close(self, status: c_int) {
        // The program's children decide afresh, as they may have another runtime.
        if self.was_held_back {
            set_variable(FORCE_LOAD, Some(HELD_BACK.as_ref()));
        }
        if STARTED.get().is_some() {
            set_variable(SDK_LIBRARY, self.sdk_library.as_deref());
        }
        if status != 0 || !matches!(self.table, b"hip" | b"hsa") {
            return;
        }
        let tracer = tracer::get();
        if let Some((tracer, version)) = tracer.zip(locate::hip_version(&self.runtime)) {
            let version = version.to_string();
            tracer.recorder.metadata("gpu.runtime_version", &version);
        }
        if self.table == b"hsa" {
            HSA_WAS_ACCEPTED.store(true, Relaxed);
            // The HSA runtime will now load no tool, so this is our last word.
            if tracer.is_none() {
                do_without_sdk(!matches!(STARTED.get(), Some(Ok(_))));
            }
        }
    }
}

/// The `rocprofiler_configure` of a client that the SDK finds by itself. Ours is private.
fn exported_client() -> Option<*mut c_void> {
    // The empty name is the main program's.
    let address = Library::if_loaded(Path::new(""))?.address(c"rocprofiler_configure")?;
    Some(address.as_ptr())
}

/// A profiler that the HSA runtime loads only without the SDK, as `torch.profiler`'s long was.
fn older_tool() -> Option<PathBuf> {
    const STEMS: [&str; 3] = ["libroctracer64", "librocprofiler64", "librocprofiler64v2"];
    let mut named = variables::foreign_tools(variables::HSA_TOOLS, b' ');
    named.pop().map(PathBuf::from).or_else(|| {
        let mut loaded = library::loaded().into_iter();
        let tool = loaded.find(|file| STEMS.iter().any(|stem| file.is(stem)))?;
        Some(tool.path)
    })
}

pub fn loaded_as_hsa_tool() {
    if tracer::rule_out() {
        do_without_sdk(false);
    } else if STARTED.get().is_some()
        && !HSA_WAS_ACCEPTED.load(Relaxed)
        && let Some(recorder) = tracer::recorder()
    {
        let Missing { reason, .. } = locate::without_register("the HSA runtime");
        let cure = variables::USE_CALLBACK;
        recorder.not_measured(&format!(
            "HIP kernels and copies were not recorded: {reason}; {cure}"
        ));
    }
}

/// `runs_for_others`: then HIP's callback would time the SDK's packets in place of the kernels.
fn do_without_sdk(runs_for_others: bool) {
    static DONE: AtomicBool = AtomicBool::new(false);
    let Some(recorder) = tracer::recorder() else {
        return;
    };
    if !tracer::rule_out() || DONE.swap(true, Relaxed) {
        return;
    }
    let backend = Orders::inherited().map_or(Backend::Hip, |orders| orders.backend);
    let unasked = || {
        let cure = "run without --amd-tracer hip and --separate, where /sys/class/kfd is visible";
        Missing::new("HIP's tracer callback was chosen", cure)
    };
    let (why, is_ordinary) = match (client::outcome(), STARTED.get()) {
        (Some(Err(why)), _) => (why.clone(), false),
        _ if runs_for_others => (held("rocprofiler-sdk"), false),
        _ if backend == Backend::Hip => (unasked(), true),
        (_, Some(Err(refusal))) => (refusal.why.clone(), refusal.is_ordinary),
        _ => (locate::without_register("this ROCm"), true),
    };
    if runs_for_others || backend == Backend::Rocprofiler {
        return recorder.cannot_trace(PLATFORM, &why);
    }
    let Missing { reason, cure } = &why;
    if backend == Backend::Auto {
        recorder.metadata("gpu.why_not_rocprofiler", reason);
    }
    let needs = needs().join(" and ");
    if !needs.is_empty() {
        recorder.not_measured(&format!(
            "{needs} were not recorded, because they need rocprofiler-sdk: {reason}; {cure}"
        ));
    } else if !is_ordinary {
        recorder.not_measured(&format!(
            "HIP's tracer callback was used in place of rocprofiler-sdk, so work that bypasses \
             HIP was not recorded: {reason}; {cure}"
        ));
    }
    ergscope_adapter_hip::start(recorder);
}

/// Sets or removes a variable, unless it has that value.
pub fn set_variable(name: &str, value: Option<&OsStr>) {
    if env::var_os(name).as_deref() == value {
        return;
    }
    // SAFETY: this could race with a thread that reads the environment, but ROCm takes its orders
    // in no other way. glibc only swaps a pointer for a variable that is set, and we add one only
    // when the SDK starts, which adds several of its own.
    unsafe {
        match value {
            Some(value) => env::set_var(name, value),
            None => env::remove_var(name),
        }
    }
}
