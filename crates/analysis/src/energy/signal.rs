//! Quantities that change over a run, in equal bins. Times are seconds since the run's start.

use std::ops::Range;

use super::meter::Grid;

#[derive(Clone, Copy, Debug)]
pub struct Bins {
    pub step_s: f64,
    pub count: usize,
}

impl Bins {
    pub fn of(grid: Grid) -> Self {
        Self {
            step_s: grid.step_ns as f64 / 1e9,
            count: grid.bins,
        }
    }

    pub fn end_s(self) -> f64 {
        self.step_s * self.count as f64
    }

    /// The bin that holds a time, and how far into it that is. Times outside go to the ends.
    #[inline]
    pub fn locate(self, time_s: f64) -> (usize, f64) {
        let position = (time_s / self.step_s).max(0.0);
        match position as usize {
            bin if bin < self.count => (bin, position - bin as f64),
            _ => (self.count, 0.0),
        }
    }

    /// For a span that is not empty.
    #[inline]
    pub fn stretch(self, span_s: Range<f64>) -> Stretch {
        Stretch {
            start: self.locate(span_s.start),
            end: self.locate(span_s.end),
            length_s: span_s.end - span_s.start,
        }
    }
}

/// A span whose ends are located, for the means of any number of levels.
#[derive(Clone, Copy)]
pub struct Stretch {
    start: (usize, f64),
    end: (usize, f64),
    length_s: f64,
}

/// A sum of even spreads. Adding one takes constant time, however long it is.
pub struct Spread {
    bins: Bins,
    /// The change from each bin's value to the next's; empty until something is added.
    steps: Vec<f64>,
}

impl Spread {
    pub fn new(bins: Bins) -> Self {
        Self {
            bins,
            steps: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    #[inline]
    pub fn add(&mut self, span_s: Range<f64>, level: f64) {
        if self.steps.is_empty() {
            self.steps = vec![0.0; self.bins.count + 2];
        }
        for (time_s, change) in [(span_s.start, level), (span_s.end, -level)] {
            let (bin, into) = self.bins.locate(time_s);
            self.steps[bin] += change * (1.0 - into);
            self.steps[bin + 1] += change * into;
        }
    }

    /// Each bin's mean level.
    pub fn levels(mut self) -> Vec<f64> {
        /// What is left where many additions should cancel.
        const ROUNDING: f64 = 1e-9;
        self.steps.resize(self.bins.count, 0.0);
        let mut level = 0.0;
        for step in &mut self.steps {
            level += *step;
            *step = if level.abs() < ROUNDING { 0.0 } else { level };
        }
        self.steps
    }
}

/// A level's integral up to any time.
pub struct Integral {
    /// Before each bin, and after the last.
    before: Vec<f64>,
}

impl Integral {
    /// Of `levels` after a first-order filter with this time constant, which may be 0.
    pub fn smoothed(bins: Bins, levels: &[f64], smoothing_s: f64) -> Self {
        let kept = (-bins.step_s / smoothing_s).exp();
        let (mut sum, mut state) = (0.0, 0.0);
        let mut before = vec![0.0; levels.len() + 1];
        for (after, &level) in before[1..].iter_mut().zip(levels) {
            sum += level * bins.step_s;
            // The offset keeps a long decay from ending in slow subnormal numbers.
            state = state * kept + (level * (1.0 - kept) + 1e-100);
            // What the filter holds has not come out yet.
            *after = sum - smoothing_s * state;
        }
        Self { before }
    }

    #[inline]
    fn until(&self, (bin, into): (usize, f64)) -> f64 {
        let before = self.before[bin];
        let after = self.before.get(bin + 1);
        after.map_or(before, |after| before + into * (after - before))
    }

    #[inline]
    pub fn mean(&self, stretch: Stretch) -> f64 {
        (self.until(stretch.end) - self.until(stretch.start)) / stretch.length_s
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_smoothed_step_settles_exponentially_and_keeps_its_area() {
        let bins = Bins {
            step_s: 0.001,
            count: 1000,
        };
        let mut spread = Spread::new(bins);
        spread.add(0.1..0.3, 2.0);
        let seen = Integral::smoothed(bins, &spread.levels(), 0.02);
        let after_one_constant = seen.mean(bins.stretch(0.1195..0.1205));
        assert!((after_one_constant - 2.0 * (1.0 - (-1.0_f64).exp())).abs() < 1e-3);
        assert!((seen.mean(bins.stretch(0.0..1.0)) - 0.4).abs() < 1e-9);
    }
}
