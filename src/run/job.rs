//! Turns the settings into the collector's instructions.

use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader};
use std::time::Duration;

use ergscope_collector::clock;
use ergscope_collector::control::{Company, Job};
use ergscope_model::Warning;
use jiff::Timestamp;

use super::amd;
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

/// The only variables whose values go into a run, each list by precedence.
const RECORDED_VARIABLES: [(&str, &[&str]); 2] = [
    (
        "ergscope.job_id",
        &["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"],
    ),
    ("ergscope.cluster", &["SLURM_CLUSTER_NAME"]),
];

/// The batch job and the machine.
fn surroundings() -> impl Iterator<Item = (&'static str, String)> {
    let variable = |name: &&str| std::env::var(name).ok().filter(|it| !it.is_empty());
    let of_job = RECORDED_VARIABLES.map(|(key, names)| (key, names.iter().find_map(variable)));
    let kernel = rustix::system::uname().release().to_string_lossy().into();
    let all = [("ergscope.kernel", Some(kernel)), ("ergscope.cpu", cpu())];
    (of_job.into_iter().chain(all)).filter_map(|(key, value)| Some((key, value?)))
}

/// The first lines suffice, and the kernel is slow to make the rest.
fn cpu() -> Option<String> {
    let lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines();
    let model = |line: String| {
        let (_, model) = line.strip_prefix("model name")?.split_once(':')?;
        Some(model.trim().to_owned())
    };
    lines.map_while(Result::ok).take(8).find_map(model)
}

/// Those that do nothing without GPU work, which only the whole run's analysis can tell.
fn gpu_options(settings: &Settings) -> Option<String> {
    let all = [
        ("--gpu-arguments", settings.gpu_arguments),
        ("--gpu-counters", !settings.gpu_counters.is_empty()),
        (
            "--hsa-calls",
            settings.hsa_calls && amd::warning(settings).is_none(),
        ),
        ("--pc-sampling", settings.pc_sampling.is_some()),
        ("--separate", settings.separate),
    ];
    let given = Vec::from_iter(all.into_iter().filter_map(|(name, on)| on.then_some(name)));
    (settings.gpu && !given.is_empty()).then(|| given.join(" "))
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
    let metadata = metadata.into_iter().chain(torch).chain(surroundings());
    let metadata = metadata.chain(gpu_options(settings).map(|it| ("ergscope.gpu_options", it)));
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
        hastened: settings.hastened.clone(),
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
