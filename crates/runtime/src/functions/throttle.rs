//! Decides which functions are too small and too hot to be timed one by one.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::process::Process;
use crate::sys;

/// Each site has one visit probed after this many others. The period is a prime, so that no
/// common loop shows only one of its cases.
pub const PROBE_PERIOD: u8 = 250;

/// A function is judged after this many probes, which stand for about 64,000 visits.
const PROBES: u64 = 256;

/// Timing adds under 3% to a visit that is longer.
const TINY_NS: u64 = 1_000;

/// No probe counts for more, so that one preemption does not decide.
const LONGEST_NS: u64 = 64_000;

/// The evidence for a function that is throttled.
const TAKEN: u64 = u64::MAX;

/// The evidence on each function, from all of a process's threads.
pub struct Throttle {
    /// By name: its probes in the upper half, and their nanoseconds. Empty if throttling is off.
    evidence: &'static [AtomicU64],
    /// One moment on both clocks.
    start_ticks: u64,
    start_ns: u64,
}

impl Throttle {
    /// Throttles none but the first `names` names.
    pub fn new(names: usize) -> Self {
        let evidence = (names > 0).then(|| crate::names::table(names));
        Self {
            evidence: evidence.flatten().unwrap_or_default(),
            start_ticks: ergscope_wire::clock::counter(),
            start_ns: sys::boot_ns(),
        }
    }

    pub(super) fn is_on(&self) -> bool {
        !self.evidence.is_empty()
    }

    pub(super) fn has_taken(&self, name: u32) -> bool {
        (self.evidence.get(name as usize)).is_some_and(|it| it.load(Relaxed) == TAKEN)
    }

    /// Takes in a visit that lasted `ticks`, with all that it called.
    pub(super) fn learn(&self, name: u32, ticks: u32, process: &Process) {
        let Some(evidence) = self.evidence.get(name as usize) else {
            return;
        };
        // In integers, since the program may watch or trap floating point's flags.
        let ticks_per_ms = match process.uses_counter {
            true => {
                let ticks = process.now().saturating_sub(self.start_ticks);
                let us = (sys::boot_ns() - self.start_ns) / 1000;
                ticks.saturating_mul(1000).checked_div(us).unwrap_or(0)
            }
            false => 1_000_000,
        };
        let ns = (u64::from(ticks) * 1_000_000).checked_div(ticks_per_ms);
        let ns = ns.map_or(LONGEST_NS, |ns| ns.min(LONGEST_NS));
        let _ = evidence.fetch_update(Relaxed, Relaxed, |known| {
            let known = Some(known).filter(|&known| known != TAKEN)? + (1 << 32) + ns;
            Some(match (known >> 32, u64::from(known as u32)) {
                (..PROBES, _) => known,
                (_, total_ns) if total_ns < PROBES * TINY_NS => TAKEN,
                _ => 0,
            })
        });
    }
}
