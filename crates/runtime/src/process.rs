//! What is set up once a program, and inherited by `fork`.

use core::cell::UnsafeCell;
use core::ffi::{c_char, c_int};
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8};

use ergscope_wire::cpu::Orders;
use ergscope_wire::hello::{COUNTER_CLOCK, VARIABLE};
use ergscope_wire::pool::Layout;

use crate::attach::LostChildren;
use crate::functions::{self, Throttle};
use crate::names::Names;
use crate::pause::Pause;
use crate::session::{self, Session, Slot};
use crate::{standalone, sys, thread};

/// The settings and tables of a measured program.
pub struct Process {
    pub collector: libc::sockaddr_un,
    pub collector_len: libc::socklen_t,
    /// The id of the process that started the collector for itself.
    pub owner: Option<u32>,
    /// Whether measuring began in mid-run, when regions may have been open.
    pub is_late: bool,
    pub uses_counter: bool,
    pub layout: Layout,
    pub names: Names,
    pub pause: Pause,
    pub lost_children: LostChildren,
    pub orders: Orders,
    pub throttle: Throttle,
    /// Reads as zeros in a forked child.
    pub session: &'static Slot,
    /// Its destructor ends a thread's lanes.
    pub thread_key: libc::pthread_key_t,
}

const UNKNOWN: u8 = 0;
const STARTING: u8 = 1;
const MEASURED: u8 = 2;
const UNMEASURED: u8 = 3;

struct Shared(UnsafeCell<MaybeUninit<Process>>);

// SAFETY: it is written once, before `STATE` is released as `MEASURED`, and only read after.
unsafe impl Sync for Shared {}

static STATE: AtomicU8 = AtomicU8::new(UNKNOWN);
/// For adapters. The recorder itself would reach an exported variable only through a pointer.
#[unsafe(export_name = "ergscope_is_unmeasured")]
static IS_UNMEASURED: AtomicU8 = AtomicU8::new(0);
static IS_LOADED: AtomicBool = AtomicBool::new(false);
static PROCESS: Shared = Shared(UnsafeCell::new(MaybeUninit::uninit()));

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn(c_int, *const *const c_char) = on_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

/// Attaches at once, so that the collector learns of an `exec` and of programs without regions.
extern "C" fn on_load(_: c_int, argv: *const *const c_char) {
    IS_LOADED.store(true, Relaxed);
    match session::current() {
        // SAFETY: glibc gives constructors the program's arguments.
        Some(_) => unsafe { standalone::replace_library(argv) },
        None => standalone::note_load(),
    }
}

extern "C" fn on_exit() {
    if let Some(process) = Process::get()
        && let Some(session) = process.session.attached()
        && !standalone::put_off_exit(process)
    {
        leave(session);
    }
}

/// Tells the collector of the exit.
pub fn leave(session: &Session) {
    thread::record_counts(session);
    let header = session.pool.header();
    crate::resources::leave_in(header);
    session.process.lost_children.leave_in(header);
    header.exit_ticks.store(session.process.now(), Relaxed);
    functions::await_names(session);
    crate::attach::await_release(header);
}

extern "C" fn on_fork_in_child() {
    if let Some(process) = Process::get() {
        process.session.forget_parent();
    }
}

/// The whole cost of a call in a program that is linked but not measured.
#[inline(always)]
pub fn is_unmeasured() -> bool {
    STATE.load(Relaxed) == UNMEASURED
}

