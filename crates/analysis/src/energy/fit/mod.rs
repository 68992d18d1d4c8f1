//! Finds each activity's watts from sensors that are far slower than it.
//!
//! A sensor's reading is the background plus the sum of (an activity's time, as the sensor's
//! lag and smoothing show it) × (its watts). `docs/attribution.md` gives the whole method.

mod algebra;
mod cap;
mod clock;
mod columns;
mod covariance;
mod design;
mod groups;
mod noise;
mod plan;
mod prior;
mod regression;
mod response;
mod scales;
mod series;
mod weights;

use std::ops::Range;

use ergscope_model::NameId;
use ndarray::{Array1, s};

pub use covariance::{Covariance, Sum};
pub use response::Response;
pub use scales::Scale;
pub use series::Series;

use super::prices::Bill;
use super::signal::{Bins, Spread};
use super::tracks::Track;
use columns::{Activity, Columns};
use covariance::{Charges, OwnError};
use design::Design;
use noise::Unsteadiness;
use plan::Plan;
use regression::{Regression, Solution};
use response::Search;

/// The idle draw is given if its standard deviation is under this share of it.
const KNOWN_IDLE: f64 = 0.05;
/// Stamps that jitter make neighbouring residuals cancel, at best with a correlation of -1/2.
/// Beyond this one, rows are joined in fours.
const JITTERY: f64 = -0.3;

/// One pool's part of a run.
pub struct Problem<'a> {
    pub tracks: &'a [&'a Track],
    pub grain_s: f64,
    /// The measured time, in order.
    pub windows_s: &'a [Range<f64>],
    pub bins: Bins,
    /// By bin: how many activities ran at once.
    pub load: &'a [f64],
    pub cap_watts: Option<f64>,
    pub on_device: bool,
    /// How many pools share the time that fits may take.
    pub pools: usize,
}

pub struct Fit {
    /// The draw while nothing runs.
    pub base_watts: f64,
    /// The same, if the run shows it.
    pub idle_watts: Option<f64>,
    /// The first sensor's, if the run shows it.
    pub response: Option<Response>,
    /// How late the first sensor's clock is, if that is no lag of its own.
    pub offset_s: Option<f64>,
    pub groups: Vec<Vec<NameId>>,
    columns: Columns,
    /// By column: the watts above the base.
    own: Array1<f64>,
    /// By column: from `own` to the middle of its interval.
    offsets: Array1<f64>,
    charges: Charges,
    unsteadiness: Unsteadiness,
    spread_watts: f64,
    scales: Vec<(Range<f64>, Scale)>,
    blur_s: f64,
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    let index = ((values.len() - 1) as f64 * share).round() as usize;
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}

/// The finaliser of SplitMix64.
pub fn scramble(index: usize) -> u64 {
    let mut bits = (index as u64).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

impl Fit {
    /// The first series is that of the sensor whose total counts. `None` if it saw too little, or makes no sense.
    pub fn of(problem: &Problem<'_>, series: Vec<Series>) -> Option<Self> {
        let plan = Plan::new(problem, series)?;
        let (regression, solution, is_sure) = converge(problem, &plan)?;
        let (design, count) = (&regression.design, plan.columns.list.len());
        let mut unknowns = solution.bounded(count, |base| regression.prior.bounds(base));
        if !explains_the_total(&regression, &unknowns) {
            return None;
        }
        let charges = Charges::of(&regression, &solution, &unknowns);
        let groups = groups::find(&plan.columns, &charges, &solution.gram);
        let likeliest = unknowns.slice(s![..count]).to_owned();
        for group in &groups {
            group.draw_together(&mut unknowns, &plan.columns, &charges);
        }
        let own = unknowns.slice(s![..count]).to_owned();

        let base_watts = unknowns[count];
        let deviation = |unknown: usize| solution.covariance[[unknown, unknown]].sqrt();
        // Time outside regions is not idle if a region draws less.
        let is_lowest =
            (0..count).all(|it| own[it] + 2.0 * deviation(it) > -KNOWN_IDLE * base_watts);
        let is_known = deviation(count) < KNOWN_IDLE * base_watts;
        let idle_watts = resting_watts(design).or(is_known.then_some(base_watts));
        let first = &design.sensors[0];
        Some(Self {
            base_watts,
            idle_watts: idle_watts.filter(|_| is_lowest),
            response: is_sure.then_some(first.response),
            offset_s: (first.series.calibrated.is_none()
                && first.response.is_offset(first.series.period_s))
            .then_some(first.response.lag_s),
            groups: groups.iter().map(|it| it.names(&plan.columns)).collect(),
            offsets: likeliest - &own,
            own,
            charges,
            unsteadiness: regression.unsteadiness(&solution),
            spread_watts: regression.prior.spread_watts,
            scales: scales::by_row(&regression, &unknowns),
            blur_s: first.series.period_s.max(first.response.blur_s()),
            columns: plan.columns,
        })
    }

    pub fn own_watts(&self, track: usize) -> f64 {
        self.own[self.columns.activities[self.columns.activity_of[track]].column]
    }

    /// Whether the activities explain little of what the power did.
    pub fn is_poor(&self) -> bool {
        self.unsteadiness.is_poor
    }

    /// How far a change of power can be misplaced in time.
    pub fn blur_s(&self) -> f64 {
        self.blur_s
    }

    /// By bin; 1 where no row reaches.
    pub fn scales(&self, bins: Bins) -> Vec<Scale> {
        let [own, base] = [|it: &Scale| it.own, |it: &Scale| it.base].map(|factor| {
            let mut spread = Spread::new(bins);
            for (span_s, scale) in &self.scales {
                spread.add(span_s.clone(), factor(scale) - 1.0);
            }
            spread
                .levels()
                .into_iter()
                .map(|excess| (1.0 + excess).max(0.0))
        });
        own.zip(base)
            .map(|(own, base)| Scale { own, base })
            .collect()
    }

    /// `bills` are by track.
    pub fn covariance(&self, bills: &[Bill]) -> Covariance<'_> {
        let doubt = |activity: &Activity| {
            let sum = |of: fn(&Bill) -> f64| -> f64 {
                activity.tracks.iter().map(|&it| of(&bills[it])).sum()
            };
            let known_s = sum(|bill| bill.draw.known_s).max(f64::MIN_POSITIVE);
            let (column, capped) = (activity.column, sum(|bill| bill.capped_j) / known_s);
            let own = self.own[column];
            // Leakage is charged in proportion to the watts, which cause it, but is drawn alike
            // whatever runs. The truth is anywhere between the two.
            let base_j = self.base_watts * sum(|bill| bill.share_s);
            let scaling = (sum(|bill| bill.draw.joules) - base_j) / known_s + capped - own;
            let unseen = activity.unlike * self.spread_watts;
            let gap = (self.charges.leakage_watts[column] - scaling) * f64::from(unseen == 0.0);
            // The cap may have taken nothing from it, or twice its share.
            let deviations = [
                capped / 2.0,
                self.unsteadiness.scatter * own,
                gap / 12_f64.sqrt(),
                unseen,
            ];
            OwnError {
                offset: self.offsets[column] + gap / 2.0,
                of_split: deviations.iter().map(|it| it.powi(2)).sum(),
                of_level: (self.unsteadiness.drift * (own + base_j / known_s)).powi(2),
            }
        };
        let own = self.columns.activities.iter().map(doubt).collect();
        Covariance::new(&self.charges, &self.columns, own)
    }
}

