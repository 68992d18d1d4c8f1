//! PyTorch's operators and `record_function` ranges, as regions.
//!
//! They come from an observer of `at::RecordFunction`, the hook on which PyTorch's own profiler
//! is built. It involves neither Kineto nor CUPTI, and leaves room for other observers.

mod backward;

use core::ffi::{CStr, c_char, c_void};
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release};

use ergscope_adapter_freestanding::{Recorder, find, narrow};
use ergscope_wire::adapter::NameKind;

const ADD_OBSERVER: &CStr = c"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE";
const NAME: &CStr = c"_ZNK2at14RecordFunction4nameEv";
const IS_ASYNC: &CStr = c"_ZNK2at14RecordFunction7isAsyncEv";

/// Starts the name of each step of the backward pass.
const BACKWARD_STEP: &[u8] = b"autograd::engine::evaluate_function: ";

/// Sets asynchronous calls, whose ids are their addresses, apart from other ranges.
const ASYNC: u64 = 3 << 62;

/// An `at::RecordFunction`.
type Call = *const c_void;

/// `at::RecordFunctionCallback`.
#[repr(C)]
struct Observer {
    start: unsafe extern "C" fn(),
    end: extern "C" fn(Call),
    probability: f64,
    /// One for each scope, and then the requests for inputs and the like. Leaving the tail
    /// false keeps this right however many scopes a version has.
    wanted: [bool; 32],
}

static NAME_OF: AtomicPtr<()> = AtomicPtr::new(null_mut());
static IS_ASYNC_OF: AtomicPtr<()> = AtomicPtr::new(null_mut());

/// Starts observing the PyTorch that `library` links. False if that lacks the hook.
///
/// # Safety
///
/// `library` is a handle from `dlopen`, and `version` ends in NUL.
#[unsafe(no_mangle)]
unsafe extern "C" fn ergscope_observe_torch(library: *mut c_void, version: *const c_char) -> bool {
    let Some(recorder) = Recorder::get() else {
        return false;
    };
    // SAFETY: by this function's contract.
    let version = unsafe { narrow(version) };
    recorder.metadata(b"torch.version", version);
    let is_observed = version.starts_with(b"2.") && observe(library).is_some();
    if !is_observed {
        let cause = b" were not recorded: --torch knows only PyTorch 2";
        recorder.not_measured(&[b"the operators of PyTorch ", version, cause]);
    }
    is_observed
}

fn observe(library: *mut c_void) -> Option<()> {
    // SAFETY: the methods are given their types where they are called, and the function has this
    // one in PyTorch 2's header.
    let add: extern "C" fn(Observer) -> u64 = unsafe {
        NAME_OF.store(find(library, NAME)?, Release);
        IS_ASYNC_OF.store(find(library, IS_ASYNC)?, Release);
        find(library, ADD_OBSERVER)?
    };
    let mut wanted = [false; 32];
    // Operators, TorchScript's functions and the user's ranges. The scope of backward functions
    // would only repeat each step's name.
    [wanted[0], wanted[2], wanted[7]] = [true; 3];
    backward::prepare()?;
    add(Observer {
        start: start_without_context,
        end,
        probability: 1.0,
        wanted,
    });
    Some(())
}

/// Calls [`start`], and returns an empty `std::unique_ptr`: in memory, which C has no way to say.
#[unsafe(naked)]
unsafe extern "C" fn start_without_context() {
    #[cfg(target_arch = "x86_64")]
    core::arch::naked_asm!(
        ".cfi_startproc",
        "mov qword ptr [rdi], 0",
        "xchg rdi, rsi",
        "jmp {}",
        ".cfi_endproc",
        sym start,
    );
    #[cfg(target_arch = "aarch64")]
    core::arch::naked_asm!(".cfi_startproc", "str xzr, [x8]", "b {}", ".cfi_endproc", sym start);
}

enum Kind<'a> {
    Region(&'a [u8]),
    BackwardStep(&'a [u8]),
    /// It ends on another thread, as a collective does.
    Async(&'a [u8]),
}

fn kind<'a>(call: Call) -> Option<Kind<'a>> {
    type Method<T> = Option<extern "C" fn(Call) -> T>;
    // SAFETY: the methods have these types, and the name lasts as long as the call.
    let (name, is_async) = unsafe {
        let name: Method<*const c_char> = core::mem::transmute(NAME_OF.load(Acquire));
        let is_async: Method<bool> = core::mem::transmute(IS_ASYNC_OF.load(Acquire));
        (narrow(name?(call)), is_async?(call))
    };
    // The steps of `torch.profiler` cut across everything else, and each has a new name.
    if name.starts_with(b"ProfilerStep#") {
        return None;
    }
    Some(match name.strip_prefix(BACKWARD_STEP) {
        Some(step) => Kind::BackwardStep(step),
        None if is_async => Kind::Async(name),
        None => Kind::Region(name),
    })
}

/// On x86-64, the caller expects the address of the result back.
extern "C" fn start(call: Call, result: usize) -> usize {
    if let (Some(recorder), Some(kind)) = (Recorder::get(), kind(call)) {
        match kind {
            Kind::Region(name) => recorder.enter(recorder.define(NameKind::User, name)),
            Kind::BackwardStep(name) => {
                backward::join(recorder, call);
                recorder.enter(recorder.define(NameKind::User, name));
            }
            Kind::Async(name) => _ = recorder.start(Some(ASYNC | call as u64), name),
        }
    }
    result
}

extern "C" fn end(call: Call) {
    if let (Some(recorder), Some(kind)) = (Recorder::get(), kind(call)) {
        match kind {
            Kind::Region(name) => recorder.exit(recorder.define(NameKind::User, name)),
            Kind::BackwardStep(name) => {
                recorder.exit(recorder.define(NameKind::User, name));
                backward::leave(recorder, call);
            }
            Kind::Async(_) => recorder.stop(ASYNC | call as u64),
        }
    }
}
