//! The high-level calls: regions, which are written as JSON at exit and join a run's tree.
#![allow(non_snake_case, reason = "these are PAPI's names")]

mod output;
mod plan;
mod thread;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{LazyLock, Mutex, Once, OnceLock};
use std::{mem, ptr};

use ergscope_adapter_common::{guarded, library, lock};

use crate::process::{self, Process};
use crate::status::{Code, Outcome, status};
use plan::Plan;
use thread::Thread;

/// A process's regions.
#[derive(Default)]
pub struct Regions {
    plan: OnceLock<Plan>,
    /// In the order of their first regions.
    threads: Mutex<Vec<&'static Mutex<Thread>>>,
}

thread_local! {
    /// It has no destructor, so that regions work in a program's own handlers at exit.
    static OWN: Cell<Option<(&'static Process, &'static Mutex<Thread>)>> = const { Cell::new(None) };
}

type Annotate = unsafe extern "C" fn(name: *const u8, length: usize);

/// The recorder's calls that begin and end a region, if the process has it.
static TREE: LazyLock<[Option<Annotate>; 2]> = LazyLock::new(|| {
    // SAFETY: the names end in NUL, the symbols have this type, and null is `None`.
    let find = |name: &CStr| unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        mem::transmute::<*mut c_void, Option<Annotate>>(address)
    };
    [c"ergscope_begin_n", c"ergscope_end_n"].map(find)
});

fn annotate(call: Option<Annotate>, name: &[u8]) {
    if let Some(call) = call {
        // SAFETY: the text is live and that long.
        unsafe { call(name.as_ptr(), name.len()) };
    }
}

fn own() -> Option<&'static Mutex<Thread>> {
    let (process, thread) = OWN.get()?;
    ptr::eq(process, process::get()).then_some(thread)
}

#[cold]
fn enrol() -> &'static Mutex<Thread> {
    extern "C" fn at_exit() {
        guarded(|| output::write(&process::get().regions));
    }
    /// Closes the thread's counters, and keeps its records.
    extern "C" fn at_thread_end(_: *mut c_void) {
        guarded(|| own().map(|thread| lock(thread).stop()));
    }
    static HANDLERS: Once = Once::new();
    static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

    let process = process::get();
    let plan = process.regions.plan.get_or_init(Plan::from_variables);
    let thread: &'static _ = Box::leak(Box::new(Mutex::new(Thread::new(plan))));
    lock(&process.regions.threads).push(thread);
    OWN.set(Some((process, thread)));
    // SAFETY: the handlers are of a library that is never unloaded, and the key is live.
    unsafe {
        HANDLERS.call_once(|| {
            let mut key = 0;
            libc::atexit(at_exit);
            if libc::pthread_key_create(&mut key, Some(at_thread_end)) == 0 {
                let _ = KEY.set(key);
            }
        });
        if let Some(&key) = KEY.get() {
            libc::pthread_setspecific(key, ptr::from_ref(thread).cast());
        }
    }
    thread
}

pub fn begin(name: &[u8]) -> Outcome {
    let thread = own().unwrap_or_else(enrol);
    annotate(TREE[0], name);
    lock(thread).begin(name);
    Ok(())
}

pub fn read(name: &[u8]) -> Outcome {
    let thread = own().ok_or_else(|| thread::not_open(Code::Other, name))?;
    lock(thread).read(name)
}

pub fn end(name: &[u8]) -> Outcome {
    let thread = own().ok_or_else(|| thread::not_open(Code::Other, name))?;
    lock(thread).end(name)?;
    annotate(TREE[1], name);
    Ok(())
}

/// # Safety
/// `name` must be null or text that ends in NUL.
unsafe fn with_name(name: *const c_char, work: fn(&[u8]) -> Outcome) -> c_int {
    // SAFETY: the caller's promise.
    let name = unsafe { library::text(name) };
    status(|| work(name.ok_or(Code::Invalid)?.to_bytes()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_hl_region_begin(name: *const c_char) -> c_int {
    // SAFETY: it is null or text.
    unsafe { with_name(name, begin) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_hl_read(name: *const c_char) -> c_int {
    // SAFETY: it is null or text.
    unsafe { with_name(name, read) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAPI_hl_region_end(name: *const c_char) -> c_int {
    // SAFETY: it is null or text.
    unsafe { with_name(name, end) }
}

#[unsafe(no_mangle)]
pub extern "C" fn PAPI_hl_stop() -> c_int {
    status(|| lock(own().ok_or(Code::NoEvent)?).stop())
}
