//! Traces that list each visit with its start and end, in any order, and join GPU work to its
//! launch by a number.
//!
//! A reader fills a [`Trace`] for each of its files. [`open`] nests the spans, finds the call path
//! of each launch, and sorts the processes into nodes.

mod launches;
mod nesting;
mod node;
mod ranks;
mod run;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ergscope_model::{Event, NameId, PathId, Paths, Shape, Warning, code};
use rustc_hash::FxHashMap;

pub(crate) use node::UNNUMBERED;
pub(crate) use run::{Part, in_natural_order, open};

use crate::Error;
use crate::names::Names;

/// Any time and any length is below this, so no sum of two overflows. It is the year 2116.
pub(crate) const MAX_NS: i64 = 1 << 62;
/// Of one file.
pub(crate) const MAX_THREADS: usize = 1 << 20;

/// One visit of a region.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub start_ns: i64,
    pub end_ns: i64,
    pub name: NameId,
    /// From [`Trace::link`], or 0.
    pub link: u32,
}

#[derive(Default)]
pub(crate) struct Thread {
    pub tid: u32,
    pub spans: Vec<Span>,
    /// Marks and metrics.
    pub points: Vec<(i64, Event)>,
}

/// A kernel, a copy or a range.
#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    pub start_ns: i64,
    pub end_ns: i64,
    pub name: NameId,
    /// `None` for a range.
    pub device: Option<NameId>,
    pub stream: u64,
    /// 0 if unknown.
    pub bytes: u64,
    /// That of its launch, or 0.
    pub correlation: u64,
    /// From [`Trace::shape`], or 0.
    pub shape: u32,
    /// One more than its place in [`Trace::counts`], or 0.
    pub counts: u32,
    pub launch: Option<Launch>,
}

#[derive(Clone, Copy)]
pub(crate) struct Launch {
    path: PathId,
    tid: u32,
    /// `None` if only a region around the call was recorded.
    time_ns: Option<i64>,
}

/// What a hardware counter counted in one kernel.
#[derive(Clone, Copy)]
pub(crate) struct Count {
    pub counter: NameId,
    pub adds: bool,
    pub value: f64,
}

#[derive(Default)]
pub(crate) struct Process {
    pub pid: u32,
    pub name: String,
    pub rank: Option<u32>,
    pub host: Option<String>,
    pub threads: Vec<Thread>,
    pub work: Vec<Work>,
}

/// What only some spans have.
#[derive(Clone, Copy)]
struct Link {
    /// That of the work that it launched, or 0.
    correlation: u64,
    bytes: u64,
    visits: u64,
}

/// The processes of one file, or of the files of one process.
#[derive(Default)]
pub(crate) struct Trace {
    pub path: PathBuf,
    pub names: Names,
    pub processes: Vec<Process>,
    pub counts: Vec<Vec<Count>>,
    /// Spans with this name only show where a launch was, and are no visits.
    pub placeholder: Option<NameId>,
    /// What its times count from.
    pub origin_ns: i64,
    /// For the processes that state none of their own.
    pub host: Option<String>,
    /// Whether its host is only the name of its folder.
    pub is_host_guessed: bool,
    pub rank: Option<u32>,
    pub command: Option<Vec<String>>,
    pub metadata: BTreeMap<String, String>,
    pub warnings: Vec<Warning>,
    /// The file that breaks off, and where.
    pub cut: Option<(PathBuf, String)>,
    span_ns: Option<Range<i64>>,
    /// The end of the GPU work that starts at 0, which is not yet in the span.
    zero_work_end_ns: Option<i64>,
    links: Vec<Link>,
    shapes: Vec<Shape>,
    shape_ids: FxHashMap<Shape, u32>,
    /// Those of the launches.
    paths: Paths,
}

