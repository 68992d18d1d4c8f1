//! A timeline's lanes as the events of locations.

use std::io;

use ergscope_model::summary::MetricInfo;
use ergscope_model::timeline::{Launches, Step, Timeline, Work};
use ergscope_model::{Kind, NameId, Shape};
use rustc_hash::FxHashMap;

use super::Archive;
use super::catalogue::Member;
use super::chunks::Events;
use super::messages::{Messenger, Requests};
use crate::otf2::codes::{UNDEFINED, event, metric, own, value};
use crate::otf2::fields::Put;

/// What a thread's lane turned out to hold.
#[derive(Default)]
pub struct Held {
    pub regions: bool,
    pub metrics: bool,
    pub exchanges: bool,
}

/// Writes the lanes of one host.
pub struct Lanes<'a> {
    pub archive: &'a mut Archive,
    pub timeline: &'a Timeline,
    /// That of its GPUs.
    pub paradigm: u8,
    /// By name: its region, once that is defined.
    ids: Vec<u32>,
    classes: FxHashMap<NameId, u32>,
    /// By the id of some launched work: its place in `origins`, from 1.
    launches: Vec<u32>,
    /// The threads and calling contexts that launch, and the reverse.
    origins: Vec<(u32, u32)>,
    origin_ids: FxHashMap<(u32, u32), u32>,
    shapes: FxHashMap<Shape, u32>,
}

impl<'a> Lanes<'a> {
    pub fn new(archive: &'a mut Archive, timeline: &'a Timeline, paradigm: u8) -> Self {
        Self {
            archive,
            timeline,
            paradigm,
            ids: vec![UNDEFINED; timeline.names.len()],
            classes: FxHashMap::default(),
            launches: Vec::new(),
            origins: Vec::new(),
            origin_ids: FxHashMap::default(),
            shapes: FxHashMap::default(),
        }
    }

    #[inline]
    fn region(&mut self, name: NameId) -> u32 {
        let id = &mut self.ids[name.0 as usize];
        if *id == UNDEFINED {
            let name = self.timeline.name(name);
            self.archive.comms.has_mpi |= name.kind == Kind::Mpi;
            *id = self.archive.catalogue.region(name, self.paradigm);
        }
        *id
    }

    fn class(&mut self, name: NameId) -> u32 {
        let new = || {
            let name = &self.timeline.name(name).text;
            let info = MetricInfo::of(name, &self.archive.metadata);
            let member = Member {
                name: name.clone(),
                description: String::new(),
                unit: info.unit.to_owned(),
                mode: match info.is_total {
                    true => metric::ACCUMULATED,
                    false => metric::ABSOLUTE | metric::AT_POINT,
                },
            };
            let occurrence = match info.is_async {
                true => metric::ASYNCHRONOUS,
                false => metric::SYNCHRONOUS,
            };
            self.archive.catalogue.class(member, occurrence)
        };
        *self.classes.entry(name).or_insert_with(new)
    }

    fn attribute(&mut self, events: &mut Events, name: &'static str, kind: u8, value: u64) {
        events.attribute(self.archive.catalogue.attribute(name, kind), kind, value);
    }

    /// `open` has each region with its calling context, once that is needed.
    fn launch(&mut self, work: Launches, tid: u32, open: &mut [(NameId, u32)]) {
        let is_outside = |it: &(NameId, u32)| self.timeline.name(it.0).kind != Kind::GpuApi;
        let depth = open.iter().rposition(is_outside).map_or(0, |it| it + 1);
        let known = open[..depth].iter().rposition(|it| it.1 != UNDEFINED);
        let mut context = known.map_or(UNDEFINED, |it| open[it].1);
        for (name, own) in &mut open[known.map_or(0, |it| it + 1)..depth] {
            let region = self.region(*name);
            context = self.archive.catalogue.context(context, region);
            *own = context;
        }
        let origin = *self.origin_ids.entry((tid, context)).or_insert_with(|| {
            self.origins.push((tid, context));
            self.origins.len() as u32
        });
        let first = work.first as usize;
        self.launches.resize(self.launches.len().max(first + 1), 0);
        self.launches[first] = origin;
    }

