//! The groups in which PAPI presents events, and what each has on this machine.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use ergscope_adapter_common::Missing;
use ergscope_sensors::direct;

use crate::event::{Event, Source};
use crate::{process, rocm, variables};

/// Each with its description. Programs rely on the CPU's being the first.
const ALL: [(&str, &str); 9] = [
    ("perf_event", "A thread's CPU counters, through Linux"),
    ("rapl", "Energy of CPUs and memory since the start, in nJ"),
    (
        "powercap",
        "Energy of CPUs and memory since the start, in uJ",
    ),
    ("coretemp", "The files of hwmon, and HPE Cray's pm_counters"),
    ("nvml", "Energy, power and state of NVIDIA GPUs"),
    ("rocm_smi", "Energy, power and state of AMD GPUs"),
    (
        "rocm",
        "Counters of AMD GPUs; fractions are a double's bits",
    ),
    ("rocp_sdk", "Counters of AMD GPUs; fractions are cut off"),
    ("cuda", "Counters of NVIDIA GPUs"),
];

/// A bit for each that the program has turned off.
static DISABLED: AtomicU32 = AtomicU32::new(0);

pub(crate) type Lists = [OnceLock<Result<Vec<&'static Event>, Missing>>; ALL.len()];

/// One of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component(usize);

impl Component {
    pub(crate) const CPU: Self = Self(0);

    /// In the order of their indices.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ALL.len()).map(Self)
    }

    /// The one with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|component| component.name() == name)
    }

    pub(crate) fn at(index: i32) -> Option<Self> {
        Self::all().find(|component| component.index() == index)
    }

    pub(crate) fn index(self) -> i32 {
        self.0 as i32
    }

    /// What stands before `:::`.
    pub fn name(self) -> &'static str {
        ALL[self.0].0
    }

    /// What its events are.
    pub fn description(self) -> &'static str {
        ALL[self.0].1
    }

    pub(crate) fn counts_amd_gpus(self) -> bool {
        matches!(self.name(), "rocm" | "rocp_sdk")
    }

    pub(crate) fn disable(self) {
        DISABLED.fetch_or(1 << self.0, Relaxed);
    }

    /// What can be told without loading anything.
    pub(crate) fn check(self) -> Result<(), Missing> {
        let listed = variables::disabled_components();
        if listed.iter().any(|name| name == self.name()) {
            let reason = "PAPI_DISABLE_COMPONENTS names it";
            return Err(Missing::new(reason, "take it off that list"));
        }
        if DISABLED.load(Relaxed) >> self.0 & 1 != 0 {
            let cure = "do not call PAPI_disable_component for it";
            return Err(Missing::new("the program turned it off", cure));
        }
        match self.counts_amd_gpus() {
            true => rocm::check(),
            false => Ok(()),
        }
    }

    /// Whether listing its events would start a GPU's runtime.
    pub(crate) fn is_delayed(self) -> bool {
        let is_listed = process::get().lists[self.0].get().is_some();
        self.counts_amd_gpus() && !is_listed && self.check().is_ok()
    }

    /// Its events, or why it is disabled.
    pub fn events(self) -> Result<&'static [&'static Event], &'static Missing> {
        let list = process::get().lists[self.0].get_or_init(|| {
            self.check()?;
            Ok(self.discover()?.into_iter().map(Event::register).collect())
        });
        list.as_deref()
    }

    fn discover(self) -> Result<Vec<Event>, Missing> {
        let sysfs = variables::sysfs();
        match self.name() {
            "perf_event" => {
                let events = ergscope_counters::available(&sysfs).into_iter();
                let named = events.map(|event| match event.name.contains('/') {
                    true => Event::of_cpu(event.name.clone(), event),
                    false => Event::of_cpu(format!("perf::{}", event.name.to_uppercase()), event),
                });
                Ok(named.collect())
            }
            "cuda" => Err(Missing::new(
                "ergscope counts on NVIDIA GPUs kernel by kernel, and not in event sets",
                "use `ergscope run --gpu-counters`",
            )),
            _ if self.counts_amd_gpus() => rocm::events(self),
            name => {
                let meters = direct::meters(name, &sysfs).map_err(|why| {
                    // A program has no flags of ours.
                    let cure = why
                        .cure
                        .unwrap_or_default()
                        .replace("--sysfs", "ERGSCOPE_SYSFS");
                    Missing::new(why.reason.unwrap_or_default(), cure)
                })?;
                Ok(meters.into_iter().map(|it| self.sensor(it)).collect())
            }
        }
    }

    fn sensor(self, meter: direct::Meter) -> Event {
        let description = match &meter.counted_by {
            Some(other) => format!("Stays at 0: its sensor is shared, and read by {other}"),
            None => format!("Read from {}", meter.origin),
        };
        let (name, unit) = (meter.event.clone(), meter.unit);
        Event::new(self, name, description, unit, Source::Sensor(meter))
    }
}

/// Why the CPU's own counters are missing, where only the kernel's are there.
pub fn without_hardware() -> Option<Missing> {
    ergscope_counters::find("instructions", &variables::sysfs()).err()
}
