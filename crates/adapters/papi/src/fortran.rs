//! The `PAPIF_` subroutines, as gfortran, flang and Intel's and Cray's compilers name them.
//!
//! Arguments come by reference, and the lengths of texts after all others.

use std::ffi::{CString, c_int, c_ulong};
use std::slice;

use crate::api::events::{self, *};
use crate::api::info::*;
use crate::api::library::*;
use crate::api::options::{self, *};
use crate::api::rates::*;
use crate::api::sets::*;
use crate::high::{self, PAPI_hl_stop};
use crate::machine::Machine;
use crate::status::{Code, OK, status};

type Out<'a, T> = Option<&'a mut T>;

/// A caller's text, without its padding. Older compilers pass the length as an `int`.
///
/// # Safety
/// `start` must point to that many bytes.
unsafe fn trimmed<'a>(start: *const u8, length: c_int) -> &'a [u8] {
    let Ok(length @ 1..) = usize::try_from(length) else {
        return &[];
    };
    // SAFETY: the caller's promise.
    let text = unsafe { slice::from_raw_parts(start, length) };
    let mut parts = text.split(|&byte| byte == 0);
    parts.next().unwrap_or_default().trim_ascii_end()
}

/// # Safety
/// As for [`trimmed`].
unsafe fn terminated(start: *const u8, length: c_int) -> CString {
    // SAFETY: the caller's promise.
    CString::new(unsafe { trimmed(start, length) }).unwrap_or_default()
}

/// Fills a caller's text with `text` up to its first NUL, and blanks.
///
/// # Safety
/// `start` must point to room for that many bytes.
unsafe fn fill(start: *mut u8, length: c_int, text: &[u8]) {
    let bytes = text.iter().copied().take_while(|&byte| byte != 0);
    let padded = bytes.chain(std::iter::repeat(b' '));
    for (place, byte) in (0..length as isize).zip(padded) {
        // SAFETY: the caller's promise.
        unsafe { start.offset(place).write(byte) };
    }
}

/// Each subroutine stores what its expression gives in the argument that follows `=>`.
macro_rules! subroutines {
    ($($name:ident($($argument:ident: $type:ty),* => $result:ty $(, $length:ident)*) $value:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, reason = "only some take arrays or texts")]
        unsafe extern "C" fn $name($($argument: $type,)* result: &mut $result $(, $length: c_int)*) {
            // SAFETY: Fortran passes whole arrays, and each text's length.
            *result = unsafe { $value };
        }
    )*};
}

