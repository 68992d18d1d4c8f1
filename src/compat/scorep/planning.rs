//! From Score-P's variables to the settings of a run.

use anyhow::Result;
use ergscope_unsupported::Unsupported;

use super::checks::{check, check_words};
use super::sensors;
use super::variables::{self, PREFIX, boolean, features, given, is_on, list, setting, text};
use crate::compat::Plan;
use crate::settings::{Clock, Mode, Settings};

/// Starts the warning about settings, which is printed before the program begins.
pub const SOURCE: &str = "Score-P";

/// Sampling goes by CPU time, so a period in cycles is taken at this clock.
const CYCLES_PER_S: f64 = 2.5e9;

/// Each vendor's variable, and what its driver has in sysfs.
const VENDORS: [(&str, &str); 2] = [
    ("HIP_ENABLE", "class/kfd"),
    ("CUDA_ENABLE", "module/nvidia"),
];

const GPU_FEATURES: &str = "default api runtime driver kernel kernel_callsite malloc memcpy sync user gpumemusage flushatexit";
const MISSING_GPU_FEATURES: &str =
    "kernel_serial kernel_counter idle pure_idle references dontflushatexit";

pub fn plan(_: &[u8], plan: &mut Plan) -> Result<()> {
    plan.unsupported = Unsupported::new(SOURCE);
    let (settings, unsupported) = (&mut plan.settings, &mut plan.unsupported);
    check(unsupported);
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
    sensors::plan(settings, unsupported);
    let kokkos = features("KOKKOS_ENABLE");
    settings.kokkos &= !is_off(&kokkos);
    let (followed, missing) = ("default regions user", "malloc memcpy");
    check_words("KOKKOS_ENABLE", &kokkos, followed, missing, unsupported);
    let groups = features("MPI_ENABLE_GROUPS");
    settings.mpi &= !is_off(&groups);
    let is_whole = groups.iter().any(|it| it == "all" || it == "default");
    if settings.mpi && (!is_whole || groups.iter().any(|it| it.starts_with('~'))) {
        unsupported.add(setting("MPI_ENABLE_GROUPS"), "every MPI call is recorded");
    }
    Ok(())
}

fn is_off(features: &[String]) -> bool {
    features.iter().all(|it| boolean(it) == Some(false))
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
    // A script for several machines may turn off the GPUs of a vendor that this one lacks.
    let here = VENDORS
        .iter()
        .filter(|it| settings.sysfs.join(it.1).exists());
    let mut deciding = Vec::from_iter(here.map(|it| it.0));
    if deciding.is_empty() {
        deciding.extend(
            VENDORS
                .iter()
                .map(|it| it.0)
                .filter(|it| given(it).is_some()),
        );
    }
    settings.gpu &= deciding.is_empty() || deciding.iter().any(|it| !is_off(&features(it)));
    for (name, _) in VENDORS {
        let features = features(name);
        if is_off(&features) {
            if settings.gpu && deciding.contains(&name) {
                unsupported.add(setting(name), "both vendors' GPUs are traced, or neither's");
            }
            continue;
        }
        let has = |any: &[&str]| features.iter().any(|it| any.contains(&&**it));
        settings.call_stacks |= has(&["kernel_callsite"]);
        check_words(
            name,
            &features,
            GPU_FEATURES,
            MISSING_GPU_FEATURES,
            unsupported,
        );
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
