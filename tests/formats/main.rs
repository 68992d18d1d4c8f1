//! Other tools' files as input, and our exports in those tools' own readers.

#[path = "../support/mod.rs"]
mod support;

mod corpus;
mod oracles;
