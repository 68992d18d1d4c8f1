//! The two plug-ins of the AMD energy set-up, whose sensors the collector reads.

use std::path::Path;
use std::time::Duration;

use ergscope_unsupported::{Unsupported, nearest};
use ergscope_wire::launcher::Placement;
use ergscope_wire::scorep::SERVED_PLUGINS;

use super::variables::{PREFIX, given, list, plugins, setting, text};
use crate::settings::Settings;

/// A sensor that a built-in plug-in is asked for.
pub struct SensorEvent {
    /// As PAPI names it.
    pub event: String,
    /// As the plug-in would in its trace.
    pub metric: String,
}

pub fn sensor_events() -> Vec<SensorEvent> {
    let mut events = Vec::<SensorEvent>::new();
    for plugin in plugins()
        .iter()
        .filter(|it| SERVED_PLUGINS.contains(&it.as_str()))
    {
        for event in list(
            &format!("METRIC_{}", plugin.to_uppercase()),
            "METRIC_PLUGINS_SEP",
        ) {
            if events.iter().all(|it| it.event != event) {
                let metric = format!("A2{event}");
                events.push(SensorEvent { event, metric });
            }
        }
    }
    events
}

/// Every sensor is read whatever is named, or the joules would be incomplete.
pub fn plan(settings: &mut Settings, unsupported: &mut Unsupported) {
    let mut periods_us = Vec::new();
    for plugin in SERVED_PLUGINS {
        let stem = plugin.trim_end_matches("_plugin").to_uppercase();
        let (events, interval) = (
            format!("METRIC_{stem}_PLUGIN"),
            format!("METRIC_{stem}_INTERVAL_US"),
        );
        if !plugins().iter().any(|it| it == plugin) {
            if !text(&events).is_empty() {
                let why = format!("{PREFIX}METRIC_PLUGINS lacks {plugin}");
                unsupported.add(format!("{PREFIX}{events}"), why);
            }
        } else if let Some(value) = given(&interval).filter(|it| !it.is_empty()) {
            match value.parse::<u32>() {
                Ok(period_us @ 1..) => periods_us.push(period_us),
                _ => unsupported.add(setting(&interval), "give whole microseconds"),
            }
        }
    }
    let events = sensor_events();
    if let Some(&period_us) = periods_us.iter().min() {
        settings.sensor_period = Duration::from_micros(period_us.into());
        settings.hastened = events.iter().map(|it| it.event.clone()).collect();
    }
    // Only the first rank's warning is printed.
    let placement = Placement::find(|name| std::env::var(name.to_str().ok()?).ok());
    if events.is_empty() || placement.is_some_and(|it| it.rank > 0) {
        return;
    }
    let polled = ergscope_sensors::survey(&settings.sysfs).papi_names();
    let polled = polled.concat();
    for SensorEvent { event, .. } in events {
        if !polled.iter().any(|it| it.eq_ignore_ascii_case(&event)) {
            unsupported.add(&event, why_not_polled(&event, &polled, &settings.sysfs));
        }
    }
}

fn why_not_polled(event: &str, polled: &[String], sysfs: &Path) -> String {
    let component = event.split(":::").next().unwrap_or_default();
    let meters = ergscope_sensors::direct::meters(component, sysfs).unwrap_or_default();
    if meters.iter().any(|it| it.event.eq_ignore_ascii_case(event)) {
        return format!("it is not polled; {PREFIX}METRIC_PAPI reads it at each enter and exit");
    }
    // Another number is another device, and no misspelling.
    let letters = |name: &str| name.replace(|it: char| it.is_ascii_digit(), "");
    match nearest(event, polled).filter(|it| letters(it) != letters(event)) {
        Some(meant) => format!("no such sensor here; did you mean {meant}?"),
        None => "no such sensor here".into(),
    }
}
