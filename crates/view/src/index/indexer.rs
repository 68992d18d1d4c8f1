//! Reads node after node, and then puts all their lanes in order.

use std::io;
use std::ops::Range;

use ergscope_analysis::{Exporter, Followed, NodeClock, Selection, Shortfall};
use ergscope_model::timeline::{Place, Process, Timeline};
use ergscope_model::{Kind, Source};
use rustc_hash::FxHashMap;

use super::arrows::{Messages, Quiver};
use super::node::{MAX_DEPTH, Names, Node};
use super::pyramid::Pyramid;
use super::rows::Visits;
use super::{CurveLabel, Index, Lane, Name, power};

/// The page holds them all.
const MAX_LANES: usize = 100_000;

struct Built {
    lane: Lane,
    /// Its number as an arrow's end.
    end: usize,
    tid: Option<u32>,
    rows: Vec<Pyramid<Visits>>,
    quivers: Vec<Quiver>,
}

/// Makes an [`Index`].
pub struct Indexer<'a> {
    exporter: Exporter<'a>,
    index: Index,
    names: Names,
    lanes: Vec<Built>,
    ends: usize,
    /// Of the nodes that have a clock: the first start, and all their time.
    times: Option<(u64, Range<u64>)>,
    is_too_deep: bool,
    lanes_left_out: usize,
    /// Those of all nodes, joined where they overlap.
    measured_ns: Vec<Range<u64>>,
    failure: Option<io::Error>,
}

impl<'a> Indexer<'a> {
    /// For a run of so many nodes. One that is not among the `aligned` keeps its wall clock.
    pub fn new(selection: &'a Selection, nodes: usize, aligned: &'a [NodeClock]) -> Self {
        Self {
            exporter: Exporter::new(selection, nodes, aligned),
            index: Index::default(),
            names: Names::default(),
            lanes: Vec::new(),
            ends: 0,
            times: None,
            is_too_deep: false,
            lanes_left_out: 0,
            measured_ns: Vec::new(),
            failure: None,
        }
    }

    /// Whether the nodes so far have a trace of MPI, whose messages may move their clocks.
    pub fn has_mpi(&self) -> bool {
        self.exporter.shortfall.has_events && self.names.keys().any(|it| it.0 == Kind::Mpi)
    }

    /// Reads the next node.
    pub fn add<S: Source>(&mut self, source: &mut S) -> Result<(), S::Error> {
        let mut node = Node::new(&mut self.index.disk, &mut self.names, self.ends);
        let Followed {
            mut timeline,
            numbers,
            start_ns,
            measured_ns,
        } = self.exporter.follow(source, &mut node)?;
        for (lane, number) in timeline.lanes.iter().zip(numbers) {
            let Some((kind, label, tid)) = describe(&timeline, lane.place) else {
                continue;
            };
            let (rows, quivers) = node.take(number, tid.is_some());
            // Such as a thread that only reports a metric, of which Score-P has one for each.
            if quivers.is_empty() && rows.iter().all(|row| row.count() == 0) {
                continue;
            }
            if self.lanes.len() == MAX_LANES {
                self.lanes_left_out += 1;
                continue;
            }
            let process = &timeline.processes[lane.process];
            self.lanes.push(Built {
                lane: Lane {
                    kind,
                    process: process_name(process),
                    label,
                    host: timeline.host.clone(),
                    rank: process.rank,
                    first_row: 0,
                    rows: rows.len(),
                },
                end: node.end(number, tid.is_some()),
                tid,
                rows,
                quivers,
            });
        }
        self.ends = node.ends();
        self.is_too_deep |= node.is_too_deep;
        for domain in &timeline.domains {
            let curve = power::curve(&domain.intervals, &measured_ns, &mut self.index.disk);
            if curve.count() > 0 {
                self.index.curves.push(curve);
                self.index.outline.curves.push(CurveLabel {
                    name: domain.domain.name.clone(),
                    host: Some(timeline.host.clone()),
                    counted: domain.counted,
                });
            }
        }
        if let Some(start_ns) = start_ns {
            let own_ns = &timeline.span_ns;
            let (first_ns, span_ns) = self.times.get_or_insert((start_ns, own_ns.clone()));
            *first_ns = start_ns.min(*first_ns);
            *span_ns = span_ns.start.min(own_ns.start)..span_ns.end.max(own_ns.end);
            self.measured_ns.extend(measured_ns);
            self.measured_ns.sort_by_key(|it| it.start);
            self.measured_ns.dedup_by(|later, kept| {
                let is_joined = later.start <= kept.end;
                kept.end = kept.end.max(if is_joined { later.end } else { 0 });
                is_joined
            });
        }
        self.failure = self.failure.take().or(timeline.steps.check().err());
        Ok(())
    }

