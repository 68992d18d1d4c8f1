//! The recorder that ergscope loads into a program, built as `libergscope.so`.
//!
//! It is a guest. It takes no lock, never calls `malloc`, holds no descriptor but
//! those of `--counters`, starts no thread, keeps `errno` and has no path that panics.
//! So it may be called from signal handlers and after `fork`, and needs only libc.
//! Only `standalone`, which other tools' adapters call, is freer.
//!
//! [`api`] holds the exports. Each thread writes through its `Lane` into the
//! pool of the process's `Session`.
#![no_std]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod adapter;
pub mod api;
mod attach;
mod blocks;
mod counters;
mod functions;
mod hint;
mod lane;
mod markers;
mod moves;
mod mpi;
mod names;
mod observer;
mod pause;
mod process;
mod regions;
mod resources;
mod scopes;
mod session;
mod standalone;
mod sys;
mod text;
mod thread;
