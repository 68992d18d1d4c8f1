//! Score-P's variables: how their values are spelt, and what ergscope does with each.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::settings::{expand_tilde, unwrap_variable};
use Use::{Followed, Missing, Unneeded};

pub const PREFIX: &str = "SCOREP_";

/// What becomes of a variable.
#[derive(Clone, Copy)]
pub enum Use {
    /// With what it does here.
    Followed(&'static str),
    /// It tunes something that ergscope does not have, such as a buffer that can fill.
    Unneeded,
    /// Any value but the default, or one that means "off", asks for what ergscope lacks.
    Missing,
}

/// Each without [`PREFIX`], and with Score-P's default.
#[rustfmt::skip]
pub const VARIABLES: &[(&str, &str, Use)] = &[
    ("ENABLE_PROFILING", "true", Followed("Write profile.cubex")),
    ("ENABLE_TRACING", "false", Followed("Keep every event, and write traces.otf2")),
    ("ENABLE_UNWINDING", "false", Followed("Sample call stacks, and note the callers of GPU launches and MPI calls")),
    ("SAMPLING_EVENTS", "perf_cycles@10000000", Followed("timer@MICROSECONDS or perf_cycles@CYCLES between samples; empty for none")),
    ("SAMPLING_SEP", ",", Followed("Separates those")),
    ("EXPERIMENT_DIRECTORY", "", Followed("Where the outputs go; without it, scorep-DATE_TIME_NUMBER")),
    ("OVERWRITE_EXPERIMENT_DIRECTORY", "true", Followed("Rename an earlier experiment there; if false, the new one takes another name")),
    ("PROFILING_BASE_NAME", "profile", Followed("The profile's name, before .cubex")),
    ("PROFILING_FORMAT", "cube4", Followed("Only cube4")),
    ("MACHINE_NAME", "", Followed("Names the root of the system tree")),
    ("FILTERING_FILE", "", Followed("Leave out the functions and regions that this file excludes")),
    ("TIMER", "tsc", Followed("tsc: the cycle counter where it is safe; any other: CLOCK_BOOTTIME")),
    ("VERBOSE", "false", Followed("Say where the outputs are, and give every warning")),
    ("HIP_ENABLE", "yes", Followed("no turns the tracing of AMD's GPUs off, and kernel_callsite notes the callers of launches")),
    ("CUDA_ENABLE", "yes", Followed("The same for NVIDIA's")),
    ("MPI_ENABLE_GROUPS", "default", Followed("all or default: every MPI call; none: no call")),
    ("KOKKOS_ENABLE", "yes", Followed("no leaves Kokkos's regions out")),
    ("METRIC_PAPI", "", Followed("PAPI's events, read at each enter and exit")),
    ("METRIC_PAPI_PER_PROCESS", "", Followed("The same, on the main thread only")),
    ("METRIC_PAPI_SEP", ",", Followed("Separates those")),
    ("METRIC_PERF", "", Followed("perf's events, read at each enter and exit")),
    ("METRIC_PERF_PER_PROCESS", "", Followed("The same, on the main thread only")),
    ("METRIC_PERF_SEP", ",", Followed("Separates those")),
    ("METRIC_RUSAGE", "", Followed("Fields of getrusage, or all, read at each enter and exit")),
    ("METRIC_RUSAGE_PER_PROCESS", "", Followed("The same for the whole process, on the main thread")),
    ("METRIC_RUSAGE_SEP", ",", Followed("Separates those")),
    ("METRIC_PLUGINS", "", Followed("Plug-ins to load; arocm_smi_plugin and coretemp_plugin are built in")),
    ("METRIC_PLUGINS_SEP", ",", Followed("Separates those, and each one's metrics")),
    ("METRIC_AROCM_SMI_PLUGIN", "", Followed("rocm_smi::: events to put in the trace under their own names")),
    ("METRIC_AROCM_SMI_INTERVAL_US", "1000", Followed("Microseconds between reads of the sensors")),
    ("METRIC_CORETEMP_PLUGIN", "", Followed("coretemp::: events to put in the trace under their own names")),
    ("METRIC_CORETEMP_INTERVAL_US", "1000", Followed("As for the other plug-in; the shorter of the two counts")),

    ("TOTAL_MEMORY", "16000k", Unneeded),
    ("PAGE_SIZE", "8k", Unneeded),
    ("EXECUTABLE", "", Unneeded),
    ("FORCE_CFG_FILES", "true", Unneeded),
    ("PROFILING_TASK_EXCHANGE_NUM", "1K", Unneeded),
    ("PROFILING_MAX_CALLPATH_DEPTH", "100", Unneeded),
    ("PROFILING_MAX_CALLPATH_NUM", "1000000000", Unneeded),
    ("PROFILING_ENABLE_CLUSTERING", "true", Unneeded),
    ("PROFILING_CLUSTER_COUNT", "64", Unneeded),
    ("PROFILING_CLUSTERING_MODE", "subtree", Unneeded),
    ("PROFILING_ENABLE_CORE_FILES", "false", Unneeded),
    ("TRACING_MAX_PROCS_PER_SION_FILE", "1K", Unneeded),
    ("TRACING_CONVERT_CALLING_CONTEXT_EVENTS", "false", Unneeded),
    ("METRIC_AROCM_SMI_BUF_SIZE", "4M", Unneeded),
    ("METRIC_CORETEMP_BUF_SIZE", "4M", Unneeded),
    ("HIP_ACTIVITY_BUFFER_SIZE", "1M", Unneeded),
    ("CUDA_BUFFER", "1M", Unneeded),
    ("CUDA_BUFFER_CHUNK", "8k", Unneeded),
    ("MPI_MAX_COMMUNICATORS", "50", Unneeded),
    ("MPI_MAX_WINDOWS", "50", Unneeded),
    ("MPI_MAX_EPOCHS", "50", Unneeded),
    ("MPI_MAX_GROUPS", "50", Unneeded),
    ("OPENCL_BUFFER_QUEUE", "8k", Unneeded),
    ("OPENMP_TARGET_BUFFER_CHUNK_SIZE", "8k", Unneeded),
    ("SUBSTRATE_PLUGINS_SEP", ",", Unneeded),
    ("LIBWRAP_PATH", "", Unneeded),
    ("LIBWRAP_ENABLE_SEP", ",", Unneeded),

    ("PROFILING_CLUSTERED_REGION", "", Missing),
    ("TRACING_USE_SION", "false", Missing),
    ("SELECTIVE_CONFIG_FILE", "", Missing),
    ("SUBSTRATE_PLUGINS", "", Missing),
    ("LIBWRAP_ENABLE", "", Missing),
    ("MEMORY_RECORDING", "false", Missing),
    ("MPI_MEMORY_RECORDING", "false", Missing),
    ("SHMEM_MEMORY_RECORDING", "false", Missing),
    ("IO_POSIX", "false", Missing),
    ("OPENCL_ENABLE", "no", Missing),
    ("OPENACC_ENABLE", "no", Missing),
    ("OPENMP_TARGET_ENABLE", "yes", Missing),
    ("OPENMP_TARGET_DEVICE_TRACING_ENABLE", "yes", Missing),
    ("TOPOLOGY_PLATFORM", "true", Missing),
    ("TOPOLOGY_PROCESS", "true", Missing),
    ("TOPOLOGY_USER", "true", Missing),
    ("TOPOLOGY_MPI", "true", Missing),
];

/// As it is set. Quotes and blanks that a job script left around it are dropped.
pub fn given(name: &str) -> Option<String> {
    let value = std::env::var_os(format!("{PREFIX}{name}"))?;
    let value = value.to_string_lossy();
    // A blank may be the separator.
    let is_separator = name.ends_with("_SEP");
    Some(
        if is_separator {
            &value
        } else {
            unwrap_variable(&value)
        }
        .to_owned(),
    )
}

/// As it is set, or else its default.
pub fn text(name: &str) -> String {
    let default = || Some(VARIABLES.iter().find(|it| it.0 == name)?.1.to_owned());
    given(name).or_else(default).unwrap_or_default()
}

/// `None` if it is empty.
pub fn path(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(format!("{PREFIX}{name}"))?;
    let value = value
        .to_str()
        .map(|it| OsString::from(unwrap_variable(it)))
        .unwrap_or(value);
    (!value.is_empty()).then(|| expand_tilde(&value))
}

/// `None` for text that is neither on nor off, which Score-P takes as off.
pub fn boolean(text: &str) -> Option<bool> {
    match &*text.to_ascii_lowercase() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" | "none" | "" => Some(false),
        number => number.parse::<i64>().ok().map(|it| it != 0),
    }
}

pub fn is_on(name: &str) -> bool {
    boolean(&text(name)) == Some(true)
}

/// Its words, between any of the characters of the variable `separators`.
pub fn list(name: &str, separators: &str) -> Vec<String> {
    let separators = Some(text(separators)).filter(|it| !it.is_empty());
    split(&text(name), separators.as_deref().unwrap_or(","))
}

pub fn plugins() -> Vec<String> {
    list("METRIC_PLUGINS", "METRIC_PLUGINS_SEP")
}

/// `NAME=VALUE` for a warning.
pub fn setting(name: &str) -> String {
    format!("{PREFIX}{name}={:.80}", text(name))
}

/// The words of a set of features, in lower case.
pub fn features(name: &str) -> Vec<String> {
    split(
        &text(name).to_ascii_lowercase().replace(['\'', '"'], ""),
        " ,:;",
    )
}

fn split(text: &str, separators: &str) -> Vec<String> {
    let words = text.split(|it| separators.contains(it)).map(str::trim);
    words
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect()
}

/// `NAME=VALUE` as a shell would read it.
pub fn assignment(name: &str, value: &str) -> String {
    format!("{PREFIX}{name}={}", crate::terminal::quoted(value))
}
