//! Events of any components while they are counted.

use std::io::ErrorKind;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_adapter_common::Missing;
use ergscope_adapter_rocprofiler::device::{self, Device, Refusal, Session};
use ergscope_wire::cpu::Counter;

use crate::event::{Event, Source};
use crate::perf::{Perf, Thread};
use crate::status::{Code, Failure, Outcome};
use crate::{process, wraps};

/// What an event gave.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Value {
    /// A count, or a sensor's reading.
    Whole(i64),
    /// One that can have a fraction.
    Real(f64),
    /// It could not be read, or had no turn on the CPU's counters.
    #[default]
    Lost,
}

/// Where an event stood at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    pub value: Value,
    /// For how long a perf event has been wanted, and for how long it has counted.
    turns_ns: [u64; 2],
}

impl From<Value> for Mark {
    fn from(value: Value) -> Self {
        let turns_ns = [0; 2];
        Self { value, turns_ns }
    }
}

impl Mark {
    /// What was added after `base`, scaled up to the whole time if the event had only part of it.
    pub fn since(self, base: Self) -> Value {
        let [wanted_ns, counted_ns] = self.turns_since(base);
        match (self.value, base.value) {
            (Value::Real(now), Value::Real(before)) => Value::Real(now - before),
            (Value::Whole(now), Value::Whole(before)) => match now.wrapping_sub(before) {
                gained if counted_ns >= wanted_ns => Value::Whole(gained),
                _ if counted_ns == 0 => Value::Lost,
                gained => {
                    let share = counted_ns as f64 / wanted_ns as f64;
                    Value::Whole((gained as f64 / share).round() as i64)
                }
            },
            _ => Value::Lost,
        }
    }

    fn turns_since(self, base: Self) -> [u64; 2] {
        [0, 1].map(|index| self.turns_ns[index].wrapping_sub(base.turns_ns[index]))
    }

    /// [`Mark::since`] for an event that only rises, with a warning if it is not exact.
    pub fn gain_of(self, event: &Event, base: Self, expects_turns: bool) -> Value {
        let [wanted_ns, counted_ns] = self.turns_since(base);
        let gain = match self.since(base) {
            // The sensor was reset.
            Value::Whole(..0) => Value::Lost,
            gain => gain,
        };
        let is_scaled = counted_ns < wanted_ns && gain != Value::Lost;
        if is_scaled && !expects_turns && !event.was_scaled.swap(true, Relaxed) {
            process::warn(&format!(
                "{} is scaled up from part of the time, as the CPU has too few counters; count \
                 fewer events at once",
                event.name
            ));
        }
        gain
    }
}

/// Says why `event` may have given [`Value::Lost`].
pub fn lost(event: &Event) -> Failure {
    let cause = match event.source {
        Source::Cpu(_) => {
            "it had no turn on the CPU's counters, was closed, or its thread has ended"
        }
        Source::Sensor(_) => "its sensor could not be read, or was reset",
        Source::Gpu(..) => "rocprofiler-sdk returned none",
    };
    Code::Lost.because(format!("{} gave no value: {cause}", event.name))
}

/// Warns of the first [`Value::Lost`] of `event`.
pub fn tell_lost(event: &Event) {
    if !event.was_lost.swap(true, Relaxed) {
        lost(event).tell();
    }
}

