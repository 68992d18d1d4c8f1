//! How a sensor follows the power, and the search for that.

use ndarray::{Array1, Array2};

use super::algebra;
use super::series::{Row, Series};
use crate::energy::signal::{Bins, Integral, Stretch};

/// No sensor that is worth fitting trails by more than this, or by more than two periods.
const LONGEST_LAG_S: f64 = 0.3;
/// A clock that is off is searched for this far either way, in steps no finer than this.
const LONGEST_OFFSET_S: f64 = 3.0;
const OFFSET_STEP_S: f64 = 0.01;
/// The longest moving average in use: NVML's and nvidia-smi's.
const LONGEST_WINDOW_S: f64 = 1.0;
/// Four parameters at most need no more rows than this.
const ROWS: usize = 1024;
/// Neighbouring rows err alike, so they count as no more than this many.
const INDEPENDENT_ROWS: f64 = 200.0;
/// A loss of log-likelihood that no chance among the candidates explains.
const DECISIVE: f64 = 10.0;

/// A delay, then either a first-order filter or a moving average.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Response {
    pub lag_s: f64,
    pub smoothing_s: f64,
    pub window_s: f64,
}

impl Response {
    /// The mean delay that its filter adds.
    pub fn blur_s(self) -> f64 {
        self.smoothing_s + self.window_s / 2.0
    }

    /// Whether its lag is none that a sensor of this period has by itself.
    pub fn is_offset(self, period_s: f64) -> bool {
        self.delay_s() < -period_s || self.lag_s > LONGEST_LAG_S.max(2.0 * period_s)
    }

    /// The mean delay in all.
    pub fn delay_s(self) -> f64 {
        self.lag_s + self.blur_s()
    }

    pub fn later(mut self, by_s: f64) -> Self {
        self.lag_s += by_s;
        self
    }

    /// With a filter of another length, and the same mean delay.
    pub fn blurred(self, blur_s: f64, by_window: bool) -> Self {
        Self {
            lag_s: self.delay_s() - blur_s,
            smoothing_s: if by_window { 0.0 } else { blur_s },
            window_s: if by_window { 2.0 * blur_s } else { 0.0 },
        }
    }

    pub fn filter(self, bins: Bins, levels: &[f64]) -> Integral {
        Integral::smoothed(bins, levels, self.smoothing_s)
    }

    /// The part of a filtered level whose mean a row shows. An instant is widened to a bin.
    #[inline]
    pub fn stretch(self, bins: Bins, row: &Row) -> Stretch {
        let widening_s = (bins.step_s - (row.to_s - row.from_s)).max(0.0) / 2.0;
        let from_s = row.from_s - widening_s - self.window_s - self.lag_s;
        bins.stretch(from_s..row.to_s + widening_s - self.lag_s)
    }
}

/// A response, and how badly it explains the rows.
#[derive(Clone, Copy)]
pub struct Found {
    pub response: Response,
    pub cost: f64,
}

/// Finds the response under which a few levels, each with free watts, explain a series best.
pub struct Search<'a> {
    series: &'a Series,
    rows: Vec<Row>,
    /// How many rows were asked for, so that two series' costs compare.
    times: usize,
    /// The least lag that is considered.
    earliest_s: f64,
    bins: Bins,
    levels: &'a [Vec<f64>],
    /// The levels under the last time constant tried.
    seen: (f64, Vec<Integral>),
    /// By level and row: what the row shows of it. The last level is always 1.
    shown: Array2<f64>,
    /// By row.
    watts: Array1<f64>,
}

impl<'a> Search<'a> {
    /// Uses the rows at these times.
    pub fn new(series: &'a Series, times_s: &[f64], bins: Bins, levels: &'a [Vec<f64>]) -> Self {
        let row_at = |time_s: &f64| {
            let is_earlier = |row: &Row| row.to_s < time_s - series.period_s / 2.0;
            series.rows.get(series.rows.partition_point(is_earlier))
        };
        let rows: Vec<_> = times_s.iter().filter_map(row_at).copied().collect();
        Self {
            series,
            shown: Array2::ones((levels.len() + 1, rows.len())),
            watts: rows.iter().map(|row| row.watts).collect(),
            rows,
            times: times_s.len(),
            earliest_s: -series.period_s,
            bins,
            levels,
            seen: (f64::NAN, Vec::new()),
        }
    }

