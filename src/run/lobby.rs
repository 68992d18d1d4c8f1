//! Finds the collector that a node's ranks share. Whoever first takes its socket's name starts it.
//!
//! Any user can work that name out and take it first. All ranks then go on to the same next name,
//! and after the last, each starts a collector of its own.

use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ergscope_collector::control::{Channel, Job, Welcome};

use super::collector::Collector;
use super::launcher::digest;
use super::node_file;

const NAMES: u32 = 4;
/// A name of ours that is taken and leads nowhere is between `bind` and `listen`, which is brief.
const LISTEN_PATIENCE: Duration = Duration::from_secs(2);
/// Ranks beyond the length of the socket's queue wait for the collector to start.
const QUEUE_PATIENCE: Duration = Duration::from_secs(30);

enum Found {
    /// The name was free, and is ours now.
    Free(UnixListener),
    Joined(Collector, Welcome),
    Foreign,
}

/// `prepare` is called only in the process that starts the collector.
pub fn join(key: &str, prepare: impl FnOnce() -> Result<Job>) -> Result<(Collector, Welcome)> {
    // A collector cannot follow the processes of another container, and ends with its own.
    let container = std::fs::read_link("/proc/self/ns/pid").ok();
    let job = digest((ergscope_ownership::user(), container, key));
    for number in 0..NAMES {
        match knock(&format!("ergscope-job-{job}-{number}"))? {
            Found::Free(lobby) => return start(&prepare()?, Some(lobby)),
            Found::Joined(collector, welcome) => return Ok((collector, welcome)),
            Found::Foreign => {}
        }
    }
    start(&prepare()?, None)
}

fn knock(name: &str) -> Result<Found> {
    let (address, mut since) = (SocketAddr::from_abstract_name(name)?, Instant::now());
    loop {
        match UnixListener::bind_addr(&address) {
            Ok(lobby) => return Ok(Found::Free(lobby)),
            Err(cause) if cause.kind() == ErrorKind::AddrInUse => {}
            Err(cause) => return Err(cause).context("cannot open a socket for this node's ranks"),
        }
        match Channel::connect(name, QUEUE_PATIENCE) {
            Ok(channel) => match Collector::join(channel)? {
                Some((collector, welcome)) => return Ok(Found::Joined(collector, welcome)),
                // A collector that fails or closes meanwhile hangs up, and the name is free again.
                None => since = Instant::now(),
            },
            Err(cause)
                if cause.kind() == ErrorKind::ConnectionRefused
                    && since.elapsed() < LISTEN_PATIENCE => {}
            Err(_) => return Ok(Found::Foreign),
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn start(job: &Job, lobby: Option<UnixListener>) -> Result<(Collector, Welcome)> {
    Collector::start(job, lobby).inspect_err(|_| {
        // The next rank tries afresh.
        let _ = std::fs::remove_file(&job.file);
        let _ = node_file::give_up(job.file.as_ref());
    })
}
