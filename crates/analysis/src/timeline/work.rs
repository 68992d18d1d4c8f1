//! Sorts GPU work and ranges: by launch to number them, then by stream onto lanes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::ops::Range;

use ergscope_model::timeline::{Launch, Launches, Place, Work};
use ergscope_model::{Activities, Activity, Kind, NameId, PathId, Schedule, Shape};
use rustc_hash::FxHashMap;

use super::sorter::Sorter;
use super::threads::Threads;
use super::{Follower, Frame, Outlet, Tapes, widen};
use crate::tape::{Store, Writer};

/// Stream, start, length, name, bytes, shape, and of its launch: time, region, call and id.
/// Shape and region count from 1, and the call is 0 without a launch.
pub type Record = [u64; 10];

pub fn decode(record: Record, shapes: &[Shape]) -> (u64, Work) {
    let [_, start_ns, length_ns, name, bytes, shape, launch @ ..] = record;
    let [time_ns, region, call, id] = launch;
    let work = Work {
        name: NameId(name as u32),
        end_ns: start_ns + length_ns,
        bytes,
        shape: (shape as usize).checked_sub(1).map(|index| shapes[index]),
        launch: (call > 0).then_some(Launch {
            call,
            id,
            time_ns,
            region: (region as u32).checked_sub(1).map(NameId),
        }),
    };
    (start_ns, work)
}

/// A process, and a device's stream unless it is of ranges.
type Stream = (u32, Option<(NameId, u64)>);

#[derive(Default)]
pub struct Gathered {
    streams: FxHashMap<Stream, u64>,
    shapes: FxHashMap<Shape, u64>,
    /// The launching thread and time, then a [`Record`]'s first six fields and its region.
    by_launch: Sorter<9>,
    by_stream: Sorter<10>,
}

pub struct Placed {
    /// Each with the id of its process.
    pub lanes: Vec<(u32, Place, Tapes)>,
    pub shapes: Vec<Shape>,
    pub failure: Option<io::Error>,
}

fn number<T: Eq + std::hash::Hash>(numbers: &mut FxHashMap<T, u64>, key: T) -> u64 {
    let next = numbers.len() as u64;
    *numbers.entry(key).or_insert(next)
}

fn in_order<T>(numbers: FxHashMap<T, u64>) -> Vec<T> {
    let mut all: Vec<_> = numbers.into_iter().collect();
    all.sort_unstable_by_key(|it| it.1);
    all.into_iter().map(|it| it.0).collect()
}

impl Gathered {
    pub fn add(&mut self, batch: &Activities, frame: &Frame<'_>) {
        let selected = frame.selected(&batch.paths);
        let schedule = Schedule {
            within: frame.within_ns.clone(),
            switches: &[],
            thread_switches: &[],
        };
        for work in &batch.list {
            let path = work.launch.map_or(PathId::ROOT, |launch| launch.path);
            if (selected[path.index()] || frame.selects(work.name))
                && frame.has_process(work.process)
                && let Some(span_ns) = schedule.first_part(work.start_ns..work.end_ns)
            {
                let region = (path != PathId::ROOT).then(|| batch.paths.name(path));
                self.push(work, span_ns, region, selected[path.index()], frame);
            }
        }
    }

    fn push(
        &mut self,
        work: &Activity,
        span_ns: Range<u64>,
        region: Option<NameId>,
        is_launch_selected: bool,
        frame: &Frame<'_>,
    ) {
        let is_range = (frame.facts.name(work.name)).is_some_and(|name| name.0 == Kind::Range);
        let place = (!is_range).then_some((frame.name(work.device), work.stream));
        let stream = number(&mut self.streams, (work.process, place));
        let start = frame.common_ns(span_ns.start);
        let length = frame.common_ns(span_ns.end).saturating_sub(start);
        let (name, bytes) = (frame.name(work.name).0.into(), work.bytes);
        let shape = work.shape.map_or(0, |it| 1 + number(&mut self.shapes, it));
        let launch = work.launch.filter(|launch| {
            !is_range
                && is_launch_selected
                && !frame.facts.lacks.launch_times
                && frame.within_ns.contains(&launch.time_ns)
        });
        let Some(launch) = launch else {
            return (self.by_stream).push([stream, start, length, name, bytes, shape, 0, 0, 0, 0]);
        };
        let thread = u64::from(work.process) << 32 | u64::from(launch.tid);
        let region = region.map_or(0, |it| 1 + u64::from(frame.name(it).0));
        let time = frame.common_ns(launch.time_ns);
        (self.by_launch).push([
            thread, time, stream, start, length, name, bytes, shape, region,
        ]);
    }

