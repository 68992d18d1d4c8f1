//! The tools that ergscope stands in for: what their settings mean, their outputs and commands.

mod cali2traceevent;
mod cali_query;
mod caliper;
mod delivery;
mod papi;
pub mod scorep;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use ergscope_unsupported::Unsupported;

use crate::settings::Settings;
use crate::terminal;
pub use delivery::{Delivery, Part};

/// The tools whose adapters can have a program measured, and outputs written.
pub const TOOLS: &[Tool] = &[caliper::TOOL, caliper::PROCESS_TOOL, scorep::TOOL];

/// The names in the prefix's `bin` folder, which all lead to this binary.
pub const COMMANDS: &[StandIn] = &[
    StandIn {
        name: "cali-query",
        main: cali_query::main,
    },
    StandIn {
        name: "cali2traceevent",
        main: cali2traceevent::main,
    },
    StandIn {
        name: "cali2traceevent.py",
        main: cali2traceevent::main,
    },
    StandIn {
        name: "scorep",
        main: scorep::instrumenter::main,
    },
    StandIn {
        name: "scorep-config",
        main: scorep::config::main,
    },
    StandIn {
        name: "scorep-info",
        main: scorep::info::main,
    },
    StandIn {
        name: "scorep-score",
        main: scorep::score::main,
    },
    StandIn {
        name: "scorep-wrapper",
        main: scorep::wrapper::main,
    },
    StandIn {
        name: "papi_avail",
        main: papi::avail,
    },
    StandIn {
        name: "papi_command_line",
        main: papi::command_line,
    },
    StandIn {
        name: "papi_component_avail",
        main: papi::component_avail,
    },
    StandIn {
        name: "papi_components_avail",
        main: papi::component_avail,
    },
    StandIn {
        name: "papi_native_avail",
        main: papi::native_avail,
    },
    StandIn {
        name: "papi_version",
        main: papi::version,
    },
];

/// Both functions run in a helper that has the program's variables, folder, stdout and stderr.
pub struct Tool {
    /// As its adapter gives it; at most 16 bytes.
    pub name: &'static str,
    /// Says how to measure. After an error the program runs on without the tool.
    pub plan: fn(request: &[u8], plan: &mut Plan) -> Result<()>,
    pub write: fn(&Delivery) -> Result<()>,
}

impl Tool {
    /// Whether processes without MPI each get their own outputs, though a launcher numbers them.
    pub fn joins_only_mpi(&self) -> bool {
        self.name == caliper::TOOL.name
    }
}

/// How a program is to be measured.
pub struct Plan {
    /// They count only if the program is not measured yet, and so do the variables.
    pub settings: Settings,
    /// Further ones for the program.
    pub variables: Vec<(String, OsString)>,
    /// Printed once, and stored in the run.
    pub unsupported: Unsupported,
    /// False if the tool's settings ask for nothing.
    pub measures: bool,
}

/// Another tool's command.
pub struct StandIn {
    pub name: &'static str,
    /// It gets the name that it was called by, and the arguments after that.
    pub main: fn(name: &str, arguments: Vec<OsString>) -> Result<ExitCode>,
}

/// The command that this binary was called as, if any.
pub fn called_command() -> Option<impl FnOnce() -> ExitCode> {
    let mut words = std::env::args_os();
    let name = Path::new(&words.next()?).file_name()?.to_str()?.to_owned();
    let find = |name: &str| COMMANDS.iter().find(|command| command.name == name);
    // Users make wrappers for further compilers.
    let wrapper = || find("scorep-wrapper").filter(|_| name.starts_with("scorep-"));
    let command = find(&name).or_else(wrapper)?;
    Some(move || {
        (command.main)(&name, words.collect()).unwrap_or_else(|error| {
            terminal::note_as(&name, &format!("{error:#}"));
            ExitCode::FAILURE
        })
    })
}
