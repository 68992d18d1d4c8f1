//! A process that the harness has started, held so that no other can come to have its id.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::process::{
    Pid, PidfdFlags, Resource, Rlimit, Signal, pidfd_open, pidfd_send_signal, prlimit,
};

use crate::live::status_field;

pub struct Process {
    pid: Pid,
    pidfd: OwnedFd,
}

impl Process {
    /// `None` unless it is a child of `parent`, which is ours and has not been waited for.
    pub fn child_of(parent: u32, pid: i32) -> Option<Self> {
        let pid = Pid::from_raw(pid)?;
        let pidfd = pidfd_open(pid, PidfdFlags::empty()).ok()?;
        (status_field(pid.as_raw_pid(), "PPid")? == parent.to_string())
            .then_some(Self { pid, pidfd })
    }

    pub fn collector_of(run: u32) -> Option<Self> {
        let entries = fs::read_dir("/proc").unwrap().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let is_collector = |pid: &i32| {
            let line = fs::read(format!("/proc/{pid}/cmdline"));
            line.is_ok_and(|line| line.starts_with(b"ergscope-collector"))
        };
        pids.filter(is_collector)
            .find_map(|pid| Self::child_of(run, pid))
    }

    pub fn has_ended(&self) -> bool {
        let mut watched = libc::pollfd {
            fd: self.pidfd.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        // SAFETY: the pointer is to one live entry.
        unsafe { libc::poll(&mut watched, 1, 0) == 1 }
    }

    /// Does nothing once it has ended.
    pub fn signal(&self, signal: Signal) {
        let _ = pidfd_send_signal(&self.pidfd, signal);
    }

    pub fn limit_descriptors(&self, count: u64) {
        let limit = Rlimit {
            current: Some(count),
            maximum: Some(count),
        };
        if !self.has_ended() {
            let _ = prlimit(Some(self.pid), Resource::Nofile, limit);
        }
    }

    /// A figure of its `/proc/PID/status`.
    pub fn kibibytes(&self, field: &str) -> u64 {
        let value = status_field(self.pid.as_raw_pid(), field).unwrap();
        value.trim_end_matches(" kB").parse().unwrap()
    }

    pub fn mappings(&self) -> u64 {
        let maps = fs::read_to_string(format!("/proc/{}/maps", self.pid.as_raw_pid()));
        maps.unwrap().lines().count() as u64
    }

    pub fn descriptors(&self) -> u64 {
        let entries = fs::read_dir(format!("/proc/{}/fd", self.pid.as_raw_pid()));
        entries.unwrap().count() as u64
    }
}
