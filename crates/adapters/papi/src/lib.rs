//! `libpapi.so`: PAPI's calls over ergscope's CPU counters, sensors and GPU counters.
//!
//! Unlike the other adapters it reads in the program, because PAPI's callers want their values at
//! once. It needs no collector, and tells the recorder only of regions and warnings.
//! [`components`] and [`presets`] name the events, [`Counting`] reads some, `api` has the
//! low-level calls, and `high` the regions with their JSON.

mod api;
pub mod components;
mod counting;
mod event;
mod fortran;
mod high;
pub mod machine;
mod perf;
pub mod presets;
mod process;
mod rocm;
mod scorep;
mod sets;
mod spelling;
mod status;
mod variables;
mod wraps;

pub use counting::{Counting, Value};
pub use event::{Event, find};
pub use status::Failure;

/// The release of PAPI whose interface `papi.h` declares.
pub const VERSION: [u8; 4] = [7, 2, 0, 0];

/// [`VERSION`] with dots.
pub fn version_text() -> String {
    VERSION.map(|number| number.to_string()).join(".")
}
