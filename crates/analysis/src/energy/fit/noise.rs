//! How far each row is expected to lie off the fit, as learnt from how far they all do.
//!
//! The variance has four parts: the sensor's own; two that grow with the activities' watts, since
//! those differ from visit to visit and from time to time; and one that grows with the slope,
//! since stamps are not exact.

use std::ops::Range;

use ndarray::Array1;

use super::design::Design;

/// No sensor is trusted beyond this share of the mean power.
const FINEST: f64 = 1e-3;
/// A row that lies more deviations off than this gets the weight that puts it there.
const OUTLYING: f64 = 3.0;
/// Four variances need no more rows than this.
const ROWS: usize = 4096;
/// The unsteadiness of watts is judged over this long, the slowest period in common use, so that
/// a faster sensor does not show more of it.
const STEADINESS_S: f64 = 0.1;
/// One kernel, looped alone twice on one GPU, differs by up to twice this share.
const REPEATABILITY: f64 = 0.015;
/// A misfit of this share of the mean power is more than any sensor's noise.
const POOR: f64 = 0.1;
/// Below this correlation, neighbouring misses cancel: they are a counter's coarse steps.
const CANCELLING: f64 = -0.15;
/// The gain in log-likelihood that one more parameter reaches by chance once in twenty times.
const SIGNIFICANT: f64 = 1.92;

/// A row's residual, and what its variance depends on.
#[derive(Clone, Copy, Default)]
pub struct Miss {
    pub residual: f64,
    pub own_watts: f64,
    pub slope: f64,
}

impl Miss {
    fn parts(&self) -> [f64; 4] {
        [
            1.0,
            self.slope.powi(2),
            self.own_watts.powi(2),
            self.own_watts.abs(),
        ]
    }
}

/// The factor on each of [`Miss::parts`].
struct Variance([f64; 4]);

impl Variance {
    fn of(&self, miss: &Miss) -> f64 {
        self.0.iter().zip(miss.parts()).map(|(a, b)| a * b).sum()
    }

    /// By maximum likelihood, in multiplicative steps, which keep each factor positive. Only
    /// the first `parts` are used.
    fn fit(misses: &[Miss], least: f64, parts: usize) -> Self {
        let misses = || misses.iter().step_by(misses.len().div_ceil(ROWS).max(1));
        let squares: f64 = misses().map(|miss| miss.residual.powi(2)).sum();
        let mut variance = Self(std::array::from_fn(|part| {
            let sum: f64 = misses().map(|miss| miss.parts()[part]).sum();
            let is_used = sum > 0.0 && part < parts;
            if is_used {
                squares / sum / parts as f64
            } else {
                0.0
            }
        }));
        for _ in 0..40 {
            variance.0[0] = variance.0[0].max(least);
            let (mut seen, mut expected) = ([0.0; 4], [f64::MIN_POSITIVE; 4]);
            for miss in misses() {
                let whole = variance.of(miss);
                let surprise = (miss.residual.powi(2) / whole).min(OUTLYING.powi(2));
                for (part, size) in miss.parts().into_iter().enumerate() {
                    seen[part] += surprise * size / whole;
                    expected[part] += size / whole;
                }
            }
            variance.0 = std::array::from_fn(|part| variance.0[part] * seen[part] / expected[part]);
        }
        variance.0[0] = variance.0[0].max(least);
        variance
    }

    fn log_likelihood(&self, misses: &[Miss]) -> f64 {
        let term = |miss: &Miss| {
            let whole = self.of(miss);
            whole.ln() + (miss.residual.powi(2) / whole).min(OUTLYING.powi(2))
        };
        -misses.iter().map(term).sum::<f64>() / 2.0
    }
}

/// Standard deviations.
#[derive(Clone, Copy, Debug)]
pub struct Unsteadiness {
    /// As a share of all an activity's watts: with the state of the chip, which nothing records.
    /// It is the misfit, up to [`REPEATABILITY`].
    pub drift: f64,
    /// As a share of its own watts: any further scatter that grows with those.
    /// Nothing says that it averages out.
    pub scatter: f64,
    /// Whether the activities explain little of large swings of the power.
    pub is_poor: bool,
}

#[derive(Clone, Copy)]
pub struct RowVariance {
    /// That of rows like it.
    pub usual: f64,
    /// Given its length, and how far off it is.
    pub own: f64,
}

/// Every row's miss under a solution.
pub struct Misses {
    pub by_row: Vec<Miss>,
    /// What makes up for the residuals being smaller than the errors, as fitted ones are.
    shrinkage: f64,
    least_variance: f64,
    mean_watts: f64,
}

