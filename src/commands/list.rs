//! `ergscope list`: every sensor and counter that can be recorded here.

mod gpu;

use anyhow::Result;
use ergscope_model::{Domain, Scope, Sensor, Setup, Tenancy, Unit};
use serde::Serialize;

use super::{Choice, milliseconds, print, print_json, seconds};
use crate::{cpu_counters, terminal};

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    domain: &'a str,
    scope: Option<Scope>,
    /// The domain whose energy includes this one's.
    parent: Option<&'a str>,
    description: Option<&'a str>,
    unit: &'static str,
    /// The size of one count, in that unit.
    resolution: f64,
    source: &'a str,
    /// The PAPI events that name it too.
    papi: &'a [String],
    setup: Option<&'a Setup>,
    /// As `ergscope calibrate` found them.
    period_s: Option<f64>,
    lag_s: Option<f64>,
    smoothing_s: Option<f64>,
}

#[derive(Serialize)]
struct Listing<'a> {
    sensors: Vec<Row<'a>>,
    counters: &'a [cpu_counters::Event],
    gpu_counters: &'a [gpu::Counter],
}

/// Prints the sensors and, unless some are named, the counters.
pub fn run(arguments: Choice) -> Result<()> {
    let settings = arguments.inspection.settings()?;
    let mut survey = arguments.survey(&settings)?;
    if let Err(trouble) = survey.use_calibration() {
        terminal::note(&trouble);
    }
    let (domains, sensors, papi) = (survey.domains(), survey.sensors(), survey.papi_names());
    let sensors = sensors.iter().zip(&papi);
    let sensors: Vec<_> = sensors
        .map(|(sensor, papi)| row(sensor, papi, &domains))
        .collect();
    let (counters, gpu_counters) = &match arguments.names.is_empty() {
        true => (
            cpu_counters::available(&settings.sysfs),
            settings.gpu.then(gpu::available).unwrap_or_default(),
        ),
        false => Default::default(),
    };
    if arguments.inspection.json {
        return print_json(&Listing {
            sensors,
            counters,
            gpu_counters,
        });
    }
    print_sensors(&sensors)?;
    print(cpu_counters::table(counters) + &gpu::tables(gpu_counters))
}

fn print_sensors(sensors: &[Row]) -> Result<()> {
    if sensors.is_empty() {
        return print("no energy sensor was found; `ergscope doctor` says why\n");
    }
    let header = [
        "sensor", "domain", "part of", "job's", "unit", "period", "source",
    ];
    let rows = sensors.iter().map(|row| {
        let parent = row.parent.unwrap_or("-");
        let share = match row.setup.map(|setup| setup.tenancy).unwrap_or_default() {
            Tenancy::Own => "yes",
            Tenancy::Shared => "partly",
            Tenancy::Foreign => "no",
        };
        let period = milliseconds(row.period_s);
        [
            row.name, row.domain, parent, share, row.unit, &period, row.source,
        ]
        .map(String::from)
    });
    print(terminal::table(
        std::iter::once(header.map(String::from)).chain(rows),
    ))
}

fn row<'a>(sensor: &'a Sensor, papi: &'a [String], domains: &'a [Domain]) -> Row<'a> {
    let [period_s, lag_s, smoothing_s] = seconds(sensor.response);
    let domain = domains.iter().find(|domain| domain.name == sensor.domain);
    let (unit, resolution) = match sensor.unit {
        Unit::Energy {
            joules_per_count, ..
        } => ("J", joules_per_count),
        Unit::Power { watts_per_count } => ("W", watts_per_count),
        Unit::Gauge {
            quantity,
            per_count,
        } => (quantity.unit(), per_count),
    };
    Row {
        name: &sensor.name,
        domain: &sensor.domain,
        scope: domain.map(|domain| domain.scope),
        parent: domain.and_then(|domain| domain.parent.as_deref()),
        description: domain.map(|domain| domain.description.as_str()),
        unit,
        resolution,
        source: &sensor.source,
        papi,
        setup: domain.map(|domain| &domain.setup),
        period_s,
        lag_s,
        smoothing_s,
    }
}
