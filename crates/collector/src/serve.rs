//! The collector's life: start, a round whenever there may be work, and the close.

use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use ergscope_model::Status;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_setaffinity};

use crate::clock::boot_ns;
use crate::collector::Collector;
use crate::control::{Channel, Notice, Ready};
use crate::life::Life;

/// Writers make no system call to wake the collector, so it looks: often while
/// blocks are being sealed, and otherwise well before a pool can fill.
const BUSY_SLEEP: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 1_000_000,
};
const IDLE_SLEEP: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 4_000_000,
};

/// Records one run as `channel` directs. If `ergscope run` dies, it goes on until the program ends.
pub fn serve(mut channel: Channel) -> io::Result<()> {
    let job = channel
        .receive(Duration::from_secs(60))?
        .ok_or(io::ErrorKind::TimedOut)?;
    take_room();
    let mut collector = match Collector::start(job) {
        Ok(collector) => collector,
        Err(cause) => return channel.send(&Ready::Err(cause.to_string())),
    };
    // If this fails, the loop finds the channel closed.
    let _ = channel.send(&Ready::Ok(collector.addresses.clone()));
    let (time_ns, status) = follow_program(&mut collector, &mut channel);
    channel.send(&collector.finish(time_ns, status))
}

/// A launcher pins a rank to its core, and the collector needs a descriptor for each process.
fn take_room() {
    let mut every_core = CpuSet::new();
    (0..CpuSet::MAX_CPU).for_each(|core| every_core.set(core));
    let _ = sched_setaffinity(None, &every_core);
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    );
}

/// Returns when and how the program ended.
fn follow_program(collector: &mut Collector, channel: &mut Channel) -> (u64, Option<Status>) {
    let (mut program, mut orphaned, mut busy) = (None, false, false);
    loop {
        let descriptors = collector
            .descriptors()
            .chain((!orphaned).then(|| channel.as_fd()));
        let mut watched: Vec<_> = descriptors
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        // After an error, nothing counts as ready, and the round goes ahead as after a timeout.
        let _ = poll(
            &mut watched,
            Some(if busy { &BUSY_SLEEP } else { &IDLE_SLEEP }),
        );
        let ready: Vec<_> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        let has_news = !orphaned && ready.last() == Some(&true);
        collector.meet(ready.into_iter());
        while has_news && !orphaned {
            match channel.receive(Duration::ZERO) {
                Ok(Some(Notice::Started(pid))) => {
                    collector.program_started(pid);
                    program = Some(Life::watch(pid));
                }
                Ok(Some(Notice::Ended(status, time_ns))) => return (time_ns, Some(status)),
                Ok(None) => break,
                Err(_) => orphaned = true,
            }
        }
        if orphaned && program.as_ref().is_none_or(Life::is_over) {
            return (boot_ns(), None);
        }
        busy = collector.round();
    }
}
