//! What the settings ask of the recorder beyond timing: the filter, throttling and CPU counters.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use ergscope_collector::control::Job;
use ergscope_collector::filter::Filter;
use ergscope_model::{CpuCounter, Warning, code};
use ergscope_wire::cpu::{MAX_COUNTERS, Orders};

use crate::settings::Settings;
use crate::{cpu_counters, filter_file};

/// Those settings, checked against this machine.
pub struct Plan {
    filter: Filter,
    /// Those that cannot be opened come last.
    counters: Vec<CpuCounter>,
    warnings: Vec<Warning>,
    orders: Orders,
}

impl Plan {
    pub fn new(settings: &Settings) -> Result<Self> {
        let filter = settings
            .filter
            .as_deref()
            .map(filter_file::read)
            .transpose()?;
        ensure!(
            settings.counters.len() <= MAX_COUNTERS,
            "--counters takes at most {MAX_COUNTERS} counters; measure the rest in another run"
        );
        let mut found: Vec<(&String, _)> = Vec::new();
        for name in &settings.counters {
            if found.iter().all(|(other, _)| *other != name) {
                found.push((name, cpu_counters::find(name, &settings.sysfs)));
            }
        }
        found.sort_by_key(|(_, event)| event.is_err());
        let counters = found.iter().map(|(name, event)| CpuCounter {
            name: name.to_string(),
            unit: event.as_ref().ok().and_then(|it| it.unit).map(String::from),
            user_only: event
                .as_ref()
                .is_ok_and(|it| it.is_hardware && it.counter.user_only),
        });
        let warnings = found.iter().filter_map(|(name, event)| {
            let why = event.as_ref().err()?;
            let message = format!("{name} was not counted: {}; {}", why.reason, why.cure);
            Some(Warning::new(code::NOT_MEASURED, message))
        });
        let opened = found.iter().flat_map(|(_, event)| event);
        let throttles = settings.throttle.unwrap_or(filter.is_none());
        Ok(Self {
            filter: filter.unwrap_or_default(),
            counters: counters.collect(),
            warnings: warnings.collect(),
            orders: Orders::new(!throttles, opened.map(|event| event.counter)),
        })
    }

    /// Completes `job`, and gives the variable that instructs the recorder if it needs one.
    pub fn apply(mut self, job: &mut Job) -> Option<(&'static str, OsString)> {
        (job.filter, job.cpu_counters) = (self.filter, self.counters);
        job.warnings.append(&mut self.warnings);
        let name = crate::helper::ascii(Orders::VARIABLE);
        // It may have to overrule an outer `ergscope run`.
        let is_needed = self.orders != Orders::default() || std::env::var_os(name).is_some();
        is_needed.then(|| (name, self.orders.to_string().into()))
    }
}
