//! A thread's CPU counters.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::{io, mem};

use ergscope_wire::cpu::{COUNT_WORDS, Counter, usage};

/// `PERF_EVENT_IOC_ID`.
const GET_ID: libc::c_ulong = 0x8008_2407;

/// A perf event. The program may close its descriptor and reuse the number, so it is recognised
/// by its id before it is read or closed.
pub struct Perf {
    descriptor: c_int,
    id: u64,
}

fn id_of(descriptor: c_int) -> u64 {
    let mut id = 0_u64;
    // SAFETY: a perf event writes 8 bytes there, and other files do not know the request.
    unsafe { libc::syscall(libc::SYS_ioctl, descriptor, GET_ID, &mut id) };
    id
}

impl Perf {
    pub fn open(counter: Counter) -> io::Result<Self> {
        let opened = ergscope_counters::open(counter)?;
        Ok(Self {
            id: id_of(opened.as_raw_fd()),
            descriptor: opened.into_raw_fd(),
        })
    }

    fn is_ours(&self) -> bool {
        id_of(self.descriptor) == self.id
    }

    /// Its count, the nanoseconds for which it was wanted, and those for which it counted.
    pub fn read(&self) -> Option<[u64; COUNT_WORDS]> {
        self.is_ours().then_some(())?;
        let mut words = [0; COUNT_WORDS];
        let bytes = size_of_val(&words);
        // SAFETY: the kernel writes at most that many bytes there.
        let read = unsafe { libc::syscall(libc::SYS_read, self.descriptor, &mut words, bytes) };
        (read == bytes as libc::c_long).then_some(words)
    }
}

impl Drop for Perf {
    fn drop(&mut self) {
        if self.is_ours() {
            // SAFETY: the descriptor is still the one that we opened.
            drop(unsafe { OwnedFd::from_raw_fd(self.descriptor) });
        }
    }
}

pub fn clock_ns(clock: libc::clockid_t) -> i64 {
    // SAFETY: zeros are a valid time, and the kernel writes one.
    let now = unsafe {
        let mut now: libc::timespec = mem::zeroed();
        libc::clock_gettime(clock, &mut now);
        now
    };
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

/// One of the counts that the kernel keeps for the calling thread.
pub fn usage(which: u64) -> i64 {
    if which == usage::CPU_NS {
        return clock_ns(libc::CLOCK_THREAD_CPUTIME_ID);
    }
    // SAFETY: zeros are a valid `rusage`, and the kernel writes one.
    let thread = unsafe {
        let mut thread: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut thread);
        thread
    };
    match which {
        usage::FAULTS => thread.ru_minflt + thread.ru_majflt,
        usage::MINOR_FAULTS => thread.ru_minflt,
        usage::MAJOR_FAULTS => thread.ru_majflt,
        _ => thread.ru_nvcsw + thread.ru_nivcsw,
    }
}

pub fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}
