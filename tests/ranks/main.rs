//! Reports on made-up runs of many ranks and nodes, whose truth is known.

#![allow(dead_code, reason = "the benchmark uses other parts of what is shared")]

mod cluster;
mod many_nodes;
mod node_file;
#[path = "../support/mod.rs"]
mod support;
