//! Follows a process's pauses and resumes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use ergscope_wire::pool::{Pool, Switch};
use rustc_hash::FxHashMap;

use crate::damage::Damage;

pub struct Switches {
    /// As [`Schedule::switches`](ergscope_model::Schedule::switches) wants them.
    ticks: Vec<u64>,
    read: usize,
}

impl Switches {
    pub fn new(paused: bool) -> Self {
        Self {
            ticks: if paused { vec![0] } else { Vec::new() },
            read: 0,
        }
    }

    pub fn ticks(&self) -> &[u64] {
        &self.ticks
    }

    /// The next switch that changes anything, as its ticks and whether measuring goes on.
    pub fn next_change(&mut self, pool: &Pool, damage: &Damage) -> Option<(u64, bool)> {
        loop {
            let switch = load(pool.switches().get(self.read)?, damage)?;
            self.read += 1;
            if let Some(ticks) = apply(switch, &mut self.ticks) {
                return Some((ticks, switch.measuring()));
            }
        }
    }
}

/// `None` until it is written.
fn load(entry: &AtomicU64, damage: &Damage) -> Option<Switch> {
    let switch = Switch(Some(entry.load(Acquire)).filter(|&word| word != 0)?);
    (damage.check(switch.ticks() <= damage.latest_ticks())).then_some(switch)
}

/// Adds `switch` to a list of times if it changes anything, and gives the time added.
fn apply(switch: Switch, times: &mut Vec<u64>) -> Option<u64> {
    let changes = switch.measuring() != times.len().is_multiple_of(2);
    let ticks = switch.ticks().max(times.last().copied().unwrap_or(0));
    changes.then(|| times.push(ticks)).map(|()| ticks)
}

/// The pauses of single threads.
#[derive(Default)]
pub struct ThreadSwitches {
    by_tid: FxHashMap<u32, Vec<u64>>,
    read: usize,
}

impl ThreadSwitches {
    pub fn of(&self, tid: u32) -> &[u64] {
        self.by_tid.get(&tid).map_or(&[], Vec::as_slice)
    }

    pub fn refresh(&mut self, pool: &Pool, damage: &Damage) {
        // Looking at an unclaimed entry would give its page memory.
        let claimed = pool.header().thread_switches.load(Relaxed) as usize;
        for [tid, switch] in pool.thread_switches().iter().take(claimed).skip(self.read) {
            let Some(switch) = load(switch, damage) else {
                return;
            };
            self.read += 1;
            match tid.load(Relaxed) as u32 {
                0 => self
                    .by_tid
                    .values_mut()
                    .for_each(|times| _ = apply(switch, times)),
                tid => _ = apply(switch, self.by_tid.entry(tid).or_default()),
            }
        }
    }
}
