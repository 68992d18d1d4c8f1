//! What MPI calls did: one by one in a trace, and summed in every mode.
//!
//! Ranks are those of `MPI_COMM_WORLD`.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Clock, PathId, Paths};

/// A [`Volume`] covers at most this long.
pub const VOLUME_SPAN_NS: u64 = 100_000_000;

/// A step in the life of an MPI process, which is named by the id of its
/// [`Fact::Process`](crate::Fact::Process).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum MpiFact {
    /// MPI has started, and gives this rank out of `size`. It overrules the launcher's.
    Started { process: u32, rank: u32, size: u32 },
    /// It calls `MPI_Finalize`.
    Finalized { process: u32 },
    /// It calls `MPI_Abort` with this code.
    Aborted { process: u32, code: i32 },
}

/// One thing that an MPI call did. A call such as `MPI_Sendrecv` or `MPI_Waitall` does several,
/// which share `start_ticks`. Failed calls and those with `MPI_PROC_NULL` do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exchange {
    /// The id of its [`Fact::Process`](crate::Fact::Process).
    pub process: u32,
    /// The Linux id of the thread.
    pub tid: u32,
    /// The open regions in [`Exchanges::paths`], the last being the call.
    pub path: PathId,
    /// When the call began.
    pub start_ticks: u64,
    /// When it returned; never before `start_ticks`.
    pub end_ticks: u64,
    /// The communicator, window or file: the same number on all its members, and on no other.
    pub communicator: u64,
    /// What it did.
    pub act: Act,
}

impl Exchange {
    /// Gives each way in which it moved bytes, and how many.
    #[inline]
    pub fn routes(&self, mut each: impl FnMut(Route, u64)) {
        let mut add = |flow, peer, bytes: u64| {
            let route = Route {
                process: self.process,
                path: self.path,
                flow,
                size_bits: (u64::BITS - bytes.leading_zeros()) as u8,
                peer,
            };
            each(route, bytes);
        };
        let (peer, flows) = match self.act {
            Act::Send { message, .. } => return add(Flow::Sent, message.peer, message.bytes),
            Act::Receive { message, .. } => return add(Flow::Received, None, message.bytes),
            Act::Cancelled {
                sent: Some(message),
                ..
            } => return add(Flow::Unsent, message.peer, message.bytes),
            Act::Collective { collective, .. } => {
                let (given, taken) = (collective.sent_bytes, collective.received_bytes);
                (None, [(Flow::Given, given), (Flow::Taken, taken)])
            }
            Act::OneSided {
                peer,
                put_bytes,
                got_bytes,
            } => (peer, [(Flow::Put, put_bytes), (Flow::Got, got_bytes)]),
            Act::File {
                read_bytes: read,
                written_bytes: written,
            } => (None, [(Flow::Read, read), (Flow::Written, written)]),
            _ => return,
        };
        for (flow, bytes) in flows.into_iter().filter(|&(_, bytes)| bytes > 0) {
            add(flow, peer, bytes);
        }
    }
}

/// An operation that outlasts the call that started it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    /// Rises within a process, in the order of starting. Never 0.
    pub id: u64,
    /// When the call that started it began.
    pub posted_ticks: u64,
}

/// One end of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    /// The other end, unless that is outside `MPI_COMM_WORLD`.
    pub peer: Option<u32>,
    /// Its tag.
    pub tag: u32,
    /// Its length.
    pub bytes: u64,
}

/// What an [`Exchange`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum Act {
    /// A send starts. Without a request it also ends in this call.
    Send {
        message: Message,
        request: Option<Request>,
    },
    /// A receive is posted, and [`Act::Receive`] or [`Act::Done`] will end it. `None` is a wildcard.
    Post {
        peer: Option<u32>,
        tag: Option<u32>,
        request: Request,
    },
    /// A message has arrived, in a blocking receive, a wait or test, or a matching probe.
    Receive {
        message: Message,
        request: Option<Request>,
    },
    /// `MPI_Probe` has waited for a message, which a later call receives.
    Probe { message: Message },
    /// This rank enters a collective. Without a request it also leaves it in this call.
    Collective {
        collective: Collective,
        request: Option<Request>,
    },
    /// A send or collective is complete, or the program has freed a request before its end.
    /// It can be missing for one that was complete when it started.
    Done { request: Request },
    /// A request was cancelled. `sent` takes back an earlier [`Act::Send`].
    Cancelled {
        request: Request,
        sent: Option<Message>,
    },
    /// A one-sided transfer to and from `peer` starts.
    OneSided {
        peer: Option<u32>,
        put_bytes: u64,
        got_bytes: u64,
    },
    /// A file was read or written.
    File { read_bytes: u64, written_bytes: u64 },
    /// The thread sent or received `count` more messages while it was not measured. It has the
    /// times and path of the exchange that follows.
    Skipped {
        sent: bool,
        peer: u32,
        tag: u32,
        count: u64,
    },
    /// An unknown number of the thread's exchanges is missing before the one that follows.
    Lost,
}

