//! What `tests/check.py` calls, through `ctypes`, inside a real interpreter.

use std::ffi::{CString, c_char, c_int};
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_python_frames::Interpreter;

static PYTHON: OnceLock<Interpreter> = OnceLock::new();
static STACKS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// The calling thread's frames, one a line; null if the interpreter is not known.
#[unsafe(no_mangle)]
extern "C" fn stack() -> *const c_char {
    let Some(python) = Interpreter::find() else {
        return std::ptr::null();
    };
    let mut text = Vec::new();
    python.frames(&mut |frame| {
        text.extend([frame.function, frame.file].join(&b'|'));
        writeln!(text, "|{}|{}", frame.line, frame.is_entry).is_ok()
    });
    CString::new(text).unwrap().into_raw()
}

extern "C" fn on_signal(_: c_int) {
    let mut is_whole = false;
    PYTHON.wait().frames(&mut |frame| {
        is_whole = matches!(
            frame.function,
            b"<module>" | b"_bootstrap" | b"Thread._bootstrap"
        );
        true
    });
    STACKS[usize::from(is_whole)].fetch_add(1, Relaxed);
    set_alarm();
}

/// One at a time: a steady timer would starve the interpreter where a sample takes a whole period.
fn set_alarm() {
    let [it_interval, it_value] = [0, 100].map(|tv_usec| libc::timeval { tv_sec: 0, tv_usec });
    let alarm = libc::itimerval {
        it_interval,
        it_value,
    };
    // SAFETY: the pointer is to a live value, which is only read.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &alarm, std::ptr::null_mut()) };
}

/// Reads the frames at each `SIGALRM` from now on, the interpreter's shutdown included.
#[unsafe(no_mangle)]
extern "C" fn sample_at_alarms() {
    PYTHON.get_or_init(|| Interpreter::find().unwrap());
    // SAFETY: the handler is safe in a signal, and this library is never unloaded.
    unsafe { libc::signal(libc::SIGALRM, on_signal as *const () as usize) };
    set_alarm();
}

/// How many of the sampled stacks did, or did not, reach a thread's first frame.
#[unsafe(no_mangle)]
extern "C" fn stacks(whole: bool) -> u64 {
    STACKS[usize::from(whole)].load(Relaxed)
}
