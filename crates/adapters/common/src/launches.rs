//! Remembers who asked for GPU work until the vendor reports it.
//!
//! The launching thread only appends to a list. Whichever thread delivers records indexes that
//! list by correlation id. A kernel's entry goes when its record arrives. Nothing says when a
//! graph's last record has arrived, or that a failed or captured launch will have none, so those
//! entries age out in two generations.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Mutex, MutexGuard};

use rustc_hash::FxHashMap;

use crate::calls::Work;
use crate::separate::{Gpu, Separator};
use crate::{Direction, NameKind, Origin, Recorder, lock};

/// An entry outlives at least this many newer ones that still wait. Fills a table of 2^17 slots.
const GENERATION: usize = 114_688;

/// A launching thread indexes the list itself at this length, which takes a silent vendor.
const LONGEST_LIST: usize = 1 << 16;

/// A call that asked for GPU work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Where it was made.
    pub origin: Origin,
    /// What it asked for.
    pub work: Work,
    /// What else the call tells.
    pub detail: Detail,
}

/// What a call tells about its work that the vendor's record does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Nothing.
    None,
    /// The direction and the bytes that the caller named.
    Transfer(Option<Direction>, u64),
    /// The kernel's blocks, and the threads of each.
    Grid([u32; 3], [u16; 3]),
    /// The kernel's [`shape`](crate::separate::shape), under `--separate`.
    Shape(u64),
    /// `--separate` launched it again.
    Repeat,
    /// `--separate` asked for it, under this name.
    Upkeep(u32),
}

impl Launch {
    /// A call that `--separate` made.
    pub fn own(work: Work, detail: Detail) -> Self {
        Self {
            origin: Origin::default(),
            work,
            detail,
        }
    }
}

impl Detail {
    /// The name to record for a kernel that ran, which `separator` gets to hear of.
    pub fn name_kernel<G: Gpu>(
        self,
        recorder: Recorder,
        separator: Option<&Separator<G>>,
        text: &[u8],
        duration_ns: u64,
    ) -> u32 {
        let shape = match self {
            Self::Repeat => return recorder.define(NameKind::Repeat, text),
            Self::Upkeep(name) => return name,
            Self::Shape(shape) => Some(shape),
            Self::None | Self::Transfer(..) | Self::Grid(..) => None,
        };
        if let Some(separator) = separator {
            separator.finished(text, shape, duration_ns);
        }
        recorder.define(NameKind::Kernel, text)
    }

    /// The name to record for a transfer that ran.
    pub fn name_transfer(self, recorder: Recorder, direction: Direction) -> u32 {
        match self {
            Self::Upkeep(name) => name,
            _ => recorder.define_copy(direction),
        }
    }
}

/// Launches by correlation id, in bounded memory.
#[derive(Default)]
pub struct Launches {
    list: Apart<Mutex<VecDeque<(u64, Launch)>>>,
    index: Apart<Mutex<Index>>,
}

/// Keeps the launching and the delivering thread off each other's cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

#[derive(Default)]
struct Index {
    young: FxHashMap<u64, Launch>,
    old: FxHashMap<u64, Launch>,
    /// Taken from the list, and not yet filed by id.
    queue: VecDeque<(u64, Launch)>,
    /// The highest id that aged out.
    forgotten: Option<u64>,
    missed_forgotten: bool,
    warned: bool,
}

impl Launches {
    /// Notes a launch, before the vendor starts on it.
    #[inline]
    pub fn push(&self, id: u64, launch: Launch) {
        self.push_with(|| id, launch);
    }

    /// Likewise, with an id that is made under the list's lock and so needs none of its own.
    #[inline]
    pub fn push_with(&self, make_id: impl FnOnce() -> u64, launch: Launch) -> u64 {
        let mut list = lock(&self.list.0);
        let id = make_id();
        list.push_back((id, launch));
        if list.len() >= LONGEST_LIST {
            drop(list);
            self.lookup().catch_up();
        }
        id
    }

    /// Starts on a batch of records.
    pub fn lookup(&self) -> Lookup<'_> {
        Lookup {
            list: &self.list.0,
            index: lock(&self.index.0),
        }
    }
}

/// The delivering thread's hold on [`Launches`].
pub struct Lookup<'a> {
    list: &'a Mutex<VecDeque<(u64, Launch)>>,
    index: MutexGuard<'a, Index>,
}

impl Lookup<'_> {
    /// The launch behind a record, which is a kernel's or a transfer's.
    #[inline]
    pub fn find(&mut self, id: u64, is_kernel: bool) -> Option<Launch> {
        // Most kernels are reported in the order of their launches, and so are never filed.
        let queue = &mut self.index.queue;
        let is_it = |entry: &(u64, Launch)| entry.0 == id && entry.1.work == Work::OneKernel;
        if is_kernel && queue.front().is_some_and(is_it) && queue.get(1).is_none_or(|it| it.0 != id)
        {
            return queue.pop_front().map(|(_, launch)| launch);
        }
        self.search(id, is_kernel)
    }

    fn search(&mut self, id: u64, is_kernel: bool) -> Option<Launch> {
        let found = self.index.find(id, is_kernel).or_else(|| {
            self.take_list();
            self.index.find(id, is_kernel)
        });
        if found.is_none() && id != 0 && Some(id) <= self.index.forgotten {
            self.index.missed_forgotten = true;
        }
        found
    }

    /// Ends the batch. Warns, once, if a record came after its launch had aged out.
    pub fn finish(mut self, recorder: Recorder) {
        if self.index.missed_forgotten && !mem::replace(&mut self.index.warned, true) {
            let message = format!(
                "some GPU work was reported more than {GENERATION} launches after its own, \
                 and is listed outside the region that launched it"
            );
            recorder.warn("limit_reached", &message);
        }
    }

    fn catch_up(&mut self) {
        self.index.file_queue();
        self.take_list();
        self.index.file_queue();
    }

    /// The queue must be empty.
    fn take_list(&mut self) {
        mem::swap(&mut *lock(self.list), &mut self.index.queue);
        // Such an entry replaces an earlier one, with other threads' in between.
        if (self.index.queue.iter()).any(|(_, launch)| launch.detail != Detail::None) {
            self.index.file_queue();
        }
    }
}

