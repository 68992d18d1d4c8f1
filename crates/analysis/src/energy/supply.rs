//! A pool's joules in measured time.

use std::ops::Range;

use super::draw::LONG;
use super::meter::Meter;
use super::signal::Bins;

/// A power reading is a moving average, over as much as a second.
const POWER_BLUR_S: f64 = 0.5;

/// How many spans a domain's power over time is given in.
const OUTLINE_SPANS: usize = 240;

#[derive(Clone)]
pub struct Supply {
    pub bins: Bins,
    /// By bin.
    pub joules: Vec<f64>,
    /// The fraction of each bin that is measured and has known energy.
    pub known: Vec<f64>,
    /// By bin: whether any of its sensors went unread there.
    pub in_gap: Vec<bool>,
    /// The time between two changes of its slowest sensor.
    pub period_s: f64,
    /// How far a change of power can be misplaced in time.
    pub blur_s: f64,
}

impl Supply {
    /// `None` if none of the meter's energy in the `measured` fractions of the bins is known.
    pub fn of(meter: &Meter, measured: &[f64], bins: Bins) -> Option<Self> {
        let curve = meter.curve.as_ref()?;
        let parts = curve.joules.iter().zip(&curve.known).zip(measured);
        let (joules, known): (Vec<_>, Vec<_>) = parts
            .map(|((&joules, &known), &measured)| match f64::from(known) {
                known if known <= measured => (joules, known),
                known => (joules * measured / known, measured),
            })
            .unzip();
        let period_s = match meter.period_ns {
            Some(period_ns) => bins.step_s.max(period_ns as f64 / 1e9),
            None if meter.from_power => POWER_BLUR_S,
            None => bins.end_s(),
        };
        known.iter().any(|&known| known > 0.0).then_some(Self {
            bins,
            joules,
            known,
            in_gap: curve.in_gap.clone(),
            period_s,
            blur_s: period_s.max(if meter.from_power { POWER_BLUR_S } else { 0.0 }),
        })
    }

    pub fn total_j(&self) -> f64 {
        self.joules.iter().sum()
    }

    pub fn known_s(&self) -> f64 {
        self.known.iter().sum::<f64>() * self.bins.step_s
    }

    /// The joules and the known seconds in these fractions of the bins.
    pub fn during(&self, fractions: impl Iterator<Item = f64>) -> (f64, f64) {
        let parts = self.joules.iter().zip(&self.known).zip(fractions);
        parts.fold((0.0, 0.0), |(sum_j, sum_s), ((joules, known), part)| {
            (
                sum_j + joules * part,
                sum_s + known * part * self.bins.step_s,
            )
        })
    }

    /// Adds another supply, or with a `sign` of -1 removes a part. It is known where both are.
    pub fn combine(&mut self, other: &Self, sign: f64) {
        for (bin, (joules, known)) in self.joules.iter_mut().zip(&mut self.known).enumerate() {
            *joules = (*joules + sign * other.joules[bin]).max(0.0);
            *known = known.min(other.known[bin]);
            self.in_gap[bin] |= other.in_gap[bin];
        }
        self.period_s = self.period_s.max(other.period_s);
        self.blur_s = self.blur_s.max(other.blur_s);
    }

    /// Without these joules, by bin.
    pub fn less(&self, joules: &[f64]) -> Self {
        let left = self.joules.iter().zip(joules).map(|(all, part)| all - part);
        Self {
            joules: left.collect(),
            ..self.clone()
        }
    }

    /// The mean watts over each stretch of so many bins, if at least half of it is known.
    pub fn watts_by(&self, bins: usize) -> impl Iterator<Item = Option<f64>> {
        let stretches = self.joules.chunks(bins).zip(self.known.chunks(bins));
        stretches.map(|(joules, known)| {
            let known_bins: f64 = known.iter().sum();
            (known_bins >= known.len() as f64 / 2.0)
                .then(|| joules.iter().sum::<f64>() / (known_bins * self.bins.step_s))
        })
    }

    /// Its power over the run.
    pub fn outline(&self) -> Vec<Option<f64>> {
        let bins = self.bins.count.div_ceil(OUTLINE_SPANS);
        self.watts_by(bins).collect()
    }

    /// Several sensor periods; the power over one is mostly jitter.
    fn calm_bins(&self) -> usize {
        (8.0 * self.blur_s / self.bins.step_s).ceil() as usize
    }

    fn watts_in(&self, bins: Range<usize>) -> Option<f64> {
        let bins = bins.start..bins.end.min(self.bins.count);
        let known_s = self.known[bins.clone()].iter().sum::<f64>() * self.bins.step_s;
        (known_s > 0.0).then(|| self.joules[bins].iter().sum::<f64>() / known_s)
    }

    /// By bin: how far the true power may lie from the even one that a gap between readings got.
    pub fn gap_watts(&self) -> impl Iterator<Item = f64> {
        let (peak_watts, calm, mut end) = (self.peak_watts(), self.calm_bins(), 0);
        self.in_gap.chunk_by(bool::eq).flat_map(move |stretch| {
            let start = end;
            end += stretch.len();
            let even = stretch[0].then(|| self.watts_in(start..end)).flatten();
            let doubt = even.map_or(0.0, |even| {
                let sides = [
                    start.saturating_sub(calm)..start,
                    end..end.saturating_add(calm),
                ];
                let [a, b] = sides.map(|side| even - self.watts_in(side).unwrap_or(even));
                // What it drew above its sides may all belong to one short region.
                let regions = stretch.len() as f64 * self.bins.step_s / (LONG * self.blur_s);
                let burst = (a.max(b) * regions).min(peak_watts - even);
                a.abs().max(b.abs()).max(burst)
            });
            std::iter::repeat_n(doubt, stretch.len())
        })
    }

    /// The greatest mean power over several sensor periods.
    pub fn peak_watts(&self) -> f64 {
        let mean_watts = self.total_j() / self.known_s().max(self.bins.step_s);
        self.watts_by(self.calm_bins())
            .flatten()
            .fold(mean_watts, f64::max)
    }

    /// The mean watts, if the power hardly moved, as that of hardware that nobody uses.
    pub fn steady_watts(&self) -> Option<f64> {
        const RIPPLE: f64 = 1.25;
        Some(self.total_j() / self.known_s()).filter(|mean| self.peak_watts() < RIPPLE * mean)
    }

    /// The mean watts where the `load` had been 0 for a few periods, and stayed so for one more.
    pub fn resting_watts(&self, load: &[f64]) -> Option<f64> {
        let blur = (self.blur_s / self.bins.step_s).ceil() as usize;
        let mut resting = vec![0.0; load.len()];
        let mut start = 0;
        for stretch in load.chunk_by(|a, b| (*a > 0.0) == (*b > 0.0)) {
            if stretch[0] <= 0.0 && stretch.len() / 4 > blur {
                resting[start + 3 * blur..start + stretch.len() - blur].fill(1.0);
            }
            start += stretch.len();
        }
        let (joules, seconds) = self.during(resting.into_iter());
        (seconds >= 2.0 * self.blur_s).then(|| joules / seconds)
    }
}
