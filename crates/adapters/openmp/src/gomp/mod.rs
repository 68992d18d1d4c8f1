//! The functions with which GCC's code starts a parallel region.
//!
//! Each passes the call on, with a body that opens the region on every thread of the team.
#![allow(non_snake_case, reason = "the names are libgomp's")]

mod binding;
mod scope;

use core::ffi::{CStr, c_long, c_uint, c_void};

use ergscope_adapter_freestanding::Recorder;

use binding::Binding;

type Body = extern "C" fn(data: *mut c_void);

/// What the threads of a team are given in place of the program's data.
#[repr(C)]
struct Team {
    /// The first word of that data, where libgomp looks for a region's task reductions.
    reductions: usize,
    body: Body,
    data: *mut c_void,
    recorder: Recorder,
    name: u32,
    /// The regions that were open at the fork.
    path: u32,
    primary: libc::pthread_t,
    finish_tasks: Option<extern "C" fn()>,
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

extern "C" fn member(team: *mut c_void) {
    // SAFETY: it is the team of `fork`, which waits for every member.
    let team = unsafe { &*team.cast::<Team>() };
    let recorder = team.recorder;
    let own_path = (this_thread() != team.primary).then(|| recorder.path());
    if own_path.is_some() {
        recorder.move_to(team.path);
        recorder.enter(team.name);
    }
    (team.body)(team.data);
    // Tasks that are left would otherwise run after the body, outside the region.
    team.finish_tasks.inspect(|barrier| barrier());
    if let Some(path) = own_path {
        recorder.exit(team.name);
        recorder.move_to(path);
    }
}

/// Has `start` run a team with a body and data of ours.
#[inline(never)]
fn fork<T>(
    binding: &Binding,
    (body, data): (Body, *mut c_void),
    reductions: usize,
    start: impl FnOnce(Body, *mut c_void) -> T,
) -> T {
    let Some(recorder) = Recorder::get() else {
        return start(body, data);
    };
    let name = crate::name(recorder, crate::PARALLEL, Some(body as usize));
    let mut team = Team {
        reductions,
        body,
        data,
        recorder,
        name,
        path: recorder.path(),
        primary: this_thread(),
        finish_tasks: binding.finish_tasks,
    };
    recorder.enter(name);
    let result = start(member, (&raw mut team).cast());
    recorder.exit(name);
    result
}

macro_rules! entry_points {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_camel_case_types, reason = "the names are libgomp's")]
        #[derive(PartialEq)]
        enum Entry {
            $($name),*
        }

        const ENTRIES: &[&CStr] = &[$(c_name(concat!(stringify!($name), "\0"))),*];

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(body: Body, data: *mut c_void, $($argument: $type),*)
                $(-> $result)?
            {
                type Start = extern "C" fn(Body, *mut c_void, $($type),*) $(-> $result)?;
                let binding = Binding::of(body as usize);
                let start = binding.map_or(0, |binding| binding.entry(Entry::$name as usize));
                // SAFETY: it is the runtime's function of this name, and 0 is `None`.
                let start = unsafe { core::mem::transmute::<usize, Option<Start>>(start) };
                let (Some(binding), Some(start)) = (binding, start) else {
                    // Only our definition let the program get here; one thread is a team too.
                    body(data);
                    return Default::default();
                };
                if binding.has_ompt {
                    crate::ompt::announce(body as usize);
                    // As a tail call, so that the runtime's tool sees the program's return address.
                    return start(body, data, $($argument),*);
                }
                let reductions = match Entry::$name == Entry::GOMP_parallel_reductions {
                    // SAFETY: this function's data starts with a pointer.
                    true => unsafe { data.cast::<usize>().read() },
                    false => 0,
                };
                fork(binding, (body, data), reductions, move |body, data| {
                    start(body, data, $($argument),*)
                })
            }
        )*
    };
}

const fn c_name(name: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => c"",
    }
}

macro_rules! with_loops {
    (chunked: $($chunked:ident)*; unchunked: $($unchunked:ident)*; $($others:tt)*) => {
        entry_points! {
            $($chunked(
                threads: c_uint, from: c_long, to: c_long, by: c_long, chunk: c_long, flags: c_uint
            );)*
            $($unchunked(threads: c_uint, from: c_long, to: c_long, by: c_long, flags: c_uint);)*
            $($others)*
        }
    };
}

with_loops! {
    chunked:
        GOMP_parallel_loop_static
        GOMP_parallel_loop_dynamic
        GOMP_parallel_loop_guided
        GOMP_parallel_loop_nonmonotonic_dynamic
        GOMP_parallel_loop_nonmonotonic_guided;
    unchunked:
        GOMP_parallel_loop_runtime
        GOMP_parallel_loop_nonmonotonic_runtime
        GOMP_parallel_loop_maybe_nonmonotonic_runtime;
    GOMP_parallel(threads: c_uint, flags: c_uint);
    GOMP_parallel_sections(threads: c_uint, sections: c_uint, flags: c_uint);
    GOMP_parallel_reductions(threads: c_uint, flags: c_uint) -> c_uint;
}
