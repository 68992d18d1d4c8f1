//! A node's facts, sorted into tables.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ergscope_model::mpi::MpiFact;
use ergscope_model::{
    Clock, CodeMap, CpuCounter, Domain, Ending, Fact, Kind, Lacks, NameId, Resources, Sensor,
    Status, Warning,
};
use rustc_hash::FxHashMap;

/// No node has this many; each costs megabytes.
const MAX_SENSORS: usize = 256;

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    pub rank: Option<u32>,
    /// How many its job has.
    pub ranks: Option<u32>,
    pub alive_ns: Range<u64>,
    pub starts_paused: bool,
    /// Whether it recorded anything, or paused or resumed.
    pub recording: bool,
    /// The times at which it paused or resumed, in turn.
    pub switches: Vec<u64>,
    pub is_replaced: bool,
    pub is_left_out: bool,
    pub ending: Option<Ending>,
    pub resources: Option<Resources>,
}

#[derive(Clone, Debug)]
pub struct Start {
    pub time_ns: u64,
    pub measured_ns: Range<u64>,
    pub paused: bool,
}

#[derive(Debug, Default)]
pub struct NodeFacts {
    pub host: String,
    pub is_remote: bool,
    pub lacks: Lacks,
    pub files_at_close: usize,
    /// By signal.
    pub killed_ranks: BTreeMap<i32, BTreeSet<u32>>,
    pub clock: Clock,
    pub domains: Vec<Domain>,
    pub sensors: Vec<Sensor>,
    /// By sensor; empty in a run of an earlier release.
    pub papi_names: Vec<Vec<String>>,
    names: Vec<Option<(Kind, Box<str>)>>,
    pub code: CodeMap,
    pub mpi: Vec<MpiFact>,
    start: Option<Start>,
    pub processes: FxHashMap<u32, Process>,
    pub mismatches: BTreeMap<(NameId, Option<NameId>), u64>,
    pub left_open: BTreeMap<NameId, u64>,
    pub untimed: BTreeMap<NameId, u64>,
    pub cpu_counters: Vec<CpuCounter>,
    /// By process and thread id.
    pub dropped: BTreeMap<(u32, Option<u32>), u64>,
    /// The fields of each [`Fact::CpuTime`], in its order.
    pub cpu_times: Vec<(u64, u64, u64)>,
    pub overhead_ns: Option<u64>,
    pub metadata: BTreeMap<String, String>,
    pub warnings: BTreeSet<Warning>,
    /// When writing failed, why, and how many events that lost.
    pub unwritable: Option<(u64, String, u64)>,
    pub ended: Option<(u64, Option<Status>)>,
}

pub fn add_to(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}

pub fn add_counts<K: Ord>(totals: &mut BTreeMap<K, u64>, more: BTreeMap<K, u64>) {
    for (key, count) in more {
        add_to(totals.entry(key).or_default(), count);
    }
}

pub fn add_ranks<K: Ord>(sets: &mut BTreeMap<K, BTreeSet<u32>>, more: BTreeMap<K, BTreeSet<u32>>) {
    for (key, ranks) in more {
        sets.entry(key).or_default().extend(ranks);
    }
}

/// A map's own order depends on its history, which a shard's file does not keep.
pub fn in_order<K: Ord, V>(map: FxHashMap<K, V>) -> Vec<(K, V)> {
    let mut entries = Vec::from_iter(map);
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    entries
}

/// `None` only if both are.
pub fn sum_of(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(|a, b| a + b)
}

