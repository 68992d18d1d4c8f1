//! What `ergscope run` and its collector say to each other, as lines of JSON.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use ergscope_model::{CpuCounter, Status, Warning};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::filter::Filter;

/// What to record. It is the first message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The node's file, which does not exist yet.
    pub file: OsString,
    /// The node's name.
    pub host: String,
    /// The size of the file from which only totals are kept; `None` keeps every event.
    pub trace_limit: Option<u64>,
    /// Whether reaching that limit deserves a warning.
    pub warn_at_limit: bool,
    /// Where sysfs is mounted.
    pub sysfs: OsString,
    /// How often sensors are read.
    pub sensor_period: Duration,
    /// The names of the sensors to read; all, if there is none.
    pub sensors: Vec<String>,
    /// Whether events may be stamped with the cycle counter.
    pub allow_counter: bool,
    /// How long after the start measuring begins.
    pub delay: Duration,
    /// How long it lasts.
    pub duration: Option<Duration>,
    /// Whether the program starts paused.
    pub start_paused: bool,
    /// How call stacks are sampled, if they are.
    pub sampling: Option<ergscope_sampler::Plan>,
    /// What is left out.
    pub filter: Filter,
    /// The CPU counters, in the order of the recorder's counts.
    pub cpu_counters: Vec<CpuCounter>,
    /// Keys and values to store.
    pub metadata: Vec<(String, String)>,
    /// Warnings to store.
    pub warnings: Vec<Warning>,
    /// The warning to store if the program never loads the recorder.
    pub if_unmeasured: Warning,
}

/// News of the program.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Notice {
    /// It runs, with this process id.
    Started(u32),
    /// It ended in this way, at this `CLOCK_BOOTTIME`.
    Ended(Status, u64),
}

/// What leads a program to the collector.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Addresses {
    /// The value of `ERGSCOPE_COLLECTOR`.
    pub collector: String,
    /// The value of `ERGSCOPE_TIMERS`, if call stacks are sampled.
    pub timers: Option<String>,
}

/// The collector's first answer, or why it cannot start.
pub type Ready = Result<Addresses, String>;

/// The collector's last answer: why not all could be written, if so.
pub type Closed = Result<(), String>;

/// One end of the conversation.
pub struct Channel {
    stream: UnixStream,
    unread: Vec<u8>,
}

impl Channel {
    /// Wraps one socket of a pair.
    pub fn new(stream: UnixStream) -> Self {
        Self {
            stream,
            unread: Vec::new(),
        }
    }

    /// Sends one message.
    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.stream.write_all(&line)
    }

    /// The next message, or `None` if it does not come in time. A closed channel is an error.
    pub fn receive<T: DeserializeOwned>(&mut self, patience: Duration) -> io::Result<Option<T>> {
        self.stream.set_nonblocking(patience.is_zero())?;
        self.stream
            .set_read_timeout(Some(patience).filter(|patience| !patience.is_zero()))?;
        let mut buffer = [0; 4096];
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                return Ok(Some(serde_json::from_slice(&line)?));
            }
            match self.stream.read(&mut buffer) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(len) => self.unread.extend(&buffer[..len]),
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                Err(cause) => return Err(cause),
            }
        }
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
