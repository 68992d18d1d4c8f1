//! A process's spans and work, as the model's stints and batches.

use ergscope_model::{
    Activities, Activity, Detail, Details, Event, Launch, NameId, PathId, Sink, Stint, Subject,
    Tally, Thread,
};

use super::Member;
use crate::spans::nesting::Stack;
use crate::spans::{self, Work};
use crate::sub_paths::SubPaths;

/// So many records are passed on at a time.
const BATCH: usize = 16 << 10;

impl Member {
    pub(super) fn replay_work(&self, process: u32, sink: &mut impl Sink) {
        for batch in self.process().work.chunks(BATCH) {
            let (mut paths, mut details) = (SubPaths::default(), Vec::new());
            let mut list = Vec::with_capacity(batch.len());
            for work in batch {
                let activity = self.activity(process, work, &mut paths);
                self.add_details(work, &activity, &mut details);
                list.push(activity);
            }
            let paths = paths.paths;
            if !details.is_empty() {
                let (paths, list) = (paths.clone(), details);
                sink.details(Details { paths, list });
            }
            sink.activities(Activities { paths, list });
        }
    }

    fn activity(&self, process: u32, work: &Work, paths: &mut SubPaths) -> Activity {
        let shape = work.shape.checked_sub(1);
        Activity {
            process,
            name: self.id(work.name),
            device: self.id(work.device.unwrap_or(work.name)),
            stream: work.stream,
            start_ns: self.ns(work.start_ns),
            end_ns: self.ns(work.end_ns),
            bytes: work.bytes,
            launch: work.launch.map(|launch| Launch {
                path: paths.add(launch.path, &self.trace.paths, |name| self.id(name)),
                tid: launch.tid,
                time_ns: self.ns(launch.time_ns.unwrap_or(work.start_ns)),
            }),
            shape: shape.map(|index| self.trace.shapes[index as usize]),
        }
    }

    fn add_details(&self, work: &Work, activity: &Activity, details: &mut Vec<Detail>) {
        let detail = |subject, value| Detail {
            process: activity.process,
            time_ns: activity.start_ns,
            path: activity.launch.map_or(PathId::ROOT, |launch| launch.path),
            subject,
            values: Tally::of(value),
        };
        let kernel = activity.name;
        if let Some(shape) = activity.shape {
            let length_ns = (activity.end_ns - activity.start_ns) as f64;
            details.push(detail(Subject::Launches { kernel, shape }, length_ns));
        }
        let Some(index) = work.counts.checked_sub(1) else {
            return;
        };
        for count in &self.trace.counts[index as usize] {
            let subject = Subject::Counter {
                kernel,
                device: activity.device,
                counter: self.id(count.counter),
                unit: None,
                blocks: activity.shape.and_then(|it| it.blocks()).unwrap_or(0),
                adds: count.adds,
            };
            details.push(detail(subject, count.value));
        }
    }

    pub(super) fn replay_threads(&self, process: u32, sink: &mut impl Sink) {
        for (lane, thread) in (0..).zip(&self.process().threads) {
            let id = Thread {
                process,
                lane,
                tid: thread.tid,
                nested: false,
            };
            self.replay_thread(id, thread, sink);
        }
    }

    fn replay_thread(&self, id: Thread, thread: &spans::Thread, sink: &mut impl Sink) {
        let (mut spans, mut points) = (thread.spans.as_slice(), thread.points.as_slice());
        let (mut stack, mut events) = (Stack::default(), Vec::new());
        let mut reached = None;
        while !spans.is_empty() || !points.is_empty() {
            let open: Vec<_> = stack.names().map(|name| self.id(name)).collect();
            let emit = &mut |ns, event| events.push((self.ns(ns), self.renamed(event)));
            for _ in 0..BATCH {
                let point = points.first();
                if let Some(span) = spans.first()
                    && point.is_none_or(|&(ns, _)| span.start_ns <= ns)
                {
                    stack.close_until(span.start_ns, emit);
                    let visits = self.trace.link_of(span).map_or(1, |link| link.visits);
                    stack.enter(
                        span,
                        self.trace.names.kind(span.name),
                        &mut |ns, event| match (event, visits) {
                            (Event::Enter(name), 0) => emit(ns, Event::Reopen(name)),
                            (Event::Enter(name), 2..) => emit(ns, Event::Untimed(name, visits)),
                            _ => emit(ns, event),
                        },
                    );
                    spans = &spans[1..];
                } else if let Some(&(ns, event)) = points.split_off_first() {
                    stack.close_until(ns, emit);
                    emit(ns, event);
                } else {
                    break;
                }
            }
            let last = spans.is_empty() && points.is_empty();
            if last {
                stack.close_until(i64::MAX, emit);
            }
            let end_ticks = events[events.len() - 1].0;
            let stint = Stint {
                thread: id,
                start_ticks: reached.replace(end_ticks).unwrap_or(events[0].0),
                end_ticks,
                open,
                last,
            };
            sink.stint(stint, events.drain(..));
        }
    }

    #[inline]
    fn renamed(&self, event: Event) -> Event {
        let id = |name: NameId| self.id(name);
        match event {
            Event::Enter(name) => Event::Enter(id(name)),
            Event::Reopen(name) => Event::Reopen(id(name)),
            Event::Mark(name) => Event::Mark(id(name)),
            Event::Metric(name, value) => Event::Metric(id(name), value),
            Event::Untimed(name, visits) => Event::Untimed(id(name), visits),
            Event::Exit => event,
        }
    }
}
