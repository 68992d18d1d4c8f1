//! Watches for the end of a process that is not our child.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Resource, getrlimit, pidfd_open, test_kill_process};

/// Descriptors that are left for taking in further processes, and for reading `/proc`.
const SPARE_DESCRIPTORS: u64 = 16;

pub struct Life {
    pid: u32,
    /// Absent before Linux 5.3, when descriptors run low, or if the process is gone already.
    pidfd: Option<OwnedFd>,
}

impl Life {
    pub fn watch(pid: u32) -> Self {
        let pidfd =
            Pid::from_raw(pid as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let pidfd = pidfd.filter(|it| it.as_raw_fd() as u64 + SPARE_DESCRIPTORS < limit);
        Self { pid, pidfd }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// What becomes readable at the end. Without it, [`Life::is_over`] must be asked now and then.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.pidfd.as_ref().map(OwnedFd::as_fd)
    }

    pub fn is_over(&self) -> bool {
        match &self.pidfd {
            Some(pidfd) => {
                poll(
                    &mut [PollFd::new(pidfd, PollFlags::IN)],
                    Some(&Timespec::default()),
                ) == Ok(1)
            }
            None => Pid::from_raw(self.pid as i32)
                .is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH)),
        }
    }
}
