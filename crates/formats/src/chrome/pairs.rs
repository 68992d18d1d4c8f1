//! Joins the events that begin a span with those that end it, in any order in the file.

use std::collections::BTreeMap;

use ergscope_model::{NameId, code};
use rustc_hash::FxHashMap;

use super::lanes::Lane;
use crate::error::quoted;
use crate::spans::Trace;

/// Where a span that has no end yet is kept.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// In the spans of a thread.
    Span(Lane, usize),
    /// In the work of a process.
    Work(usize, usize),
    /// It is not kept, but its end must not close another.
    Nowhere,
}

/// What a beginning and its end have in common.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Key {
    Thread(Lane),
    /// Of an asynchronous event: its process, and its category and id.
    Range(usize, Box<[u8]>),
}

#[derive(Default)]
pub(super) struct Pairs {
    /// Beginnings, and ends, which have no place.
    edges: FxHashMap<Key, Vec<(i64, Option<Place>)>>,
    pub unended: Vec<Place>,
}

impl Pairs {
    pub(super) fn add(&mut self, key: Key, time_ns: i64, begun: Option<Place>) {
        self.edges.entry(key).or_default().push((time_ns, begun));
    }

    /// What is never ended lasts as long as the trace.
    pub(super) fn close(mut self, trace: &mut Trace) {
        let mut unbegun = 0_u64;
        for mut edges in self.edges.into_values() {
            edges.sort_by_key(|&(time_ns, _)| time_ns);
            let mut open = Vec::new();
            for (time_ns, begun) in edges {
                match begun {
                    Some(place) => open.push(place),
                    None if open.is_empty() => unbegun += 1,
                    None => _ = open.pop().and_then(|place| end(place, time_ns, trace)),
                }
            }
            self.unended.append(&mut open);
        }
        if unbegun > 0 {
            let message = format!("ends without a beginning ({unbegun} in all) are left out");
            trace.warn(code::REGION_MISMATCH, message);
        }
        let (end_ns, mut names) = (trace.end_ns().unwrap_or(0), BTreeMap::new());
        for name in self.unended.iter().filter_map(|&it| end(it, end_ns, trace)) {
            *names.entry(name).or_insert(0_u64) += 1;
        }
        if let Some((&first, _)) = names.first_key_value() {
            let message = format!(
                "{} has no end ({} such in all), and is taken to last as long as the trace",
                quoted(trace.names.text(first)),
                names.values().sum::<u64>()
            );
            trace.warn(code::REGION_LEFT_OPEN, message);
        }
    }
}

fn end(place: Place, time_ns: i64, trace: &mut Trace) -> Option<NameId> {
    match place {
        Place::Span((process, thread), index) => {
            let span = &mut trace.processes[process].threads[thread].spans[index];
            span.end_ns = time_ns;
            Some(span.name)
        }
        Place::Work(process, index) => {
            let work = &mut trace.processes[process].work[index];
            work.end_ns = time_ns;
            Some(work.name)
        }
        Place::Nowhere => None,
    }
}
