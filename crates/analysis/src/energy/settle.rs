//! Fits one pool, and charges its joules to the call paths.

use std::cmp::Reverse;
use std::ops::Range;

use ergscope_model::{Warning, code};

use super::doubt;
use super::fit::{Fit, Problem, Response, Series};
use super::meter::{Grid, Meter};
use super::pools::HOST;
use super::prices::Prices;
use super::supply::Supply;
use super::tracks::{Owner, Tracks};
use crate::Behaviour;
use crate::totals::Totals;

/// What a node's pools have in common.
pub struct Node<'a> {
    pub tracks: &'a Tracks,
    /// How many of them were used.
    pub pools: usize,
    pub windows_s: Vec<Range<f64>>,
    /// The same, as the fraction of each bin.
    pub measured: Vec<f64>,
}

pub struct Pool<'a> {
    pub index: usize,
    pub supply: &'a Supply,
    /// First the one that gave `supply`.
    pub sensors: Vec<Series>,
    pub cap_watts: Option<f64>,
    /// By bin: how many activities ran at once.
    pub load: &'a [f64],
}

impl<'a> Pool<'a> {
    pub fn of_meter(
        index: usize,
        meter: &Meter,
        grid: Grid,
        supply: &'a Supply,
        load: &'a [f64],
    ) -> Self {
        let sensors = meter.ticks.iter().map(|ticks| Series::of(ticks, grid));
        Self {
            index,
            supply,
            sensors: sensors.collect(),
            cap_watts: meter.domain.setup.power_cap_w,
            load,
        }
    }
}

/// The part of a pool's joules that is `--separate`'s.
pub enum Added<'a> {
    /// That of its own tracks, and the rest in these fractions of the bins.
    While(&'a [f64]),
    Joules(f64),
}

pub struct Outcome {
    pub added_j: f64,
    /// By bin: the joules that nothing took.
    pub rest_j: Vec<f64>,
    idle_watts: Option<f64>,
    response: Option<Response>,
    offset_s: Option<f64>,
    is_poor: bool,
}

impl Outcome {
    /// What is doubtful about the fit of the hardware with this name.
    pub fn warning(&self, name: &str) -> Option<Warning> {
        if self.is_poor {
            let message = format!(
                "{name}'s kernels did not draw steady watts, so a long one has the joules measured \
                 while it ran, and a short one only a share by time; unless they have phases, \
                 check that no other program used it, and that a log's clock is right"
            );
            return Some(Warning::new(code::POOR_FIT, message));
        }
        let offset_s = self.offset_s?;
        let message = format!(
            "{name}'s readings fit best as {:.2} s {}, and are moved by that; set the clocks \
             alike if this is not its sensor's own lag",
            offset_s.abs(),
            if offset_s < 0.0 { "early" } else { "late" },
        );
        Some(Warning::new(code::CLOCK_OFFSET, message))
    }

    pub fn tell(&self, behaviour: &mut Behaviour) {
        behaviour.idle_w = self.idle_watts;
        if let Some(response) = self.response {
            behaviour.lag_s = self.offset_s.or(Some(response.lag_s.max(0.0)));
            behaviour.smoothing_s = Some(response.blur_s());
        }
    }
}

impl Node<'_> {
    pub fn settle(&self, pool: Pool<'_>, added: Added<'_>, totals: &mut Totals) -> Outcome {
        let (tracks, on_device) = (self.tracks.of_pool(pool.index), pool.index != HOST);
        let problem = Problem {
            tracks: &tracks,
            grain_s: self.tracks.grain_s(),
            windows_s: &self.windows_s,
            bins: pool.supply.bins,
            load: pool.load,
            cap_watts: pool.cap_watts,
            on_device,
            pools: self.pools,
        };
        let mut fit = Fit::of(&problem, pool.sensors);
        // A poor fit's watts and lag are chance, and would spoil even what can be integrated.
        // A host's is kept: threads spend much of their time outside regions, unexplained.
        let is_poor = fit.take_if(|fit| on_device && fit.is_poor()).is_some();
        let prices = Prices::new(pool.supply, fit.as_ref(), pool.load, &self.measured);
        let own_watts = |track| fit.as_ref().map_or(0.0, |fit| fit.own_watts(track));
        let bills: Vec<_> = (tracks.iter().enumerate())
            .map(|(index, track)| prices.bill(track, own_watts(index)))
            .collect();
        let joules_of = |is_added: bool| -> f64 {
            let all = tracks.iter().zip(&bills);
            let owned = all.filter(|(track, _)| (track.key.owner == Owner::Added) == is_added);
            owned.map(|(_, bill)| bill.draw.joules).sum()
        };

        let mut rest_j = prices.rest_j;
        let added_j = match added {
            Added::Joules(joules) => joules,
            Added::While(held) => joules_of(true) + take_held(&mut rest_j, held, pool.load),
        };
        // The sensor's total is cut off at the run's ends without regard to its lag, and a
        // joule can be given only once.
        let (left_j, claimed_j) = ((pool.supply.total_j() - added_j).max(0.0), joules_of(false));
        let given = (left_j / claimed_j).min(1.0);
        let unclaimed = ((left_j - claimed_j).max(0.0) / rest_j.iter().sum::<f64>()).min(1.0);
        rest_j.iter_mut().for_each(|joules| *joules *= unclaimed);

        let idle_watts = match &fit {
            Some(fit) => fit.idle_watts,
            None => pool.supply.resting_watts(pool.load),
        };
        totals
            .accounts
            .open(totals.paths.count(), totals.names().len());
        let mut selected = Vec::new();
        for (index, (track, bill)) in tracks.iter().zip(&bills).enumerate() {
            let Owner::Path(path) = track.key.owner else {
                continue;
            };
            let mut draw = bill.draw;
            draw.gap_joules += draw.joules * (1.0 - given);
            draw.joules *= given;
            draw.shared_joules *= given;
            if let Some(idle_watts) = idle_watts {
                draw.over_idle_joules = (draw.joules, draw.joules - idle_watts * bill.share_s);
            }
            draw.unfitted_joules = if fit.is_some() { 0.0 } else { draw.joules };
            totals.accounts.path_mut(path).draw.add(&draw);
            if let Some(ledger) = &mut totals.ledger {
                ledger.bill(path, pool.index, draw.joules);
            }
            selected.push((path, index));
        }
        if let Some(fit) = &fit {
            let covariance = fit.covariance(&bills);
            selected.sort_unstable_by_key(|&it| Reverse(it));
            let sum = |(path, track): (_, usize)| (path, covariance.sum(track, &bills[track]));
            doubt::spread(
                selected.into_iter().map(sum),
                &covariance,
                &fit.groups,
                on_device,
                totals,
            );
        }
        Outcome {
            added_j,
            rest_j,
            idle_watts,
            offset_s: fit.as_ref().and_then(|fit| fit.offset_s),
            is_poor,
            response: fit.and_then(|fit| fit.response),
        }
    }
}

/// Takes from the unclaimed joules those of the time for which the program was held and nothing
/// ran. What the program had queued before a hold is still its own.
fn take_held(rest_j: &mut [f64], held: &[f64], load: &[f64]) -> f64 {
    let mut taken_j = 0.0;
    for ((joules, &held), &load) in rest_j.iter_mut().zip(held).zip(load) {
        if held > load {
            let part_j = *joules * (held - load) / (1.0 - load);
            *joules -= part_j;
            taken_j += part_j;
        }
    }
    taken_j
}
