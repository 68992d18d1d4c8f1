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

use core::ffi::{c_char, c_int};

use ergscope_adapter_freestanding::standalone::{self, Scope};
use ergscope_adapter_freestanding::{Recorder, narrow};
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
        // Its exit handler is the later one, and so runs before the outputs are written.
        metrics::start(recorder);
    }
}

/// They go by the folder in which the program starts, which it may leave.
fn order_outputs() {
    let mut folder = [0; libc::PATH_MAX as usize];
    // SAFETY: the buffer has that length, and the result is null or the text in it.
    let folder = unsafe { narrow(libc::getcwd(folder.as_mut_ptr(), folder.len())) };
    standalone::at_exit(TOOL, folder, Scope::Ranks);
}
