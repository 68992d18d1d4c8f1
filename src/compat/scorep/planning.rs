//! From Score-P's variables to the settings of a run.

use std::time::Duration;

use anyhow::Result;
use ergscope_unsupported::{Unsupported, nearest};
use ergscope_wire::launcher::Placement;
use ergscope_wire::scorep::SERVED_PLUGINS;

use super::variables::{self, PREFIX, Use, VARIABLES, boolean, features, given, is_on, list, text};
use crate::compat::Plan;
use crate::settings::{Clock, Mode, Settings};

/// Starts the warning about settings, which is printed before the program begins.
pub const SOURCE: &str = "Score-P";

/// Sampling goes by CPU time, so a period in cycles is taken at this clock.
const CYCLES_PER_S: f64 = 2.5e9;

/// The starts of names that the wrappers read, or that sites' modules set.
const OF_OTHERS: [&str; 12] = [
    "WRAPPER", "ROOT", "DIR", "HOME", "BASE", "PREFIX", "PATH", "BIN", "INC", "LIB", "DOC",
    "VERSION",
];

const SWITCHES: [&str; 5] = [
    "ENABLE_PROFILING",
    "ENABLE_TRACING",
    "ENABLE_UNWINDING",
    "OVERWRITE_EXPERIMENT_DIRECTORY",
    "VERBOSE",
];

const GPU_FEATURES: &str = "default api runtime driver kernel kernel_callsite malloc memcpy sync user gpumemusage flushatexit";
const MISSING_GPU_FEATURES: &str =
    "kernel_serial kernel_counter idle pure_idle references dontflushatexit";

pub fn plan(_: &[u8], plan: &mut Plan) -> Result<()> {
    plan.unsupported = Unsupported::new(SOURCE);
    let (settings, unsupported) = (&mut plan.settings, &mut plan.unsupported);
    check_names(unsupported);
    check_values(unsupported);
    plan.measures = is_on("ENABLE_PROFILING") || is_on("ENABLE_TRACING");
    if !plan.measures {
        return Ok(());
    }
    if is_on("ENABLE_TRACING") && settings.mode == Mode::Profile {
        settings.mode = Mode::Trace;
    }
    settings.filter = variables::path("FILTERING_FILE").or(settings.filter.take());
    if let "clock_gettime" | "gettimeofday" = &*text("TIMER").to_ascii_lowercase() {
        settings.clock = Clock::Boot;
    }
    if is_on("ENABLE_UNWINDING") {
        (settings.call_stacks, settings.sample_hz) = (true, sample_hz(unsupported));
    }
    plan_gpus(settings, unsupported);
    plan_sensors(settings, unsupported);
    settings.kokkos &= !is_off(&features("KOKKOS_ENABLE"));
    let groups = features("MPI_ENABLE_GROUPS");
    settings.mpi &= !is_off(&groups);
    let is_whole = groups.iter().any(|it| it == "all" || it == "default");
    if settings.mpi && (!is_whole || groups.iter().any(|it| it.starts_with('~'))) {
        unsupported.add(setting("MPI_ENABLE_GROUPS"), "every MPI call is recorded");
    }
    Ok(())
}

fn setting(name: &str) -> String {
    format!("{PREFIX}{name}={:.80}", text(name))
}

fn is_off(features: &[String]) -> bool {
    features.iter().all(|it| boolean(it) == Some(false))
}

fn plugins() -> Vec<String> {
    list("METRIC_PLUGINS", "METRIC_PLUGINS_SEP")
}

fn check_names(unsupported: &mut Unsupported) {
    let known = || VARIABLES.iter().map(|it| it.0);
    let has_foreign_plugin = plugins().iter().any(|it| !SERVED_PLUGINS.contains(&&**it));
    let names = std::env::vars_os().map(|it| it.0.to_string_lossy().into_owned());
    for whole in std::collections::BTreeSet::from_iter(names) {
        let upper = whole.to_ascii_uppercase();
        let Some(name) = upper.strip_prefix(PREFIX) else {
            continue;
        };
        let is_known = upper == whole && known().any(|it| it == name);
        let first_word = name.split('_').next().unwrap_or_default();
        // A plug-in reads what it likes.
        let is_of_plugin = has_foreign_plugin
            && first_word == "METRIC"
            && known().all(|it| strsim::osa_distance(it, name) > 1);
        if is_known || is_of_plugin || OF_OTHERS.contains(&first_word) {
            continue;
        }
        match nearest(name, known()) {
            Some(meant) => unsupported.unknown(&whole, [format!("{PREFIX}{meant}")]),
            None if first_word == "METRIC" => {
                unsupported.add(&whole, "no plug-in of that name is listed")
            }
            None => unsupported.add(&whole, "unknown"),
        }
    }
}

