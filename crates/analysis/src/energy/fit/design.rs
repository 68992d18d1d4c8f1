//! The rows of a fit: what each sensor saw, and what it would see of each cause alone.
//!
//! The unknowns are, in order: each column's own watts; the terms of the background (the base,
//! heat, and a slow trend); for each sensor, small corrections to its response; and for the
//! longest columns, a shift in time.

use std::f64::consts::PI;
use std::ops::Range;

use ndarray::{Array1, Array2, Axis, s};

use super::Problem;
use super::algebra;
use super::columns::Columns;
use super::response::Response;
use super::series::{Row, Series};
use super::weights::Weights;
use crate::energy::signal::{Bins, Integral, Spread};
use crate::energy::tracks::Owner;

/// Leakage follows the temperature, which follows the power: in the die, and in its cooler.
pub const HEATING_S: [f64; 2] = [0.5, 5.0];
/// The trend is a sum of cosines, whose half waves outlast that heating.
const TREND_HALF_WAVE_S: f64 = 10.0;
const TREND_TERMS: Range<usize> = 2..32;
/// A sensor's corrections: to its lag, its smoothing and its zero.
pub const CORRECTIONS: usize = 3;
/// Regulators and memories follow some work sooner than other work, by about this much. It is
/// too little to matter, except that in lockstep a shift looks like a difference in watts.
const SHIFT_S: f64 = 1e-3;
/// Any member's shift stands for its group's, so only this many columns have one.
const SHIFTED: usize = 32;
/// So many rows at a time are widened to `f64`.
const CHUNK: usize = 512;

#[derive(Clone)]
pub struct Sensor {
    pub series: Series,
    pub response: Response,
}

pub struct Design {
    pub sensors: Vec<Sensor>,
    /// Every sensor's rows, one sensor after the other.
    pub rows: Vec<Row>,
    /// By column and row.
    pub own: Array2<f32>,
    /// By background term or correction, and row.
    pub others: Array2<f64>,
    /// By row: how much work that `--separate` added was running.
    pub added: Array1<f64>,
    /// How far any work may be out of step with the rest.
    pub shift_s: f64,
    trend_terms: usize,
}

impl Design {
    pub fn new(problem: &Problem<'_>, columns: &Columns, bins: Bins, sensors: Vec<Sensor>) -> Self {
        let rows: Vec<_> = (sensors.iter())
            .flat_map(|sensor| sensor.series.rows.iter().copied())
            .collect();
        let first = &sensors[0].series.rows;
        let span_s = first[0].from_s..first[first.len() - 1].to_s;
        let length_s = (span_s.end - span_s.start).max(bins.step_s);
        let trend_terms =
            ((length_s / TREND_HALF_WAVE_S) as usize).clamp(TREND_TERMS.start, TREND_TERMS.end);
        let others = 1 + HEATING_S.len() + trend_terms + CORRECTIONS * sensors.len();
        let mut shifted = columns.by_time();
        shifted.truncate(SHIFTED);
        let periods = sensors
            .iter()
            .map(|it| it.series.period_s + it.response.blur_s());
        // A sensor that is fast enough shows any shift.
        let shift_s = periods.fold(SHIFT_S, |least, period_s| least.min(period_s / 16.0));
        let mut design = Self {
            own: Array2::zeros((columns.list.len(), rows.len())),
            others: Array2::zeros((others + shifted.len(), rows.len())),
            sensors,
            rows,
            added: Array1::default(0),
            shift_s,
            trend_terms,
        };
        for column in 0..columns.list.len() {
            let levels = columns.levels(problem.tracks, bins, [(column, 1.0)]);
            let seen = design.seen(bins, &levels);
            let mut own = design.own.row_mut(column);
            own.zip_mut_with(&seen, |own, &seen| *own = seen as f32);
            if let Some(rank) = shifted.iter().position(|&it| it == column) {
                let change = design.shift(bins, &levels, |_, _| shift_s);
                design.others.row_mut(others + rank).assign(&change);
            }
        }
        let added = problem
            .tracks
            .iter()
            .filter(|it| it.key.owner == Owner::Added);
        let mut levels = Spread::new(bins);
        added.for_each(|track| track.add_to(&mut levels, 1.0));
        design.added = design.seen(bins, &levels.levels());
        design.others.row_mut(0).fill(1.0);
        for term in 1..=trend_terms {
            let phase = |row: &Row| PI * term as f64 * (row.to_s - span_s.start) / length_s;
            let wave: Array1<_> = design.rows.iter().map(|row| phase(row).cos()).collect();
            design.others.row_mut(HEATING_S.len() + term).assign(&wave);
        }
        for sensor in 1..design.sensors.len() {
            let (zero, rows) = (design.correction(sensor) + 2, design.rows_of(sensor));
            design.others.slice_mut(s![zero, rows]).fill(1.0);
        }
        design
    }

    pub fn rows_of(&self, sensor: usize) -> Range<usize> {
        let lengths = self.sensors.iter().map(|sensor| sensor.series.rows.len());
        let start = lengths.take(sensor).sum();
        start..start + self.sensors[sensor].series.rows.len()
    }

    pub fn columns(&self) -> usize {
        self.own.nrows()
    }

    pub fn unknowns(&self) -> usize {
        self.columns() + self.others.nrows()
    }

    /// Where the trend's terms lie in `others`. They end the background.
    pub fn trend(&self) -> Range<usize> {
        1 + HEATING_S.len()..1 + HEATING_S.len() + self.trend_terms
    }

