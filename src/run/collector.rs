//! Starts the collector as a process of its own, and closes it.
//!
//! It is our child and so the program's sibling, which the program's `wait` never sees.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Child;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use ergscope_collector::control::{Addresses, Channel, Closed, Job, Notice, Ready};
use ergscope_model::Status;

use super::helper;

/// Its name in `ps`, by which it also knows its job.
pub const NAME: &str = "ergscope-collector";

/// A GPU driver can take many seconds to wake its devices.
const START_PATIENCE: Duration = Duration::from_secs(120);

/// How long to wait at the end for a collector whose file does not grow.
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);

/// The collector's own `main`.
pub fn main() -> io::Result<()> {
    // The terminal's signals and a kill of the job's group are the program's.
    rustix::process::setsid()?;
    helper::settle(c"ergscope");
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    ergscope_collector::serve(Channel::new(socket.into()))
}

pub struct Collector {
    process: Child,
    channel: Channel,
    file: PathBuf,
}

impl Collector {
    /// Returns once it is ready for the program, with its address.
    pub fn start(job: &Job) -> Result<(Self, Addresses)> {
        let mut collector = Self::spawn(job).context("cannot start the collector")?;
        match collector.channel.receive::<Ready>(START_PATIENCE) {
            Ok(Some(ready)) => ready
                .map(|address| (collector, address))
                .map_err(|cause| anyhow!(cause)),
            Ok(None) => bail!(
                "the collector did not start in time; check that the run's folder can be written"
            ),
            Err(cause) => {
                Err(cause).context("the collector died as it started; see `ergscope doctor`")
            }
        }
    }

    fn spawn(job: &Job) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let process = helper::spawn(NAME, OwnedFd::from(theirs))?;
        let mut collector = Self {
            process,
            channel: Channel::new(ours),
            file: job.file.clone().into(),
        };
        collector.channel.send(job)?;
        Ok(collector)
    }

    pub fn program_started(&mut self, pid: u32) {
        // A dead collector is noticed, and told of, at the end.
        let _ = self.channel.send(&Notice::Started(pid));
    }

    /// Waits until the run is closed. The error says why it is not whole.
    pub fn close(mut self, status: Status, time_ns: u64) -> Result<()> {
        let _ = self.channel.send(&Notice::Ended(status, time_ns));
        let written = |file: &PathBuf| file.metadata().map_or(0, |file| file.len());
        loop {
            let before = written(&self.file);
            match self.channel.receive::<Closed>(CLOSE_PATIENCE) {
                Ok(Some(Ok(()))) => return Ok(()),
                Ok(Some(Err(cause))) => bail!(
                    "the run is cut short: cannot write {}: {cause}",
                    self.file.display()
                ),
                Ok(None) if written(&self.file) > before => {}
                Ok(None) => bail!(
                    "the collector (pid {}) is stopped or stuck; it closes the run if it goes on",
                    self.process.id()
                ),
                Err(_) => {
                    bail!("the collector died, so the run ends early; the program was not affected")
                }
            }
        }
    }
}
