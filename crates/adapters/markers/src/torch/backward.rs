//! Puts the backward pass under the regions that were open when it was asked for.
//!
//! For a GPU it runs on a thread of PyTorch's, while the thread that asked waits.

use core::ffi::{c_char, c_int, c_void};
use core::ptr::{null, null_mut};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU32};

use ergscope_adapter_freestanding::{Recorder, find};
use ergscope_wire::adapter::NameKind;

use super::Call;

/// How many passes are under way.
static PASSES: AtomicU32 = AtomicU32::new(0);
/// The call path of the pass, or 0 if there is none or a step could belong to several.
static PATH: AtomicU32 = AtomicU32::new(0);
/// A thread's value is the step for which it took that path.
static KEY: AtomicU32 = AtomicU32::new(0);

pub fn prepare() -> Option<()> {
    let mut key = 0;
    // SAFETY: the key is live.
    (unsafe { libc::pthread_key_create(&mut key, None) } == 0).then(|| KEY.store(key, Relaxed))
}

fn joined_for() -> Call {
    // SAFETY: the key is made before PyTorch is observed.
    unsafe { libc::pthread_getspecific(KEY.load(Relaxed)) }
}

fn set_joined_for(step: Call) {
    // SAFETY: as above.
    unsafe { libc::pthread_setspecific(KEY.load(Relaxed), step) };
}

pub fn join(recorder: Recorder, step: Call) {
    if recorder.path() == 0 {
        recorder.move_to(PATH.load(Relaxed));
        set_joined_for(step);
    }
}

pub fn leave(recorder: Recorder, step: Call) {
    if joined_for() == step {
        recorder.move_to(0);
        set_joined_for(null());
    }
}

/// A `PyObject`.
type Object = *mut c_void;
type Callable = extern "C" fn(function: Object, arguments: Object, keywords: Object) -> Object;

/// A `PyMethodDef`.
#[repr(C)]
struct Definition(*const c_char, Callable, c_int, *const c_char);

static CALL_OBJECT: AtomicPtr<()> = AtomicPtr::new(null_mut());

/// A Python function that calls `engine` as a backward pass. Being native, it is in no
/// traceback, and `torch.compile` does not try to trace it. The caller holds the GIL.
#[unsafe(no_mangle)]
extern "C" fn ergscope_as_backward_pass(engine: Object) -> Object {
    const WITH_KEYWORDS: c_int = 3;
    const RUN: &Definition = &Definition(c"run_backward".as_ptr(), run, WITH_KEYWORDS, null());
    type Make = extern "C" fn(&'static Definition, Object, Object) -> Object;
    // SAFETY: the types are those of Python's stable ABI.
    let (call, make) = unsafe {
        (
            find(libc::RTLD_DEFAULT, c"PyObject_Call"),
            find::<Make>(libc::RTLD_DEFAULT, c"PyCFunction_NewEx"),
        )
    };
    call.zip(make).map_or(null_mut(), |(call, make)| {
        CALL_OBJECT.store(call, Relaxed);
        make(RUN, engine, null_mut())
    })
}

extern "C" fn run(engine: Object, arguments: Object, keywords: Object) -> Object {
    // SAFETY: `PyObject_Call` was stored before this function was handed out.
    let call: Callable = unsafe { core::mem::transmute(CALL_OBJECT.load(Relaxed)) };
    let Some(recorder) = Recorder::get() else {
        return call(engine, arguments, keywords);
    };
    let name = recorder.define(NameKind::User, b"backward");
    recorder.enter(name);
    // A checkpoint starts a pass inside a step of another, and that thread runs it itself.
    let is_outermost = joined_for().is_null();
    if is_outermost {
        let is_alone = PASSES.fetch_add(1, Relaxed) == 0;
        PATH.store(if is_alone { recorder.path() } else { 0 }, Relaxed);
    }
    let result = call(engine, arguments, keywords);
    if is_outermost {
        PATH.store(0, Relaxed);
        PASSES.fetch_sub(1, Relaxed);
    }
    recorder.exit(name);
    result
}
