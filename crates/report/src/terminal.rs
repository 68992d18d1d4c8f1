//! What the place that text goes to can show.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use crate::visible;

/// The width of text that goes to a file or a pipe.
const PIPE_WIDTH: usize = 100;

/// How text is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terminal {
    /// Whether to write colour codes.
    pub colour: bool,
    /// The columns that a line may fill.
    pub width: usize,
}

impl Terminal {
    /// What suits standard output.
    pub fn stdout() -> Self {
        Self::of(io::stdout())
    }

    /// What suits standard error.
    pub fn stderr() -> Self {
        Self::of(io::stderr())
    }

    fn of(stream: impl AsFd + IsTerminal) -> Self {
        let refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self {
            colour: stream.is_terminal() && !refused,
            width: terminal_size::terminal_size_of(stream)
                .map_or(PIPE_WIDTH, |(columns, _)| columns.0.into()),
        }
    }
}

/// Prints CSV on standard output. A file or a pipe gets every name as it is; a terminal would obey
/// its control codes, so there they are spelt out.
pub fn print_csv(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if !out.is_terminal() {
        return write(&mut out);
    }
    let mut table = Vec::new();
    write(&mut table)?;
    let table = String::from_utf8_lossy(&table);
    (table.split_terminator('\n')).try_for_each(|line| writeln!(out, "{}", visible(line)))
}
