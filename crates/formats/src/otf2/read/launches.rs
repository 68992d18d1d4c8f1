//! Finds the calls behind a process's GPU work.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use ergscope_model::{Activities, Kind, Launch, MAX_DEPTH, NameId, PathId, Paths, Sink};
use rustc_hash::FxHashMap;

use super::Archive;
use super::definitions::Region;
use super::events::Record;
use super::names::{self, Names};
use super::streams::{Origin, Stream, Work};
use super::walk::{Step, Walk};

const BATCH: usize = 8 << 10;

/// The launches from one call site.
struct Site {
    regions: Vec<NameId>,
    /// The thread and time of those whose kernels have not come yet.
    waiting: VecDeque<(u32, u64)>,
}

/// Reads the launching threads just as far as the kernels need.
pub struct Launches<'a> {
    archive: &'a Archive,
    /// Each with its id.
    threads: Vec<(u32, Walk<'a>)>,
    sites: FxHashMap<u64, Site>,
    /// The paths in the batch, by whether they are of a call site, and that or the context.
    paths: FxHashMap<(bool, u64), PathId>,
}

impl<'a> Launches<'a> {
    pub fn new(archive: &'a Archive, threads: Vec<(u32, Walk<'a>)>) -> Self {
        Self {
            archive,
            threads,
            sites: FxHashMap::default(),
            paths: FxHashMap::default(),
        }
    }

    /// The kernels of a call site pair up with its launches in order, so the streams are merged.
    pub fn replay(mut self, streams: &mut [Stream<'_>], names: &mut Names, sink: &mut impl Sink) {
        let mut heads: Vec<_> = streams.iter_mut().map(|it| it.next_work(names)).collect();
        let key =
            |index, head: &Option<Work>| Some(Reverse((head.as_ref()?.activity.start_ns, index)));
        let order = heads.iter().enumerate().filter_map(|it| key(it.0, it.1));
        let (mut order, mut batch) = (BinaryHeap::from_iter(order), Activities::default());
        while let Some(Reverse((_, index))) = order.pop() {
            let next = streams[index].next_work(names);
            order.extend(key(index, &next));
            if let Some(mut work) = std::mem::replace(&mut heads[index], next) {
                work.activity.launch = self.find(&work, &mut batch.paths, names);
                batch.list.push(work.activity);
            }
            if batch.list.len() == BATCH || order.is_empty() {
                self.paths.clear();
                sink.activities(std::mem::take(&mut batch));
            }
        }
    }

    fn find(&mut self, work: &Work, paths: &mut Paths, names: &mut Names) -> Option<Launch> {
        let mut path = |regions: &[NameId]| {
            (regions.iter()).fold(PathId::ROOT, |outer, &name| paths.child(outer, name))
        };
        match work.origin {
            Origin::Unknown => None,
            Origin::Told {
                context,
                tid,
                time_ns,
            } => {
                let new = || path(&context_regions(self.archive, context, names));
                let path = *self
                    .paths
                    .entry((false, context.into()))
                    .or_insert_with(new);
                Some(Launch { path, tid, time_ns })
            }
            Origin::CallSite(hash) => {
                while self.sites.get(&hash).is_none_or(|it| it.waiting.is_empty())
                    && self.read_launch(names).is_some()
                {}
                let site = self.sites.get_mut(&hash)?;
                let (tid, time_ns) = site.waiting.pop_front()?;
                let new = || path(&site.regions);
                let path = *self.paths.entry((true, hash)).or_insert_with(new);
                Some(Launch { path, tid, time_ns })
            }
        }
    }

    /// Reads on in the thread that is furthest behind. `None` once all have ended.
    fn read_launch(&mut self, names: &mut Names) -> Option<()> {
        let behind = (0..self.threads.len()).min_by_key(|&it| self.threads[it].1.now())?;
        let (tid, walk) = &mut self.threads[behind];
        while let Some(step) = walk.next(names) {
            if let Step::Record(Record::Parameter(id, hash)) = step
                && Some(id) == self.archive.call_site
            {
                let open = &walk.stack.open;
                let outer = open.iter().rposition(|it| names.kind(it.0) != Kind::GpuApi);
                let (outer, calls) = open.split_at(outer.map_or(0, |it| it + 1));
                let ticks = calls.first().map_or(walk.now(), |it| it.1);
                let site = self.sites.entry(hash).or_insert_with(|| Site {
                    regions: outer.iter().map(|it| it.0).collect(),
                    waiting: VecDeque::new(),
                });
                site.waiting
                    .push_back((*tid, self.archive.clock.boot_ns(ticks)));
                return Some(());
            }
        }
        self.threads.swap_remove(behind);
        Some(())
    }
}

/// The outermost first.
pub fn context_regions(archive: &Archive, context: u32, names: &mut Names) -> Vec<NameId> {
    let definitions = &archive.definitions;
    let outer = |it: &&(u32, u32)| definitions.contexts.get(&it.1);
    let outward = std::iter::successors(definitions.contexts.get(&context), outer);
    let regions = (outward.take(MAX_DEPTH)).filter_map(|it| definitions.regions.get(&it.0));
    let name = |it: &Region| names.id(names::on_thread(definitions, it), definitions.text(it.name));
    let mut regions: Vec<_> = regions.map(name).collect();
    regions.reverse();
    regions
}
