//! AMD GPUs' counters as events, and the start of rocprofiler-sdk in time for them.
//!
//! The SDK can only be joined before the HSA runtime starts, which is often before the program's
//! first call of PAPI. So this library stands in front of the runtimes' call to
//! rocprofiler-register. Joining takes the GPUs' profiler lock and slows launches, so it is done
//! there only if something points to GPU events.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Once;
use std::{fs, mem, slice};

use ergscope_adapter_common::library::Library;
use ergscope_adapter_common::{Missing, guarded};
use ergscope_adapter_rocprofiler::device;
use ergscope_wire::rocm::Register;

use crate::components::Component;
use crate::event::{Event, Source};
use crate::variables;

const PREFIXES: [&str; 2] = ["rocm:::", "rocp_sdk:::"];
const SET_UP: [&str; 4] = [
    "PAPI_ROCM_ROOT",
    "PAPI_ROCP_SDK_ROOT",
    "PAPI_ROCP_SDK_LIB",
    "ROCP_TOOL_LIB",
];

/// A program's constants come before its GPU code, which can be far larger.
const MOST_SEARCHED_BYTES: usize = 32 << 20;

pub fn check() -> Result<(), Missing> {
    let driver = variables::sysfs().join("class/kfd");
    if !driver.exists() {
        return Err(Missing::new(
            format!("no AMD GPU driver ({} does not exist)", driver.display()),
            "on a machine with an AMD GPU, load amdgpu",
        ));
    }
    device::check().map(drop)
}

/// `rocm` numbers the GPUs that the process sees, and `rocp_sdk` the machine's.
pub fn events(component: Component) -> Result<Vec<Event>, Missing> {
    let mut events = Vec::new();
    for (seen, &device) in device::open()?.iter().enumerate() {
        let prefix = component.name();
        let number = if prefix == "rocm" { seen } else { device.place };
        events.extend(device.counters().iter().map(|counter| {
            let name = format!("{prefix}:::{}:device={number}", counter.name);
            let source = Source::Gpu(device, counter);
            Event::new(component, name, counter.description.clone(), "", source)
        }));
    }
    let reason = "rocprofiler-sdk defines no counters for these GPUs";
    let events = Some(events).filter(|events| !events.is_empty());
    events.ok_or_else(|| Missing::new(reason, "use a newer ROCm"))
}

fn names_an_event(bytes: &[u8]) -> bool {
    let holds = |prefix: &&str| {
        let (text, word) = (bytes.as_ptr().cast(), prefix.as_ptr().cast());
        // SAFETY: both are live for the lengths given.
        !unsafe { libc::memmem(text, bytes.len(), word, prefix.len()) }.is_null()
    };
    PREFIXES.iter().any(holds)
}

fn program_names_an_event() -> bool {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, whose loaded segments are mapped.
        let is_found = unsafe {
            let headers = slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            let mut constant = headers.iter().filter(|it| {
                it.p_type == libc::PT_LOAD && it.p_flags & (libc::PF_R | libc::PF_W) == libc::PF_R
            });
            constant.any(|it| {
                let start = (*info).dlpi_addr.wrapping_add(it.p_vaddr) as *const u8;
                let length = MOST_SEARCHED_BYTES.min(it.p_filesz as usize);
                names_an_event(slice::from_raw_parts(start, length))
            })
        };
        // The program comes first, and either answer ends the search.
        if is_found { 1 } else { -1 }
    }
    // SAFETY: `visit` uses no data.
    unsafe { libc::dl_iterate_phdr(Some(visit), std::ptr::null_mut()) == 1 }
}

fn is_wanted() -> bool {
    let holds_one = |file| fs::read(file).is_ok_and(|bytes| names_an_event(&bytes));
    let mut usable = Component::all().filter(|it| it.counts_amd_gpus() && it.check().is_ok());
    let is_hinted = SET_UP.iter().any(|name| variables::text(name).is_some())
        || variables::text("PAPI_EVENTS").is_some_and(|list| names_an_event(list.as_bytes()))
        || holds_one("/proc/self/cmdline")
        || program_names_an_event();
    is_hinted && usable.next().is_some()
}

/// What the runtime would have called. Python loads it privately, out of `RTLD_NEXT`'s sight.
fn real_register() -> Option<Register> {
    const NAME: &CStr = c"rocprofiler_register_library_api_table";
    let loaded = Library::if_loaded("librocprofiler-register.so.0".as_ref());
    // SAFETY: the symbol has this type, its name ends in NUL, and null is `None`.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, NAME.as_ptr());
        mem::transmute::<*mut c_void, Option<Register>>(next)
            .or_else(|| loaded?.function(NAME).ok())
    }
}

const _: Register = rocprofiler_register_library_api_table;

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_register_library_api_table(
    name: *const c_char,
    import: *const c_void,
    version: u32,
    tables: *mut *mut c_void,
    count: u64,
    id: *mut c_void,
) -> c_int {
    /// `ROCP_REG_NO_TOOLS`: the runtime goes on unprofiled.
    const NO_TOOLS: c_int = 1;
    static DECIDED: Once = Once::new();
    guarded(|| {
        let mut joins = false;
        DECIDED.call_once(|| joins = is_wanted());
        joins.then(device::join_early)
    });
    // SAFETY: these are the runtime's own arguments.
    let forward =
        |register: Register| unsafe { register(name, import, version, tables, count, id) };
    real_register().map_or(NO_TOOLS, forward)
}

/// With `ROCP_TOOL_LIB`, as in PAPI's set-up, the older rocprofiler aborts if these are missing.
#[unsafe(export_name = "OnLoadToolProp")]
extern "C" fn on_load_tool(_settings: *mut c_void) {}

#[unsafe(export_name = "OnUnloadTool")]
extern "C" fn on_unload_tool() {}
