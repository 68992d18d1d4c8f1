//! The viewer, the findings and comparisons.

#[path = "../support/mod.rs"]
mod support;

#[allow(dead_code, reason = "made for the tests of reports")]
#[path = "../ranks/job.rs"]
mod job;
#[allow(dead_code, reason = "made for the tests of reports")]
#[path = "../ranks/node_file.rs"]
mod node_file;

mod diff;
mod diff_output;
mod findings;
mod gate;
mod made_up;
mod repeat;
mod served;
mod server;
mod single_file;
mod timeline;
