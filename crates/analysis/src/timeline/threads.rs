//! Writes each thread's events, launches and exchanges to tapes, and joins its stints.

use std::ops::Range;

use ergscope_model::mpi::Exchanges;
use ergscope_model::timeline::{Launches, Place};
use ergscope_model::{Cursor, Event, EventSink, Gate, NameId, Pace, Schedule, Stint, Thread};
use rustc_hash::FxHashMap;

use super::{Follower, Frame, Outlet, Shortfall, Tapes, widen};
use crate::NodeClock;
use crate::facts::add_to;
use crate::tape::{Store, Writer};

/// A step on a tape is the time since the last, then its name and one of these in the low bits.
pub mod code {
    pub const BITS: u32 = 3;
    pub const LEAVE: u64 = 0;
    pub const ENTER: u64 = 1;
    /// Its visits follow.
    pub const ENTER_COUNTED: u64 = 2;
    pub const MARK: u64 = 3;
    /// The bits of its value follow.
    pub const METRIC: u64 = 4;
}

#[derive(Default)]
struct Track {
    number: usize,
    thread: Thread,
    steps: Writer,
    launches: Writer,
    exchanges: Writer,
    /// Of its steps.
    span_ns: Option<Range<u64>>,
    /// How many regions are open, and how many of them lie outside the selected one.
    depth: usize,
    hidden: usize,
    /// Where its last stint ended, and the regions that were open there.
    end_ticks: Option<u64>,
    left_open: Vec<NameId>,
    last_launch: [u64; 3],
    last_exchange: [u64; 4],
}

impl Track {
    /// `value` is what follows some codes.
    #[inline(always)]
    fn put(
        &mut self,
        time_ns: u64,
        (code, name, value): (u64, NameId, u64),
        outlet: &mut Outlet<'_, impl Follower>,
    ) {
        let last_ns = self.span_ns.as_ref().map_or(0, |span| span.end);
        let time_ns = time_ns.max(last_ns);
        self.span_ns.get_or_insert(time_ns..time_ns).end = time_ns;
        let Some(follower) = &mut outlet.follower else {
            self.steps.put(time_ns - last_ns);
            self.steps.put(u64::from(name.0) << code::BITS | code);
            if matches!(code, code::ENTER_COUNTED | code::METRIC) {
                self.steps.put(value);
            }
            return self.steps.spill(&mut outlet.store);
        };
        match code {
            code::LEAVE => follower.leave(self.number, time_ns),
            code::MARK => follower.mark(self.number, time_ns, name),
            code::METRIC => {}
            _ => follower.enter(self.number, time_ns, name, value),
        }
    }

    #[inline(always)]
    fn leave(&mut self, time_ns: u64, outlet: &mut Outlet<'_, impl Follower>) {
        self.depth -= 1;
        if self.depth < self.hidden {
            self.hidden = self.depth;
        } else {
            self.put(time_ns, (code::LEAVE, NameId(0), 0), outlet);
        }
    }

    fn leave_to(&mut self, depth: usize, time_ns: u64, outlet: &mut Outlet<'_, impl Follower>) {
        while self.depth > depth {
            self.leave(time_ns, outlet);
        }
    }
}

/// A track while one stint is read.
struct Writing<'a, 'b, F> {
    track: &'a mut Track,
    frame: &'a Frame<'a>,
    outlet: &'a mut Outlet<'b, F>,
    shortfall: &'a mut Shortfall,
    pace: Pace,
    shift: Shift,
}

/// What takes a boot time before `until_ns` to the common clock, with none of the checks.
struct Shift {
    by_ns: u64,
    until_ns: u64,
}

impl Shift {
    /// It holds nowhere for a clock that messages have set, or that is damaged.
    fn of(frame: &Frame<'_>) -> Self {
        const FAR_NS: u64 = 1 << 61;
        let by_ns = frame.common_ns(0);
        let is_steady = frame.clock.is_none_or(NodeClock::is_unaligned)
            && frame.common_ns(FAR_NS) == by_ns + FAR_NS;
        let until_ns = if is_steady { FAR_NS } else { 0 };
        Self { by_ns, until_ns }
    }
}

