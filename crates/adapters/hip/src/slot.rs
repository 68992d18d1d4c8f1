//! The one variable in which HIP keeps its tracer callback.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ergscope_adapter_common::library::Loaded;
use ergscope_adapter_common::snapshot::{Change, Snapshot};
use ergscope_adapter_common::{Missing, held};

use crate::abi::{Callback, Register, USE_KNOWN_VERSION};

pub const TRACER: &str = "HIP's tracer callback";

pub struct Slot {
    word: &'static AtomicUsize,
    ours: usize,
}

impl Slot {
    /// Registers `callback` with `runtime`, unless another tracer has registered.
    pub fn take(runtime: &Loaded, register: Register, callback: Callback) -> Result<Self, Missing> {
        let unknown = || {
            let reason = "this HIP runtime keeps its tracer callback in an unknown way";
            Missing::new(reason, USE_KNOWN_VERSION)
        };
        let ours = callback as usize;
        let before = Snapshot::of(runtime).ok_or_else(unknown)?;
        // SAFETY: this only stores the pointer, and the callback declines until it is active.
        unsafe { register(Some(callback)) };
        match before.changed_to(ours) {
            Some(Change { word, former: 0 }) => Ok(Self { word, ours }),
            Some(change) => {
                change.undo();
                Err(held(TRACER))
            }
            None => {
                // SAFETY: as above.
                unsafe { register(None) };
                Err(unknown())
            }
        }
    }

    pub fn is_ours(&self) -> bool {
        self.word.load(Relaxed) == self.ours
    }

    /// Empties the slot, unless someone has taken it since.
    pub fn release(&self) {
        let _ = self.word.compare_exchange(self.ours, 0, Relaxed, Relaxed);
    }
}
