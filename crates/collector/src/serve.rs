//! The collector's life: start, a round whenever there may be work, and the close.

use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixListener;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_setaffinity};

use crate::collector::Collector;
use crate::control::{Channel, Company, Farewell, Job, Ready};
use crate::desk::Desk;
use crate::exits::Hold;
use crate::members::{Members, Outcome};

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

/// A closed file, which no `ergscope run` is left to see to.
pub struct Unattended {
    /// The file.
    pub file: OsString,
    /// Who shared the collector.
    pub company: Company,
    /// The node's last processes, which wait until these are dropped.
    _holds: Vec<Hold>,
}

/// Records a node's part of a run as `channel` directs; other ranks join at `lobby`. If an
/// `ergscope run` dies, it goes on until that one's program ends.
pub fn serve(mut channel: Channel, lobby: Option<UnixListener>) -> io::Result<Option<Unattended>> {
    let job: Job = channel
        .receive(Duration::from_secs(60))?
        .ok_or(io::ErrorKind::TimedOut)?;
    take_room();
    let (file, company) = (job.file.clone(), job.company);
    let started = Desk::open(&job.door).and_then(|desk| Ok((desk, Collector::start(job)?)));
    let (mut desk, mut collector) = match started {
        Ok(started) => started,
        Err(cause) => return channel.send(&Ready::Err(cause.to_string())).map(|()| None),
    };
    let mut members = Members::new(company, lobby);
    members.welcome(channel, &collector);
    let outcome = follow_programs(&mut collector, &mut members, &mut desk);
    drop(desk);
    let holds = collector.take_holds();
    let farewell = Farewell::Closed(collector.finish(outcome.time_ns, outcome.status));
    let is_attended = outcome
        .last
        .is_some_and(|mut last| last.send(&farewell).is_ok());
    Ok((!is_attended).then_some(Unattended {
        file,
        company,
        _holds: holds,
    }))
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

/// Says of each descriptor whether it may have news.
fn wait(watched: &mut [PollFd<'_>], longest: Timespec) -> Vec<bool> {
    // It fails for good if the limit on descriptors was lowered to less than there are.
    let has_failed = poll(watched, Some(&longest)).is_err();
    if has_failed {
        let _ = rustix::thread::nanosleep(&longest);
    }
    let has_news = |it: &PollFd<'_>| has_failed || !it.revents().is_empty();
    watched.iter().map(has_news).collect()
}

fn follow_programs(collector: &mut Collector, members: &mut Members, desk: &mut Desk) -> Outcome {
    let mut busy = false;
    loop {
        let of_members = members.descriptors().count();
        let mut watched: Vec<_> = (members.descriptors().chain(collector.descriptors()))
            .chain([desk.descriptor()])
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let mut ready = wait(&mut watched, if busy { BUSY_SLEEP } else { IDLE_SLEEP });
        let has_callers = ready.pop() == Some(true);
        collector.meet(ready.drain(of_members..));
        members.listen(ready.into_iter(), collector);
        desk.serve(has_callers, collector, members);
        if let Some(outcome) = members.outcome(collector) {
            return outcome;
        }
        busy = collector.round() || desk.is_busy();
    }
}
