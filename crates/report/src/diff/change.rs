//! One figure on both sides, and whether its change is to be believed.

use serde::Serialize;

use super::noise;
use super::series::Level;

/// Sums of the same numbers in another order differ by this share.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Change {
    /// Means over the runs.
    pub before: Option<f64>,
    pub after: Option<f64>,
    pub change: Option<f64>,
    /// `None` for a change from nothing.
    pub percent: Option<f64>,
    /// The largest change that the runs' scatter explains.
    pub noise: Option<f64>,
    pub verdict: Option<Verdict>,
    before_deviation: Option<f64>,
    after_deviation: Option<f64>,
    before_interval: Option<[f64; 2]>,
    after_interval: Option<[f64; 2]>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(into = "&str")]
pub enum Verdict {
    Same,
    /// Beyond the noise and the error bars.
    Changed,
    /// Beyond the error bars. One run a side does not show the noise.
    Untested,
    WithinNoise,
    WithinErrorBars,
    /// It is too short for the sensor, so its joules may be off by any amount.
    Estimated,
}

impl From<Verdict> for &str {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Same => "same",
            Verdict::Changed => "changed",
            Verdict::Untested => "untested",
            Verdict::WithinNoise => "within_noise",
            Verdict::WithinErrorBars => "within_error_bars",
            Verdict::Estimated => "estimated",
        }
    }
}

impl Change {
    /// `risk` is the chance with which noise may pass for a change.
    pub fn of(levels: [Option<Level>; 2], risk: f64) -> Self {
        let [before, after] = levels;
        let sides = Self {
            before: before.map(|it| it.mean()),
            after: after.map(|it| it.mean()),
            before_deviation: before.and_then(|it| it.values.deviation()),
            after_deviation: after.and_then(|it| it.values.deviation()),
            before_interval: before.and_then(|it| it.bars),
            after_interval: after.and_then(|it| it.bars),
            ..Self::default()
        };
        let Some((before, after)) = before.zip(after) else {
            return sides;
        };
        let change = after.mean() - before.mean();
        let noise = noise::margin([before.values, after.values], risk);
        let [was, is] = [before, after].map(|it| it.bars.unwrap_or([it.mean(); 2]));
        let verdict = if change.abs() <= ROUNDING * before.mean() {
            Verdict::Same
        } else if before.is_estimate || after.is_estimate {
            Verdict::Estimated
        } else if was[0] <= is[1] && is[0] <= was[1] {
            Verdict::WithinErrorBars
        } else {
            match noise {
                None => Verdict::Untested,
                Some(noise) if change.abs() > noise => Verdict::Changed,
                Some(_) => Verdict::WithinNoise,
            }
        };
        Self {
            change: Some(change),
            percent: Some(100.0 * change / before.mean()).filter(|it| it.is_finite()),
            noise,
            verdict: Some(verdict),
            ..sides
        }
    }

    /// Each of many rows, which share the rows' risk by their sizes.
    pub fn of_rows(rows: &[[Option<Level>; 2]]) -> Vec<Self> {
        let size = |levels: &[Option<Level>; 2]| match levels {
            [Some(before), Some(after)] => noise::joint_mean([before.values, after.values]),
            _ => 0.0,
        };
        let all = rows.iter().map(size).sum::<f64>().max(f64::MIN_POSITIVE);
        let changes = rows
            .iter()
            .map(|it| Self::of(*it, noise::ROWS_RISK * size(it) / all));
        changes.collect()
    }

    /// Whether nothing speaks against it.
    pub fn is_believed(&self) -> bool {
        matches!(self.verdict, Some(Verdict::Changed | Verdict::Untested))
    }

    /// The greater side.
    pub fn size(&self) -> f64 {
        self.before.unwrap_or(0.0).max(self.after.unwrap_or(0.0))
    }

    pub fn distance(&self) -> f64 {
        self.change.map_or(0.0, f64::abs)
    }
}