    /// Where a sensor's first correction lies in `others`.
    pub fn correction(&self, sensor: usize) -> usize {
        self.trend().end + CORRECTIONS * sensor
    }

    /// Where the shifts lie in `others`, which they end.
    pub fn shifts(&self) -> Range<usize> {
        self.correction(self.sensors.len())..self.others.nrows()
    }

    /// How each row changes if `levels` come later, by a time that depends on the sensor.
    fn shift(
        &self,
        bins: Bins,
        levels: &[f64],
        by_s: impl Fn(Response, f64) -> f64,
    ) -> Array1<f64> {
        let seen = |part: f64| {
            self.seen_with(bins, levels, |it, period_s| {
                it.later(part * by_s(it, period_s))
            })
        };
        seen(0.5) - seen(-0.5)
    }

    /// What each row would show of `levels`.
    pub fn seen(&self, bins: Bins, levels: &[f64]) -> Array1<f64> {
        self.seen_with(bins, levels, |response, _| response)
    }

    /// The same as [`Design::seen`], with each response changed given the sensor's period.
    fn seen_with(
        &self,
        bins: Bins,
        levels: &[f64],
        change: impl Fn(Response, f64) -> Response,
    ) -> Array1<f64> {
        let mut seen = Vec::with_capacity(self.rows.len());
        for Sensor { series, response } in &self.sensors {
            let response = change(*response, series.period_s);
            let filtered = response.filter(bins, levels);
            let stretches = series.rows.iter().map(|row| response.stretch(bins, row));
            seen.extend(stretches.map(|stretch| filtered.mean(stretch)));
        }
        seen.into()
    }

    /// Fills in the terms that follow from the activities' `watts` in each bin.
    pub fn follow(&mut self, bins: Bins, watts: &[f64]) {
        for (term, heating_s) in HEATING_S.into_iter().enumerate() {
            let heat = Integral::smoothed(bins, watts, heating_s);
            let at = |row: &Row| heat.mean(bins.stretch(row.from_s - bins.step_s..row.to_s));
            let heat: Array1<_> = self.rows.iter().map(at).collect();
            self.others.row_mut(1 + term).assign(&heat);
        }
        // A correction of 1 moves the lag, or the smoothing, by a sixteenth of a period or so.
        let nudge_s =
            |it: Response, period_s: f64| ((period_s + it.blur_s()) / 16.0).max(bins.step_s);
        let smoother = self.seen_with(bins, watts, |it, period_s| {
            it.blurred(it.blur_s() + nudge_s(it, period_s), it.window_s > 0.0)
        });
        let changes = [
            self.shift(bins, watts, nudge_s),
            smoother - self.seen(bins, watts),
        ];
        for sensor in 0..self.sensors.len() {
            let (first, rows) = (self.correction(sensor), self.rows_of(sensor));
            for (term, change) in (first..).zip(&changes) {
                let mut part = self.others.slice_mut(s![term, rows.clone()]);
                part.assign(&change.slice(s![rows.clone()]));
            }
        }
    }

    /// By row: what the columns add to the background, at these watts.
    pub fn own_watts(&self, unknowns: &Array1<f64>) -> Array1<f64> {
        let mut watts = Array1::zeros(self.rows.len());
        for (own, &factor) in self.own.rows().into_iter().zip(unknowns) {
            watts.zip_mut_with(&own, |sum: &mut f64, &own| *sum += factor * f64::from(own));
        }
        watts
    }

    /// By row: what these `terms` of `others` add.
    pub fn other_watts(&self, unknowns: &Array1<f64>, terms: Range<usize>) -> Array1<f64> {
        let factors = unknowns.slice(s![self.columns()..]);
        factors
            .slice(s![terms.clone()])
            .dot(&self.others.slice(s![terms, ..]))
    }

    /// Passes on some rows a chunk at a time: their range, and their values by unknown and row.
    pub fn in_chunks(&self, rows: Range<usize>, mut each: impl FnMut(Range<usize>, Array2<f64>)) {
        for start in rows.clone().step_by(CHUNK) {
            let rows = start..rows.end.min(start + CHUNK);
            let mut chunk = Array2::zeros((self.unknowns(), rows.len()));
            let (mut own, mut others) = chunk.view_mut().split_at(Axis(0), self.columns());
            own.zip_mut_with(&self.own.slice(s![.., rows.clone()]), |to, &from| {
                *to = from.into()
            });
            others.assign(&self.others.slice(s![.., rows.clone()]));
            each(rows, chunk);
        }
    }

    /// The same as [`Design::in_chunks`] for all rows, weighed.
    pub fn in_weighed_chunks(
        &self,
        weights: &Weights,
        mut each: impl FnMut(Range<usize>, Array2<f64>),
    ) {
        let mut foreseen = vec![0.0; self.unknowns()];
        self.in_chunks(0..self.rows.len(), |rows, mut chunk| {
            weights.apply(rows.clone(), chunk.view_mut(), &mut foreseen);
            each(rows, chunk);
        });
    }

    /// Both sides of the normal equations.
    pub fn normal_equations(&self, weights: &Weights) -> (Array2<f64>, Array1<f64>) {
        let mut gram = Array2::zeros((self.unknowns(), self.unknowns()));
        let mut pull = Array1::zeros(self.unknowns());
        let watts = weights.of(self.rows.iter().map(|row| row.watts).collect());
        self.in_weighed_chunks(weights, |rows, chunk| {
            pull += &chunk.dot(&watts.slice(s![rows]));
            algebra::add_gram(&mut gram, chunk.t());
        });
        algebra::mirror(&mut gram);
        (gram, pull)
    }
}
