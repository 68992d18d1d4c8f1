//! Caliper's config strings and variables, as the [`Channel`]s that they ask for.
//!
//! ```
//! let channels = ergscope_caliper_config::parse("runtime-report,output=stdout").unwrap();
//! assert_eq!(channels[0].config, "runtime-report");
//! assert_eq!(channels[0].options["output"], "stdout");
//! ```
#![deny(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

mod channel;
mod json;
mod metadata;
mod options;
mod parser;
mod profiles;
mod scanner;
mod services;
mod specs;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};

use ergscope_unsupported::nearest;

pub use channel::{Channel, Needs, boolean, decode, encode};
pub use parser::{Parsed, Parser, hinted, unknown_word};
pub use profiles::Layers;
pub use services::{SERVICES, misspelt_variables, service_channel};

/// Starts the metadata key that gives a region's attribute, where that is not `region`.
pub const ATTRIBUTE_KEY: &str = "cali.attribute#";

/// The global that gives the id of the process from which a forked child has a channel.
pub const PARENT_KEY: &str = "ergscope.forked_from";

/// Starts the name of the metric that a loop records as each iteration begins.
pub const ITERATION: &str = "iteration#";

/// The tool that starts a run, and writes the channels that join ranks.
pub const TOOL: &str = "caliper";

/// The tool that writes the other channels. A tool has only one order for the exit.
pub const PROCESS_TOOL: &str = "caliper-process";

/// Values by name: a config's options, or `CALI_*` variables.
pub type Values = BTreeMap<String, String>;

/// Specs and settings are short, and a wrong path may lead to anything.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The channels of a config string.
pub fn parse(text: &str) -> Result<Vec<Channel>, String> {
    let parsed = Parser::default().parse(text)?;
    match parsed.unknown.keys().next() {
        Some(word) => Err(unknown_word(word)),
        None => Ok(parsed.channels),
    }
}

/// `word`, with the nearest of `known` if one is near.
fn with_hint<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    // All variables start alike, which says nothing about how near they are.
    let stem = if word.starts_with("CALI_") {
        "CALI_"
    } else {
        ""
    };
    let rest = |name: &'a str| name.strip_prefix(stem).unwrap_or(name);
    match nearest(word.strip_prefix(stem).unwrap_or(word), known.map(rest)) {
        Some(name) if format!("{stem}{name}") != word => {
            format!("{word} (did you mean {stem}{name}?)")
        }
        _ => word.into(),
    }
}

fn read(path: &str) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    } else if bytes.contains(&0) {
        return Err(io::Error::other("it is not UTF-8 text"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
