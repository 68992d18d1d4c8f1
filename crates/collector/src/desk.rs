//! The socket at which programs' helpers ask for the file to be brought up to date.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::Duration;

use crate::clock::boot_ns;
use crate::collector::Collector;
use crate::control::{Channel, Wish, desk_of};
use crate::members::Members;

/// How long to wait for a sensor that is stuck.
const READING_PATIENCE_NS: u64 = 500_000_000;

pub struct Desk {
    listener: UnixListener,
    /// Connected, but yet to speak.
    callers: Vec<Channel>,
    /// Those that wait for readings: their process, and when they were asked for.
    waiting: Vec<(Channel, u32, u64)>,
}

impl Desk {
    pub fn open(door: &str) -> io::Result<Self> {
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(desk_of(door))?)?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            listener,
            callers: Vec::new(),
            waiting: Vec::new(),
        })
    }

    /// It becomes readable when there are callers.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    pub fn is_busy(&self) -> bool {
        !self.callers.is_empty() || !self.waiting.is_empty()
    }

    pub fn serve(&mut self, has_callers: bool, collector: &mut Collector, members: &mut Members) {
        while has_callers && let Ok((stream, _)) = self.listener.accept() {
            if let Ok(channel) = Channel::with_own_user(stream) {
                (channel.peer()).inspect(|&helper| collector.ignore_samples_of(helper));
                self.callers.push(channel);
            }
        }
        let mut latest_ns = None;
        for mut channel in std::mem::take(&mut self.callers) {
            match channel.receive(Duration::ZERO) {
                Ok(Some(Wish::Write { pid, time_ns })) => {
                    latest_ns = latest_ns.max(Some(time_ns));
                    let meant = channel.peer().and_then(|it| collector.meant_by(pid, it));
                    let pid = meant.unwrap_or(pid);
                    self.waiting.push((channel, pid, boot_ns()));
                }
                Ok(Some(Wish::Leave { pid, time_ns, code })) => {
                    collector.count_cpu_time_of(pid);
                    members.leave(pid, code, time_ns, channel);
                }
                Ok(None) => self.callers.push(channel),
                Err(_) => {}
            }
        }
        if let Some(time_ns) = latest_ns {
            collector.settle(time_ns);
        }
        self.waiting.retain_mut(|(channel, pid, asked_ns)| {
            let is_ready = collector.has_readings_past(*asked_ns)
                || boot_ns() > *asked_ns + READING_PATIENCE_NS;
            if is_ready {
                // A helper that is gone needs no answer.
                let _ = channel.send(&collector.written(*pid));
            }
            !is_ready
        });
    }
}
