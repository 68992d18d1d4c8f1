//! Replays a thread, or a location of metrics.

use ergscope_model::mpi::{Exchanges, Traffic};
use ergscope_model::{
    CountPart, Detail, Details, Event, Kind, NameId, PathId, Reading, Sink, Stint, Subject, Tally,
};
use rustc_hash::FxHashMap;

use super::Archive;
use super::calls::{Calls, Shared};
use super::chunks::End;
use super::events::Record;
use super::metrics::{self, Use};
use super::names::Names;
use super::survey::Found;
use super::walk::{Step, Walk};

/// So many events make a stint. They fit into a core's cache.
const BATCH: usize = 8 << 10;

/// As in Score-P's profiles, this region has the time for which it did not record.
pub fn off_name(names: &mut Names) -> NameId {
    names.id(Kind::User, "MEASUREMENT OFF")
}

/// A thread on its way through the trace.
pub struct Replay<'a> {
    archive: &'a Archive,
    found: &'a Found,
    walk: Walk<'a>,
    calls: Calls<'a>,
    stint: Option<Stint>,
    events: Vec<(u64, Event)>,
    off_since: Option<u64>,
    /// By counter: its last time and value.
    last_counts: FxHashMap<u32, (u64, f64)>,
    /// By path and counter: what was counted, and in how many ticks.
    counts: FxHashMap<(PathId, u32), (f64, u64)>,
    counts_since: u64,
    /// The first of the export's sensors has this place among the node's.
    first_own_sensor: usize,
    readings: FxHashMap<usize, Vec<Reading>>,
    /// Its count at the end of the last gap; `None` in one. An analysis takes the reset for a gap.
    count_from: Option<f64>,
}

impl<'a> Replay<'a> {
    pub fn new(archive: &'a Archive, found: &'a Found, shared: &'a mut Shared) -> Self {
        let rank = archive.layout.ranks.get(&found.location).copied();
        Self {
            archive,
            found,
            walk: Walk::new(archive, found.events(archive)),
            calls: Calls::new(archive, found.thread, rank, shared),
            stint: None,
            events: Vec::new(),
            off_since: None,
            last_counts: FxHashMap::default(),
            counts: FxHashMap::default(),
            counts_since: 0,
            first_own_sensor: 0,
            readings: FxHashMap::default(),
            count_from: Some(0.0),
        }
    }

    fn take_exchanges(&mut self) -> Exchanges {
        Exchanges {
            list: self.calls.take(self.walk.now()),
            paths: self.walk.stack.take_paths(),
        }
    }

    /// Gives only what its MPI calls did.
    pub fn exchanges(mut self, names: &mut Names, each: &mut dyn FnMut(Exchanges)) -> End {
        while let Some(step) = self.walk.next(names) {
            let (now, stack) = (self.walk.now(), &mut self.walk.stack);
            match step {
                Step::Event(Event::Exit) => self.calls.left(stack.open.len(), now),
                Step::Record(Record::Move(moved)) => self.calls.add(moved, now, stack, names),
                Step::Record(Record::Measuring(false)) => {
                    self.calls.has_gap = !self.archive.anchor.is_mpi_complete();
                }
                _ => continue,
            }
            if self.calls.is_due() {
                each(self.take_exchanges());
            }
        }
        each(self.take_exchanges());
        self.walk.finish()
    }

    pub fn replay(
        mut self,
        first_own_sensor: usize,
        names: &mut Names,
        sink: &mut impl Sink,
    ) -> End {
        self.first_own_sensor = first_own_sensor;
        while let Some(step) = self.walk.next(names) {
            let now = self.walk.now();
            match step {
                Step::Event(event) => {
                    self.events.push((now, event));
                    if event == Event::Exit {
                        self.calls.left(self.walk.stack.open.len(), now);
                    }
                }
                Step::Record(record) => self.record(record, names, sink),
            }
            if self.events.len() >= BATCH {
                self.pass_stint(false, sink);
            }
            if self.calls.is_due() {
                self.pass_sums(sink);
            }
        }
        self.pass_sums(sink);
        self.pass_stint(true, sink);
        for (sensor, readings) in &self.readings {
            sink.readings(*sensor, readings);
        }
        self.walk.finish()
    }

