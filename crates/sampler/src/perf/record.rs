//! The records of a perf event's ring.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use ergscope_wire::stacks::REGISTERS;

use super::ring::{REGISTER_MASK, Ring};
use crate::space::Mapping;
use crate::unwind::Thread;

const LOST: u32 = 2;
const COMM: u32 = 3;
const FORK: u32 = 7;
const SAMPLE: u32 = 9;
const MMAP2: u32 = 10;

/// Where each DWARF register, and then the instruction pointer, is among a sample's.
#[cfg(target_arch = "x86_64")]
fn position(register: usize) -> usize {
    [0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8][register]
}

#[cfg(target_arch = "aarch64")]
fn position(register: usize) -> usize {
    register
}

pub enum Record<'a> {
    /// The thread is absent if the kernel had no 64-bit registers for it.
    Sample {
        pid: u32,
        tid: u32,
        thread: Option<Thread<'a>>,
    },
    Mapped {
        pid: u32,
        mapping: Mapping,
    },
    Executed {
        pid: u32,
    },
    /// A new process, or with `pid == parent` a new thread.
    Forked {
        pid: u32,
        parent: u32,
        tid: u32,
    },
    Lost {
        records: u64,
    },
}

/// The time and the words of the record at `start`.
pub fn locate(ring: &Ring, start: u64) -> (u64, Range<u64>) {
    let header = ring.word(start);
    let end = start + (header >> 51).max(1);
    let is_sample = header as u32 == SAMPLE;
    (
        ring.word(if is_sample { start + 2 } else { end - 1 }),
        start..end,
    )
}

/// `None` for a record that is of no use. It may borrow `buffer`.
pub fn parse<'a>(ring: &Ring, words: Range<u64>, buffer: &'a mut Vec<u8>) -> Option<Record<'a>> {
    const COMM_IS_EXEC: u64 = 1 << (32 + 13);
    const ABI_64: u64 = 2;
    let word = |index: u64| ring.word(words.start + index);
    let mut bytes = |from: u64, count: u64| {
        let end = (words.start + from + count.div_ceil(8)).min(words.end);
        buffer.clear();
        (words.start + from..end).for_each(|at| buffer.extend(ring.word(at).to_le_bytes()));
        buffer.truncate(count as usize);
    };
    let (pid, second) = (word(1) as u32, (word(1) >> 32) as u32);
    match word(0) as u32 {
        SAMPLE => {
            let stack_at = 4 + u64::from(REGISTER_MASK.count_ones());
            let has_registers = word(3) == ABI_64;
            // The room for the stack is followed by how much of it is used.
            let room = if has_registers { word(stack_at) } else { 0 };
            bytes(stack_at + 1, room.min(word(stack_at + 1 + room / 8)));
            let register = |number| word(4 + position(number) as u64);
            let thread = has_registers.then(|| Thread {
                pid,
                instruction: register(REGISTERS),
                registers: std::array::from_fn(register),
                stack: buffer,
            });
            Some(Record::Sample {
                pid,
                tid: second,
                thread,
            })
        }
        MMAP2 => {
            bytes(9, libc::PATH_MAX as u64);
            let path = OsStr::from_bytes(buffer.split(|&byte| byte == 0).next()?);
            let addresses = word(2)..word(2).checked_add(word(3))?;
            let mapping = Mapping::new(addresses, word(4), word(6), path);
            Some(Record::Mapped { pid, mapping })
        }
        COMM if word(0) & COMM_IS_EXEC != 0 => Some(Record::Executed { pid }),
        FORK => Some(Record::Forked {
            pid,
            parent: second,
            tid: word(2) as u32,
        }),
        LOST => Some(Record::Lost { records: word(2) }),
        _ => None,
    }
}
