//! The few system services that the recorder uses.
//!
//! Calls that libc makes cancellation points go through `syscall`, so that
//! `pthread_cancel` never unwinds through the recorder.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::AtomicU8;

/// Puts `errno` back when dropped.
pub struct SavedErrno(c_int);

impl SavedErrno {
    pub fn new() -> Self {
        Self(errno())
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        // SAFETY: libc returns this thread's `errno`, which is always writable.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

pub fn errno() -> c_int {
    // SAFETY: libc returns this thread's `errno`, which is always readable.
    unsafe { *libc::__errno_location() }
}

/// Keeps this thread's signal handlers from running until dropped.
pub struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    pub fn new() -> Self {
        // SAFETY: zeros are a valid set, and both pointers are to live sets.
        unsafe {
            let (mut all, mut before) = (core::mem::zeroed(), core::mem::zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
            Self(before)
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the pointer is to a live set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, null_mut()) };
    }
}

/// A descriptor that is closed when dropped.
pub struct Descriptor(pub c_int);

impl Descriptor {
    /// Takes the result of a call that opens one.
    pub fn new(result: libc::c_long) -> Result<Self, c_int> {
        if result < 0 {
            Err(errno())
        } else {
            Ok(Self(result as c_int))
        }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and this is its last use.
        unsafe { libc::syscall(libc::SYS_close, self.0) };
    }
}

pub fn boot_ns() -> u64 {
    clock_ns(libc::CLOCK_BOOTTIME)
}

pub fn thread_cpu_ns() -> u64 {
    clock_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Sleeps for about 100 µs, or until a signal.
pub fn nap() {
    let time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 100_000,
    };
    // SAFETY: the pointer is to a live `timespec`, and the remainder is not asked for.
    unsafe { libc::syscall(libc::SYS_nanosleep, &time, null_mut::<libc::timespec>()) };
}

pub fn tid() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

pub fn pid() -> u32 {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_getpid) as u32 }
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let address;
    // SAFETY: it only copies a register.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("mov {}, rsp", out(reg) address, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("mov {}, sp", out(reg) address, options(nomem, nostack, preserves_flags));
    }
    address
}

pub fn is_on_signal_stack() -> bool {
    // SAFETY: zeros are a valid `stack_t`, and without a new stack nothing changes.
    unsafe {
        let mut stack: libc::stack_t = core::mem::zeroed();
        libc::sigaltstack(core::ptr::null(), &mut stack);
        stack.ss_flags & libc::SS_ONSTACK != 0
    }
}

/// Whether the 8 bytes at `address` can be read.
pub fn is_readable(address: usize) -> bool {
    let _errno = SavedErrno::new();
    // SAFETY: the kernel copies the set in, or fails to, before it refuses the operation -1.
    unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0_usize, 8_usize) };
    errno() == libc::EINVAL
}

/// A value from [`variable`], if it is among the strings that the kernel put on the first stack.
pub fn in_initial_environment(value: &'static [u8]) -> Option<&'static [AtomicU8]> {
    // SAFETY: the calls only read the auxiliary vector.
    let strings = unsafe { libc::getauxval(libc::AT_RANDOM)..libc::getauxval(libc::AT_EXECFN) };
    let address = value.as_ptr().expose_provenance();
    // SAFETY: that stack is writable and never unmapped, and the caller lets go of `value`
    // before anything is stored.
    strings.contains(&(address as u64)).then(|| unsafe {
        core::slice::from_raw_parts(core::ptr::with_exposed_provenance(address), value.len())
    })
}

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// Whether libc has set up the variables, and the program has not cleared them.
pub fn has_environment() -> bool {
    // SAFETY: it only reads the pointer.
    !unsafe { environ }.is_null()
}

/// The value of a variable, which must be used before the environment can change.
pub fn variable(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: the name ends in NUL, and so does a value that `getenv` returns.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value).to_bytes())
    }
}

