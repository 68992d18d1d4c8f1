//! Starts the collector as a process of its own, and closes it.
//!
//! It is our child and so the program's sibling, which the program's `wait` never sees. The other
//! ranks of a node join it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use ergscope_collector::control::{Channel, Company, Farewell, Job, Notice, Ready, Welcome};
use ergscope_model::Status;

use super::{node_file, remote, symbols};
use crate::helper;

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
    let lobby = UnixListener::from(io::stdout().as_fd().try_clone_to_owned()?);
    // The lobby must close when the collector stops listening at it.
    rustix::stdio::dup2_stdout(io::stderr())?;
    let lobby = lobby.local_addr().is_ok().then_some(lobby);
    if let Some(node) = ergscope_collector::serve(Channel::new(socket.into()), lobby)? {
        if node.company == Company::Alone {
            remote::withdraw_offer(node.file.as_ref());
            return Ok(());
        }
        // Whoever reads the run does what is left.
        if !node.company.is_temporary() {
            let _ = symbols::settle(node.file.as_ref());
        }
        let _ = node_file::give_up(node.file.as_ref());
    }
    Ok(())
}

pub struct Collector {
    /// Known only to the one that started it.
    pid: Option<u32>,
    channel: Channel,
    file: PathBuf,
}

impl Collector {
    /// Returns once it is ready for the program.
    pub fn start(job: &Job, lobby: Option<UnixListener>) -> Result<(Self, Welcome)> {
        let spawn = || {
            let (ours, theirs) = UnixStream::pair()?;
            let lobby = lobby.map_or(Stdio::null(), |lobby| OwnedFd::from(lobby).into());
            let process = helper::command(NAME, theirs.into()).stdout(lobby).spawn()?;
            let mut channel = Channel::new(ours);
            channel.send(job).map(|()| (process.id(), channel))
        };
        let (pid, channel) = spawn().context("cannot start the collector")?;
        let joined = Self::join(channel)?;
        let (collector, welcome) =
            joined.context("the collector died as it started; see `ergscope doctor`")?;
        Ok((
            Self {
                pid: Some(pid),
                ..collector
            },
            welcome,
        ))
    }

    /// Waits until it is ready for the program. `None` if it hangs up.
    pub fn join(mut channel: Channel) -> Result<Option<(Self, Welcome)>> {
        let Ok(ready) = channel.receive::<Ready>(START_PATIENCE) else {
            return Ok(None);
        };
        let welcome = ready
            .context(
                "the collector did not start in time; check that the run's folder can be written",
            )?
            .map_err(|cause| anyhow!(cause))?;
        let collector = Self::over(channel, welcome.file.clone().into());
        Ok(Some((collector, welcome)))
    }

    /// One that another process has started, and that writes `file`.
    pub fn over(channel: Channel, file: PathBuf) -> Self {
        let pid = None;
        Self { pid, channel, file }
    }

    pub fn program_started(&mut self, pid: u32, rank: Option<u32>) {
        // A dead collector is noticed, and told of, at the end.
        let _ = self.channel.send(&Notice::Started { pid, rank });
    }

    /// The last to leave waits until the node's file is closed. The error says why it is not whole.
    pub fn leave(mut self, status: Status, time_ns: u64) -> Result<Farewell> {
        let _ = self.channel.send(&Notice::Ended(status, time_ns));
        self.await_farewell()
    }

    pub fn await_farewell(mut self) -> Result<Farewell> {
        let written = |file: &PathBuf| file.metadata().map_or(0, |file| file.len());
        loop {
            let before = written(&self.file);
            match self.channel.receive(CLOSE_PATIENCE) {
                Ok(Some(Farewell::Closed(Err(cause)))) => bail!(
                    "the run is cut short: cannot write {}: {cause}",
                    self.file.display()
                ),
                Ok(Some(farewell)) => return Ok(farewell),
                Ok(None) if written(&self.file) > before => {}
                Ok(None) => bail!(
                    "the collector{} is stopped or stuck; it closes the run if it goes on",
                    self.pid
                        .map_or(String::new(), |pid| format!(" (pid {pid})"))
                ),
                Err(_) => {
                    bail!("the collector died, so the run ends early; the program was not affected")
                }
            }
        }
    }
}
