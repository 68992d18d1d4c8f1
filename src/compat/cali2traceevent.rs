//! `cali2traceevent`: the export to Chrome's trace events, with the arguments of Caliper's script.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::export;

/// Turns Caliper's event traces into trace events, for Perfetto and chrome://tracing
#[derive(clap::Parser)]
#[command(version, max_term_width = 100)]
struct Flags {
    /// The traces of one run, and then a .json file to write [default: standard output]
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Done anyway: events are sorted, a line each, and ranks' clocks are set by their messages
    #[arg(long, visible_aliases = ["sort", "sync"], action = clap::ArgAction::Count)]
    pretty: u8,
    #[arg(short, long, hide = true)]
    verbose: bool,
    #[arg(long, hide = true)]
    counters: Vec<String>,
    #[arg(long, hide = true)]
    pid_attributes: Option<String>,
    #[arg(long, hide = true)]
    tid_attributes: Option<String>,
}

#[derive(clap::Parser)]
struct Export {
    #[command(flatten)]
    arguments: export::Arguments,
}

pub fn main(name: &str, arguments: Vec<OsString>) -> Result<ExitCode> {
    let mut flags = Flags::parse_from([name.into()].into_iter().chain(arguments));
    super::cali_query::tell_of_unsupported(
        name,
        &[
            ("--verbose", flags.verbose),
            ("--counters", !flags.counters.is_empty()),
            ("--pid-attributes", flags.pid_attributes.is_some()),
            ("--tid-attributes", flags.tid_attributes.is_some()),
        ],
    );
    let has_several = flags.files.len() > 1;
    let is_output =
        |last: &mut PathBuf| has_several && last.extension().is_some_and(|it| it == "json");
    let mut output = OsString::from("--output=");
    output.push(flags.files.pop_if(is_output).unwrap_or_else(|| "-".into()));
    let options = [
        name.into(),
        "--to=chrome".into(),
        "--force".into(),
        output,
        "--".into(),
    ];
    let words = options
        .into_iter()
        .chain(flags.files.into_iter().map(Into::into));
    export::run(Export::parse_from(words).arguments).map(|()| ExitCode::SUCCESS)
}
