//! Tells the collector where code lay, if it is about to go before the collector could look.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ergscope_wire::stacks::{BODY_BYTES, FULL};

use crate::process::Process;
use crate::sys::{self, Descriptor};

/// Copies before `dlclose` take at most one part in so many of a process's life.
const COST_PARTS: u64 = 10;

/// As [`leave_if_needed`], unless that has cost too much already.
pub fn leave_if_affordable(process: &Process) -> Option<()> {
    let start = process.now();
    let age = start.saturating_sub(process.born_ticks.load(Relaxed));
    (process.spent_on_maps.load(Relaxed) <= age / COST_PARTS).then_some(())?;
    leave_if_needed(process)?;
    (process.spent_on_maps).fetch_add(process.now().saturating_sub(start), Relaxed);
    Some(())
}

/// A copy is needed while a sample waits that is newer than the last one.
pub fn leave_if_needed(process: &Process) -> Option<()> {
    let (pid, left) = (process.pid.load(Acquire), process.maps_left.load(Relaxed));
    process.arena.slots().find(|&(state, head)| {
        // SAFETY: every slot is mapped; a value that is out of date only costs a needless copy.
        let is_new = || unsafe {
            (&raw const (*head).pid).read_volatile() == pid
                && (&raw const (*head).ticks).read_volatile() > left
        };
        state.load(Acquire) == FULL && is_new()
    })?;
    let file = Descriptor::open(c"/proc/self/maps", libc::O_RDONLY)?;
    let (state, head) = process.claim()?;
    // SAFETY: the slot is ours, and its body follows its head.
    unsafe {
        let body = core::slice::from_raw_parts_mut(head.add(1).cast(), BODY_BYTES);
        process.maps_left.store((*head).ticks, Relaxed);
        (*head).text_bytes = read_code_lines(&file, body) as u32;
    }
    state.store(FULL, Release);
    Some(())
}

/// Fills the start of `text` with the lines of executable mappings, and gives their length.
fn read_code_lines(file: &Descriptor, text: &mut [u8]) -> usize {
    // Lines before `kept` are final; from there to `filled` lies the start of the next one.
    let (mut kept, mut filled) = (0, 0);
    while let Some(room) = text.get_mut(filled..) {
        let arguments = [file.0, room.as_mut_ptr() as usize, room.len().min(4096)];
        // SAFETY: the kernel writes at most the length given.
        match unsafe { sys::call(libc::SYS_read, arguments) } {
            None | Some(0) => break,
            Some(bytes) => filled += bytes,
        }
        while let Some(rest) = text.get_mut(kept..filled)
            && let Some(end) = rest.iter().position(|&byte| byte == b'\n')
        {
            let access = rest.split(|&byte| byte == b' ').nth(1);
            if access.and_then(|access| access.get(2)) == Some(&b'x') {
                kept += end + 1;
            } else {
                let (start, after) = (rest.as_mut_ptr(), rest.len() - (end + 1));
                // SAFETY: both ranges lie in `rest`, which holds the line and what is after it.
                unsafe { start.add(end + 1).copy_to(start, after) };
                filled -= end + 1;
            }
        }
    }
    kept
}