    /// Puts the lanes in order. The messages come apart, since they are known only later.
    pub fn finish(mut self) -> Unlinked {
        self.write_notes();
        let mut index = self.index;
        let (origin_ns, span_ns) = self.times.unwrap_or_default();
        index.origin_ns = origin_ns;
        index.outline.start_ns = index.relative(span_ns.start);
        index.outline.end_ns = index.relative(span_ns.end);
        let ends = self.measured_ns.iter().map(|it| it.end);
        let starts = self.measured_ns.iter().map(|it| it.start);
        let gaps = [span_ns.start]
            .into_iter()
            .chain(ends)
            .zip(starts.chain([span_ns.end]));
        let gaps = gaps.filter(|(from_ns, to_ns)| from_ns < to_ns);
        index.outline.paused =
            Vec::from_iter(gaps.map(|gap| [gap.0, gap.1].map(|it| index.relative(it))));
        if !index.outline.paused.is_empty() && !self.lanes.is_empty() {
            index.note("Measuring was paused for some of the run. A range's seconds and joules leave that out.");
        }
        index.outline.names = whole_names(self.names);
        index.lane_of = vec![None; self.ends];

        let mut threads = FxHashMap::default();
        (self.lanes).sort_by_key(|it| it.lane.rank.map_or(u64::MAX, u64::from));
        for (place, mut built) in self.lanes.into_iter().enumerate() {
            index.lane_of[built.end] = Some(place);
            if let Some(thread) = built.lane.rank.zip(built.tid) {
                threads.entry(thread).or_insert(place);
            }
            built.lane.first_row = index.rows.len();
            index.outline.lanes.push(built.lane);
            index.rows.append(&mut built.rows);
            index.quivers.push(built.quivers);
        }
        let failure = self
            .failure
            .or_else(|| add_total(&mut index, &span_ns).err());
        Unlinked {
            index,
            threads,
            failure,
        }
    }

    fn write_notes(&mut self) {
        let Shortfall {
            has_totals,
            untimed,
            ..
        } = self.exporter.shortfall;
        let index = &mut self.index;
        match (self.lanes.is_empty(), has_totals) {
            (true, true) => index.note(
                "The input holds totals and no events, so it has no timeline. \
                 `ergscope run --mode trace` keeps them.",
            ),
            (true, false) => index.note("No events were recorded in the selected part of the run."),
            (false, true) => index.note(
                "For part of the run only totals were kept, as past the trace limit. \
                 The timeline is empty there; the other views count it.",
            ),
            (false, false) => {}
        }
        if untimed > 0 {
            index.note(format!(
                "{untimed} visits of throttled functions were counted and not timed, so one slice \
                 stands for many."
            ));
        }
        if self.is_too_deep {
            index.note(format!(
                "What lies over {MAX_DEPTH} deep is not drawn; --region starts from a deeper region."
            ));
        }
        if self.lanes_left_out > 0 {
            index.note(format!(
                "{} threads and streams past the first {MAX_LANES} are not drawn; narrow the run \
                 with --ranks or --since.",
                self.lanes_left_out
            ));
        }
    }
}

