//! Stands in for Adiak, as `libadiak.so`. Its names and values become the run's metadata.
//!
//! # Safety
//!
//! Each export has the contract that `adiak.h` or `adiak_tool.h` states.
#![allow(clippy::missing_safety_doc)]

mod collectors;
mod format;
mod mpi;
mod records;
mod types;
mod values;
