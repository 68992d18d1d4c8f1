//! `libcaliper.so.2`: Caliper's binary interface on ergscope's recorder.
//!
//! The modules under `exports` translate the calls of C, C++ and gfortran. `regions` is their hot
//! path, `context` keeps the attributes' values, and `channels` starts measuring and asks for the
//! outputs, which another process writes.
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod adiak;
mod annotation;
mod announced;
mod attribute;
mod channels;
mod children;
mod context;
mod exports;
mod lock;
mod log;
mod manager;
mod profile;
mod regions;
mod request;
mod settings;
mod value;
