//! A thread's CPU counters.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd};
use std::{fs, io, mem};

use ergscope_wire::cpu::{COUNT_WORDS, Counter, usage};

use crate::machine;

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

/// 0 if the clock is gone.
pub fn clock_ns(clock: libc::clockid_t) -> i64 {
    // SAFETY: zeros are a valid time, and the kernel writes one.
    let now = unsafe {
        let mut now: libc::timespec = mem::zeroed();
        libc::clock_gettime(clock, &mut now);
        now
    };
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

/// A thread of this process, whose counts any other may read.
#[derive(Clone, Copy)]
pub struct Thread {
    handle: libc::pthread_t,
    id: libc::pid_t,
    clock: libc::clockid_t,
}

impl Thread {
    pub fn this() -> Self {
        // SAFETY: the calling thread is live, and so is the place for its clock.
        unsafe {
            let (handle, mut clock) = (libc::pthread_self(), 0);
            libc::pthread_getcpuclockid(handle, &mut clock);
            let id = libc::syscall(libc::SYS_gettid) as libc::pid_t;
            Self { handle, id, clock }
        }
    }

    /// One of the counts that the kernel keeps for it. `None` once it has ended.
    pub fn usage(self, which: u64) -> Option<i64> {
        if which == usage::CPU_NS {
            return Some(clock_ns(self.clock)).filter(|&ns| ns > 0);
        }
        // SAFETY: it has no preconditions.
        let [minor, major, switches] = match unsafe { libc::pthread_self() } == self.handle {
            true => own_usage(),
            false => self.listed_usage()?,
        };
        Some(match which {
            usage::FAULTS => minor + major,
            usage::MINOR_FAULTS => minor,
            usage::MAJOR_FAULTS => major,
            _ => switches,
        })
    }

    fn listed_usage(self) -> Option<[i64; 3]> {
        let read = |file| {
            let content = fs::read(format!("/proc/self/task/{}/{file}", self.id)).ok()?;
            Some(String::from_utf8_lossy(&content).into_owned())
        };
        let (stat, status) = (read("stat")?, read("status")?);
        // Fields 10 and 12, of which the second is the name and may hold blanks.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let (minor, major) = (fields.nth(7)?.parse().ok()?, fields.nth(1)?.parse().ok()?);
        let count = |key| machine::values(&status, key).next()?.parse::<i64>().ok();
        let switches = count("voluntary_ctxt_switches")? + count("nonvoluntary_ctxt_switches")?;
        Some([minor, major, switches])
    }
}

/// The calling thread's minor faults, major faults and context switches.
fn own_usage() -> [i64; 3] {
    // SAFETY: zeros are a valid `rusage`, and the kernel writes one.
    let own = unsafe {
        let mut own: libc::rusage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut own);
        own
    };
    [own.ru_minflt, own.ru_majflt, own.ru_nvcsw + own.ru_nivcsw]
}
