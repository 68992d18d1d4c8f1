//! What `ergscope run` and its collector say to each other, as lines of JSON.

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use ergscope_model::{CpuCounter, Status, Warning};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::filter::Filter;
use crate::peer::Peer;

/// What to record. It is the first message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    /// The node's file, which does not exist yet.
    pub file: OsString,
    /// The node's name.
    pub host: String,
    /// The name of the socket at which processes hand over their pools.
    pub door: String,
    /// Who shares the collector.
    pub company: Company,
    /// The launcher's own process on this node.
    pub daemon: Option<String>,
    /// How long ago the run began, on another node.
    pub late: Duration,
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
    /// PAPI's events whose sensors are read at that period even if they are slow.
    pub hastened: Vec<String>,
    /// Whether events are stamped with the cycle counter.
    pub uses_counter: bool,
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

/// Who shares a collector, which decides when it closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Company {
    /// One `ergscope run`.
    Alone,
    /// One for each of a job's ranks on this node, of which there are at least this many.
    Ranks(u32),
    /// None: it runs on another node, and its launcher has started ranks here.
    Remote,
    /// Programs that each asked for it themselves.
    Standalone {
        /// How many of the job's ranks this node has, at the least; `None` without a launcher.
        ranks: Option<u32>,
        /// Whether the run is removed at the end.
        is_temporary: bool,
    },
}

impl Company {
    /// Whether the run is removed at the end.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::Standalone { is_temporary, .. } if is_temporary)
    }
}

/// How long after a job's first rank the others are still waited for.
pub const GATHERING: Duration = Duration::from_secs(3);

/// News of the program.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Notice {
    /// It runs.
    Started {
        /// Its process id.
        pid: u32,
        /// Its rank, if it shares the collector.
        rank: Option<u32>,
    },
    /// It ended in this way, at this `CLOCK_BOOTTIME`.
    Ended(Status, u64),
}

/// What a helper of the process `pid` asks at the collector's desk, as of `time_ns`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum Wish {
    /// To write all up to then. The answer is a [`Written`].
    Write { pid: u32, time_ns: u64 },
    /// To note that a program of [`Company::Standalone`] exits. The answer is a [`Farewell`].
    Leave { pid: u32, time_ns: u64, code: i32 },
}

/// The name of the socket for [`Wish`]es, beside this door.
///
/// All users see it before the door is open, so it must not tell them what name to take.
pub fn desk_of(door: &str) -> String {
    let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(door);
    format!("ergscope-desk-{digest:016x}")
}

/// Where a process's data lies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Written {
    /// The node's file, by its absolute path.
    pub file: OsString,
    /// The id of its [`Fact::Process`](ergscope_model::Fact::Process), unless it is not measured.
    pub process: Option<u32>,
    /// Who shares the collector.
    pub company: Company,
    /// Why the file is not whole, if so.
    pub closed: Closed,
}

/// What leads a program to the collector.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Welcome {
    /// The value of `ERGSCOPE_COLLECTOR`.
    pub address: String,
    /// The value of `ERGSCOPE_TIMERS`, if call stacks are sampled.
    pub timers: Option<String>,
    /// The node's file.
    pub file: OsString,
}

/// The collector's first answer, or why it cannot start.
pub type Ready = Result<Welcome, String>;

/// Why not all could be written, if so.
pub type Closed = Result<(), String>;

/// The collector's last answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Farewell {
    /// Other ranks of this node are still at work.
    OthersGoOn,
    /// The node's file is closed.
    Closed(Closed),
}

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

    /// Wraps a socket that anyone could have connected, if its other end is our own user's.
    pub fn with_own_user(stream: UnixStream) -> io::Result<Self> {
        let foreign = io::ErrorKind::PermissionDenied;
        match Peer::of(&stream) {
            Some(_) => Ok(Self::new(stream)),
            None => Err(io::Error::new(foreign, "another user holds the socket")),
        }
    }

    /// Calls our own user's socket of this name in the abstract namespace. `patience` is for one
    /// whose queue is full.
    pub fn connect(name: &str, patience: Duration) -> io::Result<Self> {
        let (kind, flags) = (SocketType::STREAM, SocketFlags::CLOEXEC);
        let socket = net::socket_with(AddressFamily::UNIX, kind, flags, None)?;
        let address = SocketAddrUnix::new_abstract_name(name.as_bytes())?;
        set_socket_timeout(&socket, Timeout::Send, Some(patience))?;
        rustix::io::retry_on_intr(|| net::connect(&socket, &address))?;
        set_socket_timeout(&socket, Timeout::Send, None)?;
        Self::with_own_user(socket.into())
    }

    /// The id of the process that made the other end.
    pub fn peer(&self) -> Option<u32> {
        Peer::of(&self.stream)?.pid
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
