//! Drains measured programs and polls sensors into an ergscope run.
//!
//! [`serve`] is the whole life of the collector process. `ergscope run` talks to
//! it over a [`control::Channel`]; measured processes reach it through its socket.

mod account;
mod batch;
mod call_sites;
pub mod clock;
mod collector;
pub mod control;
mod counts;
mod damage;
mod desk;
mod details;
mod door;
mod exits;
pub mod filter;
mod functions;
mod guest;
mod hidden;
mod lane;
mod libraries;
mod life;
mod members;
mod mpi;
mod names;
mod notes;
mod output;
mod peer;
mod power;
mod ranges;
mod records;
mod resources;
mod sampling;
mod serve;
mod switches;
mod untimed;
mod workers;

pub use serve::{Unattended, serve};
