//! `CALI_SERVICES_ENABLE` and its companions.

use crate::options::{has, is_frequency};
use crate::{Channel, Values, boolean, with_hint};

/// The variable that lists a channel's services.
pub const SERVICES: &str = "CALI_SERVICES_ENABLE";

pub const WRITERS: &str = "recorder report mpireport";

const SUPPORTED: &str = "event aggregate trace timer timestamp recorder report mpireport mpi \
    sampler symbollookup callpath pthread loop_monitor cupti cuptitrace roctracer rocprofiler \
    ompt adiak_import mpiflush";

const UNSUPPORTED: &str = "adiak_export alloc allocstats async_event cpuinfo craypat debug env io \
    kokkoslookup kokkostime ldms libpfm loop_statistics memstat mpit nvprof nvtx papi pcp \
    pcp.memory perf_topdown region_monitor roctx statistics sysalloc tau textlog timeseries \
    umpire validator variorum vtune";

/// Those that a channel's writer reads.
const VARIABLES: &str = "CALI_SERVICES_ENABLE CALI_RECORDER_FILENAME CALI_RECORDER_DIRECTORY \
    CALI_REPORT_FILENAME CALI_REPORT_CONFIG CALI_REPORT_APPEND CALI_MPIREPORT_FILENAME \
    CALI_MPIREPORT_CONFIG CALI_MPIREPORT_LOCAL_CONFIG CALI_MPIREPORT_APPEND CALI_MPI_WHITELIST \
    CALI_MPI_BLACKLIST CALI_EVENT_INCLUDE_REGIONS CALI_EVENT_EXCLUDE_REGIONS \
    CALI_EVENT_INCLUDE_BRANCHES CALI_EVENT_REGION_LEVEL CALI_TIMER_INCLUSIVE_DURATION \
    CALI_LOOP_MONITOR_ITERATION_INTERVAL CALI_LOOP_MONITOR_TIME_INTERVAL \
    CALI_LOOP_MONITOR_TARGET_LOOPS CALI_SAMPLER_FREQUENCY CALI_CHANNEL_FLUSH_ON_EXIT \
    CALI_MPIREPORT_WRITE_ON_FINALIZE";

/// Those that the library reads, or that only tune how Caliper itself records.
const OTHER_VARIABLES: &str = "CALI_CONFIG CALI_CONFIG_FILE CALI_CONFIG_PROFILE CALI_LOG_LOGFILE \
    CALI_LOG_VERBOSITY CALI_CHANNEL_CONFIG_CHECK CALI_USE_OMPT CALI_TIMER_SNAPSHOT_DURATION \
    CALI_EVENT_ENABLE_SNAPSHOT_INFO CALI_TRACE_BUFFER_SIZE CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE";

const SWITCHES: &str = "CALI_REPORT_APPEND CALI_MPIREPORT_APPEND CALI_TIMER_INCLUSIVE_DURATION \
    CALI_CHANNEL_FLUSH_ON_EXIT CALI_CHANNEL_CONFIG_CHECK CALI_MPIREPORT_WRITE_ON_FINALIZE";

/// Each stage of a channel that writes something, with the services that can be it.
const STAGES: [(&str, &str); 3] = [
    ("trigger", "event sampler loop_monitor"),
    ("buffer", "aggregate trace"),
    ("writer", WRITERS),
];

/// The built-in options that a user's own config can take, with the variables that they set.
const OPTIONS: &[(&str, &str)] = &[
    (
        "output",
        "CALI_RECORDER_FILENAME CALI_REPORT_FILENAME CALI_MPIREPORT_FILENAME",
    ),
    ("level", "CALI_EVENT_REGION_LEVEL"),
    ("include_regions", "CALI_EVENT_INCLUDE_REGIONS"),
    ("exclude_regions", "CALI_EVENT_EXCLUDE_REGIONS"),
    ("include_branches", "CALI_EVENT_INCLUDE_BRANCHES"),
    ("mpi.include", "CALI_MPI_WHITELIST"),
    ("mpi.exclude", "CALI_MPI_BLACKLIST"),
];

/// The words of a list, which commas or colons separate.
pub fn list(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split([',', ':']).map(str::trim);
    words.filter(|word| !word.is_empty())
}

fn known_variables<'a>() -> impl Iterator<Item = &'a str> {
    VARIABLES.split(' ').chain(OTHER_VARIABLES.split(' '))
}

/// False if variables cannot express the option.
pub fn apply_option(option: &str, value: &str, variables: &mut Values) -> bool {
    let names = OPTIONS.iter().filter(|it| it.0 == option);
    variables.extend((names.flat_map(|it| it.1.split(' '))).map(|it| (it.into(), value.into())));
    OPTIONS.iter().any(|it| it.0 == option)
}

/// Those that are near a known one, each with that one.
pub fn misspelt_variables(variables: &Values) -> impl Iterator<Item = String> {
    let hinted = |name: &String| Some(with_hint(name, known_variables())).filter(|it| it != name);
    variables.keys().filter_map(hinted)
}

/// What the variable takes, unless `value` is that. The writers check the others' values.
fn expectation(name: &str, value: &str) -> Option<&'static str> {
    match name {
        _ if value.is_empty() => None,
        "CALI_SAMPLER_FREQUENCY" if !is_frequency(value) => Some("a whole number from 1 up"),
        _ if has(SWITCHES, name) && boolean(value).is_none() => Some("true or false"),
        _ => None,
    }
}

/// The channel that the variables ask for, if it records anything.
pub fn service_channel(mut variables: Values, unsupported: &mut Vec<String>) -> Option<Channel> {
    let check = variables.get("CALI_CHANNEL_CONFIG_CHECK");
    let is_checked = check.and_then(|it| boolean(it)) != Some(false);
    let unknown = variables
        .keys()
        .filter(|&name| !known_variables().any(|it| it == name));
    unsupported.extend(unknown.map(|name| with_hint(name, known_variables())));
    variables.retain(|name, value| {
        let expected = expectation(name, value);
        unsupported.extend(expected.map(|it| format!("{name}={value} (give {it})")));
        has(VARIABLES, name) && expected.is_none()
    });

    let asked = variables.remove(SERVICES).unwrap_or_default();
    let (services, others): (Vec<_>, Vec<_>) = list(&asked).partition(|it| has(SUPPORTED, it));
    let known = || SUPPORTED.split(' ').chain(UNSUPPORTED.split(' '));
    let named = |service: &&str| format!("the service {}", with_hint(service, known()));
    unsupported.extend(others.iter().map(named));
    if services.is_empty() {
        return None;
    }
    let is_missing = |stage: &&(&str, &str)| !services.iter().any(|it| has(stage.1, it));
    if let Some((stage, choices)) = STAGES.iter().find(is_missing) {
        let choices = choices.replace(' ', " or ");
        let complaint = format!("services without a {stage} (add {choices})");
        unsupported.extend(is_checked.then_some(complaint));
        // A program can supply the writer, by asking for a report.
        (*stage == "writer").then_some(())?;
    }
    variables.insert(SERVICES.into(), services.join(","));
    Some(Channel {
        config: "services".into(),
        options: variables,
        globals: Vec::new(),
    })
}
