//! `ergscope run`: starts the collector, then the program, and ends as the program did.

mod amd;
mod collector;
mod cpu;
pub mod environment;
mod errand;
mod folder;
mod job;
mod launcher;
mod lobby;
mod node_file;
mod open_mpi;
mod program;
mod recording;
mod remote;
mod repeat;
mod signals;
mod symbols;
mod temporary;
mod variables;
mod witness;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use ergscope_analysis::Selection;
use ergscope_model::Status;
use ergscope_report::{Terminal, View};
use ergscope_store::Folder;

use crate::prefix::Prefix;
use crate::scratch::janitor;
use crate::settings::Settings;
use crate::{input, terminal};
use environment::Environment;
use program::{Program, Unstartable};
use recording::Recording;
use signals::Relay;

/// A larger job's nodes should not stand idle while one of them reads all their files.
const MAX_SUMMARISED_NODES: usize = 256;

/// If this process is a helper, does its job and gives its status.
pub fn helper_main() -> Option<ExitCode> {
    let result = match std::env::args_os().next()?.to_str()? {
        collector::NAME => collector::main(),
        errand::NAME => errand::main(),
        janitor::NAME => janitor::main(),
        symbols::NAME => symbols::main(),
        remote::NAME => remote::main().map_err(io::Error::other),
        witness::NAME => witness::main(),
        _ => return None,
    };
    Some(if result.is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Measures `command`. An error means that the program was not started.
pub fn run(settings: Settings, command: Vec<OsString>) -> Result<ExitCode> {
    settings.check()?;
    let cpu = cpu::Plan::new(&settings)?;
    signals::take_over();
    let words = command.len();
    let program = match Program::find(command) {
        Ok(program) => program,
        Err(unstartable) => return Ok(refuse(&unstartable)),
    };
    if settings.repeat > 1 {
        return repeat::run(&settings, &program, words);
    }
    let prefix = Prefix::unpack()?;
    if launcher::may_start_ranks_elsewhere() {
        prefix.warn_if_temporary();
    }
    let environment = Environment::new(&prefix, &settings);
    let mut job = job::describe(&settings, &program, environment.warnings());
    let cpu_orders = cpu.apply(&mut job);
    let mut recording = Recording::start(&settings, &program, job)?;

    let mut relay = Relay::begin();
    let mut variables = environment.variables(&recording.welcome);
    variables.extend(cpu_orders);
    environment::repeat_with_prefix(&mut variables, &settings);
    recording.reach_other_nodes(&mut variables, &program);
    let mut child = match program.start(variables, &relay) {
        Ok(child) => child,
        Err(unstartable) => return Ok(refuse(&unstartable)),
    };
    recording.program_started(child.id());
    let exit = relay
        .until_exit(&mut child)
        .context("cannot wait for the program")?;
    let status = exit
        .signal()
        .map_or(Status::Code(exit.code().unwrap_or(0)), Status::Signal);
    let closing = recording.program_ended(status);
    drop(relay);

    let summarised = closing.finish().and_then(|folder| match folder {
        Some(folder) if !settings.quiet => summarise(&folder),
        _ => Ok(()),
    });
    if let Err(cause) = summarised {
        terminal::note(&format!("{cause:#}"));
    }
    Ok(match status {
        Status::Code(code) => ExitCode::from(code as u8),
        Status::Signal(signal) => signals::die_by(signal),
    })
}

fn refuse(unstartable: &Unstartable) -> ExitCode {
    terminal::note(&unstartable.to_string());
    ExitCode::from(unstartable.status())
}

fn summarise(folder: &Folder) -> Result<()> {
    let nodes = folder.node_files()?.len();
    if nodes > MAX_SUMMARISED_NODES {
        let folder = folder.path().display();
        terminal::note(&format!(
            "the run of {nodes} nodes is in {folder}; `ergscope report` reads it"
        ));
        return Ok(());
    }
    let analysis = input::analyse(&[folder.path().to_owned()], &Selection::default())?;
    ergscope_report::text(
        &analysis,
        View::Summary,
        Terminal::stderr(),
        &mut io::stderr(),
    )?;
    terminal::note(&format!(
        "the run is in {}; `ergscope report` reads it",
        folder.path().display()
    ));
    Ok(())
}
