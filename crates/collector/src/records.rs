//! The rarer records of a lane: all but plain enters and exits.

use std::array::from_fn;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{MutexGuard, PoisonError};

use ergscope_model::{Activity, Event, Launch, NameId, PathId, Shape, Subject, Thread};
use ergscope_wire::adapter;
use ergscope_wire::detail::Detail;
use ergscope_wire::record::{ACTIVITY_WORDS, CODE_HEAD_WORDS, Op, activity_from, shape_from};

use crate::batch::GpuWork;
use crate::details::{self, Sums};
use crate::lane::Context;
use crate::names::readable;
use crate::notes::Notes;
use crate::ranges::{Ranges, Start};

/// Where they go.
pub struct Reader<'a> {
    pub thread: Thread,
    pub context: &'a Context<'a>,
    pub gpu: &'a mut GpuWork,
    pub sums: &'a mut Sums,
    pub mpi: &'a mut crate::mpi::Calls,
    pub notes: &'a mut Notes,
}

impl Reader<'_> {
    /// Returns the lane's time after the record, and its event if it is one.
    #[inline(never)]
    pub fn rare_record(
        &mut self,
        op: Op,
        argument: u32,
        payload: &[AtomicU64],
        ticks: u64,
        open: &[NameId],
    ) -> (u64, Option<Event>) {
        let name = self.context.names.on_node(argument);
        let word = |index: usize| payload[index].load(Relaxed);
        let bytes_from = |first: usize| -> Vec<u8> {
            (first..payload.len())
                .flat_map(|index| word(index).to_le_bytes())
                .take(argument as usize)
                .collect()
        };
        let text = || bytes_from(0);
        match op {
            Op::Time => return (word(0), None),
            Op::Reopen => return (ticks, Some(Event::Reopen(name))),
            Op::Mark => return (ticks, Some(Event::Mark(name))),
            Op::Metric => return (ticks, Some(Event::Metric(name, f64::from_bits(word(0))))),
            Op::Activity => self.activity(activity_from(from_fn(word)), None),
            Op::Kernel => {
                let shape = shape_from(from_fn(|index| word(ACTIVITY_WORDS + index)));
                self.activity(activity_from(from_fn(word)), Some(known_shape(shape)));
            }
            Op::Detail => match Detail::from_words(from_fn(word)) {
                Some(detail) => self.detail(detail, ticks),
                None => self.context.damage.note(),
            },
            Op::Arguments => self.arguments(&text(), open, ticks),
            Op::Code => {
                let part = (from_fn(word), bytes_from(CODE_HEAD_WORDS));
                self.sums.code.push(part);
            }
            // The lane reads these itself.
            Op::Enter | Op::Exit | Op::Mpi | Op::Untimed => {}
            Op::Counts => self.counts(payload, open, ticks),
            Op::Metadata => self.notes.metadata(ticks, &text()),
            Op::Warning => self.notes.warning(&text()),
            Op::EndedOuter => self.notes.mismatch(name, open.last().copied()),
            Op::EndedNothing => self.notes.mismatch(name, None),
            Op::RangeStart => {
                let tid = self.thread.tid;
                let start = Start { name, tid, ticks };
                let stop = self.ranges().start(word(0), start);
                stop.inspect(|&stop| self.range(start, stop));
            }
            Op::RangeStop => {
                let start = self.ranges().stop(word(0), ticks);
                start.inspect(|&start| self.range(start, ticks));
            }
        }
        (ticks, None)
    }

    fn ranges(&self) -> MutexGuard<'_, Ranges> {
        let ranges = self.context.ranges.lock();
        ranges.unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps each part of a range that lies in its starting thread's measured time.
    pub fn range(&mut self, start: Start, stop_ticks: u64) {
        let (schedule, clock) = (self.context.schedule_of(start.tid), self.context.clock);
        let mut rest = start.ticks..stop_ticks.max(start.ticks);
        while let Some(part) = schedule.first_part(rest.clone()) {
            self.gpu.list.push(Activity {
                process: self.thread.process,
                name: start.name,
                device: NameId::default(),
                stream: 0,
                start_ns: clock.boot_ns(part.start),
                end_ns: clock.boot_ns(part.end),
                bytes: 0,
                launch: None,
                shape: None,
            });
            rest.start = part.end;
            if rest.is_empty() {
                break;
            }
        }
    }

    /// Keeps the work's first part that ran in measured time.
    fn activity(&mut self, work: adapter::Activity, shape: Option<Shape>) {
        let Context { names, clock, .. } = self.context;
        let schedule = self.context.schedule_of(work.origin.tid);
        let (start_ns, end_ns) = (work.start_ns, work.end_ns.max(work.start_ns));
        let whole = clock.ticks(start_ns)..clock.ticks(end_ns);
        let Some(part) = schedule.first_part(whole.clone()) else {
            return;
        };
        let cut = |part: u64, whole: u64, exact_ns: u64| {
            if part == whole {
                exact_ns
            } else {
                clock.boot_ns(part).clamp(start_ns, end_ns)
            }
        };
        let (process, origin) = (self.thread.process, work.origin);
        let launch = (origin.tid != 0).then(|| Launch {
            path: self.gpu.paths.id(process, origin.path, names),
            tid: origin.tid,
            time_ns: origin.time_ns,
        });
        let activity = Activity {
            process,
            name: names.on_node(work.name),
            device: names.on_node(work.device),
            stream: work.stream,
            start_ns: cut(part.start, whole.start, start_ns),
            end_ns: cut(part.end, whole.end, end_ns),
            bytes: work.bytes,
            launch,
            shape,
        };
        self.gpu.list.push(activity);
        if let Some(shape) = shape {
            let (kernel, start_ns) = (activity.name, activity.start_ns);
            let path = self.sums.paths.id(process, origin.path, names);
            let length_ns = (activity.end_ns - start_ns) as f64;
            let subject = Subject::Launches { kernel, shape };
            self.sums.add(process, start_ns, path, subject, length_ns);
        }
    }

    fn detail(&mut self, detail: Detail, recorded_ticks: u64) {
        let Context { names, clock, .. } = self.context;
        let (process, origin) = (self.thread.process, detail.origin);
        let (ticks, time_ns) = match origin.time_ns {
            0 => (recorded_ticks, clock.boot_ns(recorded_ticks)),
            time_ns => (clock.ticks(time_ns), time_ns),
        };
        let subject = details::on_node(detail.subject, names);
        let (is_measured, _) = self.context.schedule_of(origin.tid).at(ticks);
        if is_measured || details::is_memory(&subject) {
            let path = self.sums.paths.id(process, origin.path, names);
            self.sums.add(process, time_ns, path, subject, detail.value);
        }
    }

    fn arguments(&mut self, text: &[u8], open: &[NameId], ticks: u64) {
        let (is_measured, _) = self.context.schedule_of(self.thread.tid).at(ticks);
        let Some((&call, around)) = open.split_last().filter(|_| is_measured) else {
            return;
        };
        let paths = &mut self.sums.paths.paths;
        let path = (around.iter()).fold(PathId::ROOT, |path, &name| paths.child(path, name));
        let text = readable(text.strip_suffix(&[0]).unwrap_or(text));
        let (process, time_ns) = (self.thread.process, self.context.clock.boot_ns(ticks));
        let subject = Subject::Arguments { call, text };
        self.sums.add(process, time_ns, path, subject, 1.0);
    }
}

fn known_shape(shape: adapter::Shape) -> Shape {
    let known = |number| (number != adapter::Shape::UNKNOWN).then_some(number);
    let axes = |[x, y, z]: [u32; 3]| Some([known(x)?, known(y)?, known(z)?]);
    Shape {
        grid: axes(shape.grid),
        block: axes(shape.block),
        registers: known(shape.registers),
        shared_bytes: known(shape.shared_bytes),
        scratch_bytes: known(shape.scratch_bytes),
    }
}
