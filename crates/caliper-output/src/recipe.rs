//! What a channel writes: which records, through which queries, and where to.

mod configs;
mod metrics;
mod options;
mod services;

use anyhow::Result;
use ergscope_caliper_config::Channel;
use ergscope_calql::Query;

use crate::destination::Destination;
use crate::filter::Filter;
use options::Options;

#[derive(Default)]
pub struct Recipe {
    pub sources: Vec<Source>,
    pub filter: Filter,
    /// Whose names GPU work gets. Without one it has no records, and its joules are its launcher's.
    pub gpu: Option<Vendor>,
    /// Whether each visit is timed, which takes the events.
    pub times_visits: bool,
    /// Whether totals have the inclusive time too.
    pub sums_visits: bool,
    /// Whether a sample has its whole stack.
    pub has_stacks: bool,
    pub loops: Loops,
    /// What labels the totals in a spot file.
    pub channel: Option<&'static str>,
    /// What each rank's records go through first.
    pub local: Option<Query>,
    pub query: Query,
    pub shape: Shape,
    pub globals: Vec<(String, String)>,
    pub destination: Destination,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// A record for each rank and path.
    Totals,
    /// One for each begin and end.
    Events,
    /// One for each rank, path and sampled stack.
    Samples,
    /// One for each stretch of a loop's iterations.
    Iterations,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Vendor {
    Cuda,
    Rocm,
}

/// What an output has beyond its query's result.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Shape {
    #[default]
    Plain,
    /// Each rank's time outside the shown regions is a record too.
    WithRest,
    SpotWithSeries,
    LoopReport,
}

/// How loops are cut into stretches, and shown.
#[derive(Default)]
pub struct Loops {
    /// Empty for any outermost loop.
    pub targets: Vec<String>,
    pub iterations: Option<u64>,
    pub seconds: Option<f64>,
    /// 0 for any number.
    pub max_rows: u64,
    pub has_summary: bool,
    pub has_series: bool,
}

pub fn of(channel: &Channel) -> Result<Vec<Recipe>> {
    let options = Options(channel);
    match channel.config.as_str() {
        "services" => services::recipes(options),
        config => Ok(vec![configs::recipe(config, options)?]),
    }
}
