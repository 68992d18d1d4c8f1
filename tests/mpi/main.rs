//! Real MPI programs under Debian's Open MPI and MPICH.
//!
//! `TEST_MPI=openmpi:PREFIX`, `mpich:PREFIX` or `abi:PREFIX` tests that installation instead; the
//! last is an MPICH whose MPI-5 ABI library is used.

#[path = "../support/mod.rs"]
mod support;

mod collectives;
mod company;
mod faults;
mod installed;
mod languages;
mod messages;
mod trace;
mod waits;

use installed::each_mpi;
use support::Report;

/// The run's point-to-point messages and their bytes.
fn sent(report: &Report) -> [u64; 2] {
    ["messages", "bytes"].map(|field| report["mpi"][field].as_u64().unwrap())
}

/// The same, as their receivers saw them.
fn received(report: &Report) -> [u64; 2] {
    ["received_messages", "received_bytes"].map(|field| report["mpi"][field].as_u64().unwrap())
}

/// A function's calls, and the bytes that it sent and received.
#[track_caller]
fn function(report: &Report, name: &str) -> [u64; 3] {
    let mut rows = report["mpi"]["functions"].as_array().unwrap().iter();
    let row = rows.find(|row| row["name"] == name).expect(name);
    ["calls", "sent_bytes", "received_bytes"].map(|field| row[field].as_u64().unwrap())
}

/// From, to, messages, bytes and one-sided bytes; sorted.
fn pairs(report: &Report) -> Vec<[u64; 5]> {
    let fields = ["from", "to", "messages", "bytes", "one_sided_bytes"];
    let rows = report["mpi"]["pairs"].as_array().unwrap().iter();
    let mut pairs = Vec::from_iter(rows.map(|row| fields.map(|it| row[it].as_u64().unwrap())));
    pairs.sort_unstable();
    pairs
}
