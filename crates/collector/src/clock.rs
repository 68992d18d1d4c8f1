//! Chooses the clock that stamps events, and ties it to the system's clocks.

use std::fs;

use ergscope_model::{Anchor, Clock};
pub use ergscope_sensors::clock::now_ns as boot_ns;
use ergscope_sensors::clock::wall_ns;

/// Always the running kernel's, even where `--sysfs` points elsewhere.
const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";

/// Whether the cycle counter can stamp events, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// If false, `CLOCK_BOOTTIME` does, which costs two to three times as much.
    pub counter: bool,
    /// The evidence, in words.
    pub reason: String,
}

/// Trusts the counter if the kernel does, or if a hypervisor promises that it is steady.
pub fn choose() -> Choice {
    let source = fs::read_to_string(CLOCK_SOURCE).unwrap_or_default();
    let source = source.trim();
    let virtual_clock = ["kvm-clock", "hyperv", "xen"]
        .iter()
        .any(|name| source.starts_with(name));
    let counter =
        cfg!(target_arch = "aarch64") || source == "tsc" || virtual_clock && counter_is_invariant();
    let reason = match source {
        "" => "the kernel does not name its clock source".to_owned(),
        _ => format!("the kernel's clock source is {source}"),
    };
    Choice { counter, reason }
}

fn counter_is_invariant() -> bool {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    ["constant_tsc", "nonstop_tsc"]
        .iter()
        .all(|flag| info.contains(flag))
}

/// Reads the clock that stamps events.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ticker {
    counter: bool,
    highest: u64,
    /// A cycle counter may start again after a suspend.
    pub has_restarted: bool,
}

impl Ticker {
    /// Never earlier than an anchor.
    pub fn now(self) -> u64 {
        self.highest.max(match self.counter {
            true => ergscope_wire::clock::counter(),
            false => boot_ns(),
        })
    }
}

/// Takes anchors, and converts by the first and the latest.
pub(crate) struct Timekeeper {
    pub ticker: Ticker,
    first: Anchor,
    pub clock: Clock,
}

impl Timekeeper {
    pub fn new(counter: bool) -> Self {
        let first = anchor(counter);
        let mut clock = Clock::default();
        clock.push(first);
        let highest = first.ticks;
        Self {
            ticker: Ticker {
                counter,
                highest,
                has_restarted: false,
            },
            first,
            clock,
        }
    }

    pub fn first(&self) -> Anchor {
        self.first
    }

    pub fn anchor(&mut self) -> Anchor {
        let latest = anchor(self.ticker.counter);
        self.ticker.has_restarted |= latest.ticks < self.ticker.highest;
        self.ticker.highest = self.ticker.highest.max(latest.ticks);
        self.clock = Clock::default();
        self.clock.push(self.first);
        self.clock.push(latest);
        latest
    }
}

/// The tightest of a few tries, since any one may be interrupted.
fn anchor(counter: bool) -> Anchor {
    let attempt = || {
        let before = boot_ns();
        let (ticks, wall_ns) = (ergscope_wire::clock::counter(), wall_ns());
        let after = boot_ns();
        let boot_ns = before.midpoint(after);
        (
            after - before,
            Anchor {
                ticks: if counter { ticks } else { boot_ns },
                boot_ns,
                wall_ns,
            },
        )
    };
    let tighter =
        |best: (u64, Anchor), next: (u64, Anchor)| if next.0 < best.0 { next } else { best };
    std::iter::repeat_with(attempt)
        .take(4)
        .fold(attempt(), tighter)
        .1
}
