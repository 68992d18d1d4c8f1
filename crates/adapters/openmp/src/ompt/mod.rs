//! The tools interface of OpenMP 5: its callbacks, put in the terms of [`Thread`].

mod fork;
mod stack;
mod thread;

use core::ffi::{CStr, c_char, c_int};

use ergscope_adapter_freestanding::{Recorder, find, variable};

use fork::{Fork, Place};
use thread::Thread;

/// An `ompt_data_t`: a word that the runtime keeps for us with each region and task.
type Data = *mut u64;

type Start = extern "C" fn(version: u32, runtime: *const c_char) -> Option<&'static Tool>;
type SetCallback = extern "C" fn(event: c_int, callback: *const ()) -> c_int;

/// An `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: extern "C" fn(lookup: extern "C" fn(*const c_char) -> Option<SetCallback>) -> c_int,
    finalize: extern "C" fn(),
    data: core::sync::atomic::AtomicU64,
}

const BEGIN: c_int = 1;

/// A task's word is 0, or this for a worker's implicit task, or else an explicit task's name.
const WORKER: u64 = u64::MAX;

/// The runtime has room for one tool, and the user's comes first.
#[unsafe(no_mangle)]
extern "C" fn ompt_start_tool(version: u32, runtime: *const c_char) -> Option<&'static Tool> {
    const LIBRARIES: &CStr = c"OMP_TOOL_LIBRARIES";
    static OURS: Tool = Tool {
        initialize,
        finalize,
        data: core::sync::atomic::AtomicU64::new(0),
    };
    // SAFETY: the standard gives the first this type, and the second is never called.
    let (next, sanitizer) = unsafe {
        (
            find::<Start>(libc::RTLD_NEXT, c"ompt_start_tool"),
            find::<fn()>(libc::RTLD_DEFAULT, c"__tsan_init"),
        )
    };
    let theirs = next.and_then(|start| start(version, runtime));
    let Some(recorder) = Recorder::get() else {
        return theirs;
    };
    let other: &[u8] = match variable(LIBRARIES) {
        _ if theirs.is_some() => b"in one of the program's libraries",
        // The runtime then loads Archer, without which every team looks like a race.
        [] if sanitizer.is_some() => b"that ThreadSanitizer needs",
        [] => return Some(&OURS),
        _ => b"in OMP_TOOL_LIBRARIES",
    };
    recorder.not_measured(&[
        b"OpenMP constructs were not recorded: ergscope yielded to the OMPT tool ",
        other,
        b"; run without it to get them",
    ]);
    theirs
}

extern "C" fn initialize(lookup: extern "C" fn(*const c_char) -> Option<SetCallback>) -> c_int {
    let Some(set) = lookup(c"ompt_set_callback".as_ptr()) else {
        return 0;
    };
    set(3, parallel_begin as _);
    set(4, parallel_end as _);
    set(5, task_create as _);
    set(6, task_schedule as _);
    set(7, implicit_task as _);
    set(16, wait as _);
    set(20, work as _);
    1
}

extern "C" fn finalize() {}

fn read(data: Data) -> u64 {
    // SAFETY: the runtime passes null, or a word that lasts for the callback.
    unsafe { data.as_ref() }.copied().unwrap_or(0)
}

fn write(data: Data, value: u64) {
    // SAFETY: as above; only the thread that starts a region or task writes its word.
    if let Some(data) = unsafe { data.as_mut() } {
        *data = value;
    }
}

/// `caller` is a return address, which may lie on the line after the call.
fn name(thread: &Thread, construct: &str, caller: usize) -> u32 {
    crate::name(thread.recorder, construct, caller.checked_sub(1))
}

/// GCC puts the call that starts a region on some line nearby, and its body on the directive's.
pub fn announce(body: usize) {
    Thread::with(|thread| thread.next_body = Some(body));
}

