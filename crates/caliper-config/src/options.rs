//! The built-in configs, the options that each takes, and those that ergscope honours.

use crate::boolean;

/// Options that several configs take, by the category that Caliper's specs call them.
pub const CATEGORIES: &[(&str, &str)] = &[
    ("output", "output"),
    (
        "event",
        "level include_regions exclude_regions include_branches",
    ),
    (
        "region",
        "profile.mpi profile.cuda profile.hip profile.kokkos mpi.include mpi.exclude \
         main_thread_only",
    ),
    (
        "metric",
        "region.count region.stats loop.stats async_events node.order local_query cross_query \
         mpi.message.size mpi.message.count comm.stats io.bytes io.bytes.read io.bytes.written \
         io.read.bandwidth io.write.bandwidth mem.highwatermark mem.pages mem.bandwidth \
         mem.read.bandwidth mem.write.bandwidth alloc.stats cuda.gputime rocm.gputime \
         rocm.alloc.stats rocm.activity.stats openmp.times openmp.efficiency openmp.threads \
         umpire.totals umpire.allocators umpire.filter topdown.toplevel topdown.all \
         papi.topdown.toplevel papi.topdown.all perf.topdown.toplevel perf.topdown.all",
    ),
    (
        "treeformatter",
        "max_column_width print.metadata order_as_visited",
    ),
    ("sampling", "source.function source.module source.location"),
    ("adiak", "adiak.import_categories"),
];

const SUPPORTED: &str = "output outdir output.append output.format use.mpi \
    aggregate_across_ranks calc.inclusive time.exclusive time.inclusive time.variance \
    order_by_time order_as_visited node.order region.count region.stats loop.stats \
    print.metadata max_column_width local_query cross_query level include_regions \
    exclude_regions include_branches profile.mpi profile.hip profile.cuda profile.kokkos \
    trace.mpi trace.cuda trace.openmp trace.kokkos mpi.include mpi.exclude cuda.gputime \
    rocm.gputime cuda.activities rocm.activities show_kernels sample.frequency callpath \
    source.function source.module summary timeseries timeseries.maxrows \
    timeseries.iteration_interval timeseries.time_interval timeseries.target_loops \
    iteration_interval time_interval target_loops";

const TEXTS: &str = "output outdir output.format level include_regions exclude_regions \
    include_branches mpi.include mpi.exclude local_query cross_query umpire.filter \
    papi.counters rocm.counters target_loops timeseries.target_loops \
    timeseries.metrics";

const COUNTS: &str = "max_column_width iteration_interval timeseries.maxrows \
    timeseries.iteration_interval";

const SECONDS: &str = "time_interval timeseries.time_interval";

const FORMATS: &str = "cali hatchet json json-split";

/// A config that Caliper comes with.
pub struct BuiltIn {
    /// Its name, then its aliases.
    pub names: &'static str,
    /// `None` if ergscope does not support it.
    pub description: Option<&'static str>,
    pub categories: &'static str,
    pub own_options: &'static str,
}

