//! Turns a thread's MPI events into the exchanges of the calls that they lie in.

use ergscope_model::mpi::{Act, Collective, Exchange, Message, Pattern, Request};
use ergscope_model::{Kind, NameId, Thread};
use rustc_hash::FxHashMap;

use super::Archive;
use super::comms::Comm;
use super::events::{Envelope, Gathering, Move, Transfer};
use super::names::Names;
use super::walk::Stack;
use crate::collectives::Numbering;
use crate::otf2::codes::{paradigm, pattern};

/// Exchanges are passed on once there are so many.
const BATCH: usize = 8 << 10;
/// Only its end says what a non-blocking collective is. So many exchanges wait for that.
const MAX_HELD: usize = 256 << 10;
/// More requests than this were freed with no event to tell of it.
const MAX_REQUESTS: usize = 1 << 20;

/// What the threads of one process share.
#[derive(Default)]
pub struct Shared {
    last_request: u64,
    pub collectives: Numbering,
}

struct Started {
    request: Request,
    communicator: u64,
    sent: Option<Message>,
    /// The batch that holds its exchange, and the place in that.
    place: (u64, usize),
}

pub struct Calls<'a> {
    archive: &'a Archive,
    thread: Thread,
    rank: Option<u32>,
    shared: &'a mut Shared,
    comms: FxHashMap<u32, Comm<'a>>,
    list: Vec<Exchange>,
    batch: u64,
    /// The exchanges from this place on are of a call at this depth that has not returned.
    unfinished: Option<(usize, usize)>,
    requests: FxHashMap<u64, Started>,
    /// By request: the place of a collective that is not known yet.
    unknown: FxHashMap<u64, usize>,
    /// By operation: whether it writes.
    files: FxHashMap<u64, bool>,
    /// Whether events may be missing before the next.
    pub has_gap: bool,
}

/// The call that is made up for an event outside any MPI function; `None` if it is not MPI's.
pub fn implied_call(archive: &Archive, moved: Move) -> Option<&'static str> {
    Some(match moved {
        Move::Send(_, None) => "MPI_Send",
        Move::Send(..) => "MPI_Isend",
        Move::Receive(_, None) => "MPI_Recv",
        Move::ReceivePosted(_) => "MPI_Irecv",
        Move::Collective(_, None) | Move::CollectivePosted(_) => "MPI collective",
        Move::Receive(..) | Move::Collective(..) | Move::SendDone(_) | Move::Cancelled(_) => {
            "MPI_Wait"
        }
        Move::Transfer(transfer) if is_of_mpi(archive, transfer) => "MPI one-sided",
        _ => return None,
    })
}

/// Score-P also describes a GPU's copies as transfers to and from a window.
fn is_of_mpi(archive: &Archive, transfer: Transfer) -> bool {
    let definitions = &archive.definitions;
    let comm = definitions.windows.get(&transfer.window);
    let group = comm.and_then(|it| definitions.groups.get(&definitions.comms.get(it)?.0));
    group.is_some_and(|it| it.paradigm == paradigm::MPI)
}

/// The depth of the innermost open MPI function.
pub fn open_call(stack: &Stack, names: &Names) -> Option<usize> {
    let is_mpi = |it: &(NameId, u64)| names.kind(it.0) == Kind::Mpi;
    Some(stack.open.iter().rposition(is_mpi)? + 1)
}

impl<'a> Calls<'a> {
    pub fn new(
        archive: &'a Archive,
        thread: Thread,
        rank: Option<u32>,
        shared: &'a mut Shared,
    ) -> Self {
        Self {
            archive,
            thread,
            rank,
            shared,
            comms: FxHashMap::default(),
            list: Vec::new(),
            batch: 0,
            unfinished: None,
            requests: FxHashMap::default(),
            unknown: FxHashMap::default(),
            files: FxHashMap::default(),
            has_gap: false,
        }
    }

    /// Follows each exit, after which so many regions are open.
    #[inline(always)]
    pub fn left(&mut self, depth: usize, now: u64) {
        if self.unfinished.is_some_and(|it| depth < it.1) {
            self.end_call(now);
        }
    }

    pub fn end_call(&mut self, now: u64) {
        if let Some((from, _)) = self.unfinished.take() {
            (self.list[from..].iter_mut()).for_each(|it| it.end_ticks = now);
        }
    }

    #[inline(always)]
    pub fn is_due(&self) -> bool {
        let is_settled = || self.unfinished.is_none() && self.unknown.is_empty();
        self.list.len() >= BATCH && (is_settled() || self.list.len() >= MAX_HELD)
    }

    /// The exchanges so far. Their paths are the stack's.
    pub fn take(&mut self, now: u64) -> Vec<Exchange> {
        self.end_call(now);
        self.unknown.clear();
        self.batch += 1;
        // Collectives are numbered as they start, and are known only now.
        for exchange in &mut self.list {
            if let Act::Collective { collective, .. } = &mut exchange.act {
                collective.sequence =
                    (self.shared.collectives).next(exchange.communicator, exchange.start_ticks);
            }
        }
        std::mem::take(&mut self.list)
    }

