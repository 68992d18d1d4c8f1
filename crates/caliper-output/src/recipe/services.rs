//! The channel that `CALI_SERVICES_ENABLE` and its companions describe.

use anyhow::Result;
use ergscope_calql::Layout;

use super::{Options, Recipe, Source, Vendor};
use crate::destination::Destination;
use crate::filter::{MpiCalls, words};

const WRITERS: [&str; 3] = ["recorder", "report", "mpireport"];

pub fn recipes(options: Options<'_>) -> Result<Vec<Recipe>> {
    let services = Vec::from_iter(words(
        options.get("CALI_SERVICES_ENABLE").unwrap_or_default(),
    ));
    let writers = WRITERS.into_iter().filter(|it| services.contains(it));
    writers
        .map(|writer| recipe(options, &services, writer))
        .collect()
}

fn recipe(options: Options<'_>, services: &[&str], writer: &str) -> Result<Recipe> {
    let has = |service| services.contains(&service);
    let mut filter = options.filter([
        "CALI_EVENT_INCLUDE_REGIONS",
        "CALI_EVENT_EXCLUDE_REGIONS",
        "CALI_EVENT_INCLUDE_BRANCHES",
        "CALI_EVENT_REGION_LEVEL",
    ])?;
    let lists = ["CALI_MPI_WHITELIST", "CALI_MPI_BLACKLIST"].map(|name| options.get(name));
    let is_rocm = has("roctracer") || has("rocprofiler");
    // Without either list, Caliper's service only finds the ranks.
    filter.mpi = (has("mpi") && lists != [None; 2]).then(|| MpiCalls::new(lists[0], lists[1]));
    filter.has_gpu_calls = has("cupti") || is_rocm;
    filter.has_openmp = has("ompt");
    let triggers = [
        (
            "event",
            if has("trace") {
                Source::Events
            } else {
                Source::Totals
            },
        ),
        ("sampler", Source::Samples),
        ("loop_monitor", Source::Iterations),
    ];

    let variable = |ending| format!("CALI_{}_{ending}", writer.to_uppercase());
    let is_report = writer != "recorder";
    let mut query = options.query("", &variable("CONFIG"))?;
    if is_report {
        query.format.get_or_insert(Layout::Table.into());
    }
    let local = options.get(&variable("LOCAL_CONFIG"));
    let name = options.get(&variable("FILENAME"));
    Ok(Recipe {
        sources: Vec::from_iter(triggers.into_iter().filter(|it| has(it.0)).map(|it| it.1)),
        filter,
        gpu: (has("cuptitrace").then_some(Vendor::Cuda)).or(is_rocm.then_some(Vendor::Rocm)),
        times_visits: has("trace") && options.is_on("CALI_TIMER_INCLUSIVE_DURATION"),
        sums_visits: options.is_on("CALI_TIMER_INCLUSIVE_DURATION"),
        has_stacks: has("callpath"),
        loops: options.loops([
            "CALI_LOOP_MONITOR_TARGET_LOOPS",
            "CALI_LOOP_MONITOR_ITERATION_INTERVAL",
            "CALI_LOOP_MONITOR_TIME_INTERVAL",
        ])?,
        local: local
            .map(|_| options.query("", &variable("LOCAL_CONFIG")))
            .transpose()?,
        query,
        destination: Destination {
            name: name.unwrap_or(if is_report { "stdout" } else { "" }).into(),
            folder: options
                .get(&variable("DIRECTORY"))
                .unwrap_or_default()
                .into(),
            appends: options.is_on(&variable("APPEND")),
        },
        ..Recipe::default()
    })
}
