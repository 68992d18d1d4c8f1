//! What `ergscope run` asks of this process's GPU adapter.

use std::sync::LazyLock;

pub use ergscope_wire::gpu::{Orders, PcSampling};

/// The orders that the process had when they were first asked for.
pub fn gpu_orders() -> Orders<'static> {
    static TEXT: LazyLock<String> =
        LazyLock::new(|| std::env::var(Orders::VARIABLE).unwrap_or_default());
    Orders::parse(&TEXT).unwrap_or_default()
}
