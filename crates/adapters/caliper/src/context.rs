//! The values that attributes hold now, and the records that stand for them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::{CString, c_void};
use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use ergscope_adapter_freestanding::{Recorder, direct};
use ergscope_caliper_config::ATTRIBUTE_KEY;

use crate::attribute::{Attribute, REGION, property};
use crate::lock::Shared;
use crate::value::{Value, kind};
use crate::{children, log, profile, regions, settings};

/// A program that never ends its values must not fill the memory.
const MAX_ENTRIES: usize = 1 << 16;

/// What the recorder has open for a value, or would have if the process were measured.
#[derive(Clone, Copy)]
pub enum Recorded {
    Nothing,
    Region,
    Scope,
    Range(u64),
}

#[derive(Clone)]
pub struct Entry {
    pub attribute: &'static Attribute,
    pub value: Value,
    pub recorded: Recorded,
    /// Whether it is from the hot path, which may end it unnoticed.
    is_hot: bool,
}

struct Thread {
    entries: Vec<Entry>,
    /// The regions whose attribute the run knows.
    announced: BTreeSet<u32>,
    has_lapsed: bool,
    /// When the entries last changed, if a `RegionProfile` ran then.
    changed_ns: u64,
}

const NEW_THREAD: Thread = Thread {
    entries: Vec::new(),
    announced: BTreeSet::new(),
    has_lapsed: false,
    changed_ns: 0,
};

thread_local! {
    // Without a destructor, which would run before those of the program's static guards.
    static THREAD: RefCell<ManuallyDrop<Thread>> =
        const { RefCell::new(ManuallyDrop::new(NEW_THREAD)) };
}

static PROCESS: Shared<Vec<Entry>> = Shared::new(Vec::new());

/// Gives the default to a signal handler that interrupts it.
fn with_thread<T: Default>(work: impl FnOnce(&mut Thread) -> T) -> T {
    THREAD.with(|thread| {
        let Ok(mut thread) = thread.try_borrow_mut() else {
            return T::default();
        };
        if regions::has_lapsed() && !std::mem::replace(&mut thread.has_lapsed, true) {
            thread.entries.retain(|entry| !entry.is_hot);
        }
        work(&mut thread)
    })
}

