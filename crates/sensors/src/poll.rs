//! The threads that read sensors while the program runs.

mod alarm;
mod channel;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use std::thread::{self, Thread};
use std::time::Duration;

use ergscope_model::Reading;

pub(crate) use channel::Channel;

use crate::clock::{self, MS};
use crate::source::{Pace, Stage};
use alarm::Alarm;

/// After this long, a thread is taken to be stuck in a read and is waited for no more.
const STUCK: Duration = Duration::from_secs(1);
/// Reads may take a tenth of their thread's time, so long as they come every `SLOWEST_NS`.
const REST_PER_READ: u64 = 10;
const SLOWEST_NS: u64 = 100 * MS;
const FASTEST_NS: u64 = MS / 20;
/// A sleep this short need not be cut off when the program ends.
const SHORT_REST_NS: u64 = 2 * MS;

type Sink = Box<dyn Fn(usize, Reading) + Send + Sync>;

struct Shared {
    /// Taken away at the end, so that a thread that was stuck cannot speak later.
    sink: RwLock<Option<Sink>>,
    end_ns: OnceLock<u64>,
    /// The time that readings are wanted up to, and by thread the last such that it has reached.
    asked_for_ns: AtomicU64,
    reached_ns: Vec<AtomicU64>,
}

/// Sensors being read. Dropping it stops them as [`finish`](Self::finish) does.
pub struct Polling {
    shared: Arc<Shared>,
    threads: Vec<Thread>,
    /// Nothing is sent: it disconnects when the last thread ends.
    running: Receiver<()>,
}

impl Polling {
    pub(crate) fn start(
        lanes: Vec<(String, Vec<Channel>)>,
        period: Duration,
        is_calibrating: bool,
        sink: Sink,
    ) -> Self {
        let shared = Arc::new(Shared {
            sink: RwLock::new(Some(sink)),
            end_ns: OnceLock::new(),
            asked_for_ns: AtomicU64::new(0),
            reached_ns: lanes.iter().map(|_| AtomicU64::new(0)).collect(),
        });
        let (is_starting, starting) = mpsc::channel();
        let (is_running, running) = mpsc::channel();
        let mut threads = Vec::new();
        for (number, (name, channels)) in lanes.into_iter().enumerate() {
            let lane = Lane {
                number,
                shared: Arc::clone(&shared),
                channels,
                asked_ns: period
                    .as_nanos()
                    .clamp(FASTEST_NS.into(), (u64::MAX / 4).into())
                    as u64,
                is_calibrating,
                readings: Vec::new(),
                cost_ns: 0,
                alarm: Alarm::new().ok(),
                is_starting: Some(is_starting.clone()),
                _is_running: is_running.clone(),
            };
            // If the thread cannot start, its sensors give no reading, and the report says that.
            let builder = thread::Builder::new().name(name);
            threads.extend(builder.spawn(|| lane.run()).map(|t| t.thread().clone()));
        }
        drop(is_starting);
        let _ = starting.recv_timeout(STUCK);
        Self {
            shared,
            threads,
            running,
        }
    }

    /// Asks for readings that reach past `time_ns`, as [`finish`](Self::finish) would give.
    pub fn ask_for(&self, time_ns: u64) {
        self.shared.asked_for_ns.fetch_max(time_ns, Release);
    }

    /// Whether the sink has had those.
    pub fn has_reached(&self, time_ns: u64) -> bool {
        let mut lanes = self.shared.reached_ns.iter();
        lanes.all(|reached_ns| reached_ns.load(Acquire) >= time_ns)
    }

    /// Waits, for a quarter of a second at most, for each moving counter to move once more,
    /// and passes on the last readings. The sink is dropped before this returns.
    pub fn finish(self) {}
}

impl Drop for Polling {
    fn drop(&mut self) {
        self.shared.end_ns.get_or_init(clock::now_ns);
        self.threads.iter().for_each(Thread::unpark);
        let _ = self.running.recv_timeout(STUCK);
        let sink = self.shared.sink.write();
        sink.unwrap_or_else(PoisonError::into_inner).take();
    }
}

/// The sensors of one thread.
struct Lane {
    number: usize,
    shared: Arc<Shared>,
    channels: Vec<Channel>,
    asked_ns: u64,
    is_calibrating: bool,
    readings: Vec<Reading>,
    /// How long a round of reads usually takes.
    cost_ns: u64,
    alarm: Option<Alarm>,
    is_starting: Option<Sender<()>>,
    _is_running: Sender<()>,
}

impl Lane {
    fn run(mut self) {
        let start_ns = clock::now_ns();
        let end_ns = loop {
            if let Some(&end_ns) = self.shared.end_ns.get() {
                break end_ns;
            }
            if self.is_starting.is_none() {
                self.poll_those_due(Stage::Running);
                self.answer();
            } else {
                self.poll_those_due(Stage::Starting);
                if self.channels.iter().all(|c| c.has_started(start_ns)) {
                    self.is_starting = None;
                }
            }
            self.rest();
        };

        self.channels.iter_mut().for_each(Channel::make_due);
        while !self.channels.is_empty() {
            self.poll_those_due(Stage::Finishing);
            for mut channel in self.channels.extract_if(.., |c| c.has_finished(end_ns)) {
                self.shared
                    .pass_on(channel.index, channel.take_held_back().as_slice());
            }
            self.rest();
        }
    }

