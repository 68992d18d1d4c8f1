//! What an MPI call did, as a record that follows the call's exit.

use crate::detail::{halves, pair};

/// The most words in a payload.
pub const MPI_WORDS: usize = 7;

/// Stands for a wildcard, for no root, and for a rank outside `MPI_COMM_WORLD`.
pub const NONE: u32 = u32::MAX;

/// What a [`Record`] says, and so which of its fields count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// A message leaves: `peer`, `tag`, `bytes`, perhaps `request`.
    #[default]
    Send,
    /// A receive is posted: `peer`, `tag`, `request`.
    Post,
    /// A message has arrived: `peer`, `tag`, `bytes`, perhaps `request` with its posting's ticks in `other`.
    Receive,
    /// A message was seen: `peer`, `tag`, `bytes`.
    Probe,
    /// `request`, posted at the ticks in `other`, is over.
    Done,
    /// Likewise, a receive that was cancelled.
    Cancelled,
    /// Likewise, a send that was cancelled: `peer`, `tag`, `bytes`.
    CancelledSend,
    /// `bytes` are put into the window of `peer`, and `other` are got from it.
    OneSided,
    /// `bytes` were written to a file, and `other` were read.
    File,
    /// MPI has started: the process is rank `peer` of `members`.
    Started,
    /// It calls `MPI_Finalize`.
    Finalized,
    /// It calls `MPI_Abort` with the code in `tag`.
    Aborted,
    /// The `tag`-th collective of `members` ranks, with the root `peer`, and perhaps `request`.
    /// This rank gives `bytes` and takes `other`. The kinds after it are collectives too.
    Barrier,
    /// Every rank needs every other.
    AllToAll,
    /// Every rank needs the root.
    OneToAll,
    /// The root needs every rank.
    AllToOne,
    /// No order is promised.
    Loose,
}

/// One thing that a call did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each kind describes the fields")]
pub struct Record {
    pub kind: Kind,
    /// The id of the call's name.
    pub call: u32,
    /// When the call began. It ended at the record's own time.
    pub start_ticks: u64,
    pub communicator: u64,
    pub peer: u32,
    pub tag: u32,
    pub members: u32,
    pub bytes: u64,
    pub other: u64,
    /// 0 for none.
    pub request: u64,
}

/// How many words follow an [`Op::Mpi`](crate::record::Op::Mpi) with this argument.
#[inline(always)]
pub fn payload_words(argument: u32) -> usize {
    argument as usize % (MPI_WORDS + 1)
}

impl Record {
    /// The argument and the payload. A blocking send or receive needs only five of its words, and
    /// so fills one cache line with its enter and exit.
    #[inline(always)]
    pub fn to_words(self) -> (u32, [u64; MPI_WORDS]) {
        let words = [
            self.start_ticks,
            self.communicator,
            pair(self.call, self.members),
            pair(self.peer, self.tag),
            self.bytes,
            self.other,
            self.request,
        ];
        let len = if self.other | self.request == 0 { 5 } else { 7 };
        ((self.kind as u32) << 3 | len, words)
    }

    /// The inverse of [`Record::to_words`], with zeros for the words that were left out. `None` if
    /// the program wrote over its block.
    pub fn from_words(argument: u32, words: [u64; MPI_WORDS]) -> Option<Self> {
        use Kind::*;
        const KINDS: [Kind; 17] = [
            Send,
            Post,
            Receive,
            Probe,
            Done,
            Cancelled,
            CancelledSend,
            OneSided,
            File,
            Started,
            Finalized,
            Aborted,
            Barrier,
            AllToAll,
            OneToAll,
            AllToOne,
            Loose,
        ];
        let [start_ticks, communicator, who, end, bytes, other, request] = words;
        let ([call, members], [peer, tag]) = (halves(who), halves(end));
        Some(Self {
            kind: *KINDS.get(argument as usize >> 3)?,
            call,
            start_ticks,
            communicator,
            peer,
            tag,
            members,
            bytes,
            other,
            request,
        })
    }
}