    /// Also gives the threads their launches.
    pub fn place(
        mut self,
        threads: &mut Threads,
        span_ns: &mut Range<u64>,
        outlet: &mut Outlet<'_, impl Follower>,
    ) -> Placed {
        let Outlet { store, follower } = outlet;
        let ids = |thread: u64| [(thread >> 32) as u32, thread as u32];
        let mut launch = |threads: &mut Threads, ([thread, time_ns], work): ([u64; 2], _)| {
            widen(span_ns, time_ns..time_ns);
            threads.launch(ids(thread), time_ns, work, store);
        };
        let (mut open, mut id) = (None::<([u64; 2], Launches)>, 0);
        let numbered = self.by_launch.finish(|[thread, time, work @ .., region]| {
            id += 1;
            if let Some(call) = open.take_if(|it| it.0 != [thread, time]) {
                launch(threads, call);
            }
            let (first, count) = (id, 0);
            let (_, call) = open.get_or_insert(([thread, time], Launches { first, count }));
            call.count += 1;
            let mut record = [0, 0, 0, 0, 0, 0, time, region, call.first, id];
            record[..work.len()].copy_from_slice(&work);
            self.by_stream.push(record);
            if let Some(follower) = follower {
                let on = (work[0] as usize, work[1]);
                follower.launch(threads.number(ids(thread), time), time, id, on);
            }
        });
        if let Some(call) = open {
            launch(threads, call);
        }

        let (streams, shapes) = (in_order(self.streams), in_order(self.shapes));
        let (mut lanes, mut levels, mut current) = (Vec::new(), Levels::default(), 0);
        let sorted = self.by_stream.finish(|record| {
            let [stream, start_ns, length_ns, ..] = record;
            if stream as usize != current {
                lanes.extend(std::mem::take(&mut levels).finish(current, &streams, store));
                current = stream as usize;
            }
            widen(span_ns, start_ns..start_ns + length_ns);
            let level = levels.take(start_ns, length_ns);
            match follower {
                Some(follower) => {
                    follower.work(current, level, start_ns, decode(record, &shapes).1);
                }
                None => levels.write(level, record, store),
            }
        });
        if !streams.is_empty() {
            lanes.extend(levels.finish(current, &streams, store));
        }
        Placed {
            lanes,
            shapes,
            failure: numbered.and(sorted).err(),
        }
    }
}

/// The lanes of one stream. Each piece of work takes the first that is free.
#[derive(Default)]
struct Levels {
    /// Each with its last record.
    tapes: Vec<(Writer, Record)>,
    /// By the time at which they become free.
    busy: BinaryHeap<Reverse<(u64, usize)>>,
    free: BinaryHeap<Reverse<usize>>,
}

impl Levels {
    fn take(&mut self, start_ns: u64, length_ns: u64) -> usize {
        while let Some(&Reverse((end_ns, level))) = self.busy.peek()
            && end_ns <= start_ns
        {
            self.busy.pop();
            self.free.push(Reverse(level));
        }
        let Reverse(level) = self.free.pop().unwrap_or_else(|| {
            self.tapes.push(Default::default());
            Reverse(self.tapes.len() - 1)
        });
        self.busy.push(Reverse((start_ns + length_ns, level)));
        level
    }

    fn write(&mut self, level: usize, record: Record, store: &mut Store) {
        let (tape, last) = &mut self.tapes[level];
        tape.put_changes(last, record);
        tape.spill(store);
    }

    fn finish(self, number: usize, all: &[Stream], store: &mut Store) -> Vec<(u32, Place, Tapes)> {
        let (process, stream) = all[number];
        let lane = |((tape, _), level): ((Writer, Record), u32)| {
            let place = stream.map_or(Place::Ranges { level }, |(device, stream)| Place::Stream {
                device,
                stream,
                level,
            });
            let tapes = Tapes {
                number,
                steps: tape.finish(store),
                ..Tapes::default()
            };
            (process, place, tapes)
        };
        self.tapes.into_iter().zip(0..).map(lane).collect()
    }
}
