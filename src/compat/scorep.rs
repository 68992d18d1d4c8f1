//! Stands in for Score-P: its commands, its variables and its experiment directory.

mod checks;
pub mod config;
mod directory;
mod experiment;
pub mod info;
pub mod instrumenter;
mod planning;
pub mod score;
mod sensors;
mod variables;
pub mod wrapper;

use super::Tool;

/// The release whose interfaces these are.
const VERSION: &str = "9.0";

/// Its request is the folder in which the program started.
pub const TOOL: Tool = Tool {
    name: ergscope_wire::scorep::TOOL,
    plan: planning::plan,
    write: experiment::write,
};

fn version_line() -> String {
    format!(
        "Score-P {VERSION} (ergscope {})\n",
        env!("CARGO_PKG_VERSION")
    )
}
