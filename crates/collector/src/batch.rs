//! What one drain worker has read and not yet written.

use std::io;

use ergscope_model::{Activities, Activity, CodePart, Fold, PathId, Paths};
use ergscope_store::{Packer, TraceEncoder};
use rustc_hash::FxHashMap;

use crate::details::Sums;
use crate::names::ProcessNames;
use crate::notes::Notes;
use crate::output::Output;

/// Frames stay near 1 MiB: large enough to compress well, small enough to stay in cache.
const TRACE_BYTES: usize = 512 << 10;
const DETAIL_BYTES: usize = 2 << 20;
const RECORDS: usize = 32 << 10;

/// How much of what is read gets kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Events,
    Totals { slice_ns: u64, slice_ticks: u64 },
}

/// Where a thread's events go.
pub enum Events {
    Kept(TraceEncoder),
    Folded(Box<Fold>),
}

/// The call paths that processes have named in a batch.
#[derive(Default)]
pub struct KnownPaths {
    pub paths: Paths,
    /// By process and its own id for the path.
    ids: FxHashMap<(u32, u32), PathId>,
}

impl KnownPaths {
    pub fn id(&mut self, process: u32, path: u32, names: &ProcessNames) -> PathId {
        let paths = &mut self.paths;
        *self.ids.entry((process, path)).or_insert_with(|| {
            let outward: Vec<_> = names.path_outward(path).collect();
            outward
                .iter()
                .rev()
                .fold(PathId::ROOT, |parent, &name| paths.child(parent, name))
        })
    }
}

/// GPU work, with the paths that launched it.
#[derive(Default)]
pub struct GpuWork {
    pub list: Vec<Activity>,
    pub paths: KnownPaths,
}

pub struct Batch {
    pub events: Events,
    pub gpu: GpuWork,
    pub sums: Sums,
    pub mpi: crate::mpi::Calls,
    pub notes: Notes,
    packer: Packer,
}

impl Batch {
    pub fn new(detail: Detail) -> io::Result<Self> {
        let events = match detail {
            Detail::Events => Events::Kept(TraceEncoder::default()),
            Detail::Totals {
                slice_ns,
                slice_ticks,
            } => Events::Folded(Box::new(Fold::new(slice_ns, slice_ticks))),
        };
        Ok(Self {
            events,
            gpu: GpuWork::default(),
            sums: Sums::default(),
            mpi: crate::mpi::Calls::new(detail == Detail::Events),
            notes: Notes::default(),
            packer: Packer::new()?,
        })
    }

    pub fn write_if_full(&mut self, output: &Output) {
        let events_full = match &self.events {
            Events::Kept(encoder) => encoder.bytes() >= TRACE_BYTES,
            Events::Folded(fold) => fold.size() >= RECORDS,
        };
        if events_full
            || self.gpu.list.len() + self.mpi.size() >= RECORDS
            || self.sums.bytes() >= DETAIL_BYTES
        {
            self.write(output);
        }
    }

    fn write_details(&mut self, output: &Output) {
        let mut sums = std::mem::take(&mut self.sums);
        for ([code, total_bytes, offset], bytes) in sums.code.drain(..) {
            let part = CodePart {
                code,
                total_bytes,
                offset,
                bytes: &bytes,
            };
            output.append(self.packer.code(part), 0);
        }
        let details = sums.finish();
        if !details.list.is_empty() {
            output.append(self.packer.details(&details), 0);
        }
    }

    pub fn write(&mut self, output: &Output) {
        std::mem::take(&mut self.notes).write(output);
        self.write_details(output);
        self.mpi.write(&mut self.packer, output);
        let GpuWork { list, paths } = std::mem::take(&mut self.gpu);
        let paths = paths.paths;
        let activities = Activities { paths, list };
        let gpu_records = activities.list.len() as u64;
        match &mut self.events {
            Events::Kept(encoder) => {
                if encoder.bytes() > 0 {
                    let events = encoder.events();
                    output.append(self.packer.trace(encoder), events);
                }
                if gpu_records > 0 {
                    output.append(self.packer.activities(&activities), gpu_records);
                }
            }
            Events::Folded(fold) => {
                fold.activities(activities);
                if fold.size() > 0 {
                    let profile = fold.take();
                    let events: u64 = profile.threads.iter().map(|stint| stint.events).sum();
                    output.append(self.packer.profile(&profile), events + gpu_records);
                }
            }
        }
    }
}
