//! What threads do, as a stream.

use crate::NameId;

/// The most regions that can be open on one thread.
pub const MAX_DEPTH: usize = 4096;

/// One writer of events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Thread {
    /// The id of its [`Fact::Process`](crate::Fact::Process).
    pub process: u32,
    /// Its number in the process, which unlike `tid` is never reused.
    pub lane: u32,
    /// The Linux id of the thread.
    pub tid: u32,
    /// True for signal handlers that ran while the thread `tid` was inside the recorder.
    pub nested: bool,
}

/// Something that a thread did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// A region opens.
    Enter(NameId),
    /// The innermost region closes.
    Exit,
    /// A region turns out to be open; its entry was lost, and is not a visit.
    Reopen(NameId),
    /// A throttled function opens, for this many visits that were not timed one by one.
    Untimed(NameId, u64),
    /// A mark is passed.
    Mark(NameId),
    /// A value is reported.
    Metric(NameId, f64),
}

/// A stretch of one thread's measured time. It needs no other to be understood.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stint {
    /// Whose it is.
    pub thread: Thread,
    /// Where it starts.
    pub start_ticks: u64,
    /// Where it ends.
    pub end_ticks: u64,
    /// The regions open at its start, the outermost first.
    pub open: Vec<NameId>,
    /// Whether the thread ends with it.
    pub last: bool,
}

/// Takes stints, each as a `begin`, its events and an `end`.
///
/// Times never fall, every exit has an open region, and depth stays within [`MAX_DEPTH`].
pub trait EventSink {
    /// Starts a stint with these regions open.
    fn begin(&mut self, thread: Thread, ticks: u64, open: &[NameId]);
    /// Adds to the stint.
    fn event(&mut self, ticks: u64, event: Event);
    /// Ends the stint, and with `last` its thread.
    fn end(&mut self, ticks: u64, last: bool);
}
