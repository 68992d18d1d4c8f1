//! ROCTx's functions, for programs linked to either of AMD's libraries.
//!
//! Those report only to a tool that a GPU runtime has started, which is after the first
//! range of most programs, and the older one has a single slot. So we stand in front of
//! them and pass each call on, which keeps other tools working.
#![allow(non_snake_case, reason = "the names are ROCTx's")]
#![allow(clippy::missing_safety_doc, reason = "text is null or ends in NUL")]

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_adapter_freestanding::{Recorder, Stack, loaded, look_up, narrow, symbol};

const STACK: usize = Stack::Roctx as usize;

/// Python opens extensions privately, where `RTLD_NEXT` does not look.
const LIBRARIES: [&CStr; 4] = [
    c"librocprofiler-sdk-roctx.so.1",
    c"librocprofiler-sdk-roctx.so.0",
    c"libroctx64.so.4",
    c"libroctx64.so",
];

fn vendors(cache: &AtomicPtr<c_void>, name: &CStr) -> *mut c_void {
    const ABSENT: *mut c_void = core::ptr::dangling_mut();
    if cache.load(Relaxed).is_null() {
        // The handle is never closed, which keeps the function in place.
        let loaded = LIBRARIES.into_iter().filter_map(loaded);
        let places = core::iter::once(libc::RTLD_NEXT).chain(loaded);
        let mut found = places.map(|place| symbol(place, name));
        let address = look_up(|| found.find(|it| !it.is_null()).unwrap_or(ABSENT));
        cache.store(address, Relaxed);
    }
    Some(cache.load(Relaxed))
        .filter(|&it| it != ABSENT)
        .unwrap_or(null_mut())
}

/// Calls the vendor's function of this name and type, if there is one.
macro_rules! pass_on {
    ($name:literal, $type:ty $(, $argument:expr)?) => {{
        static CACHE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
        let address = vendors(&CACHE, $name);
        // SAFETY: the type is the one in ROCTx's header, and null is `None`.
        let function = unsafe { core::mem::transmute::<*mut c_void, Option<$type>>(address) };
        function.map(|function| function($($argument)?))
    }};
}

type WithText<T> = extern "C" fn(*const c_char) -> T;
type WithId<T> = extern "C" fn(u64) -> T;

/// Notes an instant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxMarkA(name: *const c_char) {
    pass_on!(c"roctxMarkA", WithText<()>, name);
    if let Some(recorder) = Recorder::get() {
        // SAFETY: by ROCTx's contract.
        recorder.mark(unsafe { narrow(name) });
    }
}

/// Opens a region, and returns its level.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangePushA(name: *const c_char) -> c_int {
    let theirs = pass_on!(c"roctxRangePushA", WithText<c_int>, name);
    // SAFETY: by ROCTx's contract.
    let ours = Recorder::get().map(|recorder| recorder.push(STACK, unsafe { narrow(name) }));
    theirs.or(ours).unwrap_or(0)
}

/// Closes the last region pushed, and returns its level.
#[unsafe(no_mangle)]
pub extern "C" fn roctxRangePop() -> c_int {
    let ours = Recorder::get().map(|recorder| recorder.pop(STACK));
    let theirs = pass_on!(c"roctxRangePop", extern "C" fn() -> c_int);
    theirs.or(ours).unwrap_or(0)
}

/// Starts a range that any thread may stop.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangeStartA(name: *const c_char) -> u64 {
    let theirs = pass_on!(c"roctxRangeStartA", WithText<u64>, name);
    // SAFETY: by ROCTx's contract.
    let ours = Recorder::get().map(|recorder| recorder.start(theirs, unsafe { narrow(name) }));
    theirs.or(ours).unwrap_or(0)
}

/// Stops a range.
#[unsafe(no_mangle)]
pub extern "C" fn roctxRangeStop(id: u64) {
    if let Some(recorder) = Recorder::get() {
        recorder.stop(id);
    }
    pass_on!(c"roctxRangeStop", WithId<()>, id);
}

fn switch(tid: u64, measuring: bool) {
    if let (Some(recorder), Ok(tid)) = (Recorder::get(), tid.try_into()) {
        recorder.switch(tid, measuring);
    }
}

/// Leaves a thread out of the run, or with 0 the process.
#[unsafe(no_mangle)]
pub extern "C" fn roctxProfilerPause(tid: u64) -> c_int {
    switch(tid, false);
    pass_on!(c"roctxProfilerPause", WithId<c_int>, tid).unwrap_or(0)
}

/// Measures a thread again, or with 0 every thread.
#[unsafe(no_mangle)]
pub extern "C" fn roctxProfilerResume(tid: u64) -> c_int {
    switch(tid, true);
    pass_on!(c"roctxProfilerResume", WithId<c_int>, tid).unwrap_or(0)
}

/// Names the calling thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxNameOsThread(name: *const c_char) -> c_int {
    if let Some(recorder) = Recorder::get() {
        // SAFETY: `gettid` cannot fail; the text is valid by ROCTx's contract.
        let (tid, name) = unsafe { (libc::syscall(libc::SYS_gettid), narrow(name)) };
        recorder.name_thread(tid as u32, name);
    }
    pass_on!(c"roctxNameOsThread", WithText<c_int>, name).unwrap_or(0)
}
