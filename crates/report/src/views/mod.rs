//! One module a view, and the parts that views share.

pub(crate) mod counters;
mod cpu_counters;
pub(crate) mod energy;
pub(crate) mod findings;
pub(crate) mod flat;
pub(crate) mod gpu;
pub(crate) mod metadata;
pub(crate) mod mpi;
pub(crate) mod samples;
pub(crate) mod score;
pub(crate) mod source;
pub(crate) mod summary;
pub(crate) mod tree;
pub(crate) mod warnings;

mod figures;
mod notes;
mod precision;
mod processes;
mod waits;
