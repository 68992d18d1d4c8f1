//! The library's start and end, errors, threads and clocks.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::*};
use std::{ptr, thread};

use super::put;
use crate::machine::Machine;
use crate::perf::clock_ns;
use crate::status::{self, Code, Outcome, answer, require, status, unsupported};
use crate::{VERSION, sets, variables};

/// Bits of `PAPI_is_initialized`.
const LOW_LEVEL: c_int = 1;
const THREADS: c_int = 4;

static LEVELS: AtomicI32 = AtomicI32::new(0);
static CALLERS_VERSION: AtomicI32 = AtomicI32::new(i32::from_be_bytes(VERSION));
static THREAD_ID: OnceLock<ThreadId> = OnceLock::new();
static LOCKS: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];

pub type ThreadId = extern "C" fn() -> c_ulong;

thread_local! {
    static SPECIFIC: [Cell<*mut c_void>; 2] = const { [const { Cell::new(ptr::null_mut()) }; 2] };
}

/// The release that the program was compiled for, on which some layouts depend.
pub fn callers_version() -> [u8; 2] {
    let [major, minor, ..] = CALLERS_VERSION.load(Relaxed).to_be_bytes();
    [major, minor]
}

pub fn initialise() {
    variables::check();
    LEVELS.fetch_or(LOW_LEVEL, Relaxed);
}

pub fn require_initialised() -> Outcome {
    require(LEVELS.load(Relaxed) != 0, Code::NotInitialised)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_library_init(version: c_int) -> c_int {
    answer(|| {
        let [major @ 5..=7, minor, 0, 0] = version.to_be_bytes() else {
            let why = format!("{version:#x} is not PAPI_VER_CURRENT of PAPI 5, 6 or 7");
            return Err(Code::Invalid.because(why));
        };
        CALLERS_VERSION.store(i32::from_be_bytes([major, minor, 0, 0]), Relaxed);
        initialise();
        Ok(version)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_is_initialized() -> c_int {
    LEVELS.load(Relaxed)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_shutdown() {
    status(|| {
        LEVELS.store(0, Relaxed);
        sets::destroy_all();
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_strerror(code: c_int) -> *const c_char {
    status::message(code).map_or(ptr::null(), CStr::as_ptr)
}

pub fn print_last_error(prefix: &str) {
    let message = status::message(status::LAST.get()).unwrap_or_default();
    let colon = if prefix.is_empty() { "" } else { ": " };
    let line = format!("{prefix}{colon}{}\n", message.to_string_lossy());
    // With stderr gone there is nobody left to tell.
    let _ = io::stderr().write_all(line.as_bytes());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_perror(prefix: *const c_char) {
    // SAFETY: it is null or text.
    print_last_error(&unsafe { status::text(prefix) }.unwrap_or_default());
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_thread_init(id: Option<ThreadId>) -> c_int {
    status(|| {
        require_initialised()?;
        // As in PAPI, the first stays.
        id.map(|id| THREAD_ID.set(id));
        LEVELS.fetch_or(THREADS, Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_thread_id() -> c_ulong {
    THREAD_ID.get().map_or(Code::Other as c_ulong, |id| id())
}

/// Nothing is kept for a thread but its event sets.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_register_thread() -> c_int {
    status(require_initialised)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_unregister_thread() -> c_int {
    status::OK
}

fn with_specific(tag: c_int, work: impl FnOnce(&Cell<*mut c_void>) -> Outcome) -> c_int {
    const ALL_THREADS: c_int = 0x10;
    status(|| {
        if tag & ALL_THREADS != 0 {
            return Err(unsupported("PAPI_TLS_ALL_THREADS", "ask in each thread"));
        }
        SPECIFIC.with(|slots| work(slots.get(tag as usize).ok_or(Code::Invalid)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_set_thr_specific(tag: c_int, value: *mut c_void) -> c_int {
    with_specific(tag, |slot| {
        slot.set(value);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAPI_get_thr_specific(tag: c_int, value: Option<&mut *mut c_void>) -> c_int {
    with_specific(tag, |slot| put(value, slot.get()))
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_lock(which: c_int) -> c_int {
    status(|| {
        let lock = LOCKS.get(which as usize).ok_or(Code::Invalid)?;
        while lock.swap(true, Acquire) {
            thread::yield_now();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_unlock(which: c_int) -> c_int {
    status(|| {
        let lock = LOCKS.get(which as usize).ok_or(Code::Invalid)?;
        lock.store(false, Release);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_cyc() -> i64 {
    ergscope_wire::clock::counter() as i64
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_nsec() -> i64 {
    clock_ns(libc::CLOCK_REALTIME)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_real_usec() -> i64 {
    PAPI_get_real_nsec() / 1000
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_nsec() -> i64 {
    clock_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_usec() -> i64 {
    PAPI_get_virt_nsec() / 1000
}

/// PAPI defines it as the thread's time at the highest clock rate.
#[unsafe(no_mangle)]
pub extern "C" fn PAPI_get_virt_cyc() -> i64 {
    i64::from(Machine::get().max_mhz) * PAPI_get_virt_usec()
}

/// Programs that call these still link, and are told. C lets a callee ignore its arguments.
macro_rules! refuse {
    ($($cure:literal: $($name:ident)*;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            status(|| Err(unsupported(stringify!($name), $cure)))
        }
    )*)*};
}

refuse! {
    "`ergscope run` samples call stacks":
        PAPI_overflow PAPI_get_overflow_event_index PAPI_profil PAPI_sprofil;
    "count in the thread itself": PAPI_attach PAPI_detach PAPI_list_threads;
    "ergscope only reads": PAPI_write;
    "`ergscope list` shows the devices":
        PAPI_enum_dev_type PAPI_get_dev_type_attr PAPI_get_dev_attr;
}
