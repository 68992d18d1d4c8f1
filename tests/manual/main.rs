//! The README and the pages of `docs/`, held against the built binary.
//!
//! `docs/contributing.md` says how a page's examples are run.

mod crates;
mod examples;
mod links;
mod machine;
mod not_run;
mod options;
mod pages;
mod shell;
#[path = "../support/mod.rs"]
mod support;

/// Fails with every fault at once, since one change can break several pages.
#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
