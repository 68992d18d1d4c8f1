//! `libscorep.so`: Score-P's annotations, and the metrics that it reads inside a program.
//!
//! The `scorep` command links it into a program, which it then has measured from its start.
//! `user` and `fortran` translate the annotations, and `metrics` hosts the plug-ins.
#![no_std]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod fortran;
mod metrics;
mod user;

use core::ffi::{CStr, c_char, c_int};

use ergscope_adapter_freestanding::standalone::{self, Scope};
use ergscope_adapter_freestanding::{Recorder, elf, look_up, narrow, symbol};
use ergscope_wire::scorep::TOOL;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: unsafe extern "C" fn(c_int, *const *const c_char) = on_load;

unsafe extern "C" fn on_load(_: c_int, argv: *const *const c_char) {
    // SAFETY: this is a constructor, and the loader gave it `argv`.
    if unsafe { standalone::launch(TOOL, b"", argv) }
        && let Some(recorder) = Recorder::get()
    {
        order_outputs();
        if has_foreign_hooks() {
            recorder.not_measured(&[
                b"the functions of a library that dlopen loaded are not recorded, as the program \
                  is not linked with Score-P; link it with `scorep`, or use `ergscope run`",
            ]);
        }
        // Its exit handler is the later one, and so runs before the outputs are written.
        metrics::start(recorder);
    }
}

/// Whether instrumented functions call libc's empty hooks, which come first in such a program.
fn has_foreign_hooks() -> bool {
    const HOOK: &CStr = c"__cyg_profile_func_enter";
    let hook = look_up(|| symbol(libc::RTLD_DEFAULT, HOOK));
    let is_libc = |object: elf::Object<'_>| object.is_libc().then_some(());
    let calls_it = |object: elf::Object<'_>| {
        let symbols = object.symbols()?;
        let mut names = object.bindings().map(|(_, index)| symbols.name(index));
        names.any(|name| name == HOOK.to_bytes()).then_some(())
    };
    elf::object_at(hook.addr(), is_libc).is_some() && elf::find_object(calls_it).is_some()
}

/// They go by the folder in which the program starts, which it may leave.
fn order_outputs() {
    let mut folder = [0; libc::PATH_MAX as usize];
    // SAFETY: the buffer has that length, and the result is null or the text in it.
    let folder = unsafe { narrow(libc::getcwd(folder.as_mut_ptr(), folder.len())) };
    standalone::at_exit(TOOL, folder, Scope::Ranks);
}
