//! Reads the samples that processes take of themselves.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::SystemTime;

use ergscope_wire::stacks::{Arena, BODY_BYTES, FREE, FULL, Head, MAX_SLOTS, NAME_START};
use rustix::fs::{MemfdFlags, SealFlags};
use rustix::mm::{MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

use crate::Taken;
use crate::image::Images;
use crate::python::Python;
use crate::space::{self, Processes, Space};
use crate::unwind::{Thread, unwind};

/// At the default rate, these last for over half a second.
const SLOTS_PER_CPU: usize = 64;

pub struct Timers {
    memory: Memory,
    variable: String,
    processes: Processes<Process>,
}

#[derive(Default)]
struct Process {
    space: Space,
    born_ticks: u64,
    epoch: u32,
}

struct Memory {
    arena: Arena,
    bytes: usize,
    /// Processes open it through `/proc`.
    descriptor: OwnedFd,
}

impl Memory {
    fn new(name: &str, slots: usize) -> io::Result<Self> {
        let bytes = Arena::bytes(slots);
        // Growing a file past the limit would raise SIGXFSZ.
        if getrlimit(Resource::Fsize)
            .current
            .is_some_and(|limit| limit < bytes as u64)
        {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let descriptor = rustix::fs::memfd_create(name, flags)?;
        rustix::fs::ftruncate(&descriptor, bytes as u64)?;
        rustix::fs::fcntl_add_seals(&descriptor, SealFlags::SHRINK | SealFlags::GROW)?;
        let (access, anywhere) = (ProtFlags::READ | ProtFlags::WRITE, std::ptr::null_mut());
        // SAFETY: the kernel picks an address that nothing uses, and the mapping lasts as long
        // as the view.
        let arena = unsafe {
            let base = rustix::mm::mmap(anywhere, bytes, access, MapFlags::SHARED, &descriptor, 0)?;
            NonNull::new(base.cast()).and_then(|base| Arena::new(base, bytes))
        };
        Ok(Self {
            arena: arena.ok_or(io::ErrorKind::OutOfMemory)?,
            bytes,
            descriptor,
        })
    }

    /// The full slots, each with its index.
    fn heads(&self) -> impl Iterator<Item = (usize, Head)> {
        let slots = self.arena.slots().enumerate();
        let full = slots.filter(|(_, (state, _))| state.load(Acquire) == FULL);
        // SAFETY: the slot is mapped, and any bytes are a valid head.
        full.map(|(index, (_, head))| (index, unsafe { head.read_volatile() }))
    }

    /// A copy of a full slot's text and stack, since a faulty program may write anywhere.
    fn body(&self, index: usize, head: &Head) -> (Vec<u8>, Vec<u8>) {
        let text_bytes = (head.text_bytes as usize).min(BODY_BYTES);
        let stack_bytes = (head.stack_bytes as usize).min(BODY_BYTES - text_bytes);
        let copy = |from: usize, bytes: usize| {
            let mut copy = vec![0; bytes];
            if let Some((_, slot)) = self.arena.slots().nth(index) {
                // SAFETY: both lengths together lie within the slot's body.
                unsafe { (slot.add(1).cast::<u8>().add(from)).copy_to(copy.as_mut_ptr(), bytes) };
            }
            copy
        };
        (copy(0, text_bytes), copy(text_bytes, stack_bytes))
    }

    /// Where code lay when `sample` was taken. A process whose code goes away leaves word of it
    /// first, so that is looked for last.
    fn maps(&self, sample: &Head) -> Option<Vec<u8>> {
        let present = space::read_maps(sample.pid, sample.tid);
        let left = self.heads().filter(|(_, it)| {
            (it.tid, it.pid, it.born_ticks) == (0, sample.pid, sample.born_ticks)
                && it.ticks >= sample.ticks
        });
        let first = left.min_by_key(|(_, it)| it.ticks);
        (first.map(|(index, head)| self.body(index, &head).0)).or(present)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no borrow of the view outlives `self`.
        let _ = unsafe { rustix::mm::munmap(self.arena.base().as_ptr().cast(), self.bytes) };
    }
}

impl Timers {
    pub fn new(who: u8, period_ns: u64, uses_counter: bool) -> io::Result<Self> {
        let cpus = rustix::thread::sched_getaffinity(None)?.count() as usize;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        // The time tells it from that of a later collector with the same process id.
        let name = format!("{NAME_START}{}-{:x}", char::from(who), now.as_nanos());
        let memory = Memory::new(&name, (SLOTS_PER_CPU * cpus).min(MAX_SLOTS))
            .or_else(|_| Memory::new(&name, 4))?;
        let header = memory.arena.header();
        header.period_ns.store(period_ns, Relaxed);
        header.uses_counter.store(uses_counter.into(), Relaxed);
        let (pid, descriptor) = (std::process::id(), memory.descriptor.as_raw_fd());
        Ok(Self {
            memory,
            variable: format!("{pid}:{descriptor}:{name}"),
            processes: Processes::default(),
        })
    }

    pub fn variable(&self) -> &str {
        &self.variable
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.memory.descriptor.as_fd()
    }

    pub fn collect(&mut self, images: &mut Images, python: &mut Python) -> Vec<Taken> {
        let mut heads: Vec<_> = self.memory.heads().collect();
        heads.sort_by_key(|(_, head)| head.ticks);
        let mut taken = Vec::new();
        for (index, head) in heads {
            if head.tid != 0 {
                taken.push(self.take(index, &head, images, python));
            }
            self.memory.arena.header().states[index].store(FREE, Release);
        }
        taken
    }

    fn take(
        &mut self,
        index: usize,
        head: &Head,
        images: &mut Images,
        python: &mut Python,
    ) -> Taken {
        let process = self.processes.get(head.pid);
        if (process.born_ticks, process.epoch) != (head.born_ticks, head.epoch) {
            (process.born_ticks, process.epoch) = (head.born_ticks, head.epoch);
            process.space.distrust();
        }
        let (text, stack) = self.memory.body(index, head);
        let thread = Thread {
            pid: head.pid,
            instruction: head.instruction,
            registers: head.registers,
            stack: &stack,
        };
        let maps = || self.memory.maps(head);
        let (frames, reach) = unwind(&thread, &mut process.space, images, &maps);
        Taken {
            pid: head.pid,
            tid: head.tid,
            founder: head.founder,
            born_ticks: head.born_ticks,
            ticks: head.ticks,
            weight_ns: head.weight_ns,
            stack: python.merge(&frames, &text, head.evaluator),
            reach,
        }
    }

    /// Also frees the slots of processes that were killed while they wrote.
    pub fn tidy(&mut self) {
        self.processes.forget_ended();
        for (state, _) in self.memory.arena.slots() {
            let writer = state.load(Relaxed);
            if ![FREE, FULL].contains(&writer) && space::has_ended(writer) {
                let _ = state.compare_exchange(writer, FREE, Release, Relaxed);
            }
        }
    }

    pub fn take_lost(&mut self) -> u64 {
        self.memory.arena.header().lost.swap(0, Relaxed)
    }

    pub fn has_untimed_threads(&self) -> bool {
        self.memory.arena.header().untimed.load(Relaxed) > 0
    }
}
