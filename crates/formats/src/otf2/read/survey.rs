//! The first pass over a host's events. It finds what the facts say, and any damage.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use ergscope_model::{Activity, Event, Kind, NameId, Thread};

use super::Archive;
use super::calls::{implied_call, open_call};
use super::chunks::End;
use super::events::{Events, Record};
use super::launches::context_regions;
use super::layout::{Lane, Process, Purpose};
use super::local::Local;
use super::metrics::{self, Gathered, Use, Uses};
use super::names::Names;
use super::streams::{Origin, Stream, Yield};
use super::threads::off_name;
use super::walk::{Step, Walk};
use crate::Error;
use crate::otf2::codes::own;

/// A location that can be read.
pub struct Found {
    pub location: u64,
    pub local: Local,
    pub thread: Thread,
    /// What a stream's work has in common.
    pub stream: Option<Activity>,
    pub uses: Uses,
    pub moves_data: bool,
    pub launches: bool,
}

impl Found {
    pub fn events(&self, archive: &Archive) -> Events<'_> {
        archive.events(self.location, &self.local)
    }
}

#[derive(Default)]
pub struct Survey {
    pub names: Names,
    pub metrics: Gathered,
    /// By process.
    pub found: Vec<Vec<Found>>,
    /// From the first event of a thread or stream to the last, and likewise of any location.
    pub work_ticks: Option<Range<u64>>,
    pub all_ticks: Option<Range<u64>>,
    pub mismatches: BTreeMap<(NameId, Option<NameId>), u64>,
    pub left_open: BTreeMap<NameId, u64>,
    pub untimed: BTreeMap<NameId, u64>,
    pub too_deep: u64,
    pub unpaired: u64,
    pub samples: u64,
    pub flush_ticks: u64,
    pub early_ticks: u64,
    pub has_kernels: bool,
    pub has_launches: bool,
    pub exit_code: i32,
    /// What is wrong with the first file that is cut off or missing, and how many are.
    pub first_loss: Option<String>,
    pub losses: u64,
    lanes: u32,
}

fn widen(span: &mut Option<Range<u64>>, first: Option<u64>, last: u64) {
    if let Some(first) = first {
        let old = span.take().unwrap_or(first..last);
        *span = Some(old.start.min(first)..old.end.max(last));
    }
}

impl Survey {
    pub fn add(&mut self, archive: &Archive, process: &Process) -> Result<(), Error> {
        let (mut all, definitions) = (Vec::new(), &archive.definitions);
        for (lane, number) in process.lanes.iter().zip(1..) {
            self.lanes += 1;
            let tid =
                definitions.property(&definitions.locations[&lane.location].properties, own::TID);
            let thread = Thread {
                process: process.group,
                lane: self.lanes,
                tid: tid.and_then(|it| it.parse().ok()).unwrap_or(number),
                // Such a lane is not counted as a thread.
                nested: !matches!(lane.purpose, Purpose::Thread),
            };
            all.extend(self.lane(archive, lane, thread)?);
        }
        self.found.push(all);
        match self.names.excess.take() {
            Some(excess) => Err(Error::new(&archive.files.global_definitions(), excess)),
            None => Ok(()),
        }
    }

    pub fn lose(&mut self, path: &Path, what: &str) {
        self.losses += 1;
        (self.first_loss).get_or_insert_with(|| format!("{path:?} {what}"));
    }

    fn lane(
        &mut self,
        archive: &Archive,
        lane: &Lane,
        thread: Thread,
    ) -> Result<Option<Found>, Error> {
        let (location, files) = (lane.location, &archive.files);
        let has_events = archive.definitions.locations[&location].events > 0;
        let (local, end) = archive.local(location);
        match end {
            End::Failed(error) => return Err(error),
            End::Cut(position) if has_events => {
                let what = format!("breaks off at byte {position}, so its events are left out");
                self.lose(&files.definitions(location), &what);
                return Ok(None);
            }
            End::Missing if has_events && archive.has_tables => {
                let what = "is missing, so its events may have wrong names and times";
                self.lose(&files.definitions(location), what);
            }
            _ => {}
        }
        let mut found = Found {
            location,
            local: Local::default(),
            thread,
            stream: None,
            uses: Uses::default(),
            moves_data: false,
            launches: false,
        };
        let events = archive.events(location, &local);
        let end = match &lane.purpose {
            Purpose::Stream { device, number } => {
                let device = self.names.id(Kind::Device, device);
                self.stream(archive, events, &mut found, (device, *number))
            }
            Purpose::Ranges => self.stream(archive, events, &mut found, Default::default()),
            purpose => self.thread(archive, events, &mut found, purpose),
        };
        match end {
            End::Failed(error) => return Err(error),
            End::Cut(position) => {
                let what = format!("breaks off at byte {position}");
                self.lose(&files.events(location), &what);
            }
            End::Missing if has_events => self.lose(&files.events(location), "is missing"),
            End::Whole | End::Missing => {}
        }
        Ok(Some(Found { local, ..found }))
    }

