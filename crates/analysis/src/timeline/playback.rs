//! Reads lanes back from their tapes, and puts launches and exchanges inside their calls.
//!
//! Those carry the time of their call, but a launch's is taken on another clock. So each goes to
//! the call whose start it is nearer to than to that call's next event.

use std::collections::VecDeque;
use std::io;

use ergscope_model::timeline::{Exchange, Lane, Launches, Place, Step, Steps};
use ergscope_model::{Kind, NameId, Shape};

use super::threads::code;
use super::{Tapes, work};
use crate::tape::{Reader, Store};

/// A launch's time is taken just before its call is entered, and the thread may be held up between.
const EARLY_NS: u64 = 1_000_000_000;
/// The two clocks may differ by this much.
const SKEW_NS: u64 = 20_000;

pub struct Playback {
    pub store: Store,
    pub failure: Option<io::Error>,
    pub lanes: Vec<(Lane, Tapes)>,
    /// By name.
    pub kinds: Vec<Kind>,
    pub shapes: Vec<Shape>,
}

impl Steps for Playback {
    fn of(&self, lane: usize) -> Box<dyn Iterator<Item = (u64, Step)> + '_> {
        let (lane, tapes) = &self.lanes[lane];
        let reader = |tape| Reader::new(tape, &self.store);
        let mut steps = reader(&tapes.steps);
        if !matches!(lane.place, Place::Thread { .. }) {
            let first = steps.changed(work::Record::default());
            let records = std::iter::successors(first, move |&last| steps.changed(last));
            let work = records.map(|record| work::decode(record, &self.shapes));
            return Box::new(work.map(|(time_ns, work)| (time_ns, Step::Work(work))));
        }
        let mut thread = Thread {
            kinds: &self.kinds,
            steps,
            launches: reader(&tapes.launches),
            exchanges: reader(&tapes.exchanges),
            event: None,
            following: None,
            launch: None,
            later_launch: None,
            exchange: None,
            open: Vec::new(),
            unended: Vec::new(),
            ready: VecDeque::new(),
            time_ns: 0,
        };
        thread.event = thread.read_event(0);
        thread.following = thread.event.and_then(|it| thread.read_event(it.time_ns));
        thread.launch = thread.launches.changed([0; 3]);
        thread.later_launch = thread.launch.and_then(|it| thread.launches.changed(it));
        thread.exchange = thread.read_exchange([0; 4]);
        Box::new(thread)
    }

    fn check(&mut self) -> io::Result<()> {
        let failed = self.failure.take().map_or_else(|| self.store.check(), Err);
        failed.map_err(|cause| {
            io::Error::other(format!(
                "a temporary file in {} failed ({cause}); set TMPDIR to a folder with room for 5 \
                 bytes an event and 60 a kernel",
                std::env::temp_dir().display()
            ))
        })
    }
}

#[derive(Clone, Copy)]
struct Event {
    time_ns: u64,
    code: u64,
    name: NameId,
    value: u64,
}

impl Event {
    fn enters(&self) -> bool {
        matches!(self.code, code::ENTER | code::ENTER_COUNTED)
    }
}

struct Thread<'a> {
    kinds: &'a [Kind],
    steps: Reader<'a>,
    launches: Reader<'a>,
    exchanges: Reader<'a>,
    /// The next one or two of each tape.
    event: Option<Event>,
    following: Option<Event>,
    launch: Option<[u64; 3]>,
    later_launch: Option<[u64; 3]>,
    exchange: Option<([u64; 4], Exchange)>,
    /// Each with how many of `unended` came before it.
    open: Vec<(NameId, usize)>,
    unended: Vec<Exchange>,
    ready: VecDeque<(u64, Step)>,
    time_ns: u64,
}