impl Process {
    /// `None` when not measured. Another library's constructor may get here before ours.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        let measured = STATE.load(Acquire) == MEASURED || !is_unmeasured() && start(UNKNOWN);
        // SAFETY: `MEASURED` is only stored after the value was written.
        measured.then(|| unsafe { (*PROCESS.0.get()).assume_init_ref() })
    }

    pub fn now(&self) -> u64 {
        if self.uses_counter {
            ergscope_wire::clock::counter()
        } else {
            sys::boot_ns()
        }
    }

    /// The name of the collector's socket.
    pub fn door(&self) -> &[u8] {
        let end = self.collector_len as usize - size_of::<libc::sa_family_t>();
        let name = self.collector.sun_path.get(1..end).unwrap_or_default();
        // SAFETY: a `c_char` is a byte.
        unsafe { core::slice::from_raw_parts(name.as_ptr().cast(), name.len()) }
    }

    fn from_environment(is_late: bool) -> Option<Self> {
        // SAFETY: the call only reads the auxiliary vector.
        if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
            return None;
        }
        let value = sys::variable(VARIABLE)?;
        let (clock, socket) = value.split_first()?;
        let owner = standalone::owner_of(socket).map(|owner| owner.pid);
        if owner.is_some_and(|owner| owner != sys::pid()) {
            return None;
        }
        let mut collector = libc::sockaddr_un {
            sun_family: libc::AF_UNIX as libc::sa_family_t,
            sun_path: [0; 108],
        };
        // A leading NUL selects the abstract namespace.
        let path = collector.sun_path.get_mut(1..=socket.len())?;
        for (to, &from) in path.iter_mut().zip(socket) {
            *to = from as libc::c_char;
        }
        let layout = largest_allowed_layout()?;
        let mut thread_key = 0;
        // SAFETY: the key is live, and the library is never unloaded, so its functions stay.
        let registered = unsafe {
            libc::pthread_key_create(&mut thread_key, Some(thread::on_thread_exit)) == 0
                && libc::pthread_atfork(None, None, Some(on_fork_in_child)) == 0
        };
        registered.then_some(())?;
        let orders = Orders::parse(sys::variable(Orders::VARIABLE).unwrap_or_default());
        Some(Self {
            collector,
            collector_len: (size_of::<libc::sa_family_t>() + 1 + socket.len()) as libc::socklen_t,
            owner,
            is_late,
            uses_counter: clock.eq_ignore_ascii_case(&COUNTER_CLOCK),
            layout,
            names: Names::new(layout)?,
            pause: Pause::inherited(value),
            lost_children: LostChildren::new(),
            orders,
            throttle: Throttle::new(if orders.never_throttle {
                0
            } else {
                layout.names()
            }),
            session: Slot::new()?,
            thread_key,
        })
    }
}

/// Reads the variables again, in a process that was not measured.
pub fn start_late() {
    start(UNMEASURED);
    session::current();
}

/// False in an `ifunc` resolver: libc has no variables yet, and perhaps cannot even be called.
fn can_start() -> bool {
    static POINTER: &AtomicBool = &IS_LOADED;
    // SAFETY: it is read as a raw pointer, which is valid before its relocation too.
    let pointer = unsafe {
        (&raw const POINTER)
            .cast::<*const AtomicBool>()
            .read_volatile()
    };
    IS_LOADED.load(Relaxed) || core::ptr::eq(pointer, &IS_LOADED) && sys::has_environment()
}

#[cold]
fn start(from: u8) -> bool {
    if !can_start() {
        return false;
    }
    let _errno = sys::SavedErrno::new();
    let _signals = sys::BlockedSignals::new();
    // A caller that comes while this is under way is not kept waiting: it may be a
    // function of the program's, such as its own `mmap`, that we called ourselves.
    if let Err(state) = STATE.compare_exchange(from, STARTING, Acquire, Acquire) {
        return state == MEASURED;
    }
    let Some(process) = Process::from_environment(from == UNMEASURED) else {
        IS_UNMEASURED.store(1, Relaxed);
        STATE.store(UNMEASURED, Release);
        return false;
    };
    // SAFETY: only the winner of the exchange gets here, and nobody reads before the store.
    unsafe { (*PROCESS.0.get()).write(process) };
    STATE.store(MEASURED, Release);
    IS_UNMEASURED.store(0, Release);
    true
}

/// Leaves a program under `ulimit -v` most of its addresses, and stays within `ulimit -f`.
fn largest_allowed_layout() -> Option<Layout> {
    let allowed = sys::soft_limit(libc::RLIMIT_FSIZE).min(sys::soft_limit(libc::RLIMIT_AS) / 32);
    (0..Layout::MAX_SHRINK)
        .filter_map(Layout::new)
        .find(|layout| layout.bytes() as u64 <= allowed)
        .or(Layout::new(Layout::MAX_SHRINK))
}
