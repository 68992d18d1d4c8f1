//! One CPU's clock event, and the ring into which the kernel writes its records.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rustix::mm::{MapFlags, ProtFlags};

/// How much of the stack the kernel copies. Every sample takes this much of the ring.
pub const STACK_BYTES: usize = 32 << 10;

/// The general registers and the instruction pointer, in the kernel's numbering.
pub const REGISTER_MASK: u64 = match cfg!(target_arch = "x86_64") {
    true => 0xff_01ff,
    false => (1 << 33) - 1,
};

/// Where the first page says how far each side has got, in words.
const HEAD: usize = 128;
const TAIL: usize = 129;

/// The third version of `perf_event_attr`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_watermark: u32,
    unused: [u32; 7],
    sample_regs_user: u64,
    sample_stack_user: u32,
    clockid: i32,
}

const _: () = assert!(size_of::<Attributes>() == 96);

mod flag {
    pub const DISABLED: u64 = 1;
    pub const INHERIT: u64 = 1 << 1;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
    pub const MMAP: u64 = 1 << 8;
    pub const COMM: u64 = 1 << 9;
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    pub const TASK: u64 = 1 << 13;
    pub const WATERMARK: u64 = 1 << 14;
    pub const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub const MMAP2: u64 = 1 << 23;
    pub const COMM_EXEC: u64 = 1 << 24;
    pub const USE_CLOCKID: u64 = 1 << 25;
}

/// Whom an event samples. All that they start inherits it.
#[derive(Clone, Copy)]
pub enum Target {
    /// The programs that this process starts: it lies dormant until `exec`.
    ChildrenOf(u32),
    /// A thread that is running.
    Thread(u32),
}

pub fn open(target: Target, cpu: usize, period_ns: u64, kernel: bool) -> io::Result<OwnedFd> {
    use flag::*;
    const SOFTWARE: u32 = 1;
    const CPU_CLOCK: u64 = 0;
    const THREAD_TIME_REGISTERS_STACK: u64 = 1 << 1 | 1 << 2 | 1 << 12 | 1 << 13;
    const CLOSE_ON_EXEC: libc::c_ulong = 8;
    let (task, waiting) = match target {
        Target::ChildrenOf(parent) => (parent, DISABLED | ENABLE_ON_EXEC),
        Target::Thread(tid) => (tid, 0),
    };
    let news = MMAP | MMAP2 | COMM | COMM_EXEC | TASK | SAMPLE_ID_ALL | USE_CLOCKID;
    let excluded = EXCLUDE_HYPERVISOR | if kernel { 0 } else { EXCLUDE_KERNEL };
    let attributes = Attributes {
        kind: SOFTWARE,
        size: size_of::<Attributes>() as u32,
        config: CPU_CLOCK,
        sample_period: period_ns,
        sample_type: THREAD_TIME_REGISTERS_STACK,
        flags: INHERIT | waiting | news | excluded | WATERMARK,
        // Nobody waits to be woken, which would cost the program an interrupt.
        wakeup_watermark: u32::MAX,
        sample_regs_user: REGISTER_MASK,
        sample_stack_user: STACK_BYTES as u32,
        clockid: libc::CLOCK_BOOTTIME,
        ..Attributes::default()
    };
    let call = libc::SYS_perf_event_open;
    // SAFETY: the kernel reads as much of the attributes as they state.
    match unsafe { libc::syscall(call, &attributes, task, cpu, -1, CLOSE_ON_EXEC) } {
        // SAFETY: the descriptor is new, and nothing else owns it.
        descriptor @ 0.. => Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Has `event` write to the ring of `owner`, which is on the same CPU.
pub fn share(event: &OwnedFd, owner: &OwnedFd) -> io::Result<()> {
    const SET_OUTPUT: libc::Ioctl = 0x2405;
    // SAFETY: the call takes only descriptors.
    match unsafe { libc::ioctl(event.as_raw_fd(), SET_OUTPUT, owner.as_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub struct Ring {
    words: *const [AtomicU64],
    page_words: usize,
}

impl Ring {
    /// `bytes` must be a power of two, and whole pages.
    pub fn map(event: &OwnedFd, bytes: usize) -> io::Result<Self> {
        let page = rustix::param::page_size();
        let (access, anywhere) = (ProtFlags::READ | ProtFlags::WRITE, std::ptr::null_mut());
        // SAFETY: without an address, the kernel picks one that nothing uses.
        let start =
            unsafe { rustix::mm::mmap(anywhere, page + bytes, access, MapFlags::SHARED, event, 0) };
        Ok(Self {
            words: std::ptr::slice_from_raw_parts(start?.cast(), (page + bytes) / 8),
            page_words: page / 8,
        })
    }

    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping lasts as long as `self`, and atomics may change under a reference.
        unsafe { &*self.words }
    }

    /// The positions of the first unread word, and of the first unwritten one.
    pub fn unread(&self) -> std::ops::Range<u64> {
        self.words()[TAIL].load(Relaxed) / 8..self.words()[HEAD].load(Acquire) / 8
    }

    pub fn word(&self, position: u64) -> u64 {
        let data = &self.words()[self.page_words..];
        data[position as usize & (data.len() - 1)].load(Relaxed)
    }

    /// Lets the kernel write over all before `position`.
    pub fn give_back(&self, position: u64) {
        self.words()[TAIL].store(position * 8, Release);
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        let (start, bytes) = (self.words.cast_mut().cast(), self.words.len() * 8);
        // SAFETY: the mapping is ours, and no borrow of it outlives `self`.
        let _ = unsafe { rustix::mm::munmap(start, bytes) };
    }
}