subroutines! {
    papif_is_initialized_(=> c_int) { PAPI_is_initialized() }
    papif_set_debug_(level: &c_int => c_int) { PAPI_set_debug(*level) }
    papif_thread_init_(id: Option<ThreadId> => c_int) { PAPI_thread_init(id) }
    papif_thread_id_(=> c_ulong) { PAPI_thread_id() }
    papif_register_thread_(=> c_int) { PAPI_register_thread() }
    papif_unregister_thread_(=> c_int) { PAPI_unregister_thread() }
    papif_lock_(which: &c_int => c_int) { PAPI_lock(*which) }
    papif_unlock_(which: &c_int => c_int) { PAPI_unlock(*which) }
    papif_get_real_cyc_(=> i64) { PAPI_get_real_cyc() }
    papif_get_real_nsec_(=> i64) { PAPI_get_real_nsec() }
    papif_get_real_usec_(=> i64) { PAPI_get_real_usec() }
    papif_get_virt_cyc_(=> i64) { PAPI_get_virt_cyc() }
    papif_get_virt_usec_(=> i64) { PAPI_get_virt_usec() }
    papif_get_clockrate_(=> c_int) { Machine::get().max_mhz }
    papif_get_exe_info_(
        path: *mut u8, name: *mut u8, code: &mut u64, code_end: &mut u64, data: &mut u64,
        data_end: &mut u64, zeroed: &mut u64, zeroed_end: &mut u64 => c_int, path_bytes, name_bytes
    ) {
        status(|| {
            let program = PAPI_get_executable_info().ok_or(Code::Bug)?;
            fill(path, path_bytes, &program.path);
            fill(name, name_bytes, &program.name);
            [*code, *code_end, *data, *data_end, *zeroed, *zeroed_end] = program.ranges;
            Ok(())
        })
    }
    papif_get_dmem_info_(info: Out<[i64; 12]> => c_int) { PAPI_get_dmem_info(info) }
    papif_num_hwctrs_(=> c_int) { PAPI_num_hwctrs() }
    papif_num_cmp_hwctrs_(index: &c_int => c_int) { PAPI_num_cmp_hwctrs(*index) }

    papif_query_event_(code: &c_int => c_int) { PAPI_query_event(*code) }
    papif_enum_event_(code: Out<c_int>, how: &c_int => c_int) { PAPI_enum_event(code, *how) }
    papif_query_named_event_(name: *const u8 => c_int, length) {
        PAPI_query_named_event(terminated(name, length).as_ptr())
    }
    papif_event_name_to_code_(name: *const u8, code: Out<c_int> => c_int, length) {
        PAPI_event_name_to_code(terminated(name, length).as_ptr(), code)
    }
    papif_event_code_to_name_(code: &c_int, name: *mut u8 => c_int, length) {
        status(|| events::name_of(*code).map(|found| fill(name, length, found.as_bytes())))
    }
    papif_get_event_info_(
        code: &c_int, symbol: *mut u8, long: *mut u8, short: *mut u8, count: &mut c_int,
        note: *mut u8, _flags: *mut c_int => c_int, symbol_bytes, long_bytes, short_bytes, note_bytes
    ) {
        status(|| {
            let info = events::describe(*code)?;
            fill(symbol, symbol_bytes, &info.symbol);
            fill(long, long_bytes, &info.description);
            fill(short, short_bytes, &info.summary);
            fill(note, note_bytes, b"");
            *count = info.count;
            Ok(())
        })
    }

    papif_create_eventset_(set: Out<c_int> => c_int) { PAPI_create_eventset(set) }
    papif_destroy_eventset_(set: Out<c_int> => c_int) { PAPI_destroy_eventset(set) }
    papif_cleanup_eventset_(set: &c_int => c_int) { PAPI_cleanup_eventset(*set) }
    papif_assign_eventset_component_(set: &c_int, index: &c_int => c_int) {
        PAPI_assign_eventset_component(*set, *index)
    }
    papif_add_event_(set: &c_int, code: &c_int => c_int) { PAPI_add_event(*set, *code) }
    papif_add_events_(set: &c_int, all: *const c_int, count: &c_int => c_int) {
        PAPI_add_events(*set, all, *count)
    }
    papif_add_named_event_(set: &c_int, name: *const u8 => c_int, length) {
        PAPI_add_named_event(*set, terminated(name, length).as_ptr())
    }
    papif_remove_event_(set: &c_int, code: &c_int => c_int) { PAPI_remove_event(*set, *code) }
    papif_remove_events_(set: &c_int, all: *const c_int, count: &c_int => c_int) {
        PAPI_remove_events(*set, all, *count)
    }
    papif_remove_named_event_(set: &c_int, name: *const u8 => c_int, length) {
        PAPI_remove_named_event(*set, terminated(name, length).as_ptr())
    }
    papif_num_events_(set: &c_int => c_int) { PAPI_num_events(*set) }
    papif_list_events_(set: &c_int, all: *mut c_int, count: Out<c_int> => c_int) {
        PAPI_list_events(*set, all, count)
    }
    papif_state_(set: &c_int, state: Out<c_int> => c_int) { PAPI_state(*set, state) }
    papif_start_(set: &c_int => c_int) { PAPI_start(*set) }
    papif_read_(set: &c_int, values: *mut i64 => c_int) { PAPI_read(*set, values) }
    papif_read_ts_(set: &c_int, values: *mut i64, cycles: Out<i64> => c_int) {
        PAPI_read_ts(*set, values, cycles)
    }
    papif_accum_(set: &c_int, values: *mut i64 => c_int) { PAPI_accum(*set, values) }
    papif_reset_(set: &c_int => c_int) { PAPI_reset(*set) }
    papif_stop_(set: &c_int, values: *mut i64 => c_int) { PAPI_stop(*set, values) }

    papif_multiplex_init_(=> c_int) { PAPI_multiplex_init() }
    papif_set_multiplex_(set: &c_int => c_int) { PAPI_set_multiplex(*set) }
    papif_get_multiplex_(set: &c_int => c_int) { PAPI_get_multiplex(*set) }
    papif_set_domain_(domain: &c_int => c_int) { PAPI_set_domain(*domain) }
    papif_set_cmp_domain_(domain: &c_int, index: &c_int => c_int) {
        PAPI_set_cmp_domain(*domain, *index)
    }
    papif_set_event_domain_(set: &c_int, domain: &c_int => c_int) {
        PAPI_set_opt(options::DOMAIN, Some(&Setting { numbers: [0, *set, *domain] }))
    }
    papif_get_domain_(set: &c_int, domain: &mut c_int, which: &c_int => c_int) {
        status(|| {
            *domain = match *which {
                options::DEFAULT_DOMAIN => options::default_domain(),
                _ => crate::sets::with(*set, |set| Ok(set.domain))?,
            };
            Ok(())
        })
    }
    papif_get_granularity_(_set: &c_int, value: &mut c_int, _which: &c_int => c_int) {
        *value = options::THREAD;
        OK
    }
    papif_set_granularity_(value: &c_int => c_int) { PAPI_set_granularity(*value) }
    papif_set_cmp_granularity_(value: &c_int, index: &c_int => c_int) {
        PAPI_set_cmp_granularity(*value, *index)
    }

    papif_ipc_(real: Out<f32>, own: Out<f32>, count: Out<i64>, rate: Out<f32> => c_int) {
        PAPI_ipc(real, own, count, rate)
    }
    papif_epc_(
        code: &c_int, real: Out<f32>, own: Out<f32>, nominal: Out<i64>, core: Out<i64>,
        count: Out<i64>, rate: Out<f32> => c_int
    ) { PAPI_epc(*code, real, own, nominal, core, count, rate) }
    papif_flops_rate_(
        code: &c_int, real: Out<f32>, own: Out<f32>, count: Out<i64>, rate: Out<f32> => c_int
    ) { PAPI_flops_rate(*code, real, own, count, rate) }
    papif_flips_rate_(
        code: &c_int, real: Out<f32>, own: Out<f32>, count: Out<i64>, rate: Out<f32> => c_int
    ) { PAPI_flips_rate(*code, real, own, count, rate) }
    papif_rate_stop_(=> c_int) { PAPI_rate_stop() }

    papif_hl_region_begin_(name: *const u8 => c_int, length) {
        status(|| high::begin(trimmed(name, length)))
    }
    papif_hl_read_(name: *const u8 => c_int, length) {
        status(|| high::read(trimmed(name, length)))
    }
    papif_hl_region_end_(name: *const u8 => c_int, length) {
        status(|| high::end(trimmed(name, length)))
    }
    papif_hl_stop_(=> c_int) { PAPI_hl_stop() }
}