fn check_values(unsupported: &mut Unsupported) {
    for &(name, default, purpose) in VARIABLES {
        let Some(value) = given(name) else { continue };
        let is_idle = boolean(&value).is_some_and(|on| !on || boolean(default) == Some(true));
        if matches!(purpose, Use::Missing) && !is_idle {
            unsupported.add(setting(name), "");
        } else if SWITCHES.contains(&name) && boolean(&value).is_none() {
            unsupported.add(setting(name), "taken as false; give true or false");
        }
    }
    for (name, choices, why) in [
        (
            "TIMER",
            &["tsc", "clock_gettime", "gettimeofday"][..],
            "give tsc or clock_gettime",
        ),
        (
            "PROFILING_FORMAT",
            &["cube4", "default"],
            "the profile is in cube4",
        ),
    ] {
        if !choices.contains(&&*text(name).to_ascii_lowercase()) && !text(name).is_empty() {
            unsupported.add(setting(name), why);
        }
    }
    if text("PROFILING_BASE_NAME").contains('/') {
        unsupported.add(setting("PROFILING_BASE_NAME"), "a name has no slash");
    }
}

fn sample_hz(unsupported: &mut Unsupported) -> u32 {
    let mut rates = Vec::new();
    for word in list("SAMPLING_EVENTS", "SAMPLING_SEP") {
        let (event, period) = word.split_once('@').unzip();
        let rate = match event.unwrap_or(&word) {
            "timer" => Some((1e6, 1e4)),
            "perf_cycles" | "perf_cpu-cycles" | "PAPI_TOT_CYC" => Some((CYCLES_PER_S, 1e7)),
            "perf_cpu-clock" | "perf_task-clock" => Some((1e9, 1e7)),
            _ => None,
        };
        let hertz = rate.and_then(|(per_s, default)| {
            let period = period.map_or(Some(default), |it| Some(it.parse::<u64>().ok()? as f64));
            Some(per_s / period.filter(|&it| it > 0.0)?)
        });
        let (name, most) = (
            format!("{PREFIX}SAMPLING_EVENTS={word:.80}"),
            ergscope_sampler::Plan::MAX_HZ,
        );
        match hertz {
            _ if !rates.is_empty() => unsupported.add(name, "only the first event counts"),
            None => unsupported.add(name, "sampled as by timer@10000"),
            Some(hertz) if hertz > most.into() => {
                unsupported.add(name, format!("sampled at {most} Hz"))
            }
            Some(_) => {}
        }
        rates.push(hertz.map_or(100, |it| (it.round() as u32).clamp(1, most)));
    }
    rates.first().copied().unwrap_or(0)
}

fn plan_gpus(settings: &mut Settings, unsupported: &mut Unsupported) {
    let set = ["HIP_ENABLE", "CUDA_ENABLE"].into_iter();
    let set = Vec::from_iter(
        set.filter(|it| given(it).is_some())
            .map(|it| (it, features(it))),
    );
    settings.gpu &= set.is_empty() || set.iter().any(|it| !is_off(&it.1));
    for (name, features) in set.iter().filter(|it| !is_off(&it.1)) {
        let has = |any: &[&str]| features.iter().any(|it| any.contains(&&**it));
        settings.call_stacks |= has(&["kernel_callsite"]);
        let is_among = |list: &str, word: &str| list.split(' ').any(|it| it == word);
        for word in features.iter().filter(|it| boolean(it).is_none()) {
            let spelt = format!("{word:.80} in {PREFIX}{name}");
            if is_among(MISSING_GPU_FEATURES, word) || word.starts_with('~') {
                unsupported.add(spelt, "");
            } else if !is_among(GPU_FEATURES, word) {
                let meant = nearest(word, GPU_FEATURES.split(' '));
                let hint = meant.map(|it| format!("; did you mean {it}?"));
                unsupported.add(spelt, format!("unknown{}", hint.unwrap_or_default()));
            }
        }
        let is_whole = has(&["default"])
            || features.iter().any(|it| boolean(it) == Some(true))
            || has(&["api", "runtime", "driver"])
                && has(&["kernel", "kernel_callsite"])
                && has(&["memcpy"]);
        if !is_whole {
            unsupported.add(setting(name), "calls, kernels and copies are all recorded");
        }
    }
}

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
fn plan_sensors(settings: &mut Settings, unsupported: &mut Unsupported) {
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
    if let Some(&period_us) = periods_us.iter().min() {
        settings.sensor_period = Duration::from_micros(period_us.into());
    }
    let events = sensor_events();
    // Only the first rank's warning is printed.
    let placement = Placement::find(|name| std::env::var(name.to_str().ok()?).ok());
    if events.is_empty() || placement.is_some_and(|it| it.rank > 0) {
        return;
    }
    let here = ergscope_sensors::survey(&settings.sysfs)
        .papi_names()
        .concat();
    for SensorEvent { event, .. } in events {
        if !here.iter().any(|it| it.eq_ignore_ascii_case(&event)) {
            // Another number is another device, and no misspelling.
            let letters = |name: &str| name.replace(|it: char| it.is_ascii_digit(), "");
            let meant = nearest(&event, &here).filter(|it| letters(it) != letters(&event));
            let hint = meant.map(|it| format!("; did you mean {it}?"));
            unsupported.add(
                event,
                format!("no such sensor here{}", hint.unwrap_or_default()),
            );
        }
    }
}