impl<F: Follower> Writing<'_, '_, F> {
    #[inline(always)]
    fn enter(&mut self, time_ns: u64, name: NameId, visits: u64) {
        let (track, id) = (&mut *self.track, self.frame.name(name));
        if track.depth == track.hidden && !self.frame.selects(name) {
            track.hidden += 1;
        } else if visits == 1 {
            track.put(time_ns, (code::ENTER, id, 1), self.outlet);
        } else {
            track.put(time_ns, (code::ENTER_COUNTED, id, visits), self.outlet);
            self.shortfall.reopened += u64::from(visits == 0);
            add_to(&mut self.shortfall.untimed, visits.saturating_sub(1));
        }
        track.depth += 1;
    }

    #[cold]
    fn change_pace(&mut self, ticks: u64) -> u64 {
        self.pace = self.frame.facts.clock.pace(ticks);
        self.frame.facts.clock.boot_ns(ticks)
    }
}

impl<F: Follower> EventSink for Writing<'_, '_, F> {
    fn begin(&mut self, _: Thread, ticks: u64, open: &[NameId]) {
        let mut kept = 0;
        if let Some(end_ticks) = self.track.end_ticks {
            let pairs = self.track.left_open.iter().zip(open).take(self.track.depth);
            kept = pairs
                .take_while(|(a, b)| a == b && ticks <= end_ticks)
                .count();
            (self.track).leave_to(kept, self.frame.of_ticks(end_ticks), self.outlet);
        }
        for &name in &open[kept..] {
            self.enter(self.frame.of_ticks(ticks), name, 0);
        }
    }

    #[inline(always)]
    fn event(&mut self, ticks: u64, event: Event) {
        let boot_ns = self.pace.boot_ns(ticks);
        let boot_ns = boot_ns.unwrap_or_else(|| self.change_pace(ticks));
        let (track, frame) = (&mut *self.track, self.frame);
        let time_ns = match boot_ns < self.shift.until_ns {
            true => boot_ns + self.shift.by_ns,
            false => frame.common_ns(boot_ns),
        };
        let point = match event {
            Event::Enter(name) => return self.enter(time_ns, name, 1),
            Event::Reopen(name) => return self.enter(time_ns, name, 0),
            Event::Untimed(name, visits) => return self.enter(time_ns, name, visits),
            Event::Exit => return track.leave(time_ns, self.outlet),
            Event::Mark(name) => (code::MARK, frame.name(name), 0),
            Event::Metric(name, value) => (code::METRIC, frame.name(name), value.to_bits()),
        };
        if track.depth > track.hidden || frame.selection.region.is_none() {
            track.put(time_ns, point, self.outlet);
        }
    }

    fn end(&mut self, ticks: u64, _: bool) {
        self.track.end_ticks = Some(ticks);
    }
}

#[derive(Default)]
pub struct Threads {
    tracks: Vec<Track>,
    by_thread: FxHashMap<Thread, usize>,
    /// By process and Linux id, which is all that launches and exchanges give.
    by_tid: FxHashMap<(u32, u32), Vec<usize>>,
    /// By track: the time at which its last stint ended.
    ends_ns: Vec<u64>,
}

impl Threads {
    fn add(&mut self, thread: Thread) -> usize {
        let index = self.tracks.len();
        self.tracks.push(Track {
            number: index,
            thread,
            ..Track::default()
        });
        self.ends_ns.push(0);
        if !thread.nested {
            let alike = self.by_tid.entry((thread.process, thread.tid));
            alike.or_default().push(index);
        }
        index
    }

    /// The first thread with this id that had not ended by then, or else the last.
    fn at(&mut self, process: u32, tid: u32, time_ns: u64) -> &mut Track {
        let alike = self.by_tid.get(&(process, tid)).map_or(&[][..], |it| it);
        let alive = alike.iter().find(|&&it| time_ns <= self.ends_ns[it]);
        let index = alive.or(alike.last()).copied().unwrap_or_else(|| {
            self.add(Thread {
                process,
                tid,
                ..Thread::default()
            })
        });
        &mut self.tracks[index]
    }