impl Thread<'_> {
    #[inline]
    fn read_event(&mut self, last_ns: u64) -> Option<Event> {
        let (time_ns, word) = (last_ns + self.steps.number()?, self.steps.number()?);
        let code = word & ((1 << code::BITS) - 1);
        Some(Event {
            time_ns,
            code,
            name: NameId((word >> code::BITS) as u32),
            value: match code {
                code::ENTER_COUNTED | code::METRIC => self.steps.number()?,
                _ => 1,
            },
        })
    }

    fn read_exchange(&mut self, last: [u64; 4]) -> Option<([u64; 4], Exchange)> {
        let fields @ [_, _, call, communicator] = self.exchanges.changed(last)?;
        let exchange = Exchange {
            call: NameId(call as u32),
            communicator,
            act: self.exchanges.value()?,
        };
        Some((fields, exchange))
    }

    fn take_launch(&mut self, is_due: impl Fn(u64) -> bool) -> Option<(u64, Launches)> {
        let [time_ns, first, count] = self.launch.filter(|it| is_due(it[0]))?;
        self.launch = self.later_launch;
        self.later_launch = self.launch.and_then(|it| self.launches.changed(it));
        Some((time_ns, Launches { first, count }))
    }

    fn take_exchange(
        &mut self,
        is_due: impl Fn(u64, u64, NameId) -> bool,
    ) -> Option<(u64, u64, Exchange)> {
        let (fields @ [start_ns, length_ns, ..], exchange) = *self.exchange.as_ref()?;
        is_due(start_ns, start_ns + length_ns, exchange.call).then(|| {
            self.exchange = self.read_exchange(fields);
            (start_ns, start_ns + length_ns, exchange)
        })
    }

    /// Readies one thing that came before `until_ns` and has no call, if there is one. `call` is
    /// the region that opens then.
    #[inline]
    fn pass_stray(&mut self, until_ns: u64, call: Option<NameId>) -> bool {
        let exchange_ns = self.exchange.as_ref().map_or(u64::MAX, |it| it.0[0]);
        let has_call = self.is_launch_of_coming_call();
        let is_stray = |ns| ns < until_ns && !has_call;
        if let Some((time_ns, work)) = self.take_launch(|ns| is_stray(ns) && ns <= exchange_ns) {
            self.ready.push_back((time_ns, Step::Launch(work)));
        } else if let Some((start_ns, end_ns, exchange)) = self.take_exchange(|start, end, name| {
            end < until_ns || start < until_ns && end == until_ns && call != Some(name)
        }) {
            (self.ready).push_back((start_ns, Step::ExchangeBegins(exchange)));
            (self.ready).push_back((end_ns, Step::ExchangeEnds(exchange)));
        }
        !self.ready.is_empty()
    }

    /// Whether the next launch is that of a call that opens with one of the next two events.
    fn is_launch_of_coming_call(&self) -> bool {
        let call = |event: Option<Event>| Some(event.filter(|it| self.is_gpu_call(it))?.time_ns);
        let (call_ns, end_ns, early_ns) = match (call(self.event), call(self.following)) {
            (Some(ns), _) => (ns, self.following.map_or(ns, |it| it.time_ns), EARLY_NS),
            (None, Some(ns)) => (ns, ns, SKEW_NS),
            (None, None) => return false,
        };
        self.launch.is_some_and(|it| it[0] + early_ns >= call_ns)
            && (self.later_launch).is_none_or(|it| it[0] > call_ns.midpoint(end_ns))
    }

    #[inline]
    fn is_gpu_call(&self, event: &Event) -> bool {
        event.enters() && self.kinds[event.name.0 as usize] == Kind::GpuApi
    }

    fn enter(&mut self, event: Event) {
        let (time_ns, name, visits) = (event.time_ns, event.name, event.value);
        let middle_ns = time_ns.midpoint(self.event.map_or(time_ns, |next| next.time_ns));
        let is_gpu_call = self.is_gpu_call(&event);
        let launches = self.take_launch(|ns| is_gpu_call && ns <= middle_ns);
        let enter = Step::Enter {
            name,
            visits,
            launches: launches.map(|it| it.1),
        };
        self.ready.push_back((time_ns, enter));
        self.open.push((name, self.unended.len()));
        let mut span = None;
        while let Some((start_ns, end_ns, exchange)) = self.take_exchange(|start, end, call| {
            call == name && start <= middle_ns && span.is_none_or(|it| it == (start, end))
        }) {
            span = Some((start_ns, end_ns));
            (self.ready).push_back((time_ns, Step::ExchangeBegins(exchange)));
            self.unended.push(exchange);
        }
    }

    /// Readies the next event with all that belongs to it, or a stray that comes before.
    fn advance(&mut self) {
        let Some(event) = self.event else {
            self.pass_stray(u64::MAX, None);
            return;
        };
        let Event { time_ns, name, .. } = event;
        let may_stray = self.launch.is_some() || self.exchange.is_some();
        if may_stray && self.pass_stray(time_ns, event.enters().then_some(name)) {
            return;
        }
        self.event = self.following;
        self.following = self.event.and_then(|it| self.read_event(it.time_ns));
        let step = match event.code {
            code::ENTER | code::ENTER_COUNTED => return self.enter(event),
            code::MARK => Step::Mark(name),
            code::METRIC => Step::Metric(name, f64::from_bits(event.value)),
            _ => {
                let Some((name, before)) = self.open.pop() else {
                    return;
                };
                let ends = self.unended.drain(before..).map(Step::ExchangeEnds);
                self.ready.extend(ends.map(|step| (time_ns, step)));
                Step::Leave(name)
            }
        };
        self.ready.push_back((time_ns, step));
    }
}

impl Iterator for Thread<'_> {
    type Item = (u64, Step);

    fn next(&mut self) -> Option<(u64, Step)> {
        if self.ready.is_empty() {
            self.advance();
        }
        let (time_ns, step) = self.ready.pop_front()?;
        self.time_ns = self.time_ns.max(time_ns);
        Some((self.time_ns, step))
    }
}
