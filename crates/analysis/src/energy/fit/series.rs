//! What one sensor saw, as the rows of a fit.

use std::ops::Range;

use super::clock;
use super::response::Response;
use crate::energy::meter::{Grid, Repeats, Ticks};
use crate::energy::supply::Supply;

/// A power reading that stays for more periods than this was repeated, not skipped.
const HELD_PERIODS: f64 = 3.5;
/// No more repeats of one value are worth a row.
const MOST_REPEATS: usize = 16;

/// The mean power over a span, or with an empty span a sample of it.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub from_s: f64,
    pub to_s: f64,
    pub watts: f64,
    /// Whether it is a further sample of a value that has held since the row before.
    pub is_repeat: bool,
}

#[derive(Clone)]
pub struct Series {
    /// In order.
    pub rows: Vec<Row>,
    pub are_samples: bool,
    pub period_s: f64,
    /// As `ergscope calibrate` found it.
    pub calibrated: Option<Response>,
}

impl Series {
    pub fn of(ticks: &Ticks, grid: Grid) -> Self {
        let period_s = ticks.period_ns as f64 / 1e9;
        let mut rows = Vec::with_capacity(ticks.list.len());
        for tick in &ticks.list {
            let Range { start, end } = grid.seconds(&(tick.from_ns..tick.to_ns));
            let watts = tick.joules * 1e9 / (tick.to_ns - tick.from_ns) as f64;
            let row = |from_s, to_s| Row {
                from_s,
                to_s,
                watts,
                is_repeat: from_s > start,
            };
            if !ticks.are_samples {
                rows.extend((end > start).then(|| row(start, end)));
                continue;
            }
            let periods = (end - start) / period_s;
            let samples = match ticks.repeats {
                Repeats::Sure => periods.round().max(1.0),
                Repeats::Likely if periods > HELD_PERIODS => periods,
                _ => 1.0,
            } as usize;
            let stride = samples.div_ceil(MOST_REPEATS);
            let times = (0..samples).step_by(stride);
            let last = Some(samples - 1).filter(|last| last % stride != 0);
            rows.extend(
                times
                    .chain(last)
                    .map(|n| start + n as f64 * period_s)
                    .map(|s| row(s, s)),
            );
        }
        let seconds = |ns: Option<u64>| ns.unwrap_or(0) as f64 / 1e9;
        let calibrated = ticks.response.filter(|response| response.lag_ns.is_some());
        Self {
            rows,
            are_samples: ticks.are_samples,
            period_s,
            calibrated: calibrated.map(|response| Response {
                lag_s: seconds(response.lag_ns),
                smoothing_s: seconds(response.smoothing_ns),
                window_s: 0.0,
            }),
        }
    }

    /// For a sum of sensors, which has no ticks of its own.
    pub fn of_supply(supply: &Supply) -> Self {
        let bins = (supply.period_s / supply.bins.step_s).round().max(1.0);
        let period_s = bins * supply.bins.step_s;
        let row = |(index, watts): (usize, Option<f64>)| {
            Some(Row {
                from_s: index as f64 * period_s,
                to_s: (index + 1) as f64 * period_s,
                watts: watts?,
                is_repeat: false,
            })
        };
        let rows = supply.watts_by(bins as usize).enumerate().filter_map(row);
        Self {
            rows: rows.collect(),
            are_samples: false,
            period_s,
            calibrated: None,
        }
    }

