//! The `energy` section, and the energy fields of rows.

use std::collections::BTreeMap;

use ergscope_analysis::{Analysis, DomainEnergy, Joules};
use serde::{Serialize, Serializer};

use crate::groups::letter;
use crate::names::Names;
use crate::rates::Rates;
use crate::spelling::Spelling;
use crate::uncounted;

#[derive(Serialize)]
pub(super) struct Figure {
    pub(super) energy_j: Option<f64>,
    pub(super) energy_low_j: Option<f64>,
    pub(super) energy_high_j: Option<f64>,
    pub(super) energy_method: Option<&'static str>,
    above_idle_j: Option<f64>,
}

impl Figure {
    pub(super) fn write<S: Serializer>(energy: &Option<Joules>, to: S) -> Result<S::Ok, S::Error> {
        Self::from(*energy).serialize(to)
    }
}

impl From<Option<Joules>> for Figure {
    fn from(energy: Option<Joules>) -> Self {
        let (energy_low_j, energy_high_j) = energy.and_then(|energy| energy.interval).unzip();
        Self {
            energy_j: energy.map(|energy| energy.value),
            energy_low_j,
            energy_high_j,
            energy_method: energy.map(|energy| energy.method.spelling()),
            above_idle_j: energy.and_then(|energy| energy.above_idle),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Derived {
    mean_w: Option<f64>,
    per_call_j: Option<f64>,
    edp_js: Option<f64>,
}

impl From<Rates> for Derived {
    fn from(rates: Rates) -> Self {
        Self {
            mean_w: rates.mean_w,
            per_call_j: rates.per_call_j,
            edp_js: rates.edp_js,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Energy<'a> {
    total_j: Option<f64>,
    partial: bool,
    unattributed_j: Option<f64>,
    mean_w: Option<f64>,
    above_idle_j: Option<f64>,
    edp_js: Option<f64>,
    domains: Vec<Domain<'a>>,
    inseparable: Vec<Vec<&'a str>>,
    groups: Vec<Group<'a>>,
    left_out: Vec<String>,
}

#[derive(Serialize)]
struct Group<'a> {
    group: String,
    names: Vec<&'a str>,
    #[serde(flatten)]
    energy: Figure,
}

impl<'a> Energy<'a> {
    pub(crate) fn of(analysis: &'a Analysis, names: &'a Names<'a>) -> Self {
        let (energy, rates) = (&analysis.energy, Rates::of_total(analysis));
        let groups = energy
            .inseparable
            .iter()
            .enumerate()
            .map(|(index, group)| Group {
                group: letter(index),
                names: group
                    .names
                    .iter()
                    .map(|name| names.of_member(name))
                    .collect(),
                energy: Some(group.energy).into(),
            });
        let groups: Vec<_> = groups.collect();
        Self {
            total_j: energy.total_j,
            partial: uncounted::is_total_partial(analysis),
            unattributed_j: energy.unattributed_j,
            mean_w: rates.mean_w,
            above_idle_j: rates.above_idle_j,
            edp_js: rates.edp_js,
            domains: energy.domains.iter().map(Domain::from).collect(),
            inseparable: groups.iter().map(|group| group.names.clone()).collect(),
            groups,
            left_out: uncounted::list(analysis),
        }
    }
}

#[derive(Serialize)]
struct Domain<'a> {
    name: &'a str,
    joules: Option<f64>,
    counted: bool,
    period_s: Option<f64>,
    known_s: f64,
    scope: &'static str,
    parent: Option<&'a str>,
    description: &'a str,
    source: Option<&'a str>,
    from_power: bool,
    mean_w: Option<f64>,
    idle_w: Option<f64>,
    above_idle_j: Option<f64>,
    edp_js: Option<f64>,
    lag_s: Option<f64>,
    smoothing_s: Option<f64>,
    tenancy: &'static str,
    power_cap_w: Option<f64>,
    capped_s: Option<f64>,
    overheated_s: Option<f64>,
    clocks: Option<&'a str>,
    partition_mode: Option<&'a str>,
    driver: Option<&'a str>,
    gauges: BTreeMap<&'static str, Gauge>,
    power_w: &'a [Option<f64>],
}

#[derive(Serialize)]
struct Gauge {
    min: f64,
    mean: f64,
    max: f64,
}

impl<'a> From<&'a DomainEnergy> for Domain<'a> {
    fn from(domain: &'a DomainEnergy) -> Self {
        let DomainEnergy {
            setup,
            behaviour,
            conditions,
            ..
        } = domain;
        let rates = Rates::of_domain(domain);
        let gauges = conditions.gauges.iter().map(|(quantity, gauge)| {
            let (min, mean, max) = (gauge.min, gauge.mean, gauge.max);
            (quantity.spelling(), Gauge { min, mean, max })
        });
        Self {
            name: &domain.name,
            joules: domain.joules,
            counted: domain.counted,
            period_s: domain.period_s,
            known_s: domain.known_s,
            scope: domain.scope.spelling(),
            parent: domain.parent.as_deref(),
            description: &domain.description,
            source: domain.source.as_deref(),
            from_power: domain.from_power,
            mean_w: rates.mean_w,
            idle_w: behaviour.idle_w,
            above_idle_j: rates.above_idle_j,
            edp_js: rates.edp_js,
            lag_s: behaviour.lag_s,
            smoothing_s: behaviour.smoothing_s,
            tenancy: setup.tenancy.spelling(),
            power_cap_w: setup.power_cap_w,
            capped_s: conditions.capped_s,
            overheated_s: conditions.overheated_s,
            clocks: setup.clocks.as_deref(),
            partition_mode: setup.partition_mode.as_deref(),
            driver: setup.driver.as_deref(),
            gauges: gauges.collect(),
            power_w: &behaviour.power_w,
        }
    }
}
