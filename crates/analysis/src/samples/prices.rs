//! What a second of CPU time costs at each moment: the power then, over the threads that ran.

use ergscope_model::Sample;
use rustc_hash::FxHashMap;

use crate::energy::meter::Grid;
use crate::energy::{Bins, Spread, Supply};

/// Past this many, it is forgotten where threads' last samples ended.
const MAX_THREADS: usize = 1 << 16;

/// Times outside the grid go to its ends.
pub fn bin_of(grid: Grid, time_ns: u64) -> usize {
    let bin = time_ns.saturating_sub(grid.start_ns) / grid.step_ns;
    (bin as usize).min(grid.bins.saturating_sub(1))
}

/// How many threads ran when.
pub struct Load {
    grid: Grid,
    running: Spread,
    /// By bin: the seconds of the samples that fell in it.
    sampled_s: Vec<f64>,
    /// By thread: where its last sample's time ends.
    ends_s: FxHashMap<u32, f64>,
}

impl Load {
    pub fn new(grid: Grid) -> Self {
        Self {
            grid,
            running: Spread::new(Bins::of(grid)),
            sampled_s: vec![0.0; grid.bins],
            ends_s: FxHashMap::default(),
        }
    }

    pub fn add(&mut self, sample: &Sample, seconds: f64) {
        if let Some(sampled_s) = self.sampled_s.get_mut(bin_of(self.grid, sample.time_ns)) {
            *sampled_s += seconds;
        }
        if self.ends_s.len() > MAX_THREADS {
            self.ends_s.clear();
        }
        // Samples come unevenly, but a thread never runs beside itself.
        let time_s = self.grid.seconds(&(sample.time_ns..sample.time_ns)).start;
        let (end_s, earliest_s) = (
            self.ends_s.entry(sample.tid).or_default(),
            time_s - seconds / 2.0,
        );
        let start_s = match *end_s < time_s + seconds {
            true => earliest_s.max(*end_s),
            false => earliest_s,
        };
        *end_s = start_s + seconds;
        self.running.add(start_s..*end_s, 1.0);
    }

    /// `held` has the fraction of each bin for which `--separate` held the program.
    pub fn prices(self, supply: &Supply, held: &[f64]) -> Prices {
        let free = held
            .iter()
            .map(|held| 1.0 - held)
            .chain(std::iter::repeat(1.0));
        let (supply_j, _) = supply.during(free);
        let bins = supply
            .joules
            .iter()
            .zip(&supply.known)
            .zip(self.running.levels());
        let mut watts: Vec<_> = bins
            .map(|((&joules, &known), running)| {
                (known > 0.0).then(|| joules / (known * supply.bins.step_s) / running.max(1.0))
            })
            .collect();
        // Chance can have the samples claim more than there was.
        let claims = watts.iter().zip(&self.sampled_s);
        let claimed_j: f64 = claims
            .filter_map(|(&watts, seconds)| Some(watts? * seconds))
            .sum();
        if claimed_j > supply_j {
            (watts.iter_mut().flatten()).for_each(|watts| *watts *= supply_j / claimed_j);
        }
        Prices {
            grid: self.grid,
            watts,
            supply_j,
        }
    }
}

pub struct Prices {
    grid: Grid,
    watts: Vec<Option<f64>>,
    /// What there was to share.
    pub supply_j: f64,
}

impl Prices {
    /// The part of the power that one running thread has.
    pub fn watts_at(&self, time_ns: u64) -> Option<f64> {
        *self.watts.get(bin_of(self.grid, time_ns))?
    }
}

#[cfg(test)]
mod tests {
    use ergscope_model::{PathId, Reach};

    use super::*;

    const MS: u64 = 1_000_000;
    const GRID: Grid = Grid {
        start_ns: 0,
        step_ns: MS,
        bins: 4000,
    };

    /// The joules of each thread, which is sampled at these milliseconds.
    fn joules(watts: impl Fn(usize) -> f64, weight_ms: u64, threads: &[Vec<u64>]) -> Vec<f64> {
        let supply = Supply {
            bins: Bins::of(GRID),
            joules: (0..GRID.bins).map(|ms| watts(ms) / 1e3).collect(),
            known: vec![1.0; GRID.bins],
            in_gap: vec![false; GRID.bins],
            period_s: 0.001,
            blur_s: 0.001,
        };
        let (mut load, seconds) = (Load::new(GRID), weight_ms as f64 / 1e3);
        for (tid, times) in (0..).zip(threads) {
            for ms in times {
                let sample = Sample {
                    process: None,
                    tid,
                    time_ns: ms * MS,
                    weight_ns: weight_ms * MS,
                    path: PathId::ROOT,
                    stack: PathId::ROOT,
                    reach: Reach::Entry,
                };
                load.add(&sample, seconds);
            }
        }
        let prices = load.prices(&supply, &[]);
        let price = |ms: &u64| prices.watts_at(ms * MS).unwrap() * seconds;
        threads
            .iter()
            .map(|times| times.iter().map(price).sum())
            .collect()
    }

    fn assert_near(found: &[f64], expected: &[f64]) {
        let is_near = |(found, expected): (&f64, &f64)| (found / expected - 1.0).abs() < 0.01;
        assert!(found.iter().zip(expected).all(is_near), "{found:?}");
    }

    #[test]
    fn threads_share_the_power_only_while_they_run_together_and_idle_time_is_nobodys() {
        let on_ticks = |from: u64, until| {
            (from..until)
                .step_by(10)
                .map(|ms| (ms + 3).next_multiple_of(4))
        };
        let threads = [on_ticks(0, 2000).collect(), on_ticks(1000, 3000).collect()];
        let watts = |ms: usize| [40.0, 60.0, 50.0, 10.0][ms / 1000];
        assert_near(&joules(watts, 10, &threads), &[70.0, 80.0]);
    }

    #[test]
    fn samples_never_have_more_than_the_sensor_counted() {
        let at_peaks = [(0..4000).step_by(10).collect()];
        let watts = |ms: usize| if ms.is_multiple_of(10) { 110.0 } else { 10.0 };
        assert_near(&joules(watts, 10, &at_peaks), &[80.0]);
    }
}
