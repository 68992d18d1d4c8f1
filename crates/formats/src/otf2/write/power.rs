//! A host's power, energy and gauges, as asynchronous metrics on locations of their own.

use std::io;

use ergscope_model::timeline::{Gauge, Power, Series, Timeline};
use ergscope_model::{Domain, Scope, Sensor, Unit};

use super::Archive;
use super::catalogue::{Member, Owner};
use super::chunks::Events;
use super::host::Gpus;
use crate::otf2::codes::{UNDEFINED, location, metric, own};

/// The size of a count when the archive is read again.
const PER_COUNT: f64 = 1e-6;
const UNTIL_NEXT: u8 = metric::ABSOLUTE | metric::UNTIL_NEXT;

/// The locations go into `group`, or into one of their own on a host without processes.
pub(super) fn write(
    archive: &mut Archive,
    timeline: &Timeline,
    host: u32,
    group: Option<u32>,
    gpus: &Gpus,
) -> io::Result<()> {
    if timeline.domains.is_empty() && timeline.gauges.is_empty() && timeline.series.is_empty() {
        return Ok(());
    }
    let catalogue = &mut archive.catalogue;
    let domains: Vec<&Domain> = timeline.domains.iter().map(|it| &it.domain).collect();
    catalogue.property(
        Owner::TreeNode(host),
        own::DOMAINS,
        &serde_json::to_string(&domains)?,
    );
    let group = group.unwrap_or_else(|| catalogue.location_group("Sensors", 0, host, UNDEFINED));
    let scope = |name: &str| {
        let domain = domains
            .iter()
            .find(|it| it.name == name && it.scope == Scope::Gpu);
        let is_in =
            |device| domain.is_some_and(|it| it.devices.contains(&timeline.name(device).text));
        let mut inside = gpus.iter().filter(|it| is_in(*it.0));
        inside
            .next()
            .filter(|_| inside.next().is_none())
            .map_or(host, |it| it.1.1)
    };
    for power in &timeline.domains {
        let events = energy(archive, power, scope(&power.domain.name))?;
        let unit = Unit::Energy {
            joules_per_count: PER_COUNT,
            wraps_at: None,
        };
        end(archive, events, group, &power.domain.name, "energy", unit)?;
    }
    for Gauge {
        domain,
        quantity,
        values,
    } in &timeline.gauges
    {
        let what = serde_json::json!(quantity);
        let what = what.as_str().unwrap_or_default();
        let member = Member {
            name: format!("{domain} {what}"),
            description: String::new(),
            unit: quantity.unit().to_owned(),
            mode: UNTIL_NEXT,
        };
        let (mut events, recorder) = (archive.begin_location()?, archive.catalogue.locations());
        let id = archive.catalogue.instance(member, recorder, scope(domain));
        (values.iter()).try_for_each(|&(time_ns, value)| events.metric(time_ns, id, value))?;
        let unit = Unit::Gauge {
            quantity: *quantity,
            per_count: PER_COUNT,
        };
        end(archive, events, group, domain, what, unit)?;
    }
    (timeline.series.iter()).try_for_each(|it| series(archive, it, group, scope(&it.sensor.domain)))
}

/// It is no sensor to a reader of ours, which has the domain's energy already.
fn series(archive: &mut Archive, series: &Series, group: u32, scope: u32) -> io::Result<()> {
    let member = Member {
        name: series.name.clone(),
        description: format!("{}, from {}", series.sensor.name, series.sensor.source),
        unit: series.unit.clone(),
        mode: match series.sensor.unit {
            Unit::Energy { .. } => metric::ACCUMULATED,
            _ => metric::ABSOLUTE | metric::AT_POINT,
        },
    };
    let (mut events, recorder) = (archive.begin_location()?, archive.catalogue.locations());
    let id = archive.catalogue.instance(member, recorder, scope);
    (series.values.iter()).try_for_each(|&(time_ns, value)| events.metric(time_ns, id, value))?;
    (archive.end_location(events, &series.name, location::METRIC, group)).map(drop)
}

/// Where the energy is unknown, the power is NaN and the counter stands still.
fn energy(archive: &mut Archive, power: &Power, scope: u32) -> io::Result<Events> {
    let (
        Domain {
            name, description, ..
        },
        recorder,
    ) = (&power.domain, archive.catalogue.locations());
    let share = if power.counted {
        ""
    } else {
        "; not added to the total"
    };
    let mut instance = |what, unit: &str, mode| {
        let member = Member {
            name: format!("{name} {what}"),
            description: format!("{description}{share}"),
            unit: unit.to_owned(),
            mode,
        };
        archive.catalogue.instance(member, recorder, scope)
    };
    let (watts, joules) = (
        instance("power", "W", UNTIL_NEXT),
        instance("energy", "J", metric::ACCUMULATED),
    );
    let (mut events, mut sum_j) = (archive.begin_location()?, 0.0);
    for (index, interval) in power.intervals.iter().enumerate() {
        events.metric(interval.from_ns, joules, sum_j)?;
        events.metric(interval.from_ns, watts, interval.watts())?;
        sum_j += interval.joules;
        let next = power.intervals.get(index + 1);
        if next.is_none_or(|it| it.from_ns > interval.to_ns) {
            events.metric(interval.to_ns, joules, sum_j)?;
            events.metric(
                interval.to_ns,
                watts,
                next.map_or(interval.watts(), |_| f64::NAN),
            )?;
        }
    }
    Ok(events)
}

fn end(
    archive: &mut Archive,
    events: Events,
    group: u32,
    domain: &str,
    what: &str,
    unit: Unit,
) -> io::Result<()> {
    let sensor = Sensor {
        name: format!("{domain}:{what}"),
        domain: domain.to_owned(),
        source: "an OTF2 export".to_owned(),
        unit,
        response: None,
    };
    let id = archive.end_location(events, &sensor.name, location::METRIC, group)?;
    let sensor = serde_json::to_string(&sensor)?;
    archive
        .catalogue
        .property(Owner::Location(id), own::SENSOR, &sensor);
    Ok(())
}
