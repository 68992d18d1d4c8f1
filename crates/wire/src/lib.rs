//! Record layouts and the shared-memory protocol of ergscope.
//!
//! A measured process makes a [`pool::Pool`] and hands it to the collector with
//! a [`hello::Hello`]. Each thread appends [`record`]s to a [`block`] of its own and
//! publishes how many it has written; the collector reads them and gives the
//! block back. Both ends come from one build, so the protocol has no
//! compatibility to keep: a different [`hello::VERSION`] is refused.
#![no_std]

pub mod adapter;
pub mod block;
pub mod clock;
pub mod cpu;
pub mod detail;
pub mod functions;
pub mod gpu;
pub mod hello;
pub mod launcher;
pub mod lookup;
pub mod mpi;
pub mod names;
pub mod pool;
pub mod record;
pub mod resources;
pub mod rocm;
pub mod scorep;
pub mod stacks;
pub mod standalone;

// The protocol's files take their atomics from here, so that a test can give them loom's.
use core::sync::atomic;
