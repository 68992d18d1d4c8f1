//! What is set up once a program: whether it samples itself, and where its samples go.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use ergscope_python_frames::Interpreter;
use ergscope_wire::stacks::{Arena, FREE, Head, VARIABLE, who};

use crate::sys::{self, Descriptor};
use crate::{maps, python, signal, thread};

/// A program that samples itself.
pub struct Process {
    pub arena: Arena,
    pub period_ns: u64,
    pub python: Option<Interpreter>,
    uses_counter: bool,
    /// Its destructor ends a thread's timer.
    pub thread_key: libc::pthread_key_t,
    founder: u32,
    pub pid: AtomicU32,
    pub epoch: AtomicU32,
    born_ticks: AtomicU64,
}

const UNKNOWN: u8 = 0;
const UNSAMPLED: u8 = 1;
const SAMPLED: u8 = 2;

struct Shared(UnsafeCell<MaybeUninit<Process>>);

// SAFETY: it is written once, before `STATE` is released as `SAMPLED`, and only read after.
unsafe impl Sync for Shared {}

static STATE: AtomicU8 = AtomicU8::new(UNKNOWN);
static PROCESS: Shared = Shared(UnsafeCell::new(MaybeUninit::uninit()));

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = start;

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = on_exit;

/// Another library's constructor may start threads, and so get here before ours.
pub extern "C" fn start() {
    if (STATE.compare_exchange(UNKNOWN, UNSAMPLED, Relaxed, Relaxed)).is_err() {
        return;
    }
    let Some(orders) = Orders::read() else {
        return;
    };
    // SAFETY: the library is never unloaded, so the handler stays.
    unsafe { libc::pthread_atfork(None, None, Some(on_fork_in_child)) };
    if let Some(process) = Process::new(&orders) {
        // SAFETY: only the winner of the exchange gets here, and nobody reads before the store.
        let process = unsafe { (*PROCESS.0.get()).write(process) };
        STATE.store(SAMPLED, Release);
        if signal::install().is_some() {
            thread::time_main(process);
        }
    }
}

extern "C" fn on_exit() {
    if let Some(process) = Process::get() {
        maps::leave_if_needed(process);
    }
}

extern "C" fn on_fork_in_child() {
    Orders::read();
    if let Some(process) = Process::get() {
        process.be_born();
        thread::time_forked(process);
    }
}

/// What [`VARIABLE`] says.
struct Orders {
    who: u8,
    /// `/proc/PID/fd/DESCRIPTOR`, padded with NUL.
    path: [u8; 40],
}

impl Orders {
    /// `None` unless the collector is still there. It may then read our memory, as it must
    /// for the outer frames of a stack that is too deep to be copied.
    fn read() -> Option<Self> {
        // SAFETY: the name ends in NUL, and so does a value that `getenv` returns.
        let value = unsafe {
            let value = libc::getenv(VARIABLE.as_ptr());
            let trusted = !value.is_null() && libc::getauxval(libc::AT_SECURE) == 0;
            trusted.then(|| CStr::from_ptr(value).to_bytes())?
        };
        let mut fields = value.split(|&byte| byte == b':');
        let who = *fields.next()?.first()?;
        let (pid, descriptor, name) = (fields.next()?, fields.next()?, fields.next()?);
        let mut path = [0; 40];
        let text = [b"/proc/", pid, b"/fd/", descriptor].into_iter().flatten();
        (path.iter_mut().take(39).zip(text)).for_each(|(to, &from)| *to = from);

        let mut target = [0_u8; 64];
        let (from, to) = (path.as_ptr() as usize, &raw mut target as usize);
        let arguments = [libc::AT_FDCWD as usize, from, to, target.len()];
        // SAFETY: the path ends in NUL, and the kernel writes at most the buffer's length.
        unsafe { sys::call(libc::SYS_readlinkat, arguments) }?;
        let is_ours = target.strip_prefix(b"/memfd:")?.starts_with(name);
        let pid = core::str::from_utf8(pid).ok().filter(|_| is_ours)?;
        let arguments = [libc::PR_SET_PTRACER as usize, pid.parse().ok()?];
        // SAFETY: the call takes only integers.
        unsafe { sys::call(libc::SYS_prctl, arguments) };
        Some(Self { who, path })
    }

    fn map(&self) -> Option<Arena> {
        let path = CStr::from_bytes_until_nul(&self.path).ok()?;
        let memory = Descriptor::open(path, libc::O_RDWR)?;
        // SAFETY: the call takes only integers.
        let bytes = unsafe { sys::call(libc::SYS_lseek, [memory.0, 0, libc::SEEK_END as usize]) }?;
        // A program under `ulimit -v` keeps most of its addresses.
        if bytes > sys::soft_limit(libc::RLIMIT_AS) / 16 {
            return None;
        }
        // SAFETY: the mapping has that size, which the collector has sealed, and is never removed.
        unsafe { Arena::new(sys::map(bytes, libc::MAP_SHARED, memory.0)?, bytes) }
    }
}

impl Process {
    /// `None` if the program does not sample itself.
    pub fn get() -> Option<&'static Self> {
        // SAFETY: `SAMPLED` is only stored after the value was written.
        (STATE.load(Acquire) == SAMPLED).then(|| unsafe { (*PROCESS.0.get()).assume_init_ref() })
    }

    fn new(orders: &Orders) -> Option<Self> {
        let python = (orders.who != who::NONE).then(python::find)?;
        if orders.who != who::ALL && python.is_none() {
            return None;
        }
        let arena = orders.map()?;
        let mut thread_key = 0;
        // SAFETY: the key is live, and the library is never unloaded, so its functions stay.
        if unsafe { libc::pthread_key_create(&mut thread_key, Some(thread::on_exit)) } != 0 {
            return None;
        }
        let process = Self {
            arena,
            python,
            period_ns: arena.header().period_ns.load(Relaxed).max(1),
            uses_counter: arena.header().uses_counter.load(Relaxed) != 0,
            thread_key,
            founder: sys::pid(),
            pid: AtomicU32::new(0),
            epoch: AtomicU32::new(0),
            born_ticks: AtomicU64::new(0),
        };
        process.be_born();
        Some(process)
    }

    fn be_born(&self) {
        self.pid.store(sys::pid(), Relaxed);
        self.born_ticks.store(self.now(), Relaxed);
    }

    pub fn now(&self) -> u64 {
        match self.uses_counter {
            true => ergscope_wire::clock::counter(),
            false => sys::boot_ns(),
        }
    }

    /// A slot whose head says who writes, and when, and is otherwise empty.
    pub fn claim(&self) -> Option<(&AtomicU32, *mut Head)> {
        let pid = self.pid.load(Relaxed);
        let (state, slot) = self.arena.slots().find(|(state, _)| {
            state.load(Relaxed) == FREE
                && state.compare_exchange(FREE, pid, Acquire, Relaxed).is_ok()
        })?;
        // SAFETY: the slot is ours, and any bytes are a valid head.
        let head = unsafe { &mut *slot };
        (head.pid, head.tid, head.founder) = (pid, 0, self.founder);
        (head.epoch, head.born_ticks) = (self.epoch.load(Relaxed), self.born_ticks.load(Relaxed));
        (head.ticks, head.evaluator) = (self.now(), 0);
        (head.text_bytes, head.stack_bytes) = (0, 0);
        Some((state, slot))
    }
}