impl Act {
    /// The request that it starts or ends.
    pub fn request(self) -> Option<Request> {
        use Act::*;
        match self {
            Send { request, .. } | Receive { request, .. } | Collective { request, .. } => request,
            Post { request, .. } | Done { request } | Cancelled { request, .. } => Some(request),
            Probe { .. } | OneSided { .. } | File { .. } | Skipped { .. } | Lost => None,
        }
    }
}

/// One rank's part in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collective {
    /// Who depends on whom.
    pub pattern: Pattern,
    /// How many came before it on the communicator, modulo 2³²; the same on all members.
    pub sequence: u32,
    /// How many ranks take part.
    pub members: u32,
    /// The root, if it has one.
    pub root: Option<u32>,
    /// What this rank gives.
    pub sent_bytes: u64,
    /// What this rank is given.
    pub received_bytes: u64,
}

/// Who cannot leave a collective before whom has entered it, provided that data moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum Pattern {
    /// None before all, though no data moves.
    Barrier,
    /// None before all.
    AllToAll,
    /// None before the root.
    OneToAll,
    /// The root not before all.
    AllToOne,
    /// All take part, and may wait for each other, but MPI promises no order: scans, neighbourhood
    /// and uneven all-to-all calls, fences, new communicators, files, `MPI_Init`, `MPI_Finalize`.
    Loose,
}

impl Pattern {
    /// The pattern with this discriminant.
    pub fn from_byte(byte: u8) -> Option<Self> {
        use Pattern::*;
        let all = [Barrier, AllToAll, OneToAll, AllToOne, Loose];
        all.get(usize::from(byte)).copied()
    }
}

/// A batch of a trace. It needs no other to be understood.
///
/// A thread's exchanges are in order, within a batch and from one to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exchanges {
    /// The call paths that they refer to.
    pub paths: Paths,
    /// The exchanges.
    pub list: Vec<Exchange>,
}

/// Which way bytes went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(u8)]
pub enum Flow {
    /// Point to point, to the peer.
    Sent,
    /// Point to point, from the peer.
    Received,
    /// Counted as [`Flow::Sent`] before, and then cancelled.
    Unsent,
    /// Into a collective.
    Given,
    /// Out of a collective.
    Taken,
    /// Into the peer's window.
    Put,
    /// Out of the peer's window.
    Got,
    /// To a file.
    Written,
    /// From a file.
    Read,
}

impl Flow {
    /// The flow with this discriminant.
    pub fn from_byte(byte: u8) -> Option<Self> {
        use Flow::*;
        let all = [
            Sent, Received, Unsent, Given, Taken, Put, Got, Written, Read,
        ];
        all.get(usize::from(byte)).copied()
    }
}

/// What the transfers of one [`Volume`] share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Route {
    /// The id of its [`Fact::Process`](crate::Fact::Process).
    pub process: u32,
    /// The open regions in [`Traffic::paths`], the last being the call.
    pub path: PathId,
    /// Which way they went.
    pub flow: Flow,
    /// How many bits each one's length in bytes takes: 0 for 0, 1 for 1, 2 for 2 and 3, and so on.
    pub size_bits: u8,
    /// The other end, where there is one. That of [`Flow::Received`] is left to its sender.
    pub peer: Option<u32>,
}

/// Like transfers in a short span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Volume {
    /// What they share.
    pub route: Route,
    /// When the span's first transfer was made, on `CLOCK_BOOTTIME`.
    pub time_ns: u64,
    /// How many.
    pub count: u64,
    /// Their sum.
    pub bytes: u64,
}

/// A batch of sums, which stands beside a trace and a profile alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traffic {
    /// The call paths that they refer to.
    pub paths: Paths,
    /// The sums.
    pub list: Vec<Volume>,
}

impl Traffic {
    /// The sums of a batch, for a format that holds only the exchanges.
    pub fn of(batch: &Exchanges, clock: &Clock) -> Self {
        let mut sums = FxHashMap::<_, Volume>::default();
        for exchange in &batch.list {
            let time_ns = clock.boot_ns(exchange.start_ticks);
            exchange.routes(|route, bytes| {
                let sum = sums.entry((time_ns / VOLUME_SPAN_NS, route));
                let sum = sum.or_insert(Volume {
                    route,
                    time_ns,
                    count: 0,
                    bytes: 0,
                });
                (sum.count, sum.bytes) = (sum.count + 1, sum.bytes.saturating_add(bytes));
            });
        }
        Self {
            paths: batch.paths.clone(),
            list: sums.into_values().collect(),
        }
    }
}
