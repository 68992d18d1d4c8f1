//! Prints what `report` costs on made-up runs of many ranks.
//!
//! `cargo bench --bench ranks [-- profile [RANKS]]`. The largest run takes 1.5 GB under `target`.
#![allow(dead_code, reason = "the tests use other parts of what is shared")]

#[path = "../../tests/ranks/cluster.rs"]
mod cluster;
mod cost;
#[path = "../../tests/ranks/node_file.rs"]
mod node_file;
mod profile;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().filter(|it| it != "--bench").collect();
    let arguments: Vec<_> = arguments.iter().skip(1).map(String::as_str).collect();
    let mut table = cost::Table::default();
    match arguments[..] {
        ["floor", run] => profile::floor(run.as_ref()),
        ["profile", ranks] => profile::rows(ranks.parse().unwrap(), &mut table),
        [] | ["profile"] => profile::rows(100_000, &mut table),
        _ => panic!("the arguments are: [profile [RANKS]]"),
    }
    ExitCode::from(u8::from(table.missed > 0))
}
