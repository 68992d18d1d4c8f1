//! Power and energy logs: a time column, and value columns whose names or cells carry the unit.
//!
//! [`columns`] says what each column means and [`subjects`] what each row is of. [`log`] reads a
//! file into [`series`], [`groups`] sorts those by hardware, [`domains`] gives each group its
//! place among the run's own sensors, and [`Joined`] is the run with them. [`Metrics`] takes
//! the series in another tool's trace the same way.

mod clock;
mod columns;
mod domains;
mod groups;
mod join;
mod log;
mod metrics;
mod plugins;
mod series;
mod subjects;
mod vendors;

pub(crate) use clock::has_time;
pub(crate) use columns::{is_header, lacks_only_time};
pub use join::{Joined, Span};
pub(crate) use metrics::{Hints, Metrics, Sensors};

/// So many readings are passed on at a time.
const BATCH: usize = 4096;
/// Of all logs together, or of a node's metrics. The analysis takes 256, the run's own included.
const MAX_SERIES: usize = 192;