    /// The ends of rows from all over the run, and of those around which the power changes most.
    pub fn telling_times(series: &Series) -> Vec<f64> {
        let (rows, count) = (&series.rows, series.rows.len());
        let change = |&index: &usize| {
            (rows[(index + 1).min(count - 1)].watts - rows[index.saturating_sub(1)].watts).abs()
        };
        let mut picks: Vec<_> = (0..count).collect();
        if count > ROWS {
            picks.select_nth_unstable_by(ROWS / 2, |a, b| change(b).total_cmp(&change(a)));
            picks.truncate(ROWS / 2);
            picks.extend((0..count).step_by(count.div_ceil(ROWS / 2)));
            picks.sort_unstable();
            picks.dedup();
        }
        picks.into_iter().map(|index| rows[index].to_s).collect()
    }

    fn start(&self) -> Response {
        self.series.calibrated.unwrap_or_default()
    }

    /// The mean watts by which the rows miss the levels at their best watts.
    fn misfit(&mut self, response: Response) -> Option<f64> {
        if self.seen.0 != response.smoothing_s {
            let filtered = self.levels.iter().map(|it| response.filter(self.bins, it));
            self.seen = (response.smoothing_s, filtered.collect());
        }
        let stretches = self.rows.iter().map(|row| response.stretch(self.bins, row));
        let stretches: Vec<_> = stretches.collect();
        for (mut shown, level) in self.shown.rows_mut().into_iter().zip(&self.seen.1) {
            for (shown, &stretch) in shown.as_slice_mut()?.iter_mut().zip(&stretches) {
                *shown = level.mean(stretch);
            }
        }
        let fitted = algebra::least_squares(&self.shown, &self.watts)?;
        let mut misses = self.watts.clone();
        for (shown, watts) in self.shown.rows().into_iter().zip(fitted) {
            misses.scaled_add(-watts, &shown);
        }
        // Absolute errors, since a few rows are far off. Sensors do not resolve a ten-thousandth.
        misses.zip_mut_with(&self.watts, |miss, watts| *miss = miss.abs() + 1e-4 * watts);
        Some(misses.mean().unwrap_or(0.0))
    }

    /// The negative logarithm of the likelihood, with a pull toward the start: a periodic
    /// program fits as well a whole cycle later, and a steady one at any lag.
    fn cost(&mut self, response: Response) -> f64 {
        let Some(misfit) = self.misfit(response) else {
            return f64::INFINITY;
        };
        let trust = if self.series.calibrated.is_some() {
            4.0
        } else {
            1.0
        };
        let pull = |from_s: f64, to_s: f64| {
            2.0 * (trust * (to_s - from_s) / self.series.period_s)
                .powi(2)
                .ln_1p()
        };
        let start = self.start();
        let freedom = self.times.saturating_sub(self.levels.len() + 1) as f64;
        freedom.min(INDEPENDENT_ROWS) * misfit.max(f64::MIN_POSITIVE).ln()
            + pull(start.lag_s, response.lag_s)
            + pull(start.blur_s(), response.blur_s())
    }

    fn consider(&mut self, best: &mut Found, response: Response) -> bool {
        let is_possible = response.lag_s >= self.earliest_s && response.blur_s() >= 0.0;
        let cost = if is_possible {
            self.cost(response)
        } else {
            f64::INFINITY
        };
        let is_better = cost < best.cost;
        if is_better {
            *best = Found { response, cost };
        }
        is_better
    }