/// The places of the events on `device`, and their counters.
fn on(device: &Device, events: &[&'static Event]) -> (Vec<usize>, Vec<&'static device::Counter>) {
    let counter = |(place, event): (usize, &&'static Event)| match event.source {
        Source::Gpu(own, counter) if ptr::eq(own, device) => Some((place, counter)),
        _ => None,
    };
    events.iter().enumerate().filter_map(counter).unzip()
}

fn refused(event: &Event, refusal: Refusal) -> Failure {
    match refusal {
        Refusal::Conflict(why) => Code::Conflict.for_event(&event.name, &why),
        Refusal::Failed(why) => Code::Component.for_event(&event.name, &why),
    }
}

/// Adds `event` to `events`, if it can be counted beside them.
pub fn admit(events: &mut Vec<&'static Event>, event: &'static Event) -> Outcome {
    if events.iter().any(|other| ptr::eq(*other, event)) {
        return Err(Code::Conflict.because(format!("{} was added twice", event.name)));
    }
    match &event.source {
        Source::Gpu(device, counter) => {
            let (_, mut counters) = on(device, events);
            counters.push(counter);
            device.fit(&counters).map_err(|why| refused(event, why))?;
        }
        Source::Sensor(meter) if meter.counted_by.is_some() => {
            process::warn_once_a_job(&format!("{}. {}", event.name, event.description));
        }
        _ => {}
    }
    events.push(event);
    Ok(())
}

struct OnGpu {
    session: Arc<Session>,
    places: Vec<usize>,
    counters: Vec<&'static device::Counter>,
}

/// Counts until it is dropped. CPU events count the thread that started it.
pub struct Counting {
    events: Vec<&'static Event>,
    /// For each event, if it needs one.
    perfs: Vec<Option<Perf>>,
    gpus: Vec<OnGpu>,
    thread: Thread,
    /// Where [`Counting::values`] counts from.
    bases: Vec<Mark>,
    /// Whether the user knows that the CPU's counters are shared in time.
    pub(crate) expects_turns: bool,
}

impl Counting {
    /// `with_kernel`: hardware events also count the kernel's work for the thread.
    pub fn start(events: &[&'static Event], with_kernel: bool) -> Outcome<Self> {
        let mut gpus = Vec::new();
        for (place, &event) in events.iter().enumerate() {
            if let Source::Sensor(meter) = &event.source {
                wraps::follow(meter);
            }
            if let Source::Gpu(device, _) = event.source
                && let (places, counters) = on(device, events)
                && places[0] == place
            {
                gpus.push(OnGpu {
                    session: device.count(&counters).map_err(|why| refused(event, why))?,
                    places,
                    counters,
                });
            }
        }
        let perfs = events.iter().map(|event| open(event, with_kernel));
        let mut counting = Self {
            events: events.to_vec(),
            perfs: perfs.collect::<Outcome<_>>()?,
            gpus,
            thread: Thread::this(),
            bases: Vec::new(),
            expects_turns: false,
        };
        counting.bases = counting.marks();
        Ok(counting)
    }

    fn marks(&self) -> Vec<Mark> {
        let mut marks = Vec::with_capacity(self.events.len());
        self.mark(&mut marks);
        marks
    }

    /// Adds where each event stands to `marks`.
    pub(crate) fn mark(&self, marks: &mut Vec<Mark>) {
        let first = marks.len();
        let each = self.events.iter().zip(&self.perfs);
        marks.extend(each.map(|(event, perf)| self.mark_of(event, perf.as_ref())));
        for gpu in &self.gpus {
            for (&place, value) in gpu.places.iter().zip(gpu.session.read(&gpu.counters)) {
                marks[first + place].value = match value {
                    Some(value) if self.events[place].is_double() => Value::Real(value),
                    Some(value) if value.is_finite() => Value::Whole(value as i64),
                    _ => Value::Lost,
                };
            }
        }
    }

    fn mark_of(&self, event: &Event, perf: Option<&Perf>) -> Mark {
        let whole = |value| Mark::from(Value::Whole(value));
        let mark = match (&event.source, perf) {
            (_, Some(perf)) => perf.read().map(|[count, wanted_ns, counted_ns]| Mark {
                value: Value::Whole(count as i64),
                turns_ns: [wanted_ns, counted_ns],
            }),
            (Source::Cpu(cpu), None) => self.thread.usage(cpu.counter.config[0]).map(whole),
            (Source::Sensor(meter), None) => meter.read().map(whole),
            _ => None,
        };
        mark.unwrap_or_default()
    }

    /// Each event's value, as `PAPI_read` has it.
    pub fn values(&self) -> Vec<Value> {
        self.values_at(&self.marks())
    }

    fn values_at(&self, marks: &[Mark]) -> Vec<Value> {
        let each = marks.iter().enumerate();
        each.map(|(place, mark)| self.value_at(place, *mark))
            .collect()
    }

    /// The value of the event at `place` when it stood at `mark`.
    pub(crate) fn value_at(&self, place: usize, mark: Mark) -> Value {
        let event = self.events[place];
        match event.starts_at_zero() {
            true => mark.gain_of(event, self.bases[place], self.expects_turns),
            false => mark.value,
        }
    }

    /// Gives the values, and counts from zero again.
    pub(crate) fn take(&mut self) -> Vec<Value> {
        let marks = self.marks();
        let values = self.values_at(&marks);
        self.bases = marks;
        let has_ratio = |gpu: &&OnGpu| gpu.counters.iter().any(|counter| !counter.adds);
        if self.gpus.iter().any(|gpu| has_ratio(&gpu)) {
            let with_ratio = self.gpus.iter().filter(has_ratio);
            with_ratio.for_each(|gpu| gpu.session.restart());
            self.bases = self.marks();
        }
        values
    }
}

fn open(event: &Event, with_kernel: bool) -> Outcome<Option<Perf>> {
    let Source::Cpu(cpu) = &event.source else {
        return Ok(None);
    };
    let mut counter = cpu.counter;
    counter.user_only &= !(with_kernel && cpu.is_hardware);
    let opened = (counter.kind != Counter::USAGE).then(|| Perf::open(counter));
    opened.transpose().map_err(|cause| {
        let (code, cure) = match cause.kind() {
            ErrorKind::PermissionDenied => (
                Code::Permission,
                "counting in the kernel needs kernel.perf_event_paranoid to be 1 or less",
            ),
            _ => (Code::System, "each event of each thread needs a descriptor"),
        };
        code.for_event(&event.name, &Missing::new(cause.to_string(), cure))
    })
}
