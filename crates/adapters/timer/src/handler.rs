//! Takes one sample, in the signal handler.
//!
//! On the thread's own stack it makes no system call that a program's sandbox might punish.

use core::sync::atomic::Ordering::{Relaxed, Release};

use ergscope_python_frames::readable_bytes;
use ergscope_wire::stacks::{BODY_BYTES, FULL, Head, STACK_POINTER};

use crate::process::Process;
use crate::signal::Expiry;
use crate::thread::Thread;
use crate::{python, sys};

/// How much is copied of a stack whose end is unknown, such as a coroutine's.
const FOREIGN_STACK_BYTES: usize = 32 << 10;

pub fn sample(info: &libc::siginfo_t, context: &libc::ucontext_t) {
    let expiry = Expiry::of(info);
    let (Some(process), Some(thread)) = (Process::get(), Thread::at(expiry.value)) else {
        return;
    };
    let due_ns = process.period_ns * (1 + expiry.overruns.max(0) as u64);
    let (owed_ns, start) = (thread.owed_ns.swap(0, Relaxed), process.now());
    if owed_ns == 0 {
        thread.first_due_ns.store(due_ns, Relaxed);
    }
    // A thread may have been stopped in the last sample. The expiry after it bounds its CPU time.
    let weight_ns = due_ns + owed_ns;
    let has_rested = weight_ns >= 2 * thread.first_due_ns.load(Relaxed);
    if start < thread.rests_until.load(Relaxed) && !has_rested {
        return thread.owed_ns.store(weight_ns, Relaxed);
    }
    let Some((state, slot)) = process.claim() else {
        process.arena.header().lost.fetch_add(1, Relaxed);
        return;
    };
    // SAFETY: the slot is ours, and its body follows its head.
    let (head, body) = unsafe {
        let body = core::slice::from_raw_parts_mut(slot.add(1).cast::<u8>(), BODY_BYTES);
        (&mut *slot, body)
    };
    head.tid = thread.tid.load(Relaxed);
    head.weight_ns = weight_ns;
    copy_registers(&context.uc_mcontext, head);
    if let Some(interpreter) = &process.python {
        python::copy_frames(interpreter, head, body);
    }
    if let Some(room) = body.get_mut(head.text_bytes as usize..) {
        let pointer = head.registers[STACK_POINTER] as usize;
        head.stack_bytes = copy_stack(pointer, thread, room) as u32;
    }
    state.store(FULL, Release);
    // The timer counts this handler's time too. Were that a whole period, the program would never
    // run again.
    let end = process.now();
    (thread.rests_until).store(end + end.saturating_sub(start), Relaxed);
}

#[cfg(target_arch = "x86_64")]
fn copy_registers(context: &libc::mcontext_t, head: &mut Head) {
    use libc::*;
    const DWARF_ORDER: [c_int; 16] = [
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    let register = |index: c_int| context.gregs.get(index as usize).map_or(0, |&it| it as u64);
    head.registers = DWARF_ORDER.map(register);
    head.instruction = register(REG_RIP);
}

#[cfg(target_arch = "aarch64")]
fn copy_registers(context: &libc::mcontext_t, head: &mut Head) {
    let (from, to) = (context.regs.as_ptr(), head.registers.as_mut_ptr());
    // SAFETY: the head has room for these and the stack pointer.
    unsafe { sys::copy(from.cast(), to.cast(), size_of_val(&context.regs)) };
    head.registers[STACK_POINTER] = context.sp;
    head.instruction = context.pc;
}

fn copy_stack(pointer: usize, thread: &Thread, room: &mut [u8]) -> usize {
    let own = thread.stack();
    if own.contains(&pointer) {
        // Coroutines may have their stacks, and guard pages, within the thread's own.
        let bytes = readable_bytes(pointer, room.len().min(own.end - pointer));
        // SAFETY: so much can be read, and fits.
        unsafe { sys::copy(pointer as *const u8, room.as_mut_ptr(), bytes) };
        return bytes;
    }
    let bytes = room.len().min(FOREIGN_STACK_BYTES);
    let (to, from) = ([room.as_mut_ptr() as usize, bytes], [pointer, bytes]);
    let (to, from) = (&raw const to as usize, &raw const from as usize);
    let pid = sys::pid() as usize;
    // SAFETY: both have the layout of an `iovec`; the kernel stops where it cannot read.
    unsafe { sys::call(libc::SYS_process_vm_readv, [pid, to, 1, from, 1]) }.unwrap_or(0)
}