fn free_at_thread_exit() {
    extern "C" fn free(_: *mut c_void) {
        with_thread(|thread| *thread = NEW_THREAD);
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let mut key = 0;
    // SAFETY: `key` is live, and the library is never unloaded.
    let create = || (unsafe { libc::pthread_key_create(&mut key, Some(free)) } == 0).then_some(key);
    if let Some(key) = *KEY.get_or_init(create) {
        // SAFETY: the key was created, and any value but null arms its destructor.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

fn change<T: Default>(attribute: &Attribute, work: impl FnOnce(&mut Vec<Entry>) -> T) -> T {
    if attribute.is_shared() {
        return PROCESS.with(work);
    }
    with_thread(|thread| {
        if thread.entries.capacity() == 0 {
            free_at_thread_exit();
        }
        profile::account(&thread.entries, &mut thread.changed_ns);
        work(&mut thread.entries)
    })
}

/// Gives the running `RegionProfile`s this thread's time so far.
pub fn account() {
    change(&REGION, |_| ());
}

pub fn push_hot(attribute: &'static Attribute, value: Value, recorded: Recorded) {
    push(attribute, value, recorded, true);
}

fn push(attribute: &'static Attribute, value: Value, recorded: Recorded, is_hot: bool) {
    let entry = Entry {
        attribute,
        value,
        recorded,
        is_hot,
    };
    if !change(attribute, |all| {
        all.len() < MAX_ENTRIES && {
            all.push(entry);
            true
        }
    }) {
        log::unsupported(["values of attributes that are open beyond 65,536 deep".into()]);
    }
}

/// Takes the attribute's innermost entry that passes `test`.
pub fn pop(attribute: &Attribute, test: impl Fn(&Entry) -> bool) -> Option<Entry> {
    change(attribute, |all| {
        let is_it = |entry: &Entry| entry.attribute.is(attribute) && test(entry);
        all.iter().rposition(is_it).map(|at| all.remove(at))
    })
}

/// The process's entries, then this thread's, each from the outermost.
pub fn entries() -> Vec<Entry> {
    regions::demand();
    let mut all = PROCESS.with(|all| all.clone());
    with_thread(|thread| all.extend_from_slice(&thread.entries));
    all
}

/// The last of [`entries`] that is wanted.
pub fn innermost(is_wanted: impl Fn(&Attribute) -> bool) -> Option<Entry> {
    regions::demand();
    let last = |all: &[Entry]| all.iter().rfind(|it| is_wanted(it.attribute)).cloned();
    with_thread(|thread| last(&thread.entries)).or_else(|| PROCESS.with(|all| last(all)))
}

/// The names and values of the process's globals, from the oldest.
pub fn globals() -> Vec<(Vec<u8>, Vec<u8>)> {
    let is_shown = |it: &Attribute| it.has(property::GLOBAL) && !it.has(property::HIDDEN);
    let pair = |entry: &Entry| (entry.attribute.name().into(), entry.value.spelling().into());
    PROCESS.with(|all| Vec::from_iter(all.iter().filter(|it| is_shown(it.attribute)).map(pair)))
}

/// An id that no other library's range has.
pub fn new_range() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(u64::from_be_bytes(*b"cali\0\0\0\0"));
    NEXT.fetch_add(1, Relaxed)
}

pub fn recorder() -> Option<Recorder> {
    direct::is_measured().then(Recorder::get)?
}

/// `attribute=value`, or only the attribute if it is simply on.
fn label(attribute: &Attribute, value: &Value) -> Vec<u8> {
    match &*value.spelling() {
        b"true" if value.kind() == kind::BOOL => attribute.name().to_vec(),
        text => [attribute.name(), b"=", text].concat(),
    }
}

/// Records a value that has no end.
pub fn note(attribute: &Attribute, value: &Value) {
    let Some(recorder) = recorder().filter(|_| !attribute.has(property::HIDDEN)) else {
        return;
    };
    match value.amount() {
        _ if attribute.has(property::GLOBAL) => {
            direct::metadata(attribute.name(), &value.spelling());
        }
        Some(amount) => direct::metric(attribute.name(), amount),
        None => recorder.mark(&label(attribute, value)),
    }
}

fn open(attribute: &Attribute, value: &Value, recorded: Recorded) {
    let Some(recorder) = recorder() else {
        return;
    };
    match recorded {
        Recorded::Nothing => note(attribute, value),
        Recorded::Range(id) => drop(recorder.start(Some(id), &label(attribute, value))),
        Recorded::Scope => {
            let name = CString::new(value.spelling()).unwrap_or_default();
            // SAFETY: the name ends in NUL.
            unsafe { direct::begin_scope(name.as_ptr()) };
        }
        Recorded::Region => direct::enter(announce(attribute, &value.spelling())),
    }
}

/// Tells the run of a region's attribute, and gives the region's handle.
pub fn announce(attribute: &Attribute, name: &[u8]) -> u32 {
    let region = direct::define(name);
    if !attribute.is(&REGION) && with_thread(|thread| thread.announced.insert(region)) {
        direct::metadata(&[ATTRIBUTE_KEY.as_bytes(), name].concat(), attribute.name());
    }
    region
}

fn close(entry: &Entry) {
    match (entry.recorded, recorder()) {
        (Recorded::Region, Some(_)) => direct::end_n(&entry.value.spelling()),
        (Recorded::Range(id), Some(recorder)) => recorder.stop(id),
        _ => {}
    }
}

/// Records what was begun and set before measuring started. Other threads' regions are lost.
pub extern "C" fn replay() {
    let mut all = PROCESS.with(|all| all.clone());
    with_thread(|thread| all.extend_from_slice(&thread.entries));
    for entry in all {
        open(entry.attribute, &entry.value, entry.recorded);
    }
}

fn enter(attribute: &'static Attribute, value: Value, will_end: bool) {
    settings::initialize();
    if attribute.is_hot() {
        regions::demand();
    }
    let is_quiet = attribute.has(property::HIDDEN | property::GLOBAL);
    let recorded = match value.amount() {
        _ if attribute.nests() && !is_quiet => Recorded::Region,
        None if will_end && !is_quiet => Recorded::Range(new_range()),
        _ => Recorded::Nothing,
    };
    if !matches!(recorded, Recorded::Nothing) {
        children::region_begins();
    }
    open(attribute, &value, recorded);
    push(attribute, value, recorded, false);
}

pub fn begin(attribute: &'static Attribute, value: Value) {
    enter(attribute, value, true);
}

/// Replaces the innermost value, if there is one.
pub fn set(attribute: &'static Attribute, value: Value) {
    let old = pop(attribute, |_| true).inspect(close);
    let will_end = old.is_some_and(|old| matches!(old.recorded, Recorded::Range(_)));
    enter(attribute, value, will_end);
}

pub fn end(attribute: &Attribute) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if attribute.is_iteration {
        return regions::end_iteration(attribute);
    }
    let not_a_guards = |entry: &Entry| !matches!(entry.recorded, Recorded::Scope);
    if pop(attribute, not_a_guards).inspect(close).is_none()
        && let Some(recorder) = recorder()
        && !HAS_WARNED.swap(true, Relaxed)
    {
        let message = [
            b"Caliper's attribute ",
            attribute.name(),
            b" was ended but had no value",
        ];
        recorder.warn(b"region_mismatch", &message);
    }
}
