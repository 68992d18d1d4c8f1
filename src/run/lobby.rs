//! Finds the collector that a node's ranks share. Whoever first takes its socket's name starts it.

use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ergscope_collector::control::{Channel, Job, Welcome};

use super::collector::Collector;
use super::launcher::digest;
use super::recording;

/// A name that is taken and leads nowhere is between `bind` and `listen`, which is brief.
const PATIENCE: Duration = Duration::from_secs(30);

/// `prepare` is called only in the process that starts the collector.
pub fn join(key: &str, prepare: impl FnOnce() -> Result<Job>) -> Result<(Collector, Welcome)> {
    let user = rustix::process::geteuid().as_raw();
    let address = SocketAddr::from_abstract_name(format!("ergscope-job-{}", digest((user, key))))?;
    let mut since = Instant::now();
    loop {
        match UnixListener::bind_addr(&address) {
            Ok(lobby) => {
                let job = prepare()?;
                return Collector::start(&job, Some(lobby)).inspect_err(|_| {
                    // The next rank tries afresh.
                    let _ = std::fs::remove_file(&job.file);
                    let _ = recording::give_up_node(job.file.as_ref());
                });
            }
            Err(cause) if cause.kind() == ErrorKind::AddrInUse => {}
            Err(cause) => return Err(cause).context("cannot open a socket for this node's ranks"),
        }
        // A collector that fails or closes meanwhile hangs up, and the name is free again.
        if let Ok(stream) = UnixStream::connect_addr(&address) {
            let channel =
                Channel::with_own_user(stream).context("cannot join this node's ranks")?;
            if let Some(joined) = Collector::join(channel)? {
                return Ok(joined);
            }
            since = Instant::now();
        }
        ensure!(
            since.elapsed() < PATIENCE,
            "cannot reach the collector that this node's ranks share"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}
