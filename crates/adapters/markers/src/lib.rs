//! Records the markers of NVTX, ROCTx, Kokkos and PyTorch for ergscope.
//!
//! It is preloaded into every measured process, so like the recorder it needs only libc.
//! [`roctx`] stands in front of AMD's libraries; NVTX asks [`nvtx`] to fill its tables. Kokkos
//! looks up the functions of `kokkos`, and under `--torch` Python calls `torch`.
#![no_std]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod kokkos;
pub mod nvtx;
pub mod roctx;
mod torch;
