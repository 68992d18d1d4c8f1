//! Reads the nodes of a large run ahead of their analysis, on other threads.
//!
//! That takes the waiting for the file system, the decompressing and the summing off the thread
//! that analyses.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, SyncSender};

use ergscope_model::mpi::Traffic;
use ergscope_model::{Activities, Details, Event, Fact, Profile, Reading, Sink, Source, Stint};

use crate::{Error, Reader};

/// A run of no more nodes than this is read in turn.
const FEW_NODES: usize = 64;
const MAX_THREADS: usize = 3;
/// Nodes are handed over so many at a time.
const BATCH_NODES: usize = 8;
const BATCHES_AHEAD: usize = 12;
/// A larger file is not read ahead.
const MAX_BYTES: u64 = 8 << 20;
/// Nor is one that comes to more facts, or to more readings, cells and other records.
const MAX_FACTS: usize = 1 << 13;
const MAX_RECORDS: usize = 1 << 16;

enum Part {
    Profile(Profile),
    Details(Details),
    Traffic(Traffic),
    Readings(usize, Vec<Reading>),
}

/// A sound file's facts, and what it replays to a sink that needs no slices. Each serves once.
#[derive(Default)]
pub struct Ahead {
    pub facts: Option<Vec<Fact>>,
    /// `None` for a trace, and for too much.
    parts: Option<Vec<Part>>,
    records: usize,
}

impl Sink for Ahead {
    fn needs_slices(&self) -> bool {
        false
    }

    fn stint(&mut self, _: Stint, _: impl Iterator<Item = (u64, Event)>) {
        self.parts = None;
    }

    fn activities(&mut self, _: Activities) {
        self.parts = None;
    }

    fn profile(&mut self, profile: Profile) {
        self.keep(Part::Profile(profile));
    }

    fn details(&mut self, details: Details) {
        self.keep(Part::Details(details));
    }

    fn traffic(&mut self, traffic: Traffic) {
        self.keep(Part::Traffic(traffic));
    }

    fn readings(&mut self, sensor: usize, readings: &[Reading]) {
        self.keep(Part::Readings(sensor, readings.to_vec()));
    }
}

impl Ahead {
    fn keep(&mut self, part: Part) {
        self.records += match &part {
            Part::Profile(Profile {
                paths,
                threads,
                devices,
            }) => {
                let slices = threads
                    .iter()
                    .map(|it| &it.slices)
                    .chain(devices.iter().map(|it| &it.slices));
                paths.count()
                    + slices
                        .flatten()
                        .map(|slice| 1 + slice.cells.len())
                        .sum::<usize>()
            }
            Part::Details(details) => details.paths.count() + details.list.len(),
            Part::Traffic(traffic) => traffic.paths.count() + traffic.list.len(),
            Part::Readings(_, readings) => 1 + readings.len(),
        };
        self.parts.take_if(|_| self.records > MAX_RECORDS);
        if let Some(parts) = &mut self.parts {
            parts.push(part);
        }
    }

    /// With the size of the file. Whatever goes wrong is found again when the file is read in turn.
    fn read(path: &Path) -> Option<(Self, u64)> {
        let mut reader = Reader::open(path)
            .ok()
            .filter(|it| it.bytes() <= MAX_BYTES)?;
        let mut facts = Vec::new();
        let mut keep = |fact| facts.extend((facts.len() < MAX_FACTS).then_some(fact));
        reader
            .facts(&mut keep)
            .ok()
            .filter(|()| facts.len() < MAX_FACTS)?;
        let mut ahead = Self {
            facts: Some(facts),
            parts: Some(Vec::new()),
            records: 0,
        };
        reader.replay(&mut ahead).ok()?;
        reader.damage().is_none().then_some((ahead, reader.bytes()))
    }

    /// False if the file has to be read after all.
    pub fn replay(&mut self, sink: &mut impl Sink) -> bool {
        let Some(parts) = self.parts.take_if(|_| !sink.needs_slices()) else {
            return false;
        };
        for part in parts {
            match part {
                Part::Profile(profile) => sink.profile(profile),
                Part::Details(details) => sink.details(details),
                Part::Traffic(traffic) => sink.traffic(traffic),
                Part::Readings(sensor, readings) => sink.readings(sensor, &readings),
            }
        }
        true
    }
}

/// Files to read ahead, and where their content is awaited.
struct Order<'a>(&'a [PathBuf], SyncSender<Batch>);

type Batch = Vec<Option<(Ahead, u64)>>;

impl Order<'_> {
    fn fill(self) {
        let batch = self.0.iter().map(|file| Ahead::read(file));
        // Nobody awaits it once the analysis has failed.
        drop(self.1.send(batch.collect()));
    }
}

/// Reading takes longer than analysing, so this thread fills orders too rather than wait.
fn receive(batch: &Receiver<Batch>, orders: &Mutex<Receiver<Order<'_>>>) -> Option<Batch> {
    // A thread that holds the lock is about to take the first order, if there is one.
    let take = || orders.try_lock().ok()?.try_recv().ok();
    loop {
        if let Ok(batch) = batch.try_recv() {
            return Some(batch);
        }
        match take() {
            Some(order) => order.fill(),
            None => return batch.recv().ok(),
        }
    }
}

/// Gives `each` a reader of every file, in order, until it fails.
pub fn read_nodes<'a, E: From<Error>>(
    files: &[PathBuf],
    mut each: impl FnMut(Reader<'a>) -> Result<(), E>,
) -> Result<(), E> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = (cores - 1).min(MAX_THREADS);
    if threads == 0 || files.len() <= FEW_NODES {
        return files.iter().try_for_each(|it| each(Reader::open(it)?));
    }
    let (desk, orders) = mpsc::channel();
    let orders = &Mutex::new(orders);
    // The threads end when `desk` is dropped.
    std::thread::scope(move |scope| {
        let take = || orders.lock().ok()?.recv().ok();
        for _ in 0..threads {
            let work = move || std::iter::from_fn(take).for_each(Order::fill);
            // If it cannot start, the others have more to do.
            drop(std::thread::Builder::new().spawn_scoped(scope, work));
        }
        let mut placed = files.chunks(BATCH_NODES).map(move |files| {
            let (sender, batch) = mpsc::sync_channel(1);
            drop(desk.send(Order(files, sender)));
            (files, batch)
        });
        let mut awaited: VecDeque<_> = placed.by_ref().take(BATCHES_AHEAD).collect();
        while let Some((files, batch)) = awaited.pop_front() {
            let mut batch = receive(&batch, orders).into_iter().flatten();
            awaited.extend(placed.next());
            for file in files {
                let mut reader = Reader::open(file)?;
                if let Some((ahead, bytes)) = batch.next().flatten() {
                    reader.take_over(ahead, bytes);
                }
                each(reader)?;
            }
        }
        Ok(())
    })
}
