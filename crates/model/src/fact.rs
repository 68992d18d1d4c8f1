//! Everything in a recording that is not bulk data.

use serde::{Deserialize, Serialize};

use crate::mpi::MpiFact;
use crate::{Anchor, CodeFact, CpuCounter, Domain, Kind, Lacks, NameId, Sensor, Warning};

/// One statement about a node's part of a run. Times are on `CLOCK_BOOTTIME`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "fact", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum Fact {
    /// The machine.
    Node { host: String },
    /// `ergscope run` was on another node, and only that one knows how the program ended.
    Remote,
    /// The launcher's own process on this node, by its id and its start.
    Daemon { id: String },
    /// How many node files the run had when `ergscope run` ended.
    Files { count: usize },
    /// The launcher gives the job of this process so many ranks.
    Ranks { process: u32, size: u32 },
    /// A signal ended the program of one of several `ergscope run` on this node.
    RankKilled { rank: u32, signal: i32 },
    /// A moment on all clocks.
    Anchor(Anchor),
    /// A domain, before any sensor of it.
    Domain(Domain),
    /// A sensor. Readings refer to sensors by their order.
    Sensor(Sensor),
    /// By sensor: the names of PAPI's events that stand for it.
    PapiNames { names: Vec<Vec<String>> },
    /// What a name's id stands for.
    Name {
        id: NameId,
        kind: Kind,
        text: String,
    },
    /// The program starts. Only `from_ns..until_ns` is measured, and with
    /// `paused` nothing is before the first resume.
    Started {
        time_ns: u64,
        from_ns: u64,
        until_ns: Option<u64>,
        paused: bool,
    },
    /// A process, or its new program after `exec`, is measured from now on.
    Process {
        id: u32,
        pid: u32,
        name: String,
        rank: Option<u32>,
        time_ns: u64,
        paused: bool,
    },
    /// A process has recorded something, or paused or resumed.
    Recording { process: u32 },
    /// A process is no part of what is reported, but takes its share of the sensors.
    LeftOut { process: u32 },
    /// A process pauses or resumes.
    Switch {
        process: u32,
        time_ns: u64,
        measuring: bool,
    },
    /// A process is no longer measured.
    ProcessEnded {
        process: u32,
        time_ns: u64,
        ending: Ending,
        resources: Option<Resources>,
    },
    /// The end of `ended` came `count` times while `inner` was open inside it,
    /// or, without `inner`, while it was not open itself.
    Mismatch {
        ended: NameId,
        inner: Option<NameId>,
        count: u64,
    },
    /// `count` visits were closed because their thread ended.
    LeftOpen { name: NameId, count: u64 },
    /// `visits` more of a throttled function were counted and not timed.
    Untimed { name: NameId, visits: u64 },
    /// The CPU counters that were asked for. Those that could be opened come first.
    CpuCounters { list: Vec<CpuCounter> },
    /// More events were lost, by a process or by its thread `tid`.
    Dropped {
        process: u32,
        tid: Option<u32>,
        events: u64,
    },
    /// More time went into recording, and into waiting for the collector.
    Overhead { recording_ns: u64, waiting_ns: u64 },
    /// CPU time since the run began: the whole node's, and the job's part of that.
    CpuTime {
        time_ns: u64,
        node_ns: u64,
        job_ns: u64,
    },
    /// A module, addresses in it, or what they stand for.
    Code(CodeFact),
    /// A step in the life of an MPI process.
    Mpi(MpiFact),
    /// What another tool's file does not hold.
    Lacks(Lacks),
    /// A key's latest value.
    Metadata { key: String, value: String },
    /// Something to tell the reader.
    Warning(Warning),
    /// From here on nothing could be written but the closing facts; `events` were lost.
    Unwritable {
        time_ns: u64,
        cause: String,
        events: u64,
    },
    /// The program has ended and the recording is closed. Without a status, `ergscope run` died.
    Ended {
        time_ns: u64,
        status: Option<Status>,
    },
    /// Written by a later release, and of no use to this one.
    #[serde(other)]
    Unknown,
}

/// Why a process is no longer measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It ran its exit handlers.
    Exited,
    /// It called `exec`.
    Replaced,
    /// It was killed, crashed or called `_exit`.
    Vanished,
    /// It outlived the program.
    Detached,
}

/// What a process used. Its I/O includes that of the children that it waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// The most memory that was resident at once.
    pub peak_bytes: Option<u64>,
    /// By `read` and its like, from files, pipes and terminals.
    pub read_bytes: Option<u64>,
    /// By `write` and its like.
    pub written_bytes: Option<u64>,
    /// What had to be fetched from storage.
    pub storage_read_bytes: Option<u64>,
    /// What it caused to be sent to storage.
    pub storage_written_bytes: Option<u64>,
    /// Whether these were taken as it exited, and not up to a second before its end.
    pub at_exit: bool,
}

/// How the program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It exited with this code.
    Code(i32),
    /// This signal ended it.
    Signal(i32),
}
