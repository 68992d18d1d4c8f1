//! What an analysis found. `None` always means "not measured".

use std::collections::BTreeMap;

use ergscope_model::{Kind, Lacks, Quantity, Scope, Setup, Warning};
use serde::{Deserialize, Serialize};

use crate::{Gpu, KernelCounter, ProcessUse};

/// Everything that a report can show about a run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analysis {
    /// What ran.
    pub run: Run,
    /// One row a name, its call paths merged; the largest inclusive time first.
    pub regions: Vec<Row>,
    /// One row a call path, each before its children; siblings by falling inclusive time.
    pub tree: Vec<TreeRow>,
    /// Each rank's part of `tree`, if [`Selection::by_rank`](crate::Selection::by_rank) asks for it.
    pub by_rank: Vec<ergscope_model::summary::RankTotals>,
    /// The metrics that add up by call path, likewise.
    pub path_metrics: Vec<ergscope_model::summary::PathMetric>,
    /// Sampled call stacks, unless none were asked for.
    pub sampled: Option<crate::Sampled>,
    /// What the sensors saw.
    pub energy: Energy,
    /// GPU work, if any was traced. Kernels are the [`Kind::Kernel`] rows of `regions`.
    pub gpu: Option<Gpu>,
    /// What MPI moved, if it was called.
    pub mpi: Option<crate::Mpi>,
    /// Who waited in MPI for whom, if its calls were traced.
    pub waits: Option<crate::Waits>,
    /// The GPUs' hardware counters.
    pub kernel_counters: Vec<KernelCounter>,
    /// The processes with the greatest peak memory, that one first.
    pub processes: Vec<ProcessUse>,
    /// The lines on which samples fell, if any were taken.
    pub source: Option<crate::HotSpots>,
    /// The CPU counters of each region on a thread.
    pub cpu_counts: Vec<crate::RegionCounts>,
    /// By throttled function: its visits in the whole run that were not timed one by one.
    pub untimed_visits: BTreeMap<String, u64>,
    /// How often each mark was passed.
    pub marks: BTreeMap<String, u64>,
    /// The values that the program reported.
    pub metrics: BTreeMap<String, Metric>,
    /// The largest measured losses, the largest share first and the power cap last.
    pub findings: Vec<crate::Finding>,
    /// How far the rest can be trusted.
    pub trust: Trust,
}

/// The program, and how it ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// From the program's start to its end, or to the last thing recorded.
    pub wall_s: f64,
    /// The part of `wall_s` that was neither paused nor left out by a window.
    pub measured_s: f64,
    /// False if it was killed, crashed, was cut short or is still running.
    pub complete: bool,
    /// The program's exit code.
    pub exit_code: Option<i32>,
    /// The signal that ended the program.
    pub signal: Option<i32>,
    /// Ranks seen, or 1 without a launcher.
    pub ranks: u64,
    /// The ranks that the selection leaves out.
    #[serde(skip)]
    pub unselected_ranks: u64,
    /// Processes seen.
    pub processes: u64,
    /// Threads that recorded something.
    pub threads: Option<u64>,
    /// Enters, exits, marks, metrics, kernels and copies recorded.
    pub events: u64,
    /// Ours (`ergscope.version`, `ergscope.mode`, `host`, …) and the program's.
    pub metadata: BTreeMap<String, String>,
    /// CPU time of the run's nodes while it was measured.
    pub cpu: Option<CpuUse>,
    /// What `--separate` cost. It is in no other figure but `wall_s`.
    pub added: Option<Added>,
    /// What the input does not hold. Its `count` tells visits and calls that are unknown.
    pub lacks: Lacks,
}

impl Run {
    /// `wall_s`, unless the input has no timeline.
    pub fn wall(&self) -> Option<f64> {
        self.timed(self.wall_s)
    }

    /// A figure that only an input with a timeline has: `measured_s`, `events`.
    pub fn timed<T>(&self, figure: T) -> Option<T> {
        (!self.lacks.timeline).then_some(figure)
    }
}

/// Who used the CPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CpuUse {
    /// The program, its children and ergscope.
    pub job_s: f64,
    /// Every other program.
    pub others_s: f64,
}

/// Work that ergscope added to tell kernels apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Added {
    /// How long the program was held.
    pub seconds: f64,
    /// What the counted domains drew meanwhile.
    pub joules: Option<f64>,
    /// Extra launches.
    pub repeats: u64,
    /// Pauses between launches.
    pub pauses: u64,
}

/// Totals of a name or a call path, summed over threads.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// As recorded: a kernel's is still mangled.
    pub name: String,
    /// What the name stands for.
    pub kind: Kind,
    /// Entries.
    pub visits: u64,
    /// Threads that were in it; `None` for GPU work.
    pub threads: Option<u64>,
    /// With the regions inside it, but not the GPU time of what it launched.
    pub inclusive_s: f64,
    /// Without the regions inside it.
    pub exclusive_s: f64,
    /// With the regions inside it and the GPU work that it launched.
    pub energy: Option<Joules>,
    /// Its own share alone.
    pub exclusive_energy: Option<Joules>,
}

