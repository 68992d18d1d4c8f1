//! Finds and reads power and energy sensors, and says why one is missing.
//!
//! A [`Survey`] lists what the machine has; starting it gives a [`Polling`], which passes
//! raw readings on until it is finished. Wraps, resets and stalls are the reader's to judge.
//!
//! ```
//! use std::path::Path;
//! use std::time::Duration;
//!
//! let survey = ergscope_sensors::survey(Path::new("/sys"));
//! let sensors = survey.sensors();
//! let polling = survey.start(Duration::from_millis(1), move |index, reading| {
//!     println!("{} read {}", sensors[index].name, reading.value);
//! });
//! polling.finish();
//! ```
//!
//! A new kind of sensor is one module with a `find` function, and one line in `FINDERS`.

mod amdgpu;
mod attribute;
pub mod calibration;
pub mod clock;
mod cpu_time;
mod cpus;
mod cray;
mod cuda;
pub mod direct;
mod findings;
mod hasten;
mod hwmon;
mod library;
mod nvml;
mod pci;
mod poll;
mod probe;
mod rapl;
mod select;
mod source;
mod survey;
mod tree;
mod visible;

use std::path::Path;

pub use cpu_time::{CpuTime, Seen};
pub use direct::papi_unit;
pub use findings::Component;
pub use poll::Polling;
pub use survey::Survey;

use findings::Finder;

/// NVML comes before amdgpu so that its GPUs keep the numbers that `nvidia-smi` shows.
const FINDERS: &[Finder] = &[
    ("cray", cray::find),
    ("rapl", rapl::find),
    ("nvml", nvml::find),
    ("amdgpu", amdgpu::find),
    ("hwmon", hwmon::find),
];

/// Looks for sensors in the tree mounted at `sysfs` and in the vendors' libraries.
pub fn survey(sysfs: &Path) -> Survey {
    Survey::of(findings::gather(FINDERS, sysfs, findings::PATIENCE), sysfs)
}
