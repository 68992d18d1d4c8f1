//! Records MPI calls for ergscope, with no MPI at build time.
//!
//! It is preloaded into every measured process, so it needs only libc and exports no name of MPI's:
//! a program that looks for MPI finds what it would have found. When a known MPI library is
//! loaded, [`redirect`] points its functions at [`stubs`], from which [`dispatch`] times each call
//! and does what [`functions`] lists for it. We only ever ask MPI local questions.
#![no_std]
#![cfg_attr(
    not(test),
    deny(
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unwrap_used
    )
)]

mod abi;
mod call;
mod callers;
mod collectives;
mod datatypes;
mod dispatch;
mod functions;
mod groups;
mod library;
mod lifecycle;
mod memory;
mod messages;
mod names;
mod redirect;
mod requests;
mod stubs;
mod table;
mod transfers;