    pub fn add(&mut self, moved: Move, now: u64, stack: &mut Stack, names: &mut Names) {
        let depth = open_call(stack, names);
        let (path, start_ticks) = match depth {
            Some(depth) => (stack.path(depth), stack.open[depth - 1].1),
            None => {
                let Some(call) = implied_call(self.archive, moved) else {
                    return;
                };
                let outer = stack.path(stack.open.len());
                (stack.paths().child(outer, names.id(Kind::Mpi, call)), now)
            }
        };
        if self.unfinished.map(|it| it.1) != depth {
            self.end_call(now);
            self.unfinished = depth.map(|depth| (self.list.len(), depth));
        }
        let mut exchange = Exchange {
            process: self.thread.process,
            tid: self.thread.tid,
            path,
            start_ticks,
            end_ticks: now,
            communicator: 0,
            act: Act::Lost,
        };
        if std::mem::take(&mut self.has_gap) {
            self.list.push(exchange);
        }
        if let Some(found) = self.act(moved, start_ticks) {
            (exchange.communicator, exchange.act) = found;
            self.list.push(exchange);
        }
    }

    fn comm(&mut self, id: u32) -> Comm<'a> {
        let new = || Comm::new(self.archive, id, self.rank);
        *self.comms.entry(id).or_insert_with(new)
    }

    fn message(&mut self, envelope: Envelope) -> (u64, Message) {
        let comm = self.comm(envelope.comm);
        let message = Message {
            peer: comm.world_rank(envelope.peer),
            tag: envelope.tag,
            bytes: envelope.bytes,
        };
        (comm.key, message)
    }

    fn start(&mut self, id: u64, posted_ticks: u64, sent: Option<(u64, Message)>) -> Request {
        if self.requests.len() == MAX_REQUESTS {
            self.requests.clear();
        }
        self.shared.last_request += 1;
        let started = Started {
            request: Request {
                id: self.shared.last_request,
                posted_ticks,
            },
            communicator: sent.map_or(0, |it| it.0),
            sent: sent.map(|it| it.1),
            place: (self.batch, self.list.len()),
        };
        self.requests.entry(id).insert_entry(started).get().request
    }

    /// The communicator and the act.
    fn act(&mut self, moved: Move, ticks: u64) -> Option<(u64, Act)> {
        Some(match moved {
            Move::Send(envelope, id) => {
                let sent @ (communicator, message) = self.message(envelope);
                let request = id.map(|id| self.start(id, ticks, Some(sent)));
                (communicator, Act::Send { message, request })
            }
            Move::ReceivePosted(id) => {
                let (peer, tag, request) = (None, None, self.start(id, ticks, None));
                (0, Act::Post { peer, tag, request })
            }
            Move::Receive(envelope, id) => {
                let (communicator, message) = self.message(envelope);
                let started = id.and_then(|id| self.requests.remove(&id));
                if let Some(started) = started.as_ref().filter(|it| it.place.0 == self.batch) {
                    self.list[started.place.1].communicator = communicator;
                }
                let request = started.map(|it| it.request);
                (communicator, Act::Receive { message, request })
            }
            Move::SendDone(id) => {
                let started = self.requests.remove(&id)?;
                let request = started.request;
                (started.communicator, Act::Done { request })
            }
            Move::Cancelled(id) => {
                let started = self.requests.remove(&id)?;
                let (request, sent) = (started.request, started.sent);
                (started.communicator, Act::Cancelled { request, sent })
            }
            Move::CollectivePosted(id) => {
                self.start(id, ticks, None);
                self.unknown.insert(id, self.list.len());
                (0, Act::Lost)
            }
            Move::Collective(gathering, id) => self.collective(gathering, id),
            Move::Transfer(transfer) if is_of_mpi(self.archive, transfer) => {
                let comm = self.comm(*self.archive.definitions.windows.get(&transfer.window)?);
                let act = Act::OneSided {
                    peer: comm.world_rank(transfer.remote),
                    put_bytes: transfer.put_bytes,
                    got_bytes: transfer.got_bytes,
                };
                (comm.key, act)
            }
            Move::FileBegun { is_write, id } if self.files.len() < MAX_REQUESTS => {
                self.files.insert(id, is_write);
                return None;
            }
            Move::FileDone { bytes, id } if bytes < u64::MAX => {
                let is_write = self.files.remove(&id)?;
                let act = Act::File {
                    read_bytes: if is_write { 0 } else { bytes },
                    written_bytes: if is_write { bytes } else { 0 },
                };
                (0, act)
            }
            _ => return None,
        })
    }

    fn collective(&mut self, gathering: Gathering, id: Option<u64>) -> (u64, Act) {
        let comm = self.comm(gathering.comm);
        let pattern = match comm.is_inter {
            true => Pattern::Loose,
            false => pattern(gathering.operation),
        };
        let collective = Collective {
            pattern,
            sequence: 0,
            members: comm.size,
            root: comm.world_rank(gathering.root).filter(|_| !comm.is_inter),
            sent_bytes: gathering.sent_bytes,
            received_bytes: gathering.received_bytes,
        };
        let request = id.and_then(|id| Some(self.requests.remove(&id)?.request));
        let place = id.and_then(|id| self.unknown.remove(&id));
        let Some((place, request)) = place.zip(request) else {
            let request = None;
            return (
                comm.key,
                Act::Collective {
                    collective,
                    request,
                },
            );
        };
        let start = &mut self.list[place];
        start.communicator = comm.key;
        start.act = Act::Collective {
            collective,
            request: Some(request),
        };
        (comm.key, Act::Done { request })
    }
}
