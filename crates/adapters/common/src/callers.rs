//! Puts the functions that made a call into its call path, for `--call-stacks`.
//!
//! This is no signal handler, so the system's own unwinder will do.

use std::cell::RefCell;
use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;

use ergscope_python_frames::Interpreter;
use ergscope_wire::record::OVERFLOW_NAME;
use rustc_hash::FxHashMap;

use crate::{NameKind, Origin, Recorder, gpu_orders};

/// The innermost ones are kept.
const MAX_CALLERS: usize = 64;

/// The starts of the names of libraries whose frames say nothing about the program.
const PLUMBING: [&str; 13] = [
    "libergscope",
    "libcuda",
    "libcupti",
    "libamdhip",
    "libhsa",
    "librocprofiler",
    "libroctracer",
    "libc.so",
    "libpthread",
    "libstdc++",
    "libffi",
    "libpython",
    "_ctypes",
];

static PYTHON: LazyLock<Option<Interpreter>> = LazyLock::new(Interpreter::find);

thread_local! {
    /// By return address.
    static ROLES: RefCell<FxHashMap<usize, Role>> = RefCell::default();
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Caller,
    Plumbing,
    /// Python's frames stand for it and for all outside it.
    Interpreter,
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        each: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        with: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> *mut c_void;
}

type Visitor<'a> = &'a mut dyn FnMut(*mut c_void) -> bool;

/// The innermost first, until `each` returns false.
fn each_return_address(mut each: Visitor<'_>) {
    unsafe extern "C" fn visit(frame: *mut c_void, each: *mut c_void) -> c_int {
        const GO_ON: c_int = 0;
        const STOP: c_int = 5;
        // SAFETY: the unwinder gives its own frame, and the visitor below.
        let (address, each) = unsafe { (_Unwind_GetIP(frame), &mut *each.cast::<Visitor<'_>>()) };
        if !address.is_null() && each(address) {
            GO_ON
        } else {
            STOP
        }
    }
    // SAFETY: the visitor outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut each).cast()) };
}

/// What `regions` gives, with this thread's callers after its path if they were asked for.
#[inline]
pub fn origin(recorder: Recorder, regions: impl FnOnce() -> Origin) -> Origin {
    static IS_ASKED: LazyLock<bool> = LazyLock::new(|| gpu_orders().call_stacks);
    if !*IS_ASKED {
        return regions();
    }
    // The origin's time must not hold that of unwinding.
    let names = outward(recorder);
    let origin = regions();
    Origin {
        path: extend(recorder, origin.path, &names),
        ..origin
    }
}

/// The names of this thread's callers, the innermost first.
fn outward(recorder: Recorder) -> Vec<u32> {
    let mut in_python = Vec::new();
    if let Some(python) = *PYTHON {
        python.frames(&mut |frame| {
            let file = frame.file.rsplit(|&byte| byte == b'/').next();
            let line = match frame.line {
                0 => String::new(),
                line => format!(":{line}"),
            };
            let text = [
                frame.function,
                b"@",
                file.unwrap_or_default(),
                line.as_bytes(),
            ];
            in_python.push(recorder.define(NameKind::CallSite, &text.concat()));
            in_python.len() < MAX_CALLERS
        });
    }
    let mut names = Vec::new();
    each_return_address(&mut |address| {
        match role(address) {
            Role::Interpreter if !in_python.is_empty() => return false,
            Role::Plumbing | Role::Interpreter => {}
            Role::Caller => {
                names.push(recorder.define_code(NameKind::CallSite, address.addr() - 1))
            }
        }
        names.len() < MAX_CALLERS
    });
    names.append(&mut in_python);
    names
}

/// `path`, continued by the names that [`outward`] gave. It stays as it is if the table is full.
fn extend(recorder: Recorder, path: u32, names: &[u32]) -> u32 {
    let extended = names.iter().try_rfold(path, |parent, &name| {
        let step = u64::from(name) << 32 | u64::from(parent);
        Some(recorder.define(NameKind::Path, &step.to_le_bytes())).filter(|&id| id != OVERFLOW_NAME)
    });
    extended.unwrap_or(path)
}

fn role(address: *mut c_void) -> Role {
    let find = || look_up(address).unwrap_or(Role::Plumbing);
    // A thread's destructors may still launch work.
    (ROLES.try_with(|roles| {
        *roles
            .borrow_mut()
            .entry(address.addr())
            .or_insert_with(find)
    }))
    .unwrap_or_else(|_| find())
}

fn look_up(address: *mut c_void) -> Option<Role> {
    // SAFETY: zeros are a valid `Dl_info`, and its names last while their library, which has a
    // frame on this stack, is loaded.
    let (path, symbol) = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut found) != 0).then_some(())?;
        let text = |it: *const libc::c_char| (!it.is_null()).then(|| CStr::from_ptr(it));
        (
            text(found.dli_fname)?.to_string_lossy(),
            text(found.dli_sname),
        )
    };
    let file = path.rsplit('/').next()?;
    Some(match symbol {
        Some(name) if name == c"_PyEval_EvalFrameDefault" => Role::Interpreter,
        _ if PYTHON.is_some() && file.starts_with("python") => Role::Plumbing,
        _ if PLUMBING.iter().any(|start| file.starts_with(start)) => Role::Plumbing,
        _ => Role::Caller,
    })
}