    pub fn stint(
        &mut self,
        stint: Stint,
        events: impl Iterator<Item = (u64, Event)>,
        frame: &Frame<'_>,
        outlet: &mut Outlet<'_, impl Follower>,
        shortfall: &mut Shortfall,
    ) {
        let thread = stint.thread;
        let known = self.by_thread.get(&thread).copied();
        let index = known.unwrap_or_else(|| self.add(thread));
        self.by_thread.insert(thread, index);
        let mut has_events = false;
        let mut writing = Writing {
            track: &mut self.tracks[index],
            frame,
            outlet,
            shortfall,
            pace: Pace::default(),
            shift: Shift::of(frame),
        };
        let cursor = Cursor {
            thread,
            ticks: stint.start_ticks,
            open: stint.open,
        };
        let schedule = Schedule {
            within: frame.facts.ticks_of(&frame.within_ns),
            switches: &[],
            thread_switches: &[],
        };
        let mut gate = Gate::open(cursor, schedule, &mut writing);
        for (ticks, event) in events {
            gate.event(ticks, event);
            has_events = true;
        }
        gate.advance(stint.end_ticks);
        let left_open = gate.close(false).open;
        self.tracks[index].left_open = left_open;
        shortfall.has_events |= has_events;
        let end_ticks = self.tracks[index].end_ticks;
        self.ends_ns[index] = end_ticks.map_or(0, |ticks| frame.of_ticks(ticks));
    }

    pub fn exchanges(&mut self, batch: &Exchanges, frame: &Frame<'_>, store: &mut Store) {
        let selected = frame.selected(&batch.paths);
        for exchange in &batch.list {
            let boot_ns = frame.facts.clock.boot_ns(exchange.start_ticks);
            if !selected[exchange.path.index()]
                || !frame.within_ns.contains(&boot_ns)
                || !frame.has_process(exchange.process)
            {
                continue;
            }
            let start_ns = frame.common_ns(boot_ns);
            let end_ns = (frame.facts.clock.boot_ns(exchange.end_ticks)).min(frame.within_ns.end);
            let length_ns = frame.common_ns(end_ns).saturating_sub(start_ns);
            let call = frame.name(batch.paths.name(exchange.path));
            let fields = [start_ns, length_ns, call.0.into(), exchange.communicator];
            let track = self.at(exchange.process, exchange.tid, start_ns);
            (track.exchanges).put_changes(&mut track.last_exchange, fields);
            track.exchanges.put_value(&exchange.act);
            track.exchanges.spill(store);
        }
    }

    /// The number of the thread that has this process and Linux id at a time.
    pub fn number(&mut self, thread: [u32; 2], time_ns: u64) -> usize {
        self.at(thread[0], thread[1], time_ns).number
    }

    /// A thread's launches must come in order.
    pub fn launch(&mut self, thread: [u32; 2], time_ns: u64, work: Launches, store: &mut Store) {
        let track = self.at(thread[0], thread[1], time_ns);
        (track.launches).put_changes(&mut track.last_launch, [time_ns, work.first, work.count]);
        track.launches.spill(store);
    }

    /// The lanes that hold anything, each with the id of its process.
    pub fn finish(
        self,
        span_ns: &mut Range<u64>,
        outlet: &mut Outlet<'_, impl Follower>,
    ) -> Vec<(u32, Place, Tapes)> {
        let mut lanes = Vec::new();
        for (mut track, end_ns) in self.tracks.into_iter().zip(self.ends_ns) {
            track.leave_to(0, end_ns, outlet);
            let [exchange_ns, length_ns, ..] = track.last_exchange;
            if track.span_ns.is_none() && track.last_launch[1] == 0 && exchange_ns == 0 {
                continue;
            }
            span_ns.end = span_ns.end.max(exchange_ns + length_ns);
            track.span_ns.into_iter().for_each(|it| widen(span_ns, it));
            let store = &mut outlet.store;
            let tapes = Tapes {
                number: track.number,
                steps: track.steps.finish(store),
                launches: track.launches.finish(store),
                exchanges: track.exchanges.finish(store),
            };
            let Thread { process, tid, .. } = track.thread;
            lanes.push((process, Place::Thread { tid }, tapes));
        }
        lanes
    }
}
