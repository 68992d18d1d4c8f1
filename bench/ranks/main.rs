//! Prints what `report` costs on made-up runs of many ranks.
//!
//! `cargo bench --bench ranks [-- profile [RANKS] | matching [MESSAGES]]`.
//! The largest run takes 1.1 GB under `target`.
#![allow(dead_code, reason = "the tests use other parts of what is shared")]

#[path = "../../tests/ranks/cluster.rs"]
mod cluster;
mod cost;
#[path = "../../tests/ranks/job.rs"]
mod job;
mod matching;
#[path = "../../tests/ranks/node_file.rs"]
mod node_file;
mod profile;
mod shards;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

const RANKS: u32 = 100_000;
const MESSAGES: u64 = 10_000_000;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().filter(|it| it != "--bench").collect();
    let arguments: Vec<_> = arguments.iter().skip(1).map(String::as_str).collect();
    let mut table = cost::Table::default();
    match arguments[..] {
        ["floor", run] => profile::floor(run.as_ref()),
        ["profile", ranks] => profile::rows(ranks.parse().unwrap(), &mut table),
        ["profile"] => profile::rows(RANKS, &mut table),
        ["matching", messages] => matching::rows(messages.parse().unwrap(), &mut table),
        ["matching"] => matching::rows(MESSAGES, &mut table),
        [] => {
            profile::rows(RANKS, &mut table);
            matching::rows(MESSAGES, &mut table);
        }
        _ => panic!("the arguments are: [profile [RANKS] | matching [MESSAGES]]"),
    }
    ExitCode::from(u8::from(table.missed > 0))
}
