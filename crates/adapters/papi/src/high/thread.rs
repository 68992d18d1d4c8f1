//! A thread's regions. PAPI's format has an entry for each visit.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::plan::{Plan, Rule};
use crate::api::library::PAPI_get_real_cyc;
use crate::counting::{self, Counting, Mark, Value};
use crate::perf::clock_ns;
use crate::process;
use crate::status::{Code, Failure, Outcome, require};

/// The cycles and the nanoseconds, which come before the events' values.
pub const CLOCKS: [&str; 2] = ["cycles", "real_time_nsec"];

/// With three events, that is 400 MB of memory and 1 GB of JSON.
const MOST_VISITS: usize = 1 << 22;

pub struct Visit {
    /// A place in [`Thread::names`].
    pub name: u32,
    pub parent: Option<u32>,
    pub has_ended: bool,
}

struct Open {
    name: u32,
    /// `None` past the limit.
    visit: Option<u32>,
}

pub struct Thread {
    plan: &'static Plan,
    counting: Option<Counting>,
    is_started: bool,
    pub names: Vec<Box<[u8]>>,
    places: FxHashMap<Box<[u8]>, u32>,
    pub visits: Vec<Visit>,
    /// A row for each visit.
    pub values: Vec<Value>,
    /// By visit, a row for each `PAPI_hl_read`.
    pub reads: BTreeMap<u32, Vec<Value>>,
    read_count: usize,
    open: Vec<Open>,
    /// A row for each that is open.
    bases: Vec<Mark>,
    /// The latest row, and what follows from it. They are kept to spare allocations.
    marks: Vec<Mark>,
    row: Vec<Value>,
}

pub fn not_open(code: Code, name: &[u8]) -> Failure {
    let name = String::from_utf8_lossy(name);
    code.because(format!(
        "the region {name:?} is not open in the thread that ends or reads it"
    ))
}

impl Thread {
    pub fn new(plan: &'static Plan) -> Self {
        Self {
            plan,
            counting: None,
            is_started: false,
            names: Vec::new(),
            places: FxHashMap::default(),
            visits: Vec::new(),
            values: Vec::new(),
            reads: BTreeMap::new(),
            read_count: 0,
            open: Vec::new(),
            bases: Vec::new(),
            marks: Vec::new(),
            row: Vec::new(),
        }
    }

    pub fn width(&self) -> usize {
        CLOCKS.len() + self.plan.events.len()
    }

    fn mark(&mut self) {
        let clocks = [PAPI_get_real_cyc(), clock_ns(libc::CLOCK_MONOTONIC)];
        self.marks.clear();
        self.marks
            .extend(clocks.map(|it| Mark::from(Value::Whole(it))));
        if let Some(counting) = &self.counting {
            counting.mark(&mut self.marks);
        }
        self.marks.resize(self.width(), Mark::default());
    }

    fn has_room(&self) -> bool {
        let has_room = self.visits.len() + self.read_count < MOST_VISITS;
        if !has_room && self.open.iter().all(|open| open.visit.is_some()) {
            process::warn(&format!(
                "the JSON has only a thread's first {MOST_VISITS} visits and reads; \
                 `ergscope run --counters` adds up any number"
            ));
        }
        has_room
    }

    pub fn begin(&mut self, name: &[u8]) {
        if !std::mem::replace(&mut self.is_started, true) {
            let started = Counting::start(&self.plan.events, false);
            self.counting = started.inspect_err(Failure::tell).ok();
        }
        let name = self.places.get(name).copied().unwrap_or_else(|| {
            self.places.insert(name.into(), self.names.len() as u32);
            self.names.push(name.into());
            self.names.len() as u32 - 1
        });
        let visit = self.has_room().then(|| {
            self.visits.push(Visit {
                name,
                parent: self.open.last().and_then(|open| open.visit),
                has_ended: false,
            });
            self.values
                .resize(self.visits.len() * self.width(), Value::Lost);
            self.visits.len() as u32 - 1
        });
        self.open.push(Open { name, visit });
        self.mark();
        self.bases.extend_from_slice(&self.marks);
    }

    /// Fills `row` for the innermost open region of this name, and gives its depth.
    fn measure(&mut self, name: &[u8]) -> Outcome<usize> {
        self.mark();
        let is_named = |open: &Open| *self.names[open.name as usize] == *name;
        let depth = self.open.iter().rposition(is_named);
        let depth = depth.ok_or_else(|| not_open(Code::Invalid, name))?;
        let mut ends = self.marks.iter().zip(&self.bases[depth * self.width()..]);
        self.row.clear();
        let clocks = ends.by_ref().take(CLOCKS.len());
        self.row.extend(clocks.map(|(now, base)| now.since(*base)));
        let columns = self.plan.events.iter().zip(&self.plan.columns);
        for ((now, base), (event, (_, rule))) in ends.zip(columns) {
            let value = match (rule, now.value, base.value) {
                (Rule::Delta, ..) if event.accumulates() => {
                    now.gain_of(event, *base, self.plan.expects_turns)
                }
                (Rule::Delta, ..) => now.since(*base),
                (Rule::Instant, ..) => match &self.counting {
                    Some(counting) => counting.value_at(self.row.len() - CLOCKS.len(), *now),
                    None => Value::Lost,
                },
                (Rule::Average, Value::Whole(now), Value::Whole(base)) => {
                    Value::Whole(now.midpoint(base))
                }
                (Rule::Average, ..) => Value::Lost,
            };
            if value == Value::Lost && self.counting.is_some() {
                counting::tell_lost(event);
            }
            self.row.push(value);
        }
        Ok(depth)
    }

    pub fn read(&mut self, name: &[u8]) -> Outcome {
        let depth = self.measure(name)?;
        if let Some(visit) = self.open[depth].visit.filter(|_| self.has_room()) {
            self.reads.entry(visit).or_default().extend(&self.row);
            self.read_count += 1;
        }
        Ok(())
    }

    pub fn end(&mut self, name: &[u8]) -> Outcome {
        let (depth, width) = (self.measure(name)?, self.width());
        self.bases.drain(depth * width..(depth + 1) * width);
        if let Some(visit) = self.open.remove(depth).visit {
            self.visits[visit as usize].has_ended = true;
            self.values[visit as usize * width..][..width].copy_from_slice(&self.row);
        }
        Ok(())
    }

    /// Frees the counters until the next region, unless an open one still needs them.
    pub fn stop(&mut self) -> Outcome {
        require(self.is_started, Code::NoEvent)?;
        if self.open.is_empty() {
            (self.counting, self.is_started) = (None, false);
        }
        Ok(())
    }
}
