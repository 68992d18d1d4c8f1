//! A profile as the recordings of its hosts.

use std::convert::Infallible;
use std::ops::Range;
use std::rc::Rc;

use ergscope_model::mpi::MpiFact;
use ergscope_model::{
    Anchor, Cell, CountPart, Detail, Details, DeviceProfile, Fact, Kind, Lacks, NameId, PathId,
    Profile, Sink, Slice, Source, Status, Subject, Tally, Thread, ThreadProfile, Warning,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{About, Process, Totals};
use crate::names::Names;
use crate::sub_paths::SubPaths;
use crate::{Error, Nodes, Recording};

/// All of a profile lies in this span, which says nothing.
const SPAN_NS: Range<u64> = 0..1;
/// A batch has at least so many cells, and more than the paths that are copied for it.
const BATCH_CELLS: usize = 32 << 10;

struct Whole {
    totals: Totals,
    devices: FxHashMap<String, NameId>,
    /// Each host's processes.
    hosts: Vec<Vec<u32>>,
}

struct Host {
    whole: Rc<Whole>,
    index: usize,
    /// `None` for the only host, which takes the whole tree as it is.
    own: Option<OwnTree>,
}

/// The names and paths that one host of several uses, so that its cost is not the whole file's.
#[derive(Default)]
struct OwnTree {
    names: Names,
    paths: SubPaths,
    /// By the whole tree's ids.
    devices: FxHashMap<NameId, NameId>,
}

impl OwnTree {
    fn of(host: &Host) -> Self {
        let (mut own, tree) = (Self::default(), &host.whole.totals.tree);
        let mut rename = |name| {
            let (kind, text) = (tree.names().kind(name), tree.names().text(name));
            (own.names.id(kind, text.as_bytes())).expect("the whole tree keeps to the limits")
        };
        for (_, process) in host.processes() {
            for path in process.paths() {
                own.paths.add(path, tree.paths(), &mut rename);
            }
            let devices = process.devices.iter().map(|it| host.whole.devices[&it.0]);
            own.devices.extend(devices.map(|it| (it, rename(it))));
        }
        own
    }
}

impl Totals {
    /// The error says which limit was passed.
    pub(crate) fn into_nodes(mut self) -> Result<Box<dyn Nodes>, String> {
        (self.lacks.timeline, self.lacks.messages) = (true, true);
        self.lacks.launch_times = true;
        let (mut hosts, mut places) = (Vec::<Vec<u32>>::new(), FxHashMap::default());
        let mut devices = FxHashMap::default();
        for (id, process) in (0..).zip(&self.processes) {
            let place = *places.entry(&process.host).or_insert(hosts.len());
            hosts.resize(hosts.len().max(place + 1), Vec::new());
            hosts[place].push(id);
            for (name, _) in &process.devices {
                devices.insert(name.clone(), self.tree.name(Kind::Device, name)?);
            }
        }
        hosts.resize(hosts.len().max(1), Vec::new());
        Ok(Box::new(Rc::new(Whole {
            totals: self,
            devices,
            hosts,
        })))
    }
}

impl Nodes for Rc<Whole> {
    fn count(&self) -> usize {
        self.hosts.len()
    }

    fn node(&mut self, index: usize) -> Result<Recording, Error> {
        let (whole, own) = (Rc::clone(self), None);
        let mut host = Host { whole, index, own };
        host.own = (self.hosts.len() > 1).then(|| OwnTree::of(&host));
        Ok(Recording::new(host))
    }

    fn command(&self) -> Option<Vec<String>> {
        self.totals.about.command.clone()
    }
}

impl About {
    /// The facts of a node whose ticks are nanoseconds. A process is an id and a rank.
    pub(crate) fn facts(
        &self,
        host: &str,
        span_ns: Range<u64>,
        processes: impl Iterator<Item = (u32, Option<u32>)>,
        each: &mut dyn FnMut(Fact),
    ) {
        let (host, time_ns) = (host.to_owned(), span_ns.start);
        each(Fact::Node { host });
        for ns in [time_ns, time_ns + (1 << 30)] {
            each(Fact::Anchor(Anchor {
                ticks: ns,
                boot_ns: ns,
                wall_ns: ns.saturating_add(self.epoch_ns),
            }));
        }
        each(Fact::Started {
            time_ns,
            from_ns: time_ns,
            until_ns: None,
            paused: false,
        });
        for (process, rank) in processes {
            each(Fact::Process {
                id: process,
                pid: process.saturating_add(1),
                name: String::new(),
                rank,
                time_ns,
                paused: false,
            });
            if let Some((rank, size)) = rank.zip(self.world_size) {
                each(Fact::Mpi(MpiFact::Started {
                    process,
                    rank,
                    size,
                }));
                each(Fact::Mpi(MpiFact::Finalized { process }));
            }
        }
        for (key, value) in self.metadata.clone() {
            each(Fact::Metadata { key, value });
        }
        for warning in self.warnings.clone() {
            each(Fact::Warning(warning));
        }
        each(Fact::Lacks(Lacks {
            end: self.is_cut,
            ..Lacks::default()
        }));
        each(Fact::Ended {
            time_ns: span_ns.end,
            status: Some(Status::Code(0)),
        });
    }
}

impl Host {
    fn processes(&self) -> impl Iterator<Item = (u32, &Process)> {
        let ids = self.whole.hosts[self.index].iter();
        ids.map(|&id| (id, &self.whole.totals.processes[id as usize]))
    }

    #[inline]
    fn path(&self, path: PathId) -> PathId {
        let find = |own: &OwnTree| own.paths.find(path).expect("it has its processes' paths");
        self.own.as_ref().map_or(path, find)
    }

    fn device(&self, name: &str) -> NameId {
        let id = self.whole.devices[name];
        self.own.as_ref().map_or(id, |own| own.devices[&id])
    }

    fn add(&self, id: u32, process: &Process, profile: &mut Profile) {
        let own = |cell: &Cell| Cell {
            path: self.path(cell.path),
            ..*cell
        };
        let slices = |cells: &Vec<Cell>| {
            vec![Slice {
                start: SPAN_NS.start,
                end: SPAN_NS.end,
                cells: cells.iter().map(own).collect(),
            }]
        };
        for (lane, cells) in (0..).zip(&process.threads) {
            profile.threads.push(ThreadProfile {
                thread: Thread {
                    process: id,
                    lane,
                    tid: lane,
                    nested: false,
                },
                last: true,
                slices: slices(cells),
                ..ThreadProfile::default()
            });
        }
        for (name, cells) in &process.devices {
            profile.devices.push(DeviceProfile {
                process: id,
                device: self.device(name),
                slices: slices(cells),
                busy: Vec::new(),
            });
        }
    }
}

fn add_details(id: u32, process: &Process, list: &mut Vec<Detail>) {
    let mut add = |path, subject, values| {
        list.push(Detail {
            process: id,
            time_ns: SPAN_NS.start,
            path,
            subject,
            values,
        });
    };
    let part = |counter, part| Subject::CpuCount { counter, part };
    let mut counters = FxHashSet::default();
    for &(path, counter, count) in &process.counts {
        add(path, part(counter, CountPart::Count), Tally::of(count));
        counters.insert(counter);
    }
    // A counter ran throughout, also in the paths where it counted nothing.
    let cells = process.threads.iter().flatten();
    let paths = cells.map(|cell| cell.path).filter(|_| !counters.is_empty());
    let paths = paths.chain(process.counts.iter().map(|it| it.0));
    for path in FxHashSet::<PathId>::from_iter(paths) {
        for &counter in &counters {
            add(path, part(counter, CountPart::CountedNs), Tally::of(1.0));
        }
    }
    for &(path, joules) in &process.joules {
        add(path, Subject::Joules, Tally::of(joules));
    }
    for &(path, times) in &process.rank_times {
        add(path, Subject::RankTimes, times);
    }
}

impl Source for Host {
    type Error = Infallible;

    fn facts(&mut self, each: &mut dyn FnMut(Fact)) -> Result<(), Infallible> {
        let totals = &self.whole.totals;
        let own_names = self.own.as_ref().map(|it| &it.names);
        own_names.unwrap_or(totals.tree.names()).facts(each);
        each(Fact::Lacks(totals.lacks));
        let list = totals.counters.clone();
        each(Fact::CpuCounters { list });
        let host = self.processes().next().map_or("", |(_, it)| &it.host);
        let processes = self.processes().map(|(id, it)| (id, it.rank));
        totals.about.facts(host, SPAN_NS, processes, each);
        Ok(())
    }

    fn replay(&mut self, sink: &mut impl Sink) -> Result<(), Infallible> {
        let own_paths = self.own.as_ref().map(|it| &it.paths.paths);
        let paths = own_paths.unwrap_or(self.whole.totals.tree.paths());
        let mut processes = self.processes().peekable();
        while processes.peek().is_some() {
            let (mut profile, mut list, mut cells) = (Profile::default(), Vec::new(), 0);
            while cells + list.len() < BATCH_CELLS.max(paths.count())
                && let Some((id, process)) = processes.next()
            {
                self.add(id, process, &mut profile);
                add_details(id, process, &mut list);
                cells += process.threads.iter().map(Vec::len).sum::<usize>();
            }
            profile.paths = paths.clone();
            sink.profile(profile);
            if !list.is_empty() {
                list.iter_mut().for_each(|it| it.path = self.path(it.path));
                let paths = paths.clone();
                sink.details(Details { paths, list });
            }
        }
        Ok(())
    }

    fn damage(&self) -> Option<Warning> {
        None
    }
}