impl NodeFacts {
    pub fn learn(&mut self, fact: Fact) {
        match fact {
            Fact::Node { host } => self.host = host,
            Fact::Ranks { process, size } => self.update(process, |it| it.ranks = Some(size)),
            Fact::Files { count } => self.files_at_close = count,
            Fact::Daemon { .. } => {}
            Fact::Lacks(lacks) => self.lacks.merge(lacks),
            Fact::Remote => self.is_remote = true,
            Fact::RankKilled { rank, signal } => {
                self.killed_ranks.entry(signal).or_default().insert(rank);
            }
            Fact::Anchor(anchor) => self.clock.push(anchor),
            Fact::Domain(domain) if self.domains.len() < MAX_SENSORS => self.domains.push(domain),
            Fact::PapiNames { names } => self.papi_names = names,
            Fact::Sensor(sensor) if self.sensors.len() < MAX_SENSORS => self.sensors.push(sensor),
            Fact::Name { id, kind, text } if id.0 < NameId::LIMIT => {
                let index = id.0 as usize;
                self.names.resize(self.names.len().max(index + 1), None);
                self.names[index] = Some((kind, text.into()));
            }
            Fact::Started {
                time_ns,
                from_ns,
                until_ns,
                paused,
            } => {
                let measured_ns = from_ns..until_ns.unwrap_or(u64::MAX);
                self.start = Some(Start {
                    time_ns,
                    measured_ns,
                    paused,
                });
            }
            Fact::Process {
                id,
                pid,
                name,
                rank,
                time_ns,
                paused,
            } => {
                let process = Process {
                    pid,
                    name,
                    rank,
                    ranks: None,
                    alive_ns: time_ns..u64::MAX,
                    starts_paused: paused,
                    recording: false,
                    switches: Vec::new(),
                    is_replaced: false,
                    is_left_out: false,
                    ending: None,
                    resources: None,
                };
                self.processes.insert(id, process);
            }
            Fact::Recording { process } => self.update(process, |process| process.recording = true),
            Fact::LeftOut { process } => self.update(process, |it| it.is_left_out = true),
            Fact::Switch {
                process,
                time_ns,
                measuring,
            } => self.update(process, |process| {
                let paused = process.starts_paused == process.switches.len().is_multiple_of(2);
                process
                    .switches
                    .extend((paused == measuring).then_some(time_ns));
            }),
            Fact::ProcessEnded {
                process,
                time_ns,
                ending,
                resources,
            } => self.update(process, |process| {
                process.alive_ns.end = time_ns;
                process.is_replaced = ending == Ending::Replaced;
                process.ending = Some(ending);
                process.resources = resources;
            }),
            Fact::Mismatch {
                ended,
                inner,
                count,
            } => {
                add_to(self.mismatches.entry((ended, inner)).or_default(), count);
            }
            Fact::LeftOpen { name, count } => {
                add_to(self.left_open.entry(name).or_default(), count)
            }
            Fact::Untimed { name, visits } => add_to(self.untimed.entry(name).or_default(), visits),
            Fact::CpuCounters { list } => self.cpu_counters = list,
            Fact::Dropped {
                process,
                tid,
                events,
            } => {
                add_to(self.dropped.entry((process, tid)).or_default(), events);
            }
            Fact::Overhead {
                recording_ns,
                waiting_ns,
            } => {
                add_to(
                    self.overhead_ns.get_or_insert(0),
                    recording_ns.saturating_add(waiting_ns),
                );
            }
            Fact::CpuTime {
                time_ns,
                node_ns,
                job_ns,
            } => self.cpu_times.push((time_ns, node_ns, job_ns)),
            Fact::Code(fact) => self.code.learn(fact),
            Fact::Mpi(fact) => {
                if let MpiFact::Started {
                    process,
                    rank,
                    size,
                } = fact
                {
                    self.update(process, |it| (it.rank, it.ranks) = (Some(rank), Some(size)));
                }
                self.mpi.push(fact);
            }
            Fact::Metadata { key, value } => drop(self.metadata.insert(key, value)),
            Fact::Warning(warning) => drop(self.warnings.insert(warning)),
            Fact::Unwritable {
                time_ns,
                cause,
                events,
            } => self.unwritable = Some((time_ns, cause, events)),
            Fact::Ended { time_ns, status } => self.ended = Some((time_ns, status)),
            Fact::Domain(_) | Fact::Sensor(_) | Fact::Name { .. } | Fact::Unknown => {}
        }
    }

    fn update(&mut self, process: u32, change: impl FnOnce(&mut Process)) {
        self.processes.get_mut(&process).map(change);
    }

    /// `None` if the frame that defined it is damaged.
    pub fn name(&self, id: NameId) -> Option<(Kind, &str)> {
        let (kind, text) = self.names.get(id.0 as usize)?.as_ref()?;
        Some((*kind, text))
    }

    /// Every id that has a name is below this.
    pub fn name_ids(&self) -> u32 {
        self.names.len() as u32
    }

    /// A span of the boot clock in ticks. An open end stays open.
    pub fn ticks_of(&self, span_ns: &Range<u64>) -> Range<u64> {
        let ticks = |ns| match ns {
            0 | u64::MAX => ns,
            _ => self.clock.ticks(ns),
        };
        ticks(span_ns.start)..ticks(span_ns.end)
    }

    pub fn names(&self) -> impl Iterator<Item = (Kind, &str)> {
        self.names.iter().flatten().map(|name| (name.0, &*name.1))
    }

    fn named(&self, kind: Kind) -> impl Iterator<Item = &str> {
        let names = self.names().filter(move |name| name.0 == kind);
        names.map(|name| name.1)
    }

    pub fn has_kind(&self, kind: Kind) -> bool {
        self.named(kind).next().is_some()
    }

    /// The GPUs on which work ran.
    pub fn devices(&self) -> BTreeSet<String> {
        self.named(Kind::Device).map(str::to_owned).collect()
    }

    /// Where the fact is lost, the run starts at its first anchor.
    pub fn start(&self) -> Start {
        self.start.clone().unwrap_or_else(|| {
            let time_ns = self
                .clock
                .anchors()
                .first()
                .map_or(0, |anchor| anchor.boot_ns);
            Start {
                time_ns,
                measured_ns: time_ns..u64::MAX,
                paused: false,
            }
        })
    }

    /// The program's end, or the last time at which the collector was seen alive.
    pub fn end_ns(&self) -> u64 {
        let last_anchor = self
            .clock
            .anchors()
            .last()
            .map_or(0, |anchor| anchor.boot_ns);
        self.ended
            .map_or(last_anchor, |(time_ns, _)| time_ns)
            .max(self.start().time_ns)
    }

    /// The life of each process that is a rank, in the order of ranks and starts.
    pub fn rank_lives(&self) -> Vec<(u32, Range<u64>)> {
        // A launcher's daemon can have a rank from the batch system, but never starts MPI.
        let started = self.mpi.iter().filter_map(|fact| match fact {
            MpiFact::Started { process, .. } => self.processes.get(process),
            _ => None,
        });
        let mut members: Vec<_> = started.collect();
        if members.is_empty() {
            members.extend(self.processes.values());
        }
        let lives = (members.iter()).filter_map(|it| Some((it.rank?, it.alive_ns.clone())));
        let mut lives = Vec::from_iter(lives);
        lives.sort_unstable_by_key(|(rank, life)| (*rank, life.start));
        lives
    }

    pub fn status(&self) -> Option<Status> {
        self.ended?.1
    }

    pub fn is_complete(&self) -> bool {
        let has_exited =
            matches!(self.status(), Some(Status::Code(_))) && self.killed_ranks.is_empty();
        (has_exited || self.is_remote && self.ended.is_some()) && self.unwritable.is_none()
    }
}
