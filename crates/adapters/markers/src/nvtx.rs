//! Fills NVTX's function tables. Each copy of NVTX in a process asks by itself.
//!
//! A handle of a domain or a registered string is the address of its text.

use core::ffi::{c_char, c_int, c_void};
use core::mem::offset_of;
use core::ptr::null;

use ergscope_adapter_freestanding::{Name, Recorder, narrow};

const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: u32 = 1;
const DOMAIN_MODULE: u32 = 5;
const NO_TRACKING: c_int = -2;

type Handle = *const c_char;
type Slots = *const *mut *const ();

#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: extern "C" fn(module: u32, slots: &mut Slots, count: &mut u32) -> c_int,
}

#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_colour_and_payload: [u32; 7],
    message_type: i32,
    message: *const c_void,
}

const _: () = assert!(offset_of!(Attributes, message_type) == 32 && size_of::<Attributes>() == 48);

/// One of the forms in which NVTX passes text. Each is null or valid, by NVTX's contract.
trait Message: Copy {
    fn with_text<T>(self, reader: impl FnOnce(&[u8]) -> T) -> T;
}

type Narrow = *const c_char;
type Wide = *const u32;
type Extended = *const Attributes;

impl Message for Narrow {
    fn with_text<T>(self, reader: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: by this trait's contract.
        reader(unsafe { narrow(self) })
    }
}

impl Message for Wide {
    fn with_text<T>(self, reader: impl FnOnce(&[u8]) -> T) -> T {
        let mut name = Name::default();
        // SAFETY: by this trait's contract.
        unsafe { name.push_wide(self) };
        reader(name.bytes())
    }
}

impl Message for Extended {
    fn with_text<T>(self, reader: impl FnOnce(&[u8]) -> T) -> T {
        // SAFETY: every version of the structure starts with its version and size.
        let whole =
            !self.is_null() && usize::from(unsafe { (*self).size }) >= size_of::<Attributes>();
        // SAFETY: it says that it is long enough.
        match whole.then(|| unsafe { ((*self).message_type, (*self).message) }) {
            Some((1 | 3, text)) => (text as Narrow).with_text(reader),
            Some((2, text)) => (text as Wide).with_text(reader),
            _ => reader(&[]),
        }
    }
}

/// Records under `DOMAIN:MESSAGE`, or in the default domain `MESSAGE`.
fn named<T>(
    domain: Handle,
    message: impl Message,
    record: impl FnOnce(Recorder, &[u8]) -> T,
) -> Option<T> {
    let recorder = Recorder::get()?;
    Some(message.with_text(|text| {
        if domain.is_null() {
            return record(recorder, text);
        }
        let mut name = Name::default();
        domain.with_text(|domain| [domain, b":", text].map(|part| name.push(part)));
        record(recorder, name.bytes())
    }))
}

extern "C" fn mark_in<M: Message>(domain: Handle, message: M) {
    named(domain, message, Recorder::mark);
}

extern "C" fn start_in<M: Message>(domain: Handle, message: M) -> u64 {
    named(domain, message, |recorder, name| recorder.start(None, name)).unwrap_or(0)
}

extern "C" fn push_in<M: Message>(domain: Handle, message: M) -> c_int {
    named(domain, message, |recorder, name| {
        recorder.push(domain.addr(), name)
    })
    .unwrap_or(NO_TRACKING)
}

extern "C" fn pop_in(domain: Handle) -> c_int {
    Recorder::get().map_or(NO_TRACKING, |recorder| recorder.pop(domain.addr()))
}

extern "C" fn stop_in(_: Handle, id: u64) {
    stop(id);
}

extern "C" fn register_in<M: Message>(_: Handle, text: M) -> Handle {
    keep(text)
}

extern "C" fn mark<M: Message>(message: M) {
    mark_in(null(), message);
}

extern "C" fn start<M: Message>(message: M) -> u64 {
    start_in(null(), message)
}

extern "C" fn push<M: Message>(message: M) -> c_int {
    push_in(null(), message)
}

extern "C" fn pop() -> c_int {
    pop_in(null())
}

extern "C" fn stop(id: u64) {
    // Programs keep 0 for a range that they have not started.
    if let Some(recorder) = Recorder::get().filter(|_| id != 0) {
        recorder.stop(id);
    }
}

extern "C" fn keep<M: Message>(text: M) -> Handle {
    named(null(), text, Recorder::keep).unwrap_or(null())
}

extern "C" fn name_thread<M: Message>(tid: u32, name: M) {
    named(null(), name, |recorder, name| {
        recorder.name_thread(tid, name)
    });
}

fn fill(callbacks: &Callbacks, module: u32, functions: &[(u32, *const ())]) {
    let (mut slots, mut count) = (null(), 0);
    if (callbacks.module_table)(module, &mut slots, &mut count) == 0 || slots.is_null() {
        return;
    }
    for &(id, function) in functions.iter().filter(|(id, _)| *id < count) {
        // SAFETY: the table has `count` entries, each null or the address of a slot, and
        // the function has the type that NVTX declares for this id.
        if let Some(slot) = unsafe { slots.add(id as usize).read().as_mut() } {
            *slot = function;
        }
    }
}

/// Called by NVTX on its first use. Returns whether we listen.
///
/// # Safety
///
/// `export_table` is NVTX's own.
#[unsafe(no_mangle)]
#[allow(non_snake_case, reason = "NVTX looks for this name")]
pub unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: extern "C" fn(u32) -> *const c_void,
) -> c_int {
    // SAFETY: this table is null or starts with these fields.
    let callbacks = unsafe { export_table(CALLBACKS_TABLE).cast::<Callbacks>().as_ref() };
    let usable = |it: &&Callbacks| it.size >= size_of::<Callbacks>() && Recorder::get().is_some();
    let Some(callbacks) = callbacks.filter(usable) else {
        return 0;
    };
    let core = [
        (1, mark::<Extended> as *const ()),
        (2, mark::<Narrow> as _),
        (3, mark::<Wide> as _),
        (4, start::<Extended> as _),
        (5, start::<Narrow> as _),
        (6, start::<Wide> as _),
        (7, stop as _),
        (8, push::<Extended> as _),
        (9, push::<Narrow> as _),
        (10, push::<Wide> as _),
        (11, pop as _),
        (14, name_thread::<Narrow> as _),
        (15, name_thread::<Wide> as _),
    ];
    let domains = [
        (1, mark_in::<Extended> as *const ()),
        (2, start_in::<Extended> as _),
        (3, stop_in as _),
        (4, push_in::<Extended> as _),
        (5, pop_in as _),
        (10, register_in::<Narrow> as _),
        (11, register_in::<Wide> as _),
        (12, keep::<Narrow> as _),
        (13, keep::<Wide> as _),
    ];
    fill(callbacks, CORE_MODULE, &core);
    fill(callbacks, DOMAIN_MODULE, &domains);
    1
}
