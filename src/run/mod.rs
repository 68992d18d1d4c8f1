//! `ergscope run`: starts the collector, then the program, and ends as the program did.

mod amd;
mod collector;
mod cpu;
mod environment;
mod folder;
mod helper;
mod job;
mod program;
mod signals;
mod symbols;
mod witness;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use ergscope_analysis::Selection;
use ergscope_collector::clock::boot_ns;
use ergscope_model::Status;
use ergscope_report::{Terminal, View};
use ergscope_store::Folder;

use crate::prefix::Prefix;
use crate::settings::Settings;
use crate::{input, terminal};
use collector::Collector;
pub use cpu::read_filter;
use environment::Environment;
use folder::NewRun;
use program::{Program, Unstartable};
use signals::Relay;

/// If this process is one of `run`'s helpers, does its job and gives its status.
pub fn helper_main() -> Option<ExitCode> {
    let result = match std::env::args_os().next()?.to_str()? {
        collector::NAME => collector::main(),
        symbols::NAME => symbols::main(),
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
    let program = match Program::find(command) {
        Ok(program) => program,
        Err(unstartable) => return Ok(refuse(&unstartable)),
    };
    let prefix = Prefix::unpack()?;
    let environment = Environment::new(&prefix, &settings);
    let mut run = NewRun::create(&settings, &program)?;
    let mut job = job::describe(&settings, &program, run.folder(), environment.warnings());
    let cpu_orders = cpu.apply(&mut job);
    let (mut collector, addresses) = Collector::start(&job)?;
    run.hold(job.file.as_ref());

    let relay = Relay::begin();
    let mut variables = environment.variables(addresses);
    variables.extend(cpu_orders);
    let mut child = match program.start(variables, &relay) {
        Ok(child) => child,
        Err(unstartable) => return Ok(refuse(&unstartable)),
    };
    collector.program_started(child.id());
    run.keep();
    let exit = relay
        .until_exit(&mut child)
        .context("cannot wait for the program")?;
    let status = exit
        .signal()
        .map_or(Status::Code(exit.code().unwrap_or(0)), Status::Signal);
    let closed = collector.close(status, boot_ns());
    let is_closed = closed.is_ok();
    for trouble in [closed, run.restore()].into_iter().filter_map(Result::err) {
        terminal::note(&format!("{trouble:#}"));
    }
    drop(relay);

    let settled = match is_closed {
        true => symbols::settle(job.file.as_ref()),
        false => Ok(()),
    };
    let summarised = settled.and_then(|()| match settings.quiet {
        true => Ok(()),
        false => summarise(run.folder()),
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
