//! A node's trace as viewers want it: named, nested and in order, on the whole run's clock.
//!
//! Times are nanoseconds since 1970, or on the input's own clock where it has no dates.

use std::io;
use std::ops::Range;

use crate::mpi::Act;
use crate::summary::Summary;
use crate::{Domain, Kind, NameId, Quantity, Sensor, Shape};

/// One node. Its lanes are read from a temporary file, in any order and any number of times.
pub struct Timeline {
    /// Its place among all the nodes of the run.
    pub index: usize,
    /// Its name; never empty. Two nodes may share one.
    pub host: String,
    /// The selected time, widened to hold every step.
    pub span_ns: Range<u64>,
    /// By [`NameId`].
    pub names: Vec<Name>,
    /// Those that have a rank or a lane, by rank.
    pub processes: Vec<Process>,
    /// By process; threads come first.
    pub lanes: Vec<Lane>,
    /// The hardware whose energy is known.
    pub domains: Vec<Power>,
    /// Whether a choice of ranks or of a region may have left out work that drew on those.
    pub is_narrowed: bool,
    /// Clocks, temperatures and the like.
    pub gauges: Vec<Gauge>,
    /// The sensors' own readings, where they were asked for.
    pub series: Vec<Series>,
    /// The totals of this node alone, for a writer that asks for them.
    pub summary: Option<Summary>,
    /// What happened on the lanes.
    pub steps: Box<dyn Steps>,
}

impl Timeline {
    /// What any id in this timeline stands for.
    pub fn name(&self, id: NameId) -> &Name {
        &self.names[id.0 as usize]
    }

    /// The size of a copy, if that is known.
    pub fn copied_bytes(&self, work: &Work) -> Option<u64> {
        (self.name(work.name).kind == Kind::Copy && work.bytes > 0).then_some(work.bytes)
    }
}

/// Reads a [`Timeline`]'s lanes.
pub trait Steps {
    /// A lane's steps. Times never fall, and every region that opens also closes.
    fn of(&self, lane: usize) -> Box<dyn Iterator<Item = (u64, Step)> + '_>;

    /// Fails if any lane could not be read back whole.
    fn check(&mut self) -> io::Result<()>;
}

/// A region, kernel, mark, metric or device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    /// What it stands for.
    pub kind: Kind,
    /// As a report gives it.
    pub text: String,
    /// A kernel's mangled name, if that differs.
    pub symbol: Option<String>,
}

/// A measured process.
#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    /// Its Linux id, which another may have too.
    pub pid: u32,
    /// Its program; may be empty.
    pub name: String,
    /// Its rank in the job.
    pub rank: Option<u32>,
}

/// Steps that follow each other or nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane {
    /// Its place in [`Timeline::processes`].
    pub process: usize,
    /// Where they ran.
    pub place: Place,
}

/// What a [`Lane`] is. Work that overlaps earlier work of its stream goes to the next `level`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum Place {
    /// A thread, by its Linux id, which another lane may have too. It has no [`Step::Work`].
    Thread { tid: u32 },
    /// A stream of a GPU. It has only [`Step::Work`].
    Stream {
        device: NameId,
        stream: u64,
        level: u32,
    },
    /// A process's [`Kind::Range`]s, as [`Step::Work`].
    Ranges { level: u32 },
}

/// Something that happened on a [`Lane`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant's line describes its fields")]
pub enum Step {
    /// A region opens. `visits` is 0 where it was entered unseen, and may be many for a throttled
    /// function. A call of a GPU runtime says what it launched.
    Enter {
        name: NameId,
        visits: u64,
        launches: Option<Launches>,
    },
    /// The innermost region closes.
    Leave(NameId),
    /// GPU work is launched by a call that was not recorded.
    Launch(Launches),
    /// A mark is passed.
    Mark(NameId),
    /// A value is reported.
    Metric(NameId, f64),
    /// Follows the `Enter` of the MPI call that did this.
    ExchangeBegins(Exchange),
    /// The same again, just before that call's `Leave`.
    ExchangeEnds(Exchange),
    /// A kernel, copy or range starts.
    Work(Work),
}

/// The work that one call asked for: `count` pieces, whose ids rise from `first`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launches {
    /// Never 0, and no other call on the node has it.
    pub first: u64,
    /// At least 1.
    pub count: u64,
}

/// One thing that an MPI call did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exchange {
    /// The function.
    pub call: NameId,
    /// The same number on all its members.
    pub communicator: u64,
    /// Peers are ranks of `MPI_COMM_WORLD`. A request's `posted_ticks` means nothing here.
    pub act: Act,
}

/// A kernel, copy or range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    /// What it is.
    pub name: NameId,
    /// No later than the start of the lane's next.
    pub end_ns: u64,
    /// Bytes moved or set; 0 if unknown.
    pub bytes: u64,
    /// How a kernel was launched.
    pub shape: Option<Shape>,
    /// The call that asked for it.
    pub launch: Option<Launch>,
}

/// The call behind some [`Work`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The call's [`Launches::first`].
    pub call: u64,
    /// This work's own id among those.
    pub id: u64,
    /// When the call began.
    pub time_ns: u64,
    /// The innermost region around it.
    pub region: Option<NameId>,
}

/// A domain's energy over time.
#[derive(Clone, Debug, PartialEq)]
pub struct Power {
    /// The hardware. Its `devices` are texts of [`Kind::Device`] names.
    pub domain: Domain,
    /// Whether the run's total adds it.
    pub counted: bool,
    /// In order and not empty, with gaps where the energy is unknown.
    pub intervals: Vec<Interval>,
}

/// From one change of a sensor to the next, or to a later one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// Where it starts.
    pub from_ns: u64,
    /// Where it ends; after `from_ns`.
    pub to_ns: u64,
    /// What was used in it.
    pub joules: f64,
}

impl Interval {
    /// Its mean power.
    pub fn watts(&self) -> f64 {
        self.joules * 1e9 / (self.to_ns - self.from_ns) as f64
    }
}

/// A condition of a domain over time.
#[derive(Clone, Debug, PartialEq)]
pub struct Gauge {
    /// The domain's name.
    pub domain: String,
    /// What it shows.
    pub quantity: Quantity,
    /// In order; each holds until the next.
    pub values: Vec<(u64, f64)>,
}

/// A sensor's readings, under a name and in a unit that the user chose.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// That name.
    pub name: String,
    /// That unit.
    pub unit: String,
    /// What one of the sensor's counts is in it.
    pub per_count: f64,
    /// What was read.
    pub sensor: Sensor,
    /// In order. An energy counter's count from its first reading, across wraps and resets.
    pub values: Vec<(u64, f64)>,
}
