//! The calls that describe the components, the machine and the process.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::sync::{LazyLock, Mutex};
use std::{fs, ptr};

use ergscope_adapter_common::{Missing, guarded, lock};
use ergscope_wire::cpu::MAX_COUNTERS;

use super::library::{PAPI_is_initialized, callers_version};
use super::put;
use crate::components::Component;
use crate::machine::{self, Machine};
use crate::status::{Code, OK, Outcome, answer, field, require, status, text, unsupported};
use crate::{event, presets, sets};

/// `PAPI_component_info_t`, which grew in its middle in releases 7.0 and 7.2.
#[repr(C)]
struct Info<const REASON: usize, const PARTIAL: usize, const READY: usize, const UNITS: usize> {
    name: [u8; 128],
    short_name: [u8; 64],
    description: [u8; 128],
    versions: [[u8; 64]; 3],
    reason: [u8; REASON],
    disabled: c_int,
    partly_disabled: [c_int; PARTIAL],
    is_ready: [c_int; READY],
    index: c_int,
    /// Without and with multiplexing.
    counters: [c_int; 2],
    presets: c_int,
    natives: c_int,
    /// The default, and all that there are.
    domains: [c_int; 2],
    granularities: [c_int; 2],
    interrupts: [c_int; 2],
    unit_names: [usize; UNITS],
    reserved: [c_int; 8],
    flags: u32,
}

const _: () = assert!(size_of::<Info<1024, 257, 1, 80>>() == 3296);

/// How many events a program can count on in one set. The kernel lets CPU events take turns.
pub fn counters(component: Component) -> c_int {
    let is_usable = component.is_delayed() || component.events().is_ok();
    c_int::from(is_usable) * MAX_COUNTERS as c_int
}

