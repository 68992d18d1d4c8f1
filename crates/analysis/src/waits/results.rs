//! What the wait states came to. Call paths are names, the outermost first; an empty one stands
//! for code outside all regions.

use super::Clocks;

/// The time that ranks spent in MPI waiting for other ranks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Waits {
    /// Each kind that occurred, the longest first.
    pub kinds: Vec<Wait>,
    /// The same waiting by the call path that caused it, the longest first.
    pub imbalances: Vec<Imbalance>,
    /// `None` in a narrowed report.
    pub critical_path: Option<CriticalPath>,
    /// Of the whole run.
    pub matching: Matching,
    /// Whether part of the run has no trace, and so adds nothing.
    pub is_partial: bool,
    /// How the nodes' times were compared.
    pub clocks: Clocks,
}

/// What was waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum WaitKind {
    /// A message that had not been sent yet.
    LateSender,
    /// A receive that had not been posted yet.
    LateReceiver,
    /// A rank that had not entered the collective yet.
    Collective,
    /// The same in `MPI_Init` or `MPI_Finalize`.
    InitFinalize,
}

/// An amount of waiting.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// Summed over the threads that waited.
    pub seconds: f64,
    /// The waiting ranks' share of what their nodes drew meanwhile.
    pub joules: Option<f64>,
}

/// All the waiting of one kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    /// Which.
    pub kind: WaitKind,
    /// How much.
    pub cost: Cost,
    /// Where, the longest first.
    pub places: Vec<WaitPlace>,
}

/// The waiting of one kind in one call path.
#[derive(Clone, Debug, PartialEq)]
pub struct WaitPlace {
    /// It ends in the MPI function.
    pub path: Vec<String>,
    /// The calls that waited.
    pub calls: u64,
    /// How much.
    pub cost: Cost,
    /// The greatest causes, that one first.
    pub causes: Vec<WaitCause>,
}

/// Work that made others wait.
#[derive(Clone, Debug, PartialEq)]
pub struct WaitCause {
    /// Whose.
    pub rank: u32,
    /// Where it took longer than on the ranks that waited.
    pub path: Vec<String>,
    /// The waiting that it caused, directly or through others.
    pub cost: Cost,
}

/// A call path that took longer on some ranks than on others.
#[derive(Clone, Debug, PartialEq)]
pub struct Imbalance {
    /// Which.
    pub path: Vec<String>,
    /// The waiting that it caused.
    pub cost: Cost,
    /// The ranks that caused the most of that, that one first.
    pub ranks: Vec<(u32, Cost)>,
}

/// The chain of work without waiting that sets the run's length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CriticalPath {
    /// Its length.
    pub seconds: f64,
    /// The longest first.
    pub steps: Vec<CriticalStep>,
}

/// One call path's exclusive time on the critical path.
#[derive(Clone, Debug, PartialEq)]
pub struct CriticalStep {
    /// Which.
    pub path: Vec<String>,
    /// How much.
    pub seconds: f64,
    /// What an average rank spent in it, without waiting.
    pub rank_avg_s: f64,
    /// The rank that has the most of `seconds`, and how much.
    pub most_on: Option<(u32, f64)>,
}

/// How much of the traced communication found its counterpart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Matching {
    /// Those with both ends.
    pub messages: u64,
    /// Sends without a receive.
    pub unmatched_sends: u64,
    /// Receives without a send.
    pub unmatched_receives: u64,
    /// Calls of collectives in which a member that they depend on is missing.
    pub incomplete_collectives: u64,
}
