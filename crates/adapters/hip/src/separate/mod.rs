//! `--separate` on HIP.

mod code;
mod effects;
mod hip;

use ergscope_adapter_common::separate::{Change, Kernel, Launching, Separator};

use crate::api::Arguments;
pub use effects::Effect;
pub use hip::Hip;

/// Runs before a call on `device`. Gives the shape of the kernel that it launches.
pub fn before(
    separator: &'static Separator<Hip>,
    effect: Effect,
    arguments: Arguments,
    device: usize,
) -> Option<u64> {
    match effect {
        Effect::Launches(way) => {
            let kernel = way.and_then(|way| {
                let launch = hip::Launch::read(way, arguments);
                Some(Kernel {
                    name: separator.gpu.kernel_name(&launch)?,
                    shape: launch.shape(),
                    launch,
                })
            });
            let shape = kernel.as_ref().map(|kernel| kernel.shape);
            separator.launch_begins(Launching { device, kernel });
            return shape;
        }
        Effect::BeginsCapture => separator.capture_begins(),
        // Afterwards another thread may have been given the same address.
        Effect::Frees => separator.note(Change::freed(arguments.long(0), 1)),
        _ => {}
    }
    None
}

/// Runs after a call on `device`. HIP does not say whether it succeeded.
pub fn after(
    separator: &'static Separator<Hip>,
    effect: Effect,
    arguments: Arguments,
    device: usize,
) {
    match effect {
        Effect::Launches(_) => separator.launch_ends(),
        // Without a graph, the capture may still go on.
        Effect::EndsCapture if arguments.result(8) > Some(0) => separator.capture_ends(),
        Effect::Times => separator.program_timed(),
        _ => {
            if let Some(change) = effect.change(arguments, device) {
                separator.note(change);
            }
        }
    }
}