impl Misses {
    /// The rows determined `fitted` of the unknowns.
    pub fn of(design: &Design, unknowns: &Array1<f64>, fitted: f64) -> Self {
        let own = design.own_watts(unknowns);
        let others = design.other_watts(unknowns, 0..design.others.nrows());
        let mut by_row = Vec::with_capacity(design.rows.len());
        for sensor in 0..design.sensors.len() {
            let slopes = design.others.row(design.correction(sensor));
            by_row.extend(design.rows_of(sensor).map(|row| Miss {
                residual: design.rows[row].watts - own[row] - others[row],
                own_watts: own[row],
                slope: slopes[row],
            }));
        }
        let count = design.rows.len() as f64;
        let mean_watts = design.rows.iter().map(|row| row.watts).sum::<f64>() / count;
        Self {
            by_row,
            mean_watts,
            // Two more, as Student's distribution has it, since the variance is itself estimated.
            shrinkage: count / (count - fitted - 2.0).max(1.0),
            least_variance: (FINEST * mean_watts).powi(2),
        }
    }

    fn select(&self, rows: Range<usize>, is_sound: &[bool]) -> Vec<Miss> {
        let sound = rows.filter(|&row| is_sound[row]);
        sound.map(|row| self.by_row[row]).collect()
    }

    /// By row. Only those that are sound are learnt from.
    pub fn variances(&self, design: &Design, is_sound: &[bool]) -> Vec<RowVariance> {
        let mut variances = Vec::with_capacity(self.by_row.len());
        for (index, sensor) in design.sensors.iter().enumerate() {
            let rows = design.rows_of(index);
            let model = Variance::fit(&self.select(rows.clone(), is_sound), self.least_variance, 4);
            variances.extend(rows.map(|row| {
                let (miss, row) = (&self.by_row[row], design.rows[row]);
                // Rows count by their length, or a late stamp would weigh as much as an early one.
                let shortness = match sensor.series.are_samples {
                    true => 1.0,
                    false => sensor.series.period_s / (row.to_s - row.from_s),
                };
                let usual = model.of(miss) * self.shrinkage;
                let own = (usual * shortness).max((miss.residual / OUTLYING).powi(2));
                RowVariance { usual, own }
            }));
        }
        variances
    }

    /// How far activities' own watts may be off however long the run is.
    pub fn unsteadiness(&self, design: &Design, is_sound: &[bool]) -> Unsteadiness {
        let misses = self.select(design.rows_of(0), is_sound);
        let rows = (STEADINESS_S / design.sensors[0].series.period_s).round() as usize;
        let mean = |block: &[Miss]| {
            let mean =
                |of: fn(&Miss) -> f64| block.iter().map(of).sum::<f64>() / block.len() as f64;
            Miss {
                residual: mean(|miss| miss.residual),
                own_watts: mean(|miss| miss.own_watts),
                slope: mean(|miss| miss.slope),
            }
        };
        let blocks: Vec<_> = misses.chunks_exact(rows.max(1)).map(mean).collect();
        let [with, without] =
            [3, 2].map(|parts| Variance::fit(&blocks, self.least_variance, parts));
        let is_shown = with.log_likelihood(&blocks) - without.log_likelihood(&blocks) > SIGNIFICANT;
        let squares: f64 = blocks.iter().map(|it| it.residual.powi(2)).sum();
        let misfit = (squares / blocks.len() as f64).sqrt() / self.mean_watts;
        let scatter = if is_shown {
            (with.0[2] * self.shrinkage).sqrt()
        } else {
            0.0
        };
        let drift = misfit.clamp(FINEST, REPEATABILITY);
        let drift = if drift.is_nan() { REPEATABILITY } else { drift };
        let own_sum: f64 = blocks.iter().map(|it| it.own_watts).sum();
        let explained = blocks
            .iter()
            .map(|it| (it.own_watts - own_sum / blocks.len() as f64).powi(2));
        // Some offset of the clock explains a part of anything by chance, so one must explain more.
        let first = &design.sensors[0];
        let is_moved = first.response.is_offset(first.series.period_s);
        let is_unexplained = squares > explained.sum() && correlation(&blocks) > CANCELLING;
        Unsteadiness {
            is_poor: misfit > POOR && (is_moved || is_unexplained),
            drift,
            scatter: (scatter.powi(2) - drift.powi(2)).max(0.0).sqrt(),
        }
    }

    /// The correlation of each of these rows' residuals with the next one's.
    pub fn correlation(&self, rows: Range<usize>) -> f64 {
        correlation(&self.by_row[rows])
    }
}

fn correlation(misses: &[Miss]) -> f64 {
    let products = misses
        .windows(2)
        .map(|pair| pair[0].residual * pair[1].residual);
    products.sum::<f64>() / misses.iter().map(|miss| miss.residual.powi(2)).sum::<f64>()
}
