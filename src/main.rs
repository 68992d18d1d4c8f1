//! The `ergscope` command: parses the command line and hands over to one subcommand.

mod cc;
mod code;
mod commands;
mod compat;
mod cpu_counters;
mod diff;
mod export;
mod filter_file;
mod helper;
mod input;
mod narrowing;
mod parallel;
mod prefix;
mod repeats;
mod report;
mod run;
mod score;
mod scratch;
mod settings;
mod shards;
mod study;
mod terminal;
mod view;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, ValueHint};

/// The status of `run` when ergscope itself fails; lower ones are the program's.
const RUN_FAILED: u8 = 125;
const BAD_USAGE_OR_INPUT: u8 = 2;

/// Shows where a program's time and energy go, by region, function, MPI call and GPU kernel
#[derive(Parser)]
#[command(
    name = "ergscope",
    version,
    max_term_width = 100,
    after_help = "Start with `ergscope run -o app.erg -- ./app`, then `ergscope report app.erg`."
)]
enum Command {
    /// Measure a program and its children, store the run and print a summary
    #[command(
        override_usage = "ergscope run [OPTIONS] -- PROGRAM [ARGS]...",
        after_help = "Each option also has a variable (ERGSCOPE_SENSOR_PERIOD) and a key in \
                      ergscope.toml (sensor-period). A flag beats a variable, which beats the file."
    )]
    Run {
        #[command(flatten)]
        flags: settings::Flags,
        /// The program and its arguments
        #[arg(
            value_name = "PROGRAM",
            required = true,
            trailing_var_arg = true,
            value_hint = ValueHint::CommandWithArguments
        )]
        command: Vec<OsString>,
    },
    /// Print a report on a run, or a table over many
    Report(report::Arguments),
    /// Explore a run in a browser: timeline with power, flame graph and tables
    View(view::Arguments),
    /// Write a run in the format of another viewer or analysis tool
    Export(export::Arguments),
    /// Compare two runs, or two sets of repeats, and fail if the second is too much worse
    #[command(override_usage = "ergscope diff [OPTIONS] BEFORE AFTER\n       \
                                ergscope diff [OPTIONS] BEFORE... --vs AFTER...")]
    Diff(diff::Arguments),
    /// Compile and link with function instrumentation
    #[command(override_usage = "ergscope cc [OPTIONS] COMPILER [ARGS]...")]
    Cc(cc::Arguments),
    /// Show what each instrumented function costs the measurement, and write a filter
    Score(score::Arguments),
    /// Say what can be measured here, and the cure for what cannot
    Doctor(commands::doctor::Arguments),
    /// List the sensors and counters that can be recorded here
    List(commands::Choice),
    /// Measure the sensors' period, lag and smoothing, for later runs to use
    Calibrate(commands::calibrate::Arguments),
    /// Print build flags, the prefix or the settings
    Config(commands::config::Arguments),
    /// Print shell lines that put the headers, libraries and stand-in commands on the search paths
    #[command(after_help = "Use it as: eval \"$(ergscope env)\"")]
    Env(commands::env::Arguments),
    /// Remove the unpacked libraries and leftovers; runs are kept
    Clean,
    /// Print a shell's completion script
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    Man(commands::man::Arguments),
}

fn main() -> ExitCode {
    if let Some(code) = run::helper_main() {
        return code;
    }
    if let Some(command) = compat::called_command() {
        terminal::end_quietly_when_stdout_closes();
        return command();
    }
    let is_run = std::env::args_os().nth(1).is_some_and(|word| word == "run");
    let failure = ExitCode::from(if is_run {
        RUN_FAILED
    } else {
        BAD_USAGE_OR_INPUT
    });
    if !is_run {
        terminal::end_quietly_when_stdout_closes();
    }

    match Command::try_parse().map(dispatch) {
        Ok(Ok(code)) => code,
        Ok(Err(error)) => {
            terminal::note(&format!("{error:#}"));
            failure
        }
        Err(usage) if lacks_command(&usage) => {
            terminal::note(
                "give a command first: `ergscope run -- PROGRAM` measures a program, and \
                 `ergscope report RUN` reads a run",
            );
            failure
        }
        Err(usage) => {
            // If this fails, the status still tells of the mistake.
            if usage.use_stderr() {
                let _ = terminal::on_stderr(|| usage.print());
                failure
            } else {
                let _ = usage.print();
                ExitCode::SUCCESS
            }
        }
    }
}

/// Whether a file stands in its place, as in `ergscope ./app`.
fn lacks_command(usage: &clap::Error) -> bool {
    let first = std::env::args_os().nth(1);
    usage.kind() == ErrorKind::InvalidSubcommand && first.is_some_and(|it| Path::new(&it).exists())
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run { flags, command } => return run::run(flags.resolve()?, command),
        Command::Report(arguments) => report::run(arguments)?,
        Command::View(arguments) => view::run(arguments)?,
        Command::Export(arguments) => export::run(arguments)?,
        Command::Diff(arguments) => return diff::run(arguments),
        Command::Cc(arguments) => return cc::run(arguments),
        Command::Score(arguments) => score::run(arguments)?,
        Command::Doctor(arguments) => return commands::doctor::run(arguments),
        Command::List(arguments) => commands::list::run(arguments)?,
        Command::Calibrate(arguments) => commands::calibrate::run(arguments)?,
        Command::Config(arguments) => commands::config::run(arguments)?,
        Command::Env(arguments) => commands::env::run(arguments)?,
        Command::Clean => commands::clean::run()?,
        Command::Completions { shell } => {
            // The generator panics on a failed write, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "ergscope", &mut script);
            commands::print(script)?;
        }
        Command::Man(arguments) => commands::man::run(arguments, Command::command())?,
    }
    Ok(ExitCode::SUCCESS)
}
