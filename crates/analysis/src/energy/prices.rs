//! What a second of activity draws at each time.
//!
//! An activity gets its own watts above the pool's base, and an equal share of that base with
//! whatever runs beside it. Both are scaled to what the sensor saw at the time, so that joules
//! are conserved. Without a fit all power counts as base, which makes it a share by time.

use std::ops::Range;

use super::Draw;
use super::fit::Fit;
use super::signal::Bins;
use super::supply::Supply;
use super::tracks::Track;

/// Slices are cut at events, not at bins, so a lone thread's load can pass 1 by a little.
const OVERLAP: f64 = 1.1;

/// Where each rate lies in [`Rates`]. All are 0 while the energy is unknown.
mod rate {
    /// The factor on an activity's own watts.
    pub const OWN: usize = 0;
    /// Its share of the base, in watts.
    pub const BASE: usize = 1;
    /// The same as a fraction.
    pub const SHARE: usize = 2;
    /// 1 while others run beside it.
    pub const CROWDED: usize = 3;
    /// 1 while the energy is known.
    pub const KNOWN: usize = 4;
    /// The part of its own watts that the power cap took away.
    pub const CAPPED: usize = 5;
    /// The watts by which its share may be off, in a gap between readings.
    pub const GAP: usize = 6;
}
type Rates = [f64; 7];

pub struct Prices {
    bins: Bins,
    /// The sums of the rates before each bin, and after the last.
    before: Vec<Rates>,
    /// By bin: the joules that no activity takes.
    pub rest_j: Vec<f64>,
    blur_s: f64,
    peak_watts: f64,
}

/// What a track's time came to.
pub struct Bill {
    pub draw: Draw,
    /// Its time, each moment divided among those that ran in it.
    pub share_s: f64,
    /// What it would have drawn in addition, but for the power cap.
    pub capped_j: f64,
    /// The square of its busy time in each period of the sensor, summed; or less.
    pub exposure_s2: f64,
}

impl Prices {
    pub fn new(supply: &Supply, fit: Option<&Fit>, load: &[f64], measured: &[f64]) -> Self {
        let bins = supply.bins;
        let scales = fit.map(|fit| (fit.base_watts, fit.scales(bins)));
        let mut before = vec![Rates::default(); bins.count + 1];
        let mut rest_j = vec![0.0; bins.count];
        for (bin, (&known, gap_watts)) in supply.known.iter().zip(supply.gap_watts()).enumerate() {
            let mut sums = before[bin];
            if known > 0.0 {
                let (valid, load) = (known / measured[bin], load[bin] / measured[bin]);
                let (own, base_watts, capped) = match &scales {
                    Some((base_watts, scales)) => {
                        let scale = scales[bin];
                        (scale.own, scale.base * base_watts, scale.base - scale.own)
                    }
                    None => (0.0, supply.joules[bin] / (known * bins.step_s), 0.0),
                };
                let share = valid / load.max(1.0);
                sums[rate::OWN] += valid * own;
                sums[rate::BASE] += share * base_watts;
                sums[rate::SHARE] += share;
                sums[rate::CROWDED] += f64::from(load > OVERLAP);
                sums[rate::KNOWN] += valid;
                sums[rate::CAPPED] += valid * capped;
                sums[rate::GAP] += share * gap_watts;
                rest_j[bin] = base_watts * (1.0 - load).max(0.0) * known * bins.step_s;
            }
            before[bin + 1] = sums;
        }
        Self {
            bins,
            before,
            rest_j,
            blur_s: supply.blur_s.max(fit.map_or(0.0, Fit::blur_s)),
            peak_watts: supply.peak_watts(),
        }
    }

    #[inline]
    fn until(&self, time_s: f64) -> Rates {
        let (bin, into) = self.bins.locate(time_s);
        let (before, after) = (
            &self.before[bin],
            &self.before[self.bins.count.min(bin + 1)],
        );
        std::array::from_fn(|rate| before[rate] + into * (after[rate] - before[rate]))
    }

    #[inline]
    fn mean(&self, span_s: Range<f64>) -> Rates {
        let per_bin = self.bins.step_s / (span_s.end - span_s.start);
        let (start, end) = (self.until(span_s.start), self.until(span_s.end));
        std::array::from_fn(|rate| (end[rate] - start[rate]) * per_bin)
    }

    /// For a track that draws `own_watts` above the base.
    pub fn bill(&self, track: &Track, own_watts: f64) -> Bill {
        let mut draw = Draw {
            busy_s: track.busy_s,
            blur_s: self.blur_s,
            peak_watts: self.peak_watts,
            ..Draw::default()
        };
        let (mut share_s, mut capped_j, mut exposure_s2) = (0.0, 0.0, 0.0);
        for (span_s, busy_s) in track.spans() {
            let rates = self.mean(span_s);
            let joules = busy_s * (own_watts * rates[rate::OWN] + rates[rate::BASE]).max(0.0);
            draw.joules += joules;
            draw.shared_joules += joules * rates[rate::CROWDED];
            draw.gap_joules += busy_s * rates[rate::GAP];
            draw.known_s += busy_s * rates[rate::KNOWN];
            share_s += busy_s * rates[rate::SHARE];
            capped_j += busy_s * own_watts * rates[rate::CAPPED];
            exposure_s2 += busy_s * busy_s.min(self.blur_s);
        }
        Bill {
            draw,
            share_s,
            capped_j,
            exposure_s2,
        }
    }
}
