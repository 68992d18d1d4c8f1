//! Reports on made-up runs of many ranks and nodes, whose truth is known.

mod clocks;
mod cluster;
mod job;
mod many_nodes;
mod node_file;
mod sharded_exports;
mod shards;
mod studies;
#[path = "../support/mod.rs"]
mod support;
mod waits;
