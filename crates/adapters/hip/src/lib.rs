//! Records HIP kernels, copies and calls for ergscope through HIP's own tracer callback.
//!
//! It is linked into the library of `ergscope-adapter-rocprofiler`, which decides what traces a
//! process. [`start`] takes the callback while the program's first HIP call initialises the HSA
//! runtime, in time for that same call. [`Successor`] takes it later, from rocprofiler-sdk.

mod abi;
pub mod api;
mod calls;
mod grid;
mod locate;
mod separate;
mod signature;
mod slot;
mod stragglers;
mod tracer;

pub use ergscope_adapter_common::Missing;
pub use locate::locate;
pub use tracer::{PLATFORM, Successor, start};
