//! `--separate` on CUDA: follows the driver's calls, which the runtime's end in too.

mod code;
mod cuda;
mod effects;
mod launch;

use ergscope_adapter_common::library;
use ergscope_adapter_common::separate::{Change, Kernel, Launching, Separator};

use crate::functions::{CAPTURE_INVALIDATED, CONTEXT_ENDS, CallData, MODULE_LOADED, ResourceData};
pub use cuda::Cuda;
pub use effects::Effect;
use launch::Launch;

/// Runs before a call of the driver. Gives the shape of the kernel that it launches.
///
/// # Safety
/// `data` must be that of a call with this effect.
pub unsafe fn before(
    separator: &'static Separator<Cuda>,
    effect: Effect,
    data: &CallData,
) -> Option<u64> {
    let launch = match effect {
        // SAFETY: the caller's promise.
        Effect::Launches => unsafe { Launch::plain(data.parameters) },
        // SAFETY: as above.
        Effect::LaunchesConfigured => unsafe { Launch::configured(data.parameters) },
        Effect::LaunchesOtherwise => None,
        Effect::BeginsCapture => {
            separator.capture_begins();
            return None;
        }
        // Afterwards another thread may have been given the same address.
        Effect::Frees | Effect::Unmaps => {
            // SAFETY: the caller's promise.
            separator.note(unsafe { effect.change(data) }?);
            return None;
        }
        _ => return None,
    };
    let kernel = launch.and_then(|launch| {
        Some(Kernel {
            // SAFETY: for a kernel's launch CUPTI gives its name, or null.
            name: unsafe { library::text(data.symbol_name) }?.to_bytes(),
            shape: launch.shape(),
            launch,
        })
    });
    let shape = kernel.as_ref().map(|kernel| kernel.shape);
    separator.launch_begins(Launching {
        device: data.context,
        kernel,
    });
    shape
}

/// Runs after a call of the driver.
///
/// # Safety
/// As for [`before`].
pub unsafe fn after(separator: &'static Separator<Cuda>, effect: Effect, data: &CallData) {
    let status = data.status();
    let succeeded = status == Some(0);
    match effect {
        Effect::Launches | Effect::LaunchesConfigured => separator.launch_ends(),
        Effect::BeginsCapture if !succeeded => separator.capture_ends(),
        Effect::EndsCapture if succeeded || status == Some(CAPTURE_INVALIDATED) => {
            separator.capture_ends()
        }
        Effect::Times => separator.program_timed(),
        Effect::Frees | Effect::Unmaps => {}
        Effect::NamesVariable if succeeded => {
            // SAFETY: the caller's promise.
            let variable = unsafe { effects::variable(data) };
            separator.gpu.note_variable(variable);
        }
        _ if succeeded => {
            // SAFETY: as above.
            if let Some(change) = unsafe { effect.change(data) } {
                separator.note(change);
            }
        }
        _ => {}
    }
}

/// # Safety
/// `data` must be what CUPTI passes for the resource callback `id`.
pub unsafe fn on_resource(separator: &Separator<Cuda>, id: u32, data: &ResourceData) -> Option<()> {
    match id {
        CONTEXT_ENDS => separator.note(Change::Reset),
        // SAFETY: the caller's promise.
        MODULE_LOADED => separator.gpu.note_code(unsafe { data.code() }?),
        _ => {}
    }
    Some(())
}
