//! Turns rows whose errors differ in size, and last for a while, into rows with like, independent
//! errors.
//!
//! A GPU's watts can sit a tenth higher for a second or so after heavy work. Taken as independent,
//! such rows would blame it on whatever is common then. So an error is taken to have a part that
//! fades with time, and each row counts only for what a Kalman filter does not foresee of it.

use std::ops::Range;

use ndarray::{Array1, ArrayViewMut2, Axis};

use super::design::Design;
use super::noise::RowVariance;

/// The candidates for the lasting part's share of the variance, and for its life in periods.
const SHARES: [f64; 4] = [0.2, 0.4, 0.6, 0.8];
const LIVES: [f64; 4] = [2.0, 6.0, 20.0, 60.0];
/// The gain in log-likelihood that no chance among those candidates explains.
const DECISIVE: f64 = 10.0;

/// What the filter does at a row.
#[derive(Clone, Copy, Default)]
struct Step {
    /// One over the usual standard deviation; 0 if it is left out.
    inverse: f64,
    /// How much of the lasting error is left since the row before.
    kept: f64,
    gain: f64,
    /// One over the standard deviation of what is not foreseen.
    scale: f64,
}

impl Step {
    #[inline]
    fn weigh(&self, value: &mut f64, foreseen: &mut f64) {
        // The offset keeps a long decay from ending in slow subnormal numbers.
        let state = *foreseen * self.kept + 1e-100;
        let news = *value * self.inverse - state;
        (*foreseen, *value) = (state + self.gain * news, news * self.scale);
    }
}

pub struct Weights(Vec<Step>);

impl Weights {
    /// Only sound rows count. Without `residuals`, they are taken to be independent.
    pub fn new(
        design: &Design,
        variances: &[RowVariance],
        is_sound: &[bool],
        residuals: Option<&[f64]>,
    ) -> Self {
        // The lasting error is sized by the usual variance alone. One that followed each row's
        // own would make a steady power look like noise.
        let sizes = |(it, &is_sound): (&RowVariance, &bool)| {
            (f64::from(is_sound) / it.usual.sqrt(), it.own / it.usual)
        };
        let sizes: Vec<_> = variances.iter().zip(is_sound).map(sizes).collect();
        let mut steps = Vec::with_capacity(sizes.len());
        for sensor in 0..design.sensors.len() {
            let (rows, period_s) = (
                design.rows_of(sensor),
                design.sensors[sensor].series.period_s,
            );
            let filter =
                |share, life| Self::filter(design, rows.clone(), &sizes, share, life * period_s);
            let mut best = filter(0.0, 1.0);
            if let Some(residuals) = residuals.map(|all| &all[rows.clone()]) {
                let mut least = best.cost(residuals) - DECISIVE;
                for candidate in SHARES
                    .into_iter()
                    .flat_map(|share| LIVES.map(|life| filter(share, life)))
                {
                    let cost = candidate.cost(residuals);
                    if cost < least {
                        (best, least) = (candidate, cost);
                    }
                }
            }
            steps.extend(best.0);
        }
        Self(steps)
    }

    /// `sizes` has each row's [`Step::inverse`], and its variance over the usual one.
    fn filter(
        design: &Design,
        rows: Range<usize>,
        sizes: &[(f64, f64)],
        share: f64,
        life_s: f64,
    ) -> Self {
        let (mut last_s, mut doubt) = (f64::NEG_INFINITY, 0.0);
        let step = |row: usize| {
            let (time_s, (inverse, excess)) = (design.rows[row].to_s, sizes[row]);
            let kept = ((std::mem::replace(&mut last_s, time_s) - time_s).min(0.0) / life_s).exp();
            doubt = share + (doubt - share) * kept * kept;
            let unforeseen = doubt + (1.0 - share) * excess;
            let gain = if inverse > 0.0 {
                doubt / unforeseen
            } else {
                0.0
            };
            doubt *= 1.0 - gain;
            let scale = f64::from(inverse > 0.0) / unforeseen.sqrt();
            Step {
                inverse,
                kept,
                gain,
                scale,
            }
        };
        Self(rows.map(step).collect())
    }

    /// The negative logarithm of the likelihood, whatever the errors' size.
    fn cost(&self, residuals: &[f64]) -> f64 {
        let residuals = self.of(residuals.to_vec().into());
        let scales = self
            .0
            .iter()
            .map(|step| step.scale)
            .filter(|&scale| scale > 0.0);
        let count = scales.clone().count() as f64;
        count / 2.0 * residuals.pow2().sum().ln() - scales.map(f64::ln).sum::<f64>()
    }

    /// Whether any errors were found to last.
    pub fn foresee(&self) -> bool {
        self.0.iter().any(|step| step.gain > 0.0)
    }

    /// Makes it take so many rows to say as much as one did.
    pub fn divide(&mut self, redundancy: f64) {
        self.0
            .iter_mut()
            .for_each(|step| step.scale /= redundancy.sqrt());
    }

    /// Weighs a quantity's values in all rows.
    pub fn of(&self, mut values: Array1<f64>) -> Array1<f64> {
        let mut foreseen = 0.0;
        for (value, step) in values.iter_mut().zip(&self.0) {
            step.weigh(value, &mut foreseen);
        }
        values
    }

    /// Weighs `values`, by quantity and row. `foreseen` carries each over from the rows before.
    pub fn apply(
        &self,
        rows: Range<usize>,
        mut values: ArrayViewMut2<'_, f64>,
        foreseen: &mut [f64],
    ) {
        /// Each row waits for the one before, so this many quantities go side by side.
        const ABREAST: usize = 6;
        let bands = values.axis_chunks_iter_mut(Axis(0), ABREAST);
        for (mut band, foreseen) in bands.zip(foreseen.chunks_mut(ABREAST)) {
            for (row, step) in self.0[rows.clone()].iter().enumerate() {
                for (quantity, foreseen) in foreseen.iter_mut().enumerate() {
                    step.weigh(&mut band[[quantity, row]], foreseen);
                }
            }
        }
    }
}
