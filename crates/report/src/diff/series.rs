//! One figure over the runs of a side.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use ergscope_analysis::{Joules, Method};

use super::noise::Moments;

/// A figure is an estimate if more than this share of it is.
const TOLERATED: f64 = 0.05;

/// A figure of one run.
#[derive(Clone, Copy, Default)]
pub struct Figure {
    pub value: f64,
    /// How far its error bars reach down and up. Repeats make the same error.
    pub bars: [f64; 2],
    /// How far sampling may have put it off, which repeats average out.
    pub chance: f64,
    /// The part of it that is an estimate, and so has no error bars.
    pub guessed: f64,
}

impl Figure {
    pub fn exact(value: f64) -> Self {
        Self {
            value,
            ..Self::default()
        }
    }

    /// What so many samples add up to.
    pub fn sampled(value: f64, samples: u64) -> Self {
        Self {
            chance: 1.96 * value / (samples.max(1) as f64).sqrt(),
            ..Self::exact(value)
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            bars: [self.bars[0] + other.bars[0], self.bars[1] + other.bars[1]],
            chance: self.chance + other.chance,
            guessed: self.guessed + other.guessed,
        }
    }
}

impl From<Joules> for Figure {
    fn from(
        Joules {
            value,
            interval,
            method,
            ..
        }: Joules,
    ) -> Self {
        Self {
            bars: interval.map_or([0.0; 2], |(low, high)| [value - low, high - value]),
            guessed: if method == Method::Estimated {
                value
            } else {
                0.0
            },
            ..Self::exact(value)
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Series {
    values: Moments,
    sum: Figure,
    /// Whether some run did not measure it.
    has_gaps: bool,
}

/// What a side's runs give for a figure.
#[derive(Clone, Copy)]
pub struct Level {
    pub values: Moments,
    /// The ends of the mean's error bars.
    pub bars: Option<[f64; 2]>,
    pub is_estimate: bool,
}

impl Level {
    pub fn mean(&self) -> f64 {
        self.values.mean
    }
}

impl Series {
    pub fn add(&mut self, figure: Option<Figure>) {
        match figure.filter(|figure| figure.value.is_finite()) {
            Some(figure) => {
                self.values.add(figure.value, 1);
                self.sum = self.sum.plus(figure);
            }
            None => self.has_gaps = true,
        }
    }

    /// Whether no run had its row.
    pub fn is_empty(&self) -> bool {
        self.values.count == 0 && !self.has_gaps
    }

    /// A run that lacks its row spent nothing on it.
    pub fn level(&self, runs: u32) -> Option<Level> {
        let (mut values, count) = (self.values, f64::from(runs));
        values.add(0.0, runs - values.count);
        let reach = self
            .sum
            .bars
            .map(|sum| (sum + self.sum.chance / count.sqrt()) / count);
        let bars = [(values.mean - reach[0]).max(0.0), values.mean + reach[1]];
        (!self.has_gaps && runs > 0).then_some(Level {
            values,
            bars: (reach != [0.0; 2]).then_some(bars),
            is_estimate: self.sum.guessed > TOLERATED * self.sum.value,
        })
    }
}

/// One run's figures, by the places of their rows.
#[derive(Default)]
pub struct Figures<const N: usize>(BTreeMap<usize, [Option<Figure>; N]>);

impl<const N: usize> Figures<N> {
    /// Several symbols may have one name.
    pub fn add(&mut self, place: usize, more: [Option<Figure>; N]) {
        match self.0.entry(place) {
            Entry::Vacant(entry) => drop(entry.insert(more)),
            Entry::Occupied(mut entry) => {
                for (sum, more) in entry.get_mut().iter_mut().zip(more) {
                    *sum = sum.zip(more).map(|(sum, more)| sum.plus(more));
                }
            }
        }
    }
}

/// A side's rows, each with so many figures.
#[derive(Default)]
pub struct Columns<const N: usize>(Vec<[Series; N]>);

impl<const N: usize> Columns<N> {
    pub fn add(&mut self, run: Figures<N>) {
        for (place, figures) in run.0 {
            if place >= self.0.len() {
                self.0.resize(place + 1, [Series::default(); N]);
            }
            for (series, figure) in self.0[place].iter_mut().zip(figures) {
                series.add(figure);
            }
        }
    }

    pub fn row(&self, place: usize) -> [Series; N] {
        self.0.get(place).copied().unwrap_or([Series::default(); N])
    }
}