impl Trace {
    pub(crate) fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            ..Self::default()
        }
    }

    /// Makes the trace last at least from `start_ns` to `end_ns`. Every time must pass through it.
    #[inline]
    pub(crate) fn cover(&mut self, start_ns: i64, end_ns: i64) {
        let span = self.span_ns.get_or_insert(start_ns..end_ns);
        *span = span.start.min(start_ns)..span.end.max(end_ns);
    }

    /// In place of [`Trace::cover`], for GPU work. [`Trace::settle_work`] must follow.
    #[inline]
    pub(crate) fn cover_work(&mut self, start_ns: i64, end_ns: i64) {
        match start_ns {
            0 => self.zero_work_end_ns = self.zero_work_end_ns.max(Some(end_ns)),
            _ => self.cover(start_ns, end_ns),
        }
    }

    /// A tracer writes 0 for a time that it lost. That shows if all else starts after `late_ns`.
    pub(crate) fn settle_work(&mut self, late_ns: i64) {
        let Some(end_ns) = self.zero_work_end_ns.take() else {
            return;
        };
        if self.span_ns.as_ref().is_none_or(|it| it.start <= late_ns) {
            return self.cover(0, end_ns);
        }
        let is_lost = |work: &mut Work| work.start_ns == 0 && work.device.is_some();
        let processes = self.processes.iter_mut();
        let count: usize = processes
            .map(|it| it.work.extract_if(.., is_lost).count())
            .sum();
        let message = format!(
            "GPU records that start at 0, long before all others ({count} in all), have lost \
             their times and are left out"
        );
        self.warn(code::DAMAGED_INPUT, message);
    }

    pub(crate) fn end_ns(&self) -> Option<i64> {
        let end_ns = self.span_ns.as_ref().map(|span| span.end);
        end_ns.max(self.zero_work_end_ns)
    }

    /// For a span that may have launched work, which then moved `bytes` unless it says otherwise.
    pub(crate) fn link(&mut self, correlation: u64, bytes: u64) -> u32 {
        if correlation == 0 {
            return 0;
        }
        self.add_link(Link {
            correlation,
            bytes,
            visits: 1,
        })
    }

    /// In place of [`Trace::link`], for a span that stands for more visits than one, or for none.
    pub(crate) fn visits(&mut self, visits: u64) -> u32 {
        self.add_link(Link {
            correlation: 0,
            bytes: 0,
            visits,
        })
    }

    fn add_link(&mut self, link: Link) -> u32 {
        self.links.push(link);
        self.links.len().try_into().unwrap_or(0)
    }

    fn link_of(&self, span: &Span) -> Option<Link> {
        Some(self.links[span.link.checked_sub(1)? as usize])
    }

    /// Every name that a process of it refers to, any number of times.
    fn names_of<'a>(&'a self, process: &'a Process) -> impl Iterator<Item = NameId> {
        let of_thread = |thread: &'a Thread| {
            let points = thread.points.iter().filter_map(|point| match point.1 {
                Event::Mark(name) | Event::Metric(name, _) => Some(name),
                _ => None,
            });
            thread.spans.iter().map(|span| span.name).chain(points)
        };
        let of_work = |work: &Work| {
            let counts = work
                .counts
                .checked_sub(1)
                .map(|it| &self.counts[it as usize]);
            let counters = counts.into_iter().flatten().map(|count| count.counter);
            counters.chain([work.name]).chain(work.device)
        };
        // A launch's path is made of its process's spans, and perhaps the placeholder.
        (process.threads.iter().flat_map(of_thread))
            .chain(process.work.iter().flat_map(of_work))
            .chain(self.placeholder)
    }

    pub(crate) fn shape(&mut self, shape: Shape) -> u32 {
        if shape == Shape::default() {
            return 0;
        }
        *self.shape_ids.entry(shape).or_insert_with(|| {
            self.shapes.push(shape);
            self.shapes.len() as u32
        })
    }

    pub(crate) fn warn(&mut self, code: &str, message: impl std::fmt::Display) {
        let message = format!("{}: {message}", file_name(&self.path));
        self.warnings.push(Warning::new(code, message));
    }

    /// Sorts and checks what was read.
    fn finish(&mut self) -> Result<(), Error> {
        if let Some((path, place)) = &self.cut {
            let message = format!(
                "{} breaks off at {place}, so later records are missing; copy the file again, or \
                 let the profiler finish",
                file_name(path)
            );
            (self.warnings).push(Warning::new(code::DAMAGED_INPUT, message));
        }
        if self.end_ns().unwrap_or(0).saturating_add(self.origin_ns) >= MAX_NS {
            let message = "its times reach past the year 2116; check their unit";
            return Err(Error::new(&self.path, message));
        }
        if self.processes.is_empty() {
            self.processes.push(Process::default());
        }
        (self.find_launches()).map_err(|message| Error::new(&self.path, message))?;
        for process in &mut self.processes {
            process.host = process.host.take().or_else(|| self.host.clone());
            process.rank = process.rank.or(self.rank);
        }
        Ok(())
    }
}

fn file_name(path: &Path) -> impl std::fmt::Display {
    path.file_name().unwrap_or_default().display()
}

/// The name of a copy between places that start with `H` for the host or `D` for a device.
pub(crate) fn direction(from: u8, to: u8) -> &'static str {
    match (from, to) {
        (b'H', b'D') => "host_to_device",
        (b'D', b'H') => "device_to_host",
        (b'D', b'D') => "device_to_device",
        (b'H', b'H') => "host_to_host",
        (b'P', b'P') => "peer_to_peer",
        _ => "other",
    }
}
