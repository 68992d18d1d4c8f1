//! How often noise passes for a change in any of many regions, and how often a change is found.
//!
//! `--nocapture` prints the rates.

use fastrand::Rng;

use super::change::Change;
use super::noise::{RISK, TOTALS_RISK};
use super::series::{Figure, Series};

const REGIONS: usize = 100;
const TRIALS: usize = 1000;
/// A region's deviation from run to run, over its mean.
const SCATTER: f64 = 0.02;

/// With a deviation of about 1.
type Noise = fn(&mut Rng) -> f64;

fn normal(dice: &mut Rng) -> f64 {
    (-2.0 * (1.0 - dice.f64()).ln()).sqrt() * (std::f64::consts::TAU * dice.f64()).cos()
}

/// Delays, which only ever add.
fn skewed(dice: &mut Rng) -> f64 {
    -(1.0 - dice.f64()).ln()
}

fn with_outliers(dice: &mut Rng) -> f64 {
    normal(dice) + if dice.u8(..20) == 0 { 20.0 } else { 0.0 }
}

/// The total's change, then each region's. The largest has a fifth of the time, and `growth`.
fn trial(runs: [u32; 2], noise: Noise, shared: f64, growth: f64, dice: &mut Rng) -> Vec<Change> {
    let (mut totals, mut regions) = ([Series::default(); 2], [[Series::default(); 2]; REGIONS]);
    for side in 0..2 {
        for _ in 0..runs[side] {
            let (of_the_machine, mut total) = (shared * noise(dice), 0.0);
            for (index, series) in regions.iter_mut().enumerate() {
                let grown = if (side, index) == (1, 0) { growth } else { 0.0 };
                let off = SCATTER * (of_the_machine + noise(dice));
                let seconds = (1.0 + grown) * (1.0 + off) / (index + 1) as f64;
                series[side].add(Some(Figure::exact(seconds)));
                total += seconds;
            }
            totals[side].add(Some(Figure::exact(total)));
        }
    }
    let levels = |series: [Series; 2]| [0, 1].map(|side| series[side].level(runs[side]));
    let mut changes = vec![Change::of(levels(totals), TOTALS_RISK)];
    changes.extend(Change::of_rows(&regions.map(levels)));
    changes
}

fn rate(trials: usize, mut happens: impl FnMut(&mut Rng) -> bool) -> f64 {
    let mut dice = Rng::with_seed(1);
    (0..trials).filter(|_| happens(&mut dice)).count() as f64 / trials as f64
}

#[test]
fn noise_seldom_passes_for_a_change_in_any_region() {
    // Three deviations of the simulation's own chance.
    let allowed = RISK + 3.0 * (RISK / TRIALS as f64).sqrt();
    for (name, runs, noise, shared) in [
        ("normal", [3, 3], normal as Noise, 0.0),
        ("normal", [10, 10], normal, 0.0),
        ("normal", [10, 3], normal, 0.0),
        ("normal", [5, 1], normal, 0.0),
        ("mostly common to all regions", [5, 5], normal, 3.0),
        ("skewed", [5, 5], skewed, 0.0),
        ("with outliers", [5, 5], with_outliers, 0.0),
    ] {
        let alarms = rate(TRIALS, |dice| {
            trial(runs, noise, shared, 0.0, dice)
                .iter()
                .any(Change::is_believed)
        });
        println!(
            "{runs:?} runs, noise {name}: false alarms in {:.1}%",
            100.0 * alarms
        );
        assert!(alarms <= allowed, "{name}, {runs:?}: {alarms}");
    }
}

#[test]
fn a_change_of_a_few_times_the_scatter_is_found() {
    for (runs, growth) in [(3, 0.2), (5, 0.1), (10, 0.05)] {
        let found = rate(TRIALS / 5, |dice| {
            trial([runs; 2], normal, 0.0, growth, dice)[1].is_believed()
        });
        println!(
            "{runs} runs a side: {growth} is found in {:.1}%",
            100.0 * found
        );
        assert!(found >= 0.8, "{runs}: {found}");
    }
}