/// The `NAME=VALUE` entries of a text in which each ends in NUL.
pub fn entries(text: &'static [u8]) -> impl Iterator<Item = &'static [u8]> + Clone {
    let ended = text.strip_suffix(&[0]).into_iter();
    ended.flat_map(|text| text.split(|&byte| byte == 0))
}

/// An environment for another program.
pub struct Variables {
    list: NonNull<*const c_char>,
    bytes: usize,
}

impl Variables {
    /// This process's entries that are kept, and `more`, which are from [`entries`].
    pub fn new(
        is_kept: impl Fn(&'static [u8]) -> bool,
        more: impl Iterator<Item = &'static [u8]> + Clone,
    ) -> Option<Self> {
        // SAFETY: `environ` is null, or a list that ends in null, and each entry ends in NUL.
        let entry = |at| unsafe {
            let entry = NonNull::new(environ.cast_mut())?.add(at).read();
            (!entry.is_null()).then(|| CStr::from_ptr(entry).to_bytes())
        };
        let own = (0..).map_while(entry).filter(|entry| is_kept(entry));
        let all = own.chain(more);
        let count = all.clone().count();
        let bytes = (count + 1) * size_of::<usize>();
        let list = map_private(bytes)?.cast::<*const c_char>();
        for (at, entry) in all.take(count).enumerate() {
            // SAFETY: there is room for them all and a null, which is the mapping's zeros.
            unsafe { list.add(at).write(entry.as_ptr().cast()) };
        }
        Some(Self { list, bytes })
    }

    /// For a process of ours, which the program's preloads could break.
    pub fn without_preloads() -> Option<Self> {
        Self::new(|it| !it.starts_with(b"LD_PRELOAD="), core::iter::empty())
    }

    pub fn list(&self) -> *const *const c_char {
        self.list.as_ptr()
    }
}

impl Drop for Variables {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and this is its last use.
        unsafe { libc::munmap(self.list.as_ptr().cast(), self.bytes) };
    }
}

/// The soft limit, where `u64::MAX` is none.
pub fn soft_limit(resource: libc::__rlimit_resource_t) -> u64 {
    let mut limit = libc::rlimit {
        rlim_cur: u64::MAX,
        rlim_max: u64::MAX,
    };
    // SAFETY: the pointer is to a live `rlimit`.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur
}

pub fn map(bytes: usize, protection: c_int, flags: c_int, fd: c_int) -> Option<NonNull<u8>> {
    // SAFETY: without an address, the kernel picks one that nothing uses.
    let start = unsafe { libc::mmap(null_mut(), bytes, protection, flags, fd, 0) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}

/// Zeroed private memory, which costs nothing until it is touched.
pub fn map_private(bytes: usize) -> Option<NonNull<u8>> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let start = map(bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1)?;
    // A huge page would make one touched byte cost 2 MiB.
    if bytes >= 2 << 20 {
        advise(start, bytes, libc::MADV_NOHUGEPAGE);
    }
    Some(start)
}

/// Gives advice that leaves this process's contents as they are. Returns whether it was taken.
pub fn advise(start: NonNull<u8>, bytes: usize, advice: c_int) -> bool {
    // SAFETY: callers pass their own mappings, and advice that changes no contents.
    unsafe { libc::madvise(start.as_ptr().cast(), bytes, advice) == 0 }
}

/// Makes part of our own mapping readable and writable.
pub fn unlock(start: NonNull<u8>, bytes: usize) -> bool {
    // SAFETY: more access cannot invalidate any reference.
    unsafe {
        libc::mprotect(
            start.as_ptr().cast(),
            bytes,
            libc::PROT_READ | libc::PROT_WRITE,
        ) == 0
    }
}

/// How many objects the process has loaded so far, and how many it has unloaded.
pub fn loads_and_unloads() -> (u64, u64) {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes its description, and our own argument.
        unsafe { *to.cast() = ((*info).dlpi_adds, (*info).dlpi_subs) };
        1
    }
    let mut counts = (0_u64, 0_u64);
    // SAFETY: the callback writes a value of this type.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut counts).cast()) };
    counts
}
