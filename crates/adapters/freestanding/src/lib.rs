//! What the preloaded adapters share. Like the recorder, it needs only libc.
#![no_std]
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

pub mod direct;
pub mod elf;
mod name;
mod process;
mod recorder;
pub mod standalone;

pub use name::{Name, narrow};
pub use process::{find, loaded, look_up, symbol, variable};
pub use recorder::{Recorder, Stack};