extern "C" fn parallel_begin(_: Data, _: usize, region: Data, _: u32, flags: u32, caller: usize) {
    const LEAGUE: u32 = 1 << 30;
    write(region, 0);
    if flags & LEAGUE == 0 {
        Thread::with(|thread| {
            let address = thread.next_body.take().or(caller.checked_sub(1));
            let name = crate::name(thread.recorder, crate::PARALLEL, address);
            let fork = thread.fork(name, Place { caller, address });
            write(region, fork.map_or(0, Fork::into_word));
        });
    }
}

extern "C" fn parallel_end(region: Data) {
    if read(region) != 0 {
        Thread::with(Thread::join);
    }
}

extern "C" fn implicit_task(endpoint: c_int, region: Data, task: Data, threads: u32, index: u32) {
    if endpoint != BEGIN {
        if read(task) == WORKER {
            Thread::with(Thread::leave_team);
        }
        return;
    }
    write(task, 0);
    // SAFETY: the word is 0 or from `parallel_begin`, and its region is under way.
    match unsafe { Fork::from_word(read(region)) } {
        Some(fork) if index == 0 => fork.share_with(threads.saturating_sub(1)),
        Some(fork) => Thread::with(|thread| {
            thread.enter_team(fork);
            write(task, WORKER);
        }),
        None => {}
    }
}

extern "C" fn work(kind: c_int, endpoint: c_int, _: Data, _: Data, _: u64, caller: usize) {
    let construct = match kind {
        1 | 10..=13 => "omp loop ",
        2 => "omp sections ",
        _ => return,
    };
    Thread::with(|thread| match endpoint {
        BEGIN => {
            // GCC's combined `parallel for` has its region's caller, or on a worker none.
            let region = thread.place().filter(|it| [0, it.caller].contains(&caller));
            let address = region.map_or(caller.checked_sub(1), |region| region.address);
            thread.begin_work(crate::name(thread.recorder, construct, address));
        }
        _ => thread.end_work(),
    });
}

extern "C" fn wait(kind: c_int, endpoint: c_int, region: Data, task: Data, caller: usize) {
    /// Up to LLVM 18 this is every implicit barrier, and a worker's last has no caller.
    const IMPLICIT: c_int = 2;
    const TASKWAIT: c_int = 5;
    const TASKGROUP: c_int = 6;
    const END_OF_REGION: c_int = 9;
    let (construct, place) = match kind {
        IMPLICIT | END_OF_REGION => ("omp implicit barrier ", 0),
        8 => ("omp implicit barrier ", caller),
        1 | 3 | 4 | 7 => ("omp barrier ", caller),
        TASKWAIT => ("omp taskwait ", caller),
        TASKGROUP => ("omp taskgroup ", caller),
        _ => return,
    };
    let is_last = kind == END_OF_REGION || kind == IMPLICIT && caller == 0;
    Thread::with(|thread| match endpoint {
        BEGIN => {
            if !matches!(kind, TASKWAIT | TASKGROUP) {
                // A cancelled loop has no end of its own, and no barrier is inside a loop.
                thread.end_work();
            }
            thread.begin_wait(name(thread, construct, place));
            if is_last && read(task) == WORKER {
                thread.fall_asleep();
            }
        }
        // The region is long over, and the end of the worker's task follows.
        _ if region.is_null() && thread.is_asleep() => {}
        _ => thread.end_wait(),
    });
}

extern "C" fn task_create(_: Data, _: usize, task: Data, flags: u32, _: c_int, caller: usize) {
    const EXPLICIT: u32 = 4;
    write(task, 0);
    if flags & EXPLICIT != 0 {
        Thread::with(|thread| write(task, name(thread, "omp task ", caller).into()));
    }
}

extern "C" fn task_schedule(prior: Data, status: c_int, next: Data) {
    Thread::with(|thread| match status {
        // Completed, cancelled or detached.
        1 | 3 | 4 => thread.end_task(prior.addr()),
        // Set aside for another.
        2 | 7 => thread.switch_tasks(prior.addr(), next.addr(), read(next).try_into().ok()),
        _ => {}
    });
}
