//! Reads a thread's CPU counters whenever a region opens or closes.
//!
//! These are the only descriptors that the recorder keeps. The program may close them and reuse
//! their numbers, so each is recognised by its event's id before it is read or closed.

use core::cell::Cell;
use core::ffi::c_int;

use ergscope_wire::cpu::{COUNT_WORDS, Counter, MAX_COUNTERS, usage};

use crate::sys::{self, Descriptor};

/// `PERF_EVENT_IOC_ID`, and `PERF_FLAG_FD_CLOEXEC`.
const GET_ID: libc::c_ulong = 0x8008_2407;
const CLOSE_ON_EXEC: libc::c_ulong = 8;

/// A count, the nanoseconds for which it was wanted, and those for which it counted.
type Reading = [u64; COUNT_WORDS];

/// One counter of one thread.
struct Source {
    /// Its event's id, or 0 while it has no descriptor.
    id: Cell<u64>,
    descriptor: Cell<c_int>,
    last: Cell<Reading>,
    /// What it counted between the last two reads.
    pub gained: Cell<Reading>,
}

/// A lane's counters. Zeros are a valid set of none.
pub struct Counters {
    wanted: Cell<Option<&'static [Counter]>>,
    /// The time of the last read, and the thread's CPU time when a read last needed it.
    boot_ns: Cell<u64>,
    cpu_ns: Cell<u64>,
    sources: [Source; MAX_COUNTERS],
}

/// What the kernel keeps for every thread. Each part costs a system call, when it is first needed.
#[derive(Default)]
struct Usage {
    cpu_ns: Option<u64>,
    rest: Option<libc::rusage>,
}

impl Usage {
    fn count(&mut self, which: u64) -> u64 {
        if which == usage::CPU_NS {
            return *self.cpu_ns.get_or_insert_with(sys::thread_cpu_ns);
        }
        // SAFETY: zeros are a valid `rusage`, and the kernel writes one.
        let thread = self.rest.get_or_insert_with(|| unsafe {
            let mut thread = core::mem::zeroed();
            libc::syscall(libc::SYS_getrusage, libc::RUSAGE_THREAD, &mut thread);
            thread
        });
        (match which {
            usage::FAULTS => thread.ru_minflt + thread.ru_majflt,
            usage::MINOR_FAULTS => thread.ru_minflt,
            usage::MAJOR_FAULTS => thread.ru_majflt,
            _ => thread.ru_nvcsw + thread.ru_nivcsw,
        }) as u64
    }
}

fn id_of(descriptor: c_int) -> u64 {
    let mut id = 0_u64;
    // SAFETY: a perf event writes 8 bytes there, and other files do not know the request.
    unsafe { libc::syscall(libc::SYS_ioctl, descriptor, GET_ID, &mut id) };
    id
}

impl Source {
    fn open(&self, counter: Counter) -> Option<()> {
        let _signals = sys::BlockedSignals::new();
        let attributes = counter.perf_attributes();
        // SAFETY: the attributes are live and state their own size.
        let opened = Descriptor::new(unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                &attributes,
                0,
                -1,
                -1,
                CLOSE_ON_EXEC,
            )
        });
        // The lower half of the numbers stays the program's: `select` and shells need low ones.
        let lowest = (sys::soft_limit(libc::RLIMIT_NOFILE) / 2).min(4096);
        let (opened, command) = (opened.ok()?, libc::F_DUPFD_CLOEXEC);
        // SAFETY: the call takes only integers.
        let moved = unsafe { libc::syscall(libc::SYS_fcntl, opened.0, command, lowest) };
        self.descriptor.set(moved as c_int);
        self.id.set(id_of(moved as c_int));
        self.last.set(self.read()?);
        Some(())
    }

    fn is_ours(&self) -> bool {
        self.id.get() != 0 && id_of(self.descriptor.get()) == self.id.get()
    }

    fn read(&self) -> Option<Reading> {
        self.is_ours().then_some(())?;
        let mut reading = Reading::default();
        let (descriptor, bytes) = (self.descriptor.get(), size_of::<Reading>());
        // SAFETY: the kernel writes at most that many bytes there.
        let read = unsafe { libc::syscall(libc::SYS_read, descriptor, &mut reading, bytes) };
        (read == bytes as libc::c_long).then_some(reading)
    }

    fn close(&self) {
        if self.is_ours() {
            drop(Descriptor(self.descriptor.get()));
        }
        self.id.set(0);
    }
}

impl Counters {
    #[inline]
    pub fn count(&self) -> usize {
        self.wanted.get().map_or(0, <[_]>::len)
    }

    fn each(&self) -> impl Iterator<Item = (Counter, &Source)> {
        let wanted = self.wanted.get().unwrap_or_default();
        wanted.iter().copied().zip(&self.sources)
    }

    /// Starts them for this thread, in place of any that a parent process left here.
    pub fn open(&self, wanted: &'static [Counter]) {
        if wanted.is_empty() {
            return;
        }
        self.close();
        let _errno = sys::SavedErrno::new();
        self.wanted.set(Some(wanted));
        for (counter, source) in self.each().filter(|(it, _)| it.kind != Counter::USAGE) {
            source.open(counter);
        }
        self.read().for_each(drop);
    }

    pub fn close(&self) {
        let _errno = sys::SavedErrno::new();
        self.each().for_each(|(_, source)| source.close());
        self.wanted.take();
    }

    /// The words of a record of what each has counted since the last read.
    pub fn read(&self) -> impl Iterator<Item = u64> {
        let _errno = sys::SavedErrno::new();
        let (now_ns, mut usage) = (sys::boot_ns(), Usage::default());
        let passed_ns = now_ns.wrapping_sub(self.boot_ns.replace(now_ns));
        for (counter, source) in self.each() {
            let reading = match counter.kind {
                // These never miss a turn, so any clock will do.
                Counter::USAGE => Some([usage.count(counter.config[0]), now_ns, now_ns]),
                _ => source.read(),
            };
            let gained = reading.map(|[count, wanted_ns, counted_ns]| {
                let [a, b, c] = source.last.replace([count, wanted_ns, counted_ns]);
                [
                    count.wrapping_sub(a),
                    wanted_ns.wrapping_sub(b),
                    counted_ns.wrapping_sub(c),
                ]
            });
            source.gained.set(gained.unwrap_or_else(|| {
                let missed_ns = usage.count(usage::CPU_NS).wrapping_sub(self.cpu_ns.get());
                [0, missed_ns.min(passed_ns).max(1), 0]
            }));
            // The program has closed it.
            if gained.is_none() && source.id.get() != 0 {
                source.close();
                source.open(counter);
            }
        }
        self.cpu_ns.set(usage.cpu_ns.unwrap_or(self.cpu_ns.get()));
        self.each().flat_map(|(_, source)| source.gained.get())
    }
}
