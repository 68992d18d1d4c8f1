//! Sums the values that processes report by subject, call path and about when they were taken.

use ergscope_model::{Detail, Details, MEMORY_SPAN_NS, NameId, PathId, Subject, Tally};
use ergscope_wire::detail;
use ergscope_wire::record::UNDEFINED_NAME;
use rustc_hash::FxHashMap;

use crate::batch::KnownPaths;
use crate::names::ProcessNames;

/// Device memory is kept finer, because it is matched against the work that ran beside it.
const SPAN_NS: u64 = 100_000_000;

/// What a worker has summed and not yet written.
#[derive(Default)]
pub struct Sums {
    pub paths: KnownPaths,
    /// By process, span, path and subject: the earliest time and the values.
    values: FxHashMap<(u32, u64, PathId, Subject), (u64, Tally)>,
    text_bytes: usize,
    /// A code object's id, its length, and a stretch of it with its offset.
    pub code: Vec<([u64; 3], Vec<u8>)>,
}

/// Whether it counts during a pause too.
pub fn is_memory(subject: &Subject) -> bool {
    use Subject::{Allocated, Freed, InUse};
    matches!(subject, Allocated { .. } | Freed { .. } | InUse { .. })
}

impl Sums {
    pub fn add(&mut self, process: u32, time_ns: u64, path: PathId, subject: Subject, value: f64) {
        // Far enough below the largest float for any sum to stay finite.
        if value.is_nan() || value.abs() > 1e200 {
            return;
        }
        let span_ns = match &subject {
            subject if is_memory(subject) => MEMORY_SPAN_NS,
            Subject::Arguments { text, .. } => {
                self.text_bytes += text.len();
                SPAN_NS
            }
            _ => SPAN_NS,
        };
        self.values
            .entry((process, time_ns / span_ns, path, subject))
            .and_modify(|(first_ns, values)| {
                *first_ns = time_ns.min(*first_ns);
                values.merge(Tally::of(value));
            })
            .or_insert((time_ns, Tally::of(value)));
    }

    /// About how long their frames would be.
    pub fn bytes(&self) -> usize {
        let code_bytes: usize = self.code.iter().map(|(_, bytes)| bytes.len()).sum();
        self.values.len() * 200 + self.text_bytes + code_bytes
    }

    pub fn finish(self) -> Details {
        let list = self.values.into_iter();
        let list = list.map(|((process, _, path, subject), (time_ns, values))| Detail {
            process,
            time_ns,
            path,
            subject,
            values,
        });
        Details {
            paths: self.paths.paths,
            list: list.collect(),
        }
    }
}

/// The subject with the node's ids for its names.
pub fn on_node(subject: detail::Subject, names: &ProcessNames) -> Subject {
    let name = |id| names.on_node(id);
    let optional = |id| -> Option<NameId> { (id != UNDEFINED_NAME).then(|| name(id)) };
    match subject {
        detail::Subject::Allocated { device } => Subject::Allocated {
            device: name(device),
        },
        detail::Subject::Freed { device } => Subject::Freed {
            device: name(device),
        },
        detail::Subject::InUse { device } => Subject::InUse {
            device: name(device),
        },
        detail::Subject::Counter {
            kernel,
            device,
            counter,
            unit,
            blocks,
            adds,
        } => Subject::Counter {
            kernel: name(kernel),
            device: name(device),
            counter: name(counter),
            unit: optional(unit),
            blocks,
            adds,
        },
        detail::Subject::PcSamples {
            kernel,
            device,
            function,
            stall,
            code,
            offset,
        } => Subject::PcSamples {
            kernel: optional(kernel),
            device: name(device),
            function: optional(function),
            stall: optional(stall),
            code,
            offset,
        },
        detail::Subject::Growth { metric } => Subject::Growth {
            metric: name(metric),
        },
        detail::Subject::PcSamplesLost { device } => Subject::PcSamplesLost {
            device: name(device),
        },
    }
}