    pub fn thread(
        &mut self,
        lane: usize,
        tid: u32,
        requests: &mut Requests,
        events: &mut Events,
    ) -> io::Result<Held> {
        let (timeline, mut open, mut held) = (self.timeline, Vec::new(), Held::default());
        let rank = timeline.processes[timeline.lanes[lane].process].rank;
        for (time_ns, step) in timeline.steps.of(lane) {
            match step {
                Step::Enter {
                    name,
                    visits,
                    launches,
                } => {
                    if let Some(work) = launches {
                        self.launch(work, tid, &mut open);
                    }
                    match visits {
                        1 => {}
                        0 => self.attribute(events, own::RESUMED, value::UINT64, 1),
                        _ => self.attribute(events, own::VISITS, value::UINT64, visits),
                    }
                    open.push((name, UNDEFINED));
                    let region = self.region(name);
                    events.put(time_ns, event::ENTER, |it| it.id(region))?;
                    held.regions = true;
                }
                Step::Leave(name) => {
                    open.pop();
                    let region = self.region(name);
                    events.put(time_ns, event::LEAVE, |it| it.id(region))?;
                }
                Step::Launch(work) => self.launch(work, tid, &mut open),
                Step::Mark(name) => {
                    let region = self.region(name);
                    events.put(time_ns, event::ENTER, |it| it.id(region))?;
                    events.put(time_ns, event::LEAVE, |it| it.id(region))?;
                    held.regions = true;
                }
                Step::Metric(name, value) => {
                    events.metric(time_ns, self.class(name), value)?;
                    held.metrics = true;
                }
                Step::ExchangeBegins(exchange) | Step::ExchangeEnds(exchange) => {
                    let messenger = Messenger {
                        events,
                        comms: &mut self.archive.comms,
                        requests,
                        omitted: &mut self.archive.omitted,
                        rank: rank.unwrap_or(0),
                        time_ns,
                        exchange,
                        function: &timeline.name(exchange.call).text,
                    };
                    match step {
                        Step::ExchangeBegins(_) => messenger.begin()?,
                        _ => messenger.end()?,
                    }
                    held.exchanges = true;
                }
                Step::Work(_) => {}
            }
        }
        Ok(held)
    }

    /// A copy to or from the host is also a transfer in `window`, which Vampir draws as a line.
    pub fn work(
        &mut self,
        lane: usize,
        window: Option<u32>,
        events: &mut Events,
    ) -> io::Result<()> {
        let timeline = self.timeline;
        for ((start_ns, step), id) in timeline.steps.of(lane).zip(0..) {
            let Step::Work(work) = step else { continue };
            let (name, region) = (timeline.name(work.name), self.region(work.name));
            self.describe(&work, events);
            events.put(start_ns, event::ENTER, |it| it.id(region))?;
            let transfer = match (name.kind, &*name.text) {
                (Kind::Copy, "host_to_device") => Some(event::RMA_GET),
                (Kind::Copy, "device_to_host") => Some(event::RMA_PUT),
                _ => None,
            };
            if let Some((kind, window)) = transfer.zip(window).filter(|_| work.bytes > 0) {
                events.put(start_ns, kind, |it| {
                    it.id(window).id(0).long(work.bytes).long(id)
                })?;
                let done = event::RMA_COMPLETE_BLOCKING;
                events.put(work.end_ns, done, |it| it.id(window).long(id))?;
            }
            events.put(work.end_ns, event::LEAVE, |it| it.id(region))?;
        }
        Ok(())
    }

    fn describe(&mut self, work: &Work, events: &mut Events) {
        if work.bytes > 0 {
            self.attribute(events, own::BYTES, value::UINT64, work.bytes);
        }
        if let Some(shape) = work.shape {
            let new = || self.archive.catalogue.string(&in_words(shape));
            let text = *self.shapes.entry(shape).or_insert_with(new);
            self.attribute(events, "launch shape", value::STRING, text.into());
        }
        let Some(launch) = work.launch else { return };
        self.attribute(events, own::LAUNCH_TIME, value::UINT64, launch.time_ns);
        let origin = self.launches.get(launch.call as usize);
        if let Some(origin) = origin.and_then(|it| it.checked_sub(1)) {
            let (tid, context) = self.origins[origin as usize];
            self.attribute(events, own::LAUNCH_THREAD, value::UINT64, tid.into());
            if context != UNDEFINED {
                self.attribute(events, own::LAUNCH_PATH, value::CONTEXT, context.into());
            }
        }
    }
}

fn in_words(shape: Shape) -> String {
    let sizes = [("grid", shape.grid), ("block", shape.block)].into_iter();
    let sizes =
        sizes.filter_map(|(what, size)| size.map(|[x, y, z]| format!("{what} {x}x{y}x{z}")));
    let amounts = [
        ("registers", shape.registers),
        ("shared bytes", shape.shared_bytes),
        ("scratch bytes", shape.scratch_bytes),
    ];
    let amounts = amounts
        .into_iter()
        .filter_map(|(what, it)| Some(format!("{} {what}", it?)));
    Vec::from_iter(sizes.chain(amounts)).join(", ")
}