impl Index {
    fn file(&mut self, id: u64, launch: Launch) {
        if self.young.len() >= GENERATION {
            self.forgotten = self.forgotten.max(self.old.keys().copied().max());
            self.old.clear();
            mem::swap(&mut self.young, &mut self.old);
        }
        self.young.insert(id, launch);
    }

    fn file_queue(&mut self) {
        while let Some((id, launch)) = self.queue.pop_front() {
            self.file(id, launch);
        }
    }

    fn find(&mut self, id: u64, is_kernel: bool) -> Option<Launch> {
        if let Some(launch) = self.find_filed(id, is_kernel) {
            return Some(launch);
        }
        while let Some((next, launch)) = self.queue.pop_front() {
            let is_found = next == id && self.queue.front().is_none_or(|later| later.0 != id);
            if next != id || is_found && !(is_kernel && launch.work == Work::OneKernel) {
                self.file(next, launch);
            }
            if is_found {
                return Some(launch);
            }
        }
        None
    }

    fn find_filed(&mut self, id: u64, is_kernel: bool) -> Option<Launch> {
        [&mut self.young, &mut self.old]
            .into_iter()
            .find_map(|generation| {
                let launch = *generation.get(&id)?;
                if is_kernel && launch.work == Work::OneKernel {
                    generation.remove(&id);
                }
                Some(launch)
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(path: u32, work: Work) -> Launch {
        Launch {
            origin: Origin {
                path,
                ..Origin::default()
            },
            work,
            detail: Detail::None,
        }
    }

    #[test]
    fn a_graph_answers_for_all_its_kernels_and_a_launch_for_one() {
        let launches = Launches::default();
        let (graph, single) = (launch(1, Work::Several), launch(2, Work::OneKernel));
        launches.push(7, graph);
        launches.push(u64::MAX, single);
        let mut lookup = launches.lookup();
        assert_eq!(lookup.find(u64::MAX, false), Some(single));
        assert_eq!(lookup.find(u64::MAX, true), Some(single));
        assert_eq!(lookup.find(u64::MAX, true), None);
        for _ in 0..3 {
            assert_eq!(lookup.find(7, true), Some(graph));
        }
    }

    #[test]
    fn a_second_entry_replaces_the_first_in_any_order_of_records() {
        let launches = Launches::default();
        let numbered = |path| launch(path, Work::OneKernel);
        for (id, path) in [(1, 1), (1, 2), (2, 3), (3, 4), (3, 5)] {
            launches.push(id, numbered(path));
        }
        let found = [3, 1, 2, 3].map(|id| launches.lookup().find(id, true));
        assert_eq!(
            found,
            [Some(5), Some(2), Some(3), None].map(|it| it.map(numbered))
        );
        let shaped = Launch {
            detail: Detail::Shape(9),
            ..numbered(6)
        };
        for (id, launch) in [(4, numbered(6)), (5, numbered(7)), (4, shaped)] {
            launches.push(id, launch);
        }
        assert_eq!(launches.lookup().find(4, true), Some(shaped));
    }

    #[test]
    fn a_slow_kernel_is_found_after_ten_million_quick_ones() {
        let launches = Launches::default();
        let slow = launch(1, Work::OneKernel);
        launches.push(1, slow);
        for batch in 1..=10_000 {
            let ids = (0..1000).map(|n| (batch * 1000 + n) * 64);
            ids.clone()
                .for_each(|id| launches.push(id, launch(2, Work::OneKernel)));
            let mut lookup = launches.lookup();
            assert!(ids.into_iter().all(|id| lookup.find(id, true).is_some()));
        }
        let mut lookup = launches.lookup();
        assert_eq!(lookup.find(1, true), Some(slow));
        assert!(lookup.index.young.capacity() < 10_000);
    }

    #[test]
    fn unanswered_launches_age_out_and_a_late_record_is_noticed() {
        let launches = Launches::default();
        let last = 1_000_000;
        (1..=last).for_each(|id| launches.push(id, launch(3, Work::Several)));
        assert!(lock(&launches.list.0).capacity() <= LONGEST_LIST);
        let mut lookup = launches.lookup();
        assert!(lookup.find(last - GENERATION as u64, true).is_some());
        assert!(lookup.find(last + 1, true).is_none());
        assert!(!lookup.index.missed_forgotten);
        assert!(lookup.find(1, true).is_none());
        assert!(lookup.index.missed_forgotten);
        assert!(lookup.index.young.capacity() + lookup.index.old.capacity() <= 2 * GENERATION);
    }
}