    /// The same with each stamp moved to the sensor's own tick, if it has a steady clock.
    pub fn on_own_clock(&self) -> Option<Self> {
        let mut stamps_s: Vec<_> = (self.rows.iter())
            .flat_map(|row| [row.from_s, row.to_s])
            .collect();
        stamps_s.dedup();
        // Polls that beat against the ticks spoil the usual interval, but not the mean one.
        let intervals = stamps_s.windows(2).map(|pair| pair[1] - pair[0]);
        let unbroken = intervals.filter(|&interval_s| interval_s < HELD_PERIODS * self.period_s);
        let period_s = unbroken.clone().sum::<f64>() / unbroken.count() as f64;
        if !period_s.is_normal() || self.moves_by_steps() {
            return None;
        }
        let ticks_s = clock::ticks(&stamps_s, period_s)?;
        let tick = |stamp_s| {
            ticks_s[stamps_s
                .partition_point(|&other| other < stamp_s)
                .min(ticks_s.len() - 1)]
        };
        let mut rows: Vec<Row> = Vec::with_capacity(self.rows.len());
        for row in &self.rows {
            let (from_s, to_s) = (tick(row.from_s), tick(row.to_s));
            let joules = row.watts * (row.to_s - row.from_s);
            let watts = match self.are_samples {
                // A sample that was read so late may as well be of the next tick.
                true if row.to_s - to_s > period_s / 2.0 => continue,
                true => row.watts,
                false if to_s - from_s > period_s / 4.0 => joules / (to_s - from_s),
                // Its start was seen so late that it passed for the next tick.
                false => {
                    if let Some(last) = rows.last_mut().filter(|last| last.to_s == from_s) {
                        last.watts += joules / (last.to_s - last.from_s);
                    }
                    continue;
                }
            };
            rows.push(Row {
                from_s,
                to_s,
                watts,
                ..*row
            });
        }
        Some(Self {
            rows,
            period_s,
            ..*self
        })
    }

    /// Whether it is a counter so coarse that it changes when a step is full, not at its ticks.
    fn moves_by_steps(&self) -> bool {
        let rises = || {
            self.rows
                .iter()
                .map(|row| row.watts * (row.to_s - row.from_s))
        };
        let step_j = rises().fold(f64::INFINITY, f64::min);
        let single = rises().filter(|joules| *joules < step_j * 1.001).count();
        !self.are_samples && 2 * single > self.rows.len()
    }

    /// The time that a row stands for, on the sensor's clock.
    pub fn reach_s(&self, index: usize) -> Range<f64> {
        let row = self.rows[index];
        if !self.are_samples {
            return row.from_s..row.to_s;
        }
        let toward = |other: usize, sign: f64| {
            let gap_s = match self.rows.get(other) {
                None => self.period_s,
                Some(it) if it.watts == row.watts && self.rows[index.max(other)].is_repeat => {
                    (it.to_s - row.to_s).abs()
                }
                Some(it) => (it.to_s - row.to_s).abs().min(HELD_PERIODS * self.period_s),
            };
            row.to_s + sign * gap_s / 2.0
        };
        toward(index.wrapping_sub(1), -1.0)..toward(index + 1, 1.0)
    }

    /// Joins rows so that each ends near a multiple of `width_s`, unless they are about that long.
    pub fn coarsen(&mut self, width_s: f64) {
        if width_s < 1.25 * self.period_s {
            return;
        }
        let mut rows: Vec<Row> = Vec::new();
        let mut last_grain = None;
        for (index, row) in self.rows.iter().enumerate() {
            let Range { start, end } = self.reach_s(index);
            let grain = ((start + end) / 2.0 / width_s) as u64;
            let adjoins = |last: &&mut Row| (last.to_s - start).abs() < 1e-9;
            match rows.last_mut().filter(adjoins) {
                Some(last) if last_grain == Some(grain) => {
                    last.watts += (row.watts - last.watts) * (end - start) / (end - last.from_s);
                    last.to_s = end;
                }
                _ => rows.extend((end > start).then_some(Row {
                    from_s: start,
                    to_s: end,
                    watts: row.watts,
                    is_repeat: false,
                })),
            }
            last_grain = Some(grain);
        }
        (self.rows, self.are_samples, self.period_s) = (rows, false, width_s);
    }

    /// Keeps the rows that saw nothing outside the windows, which are in order.
    pub fn keep_within(&mut self, windows_s: &[Range<f64>], response: Response) {
        // After three time constants, 5% of a change is left.
        let memory_s = response.window_s + 3.0 * response.smoothing_s;
        self.rows.retain(|row| {
            let (from_s, to_s) = (row.from_s - response.lag_s, row.to_s - response.lag_s);
            let window = windows_s.get(windows_s.partition_point(|window| window.end < to_s));
            window.is_some_and(|window| window.start <= from_s - memory_s)
        });
    }
}
