//! The `ergscope run` processes that share this node's collector, and how their programs end.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::time::Duration;

use ergscope_model::Status;

use crate::clock::boot_ns;
use crate::collector::Collector;
use crate::control::{Channel, Company, Farewell, GATHERING, Notice, Ready};
use crate::life::Life;

struct Member {
    /// `None` once its `ergscope run` is gone.
    channel: Option<Channel>,
    program: Option<Life>,
    rank: Option<u32>,
}

pub struct Members {
    company: Company,
    lobby: Option<UnixListener>,
    active: Vec<Member>,
    /// The one whose program ended last, unless another has joined since.
    last: Option<Channel>,
    joined: u32,
    gathered_ns: u64,
    ended_ns: u64,
    /// The first that is not success; `None` stands for one that nobody saw.
    status: Option<Status>,
}

/// How the node's part of the run ended.
pub struct Outcome {
    pub time_ns: u64,
    pub status: Option<Status>,
    /// Who waits to hear that the file is closed.
    pub last: Option<Channel>,
}

const SUCCESS: Option<Status> = Some(Status::Code(0));

impl Members {
    pub fn new(company: Company, lobby: Option<UnixListener>) -> Self {
        Self {
            company,
            lobby: lobby.filter(|lobby| lobby.set_nonblocking(true).is_ok()),
            active: Vec::new(),
            last: None,
            joined: 0,
            gathered_ns: boot_ns() + GATHERING.as_nanos() as u64,
            ended_ns: 0,
            status: SUCCESS,
        }
    }

    pub fn welcome(&mut self, mut channel: Channel, collector: &Collector) {
        // If this fails, the channel is found closed.
        let _ = channel.send(&Ready::Ok(collector.welcome()));
        self.dismiss_last();
        self.joined += 1;
        self.active.push(Member {
            channel: Some(channel),
            program: None,
            rank: None,
        });
    }

    fn dismiss_last(&mut self) {
        let _ = (self.last.take()).map(|mut last| last.send(&Farewell::OthersGoOn));
    }

    /// What becomes readable when there is news.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let channels = self.active.iter().filter_map(|it| it.channel.as_ref());
        channels
            .map(AsFd::as_fd)
            .chain(self.lobby.as_ref().map(AsFd::as_fd))
    }

    /// `ready` follows [`Self::descriptors`].
    pub fn listen(&mut self, mut ready: impl Iterator<Item = bool>, collector: &mut Collector) {
        for mut member in std::mem::take(&mut self.active) {
            let has_news = member.channel.is_some() && ready.next() == Some(true);
            let ending = has_news.then(|| member.listen(collector)).flatten();
            if let Some((status, time_ns)) = ending {
                collector.program_ended(member.rank, status);
                self.end(Some(status), time_ns, member.channel);
            } else if member.channel.is_none() && member.is_done(self.company, collector) {
                self.end(None, boot_ns(), None);
            } else {
                self.active.push(member);
            }
        }
        if !self.active.is_empty() {
            self.dismiss_last();
        }
        let has_callers = ready.next() == Some(true);
        while let Some(Ok((stream, _))) = self
            .lobby
            .as_ref()
            .filter(|_| has_callers)
            .map(UnixListener::accept)
        {
            if let Ok(channel) = Channel::with_own_user(stream) {
                self.welcome(channel, collector);
            }
        }
    }

    /// A program that has no `ergscope run` tells of its own exit.
    pub fn leave(&mut self, pid: u32, code: i32, time_ns: u64, mut channel: Channel) {
        let is_its = |member: &Member| member.program.as_ref().map(Life::pid) == Some(pid);
        match self.active.iter().position(is_its) {
            Some(index) => {
                self.active.remove(index);
                self.end(Some(Status::Code(code)), time_ns, Some(channel));
            }
            None => drop(channel.send(&Farewell::OthersGoOn)),
        }
    }

    fn end(&mut self, status: Option<Status>, time_ns: u64, channel: Option<Channel>) {
        if self.status == SUCCESS || self.status.is_none() && status != SUCCESS {
            self.status = status;
        }
        self.ended_ns = self.ended_ns.max(time_ns);
        self.dismiss_last();
        self.last = channel;
    }

    /// Once nobody is left or expected. Whoever comes later starts a collector of their own.
    pub fn outcome(&mut self, collector: &mut Collector) -> Option<Outcome> {
        let (is_over, time_ns) = match self.company {
            Company::Alone | Company::Standalone { ranks: None, .. } => (true, self.ended_ns),
            // A launcher must hear of a failure at once.
            Company::Ranks(expected)
            | Company::Standalone {
                ranks: Some(expected),
                ..
            } => {
                let has_gathered = self.joined >= expected || boot_ns() >= self.gathered_ns;
                (has_gathered || self.status != SUCCESS, self.ended_ns)
            }
            Company::Remote => (collector.all_are_leaving(self.active.is_empty()), boot_ns()),
        };
        (is_over && self.active.is_empty()).then(|| {
            self.lobby = None;
            Outcome {
                time_ns,
                status: self.status,
                last: self.last.take(),
            }
        })
    }
}

impl Member {
    fn listen(&mut self, collector: &mut Collector) -> Option<(Status, u64)> {
        loop {
            let channel = self.channel.as_mut()?;
            let peer = channel.peer();
            match channel.receive(Duration::ZERO) {
                Ok(Some(Notice::Started { pid, rank })) => {
                    collector.program_started(pid);
                    let root = peer.filter(|_| !collector.is_standalone());
                    collector.count_cpu_time_of(root.unwrap_or(pid));
                    (self.program, self.rank) = (Some(Life::watch(pid)), rank);
                }
                Ok(Some(Notice::Ended(status, time_ns))) => {
                    peer.inspect(|&peer| collector.count_cpu_time_of(peer));
                    return Some((status, time_ns));
                }
                Ok(None) => return None,
                Err(_) => self.channel = None,
            }
        }
    }

    /// Without a channel. A remote rank is followed as a guest from the moment that it is one.
    fn is_done(&self, company: Company, collector: &Collector) -> bool {
        let Some(program) = &self.program else {
            // `ergscope run` can be killed between starting the program and telling of it.
            return company != Company::Alone || !collector.has_guests();
        };
        company == Company::Remote && collector.has_met(program.pid()) || program.is_over()
    }
}
