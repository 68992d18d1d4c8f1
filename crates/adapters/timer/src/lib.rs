//! Samples a program from inside, with a CPU-time timer on each thread.
//!
//! It is preloaded, so it needs only libc. Its signal [`handler`] copies the registers and the
//! stack to shared memory, and the collector unwinds them. The [`signal`] is one that glibc keeps
//! for itself, so a program can neither block, catch nor wait for it. [`exports`] stands in
//! front of the few functions that start threads or change what a sample means.
#![no_std]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod door;
pub mod exports;
mod handler;
mod maps;
mod orders;
mod process;
mod python;
mod signal;
mod sys;
mod thread;
mod vendors;
