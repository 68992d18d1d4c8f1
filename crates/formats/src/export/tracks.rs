//! The names and numbers of the tracks that Perfetto and Chrome's viewer show.

use std::collections::BTreeMap;

use ergscope_model::summary::Summary;
use ergscope_model::timeline::{Gauge, Place, Power, Process, Timeline};
use ergscope_model::{Kind, Quantity};
use rustc_hash::FxHashSet;

/// Above any id that Linux gives.
const FIRST_MADE_UP: u32 = 1 << 22;

const REPEAT_NS: u64 = 1_000_000_000;

/// The viewers know one machine. So an id is kept unless it is taken, as by another node.
#[derive(Default)]
pub struct Ids {
    taken: FxHashSet<u32>,
    made_up: u32,
}

/// Those of one node.
pub struct NodeIds {
    /// By process, and one for the sensors of a node that has none.
    pub pids: Vec<u32>,
    /// By lane.
    pub tids: Vec<u32>,
}

impl Ids {
    fn claim(&mut self, wanted: u32) -> u32 {
        if (1..FIRST_MADE_UP).contains(&wanted) && self.taken.insert(wanted) {
            return wanted;
        }
        self.made_up += 1;
        FIRST_MADE_UP + self.made_up
    }

    pub fn of(&mut self, node: &Timeline) -> NodeIds {
        let mut pids = Vec::from_iter(node.processes.iter().map(|it| self.claim(it.pid)));
        if pids.is_empty() {
            pids.push(self.claim(0));
        }
        let mut has_main_thread = vec![false; pids.len()];
        let tids = node.lanes.iter().map(|lane| match lane.place {
            Place::Thread { tid }
                if tid == node.processes[lane.process].pid && !has_main_thread[lane.process] =>
            {
                has_main_thread[lane.process] = true;
                pids[lane.process]
            }
            Place::Thread { tid } => self.claim(tid),
            _ => self.claim(0),
        });
        NodeIds {
            tids: tids.collect(),
            pids,
        }
    }
}

/// The run's, with its command unless the program has used that key.
pub fn metadata(summary: &Summary) -> BTreeMap<String, String> {
    let command = ("command".to_owned(), summary.command.join(" "));
    [command]
        .into_iter()
        .chain(summary.metadata.clone())
        .collect()
}

pub fn process_name(process: &Process) -> String {
    match (process.rank, &*process.name) {
        (Some(rank), "") => format!("rank {rank}"),
        (Some(rank), name) => format!("rank {rank}: {name}"),
        (None, "") => "process".to_owned(),
        (None, name) => name.to_owned(),
    }
}

pub fn lane_name(node: &Timeline, place: Place) -> String {
    let (name, level) = match place {
        Place::Thread { tid } => (format!("thread {tid}"), 0),
        Place::Ranges { level } => ("ranges".to_owned(), level),
        Place::Stream {
            device,
            stream,
            level,
        } => (format!("{} stream {stream}", node.name(device).text), level),
    };
    match level {
        0 => name,
        _ => format!("{name} ({})", level + 1),
    }
}

/// PyTorch's where it has one, so that tools for its traces work.
pub fn category(kind: Kind, name: &str) -> &'static str {
    match kind {
        Kind::GpuApi => "cuda_runtime",
        Kind::Kernel => "kernel",
        Kind::Copy if name == "memset" => "gpu_memset",
        Kind::Copy => "gpu_memcpy",
        Kind::User => "user_annotation",
        other => kind_name(other),
    }
}

/// As a report's JSON has it.
pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::User | Kind::Device | Kind::Label => "user",
        Kind::GpuApi => "gpu_api",
        Kind::Kernel => "kernel",
        Kind::Copy => "copy",
        Kind::Mark => "mark",
        Kind::Metric => "metric",
        Kind::Repeat | Kind::Upkeep | Kind::Added => "added",
        Kind::Range => "range",
        Kind::Function => "function",
        Kind::OpenMp => "openmp",
        Kind::CallSite => "call_site",
        Kind::Mpi => "mpi",
    }
}

pub fn quantity_name(quantity: Quantity) -> &'static str {
    match quantity {
        Quantity::BusyPercent => "busy",
        Quantity::ClockMhz => "clock",
        Quantity::MemoryClockMhz => "memory clock",
        Quantity::TemperatureC => "temperature",
        Quantity::CappedPercent => "capped",
        Quantity::OverheatedPercent => "overheated",
    }
}

pub fn gauge_name(gauge: &Gauge) -> String {
    let (what, unit) = (quantity_name(gauge.quantity), gauge.quantity.unit());
    format!("{} {what} ({unit})", gauge.domain)
}

/// Values that each hold until the next. The last is repeated where the readings end, and one that
/// lasts is repeated meanwhile, or a reader would take it for a gap.
pub fn watts(power: &Power) -> impl Iterator<Item = (u64, f64)> {
    let end = power.intervals.last().map(|it| (it.to_ns, it.watts()));
    let starts = power.intervals.iter().flat_map(|it| {
        let next = |ns: &u64| ns.checked_add(REPEAT_NS.max((ns - it.from_ns) / 100));
        let times = std::iter::successors(Some(it.from_ns), next);
        (times.take_while(|&ns| ns < it.to_ns)).map(|ns| (ns, it.watts()))
    });
    starts.chain(end)
}

/// A counter track cannot show that a value is unknown.
pub fn note_gaps(node: &Timeline, left_out: &mut Vec<String>) {
    const NOTE: &str = "the gaps in a sensor's readings, over which its last power holds";
    let mut pairs = node.domains.iter().flat_map(|it| it.intervals.windows(2));
    if pairs.any(|it| it[0].to_ns < it[1].from_ns) && !left_out.iter().any(|it| it == NOTE) {
        left_out.push(NOTE.to_owned());
    }
}
