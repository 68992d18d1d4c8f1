//! How much of a device's memory one process held over time.

use std::collections::BTreeMap;
use std::ops::Range;

use ergscope_model::{Detail, MEMORY_SPAN_NS, Subject};

/// What happened in one bin. The order within it is not known.
#[derive(Clone, Copy)]
struct Step {
    first_ns: u64,
    last_ns: u64,
    allocated: f64,
    freed: f64,
    peak: f64,
    /// Once all steps are in: what was held before this one.
    before: f64,
}

impl Step {
    fn after(&self) -> f64 {
        (self.before + self.allocated - self.freed).max(0.0)
    }
}

/// Allocations and frees, in any order.
#[derive(Default)]
pub struct Changes(BTreeMap<u64, Step>);

/// The same, in order.
pub struct Levels(Vec<Step>);

impl Changes {
    pub fn add(&mut self, detail: &Detail, bin_ns: u64) {
        let first_ns = detail.time_ns;
        let last_ns = match detail.values.count {
            1 => first_ns,
            _ => first_ns.saturating_add(MEMORY_SPAN_NS - 1 - first_ns % MEMORY_SPAN_NS),
        };
        let bin = first_ns / bin_ns.next_multiple_of(MEMORY_SPAN_NS);
        let step = self.0.entry(bin).or_insert(Step {
            first_ns,
            last_ns,
            allocated: 0.0,
            freed: 0.0,
            peak: 0.0,
            before: 0.0,
        });
        step.first_ns = step.first_ns.min(first_ns);
        step.last_ns = step.last_ns.max(last_ns);
        match detail.subject {
            Subject::Allocated { .. } => step.allocated += detail.values.sum,
            Subject::Freed { .. } => step.freed += detail.values.sum,
            _ => step.peak = step.peak.max(detail.values.max),
        }
    }

    pub fn finish(self) -> Levels {
        let steps = self.0.into_values().scan(0.0, |held, step| {
            let step = Step {
                before: *held,
                ..step
            };
            *held = step.after();
            Some(step)
        });
        Levels(steps.collect())
    }
}

impl Levels {
    /// What was held as a span began, and the steps that touch it.
    fn during(&self, span: &Range<u64>) -> (f64, impl Iterator<Item = &Step>) {
        let (earlier, later) =
            (self.0).split_at(self.0.partition_point(|it| it.last_ns < span.start));
        let end = span.end;
        let steps = later.iter().take_while(move |step| step.first_ns <= end);
        (earlier.last().map_or(0.0, Step::after), steps)
    }

    /// The bytes that were held at every moment of the span, at the least.
    pub fn throughout(&self, span: &Range<u64>) -> u64 {
        let (held, steps) = self.during(span);
        steps.fold(held, |least, step| least.min(step.before - step.freed)) as u64
    }

    /// The most bytes that are known to have been held at some moment of the span.
    pub fn peak(&self, span: &Range<u64>) -> u64 {
        let (_, steps) = self.during(span);
        let most = steps.map(|step| {
            let sides = (span.start < step.first_ns, step.last_ns < span.end);
            match sides {
                (true, true) => step.peak.max(step.before),
                (true, false) => step.before,
                (false, true) => step.after(),
                (false, false) => 0.0,
            }
        });
        (most.fold(0.0, f64::max) as u64).max(self.throughout(span))
    }
}