pub const BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        names: "runtime-report",
        description: Some("Prints the tree of regions with their time and energy"),
        categories: "output event metric region treeformatter",
        own_options: "aggregate_across_ranks calc.inclusive time.exclusive order_by_time \
                      output.append",
    },
    BuiltIn {
        names: "runtime-profile hatchet-region-profile",
        description: Some("Writes the regions' totals for Hatchet"),
        categories: "output event metric region adiak",
        own_options: "output.format use.mpi time.inclusive",
    },
    BuiltIn {
        names: "spot",
        description: Some("Writes the regions' totals over all ranks for Spot and Thicket"),
        categories: "output event metric region adiak",
        own_options: "outdir time.exclusive time.variance timeseries timeseries.maxrows \
                      timeseries.iteration_interval timeseries.time_interval \
                      timeseries.target_loops timeseries.metrics",
    },
    BuiltIn {
        names: "event-trace",
        description: Some("Writes every begin and end to a .cali file"),
        categories: "output event",
        own_options: "outdir trace.mpi trace.cuda trace.io trace.openmp trace.kokkos \
                      cuda.activities rocm.activities rocm.counters papi.counters sampling \
                      sample.frequency time.inclusive umpire.allocators perf.topdown.toplevel \
                      perf.topdown.all",
    },
    BuiltIn {
        names: "mpi-report",
        description: Some("Prints the calls and time of each MPI function"),
        categories: "output event",
        own_options: "",
    },
    BuiltIn {
        names: "sample-report",
        description: Some("Prints the sampled functions of each region"),
        categories: "output sampling region treeformatter",
        own_options: "sample.frequency callpath aggregate_across_ranks output.append",
    },
    BuiltIn {
        names: "sample-profile hatchet-sample-profile",
        description: Some("Writes the sampled functions for Hatchet"),
        categories: "output sampling adiak",
        own_options: "sample.frequency callpath output.format use.mpi",
    },
    BuiltIn {
        names: "loop-report",
        description: Some("Prints each loop's iterations, in all and over time"),
        categories: "output metric",
        own_options: "summary timeseries iteration_interval time_interval timeseries.maxrows \
                      target_loops",
    },
    BuiltIn {
        names: "cuda-activity-report",
        description: Some("Prints the regions' time on the host and on NVIDIA GPUs"),
        categories: "output event region treeformatter",
        own_options: "show_kernels aggregate_across_ranks output.append cuda.memcpy",
    },
    BuiltIn {
        names: "rocm-activity-report",
        description: Some("Prints the regions' time on the host and on AMD GPUs"),
        categories: "output event region treeformatter",
        own_options: "show_kernels aggregate_across_ranks output.append",
    },
    BuiltIn {
        names: "cuda-activity-profile",
        description: Some("Writes the regions' time on the host and on NVIDIA GPUs"),
        categories: "output event metric region adiak",
        own_options: "output.format use.mpi cuda.memcpy",
    },
    BuiltIn {
        names: "rocm-activity-profile",
        description: Some("Writes the regions' time on the host and on AMD GPUs"),
        categories: "output event metric region adiak",
        own_options: "output.format use.mpi memcpy",
    },
    BuiltIn {
        names: "openmp-report",
        description: None,
        categories: "output event metric region",
        own_options: "aggregate_across_ranks show_threads show_thread_type show_regions",
    },
    BuiltIn {
        names: "nvtx nvprof",
        description: None,
        categories: "",
        own_options: "",
    },
    BuiltIn {
        names: "roctx",
        description: None,
        categories: "",
        own_options: "",
    },
];

/// Whether `word` is one of the blank-separated `words`.
pub fn has(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word) && !word.is_empty()
}

pub fn is_supported(config: &str, option: &str) -> bool {
    let is_metric = || (CATEGORIES.iter()).any(|it| it.0 == "metric" && has(it.1, option));
    has(SUPPORTED, option) && !(config == "loop-report" && is_metric())
}

/// Every built-in option, some more than once.
pub fn all<'a>() -> impl Iterator<Item = &'a str> {
    let shared = CATEGORIES.iter().map(|category| category.1);
    let own = BUILT_IN.iter().map(|config| config.own_options);
    shared.chain(own).flat_map(str::split_ascii_whitespace)
}

/// Checks a built-in option's value, and says whether it asks for anything.
pub fn is_enabled(option: &str, value: &str) -> Result<bool, String> {
    let enabled = match option {
        "output.format" => has(FORMATS, value).then_some(true),
        // Outputs hold all of Adiak's values, which is also what 1 stands for.
        "adiak.import_categories" => Some(!matches!(value, "1" | "all")),
        "sample.frequency" => is_frequency(value).then_some(true),
        _ if has(TEXTS, option) => Some(true),
        _ if has(COUNTS, option) => value.parse::<u32>().ok().map(|_| true),
        _ if has(SECONDS, option) => is_decimal(value).then_some(true),
        _ => boolean(value),
    };
    enabled.ok_or_else(|| invalid(option, value))
}

pub fn invalid(option: &str, value: &str) -> String {
    format!("Invalid value \"{value}\" for {option}")
}

pub fn is_frequency(text: &str) -> bool {
    text.parse::<u32>().is_ok_and(|hertz| hertz > 0)
}

fn is_decimal(text: &str) -> bool {
    text.parse::<f64>().is_ok_and(|number| number >= 0.0)
}
