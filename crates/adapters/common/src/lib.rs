//! What ergscope's GPU adapters share.
//!
//! An adapter is a library that a vendor's driver loads into the measured program. It turns
//! runtime calls into regions ([`calls`]), remembers who asked for GPU work until the work is
//! reported ([`launches`]), and hands both to the [`Recorder`]. Everything that the vendor calls
//! runs inside [`guarded`].

pub mod allocations;
mod callers;
pub mod calls;
pub mod counters;
mod guest;
pub mod kernels;
pub mod launches;
pub mod library;
mod orders;
mod recorder;
pub mod rocm;
pub mod samples;
pub mod separate;
pub mod snapshot;
mod ticker;

pub use ergscope_unsupported::Missing;
pub use ergscope_wire::adapter::{Activity, NameKind, Origin, Shape};
pub use ergscope_wire::detail::Subject;
pub use ergscope_wire::lookup::slot_of;
pub use guest::{boot_ns, guarded, guarded_call, lock, process_age_s, with_signals_blocked};
pub use orders::{Orders, PcSampling, gpu_orders};
pub use recorder::{Direction, Recorder, held};
pub use ticker::Ticker;
