//! Records CUDA kernels, copies and calls for ergscope through CUPTI.
//!
//! The CUDA driver loads this library, named in `CUDA_INJECTION64_PATH`, during `cuInit`. Calls
//! come through CUPTI's callbacks on the calling thread; kernels and transfers come later, as
//! records in buffers. CUPTI serves one client, so we leave as soon as another one turns up.

mod arguments;
mod buffers;
mod calls;
mod claim;
mod clock;
mod driver;
mod frames;
mod functions;
mod locate;
mod memory;
mod profile;
mod records;
mod separate;
mod tracer;
mod tripwire;

use std::ffi::c_int;

pub use ergscope_adapter_common::Missing;
use ergscope_adapter_common::{Recorder, guarded, with_signals_blocked};
pub use locate::locate;
pub use profile::counters;

/// Called by the CUDA driver. Always succeeds, because the program must run either way.
#[unsafe(no_mangle)]
#[allow(non_snake_case, reason = "the driver looks for this name")]
pub extern "C" fn InitializeInjection() -> c_int {
    guarded(|| {
        // CUPTI starts threads of its own.
        if let Some(recorder) = Recorder::connect()
            && let Err(why) = with_signals_blocked(|| tracer::start(recorder))
        {
            recorder.cannot_trace(tracer::PLATFORM, &why);
        }
    });
    1
}