/// A call path's totals.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeRow {
    /// 0 for a thread's outermost regions.
    pub depth: usize,
    /// The totals of this path alone.
    pub row: Row,
    /// The least inclusive time of any rank.
    pub rank_min_s: Option<f64>,
    /// The mean inclusive time of a rank.
    pub rank_avg_s: f64,
    /// The greatest inclusive time of any rank.
    pub rank_max_s: Option<f64>,
    /// The rank that took `rank_max_s`, in a run of several.
    pub slowest_rank: Option<u32>,
    /// Lower for a path that the recording holds earlier; a thread's are in the order of entry.
    pub first_seen: u32,
}

/// An amount of energy, and how it was found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Joules {
    /// The best figure.
    pub value: f64,
    /// Where the truth lies, at 95% or better.
    pub interval: Option<(f64, f64)>,
    /// The part of `value` beyond the hardware's idle draw, where that is known.
    pub above_idle: Option<f64>,
    /// How it was found.
    pub method: Method,
}

/// How an activity's joules were found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// It lasted many sensor periods and had its domain to itself.
    Integrated,
    /// Its watts come from a fit over the whole run.
    Fitted,
    /// It lasted many sensor periods, and shares the draw equally with what ran beside it.
    Shared,
    /// It is shorter than the sensor resolves: a share by time, which can be far off.
    Estimated,
    /// A profile that was read states them.
    Imported,
}

impl Method {
    /// Whether the joules are only a share by time.
    pub fn is_share(self) -> bool {
        matches!(self, Self::Shared | Self::Estimated)
    }
}

/// The sensors' totals.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Energy {
    /// The counted domains, each joule once.
    pub total_j: Option<f64>,
    /// `total_j` less every exclusive energy: idle draw, unmarked code, other programs.
    pub unattributed_j: Option<f64>,
    /// Every domain found, each before those inside it.
    pub domains: Vec<DomainEnergy>,
    /// Activities that cannot be told apart, the largest energy first.
    pub inseparable: Vec<Group>,
}

impl Energy {
    /// The domains that `total_j` adds.
    pub fn counted(&self) -> impl Iterator<Item = &DomainEnergy> {
        self.domains.iter().filter(|domain| domain.counted)
    }
}

/// Activities that always ran in the same proportion.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// Their names as in [`Row::name`], the longest first.
    pub names: Vec<String>,
    /// Their exclusive energies together, which is known far better than any one's.
    pub energy: Joules,
}

/// One domain's total.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DomainEnergy {
    /// `package-0`, or `HOST/package-0` in a run of several nodes.
    pub name: String,
    /// What it covers.
    pub scope: Scope,
    /// The hardware in words.
    pub description: String,
    /// The domain that it lies inside.
    pub parent: Option<String>,
    /// Its energy over `known_s`.
    pub joules: Option<f64>,
    /// The measured time for which its energy is known.
    pub known_s: f64,
    /// Whether `total_j` adds it.
    pub counted: bool,
    /// The usual time between two changes of its sensor.
    pub period_s: Option<f64>,
    /// The file or call that gave `joules`.
    pub source: Option<String>,
    /// Whether `joules` is an integral of power readings, for want of an energy counter.
    pub from_power: bool,
    /// How it was set up.
    pub setup: Setup,
    /// What its power did.
    pub behaviour: Behaviour,
    /// What its gauges showed.
    pub conditions: Conditions,
}

/// A domain's power over the run, and what the fit found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Behaviour {
    /// Mean watts over at most 240 equal spans of the selected time.
    pub power_w: Vec<Option<f64>>,
    /// Its draw while nothing ran.
    pub idle_w: Option<f64>,
    /// The delay before a change of power starts to show in its sensor.
    pub lag_s: Option<f64>,
    /// The time constant with which the sensor then settles.
    pub smoothing_s: Option<f64>,
}

/// The conditions under which a domain used its energy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    /// The measured time of its node, in a run of several.
    pub measured_s: Option<f64>,
    /// Time at the power cap.
    pub capped_s: Option<f64>,
    /// Time slowed down by heat.
    pub overheated_s: Option<f64>,
    /// Each gauge over the selected time.
    pub gauges: BTreeMap<Quantity, Gauge>,
}

/// A gauge's values.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    /// The least.
    pub min: f64,
    /// The mean over time.
    pub mean: f64,
    /// The greatest.
    pub max: f64,
}

/// The finite values reported under one name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    /// How many; at least 1.
    pub count: u64,
    /// Their sum.
    pub sum: f64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
}

/// What the measurement cost and lost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trust {
    /// Events and GPU records known to be lost.
    pub dropped_events: u64,
    /// Summed over threads: events times their measured cost, plus waits for the
    /// collector. The GPU vendor's tracer costs more, and is not in it.
    pub overhead_s: Option<f64>,
    /// The gravest first.
    pub warnings: Vec<Warning>,
}
