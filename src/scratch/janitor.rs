//! A process that removes a folder if its parent dies, as by SIGKILL, which nothing else sees.
//!
//! It reads its input to the end. Exactly one path and a NUL there tell it to remove that path.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Child;

use crate::helper;

/// Its name in `ps`, by which it also knows its job.
pub const NAME: &str = "ergscope-janitor";

/// The helper's own `main`.
pub fn main() -> io::Result<()> {
    helper::settle(c"janitor");
    let mut orders = Vec::new();
    io::stdin().read_to_end(&mut orders)?;
    match orders.strip_suffix(&[0]).filter(|path| !path.contains(&0)) {
        Some(path) => super::remove_busy(OsStr::from_bytes(path).as_ref()),
        None => Ok(()),
    }
}

pub struct Janitor {
    process: Child,
    socket: UnixStream,
}

impl Janitor {
    pub fn start() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = helper::command(NAME, theirs.into());
        // A kill of the parent's whole group must not reach it.
        command.process_group(0);
        let process = command.spawn()?;
        Ok(Self { process, socket })
    }

    pub fn watch(&self, folder: &Path) -> io::Result<()> {
        self.send(&[folder.as_os_str().as_bytes(), &[0]].concat())
    }

    pub fn dismiss(&self) {
        // One that cannot be told is gone.
        let _ = self.send(&[0]);
    }

    /// A path fits in the socket's buffer.
    fn send(&self, bytes: &[u8]) -> io::Result<()> {
        rustix::net::send(&self.socket, bytes, rustix::net::SendFlags::NOSIGNAL)?;
        Ok(())
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
