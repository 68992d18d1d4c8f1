//! Builds the rows and the launch arrows of one node, as its steps are read.

use ergscope_analysis::Follower;
use ergscope_model::timeline::{Name, Work};
use ergscope_model::{Kind, NameId};
use rustc_hash::FxHashMap;

use super::arrows::{Cause, Far, Quiver};
use super::disk::Disk;
use super::pyramid::{Builder, Pyramid};
use super::rows::Visits;

/// A lane has no more rows for its depths or levels.
pub const MAX_DEPTH: usize = 128;

/// Numbers the names of all nodes alike.
pub type Names = FxHashMap<(Kind, String), u32>;

#[derive(Default)]
struct Depth {
    /// Of the visit that is open there.
    start_ns: u64,
    name: u32,
    visits: u64,
    row: Builder<Visits>,
}

#[derive(Default)]
struct Thread {
    open: usize,
    depths: Vec<Depth>,
    marks: Builder<Visits>,
    launches: Builder<Far>,
}

/// A level of a stream.
#[derive(Default)]
struct Level {
    row: Builder<Visits>,
    launches: Builder<Far>,
}

pub struct Node<'a> {
    pub disk: &'a mut Disk,
    all_names: &'a mut Names,
    /// By the node's own id.
    names: Vec<u32>,
    first_end: usize,
    threads: Vec<Thread>,
    streams: Vec<Vec<Level>>,
    /// Each thread that launched, with the id of its first work.
    launchers: Vec<(u64, usize)>,
    pub is_too_deep: bool,
}

fn grown<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index >= list.len() {
        // Most lists stay short, and there may be very many.
        list.reserve_exact((index + 1).max(2 * list.len()) - list.len());
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}

impl<'a> Node<'a> {
    /// Its arrows' ends are numbered from `first_end`.
    pub fn new(disk: &'a mut Disk, all_names: &'a mut Names, first_end: usize) -> Self {
        Self {
            disk,
            all_names,
            names: Vec::new(),
            first_end,
            threads: Vec::new(),
            streams: Vec::new(),
            launchers: Vec::new(),
            is_too_deep: false,
        }
    }

    /// The number by which arrows know a thread or a stream.
    pub fn end(&self, number: usize, is_thread: bool) -> usize {
        self.first_end + 2 * number + usize::from(is_thread)
    }

    /// One past the last of those.
    pub fn ends(&self) -> usize {
        self.end(self.threads.len().max(self.streams.len()), false)
    }

    /// The rows and arrows of a thread or stream, once all is read.
    pub fn take(&mut self, number: usize, is_thread: bool) -> (Vec<Pyramid<Visits>>, Vec<Quiver>) {
        let (mut rows, mut launches) = (Vec::new(), Vec::new());
        if is_thread {
            let thread = std::mem::take(grown(&mut self.threads, number));
            rows.extend(thread.depths.into_iter().map(|it| it.row.finish(self.disk)));
            let marks = thread.marks.finish(self.disk);
            if marks.count() > 0 || rows.is_empty() {
                rows.push(marks);
            }
            launches.push(thread.launches);
        } else {
            for level in std::mem::take(grown(&mut self.streams, number)) {
                rows.push(level.row.finish(self.disk));
                launches.push(level.launches);
            }
        }
        let quivers = launches.into_iter().map(|builder| Quiver {
            cause: Cause::Launch,
            leaves: is_thread,
            arrows: builder.finish(self.disk),
        });
        (rows, quivers.filter(|it| it.arrows.count() > 0).collect())
    }

    #[cold]
    fn enter_new_depth(&mut self, thread: usize, time_ns: u64, name: NameId, visits: u64) {
        let own = grown(&mut self.threads, thread);
        if own.open < MAX_DEPTH {
            grown(&mut own.depths, own.open);
            self.enter(thread, time_ns, name, visits);
        } else {
            own.open += 1;
            self.is_too_deep = true;
        }
    }
}

impl Follower for Node<'_> {
    fn names(&mut self, names: &[Name]) {
        let number = |name: &Name| {
            let next = self.all_names.len() as u32;
            let key = (name.kind, name.text.clone());
            *self.all_names.entry(key).or_insert(next)
        };
        self.names = names.iter().map(number).collect();
    }

    #[inline(always)]
    fn enter(&mut self, thread: usize, time_ns: u64, name: NameId, visits: u64) {
        if let Some(own) = self.threads.get_mut(thread)
            && let Some(depth) = own.depths.get_mut(own.open)
        {
            (depth.start_ns, depth.visits) = (time_ns, visits);
            depth.name = self.names[name.0 as usize];
            own.open += 1;
        } else {
            self.enter_new_depth(thread, time_ns, name, visits);
        }
    }

    #[inline(always)]
    fn leave(&mut self, thread: usize, time_ns: u64) {
        let own = &mut self.threads[thread];
        own.open -= 1;
        if let Some(depth) = own.depths.get_mut(own.open) {
            let visit = Visits::of(depth.start_ns, time_ns, depth.name, depth.visits);
            depth.row.push(visit, self.disk);
        }
    }

    fn mark(&mut self, thread: usize, time_ns: u64, name: NameId) {
        let mark = Visits::of(time_ns, time_ns, self.names[name.0 as usize], 1);
        grown(&mut self.threads, thread).marks.push(mark, self.disk);
    }

    fn launch(&mut self, thread: usize, time_ns: u64, id: u64, (stream, start_ns): (usize, u64)) {
        if self.launchers.last().is_none_or(|last| last.1 != thread) {
            self.launchers.push((id, thread));
        }
        let arrow = Far::seen_from(time_ns, self.end(stream, false) as u32, start_ns);
        (grown(&mut self.threads, thread).launches).push(arrow, self.disk);
    }

    fn work(&mut self, stream: usize, level: usize, time_ns: u64, work: Work) {
        if level >= MAX_DEPTH {
            self.is_too_deep = true;
            return;
        }
        let arrow = work.launch.map(|launch| {
            let after = self.launchers.partition_point(|it| it.0 <= launch.id);
            let thread = self.end(self.launchers[after - 1].1, true);
            Far::seen_from(time_ns, thread as u32, launch.time_ns)
        });
        let level = grown(grown(&mut self.streams, stream), level);
        let visit = Visits::of(time_ns, work.end_ns, self.names[work.name.0 as usize], 1);
        level.row.push(visit, self.disk);
        if let Some(arrow) = arrow {
            level.launches.push(arrow, self.disk);
        }
    }
}
