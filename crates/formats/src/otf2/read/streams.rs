//! A GPU stream's events as kernels and copies.

use ergscope_model::{Activity, Clock, Kind, MAX_DEPTH, NameId};
use rustc_hash::FxHashMap;

use super::Archive;
use super::chunks::End;
use super::comms::Comm;
use super::events::{Events, Item, Move, Record, Transfer};
use super::names::{self, Names};
use crate::otf2::codes::{location, mapping};

/// What the events tell of the call behind some work.
#[derive(Clone, Copy)]
pub enum Origin {
    Unknown,
    /// Score-P's hash of the launching regions, which the launch has too.
    CallSite(u64),
    /// As an export gives it.
    Told {
        context: u32,
        tid: u32,
        time_ns: u64,
    },
}

pub struct Work {
    /// Without its launch.
    pub activity: Activity,
    pub origin: Origin,
}

pub enum Yield {
    Work(Work),
    /// A class or instance.
    Metric(u32),
}

struct Open {
    region: u32,
    /// `None` if it is no work, or turned out to be a range around some.
    work: Option<Work>,
}

pub struct Stream<'a> {
    archive: &'a Archive,
    clock: &'a Clock,
    pub events: Events<'a>,
    /// What all its work has in common.
    template: Activity,
    /// By region.
    names: FxHashMap<u32, Option<NameId>>,
    open: Vec<Open>,
    /// The copies that have begun, by their ids.
    copies: FxHashMap<u64, Work>,
    pub first_ticks: Option<u64>,
    /// Work that never ends, and ends of none.
    pub unpaired: u64,
}

impl<'a> Stream<'a> {
    pub fn new(archive: &'a Archive, events: Events<'a>, template: Activity) -> Self {
        Self {
            archive,
            clock: &archive.clock,
            events,
            template,
            names: FxHashMap::default(),
            open: Vec::new(),
            copies: FxHashMap::default(),
            first_ticks: None,
            unpaired: 0,
        }
    }

    pub fn next_work(&mut self, names: &mut Names) -> Option<Work> {
        loop {
            if let Yield::Work(work) = self.next(names)? {
                return Some(work);
            }
        }
    }

    pub fn next(&mut self, names: &mut Names) -> Option<Yield> {
        loop {
            let Some(item) = self.events.next() else {
                let left = self.open.drain(..).filter(|it| it.work.is_some()).count();
                self.unpaired += (left + self.copies.drain().count()) as u64;
                return None;
            };
            self.first_ticks.get_or_insert(self.events.now);
            let global = |region| self.events.local.global(mapping::REGION, region);
            let ended = match item {
                Item::Enter(region) => self.enter(global(region), names).map(|()| None)?,
                Item::Leave(region) => self.leave(global(region), names),
                Item::Other(kind) => match self.events.record(kind)? {
                    Record::Metric(id) => return Some(Yield::Metric(id)),
                    record => self.other(record, names),
                },
            };
            if let Some(mut work) = ended {
                work.activity.end_ns = self.clock.boot_ns(self.events.now);
                return Some(Yield::Work(work));
            }
        }
    }

    fn begin(&self, name: NameId) -> Work {
        let (own, events) = (&self.archive.own, &self.events);
        let told = || {
            let context = events.attribute(own.launch_path).unwrap_or(u64::MAX) as u32;
            Some(Origin::Told {
                time_ns: self
                    .archive
                    .ns_since_start(events.attribute(own.launch_time)?),
                tid: events.attribute(own.launch_thread).unwrap_or(0) as u32,
                context: events.local.global(mapping::CONTEXT, context),
            })
        };
        Work {
            activity: Activity {
                name,
                start_ns: self.clock.boot_ns(events.now),
                bytes: events.attribute(own.bytes).unwrap_or(0),
                ..self.template
            },
            origin: told().unwrap_or(Origin::Unknown),
        }
    }

    fn enter(&mut self, id: u32, names: &mut Names) -> Option<()> {
        let definitions = &self.archive.definitions;
        let name = match (self.names.get(&id), definitions.regions.get(&id)) {
            (Some(&name), _) => name,
            (_, Some(region)) => {
                let kind = names::on_stream(definitions, region);
                let name = kind.map(|kind| names.id(kind, definitions.text(region.name)));
                *self.names.entry(id).or_insert(name)
            }
            _ if self.archive.is_cut() => {
                Some(names.id(Kind::Kernel, &format!("(lost region {id})")))
            }
            _ => return (self.events.chunks).fail(&format!("region {id} is not defined")),
        };
        if self.open.len() == MAX_DEPTH {
            let message = format!("over {MAX_DEPTH} regions are open on a stream; record it again");
            return self.events.chunks.refuse(&message);
        }
        let work = name.map(|name| self.begin(name));
        self.open.push(Open { region: id, work });
        Some(())
    }

    fn leave(&mut self, region: u32, names: &Names) -> Option<Work> {
        let Some(place) = self.open.iter().rposition(|it| it.region == region) else {
            self.unpaired += 1;
            return None;
        };
        let work = self.open.remove(place).work?;
        // The time of a region around it would count twice.
        if place > 0 && names.kind(work.activity.name) != Kind::Range {
            self.open[place - 1].work = None;
        }
        Some(work)
    }

    fn other(&mut self, record: Record, names: &mut Names) -> Option<Work> {
        let innermost = self.open.last_mut().and_then(|it| it.work.as_mut());
        match (record, innermost) {
            (Record::Parameter(id, hash), Some(work)) if Some(id) == self.archive.call_site => {
                work.origin = Origin::CallSite(hash);
            }
            (Record::Move(Move::Transfer(transfer)), Some(work)) => {
                work.activity.bytes = transfer.put_bytes.max(transfer.got_bytes);
            }
            (Record::Move(Move::Transfer(transfer)), None) => {
                let mut work = self.begin(names.id(Kind::Copy, self.direction(transfer)));
                work.activity.bytes = transfer.put_bytes.max(transfer.got_bytes);
                let is_full = self.copies.len() == MAX_DEPTH;
                let is_lost = is_full || self.copies.insert(transfer.id, work).is_some();
                self.unpaired += u64::from(is_lost);
            }
            (Record::Move(Move::TransferDone(id)), _) => return self.copies.remove(&id),
            _ => {}
        }
        None
    }

    fn direction(&self, transfer: Transfer) -> &'static str {
        let definitions = &self.archive.definitions;
        let comm = definitions.windows.get(&transfer.window);
        let remote =
            comm.and_then(|&it| Comm::new(self.archive, it, None).location(transfer.remote));
        match remote.and_then(|it| definitions.locations.get(&it)) {
            Some(remote) if remote.kind == location::STREAM => "device_to_device",
            _ if transfer.is_put => "device_to_host",
            _ => "host_to_device",
        }
    }

    pub fn finish(self) -> End {
        self.events.finish()
    }
}
