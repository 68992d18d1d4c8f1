//! A process that tells a signal to the whole process group from one to `ergscope run` alone.
//!
//! The program gets the first kind by itself and must not get it twice; the second
//! must be passed on. Nothing in a signal says which it is, so a second member of
//! the group keeps all signals blocked and is asked whether it has this one too.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::Duration;

use super::signals;
use crate::helper;

/// Without "ergscope" in it, so that `pkill ergscope` is not taken for a group signal.
pub const NAME: &str = "signal-witness";

/// A batch system signals a job's processes one after another.
const GRACE: Duration = Duration::from_millis(20);

/// A witness that is stopped must not keep a signal from the program.
const PATIENCE: Duration = Duration::from_secs(2);

/// The witness's own `main`. It ends when `run` does.
pub fn main() -> io::Result<()> {
    helper::settle(c"signal-witness");
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut signal = [0];
    while socket.read(&mut signal)? == 1 {
        socket.write_all(&[signals::take_pending(signal[0].into(), GRACE).into()])?;
    }
    Ok(())
}

pub struct Witness {
    process: Child,
    socket: UnixStream,
}

impl Witness {
    pub fn start() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Self {
            process: helper::command(NAME, theirs.into()).spawn()?,
            socket,
        })
    }

    /// Whether it got `signal` too.
    pub fn also_got(&mut self, signal: i32) -> io::Result<bool> {
        let mut answer = [0];
        self.socket.write_all(&[signal as u8])?;
        self.socket.read_exact(&mut answer)?;
        Ok(answer == [1])
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
