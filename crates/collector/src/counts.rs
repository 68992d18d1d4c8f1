//! Sums the records of CPU counters by call path.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_model::{CountPart, NameId, PathId, Subject};
use ergscope_wire::cpu::{COUNT_WORDS, MAX_COUNTERS};

use crate::records::Reader;

impl Reader<'_> {
    /// Gives the innermost of the `open` regions what was counted up to `ticks`.
    pub fn counts(&mut self, payload: &[AtomicU64], open: &[NameId], ticks: u64) {
        let (is_measured, _) = self.context.schedule_of(self.thread.tid).at(ticks);
        if !is_measured || open.is_empty() {
            return;
        }
        let paths = &mut self.sums.paths.paths;
        let path = (open.iter()).fold(PathId::ROOT, |path, &name| paths.child(path, name));
        let (process, time_ns) = (self.thread.process, self.context.clock.boot_ns(ticks));
        let (counters, _) = payload.as_chunks::<COUNT_WORDS>();
        for (counter, words) in (0..).zip(counters).take(MAX_COUNTERS) {
            let [count, wanted_ns, counted_ns] = words.each_ref().map(|word| word.load(Relaxed));
            for (part, value) in [
                (CountPart::Count, count),
                (CountPart::CountedNs, counted_ns),
                (CountPart::MissedNs, wanted_ns.saturating_sub(counted_ns)),
            ] {
                if value > 0 {
                    let subject = Subject::CpuCount { counter, part };
                    self.sums.add(process, time_ns, path, subject, value as f64);
                }
            }
        }
    }
}
