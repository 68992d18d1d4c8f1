//! When anything ran on a GPU, in memory that does not grow with the run.

use std::ops::Range;

use ergscope_model::Busy;

use crate::energy::meter::Grid;

/// Offsets and lengths in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Bin {
    pub busy: f32,
    pub first: f32,
    /// 0 if nothing ran in it.
    pub last: f32,
}

pub struct Occupancy {
    grid: Grid,
    bins: Vec<Bin>,
}

/// A device's time from the start of its first work to the end of its last.
pub struct Timeline {
    pub busy_s: f64,
    /// By bin: the seconds in which nothing ran.
    pub idle_s: Vec<f64>,
    /// The longest idle stretches, in order of time.
    pub gaps: Vec<Range<u64>>,
    pub bins: Vec<Bin>,
}

/// The bins that a span touches, each with the span's part of it as offsets.
pub fn parts(grid: Grid, span: &Range<u64>) -> impl Iterator<Item = (usize, Range<u64>)> + use<> {
    let length_ns = grid.step_ns.saturating_mul(grid.bins as u64);
    let offset = |ns: u64| ns.saturating_sub(grid.start_ns).min(length_ns);
    let (start, end) = (offset(span.start), offset(span.end));
    let bins = start / grid.step_ns..end.div_ceil(grid.step_ns);
    bins.filter(move |_| start < end).map(move |bin| {
        let edge = bin * grid.step_ns;
        let part = start.saturating_sub(edge)..(end - edge).min(grid.step_ns);
        (bin as usize, part)
    })
}

/// The share of each bin that was measured, and was the program's own time. `held` is as
/// `Holds::fractions` gives it.
pub fn counted_shares(grid: Grid, windows: &[Range<u64>], held: &[f64]) -> Vec<f64> {
    let mut counted = vec![0.0; grid.bins];
    for (bin, part) in windows.iter().flat_map(|window| parts(grid, window)) {
        let measured = (part.end - part.start) as f64 / grid.step_ns as f64;
        counted[bin] += measured * (1.0 - held.get(bin).unwrap_or(&0.0));
    }
    counted
}

impl Occupancy {
    pub fn new(grid: Grid) -> Self {
        let bins = vec![Bin::default(); grid.bins];
        Self { grid, bins }
    }

    pub fn add(&mut self, busy: &Busy) {
        let density = busy.busy_ns as f64 / (busy.end_ns - busy.start_ns) as f64;
        for (bin, part) in parts(self.grid, &(busy.start_ns..busy.end_ns)) {
            let (bin, first) = (&mut self.bins[bin], part.start as f32);
            bin.first = if bin.last == 0.0 {
                first
            } else {
                bin.first.min(first)
            };
            bin.last = bin.last.max(part.end as f32);
            // Several processes' work may overlap.
            let more = (density * (part.end - part.start) as f64) as f32;
            bin.busy = (bin.busy + more).min(bin.last - bin.first);
        }
    }

    /// `counted` is as [`counted_shares`] gives it.
    pub fn finish(self, counted: &[f64], most_gaps: usize) -> Option<Timeline> {
        let used = || (0..self.bins.len()).filter(|&bin| self.bins[bin].last > 0.0);
        let (first, last) = (used().next()?, used().next_back()?);
        let time_ns = |bin: usize, offset: f32| {
            let edge_ns = self.grid.step_ns.saturating_mul(bin as u64);
            (self.grid.start_ns.saturating_add(edge_ns)).saturating_add(offset as u64)
        };
        let span = time_ns(first, self.bins[first].first)..time_ns(last, self.bins[last].last);
        let (mut busy_s, mut idle_s) = (0.0, vec![0.0; self.bins.len()]);
        for (bin, part) in parts(self.grid, &span) {
            let counted_ns =
                ((part.end - part.start) as f64).min(counted[bin] * self.grid.step_ns as f64);
            let busy_ns = f64::from(self.bins[bin].busy).min(counted_ns);
            busy_s += busy_ns / 1e9;
            idle_s[bin] = (counted_ns - busy_ns) / 1e9;
        }
        let mut gaps: Vec<_> = (used().zip(used().skip(1)))
            .filter(|&(before, after)| {
                // The run seldom ends on the edge of a bin.
                let touched = before..(after + 1).min(counted.len() - 1);
                counted[touched].iter().all(|&share| share > 0.999)
            })
            .map(|(before, after)| {
                time_ns(before, self.bins[before].last)..time_ns(after, self.bins[after].first)
            })
            // A shorter one may hold work that a profile spread over its slice.
            .filter(|gap| gap.end.saturating_sub(gap.start) >= self.grid.step_ns)
            .collect();
        gaps.sort_by_key(|gap| std::cmp::Reverse(gap.end - gap.start));
        gaps.truncate(most_gaps);
        gaps.sort_by_key(|gap| gap.start);
        Some(Timeline {
            busy_s,
            idle_s,
            gaps,
            bins: self.bins,
        })
    }
}