#[unsafe(no_mangle)]
extern "C" fn papif_library_init_(version: &mut c_int) {
    *version = PAPI_library_init(*version);
}

#[unsafe(no_mangle)]
extern "C" fn papif_shutdown_() {
    PAPI_shutdown();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papif_perror_(prefix: *const u8, length: c_int) {
    // SAFETY: Fortran passes the text's length.
    print_last_error(&String::from_utf8_lossy(unsafe { trimmed(prefix, length) }));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn papif_get_hardware_info_(
    cpus_a_node: &mut c_int,
    nodes: &mut c_int,
    cpus: &mut c_int,
    vendor: &mut c_int,
    vendor_name: *mut u8,
    model: &mut c_int,
    model_name: *mut u8,
    revision: &mut f32,
    mhz: &mut f32,
    vendor_bytes: c_int,
    model_bytes: c_int,
) {
    let machine = Machine::get();
    (*cpus_a_node, *nodes, *cpus) = (machine.cpus_a_node, machine.nodes, machine.cpus);
    (*vendor, *model) = (machine.vendor, machine.model);
    (*revision, *mhz) = (machine.revision, machine.max_mhz as f32);
    // SAFETY: Fortran passes each text's length.
    unsafe {
        fill(vendor_name, vendor_bytes, &machine.vendor_name);
        fill(model_name, model_bytes, &machine.model_name);
    }
}
