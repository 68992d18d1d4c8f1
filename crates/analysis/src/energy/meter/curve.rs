//! Energy over time, in equal bins.

use std::ops::Range;

use super::{MS, seconds};

/// Equal bins of time that cover a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Where the first bin begins.
    pub start_ns: u64,
    /// The width of a bin.
    pub step_ns: u64,
    /// How many there are.
    pub bins: usize,
}

impl Grid {
    /// A span as seconds since the first bin began.
    #[inline]
    pub fn seconds(&self, span_ns: &Range<u64>) -> Range<f64> {
        let since_start = |time_ns: u64| time_ns.wrapping_sub(self.start_ns) as i64 as f64 * 1e-9;
        since_start(span_ns.start)..since_start(span_ns.end)
    }

    /// Where the last bin ends.
    pub(super) fn end_ns(&self) -> u64 {
        self.edge_ns(self.bins)
    }

    fn edge_ns(&self, bin: usize) -> u64 {
        let offset_ns = self.step_ns.saturating_mul(bin as u64);
        self.start_ns.saturating_add(offset_ns)
    }

    fn bin_at(&self, time_ns: u64) -> usize {
        (time_ns.saturating_sub(self.start_ns) / self.step_ns) as usize
    }
}

/// A domain's energy in each bin of a [`Grid`].
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    /// The energy of the bin's known part.
    pub joules: Vec<f64>,
    /// The fraction of the bin, from 0 to 1, whose energy is known.
    pub known: Vec<f32>,
    /// Whether the bin lies in a gap between readings, over which the joules were spread evenly.
    pub in_gap: Vec<bool>,
}

/// The joules of two curves over the time for which both are known.
#[derive(Default)]
pub(super) struct Common {
    pub ours: f64,
    pub theirs: f64,
    pub seconds: f64,
}

impl Curve {
    pub(super) fn unknown(grid: Grid) -> Self {
        Self {
            joules: vec![0.0; grid.bins],
            known: vec![0.0; grid.bins],
            in_gap: vec![false; grid.bins],
        }
    }

    /// Spreads `joules` evenly over a stretch of time. What falls outside the grid is left out.
    pub(super) fn add(&mut self, grid: Grid, from_ns: u64, to_ns: u64, joules: f64) {
        if from_ns == to_ns {
            if (grid.start_ns..grid.end_ns()).contains(&to_ns) {
                self.joules[grid.bin_at(to_ns)] += joules;
            }
            return;
        }
        let joules_per_ns = joules / (to_ns - from_ns) as f64;
        for bin in grid.bin_at(from_ns)..grid.bin_at(to_ns).saturating_add(1).min(grid.bins) {
            let end_ns = to_ns.min(grid.edge_ns(bin + 1));
            let inside_ns = end_ns.saturating_sub(from_ns.max(grid.edge_ns(bin))) as f64;
            self.joules[bin] += joules_per_ns * inside_ns;
            self.known[bin] += (inside_ns / grid.step_ns as f64) as f32;
        }
    }

    pub(super) fn mark_gap(&mut self, grid: Grid, from_ns: u64, to_ns: u64) {
        let [from, to] = [from_ns, to_ns].map(|it| grid.bin_at(it).min(grid.bins));
        self.in_gap[from..to.max(from)].fill(true);
    }

    /// The curve up to `end_ns`, if any of that is known.
    pub(super) fn until(mut self, grid: Grid, end_ns: u64) -> Option<Self> {
        for (bin, (joules, known)) in self.joules.iter_mut().zip(&mut self.known).enumerate() {
            // The pieces of a whole bin add up to 1 only within rounding.
            if *known > 0.9999 {
                *known = 1.0;
            }
            let inside_ns = end_ns.saturating_sub(grid.edge_ns(bin));
            let inside = (inside_ns as f64 / grid.step_ns as f64) as f32;
            if *known == 0.0 {
                *joules = 0.0;
            } else if *known > inside {
                *joules *= f64::from(inside / *known);
                *known = inside;
            }
        }
        self.known.iter().any(|&known| known > 0.0).then_some(self)
    }

    pub(super) fn known_s(&self, grid: Grid) -> f64 {
        self.known
            .iter()
            .map(|&known| f64::from(known))
            .sum::<f64>()
            * seconds(grid.step_ns)
    }

    pub(super) fn beside(&self, other: &Self, grid: Grid) -> Common {
        let mut common = Common::default();
        for bin in 0..grid.bins {
            let (ours, theirs) = (f64::from(self.known[bin]), f64::from(other.known[bin]));
            let both = ours.min(theirs);
            if both > 0.0 {
                common.ours += self.joules[bin] * both / ours;
                common.theirs += other.joules[bin] * both / theirs;
                common.seconds += both * seconds(grid.step_ns);
            }
        }
        common
    }

    /// The highest power less the lowest, each over a quarter of a second.
    pub(super) fn swing_watts(&self, grid: Grid) -> f64 {
        let bins = (250 * MS).div_ceil(grid.step_ns) as usize;
        let (mut lowest, mut highest) = (f64::INFINITY, 0.0_f64);
        for (joules, known) in self.joules.chunks(bins).zip(self.known.chunks(bins)) {
            let known = f64::from(known.iter().sum::<f32>());
            if known > bins as f64 / 2.0 {
                let watts = joules.iter().sum::<f64>() / (known * seconds(grid.step_ns));
                (lowest, highest) = (lowest.min(watts), highest.max(watts));
            }
        }
        (highest - lowest).max(0.0)
    }
}
