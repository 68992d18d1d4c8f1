//! The processes of one node, as a recording.

mod replay;
mod sensors;

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::convert::Infallible;
use std::ops::Range;
use std::rc::Rc;

use ergscope_model::{Anchor, Fact, Kind, Lacks, NameId, Sink, Source, Status, Warning};
use rustc_hash::FxHashMap;

use super::run::absolute;
use super::{Process, Trace};
use crate::Error;
use crate::intervals::{ONLY_DEVICE, union};
use crate::names::Names;
use crate::sensor_log::Sensors;

/// How a GPU's name starts if its number is not the one that the vendor's tools give it.
pub(crate) const UNNUMBERED: &str = "agent:";

/// One process of a trace.
#[derive(Clone)]
pub(super) struct Member {
    pub trace: Rc<Trace>,
    index: usize,
    ids: Rc<Ids>,
    /// What is added to its times.
    offset_ns: i64,
}

/// The node's ids of a trace's names.
enum Ids {
    All(Vec<NameId>),
    /// Where other nodes have processes of the trace too, each takes only the names that it uses.
    Used(FxHashMap<NameId, NameId>),
}

impl Ids {
    /// Adds to `names` those that the members of one trace need.
    fn of(members: &[Member], names: &mut Names) -> Result<Self, String> {
        let trace = &members[0].trace;
        if members.len() == trace.processes.len() {
            let ids = (trace.names.iter()).map(|(_, kind, text)| names.id(kind, text.as_bytes()));
            return ids.collect::<Result<_, _>>().map(Self::All);
        }
        let mut ids = FxHashMap::default();
        for name in members.iter().flat_map(|it| trace.names_of(it.process())) {
            if let Entry::Vacant(entry) = ids.entry(name) {
                entry.insert(names.id(trace.names.kind(name), trace.names.text(name).as_bytes())?);
            }
        }
        Ok(Self::Used(ids))
    }
}

impl Member {
    pub(super) fn new(trace: Rc<Trace>, index: usize) -> Self {
        Self {
            trace,
            index,
            ids: Rc::new(Ids::All(Vec::new())),
            offset_ns: 0,
        }
    }

    pub(super) fn process(&self) -> &Process {
        &self.trace.processes[self.index]
    }

    pub(super) fn devices(&self) -> BTreeSet<NameId> {
        let mut devices = BTreeSet::new();
        devices.extend(self.process().work.iter().filter_map(|work| work.device));
        devices
    }

    #[inline]
    fn id(&self, name: NameId) -> NameId {
        match &*self.ids {
            Ids::All(ids) => ids[name.0 as usize],
            Ids::Used(ids) => ids[&name],
        }
    }

    #[inline]
    fn ns(&self, time_ns: i64) -> u64 {
        time_ns.wrapping_add(self.offset_ns) as u64
    }
}

pub(super) struct Node {
    host: Option<String>,
    members: Vec<Member>,
    names: Names,
    /// Those of `names` that ran work here.
    devices: BTreeSet<NameId>,
    span_ns: Range<u64>,
    sensors: Sensors,
}

impl Node {
    /// The members of a trace must follow each other.
    pub(super) fn new(host: Option<String>, mut members: Vec<Member>) -> Result<Self, Error> {
        let starts = members.iter().filter_map(|it| absolute(&it.trace));
        let early_ns = starts.fold(0, |least, span| span.start.min(least));
        let (mut names, mut devices, mut span_ns) = (Names::default(), BTreeSet::new(), None);
        for of_trace in members.chunk_by_mut(|a, b| Rc::ptr_eq(&a.trace, &b.trace)) {
            let trace = Rc::clone(&of_trace[0].trace);
            let ids = Ids::of(of_trace, &mut names).map_err(|it| Error::new(&trace.path, it))?;
            let ids = Rc::new(ids);
            for member in of_trace {
                (member.ids, member.offset_ns) = (Rc::clone(&ids), trace.origin_ns - early_ns);
                devices.extend(member.devices().into_iter().map(|it| member.id(it)));
                if let Some(span) = &trace.span_ns {
                    let span = member.ns(span.start)..member.ns(span.end);
                    span_ns = Some(union(span_ns, &span));
                }
            }
        }
        let mut node = Self {
            host,
            members,
            names,
            devices,
            span_ns: span_ns.unwrap_or_default(),
            sensors: Sensors::default(),
        };
        node.sensors = node.find_sensors();
        Ok(node)
    }

