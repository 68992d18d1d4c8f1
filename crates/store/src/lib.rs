//! Reads and writes ergscope's run folders.
//!
//! A [`Folder`] holds a [`Manifest`] and one file a node. The file is a row of
//! checksummed, compressed frames that is only ever appended to, so it can be
//! read while it grows, and whatever a kill leaves of it opens. A [`Writer`]
//! appends [`Frame`]s that a [`Packer`] made; a [`Reader`] is a
//! [`Source`](ergscope_model::Source). `docs/run-format.md` gives the bytes.

mod activities;
mod ahead;
mod claim;
mod details;
mod error;
mod facts;
mod folder;
mod frame;
mod mpi;
mod profile;
mod reader;
mod readings;
mod samples;
mod share;
mod sums;
mod trace;
#[doc(hidden)]
pub mod varint;
mod writer;

pub use ahead::read_nodes;
pub use claim::{Claim, lock};
pub use error::Error;
pub use folder::{FORMAT_VERSION, Folder, Manifest};
pub use frame::{Frame, Packer};
pub use reader::Reader;
pub use share::Wish;
pub use trace::TraceEncoder;
pub use writer::Writer;
