//! Resolves a closed run's addresses in a process of its own.
//!
//! A binary that is overwritten while it is read, or that is too large for the job's memory, ends
//! the reader with a signal. That must not become the status of `ergscope run`.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use anyhow::{Result, bail};

use crate::helper;

/// Its name in `ps`, by which it also knows its job.
pub const NAME: &str = "ergscope-symbols";

/// The helper's own `main`.
pub fn main() -> io::Result<()> {
    helper::settle(c"ergscope");
    let mut file = Vec::new();
    io::stdin().read_to_end(&mut file)?;
    crate::code::settle(OsString::from_vec(file).as_ref()).map_err(io::Error::other)
}

/// An error means that reading the run here would be as fatal. Any lesser failure only leaves the
/// work to whoever reads it.
pub fn settle(file: &Path) -> Result<()> {
    let attempt = || {
        let (theirs, mut ours) = io::pipe()?;
        ours.write_all(file.as_os_str().as_bytes())?;
        drop(ours);
        helper::command(NAME, theirs.into()).spawn()?.wait()
    };
    if let Some(signal) = attempt().ok().and_then(|status| status.signal()) {
        bail!(
            "reading the program's symbols ended with signal {signal}; the run is whole, and \
             `ergscope report` tries again"
        );
    }
    Ok(())
}