    /// Tries lags and filters of all sizes, then closes in on the best.
    pub fn widely(&mut self) -> Found {
        let period_s = self.series.period_s.max(self.bins.step_s);
        let mut filters = vec![Response::default()];
        let blurs = std::iter::successors(Some(period_s / 4.0), |blur_s| Some(blur_s * 4.0));
        for blur_s in blurs.take_while(|&blur_s| blur_s <= LONGEST_WINDOW_S / 2.0) {
            filters.push(Response::default().blurred(blur_s, false));
        }
        if self.series.are_samples {
            let windows = [period_s, LONGEST_WINDOW_S].into_iter();
            filters.extend(windows.map(|it| Response::default().blurred(it / 2.0, true)));
        }
        let response = self.start();
        let cost = self.cost(response);
        let mut best = Found { response, cost };
        for filter in filters {
            let mut lag_s = 0.0;
            while lag_s <= LONGEST_LAG_S.max(2.0 * period_s) {
                self.consider(&mut best, Response { lag_s, ..filter });
                lag_s += (period_s / 3.0).max(filter.blur_s() / 2.0).max(lag_s / 6.0);
            }
        }
        let found = self.near(best.response);
        match self.series.calibrated {
            Some(_) => found,
            None => self.on_another_clock(found),
        }
    }

    /// A log's clock may be early or late. That is believed only if it explains decisively more.
    fn on_another_clock(&mut self, found: Found) -> Found {
        let step_s = (self.series.period_s / 2.0).max(OFFSET_STEP_S);
        let steps = (LONGEST_OFFSET_S / step_s) as i32;
        let mut best = Found {
            cost: f64::INFINITY,
            ..found
        };
        self.earliest_s = f64::NEG_INFINITY;
        for step in -steps..=steps {
            self.consider(
                &mut best,
                Response::default().later(f64::from(step) * step_s),
            );
        }
        if (best.response.lag_s - found.response.delay_s()).abs() < step_s {
            return found;
        }
        let other = self.near(best.response);
        // Work that is moved out of the readings' sight fits them too, whatever they show.
        let is_better = other.cost < found.cost - 2.0 * DECISIVE
            && 4.0 * self.work_seen(other.response) >= self.work_seen(found.response);
        if is_better { other } else { found }
    }

    /// The sum of the levels that the rows show.
    fn work_seen(&mut self, response: Response) -> f64 {
        self.misfit(response);
        self.shown.sum() - self.rows.len() as f64
    }

    /// Closes in from a response, with either kind of filter that the sensor may have.
    pub fn near(&mut self, response: Response) -> Found {
        let found = self.around(response.blurred(response.blur_s(), false));
        if !self.series.are_samples {
            return found;
        }
        let other = self.around(response.blurred(response.blur_s(), true));
        if other.cost < found.cost {
            other
        } else {
            found
        }
    }

    /// Follows the cost downhill in shrinking steps.
    pub fn around(&mut self, response: Response) -> Found {
        const MOST_MOVES: usize = 60;
        // A tick may be stamped early by as much as the polling is uneven.
        self.earliest_s = response.lag_s.min(0.0) - self.series.period_s;
        let cost = self.cost(response);
        let mut best = Found { response, cost };
        let mut step_s = self.series.period_s.max(response.blur_s()) / 4.0;
        let finest_s = step_s / 40.0;
        for _ in 0..MOST_MOVES {
            let now = best.response;
            let blurred =
                |by_s: f64| now.blurred((now.blur_s() + by_s).max(0.0), now.window_s > 0.0);
            let moves = [
                now.later(step_s),
                now.later(-step_s),
                blurred(step_s),
                blurred(-step_s),
            ];
            if !moves.into_iter().any(|next| self.consider(&mut best, next)) {
                step_s /= 2.0;
                if step_s < finest_s {
                    break;
                }
            }
        }
        best
    }

    /// Whether the rows rule out a delay that differs by a period, or by the filter's length.
    pub fn is_sure_of(&mut self, found: Found) -> bool {
        let step_s = self.series.period_s.max(found.response.blur_s());
        let others = [step_s, -step_s].map(|by_s| found.response.later(by_s));
        (others.into_iter()).all(|other| self.cost(other) > found.cost + DECISIVE)
    }
}
