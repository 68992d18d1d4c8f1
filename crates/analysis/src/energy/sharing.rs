//! Shares a node's joules among what ran on it, pool by pool.

use std::ops::Range;

use ergscope_model::{Domain, Scope, Warning};

use super::fit::Series;
use super::meter::{Grid, Meter, is_in_total};
use super::outside::Lives;
use super::pools::{HOST, Pools};
use super::settle::{Added, Node, Pool};
use super::signal::{Bins, Spread};
use super::supply::Supply;
use super::tracks::{Key, Owner, Tracks};
use crate::cells::Placed;
use crate::facts::NodeFacts;
use crate::totals::Totals;
use crate::{Behaviour, DomainEnergy};

/// What ran in each pool, and when.
pub struct Usage {
    grid: Grid,
    pools: Pools,
    /// The place of the last cell, and its pool.
    place: (Option<String>, Option<usize>),
    /// By pool: how many activities ran at once.
    loads: Vec<Spread>,
    /// How many threads `--separate` kept from their work.
    held_threads: Spread,
    tracks: Tracks,
    gpu_traced: bool,
}

/// A node's domains, without the work that `--separate` added.
#[derive(Default)]
pub struct Shared {
    pub domains: Vec<DomainEnergy>,
    /// What the counted ones drew for that work.
    pub added_j: Option<f64>,
    /// The joules that threads share, unless only GPUs have sensors.
    pub host: Option<Supply>,
    pub warnings: Vec<Warning>,
}

impl Usage {
    pub fn new(domains: &[Domain], grid: Grid) -> Self {
        let (pools, bins) = (Pools::new(domains), Bins::of(grid));
        Self {
            grid,
            place: (None, pools.of_place(None)),
            loads: (0..pools.count()).map(|_| Spread::new(bins)).collect(),
            held_threads: Spread::new(bins),
            pools,
            tracks: Tracks::new(bins),
            gpu_traced: false,
        }
    }

    /// All that a node needs if it is not fitted.
    #[inline]
    pub fn note_place(&mut self, cell: &Placed<'_>) {
        if cell.device != self.place.0.as_deref() {
            let pool = self.pools.of_place(cell.device);
            self.place = (cell.device.map(str::to_owned), pool);
            self.gpu_traced |= cell.device.is_some();
        }
    }

    /// That of the last cell, if a sensor watches it.
    pub fn pool(&self) -> Option<usize> {
        self.place.1
    }

    #[inline]
    pub fn add(&mut self, cell: &Placed<'_>) {
        self.note_place(cell);
        let (span_s, busy_s) = (self.grid.seconds(&cell.span_ns), cell.busy_ns / 1e9);
        let Some(pool) = self.place.1.filter(|_| busy_s > 0.0 && !span_s.is_empty()) else {
            return;
        };
        let level = busy_s / (span_s.end - span_s.start);
        self.loads[pool].add(span_s.clone(), level);
        if pool == HOST && cell.owner == Owner::Added {
            self.held_threads.add(span_s.clone(), level);
        }
        let key = Key {
            pool: pool as u32,
            name: cell.name,
            variant: cell.variant,
            owner: cell.owner,
        };
        self.tracks.add(key, span_s, busy_s, cell.visits);
    }

