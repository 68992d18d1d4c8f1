//! Notices that a process has written over its pool.
//!
//! One value that no recorder would leave casts doubt on all the rest, so the process's recording
//! ends there. That also bounds what a stray pointer can cost the collector.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::clock::Ticker;

/// Far more than two cores' counters differ by.
const SLACK_TICKS: u64 = 1 << 30;

pub struct Damage {
    is_found: AtomicBool,
    start_ticks: u64,
    pub ticker: Ticker,
}

impl Damage {
    /// For a process that began to be measured at `start_ticks`.
    pub fn new(start_ticks: u64) -> Self {
        Self {
            is_found: AtomicBool::new(false),
            start_ticks,
            ticker: Ticker::default(),
        }
    }

    pub fn is_found(&self) -> bool {
        self.is_found.load(Relaxed)
    }

    #[cold]
    pub fn note(&self) {
        self.is_found.store(true, Relaxed);
    }

    /// Passes `is_sound` on.
    pub fn check(&self, is_sound: bool) -> bool {
        if !is_sound {
            self.note();
        }
        is_sound
    }

    /// No thread's block starts earlier.
    pub fn earliest_ticks(&self) -> u64 {
        match self.ticker.has_restarted {
            true => 0,
            false => self.start_ticks.saturating_sub(SLACK_TICKS),
        }
    }

    /// Nothing that has been written so far has a later time.
    pub fn latest_ticks(&self) -> u64 {
        self.ticker.now().saturating_add(SLACK_TICKS)
    }
}
