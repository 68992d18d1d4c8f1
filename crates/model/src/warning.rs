//! Reasons to trust a report less.

use serde::{Deserialize, Serialize};

/// Something that was not measured, or not measured well.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Warning {
    /// One of [`code`].
    pub code: String,
    /// The cause, and the cure where there is one.
    pub message: String,
}

impl Warning {
    /// A warning with one of the [`code`]s.
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            message: message.into(),
        }
    }
}

/// The codes that scripts match on. None ever changes its meaning.
pub mod code {
    /// A sensor is absent, forbidden or of an unknown layout.
    pub const NO_SENSOR: &str = "no_sensor";
    /// A sensor's value stood still.
    pub const SENSOR_FROZEN: &str = "sensor_frozen";
    /// A sensor's energy is unknown for part of the run.
    pub const SENSOR_GAP: &str = "sensor_gap";
    /// Two sensors of one domain differ.
    pub const SENSORS_DISAGREE: &str = "sensors_disagree";
    /// Two domains turned out to be one, or may overlap.
    pub const SENSOR_DUPLICATE: &str = "sensor_duplicate";
    /// A counted domain also served others, whose energy is in its joules.
    pub const SHARED_HARDWARE: &str = "shared_hardware";
    /// The power cap or heat slowed a domain down, or tiny functions were not timed one by one.
    pub const THROTTLED: &str = "throttled";
    /// The sensor is too slow for some joules: they are shares by time, or hardly known.
    pub const BELOW_RESOLUTION: &str = "below_resolution";
    /// A sensor's readings are early or late against the run's clock, and were moved.
    pub const CLOCK_OFFSET: &str = "clock_offset";
    /// What ran on a GPU explains little of what its power did.
    pub const POOR_FIT: &str = "poor_fit";
    /// Some activities always ran in the same proportion, so only their joint energy is known.
    pub const INSEPARABLE: &str = "inseparable";
    /// `--separate` could not repeat some kernels, or did not get to them.
    pub const NOT_REPEATED: &str = "not_repeated";
    /// Of very many nodes, only a sample was fitted.
    pub const NODES_SAMPLED: &str = "nodes_sampled";
    /// The report is of one shard of the run's nodes.
    pub const ONE_SHARD: &str = "one_shard";
    /// A table averages runs whose metadata differ, or files that may be of several runs are summed.
    pub const MIXED_RUNS: &str = "mixed_runs";
    /// An end did not match the innermost open region.
    pub const REGION_MISMATCH: &str = "region_mismatch";
    /// A region was still open when its thread or the recording ended.
    pub const REGION_LEFT_OPEN: &str = "region_left_open";
    /// Events were lost.
    pub const EVENTS_DROPPED: &str = "events_dropped";
    /// Samples of call stacks were lost.
    pub const SAMPLES_LOST: &str = "samples_lost";
    /// From some point on, only totals were kept.
    pub const TRACE_LIMIT: &str = "trace_limit";
    /// The run was killed, crashed or cut short, or is still going.
    pub const INCOMPLETE: &str = "incomplete";
    /// Part of the input could not be read.
    pub const DAMAGED_INPUT: &str = "damaged_input";
    /// A program or a GPU could not be followed.
    pub const NOT_MEASURED: &str = "not_measured";
    /// Some code could not be read, and so has no function names or lines.
    pub const NO_SYMBOLS: &str = "no_symbols";
    /// A CPU counter could not be opened, or did not count all the time.
    pub const NOT_COUNTED: &str = "not_counted";
    /// Counting ran one kernel at a time, so times and joules are not the program's own.
    pub const SERIALISED: &str = "serialised";
    /// A file does not give the unit of its times, and the likeliest was taken.
    pub const UNIT_ASSUMED: &str = "unit_assumed";
    /// The program went past a limit on names, depth or call paths.
    pub const LIMIT_REACHED: &str = "limit_reached";
}
