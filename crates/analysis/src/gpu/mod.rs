//! What each GPU did for each region: transfers, launches, idle time and memory.
//!
//! A [`Node`] gathers while a node is first read. When each device stood idle, and how much of its
//! memory was in use, is known only after that, so a [`host::Host`] reads the node again and finds what
//! was open meanwhile. Both add to the [`Sums`], which [`summarise`] turns into results.

mod host;
mod memory;
mod node;
mod occupancy;
mod results;
mod summary;
mod sums;

pub(crate) use node::Node;
pub(crate) use occupancy::{Bin, Timeline, counted_shares, parts};
pub use results::*;
pub(crate) use summary::summarise;
pub(crate) use sums::Sums;