    fn thread(
        &mut self,
        archive: &Archive,
        events: Events<'_>,
        found: &mut Found,
        purpose: &Purpose,
    ) -> End {
        let (mut walk, mut first_ticks) = (Walk::new(archive, events), None);
        while let Some(step) = walk.next(&mut self.names) {
            first_ticks.get_or_insert(walk.now());
            let record = match step {
                Step::Record(record) => record,
                Step::Event(Event::Untimed(name, visits)) => {
                    let sum = self.untimed.entry(name).or_default();
                    *sum = sum.saturating_add(visits);
                    continue;
                }
                Step::Event(_) => continue,
            };
            match record {
                Record::Move(moved) => {
                    let is_in_call = open_call(&walk.stack, &self.names).is_some();
                    let implied = implied_call(archive, moved).filter(|_| !is_in_call);
                    let implied = implied.map(|call| self.names.id(Kind::Mpi, call));
                    found.moves_data |= is_in_call || implied.is_some();
                }
                Record::Metric(id) => self.metric(archive, id, &mut walk.events, found),
                Record::Parameter(id, _) => found.launches |= Some(id) == archive.call_site,
                Record::Measuring(true) => _ = off_name(&mut self.names),
                Record::Sample => self.samples += 1,
                Record::Flush(ticks) => self.flush_ticks = self.flush_ticks.saturating_add(ticks),
                Record::ProgramEnd(Some(code)) if code != 0 => self.exit_code = code,
                _ => {}
            }
        }
        if !matches!(purpose, Purpose::Metrics) {
            widen(&mut self.work_ticks, first_ticks, walk.now());
        }
        self.passed(first_ticks, &walk.events);
        for &(name, _) in &walk.stack.open {
            *self.left_open.entry(name).or_default() += 1;
        }
        for (pair, count) in std::mem::take(&mut walk.faults.mismatches) {
            *self.mismatches.entry(pair).or_default() += count;
        }
        self.too_deep += walk.faults.too_deep;
        walk.finish()
    }

    fn stream(
        &mut self,
        archive: &Archive,
        events: Events<'_>,
        found: &mut Found,
        (device, stream): (NameId, u64),
    ) -> End {
        let template = *found.stream.insert(Activity {
            process: found.thread.process,
            name: NameId::default(),
            device,
            stream,
            start_ns: 0,
            end_ns: 0,
            bytes: 0,
            launch: None,
            shape: None,
        });
        let mut stream = Stream::new(archive, events, template);
        let mut contexts = rustc_hash::FxHashSet::default();
        while let Some(yielded) = stream.next(&mut self.names) {
            match yielded {
                Yield::Metric(id) => self.metric(archive, id, &mut stream.events, found),
                Yield::Work(work) => {
                    self.has_kernels |= self.names.kind(work.activity.name) == Kind::Kernel;
                    self.has_launches |= !matches!(work.origin, Origin::Unknown);
                    if let Origin::Told { context, .. } = work.origin
                        && contexts.insert(context)
                    {
                        context_regions(archive, context, &mut self.names);
                    }
                }
            }
        }
        widen(&mut self.work_ticks, stream.first_ticks, stream.events.now);
        self.passed(stream.first_ticks, &stream.events);
        self.unpaired += stream.unpaired;
        stream.finish()
    }

    fn passed(&mut self, first_ticks: Option<u64>, events: &Events<'_>) {
        widen(&mut self.all_ticks, first_ticks, events.now);
        self.early_ticks = self.early_ticks.max(events.early_ticks);
    }

    fn metric(&mut self, archive: &Archive, id: u32, events: &mut Events<'_>, found: &mut Found) {
        if !found.uses.contains_key(&id) {
            let place = &archive.definitions.locations[&found.location];
            let uses = self.metrics.learn(archive, place, id, &mut self.names);
            if uses.is_none() && !archive.is_cut() {
                events
                    .chunks
                    .fail::<()>(&format!("metric {id} is not defined"));
            }
            found.uses.insert(id, uses.unwrap_or_default());
        }
        for (used, value) in metrics::values(&found.uses, id, events) {
            if let Use::Sensor(sensor) = used {
                let time_ns = archive.clock.boot_ns(events.now);
                self.metrics.sensors.push(sensor, time_ns, value);
            }
        }
    }
}
