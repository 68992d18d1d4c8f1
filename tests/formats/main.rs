//! Other tools' files as input, and our exports in those tools' own readers.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code, reason = "made for the tests of reports")]
#[path = "../ranks/cluster.rs"]
mod cluster;
#[allow(dead_code, reason = "made for the tests of reports")]
#[path = "../ranks/job.rs"]
mod job;
#[path = "../ranks/node_file.rs"]
mod node_file;

mod caliper;
mod chrome;
mod commands;
mod corpus;
mod cube;
mod export;
mod extremes;
mod limits;
mod made_up;
mod oracles;
mod otf2_read;
mod otf2_write;
mod profiles;
mod rocprofv3;
mod traces;
