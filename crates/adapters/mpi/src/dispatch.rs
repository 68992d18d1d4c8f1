//! Times a call, once, however many layers of MPI it passes through.

use core::cell::{Cell, UnsafeCell};
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use ergscope_adapter_freestanding::{Recorder, find};
use ergscope_wire::adapter::{Api, ENTRY_POINT, EntryPoint, NameKind, Text, VERSION};

use crate::call::Call;
use crate::callers::Callers;
use crate::functions::{Action, Function};
use crate::library::Library;
use crate::memory;
use crate::redirect::is_mpi_code;
use crate::stubs::{self, Frame, STUBS};

/// What one stub stands in for.
pub struct Entry {
    pub target: usize,
    pub library: &'static Library,
    pub function: Function,
    /// Whether the target lies in front of the C library: a Fortran binding, or another tool. Its
    /// arguments are not read, since the C call that it makes has the same.
    pub is_front: bool,
    pub name: &'static [u8],
    /// The recorder's id for the name, or 0 before the first call.
    pub name_id: AtomicU32,
}

struct Entries([UnsafeCell<MaybeUninit<Entry>>; STUBS]);

// SAFETY: an entry is written once, before its stub's address is given out.
unsafe impl Sync for Entries {}

static ENTRIES: Entries = Entries([const { UnsafeCell::new(MaybeUninit::uninit()) }; STUBS]);

/// The address of a new stub for `entry`, unless all are taken.
pub fn stub_for(entry: Entry) -> Option<usize> {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    let number = TAKEN.fetch_add(1, Relaxed);
    // SAFETY: nobody else has this number.
    unsafe { ENTRIES.0.get(number)?.get().write(MaybeUninit::new(entry)) };
    Some(stubs::address(number))
}

/// The call that a thread is in. Zeros stand for none.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Open {
    frame: usize,
    pub start_ticks: u64,
    /// Its region, or 0 once that is closed.
    pub name: u32,
    /// The [`Action`] that a front has yet to pass on to the C library, or 0.
    awaited: u32,
    /// With its callers in the path: 1 more than the path without them. Otherwise 0.
    around: u32,
}

const _: () = assert!(Action::Time as u32 == 0);

/// Null unless they were asked for. It is set before the recorder's table.
static CALLERS: AtomicPtr<Callers> = AtomicPtr::new(core::ptr::null_mut());

/// The recorder's table, once it has been found.
#[inline(always)]
fn api() -> Option<&'static Api> {
    static API: AtomicPtr<Api> = AtomicPtr::new(core::ptr::null_mut());
    #[cold]
    fn ask() -> Option<&'static Api> {
        Recorder::get()?;
        // SAFETY: the symbol has this type by contract.
        let api = unsafe { find::<EntryPoint>(libc::RTLD_DEFAULT, ENTRY_POINT) }?(VERSION)?;
        if let Some(callers) = Callers::if_asked().and_then(memory::boxed) {
            CALLERS.store(callers.as_ptr(), Release);
        }
        API.store(core::ptr::from_ref(api).cast_mut(), Release);
        Some(api)
    }
    // SAFETY: it holds null, or a reference that lasts.
    unsafe { API.load(Acquire).as_ref() }.or_else(ask)
}

impl Entry {
    #[inline(always)]
    fn name_id(&self, api: &Api) -> u32 {
        if self.name_id.load(Relaxed) == 0 {
            let id = (api.define)(NameKind::Mpi, Text::new(self.name));
            self.name_id.store(id, Relaxed);
        }
        self.name_id.load(Relaxed)
    }

    /// # Safety
    ///
    /// `frame` is that of a call of this entry's stub.
    #[inline(always)]
    pub unsafe fn forward(&self, frame: Frame) -> usize {
        // SAFETY: the table gives the target's arguments, or else the most that any takes.
        unsafe { frame.forward(self.target, self.function.arguments) }
    }
}

/// # Safety
///
/// Only the stub with this number calls it, in place of a function of MPI's.
pub unsafe extern "C" fn dispatch(frame: Frame, number: usize, thread: &Cell<Open>) -> usize {
    // SAFETY: a stub's address is only given out once its entry is written.
    let entry = unsafe { (*ENTRIES.0.get_unchecked(number).get()).assume_init_ref() };
    // SAFETY: the frame is of this entry's stub.
    let forward = || unsafe { entry.forward(frame) };
    let Some(api) = api() else {
        return forward();
    };
    let (mut outer, action) = (thread.get(), entry.function.action as u32);
    let mut is_passed_on = false;
    if outer.frame != 0 {
        if frame.address() >= outer.frame {
            // An error handler has thrown or jumped out of that call.
            close(outer, api);
            leave_callers(outer, api);
            outer = Open::default();
        } else if action != 0 && action == outer.awaited && !entry.is_front {
            is_passed_on = true;
        } else if is_mpi_code(frame.caller()) {
            // Any other caller is a callback of the program's.
            return forward();
        }
    }
    let mut open = Open {
        awaited: 0,
        ..outer
    };
    if is_passed_on {
        outer = Open { name: 0, ..open };
    } else {
        open.name = entry.name_id(api);
        open.frame = frame.address();
        open.awaited = if entry.is_front { action } else { 0 };
        // SAFETY: it holds null, or memory that is never freed.
        let callers = unsafe { CALLERS.load(Acquire).as_ref() };
        open.around = callers.map_or(0, |callers| callers.enter(frame.caller(), api) + 1);
        open.start_ticks = (api.enter_timed)(open.name);
    }
    thread.set(open);
    let result = if entry.is_front {
        let result = forward();
        close(thread.get(), api);
        result
    } else {
        // SAFETY: the frame is of this entry's stub.
        unsafe { Call::new(entry, frame, api, open) }.run()
    };
    if !is_passed_on {
        leave_callers(open, api);
    }
    thread.set(outer);
    result
}

#[inline(always)]
fn leave_callers(open: Open, api: &Api) {
    if let Some(path) = open.around.checked_sub(1) {
        (api.move_to)(path, (api.ticks)());
    }
}

fn close(open: Open, api: &Api) {
    if open.name != 0 {
        (api.exit)(open.name);
    }
}