fn describe<const R: usize, const P: usize, const I: usize, const U: usize>(
    it: Component,
) -> usize {
    const KERNEL_MULTIPLEX: u32 = 1 << 4;
    let events = (!it.is_delayed()).then(|| it.events());
    let (disabled, reason) = match events {
        Some(Err(Missing { reason, cure })) => {
            (Code::Disabled as c_int, format!("{reason}; {cure}"))
        }
        // Releases before 7 do not know this state.
        None if I > 0 => (
            Code::Delayed as c_int,
            "it starts when first used".to_owned(),
        ),
        _ => (OK, String::new()),
    };
    let is_cpu = it == Component::CPU;
    let presets = presets::all().filter(|preset| is_cpu && event::find(preset.name).is_ok());
    let info = Info::<R, P, I, U> {
        name: field(it.name()),
        short_name: field(it.name()),
        description: field(it.description()),
        versions: [concat!("ergscope ", env!("CARGO_PKG_VERSION")), "", ""].map(field),
        reason: field(&reason),
        disabled,
        partly_disabled: [0; P],
        is_ready: [(disabled == OK).into(); I],
        index: it.index(),
        counters: [counters(it); 2],
        presets: presets.count() as c_int,
        natives: events.and_then(Result::ok).map_or(0, <[_]>::len) as c_int,
        domains: [sets::USER, sets::USER | sets::KERNEL],
        granularities: [1; 2],
        interrupts: [0; 2],
        unit_names: [0; U],
        reserved: [0; 8],
        flags: u32::from(is_cpu) * KERNEL_MULTIPLEX,
    };
    Box::into_raw(Box::new(info)).expose_provenance()
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_component_info(index: c_int) -> *const c_void {
    /// The component, whether it is delayed, and the release.
    type Key = (c_int, bool, [u8; 2]);
    /// Callers keep the addresses.
    static MADE: Mutex<BTreeMap<Key, usize>> = Mutex::new(BTreeMap::new());
    let address = guarded(|| {
        let (component, version) = (Component::at(index)?, callers_version());
        let describe = match version {
            [..7, _] => describe::<128, 0, 0, 40>,
            [7, ..2] => describe::<1024, 0, 1, 80>,
            _ => describe::<1024, 257, 1, 80>,
        };
        let key = (index, component.is_delayed(), version);
        Some(
            *lock(&MADE)
                .entry(key)
                .or_insert_with(|| describe(component)),
        )
    });
    ptr::with_exposed_provenance(address.flatten().unwrap_or(0))
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_num_components() -> c_int {
    Component::all().count() as c_int
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_cmp_hwctrs(index: c_int) -> c_int {
    answer(|| Ok(counters(Component::at(index).ok_or(Code::NoComponent)?)))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_num_hwctrs() -> c_int {
    PAPI_num_cmp_hwctrs(Component::CPU.index())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_get_component_index(name: *const c_char) -> c_int {
    // SAFETY: it is null or text.
    let name = unsafe { text(name) };
    answer(|| Ok(Component::named(&name?).ok_or(Code::NoComponent)?.index()))
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_disable_component(index: c_int) -> c_int {
    status(|| {
        require(PAPI_is_initialized() == 0, Code::NotInitialised)?;
        Component::at(index).ok_or(Code::NoComponent)?.disable();
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_disable_component_by_name(name: *const c_char) -> c_int {
    // SAFETY: it is null or text.
    PAPI_disable_component(unsafe { PAPI_get_component_index(name) })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_hardware_info() -> Option<&'static Machine> {
    guarded(Machine::get)
}

/// `PAPI_exe_info_t`.
#[repr(C)]
pub struct Executable {
    pub path: [u8; 1024],
    pub name: [u8; 1024],
    /// Where the code, the data and the zeroed data start and end.
    pub ranges: [u64; 6],
}

fn executable() -> Executable {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `to` is the array below.
        let (info, ranges) = unsafe { (&*info, &mut *to.cast::<[u64; 6]>()) };
        // SAFETY: the description has that many headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        for header in headers.iter().filter(|it| it.p_type == libc::PT_LOAD) {
            let start = info.dlpi_addr.wrapping_add(header.p_vaddr);
            let (filled, end) = (start + header.p_filesz, start + header.p_memsz);
            if header.p_flags & libc::PF_X != 0 {
                ranges[..2].copy_from_slice(&[start, end]);
            } else if header.p_flags & libc::PF_W != 0 {
                ranges[2..].copy_from_slice(&[start, filled, filled, end]);
            }
        }
        // The program comes first.
        1
    }
    let (path, mut ranges) = (std::env::current_exe().unwrap_or_default(), [0_u64; 6]);
    // SAFETY: `visit` expects just this array, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut ranges).cast()) };
    Executable {
        name: field(&path.file_name().unwrap_or_default().to_string_lossy()),
        path: field(&path.to_string_lossy()),
        ranges,
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_executable_info() -> Option<&'static Executable> {
    static EXECUTABLE: LazyLock<Executable> = LazyLock::new(executable);
    guarded(|| &*EXECUTABLE)
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_get_shared_lib_info() -> *const c_void {
    status(|| {
        Err(unsupported(
            "PAPI_get_shared_lib_info",
            "use dl_iterate_phdr",
        ))
    });
    ptr::null()
}

/// `PAPI_dmem_info_t`: KiB, but for the size of a page.
fn memory() -> Outcome<[i64; 12]> {
    let list = fs::read_to_string("/proc/self/status").map_err(|_| Code::System)?;
    let kib = |key| {
        machine::values(&list, key)
            .next()
            .map_or(0, machine::leading_number)
    };
    // SAFETY: `sysconf` has no preconditions.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    let shared = kib("RssFile") + kib("RssShmem");
    let [peak, size, resident, high_water] = ["VmPeak", "VmSize", "VmRSS", "VmHWM"].map(kib);
    let [code, libraries, heap, locked] = ["VmExe", "VmLib", "VmData", "VmLck"].map(kib);
    let [stack, tables] = ["VmStk", "VmPTE"].map(kib);
    Ok([
        peak, size, resident, high_water, shared, code, libraries, heap, locked, stack, page_bytes,
        tables,
    ])
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_dmem_info(info: Option<&mut [i64; 12]>) -> c_int {
    status(|| put(info, memory()?))
}