    fn traces(&self) -> impl Iterator<Item = &Trace> {
        let by_trace = self.members.chunk_by(|a, b| Rc::ptr_eq(&a.trace, &b.trace));
        by_trace.map(|members| &*members[0].trace)
    }

    /// A log of one GPU is then of this one, whatever its number.
    fn device_text(&self, device: NameId) -> &str {
        match self.names.text(device) {
            text if self.devices.len() == 1 && text.starts_with(UNNUMBERED) => ONLY_DEVICE,
            text => text,
        }
    }

    fn lacks(&self) -> Lacks {
        let work = self.members.iter().flat_map(|it| &it.process().work);
        let mut on_gpus = work.filter(|work| work.device.is_some());
        let is_unsized = |member: &Member| {
            let mut work = member.process().work.iter();
            work.any(|it| it.bytes == 0 && member.trace.names.kind(it.name) == Kind::Copy)
        };
        Lacks {
            copy_sizes: self.members.iter().any(is_unsized),
            messages: self.names.iter().any(|(_, kind, _)| kind == Kind::Mpi),
            launch_times: !self.devices.is_empty()
                && !on_gpus.any(|work| work.launch.is_some_and(|it| it.time_ns.is_some())),
            ..Lacks::default()
        }
    }

    fn process_facts(&self, each: &mut dyn FnMut(Fact)) {
        for (id, member) in (0..).zip(&self.members) {
            let process = member.process();
            each(Fact::Process {
                id,
                pid: process.pid,
                name: process.name.clone(),
                rank: process.rank,
                time_ns: self.span_ns.start,
                paused: false,
            });
        }
    }
}

impl Source for Node {
    type Error = Infallible;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Infallible> {
        let Range { start, end } = self.span_ns;
        if let Some(host) = self.host.clone() {
            each(Fact::Node { host });
        }
        // A trace has one clock, which stands for all three.
        for ns in [start, end.max(start + 1)] {
            each(Fact::Anchor(Anchor {
                ticks: ns,
                boot_ns: ns,
                wall_ns: ns,
            }));
        }
        for (id, kind, text) in self.names.iter() {
            let text = match kind {
                Kind::Device if self.devices.contains(&id) => self.device_text(id),
                Kind::Device => continue,
                _ => text,
            };
            let text = text.to_owned();
            each(Fact::Name { id, kind, text });
        }
        each(Fact::Started {
            time_ns: start,
            from_ns: start,
            until_ns: None,
            paused: false,
        });
        self.process_facts(each);
        self.sensors.facts(each);
        each(Fact::Lacks(self.lacks()));
        for trace in self.traces() {
            for (key, value) in trace.metadata.clone() {
                each(Fact::Metadata { key, value });
            }
            let warnings = trace.warnings.iter().cloned();
            warnings.map(Fact::Warning).for_each(&mut *each);
        }
        if self.traces().all(|trace| trace.cut.is_none()) {
            each(Fact::Ended {
                time_ns: end,
                status: Some(Status::Code(0)),
            });
        }
        Ok(())
    }

    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), Infallible> {
        for (id, member) in (0..).zip(&self.members) {
            member.replay_work(id, sink);
            member.replay_threads(id, sink);
        }
        self.sensors.replay(sink);
        Ok(())
    }

    fn damage(&self) -> Option<Warning> {
        None
    }
}