/// A fit that misses the sensor's total has gone astray, and is worse than none.
fn explains_the_total(regression: &Regression<'_>, unknowns: &Array1<f64>) -> bool {
    const ASTRAY: f64 = 0.25;
    let (design, series) = (&regression.design, &regression.design.sensors[0].series);
    let fitted =
        design.own_watts(unknowns) + design.other_watts(unknowns, 0..design.others.nrows());
    let (mut seen_j, mut fitted_j) = (0.0, 0.0);
    for row in design.rows_of(0).filter(|&row| regression.is_sound[row]) {
        let length_s = series.reach_s(row).end - series.reach_s(row).start;
        seen_j += design.rows[row].watts * length_s;
        fitted_j += fitted[row] * length_s;
    }
    (fitted_j - seen_j).abs() <= ASTRAY * seen_j
}

/// What the first sensor showed when it saw no activity, if that was so a few times, and steady:
/// polls that beat against the ticks make single rows far too high or too low.
fn resting_watts(design: &Design) -> Option<f64> {
    const FEWEST: usize = 3;
    let (load, series) = (
        design.own_watts(&Array1::ones(design.columns())),
        &design.sensors[0].series,
    );
    let (mut watts, mut joules, mut seconds) = (Vec::new(), 0.0, 0.0);
    for row in design.rows_of(0).filter(|&row| load[row] < 1e-3) {
        let length_s = series.reach_s(row).end - series.reach_s(row).start;
        watts.push(design.rows[row].watts);
        joules += design.rows[row].watts * length_s;
        seconds += length_s;
    }
    let median = (watts.len() >= FEWEST).then(|| quantile(watts, 0.5))?;
    ((joules / seconds - median).abs() < KNOWN_IDLE * median).then_some(median)
}

/// Fits watts, responses and noise in turn. Also says whether the first response is sure.
fn converge<'a>(problem: &Problem<'_>, plan: &'a Plan) -> Option<(Regression<'a>, Solution, bool)> {
    let (columns, count, bins) = (&plan.columns, plan.columns.list.len(), plan.bins);
    let start = |sensors| {
        Regression::new(
            problem,
            Design::new(problem, columns, bins, sensors),
            columns,
        )
    };
    let power = |solution: &Solution| {
        let watts = solution.unknowns.iter().copied().take(count);
        columns.levels(problem.tracks, bins, watts.enumerate())
    };
    let first = start(plan.sensors.clone());
    let solution = first.solve()?;
    let watts = [power(&solution)];
    let mut sensors = plan.sensors.clone();
    let mut is_sure = false;
    for (index, sensor) in sensors.iter_mut().enumerate() {
        let times_s = Search::telling_times(&sensor.series);
        let mut search = Search::new(&sensor.series, &times_s, bins, &watts);
        let found = search.around(sensor.response);
        is_sure |= index == 0 && search.is_sure_of(found);
        sensor.response = found.response;
    }
    if let [only] = &mut sensors[..]
        && first.misses(&solution).correlation(first.design.rows_of(0)) < JITTERY
        && only.series.rows.len() / 4 >= 16 * count.max(16)
    {
        only.series.coarsen(4.0 * only.series.period_s);
    }
    drop(first);

    let mut regression = start(sensors);
    regression.design.follow(bins, &watts[0]);
    let mut solution = regression.solve()?;
    for round in 0..if plan.is_small { 5 } else { 1 } {
        regression.learn(&solution);
        if round % 2 == 1 {
            regression.design.follow(bins, &power(&solution));
        }
        solution = regression.solve()?;
    }
    regression.allow_for_misplacement(problem, bins, &mut solution);
    regression.allow_for_lasting_errors(&mut solution);
    Some((regression, solution, is_sure))
}
