//! All that a node drew over a span of time, whoever used it.

use std::ops::Range;

use super::Draw;
use super::meter::{Grid, Meter};
use super::signal::Bins;
use super::supply::Supply;

/// Sums of a quantity that is given by bin, over any span.
pub struct Running {
    step_s: f64,
    /// Before each bin, and after the last.
    sums: Vec<f64>,
}

impl Running {
    pub fn of(by_bin: impl Iterator<Item = f64>, grid: Grid) -> Self {
        let sums = by_bin.scan(0.0, |sum, value| {
            *sum += value;
            Some(*sum)
        });
        Self {
            step_s: Bins::of(grid).step_s,
            sums: std::iter::once(0.0).chain(sums).collect(),
        }
    }

    fn until(&self, time_s: f64) -> f64 {
        let last = self.sums.len() - 1;
        let place = (time_s / self.step_s).clamp(0.0, last as f64);
        let (before, after) = (
            self.sums[place as usize],
            self.sums[last.min(place as usize + 1)],
        );
        before + (after - before) * place.fract()
    }

    /// Its mean rate, a second.
    pub fn rate(&self, span_s: &Range<f64>) -> f64 {
        let length_s = (span_s.end - span_s.start).max(f64::MIN_POSITIVE);
        (self.until(span_s.end) - self.until(span_s.start)) / length_s
    }
}

/// The counted domains together, without the time for which `--separate` held the program.
pub struct Gross {
    joules: Running,
    known_s: Running,
    gap_joules: Running,
    blur_s: f64,
    peak_watts: f64,
}

impl Gross {
    pub fn of(meters: &[Meter], held: &[f64], grid: Grid) -> Option<Self> {
        let (bins, always) = (Bins::of(grid), vec![1.0; grid.bins]);
        let counted = meters.iter().filter(|meter| meter.counted);
        let supplies = counted.filter_map(|meter| Supply::of(meter, &always, bins));
        let whole = supplies.reduce(|mut whole, part| {
            whole.combine(&part, 1.0);
            whole
        })?;
        let unheld = |by_bin: &[f64], unit: f64| {
            let held = held.iter().chain(std::iter::repeat(&0.0));
            Running::of(
                by_bin
                    .iter()
                    .zip(held)
                    .map(|(it, held)| it * unit * (1.0 - held)),
                grid,
            )
        };
        Some(Self {
            joules: unheld(&whole.joules, 1.0),
            known_s: unheld(&whole.known, bins.step_s),
            gap_joules: unheld(&Vec::from_iter(whole.gap_watts()), bins.step_s),
            blur_s: whole.blur_s,
            peak_watts: whole.peak_watts(),
        })
    }

    /// For something that took `whole_s` of a span, of which `busy_s` were not held.
    pub fn during(&self, span_s: &Range<f64>, whole_s: f64, busy_s: f64) -> Draw {
        let joules = self.joules.rate(span_s) * whole_s;
        Draw {
            joules,
            unfitted_joules: joules,
            gap_joules: self.gap_joules.rate(span_s) * whole_s,
            busy_s,
            known_s: self.known_s.rate(span_s) * whole_s,
            blur_s: self.blur_s,
            peak_watts: self.peak_watts,
            ..Draw::default()
        }
    }
}
