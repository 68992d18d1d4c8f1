//! Turns the settings into the collector's instructions.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use ergscope_collector::clock;
use ergscope_collector::control::{Company, Job};
use ergscope_model::Warning;
use jiff::Timestamp;

use super::program::Program;
use crate::settings::{Clock, Mode, Settings};

pub fn host() -> String {
    let names = rustix::system::uname();
    names.nodename().to_string_lossy().into_owned()
}

/// Sixteen digits that no other call gives.
fn token() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// Its file is yet to be chosen.
pub fn describe(settings: &Settings, program: &Program, warnings: Vec<Warning>) -> Job {
    let host = host();
    let (mode, trace_limit) = match settings.mode {
        Mode::Auto => ("auto", Some(settings.trace_limit)),
        Mode::Trace => ("trace", None),
        Mode::Profile => ("profile", Some(0)),
    };
    let metadata = [
        ("ergscope.version", env!("CARGO_PKG_VERSION").to_owned()),
        ("ergscope.mode", mode.to_owned()),
        ("ergscope.started", format!("{:.0}", Timestamp::now())),
        ("host", host.clone()),
    ];
    let torch = settings.torch.then(|| ("ergscope.torch", "on".to_owned()));
    let metadata = metadata.into_iter().chain(torch);
    let filter = settings.filter.as_ref();
    let filter = filter.map(|path| ("ergscope.filter", path.display().to_string()));
    Job {
        file: OsString::new(),
        host,
        door: format!("ergscope-{}", token()),
        company: Company::Alone,
        daemon: None,
        late: Duration::ZERO,
        trace_limit,
        warn_at_limit: settings.mode == Mode::Auto,
        sysfs: settings.sysfs.clone().into(),
        sensor_period: settings.sensor_period,
        sensors: settings.sensors.clone(),
        uses_counter: settings.clock == Clock::Auto && clock::choose().counter,
        delay: settings.delay.unwrap_or_default(),
        duration: settings.duration,
        start_paused: settings.start_paused,
        metadata: (metadata.chain(filter))
            .map(|(key, value)| (key.to_owned(), value))
            .collect(),
        sampling: settings.sampling(),
        filter: Default::default(),
        cpu_counters: Vec::new(),
        warnings,
        if_unmeasured: program.if_unmeasured(),
    }
}
