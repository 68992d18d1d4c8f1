//! Plain text for people: notes on stderr and aligned tables.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ergscope_report::{Terminal, visible, wrap};
use ergscope_symbols::columns::width;

/// In less room, a column is harder to read wrapped than running over the terminal's edge.
const MIN_WRAPPED_WIDTH: usize = 24;

/// Prints `ergscope: MESSAGE` on stderr, in one write so that ranks do not interleave.
pub fn note(message: &str) {
    note_as("ergscope", message);
}

/// [`note`], for a command of another name.
pub fn note_as(command: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(visible).collect();
    let text = format!("{}: {}\n", visible(command), lines.join("\n"));
    // With stderr gone there is nobody left to tell.
    let _ = on_stderr(|| io::stderr().write_all(text.as_bytes()));
}

static IS_ON_STDERR: AtomicBool = AtomicBool::new(false);

/// Stderr may be stdout's closed pipe, and an error must not become a success by that.
pub fn on_stderr<T>(write: impl FnOnce() -> T) -> T {
    let _turn = io::stderr().lock();
    IS_ON_STDERR.store(true, SeqCst);
    let result = write();
    IS_ON_STDERR.store(false, SeqCst);
    result
}

/// Makes `ergscope … | head` a success, whichever writer meets the closed pipe.
pub fn end_quietly_when_stdout_closes() {
    extern "C" fn on_broken_pipe(_: libc::c_int) {
        let mut stdout = libc::pollfd {
            fd: libc::STDOUT_FILENO,
            events: 0,
            revents: 0,
        };
        // SAFETY: both calls are allowed in a signal handler, and `stdout` outlives the first.
        unsafe {
            if !IS_ON_STDERR.load(SeqCst) && libc::poll(&mut stdout, 1, 0) == 1 {
                libc::_exit(0);
            }
        }
    }
    let handler: extern "C" fn(libc::c_int) = on_broken_pipe;
    // SAFETY: the handler has the signature that `signal` expects and only reads an atomic.
    unsafe { libc::signal(libc::SIGPIPE, handler as libc::sighandler_t) };
}

/// As one word of a shell's command.
pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+,-./:=@_".contains(c);
    match word.chars().all(is_plain) && !word.is_empty() {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// Lays rows out in left-aligned columns. For a terminal, the last one is wrapped.
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let shown = |row: [String; COLUMNS]| row.map(|cell| visible(&cell).into_owned());
    let rows = Vec::from_iter(rows.into_iter().map(shown));
    let widest = |column: usize| rows.iter().map(|row| width(&row[column])).max();
    let widths = Vec::from_iter((0..COLUMNS - 1).map(|column| widest(column).unwrap_or(0) + 2));
    let indent = widths.iter().sum();
    let room = Some(Terminal::stdout().width.saturating_sub(indent))
        .filter(|&room| room >= MIN_WRAPPED_WIDTH && io::stdout().is_terminal());
    let mut text = String::new();
    for row in &rows {
        let padded =
            |(cell, columns): (&String, &usize)| cell.clone() + &" ".repeat(columns - width(cell));
        let mut margin = String::from_iter(row.iter().zip(&widths).map(padded));
        let last = &row[COLUMNS - 1];
        for line in room.map_or_else(|| vec![last.clone()], |it| wrap(last, it, usize::MAX)) {
            text += (margin + &line).trim_end();
            text.push('\n');
            margin = " ".repeat(indent);
        }
    }
    text
}