/// An index that lacks only its messages.
pub struct Unlinked {
    index: Index,
    /// The lane of each rank and thread.
    threads: FxHashMap<(u32, u32), usize>,
    failure: Option<io::Error>,
}

impl Unlinked {
    /// Fails if the index could not be written.
    pub fn link(mut self, messages: Messages) -> io::Result<Index> {
        let index = &mut self.index;
        let linked = || {
            for (lane, quiver) in
                messages.finish(&self.threads, &mut index.lane_of, &mut index.disk)?
            {
                index.quivers[lane].push(quiver);
            }
            index.disk.check()
        };
        match self.failure.map_or_else(linked, Err) {
            Ok(()) => Ok(self.index),
            Err(cause) => Err(io::Error::other(format!(
                "the timeline's index could not be written to {} ({cause}); set TMPDIR to a folder \
                 with room for 5 bytes an event, and 80 a kernel or message",
                std::env::temp_dir().display()
            ))),
        }
    }
}

/// Puts the sum of the counted curves before them all, if there are several.
fn add_total(index: &mut Index, span_ns: &Range<u64>) -> io::Result<()> {
    index.disk.check()?;
    let curves = index.curves.iter().zip(&index.outline.curves);
    let counted = Vec::from_iter(curves.filter(|it| it.1.counted).map(|it| it.0));
    if counted.len() < 2 {
        return Ok(());
    }
    let total = power::sum(&counted, span_ns, &mut index.disk)?;
    if total.count() > 0 {
        let label = CurveLabel {
            name: "total".into(),
            host: None,
            counted: false,
        };
        index.curves.insert(0, total);
        index.outline.curves.insert(0, label);
    }
    Ok(())
}

/// A lane's kind, label and thread. `None` for the further levels of a stream, which are its rows.
fn describe(node: &Timeline, place: Place) -> Option<(&'static str, String, Option<u32>)> {
    match place {
        Place::Thread { tid } => Some(("thread", format!("thread {tid}"), Some(tid))),
        Place::Ranges { level: 0 } => Some(("ranges", "ranges".into(), None)),
        Place::Stream {
            device,
            stream,
            level: 0,
        } => {
            // It is called as its power curve is, unless that is of several GPUs.
            let device = &node.name(device).text;
            let mut domains = node.domains.iter().map(|it| &it.domain);
            let is_alone = |it: &&ergscope_model::Domain| {
                let others = node.names.iter().filter(|name| name.kind == Kind::Device);
                it.devices.contains(device)
                    && others
                        .filter(|name| it.devices.contains(&name.text))
                        .count()
                        == 1
            };
            let name = domains.rfind(is_alone).map_or(device, |it| &it.name);
            Some(("stream", format!("{name} stream {stream}"), None))
        }
        _ => None,
    }
}

fn process_name(process: &Process) -> String {
    match (process.rank, &*process.name) {
        (Some(rank), _) => format!("rank {rank}"),
        (None, "") => format!("process {}", process.pid),
        (None, name) => format!("{name} {}", process.pid),
    }
}

/// In order, and as a report's JSON spells them.
fn whole_names(names: Names) -> Vec<Name> {
    let mut names = Vec::from_iter(names);
    names.sort_unstable_by_key(|it| it.1);
    let is_symbol = |kind| matches!(kind, Kind::Kernel | Kind::Repeat);
    let symbols = names.iter().filter(|((kind, _), _)| is_symbol(*kind));
    let symbols = Vec::from_iter(symbols.map(|((_, text), _)| text.as_str()));
    let mut demangled = ergscope_symbols::demangle(&symbols).into_iter();
    let name = |((kind, text), _): &((Kind, String), u32)| Name {
        text: match is_symbol(*kind).then(|| demangled.next()).flatten() {
            Some(whole) => whole.into_owned(),
            None => text.clone(),
        },
        kind: match kind {
            Kind::Range => Kind::User,
            other => *other,
        },
    };
    names.iter().map(name).collect()
}
