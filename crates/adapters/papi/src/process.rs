//! All that this library keeps for a process. A forked child starts afresh.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::{Mutex, Once};

use ergscope_adapter_common::{Recorder, lock};

use crate::{components, event, high, sets, wraps};

/// A program that tries every event in turn should not fill the terminal.
const MOST_WARNINGS: usize = 16;

#[derive(Default)]
pub struct Process {
    pub natives: Mutex<event::Natives>,
    pub lists: components::Lists,
    pub sets: sets::Table,
    pub regions: high::Regions,
    pub wrapping: wraps::Followed,
    warnings: Mutex<BTreeSet<String>>,
}

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

pub fn get() -> &'static Process {
    // SAFETY: the pointer is null, or was leaked below.
    unsafe { CURRENT.load(SeqCst).as_ref() }.unwrap_or_else(create)
}

#[cold]
fn create() -> &'static Process {
    /// The parent's counters, records and locks are none of the child's.
    extern "C" fn in_child() {
        CURRENT.store(ptr::null_mut(), SeqCst);
    }
    static WATCHING: Once = Once::new();
    // SAFETY: the handler is async-signal-safe, and this library is never unloaded.
    WATCHING.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(in_child));
    });
    let new = Box::leak(Box::default());
    // If another thread was first, its process counts.
    let _ = CURRENT.compare_exchange(ptr::null_mut(), new, SeqCst, SeqCst);
    get()
}

thread_local! {
    static PRINTS: Cell<bool> = const { Cell::new(true) };
}

/// The warnings of `work` only go to the run.
pub fn without_printing<T>(work: impl FnOnce() -> T) -> T {
    let printed = PRINTS.replace(false);
    let result = work();
    PRINTS.set(printed);
    result
}

/// For a warning about settings, which all ranks would give alike.
pub fn warn_once_a_job(message: &str) {
    match crate::variables::rank() {
        Some(1..) => without_printing(|| warn(message)),
        _ => warn(message),
    }
}

/// Says it once on stderr, and in the run if there is one.
pub fn warn(message: &str) {
    let mut given = lock(&get().warnings);
    if given.len() > MOST_WARNINGS || !given.insert(message.to_owned()) {
        return;
    }
    let message = match given.len() > MOST_WARNINGS {
        true => "PAPI: further warnings are left out".to_owned(),
        false => format!("PAPI: {message}"),
    };
    drop(given);
    if let Some(recorder) = Recorder::find() {
        recorder.not_measured(&message);
    }
    if !PRINTS.get() {
        return;
    }
    let shown = message.replace(char::is_control, "\u{fffd}");
    // With stderr gone there is nobody left to tell.
    let _ = io::stderr().write_all(format!("ergscope: {shown}\n").as_bytes());
}
