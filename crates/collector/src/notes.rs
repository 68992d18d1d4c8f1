//! What lanes say besides their events, merged so that a loop cannot flood the run with it.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_model::{Fact, NameId, Thread, Warning};

use crate::names::readable;
use crate::output::Output;

#[derive(Default)]
pub struct Notes {
    mismatches: BTreeMap<(NameId, Option<NameId>), u64>,
    left_open: BTreeMap<NameId, u64>,
    untimed: BTreeMap<NameId, u64>,
    /// By process and thread id.
    dropped: BTreeMap<(u32, u32), u64>,
    /// By key: the latest value and its ticks.
    metadata: BTreeMap<String, (u64, String)>,
    warnings: BTreeSet<Warning>,
}

/// Splits a record's text at its first NUL.
fn pair(text: &[u8]) -> (String, String) {
    let mut parts = text.splitn(2, |&byte| byte == 0).map(readable);
    (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    )
}

impl Notes {
    pub fn mismatch(&mut self, ended: NameId, inner: Option<NameId>) {
        *self.mismatches.entry((ended, inner)).or_default() += 1;
    }

    pub fn left_open(&mut self, regions: &[NameId]) {
        for &name in regions {
            *self.left_open.entry(name).or_default() += 1;
        }
    }

    pub fn untimed(&mut self, name: NameId, visits: u64) {
        *self.untimed.entry(name).or_default() += visits;
    }

    pub fn dropped(&mut self, thread: Thread, events: u64) {
        let total = self
            .dropped
            .entry((thread.process, thread.tid))
            .or_default();
        *total = total.saturating_add(events);
    }

    pub fn metadata(&mut self, ticks: u64, text: &[u8]) {
        let (key, value) = pair(text);
        let latest = self.metadata.entry(key).or_default();
        if ticks >= latest.0 {
            *latest = (ticks, value);
        }
    }

    pub fn warning(&mut self, text: &[u8]) {
        let (code, message) = pair(text);
        self.warnings.insert(Warning { code, message });
    }

    pub fn write(self, output: &Output) {
        for ((ended, inner), count) in self.mismatches {
            output.fact(Fact::Mismatch {
                ended,
                inner,
                count,
            });
        }
        for (name, count) in self.left_open {
            output.fact(Fact::LeftOpen { name, count });
        }
        for (name, visits) in self.untimed {
            output.fact(Fact::Untimed { name, visits });
        }
        for ((process, tid), events) in self.dropped {
            output.fact(Fact::Dropped {
                process,
                tid: Some(tid),
                events,
            });
        }
        for (key, (_, value)) in self.metadata {
            output.metadata(key, value);
        }
        for warning in self.warnings {
            output.fact(Fact::Warning(warning));
        }
    }
}
