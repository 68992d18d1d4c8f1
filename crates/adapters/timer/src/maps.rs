//! Tells the collector where code lay, if it is about to go before the collector could look.

use core::sync::atomic::Ordering::{Acquire, Release};

use ergscope_wire::stacks::{BODY_BYTES, FULL};

use crate::process::Process;
use crate::sys::{self, Descriptor};

pub fn leave_if_needed(process: &Process) -> Option<()> {
    let pid = process.pid.load(Acquire);
    process.arena.slots().find(|&(state, head)| {
        // SAFETY: every slot is mapped; a value that is out of date only costs a needless copy.
        state.load(Acquire) == FULL && unsafe { (&raw const (*head).pid).read_volatile() } == pid
    })?;
    let file = Descriptor::open(c"/proc/self/maps", libc::O_RDONLY)?;
    let (state, head) = process.claim()?;
    // SAFETY: the slot is ours, and its body follows its head.
    unsafe {
        let body = core::slice::from_raw_parts_mut(head.add(1).cast(), BODY_BYTES);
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