    fn pass_stint(&mut self, last: bool, sink: &mut impl Sink) {
        let starting = |start_ticks, open| Stint {
            thread: self.found.thread,
            start_ticks,
            open,
            ..Stint::default()
        };
        let first = self.events.first().map(|it| starting(it.0, Vec::new()));
        let (end_ticks, open) = (self.walk.now(), self.walk.stack.names());
        let Some(stint) = self.stint.replace(starting(end_ticks, open)).or(first) else {
            return;
        };
        let stint = Stint {
            end_ticks,
            last,
            ..stint
        };
        sink.stint(stint, self.events.drain(..));
    }

    /// Both kinds of sums refer to the stack's paths.
    fn pass_sums(&mut self, sink: &mut impl Sink) {
        let (batch, clock) = (self.take_exchanges(), &self.archive.clock);
        if !batch.list.is_empty() {
            sink.traffic(Traffic::of(&batch, clock));
        }
        let (process, time_ns) = (self.found.thread.process, clock.boot_ns(self.counts_since));
        let details = |((path, counter), (count, ticks)): (_, (_, u64))| {
            let ns = ticks as f64 * clock.ns_per_tick(0);
            // A count without time would be taken for one that was not made.
            [
                (CountPart::Count, count),
                (CountPart::CountedNs, ns.max(1.0)),
            ]
            .map(|(part, sum)| Detail {
                process,
                time_ns,
                path,
                subject: Subject::CpuCount { counter, part },
                values: Tally::of(sum),
            })
        };
        let list: Vec<_> = self.counts.drain().flat_map(details).collect();
        if !list.is_empty() {
            let paths = batch.paths;
            sink.details(Details { paths, list });
        }
    }

    fn record(&mut self, record: Record, names: &mut Names, sink: &mut impl Sink) {
        let now = self.walk.now();
        match record {
            Record::Move(moved) => self.calls.add(moved, now, &mut self.walk.stack, names),
            Record::Metric(id) => self.metric(id, sink),
            Record::Measuring(false) => self.off_since = self.off_since.or(Some(now)),
            Record::Measuring(true) => {
                let passed = self.events.last().map(|it| it.0);
                let passed = passed.or(self.stint.as_ref().map(|it| it.start_ticks));
                let has_room = (1..ergscope_model::MAX_DEPTH).contains(&self.walk.stack.open.len());
                let since = self.off_since.take().filter(|&it| Some(it) >= passed);
                if let Some(since) = since.filter(|&it| has_room && it < now) {
                    let enter = Event::Enter(off_name(names));
                    self.events.extend([(since, enter), (now, Event::Exit)]);
                }
            }
            _ => {}
        }
    }

    fn metric(&mut self, id: u32, sink: &mut impl Sink) {
        /// Counts are cut at `--since` and `--until` in spans of this part of a second.
        const SPANS_A_SECOND: u64 = 100;
        let now = self.walk.now();
        let span_ticks = self.archive.timer.ticks_per_second / SPANS_A_SECOND;
        if !self.counts.is_empty() && now - self.counts_since > span_ticks {
            self.pass_sums(sink);
        }
        for (used, value) in metrics::values(&self.found.uses, id, &self.walk.events) {
            match used {
                Use::OwnPower if value.is_nan() => self.count_from = None,
                Use::Sensor(_) | Use::OwnPower => {}
                Use::Value(name) => self.events.push((now, Event::Metric(name, value))),
                Use::OwnSensor(sensor) => {
                    let sensor = self.first_own_sensor + sensor;
                    let readings = self.readings.entry(sensor).or_default();
                    readings.push(Reading {
                        time_ns: self.archive.clock.boot_ns(now),
                        value: (value - *self.count_from.get_or_insert(value)).round() as u64,
                    });
                    if readings.len() == BATCH {
                        sink.readings(sensor, &std::mem::take(readings));
                    }
                }
                // A value comes before the entry or exit that it belongs to.
                Use::Counter(counter) => {
                    let (last, stack) = (
                        self.last_counts.insert(counter, (now, value)),
                        &mut self.walk.stack,
                    );
                    if let Some((since, before)) = last.filter(|it| value >= it.1) {
                        if self.counts.is_empty() {
                            self.counts_since = since;
                        }
                        let sums = self.counts.entry((stack.path(stack.open.len()), counter));
                        let sums = sums.or_default();
                        *sums = (sums.0 + (value - before), sums.1 + (now - since));
                    }
                }
            }
        }
    }
}
