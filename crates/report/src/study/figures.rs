//! A figure over the runs of one group.

use std::collections::BTreeMap;

use ergscope_analysis::{Joules, Row};
use serde::Serialize;

use super::StudiedRun;
use crate::spelling::Spelling;

/// Over the runs that measured it.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Spread {
    pub runs: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    /// The sample's standard deviation, which one run does not have.
    pub deviation: Option<f64>,
}

/// Against the first group of a series.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Scaling {
    pub speedup: Option<f64>,
    pub efficiency: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct Region {
    pub name: String,
    pub kind: &'static str,
    /// Inclusive, of a mean thread that was in it; for GPU work, of a mean rank.
    pub time_s: Option<Spread>,
    /// Inclusive, of all threads and ranks together.
    pub energy_j: Option<Spread>,
    /// The means of the runs' own bounds, if each has some.
    pub energy_low_j: Option<f64>,
    pub energy_high_j: Option<f64>,
    #[serde(flatten)]
    pub scaling: Scaling,
    /// Its exclusive time over that of all regions, by which the text chooses.
    #[serde(skip)]
    pub weight: f64,
}

impl Spread {
    pub fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let mut values = Vec::from_iter(values);
        // So that the order of the inputs changes no digit.
        values.sort_by(f64::total_cmp);
        let (&min, &max, count) = (values.first()?, values.last()?, values.len() as f64);
        let mean = (values.iter().sum::<f64>() / count).max(min).min(max);
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Some(Self {
            runs: values.len() as u64,
            mean,
            min,
            max,
            deviation: (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()),
        })
    }
}

impl Scaling {
    /// `growth` is how many times the first group's ranks, or the like, this one has.
    pub fn of(first_s: Option<Spread>, time_s: Option<Spread>, growth: Option<f64>) -> Self {
        let is_ratio = |ratio: &f64| ratio.is_finite() && *ratio > 0.0;
        let speedup = first_s.zip(time_s).map(|(first, it)| first.mean / it.mean);
        let efficiency = speedup
            .zip(growth)
            .map(|(speedup, growth)| speedup / growth);
        Self {
            speedup: speedup.filter(is_ratio),
            efficiency: efficiency.filter(is_ratio),
        }
    }
}

impl Region {
    /// The longest first.
    pub fn of_runs(runs: &[&StudiedRun]) -> Vec<Self> {
        let (mut by_name, mut all_s) = (BTreeMap::<_, Vec<_>>::new(), 0.0);
        for run in runs {
            for row in &run.regions {
                let key = (&*row.name, row.kind.spelling());
                by_name.entry(key).or_default().push((row, run.ranks));
                all_s += row.exclusive_s;
            }
        }
        let regions = by_name.into_iter().map(|((name, kind), rows)| {
            let each_s =
                |&(row, ranks): &(&Row, u64)| row.inclusive_s / row.threads.unwrap_or(ranks) as f64;
            let energies: Vec<Joules> = rows.iter().filter_map(|(row, _)| row.energy).collect();
            let intervals: Option<Vec<_>> = energies.iter().map(|it| it.interval).collect();
            let bound = |end: fn(&(f64, f64)) -> f64| {
                Some(Spread::of(intervals.as_ref()?.iter().map(end))?.mean)
            };
            let own_s: f64 = rows.iter().map(|(row, _)| row.exclusive_s).sum();
            Self {
                name: name.to_owned(),
                kind,
                time_s: Spread::of(rows.iter().map(each_s)),
                energy_j: Spread::of(energies.iter().map(|it| it.value)),
                energy_low_j: bound(|interval| interval.0),
                energy_high_j: bound(|interval| interval.1),
                scaling: Scaling::default(),
                weight: if all_s > 0.0 { own_s / all_s } else { 0.0 },
            }
        });
        let mut regions = Vec::from_iter(regions);
        let mean_s = |region: &Self| region.time_s.map_or(0.0, |it| it.mean);
        regions.sort_by(|a, b| mean_s(b).total_cmp(&mean_s(a)));
        regions
    }
}