    fn answer(&mut self) {
        let time_ns = self.shared.asked_for_ns.load(Acquire);
        let reached_ns = &self.shared.reached_ns[self.number];
        let has_reached = |channel: &Channel| channel.has_finished(time_ns);
        if reached_ns.load(Acquire) < time_ns && self.channels.iter().all(has_reached) {
            for channel in &mut self.channels {
                (self.shared).pass_on(channel.index, channel.take_held_back().as_slice());
            }
            reached_ns.store(time_ns, Release);
        }
    }

    fn poll_those_due(&mut self, stage: Stage) {
        // In whole periods, so that the grid of wake-ups does not shift with every estimate.
        let rest_per_read = if self.is_calibrating {
            2
        } else {
            REST_PER_READ
        };
        let affordable_ns = (self.cost_ns * rest_per_read).min(SLOWEST_NS);
        let pace = Pace {
            stage,
            now_ns: clock::now_ns(),
            asked_ns: self.asked_ns,
            is_calibrating: self.is_calibrating,
            period_ns: match stage {
                Stage::Running => affordable_ns.max(1).next_multiple_of(self.asked_ns),
                Stage::Starting | Stage::Finishing => self.asked_ns.min(MS),
            },
        };
        // The longest overdue goes first: a costly read delays those after it.
        if !self.channels.is_sorted_by_key(Channel::due_ns) {
            self.channels.sort_by_key(Channel::due_ns);
        }
        let due = self.channels.iter_mut();
        for channel in due.take_while(|c| c.due_ns() <= pace.now_ns) {
            self.readings.clear();
            channel.poll(&pace, &mut self.readings);
            self.shared.pass_on(channel.index, &self.readings);
        }
        // Clipped, because one long round more likely means that the thread lost its core.
        let took_ns = (clock::now_ns() - pace.now_ns).min(4 * self.cost_ns + MS / 10);
        self.cost_ns = (7 * self.cost_ns + took_ns) / 8;
    }

    fn rest(&mut self) {
        let Some(due_ns) = self.channels.iter().map(Channel::due_ns).min() else {
            return;
        };
        let rest_ns = due_ns.saturating_sub(clock::now_ns());
        let alarm = self
            .alarm
            .as_mut()
            .filter(|_| (1..=SHORT_REST_NS).contains(&rest_ns));
        if alarm.is_none_or(|alarm| alarm.sleep_until(due_ns).is_err()) {
            thread::park_timeout(Duration::from_nanos(rest_ns));
        }
    }
}

impl Shared {
    fn pass_on(&self, index: usize, readings: &[Reading]) {
        if let Some(sink) = &*self.sink.read().unwrap_or_else(PoisonError::into_inner) {
            readings.iter().for_each(|&reading| sink(index, reading));
        }
    }
}

#[cfg(test)]
mod tests {
    use ergscope_model::Unit;

    use super::*;
    use crate::source::Source;

    /// Counts its own reads, and blocks in the one numbered `stuck_at`.
    struct Counting {
        reads: u64,
        stuck_at: Option<u64>,
    }

    impl Source for Counting {
        fn poll(&mut self, pace: &Pace, readings: &mut Vec<Reading>) -> u64 {
            while self.stuck_at == Some(self.reads) {
                thread::park();
            }
            self.reads += 1;
            readings.push(Reading {
                time_ns: clock::now_ns(),
                value: self.reads,
            });
            pace.next_ns()
        }
    }

    #[test]
    fn a_stuck_read_holds_up_neither_the_run_nor_other_sensors() {
        let unit = Unit::Energy {
            joules_per_count: 1.0,
            wraps_at: None,
        };
        let lane = |index, stuck_at| {
            let source = Box::new(Counting { reads: 0, stuck_at });
            (
                "test".to_owned(),
                vec![Channel::new(index, unit, source, None)],
            )
        };
        let (sender, receiver) = mpsc::channel();
        let sink = Box::new(move |index, reading| sender.send((index, reading)).unwrap());
        let lanes = vec![lane(0, Some(0)), lane(1, Some(1)), lane(2, None)];
        let polling = Polling::start(lanes, Duration::from_millis(1), false, sink);
        let end_ns = clock::now_ns();
        polling.finish();

        // The iterator ends only if the sink was dropped.
        let seen: Vec<(usize, Reading)> = receiver.iter().collect();
        let count = |sensor| seen.iter().filter(|(index, _)| *index == sensor).count();
        assert_eq!((count(0), count(1)), (0, 1));
        assert!(
            seen.iter()
                .any(|(index, r)| *index == 2 && r.time_ns >= end_ns)
        );
    }
}