    /// Charges the meters' joules in the measured `windows` to the call paths. `held` has the
    /// fraction of each bin for which `--separate` held the program.
    pub fn share(
        mut self,
        facts: &NodeFacts,
        meters: &[Meter],
        windows: &[Range<u64>],
        held: &[f64],
        totals: &mut Totals,
    ) -> Shared {
        if meters.is_empty() {
            return Shared::default();
        }
        let grid = self.grid;
        let windows_s: Vec<_> = windows.iter().map(|window| grid.seconds(window)).collect();
        let mut measured = Spread::new(Bins::of(grid));
        for window_s in &windows_s {
            measured.add(window_s.clone(), 1.0);
        }
        let measured = measured.levels();
        let mut loads: Vec<_> = (self.loads.into_iter())
            .map(|load| (!load.is_empty()).then(|| load.levels()))
            .collect();
        if let Some(load) = &mut loads[HOST] {
            Lives::of(facts).add_outside(grid, &measured, load, &mut self.tracks);
        }
        let node = Node {
            tracks: &self.tracks,
            pools: loads.iter().flatten().count(),
            windows_s,
            measured,
        };
        let threads = loads[HOST].take();
        let held_threads = (self.held_threads.levels().into_iter())
            .zip(threads.iter().flatten())
            .map(|(held, all)| held / all.max(1.0));
        let held_threads: Vec<_> = held_threads.collect();

        // Where GPUs are all that is measured and nothing traced them, regions are all there is.
        let mut counted = meters.iter().filter(|meter| meter.counted);
        let gpus_stand_in = !self.gpu_traced && counted.all(|m| m.domain.scope == Scope::Gpu);
        let (mut shared, mut host) = (Shared::default(), Host::default());
        for (index, meter) in meters.iter().enumerate() {
            let supply = Supply::of(meter, &node.measured, Bins::of(grid));
            shared.domains.push(describe(meter, supply.as_ref()));
            let (Some(mut supply), domain) = (supply, &mut shared.domains[index]) else {
                continue;
            };
            let is_gpu = meter.domain.scope == Scope::Gpu && !gpus_stand_in;
            let held = if is_gpu { held } else { &held_threads };
            let (mut added_j, added_s) = supply.during(held.iter().copied());
            let pool = self.pools.of_domain(&meter.domain.name);
            let pool = pool.filter(|_| is_in_total(meter, meters));
            if is_gpu && pool.is_some() && !meter.counted && self.gpu_traced {
                host.take_out(&supply);
            }
            let mut whole = Some(index);
            if let Some((index, load)) = pool.and_then(|pool| Some((pool, loads[pool].take()?))) {
                let pool = Pool::of_meter(index, meter, grid, &supply, &load);
                let outcome = node.settle(pool, Added::While(held), totals);
                outcome.tell(&mut domain.behaviour);
                shared.warnings.extend(outcome.warning(&domain.name));
                // In an APU the kernels come first, and threads share what they leave.
                if !is_gpu && !meter.counted {
                    host.take_out(&supply.less(&outcome.rest_j));
                }
                (added_j, supply.joules, whole) = (outcome.added_j, outcome.rest_j, None);
            } else if let Some(load) = threads.as_ref().filter(|_| !is_gpu) {
                domain.behaviour.idle_w = supply.resting_watts(load);
            } else if is_gpu && self.gpu_traced && pool.is_some() {
                domain.behaviour.idle_w = supply.steady_watts();
            }
            domain.joules = domain.joules.map(|joules| (joules - added_j).max(0.0));
            domain.known_s = (domain.known_s - added_s).max(0.0);
            if meter.counted {
                *shared.added_j.get_or_insert(0.0) += added_j;
                if !is_gpu {
                    host.add(supply, whole, whole.map_or(0.0, |_| added_j));
                }
            }
        }

        if let (Some(supply), Some(load)) = (&host.supply, &threads) {
            let pool = match host.only_meter {
                Some(only) => Pool::of_meter(HOST, &meters[only], grid, supply, load),
                None => Pool {
                    index: HOST,
                    supply,
                    sensors: vec![Series::of_supply(supply)],
                    cap_watts: None,
                    load,
                },
            };
            let outcome = node.settle(pool, Added::Joules(host.added_j), totals);
            let name = host
                .only_meter
                .map_or("the host", |only| &meters[only].domain.name);
            shared.warnings.extend(outcome.warning(name));
            if let Some(only) = host.only_meter {
                outcome.tell(&mut shared.domains[only].behaviour);
            }
        }
        shared.host = host.supply.filter(|_| !gpus_stand_in);
        shared
    }
}

/// The joules that threads share.
#[derive(Default)]
struct Host {
    supply: Option<Supply>,
    /// The meter, if they are all of one and nothing else.
    only_meter: Option<usize>,
    added_j: f64,
}

impl Host {
    /// `whole` is the meter, if `supply` is all of its joules.
    fn add(&mut self, mut supply: Supply, whole: Option<usize>, added_j: f64) {
        self.only_meter = whole.filter(|_| self.supply.is_none());
        if let Some(earlier) = &self.supply {
            supply.combine(earlier, 1.0);
        }
        self.supply = Some(supply);
        self.added_j += added_j;
    }

    /// Removes a GPU inside a platform, or what an APU's kernels drew.
    fn take_out(&mut self, part: &Supply) {
        if let Some(supply) = &mut self.supply {
            supply.combine(part, -1.0);
            self.only_meter = None;
        }
    }
}

fn describe(meter: &Meter, supply: Option<&Supply>) -> DomainEnergy {
    let calibrated = meter.ticks.first().and_then(|ticks| ticks.response);
    let seconds = |ns: u64| ns as f64 / 1e9;
    DomainEnergy {
        name: meter.domain.name.clone(),
        scope: meter.domain.scope,
        description: meter.domain.description.clone(),
        parent: meter.domain.parent.clone(),
        joules: supply.map(Supply::total_j),
        known_s: supply.map_or(0.0, Supply::known_s),
        counted: meter.counted && supply.is_some(),
        period_s: meter.period_ns.map(seconds),
        source: meter.source.clone(),
        from_power: meter.from_power,
        setup: meter.domain.setup.clone(),
        behaviour: Behaviour {
            power_w: supply.map(Supply::outline).unwrap_or_default(),
            idle_w: None,
            lag_s: calibrated.and_then(|it| it.lag_ns).map(seconds),
            smoothing_s: calibrated.and_then(|it| it.smoothing_ns).map(seconds),
        },
        conditions: Default::default(),
    }
}
