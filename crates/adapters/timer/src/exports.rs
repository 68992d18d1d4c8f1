//! The functions of libc that this library stands in front of.

use core::ffi::{CStr, c_int, c_void};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::process::{self, Process};
use crate::thread::Thread;
use crate::{maps, signal, vendors};

/// C11's routines return an `int`, which travels in the same register.
type Routine = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

/// The next definition of a function, which has the type `$kind`.
macro_rules! next {
    ($function:ident, $kind:ty) => {{
        // SAFETY: each use gives the type that libc declares, and 0 is `None`.
        unsafe { core::mem::transmute::<usize, Option<$kind>>($function.address()) }
    }};
}

/// A function's name, and its next definition once that is known.
struct Next(&'static CStr, AtomicUsize);

static PTHREAD_CREATE: Next = Next(c"pthread_create", AtomicUsize::new(0));
static THRD_CREATE: Next = Next(c"thrd_create", AtomicUsize::new(0));
static DLCLOSE: Next = Next(c"dlclose", AtomicUsize::new(0));

impl Next {
    fn address(&self) -> usize {
        if self.1.load(Relaxed) == 0 {
            // SAFETY: the name ends in NUL, and `dlerror` has no preconditions.
            unsafe {
                let address = libc::dlsym(libc::RTLD_NEXT, self.0.as_ptr());
                self.1.store(address as usize, Relaxed);
                // Before glibc 2.34, threads are in a library that may come later.
                libc::dlerror();
            }
        }
        self.1.load(Relaxed)
    }
}

/// Later on, a lookup could wait for the loader's lock for good, and would clear `dlerror`.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn look_up_early() {
        PTHREAD_CREATE.address();
        THRD_CREATE.address();
    }
    look_up_early
};

/// Has `create` start the routine, behind a first step that gives the thread its timer.
fn with_timer(
    attributes: *const libc::pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
    create: impl FnOnce(Routine, *mut c_void) -> c_int,
) -> c_int {
    process::start();
    let Some(process) = Process::get() else {
        return create(routine, argument);
    };
    let is_wanted = !vendors::owns(routine as usize, argument, process.is_forked());
    let status = match is_wanted.then(|| Thread::claim(process)).flatten() {
        None => create(routine, argument),
        Some(thread) => {
            thread.routine.store(routine as usize, Relaxed);
            thread.argument.store(argument as usize, Relaxed);
            thread.stack_bytes.store(stack_bytes(attributes), Relaxed);
            let status = create(first_step, core::ptr::from_ref(thread).cast_mut().cast());
            if status != 0 {
                thread.release();
            }
            status
        }
    };
    signal::install();
    status
}

fn stack_bytes(attributes: *const libc::pthread_attr_t) -> usize {
    let mut bytes = 0;
    // SAFETY: zeros are glibc's default attributes, and the program vouches for its own.
    unsafe {
        let default: libc::pthread_attr_t = core::mem::zeroed();
        libc::pthread_attr_getstacksize(attributes.as_ref().unwrap_or(&default), &mut bytes);
    }
    bytes
}

unsafe extern "C" fn first_step(thread: *mut c_void) -> *mut c_void {
    // SAFETY: `with_timer` passed an entry, and stored a routine and its argument there.
    unsafe {
        let thread: &'static Thread = &*thread.cast();
        let routine: Routine = core::mem::transmute(thread.routine.load(Relaxed));
        let argument = thread.argument.load(Relaxed) as *mut c_void;
        if let Some(process) = Process::get() {
            thread.enter(process);
        }
        // A tail call, so that no frame of ours stays on the stack.
        routine(argument)
    }
}

/// # Safety
///
/// As for libc's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_create(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    type Attributes = *const libc::pthread_attr_t;
    type Create =
        unsafe extern "C" fn(*mut libc::pthread_t, Attributes, Routine, *mut c_void) -> c_int;
    let Some(create) = next!(PTHREAD_CREATE, Create) else {
        return libc::EAGAIN;
    };
    // SAFETY: the program vouches for its arguments.
    let create = |routine, argument| unsafe { create(thread, attributes, routine, argument) };
    with_timer(attributes, routine, argument, create)
}

/// # Safety
///
/// As for libc's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn thrd_create(
    thread: *mut libc::pthread_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    const THRD_ERROR: c_int = 2;
    type Create = unsafe extern "C" fn(*mut libc::pthread_t, Routine, *mut c_void) -> c_int;
    let Some(create) = next!(THRD_CREATE, Create) else {
        return THRD_ERROR;
    };
    // SAFETY: the program vouches for its arguments.
    let create = |routine, argument| unsafe { create(thread, routine, argument) };
    with_timer(core::ptr::null(), routine, argument, create)
}

/// # Safety
///
/// As for libc's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    let Some(close) = next!(DLCLOSE, unsafe extern "C" fn(*mut c_void) -> c_int) else {
        return -1;
    };
    let process = Process::get();
    process.and_then(maps::leave_if_affordable);
    // SAFETY: the program vouches for its handle.
    let status = unsafe { close(handle) };
    if let Some(process) = process {
        process.epoch.fetch_add(1, Relaxed);
    }
    status
}

/// # Safety
///
/// As for libc's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sigaltstack(new: *const libc::stack_t, old: *mut libc::stack_t) -> c_int {
    // SAFETY: the program vouches for its pointers, and libc's function is this system call.
    unsafe {
        if let Some((process, new)) = Process::get().zip(new.as_ref())
            && let Some(thread) = Thread::current(process)
        {
            thread.expect_signal_stack(process, new, !old.is_null());
        }
        libc::syscall(libc::SYS_sigaltstack, new, old) as c_int
    }
}
