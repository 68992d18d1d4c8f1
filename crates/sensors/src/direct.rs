//! Sensors under PAPI's names and in its units, read when the program asks.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use ergscope_model::{Quantity, Reading, Unit};

use crate::attribute::{self, Attribute};
use crate::clock::{self, MS};
use crate::findings::{Component, Findings, Obstacle};
use crate::source::{Pace, Source, Stage};
use crate::{amdgpu, nvml, rapl};

/// NVML's ring of power samples has no news between two of them.
const OLDEST_POWER_NS: u64 = 1000 * MS;

/// The `rocm_smi` events that are files of the card or of its hwmon chip: the event's name before
/// and after the device, its file and its unit.
const SMI_FILES: [(&str, &str, &str, &str); 6] = [
    ("memory_busy_percent", "", "mem_busy_percent", "%"),
    ("mem_usage_VRAM", "", "mem_info_vram_used", "B"),
    ("mem_total_VRAM", "", "mem_info_vram_total", "B"),
    ("power_cap", ":sensor=0", "power1_cap", "uW"),
    ("temp_current", ":sensor=0", "temp1_input", "mdegC"),
    ("temp_current", ":sensor=2", "temp3_input", "mdegC"),
];

/// What hwmon's files and Cray's hold, by a word in their names.
const HWMON_UNITS: [(&str, &str); 7] = [
    ("temp", "mdegC"),
    ("energy", "uJ"),
    ("power", "uW"),
    ("freq", "Hz"),
    ("fan", "RPM"),
    ("curr", "mA"),
    ("in", "mV"),
];
const CRAY_UNITS: [(&str, &str); 3] = [("energy", "J"), ("power", "W"), ("temp", "degC")];

/// What one count of a sensor is in the unit of PAPI's `event`, and that unit.
pub fn papi_unit(event: &str, unit: Unit) -> (f64, &'static str) {
    let is = |component| event.contains(component);
    let (joules, watts) = match () {
        () if is("craypm:") => ((1.0, "J"), (1.0, "W")),
        () if is("nvml:::") => ((1e3, "mJ"), (1e3, "mW")),
        () if is("rapl:::") => ((1e9, "nJ"), (1e9, "nW")),
        () => ((1e6, "uJ"), (1e6, "uW")),
    };
    let (per_count, (factor, name)) = match unit {
        Unit::Energy {
            joules_per_count, ..
        } => (joules_per_count, joules),
        Unit::Power { watts_per_count } => (watts_per_count, watts),
        Unit::Gauge {
            quantity,
            per_count,
        } => match (quantity, is("nvml:::")) {
            (Quantity::TemperatureC, true) => (per_count, (1.0, "degC")),
            (Quantity::TemperatureC, false) => (per_count, (1e3, "mdegC")),
            (Quantity::ClockMhz | Quantity::MemoryClockMhz, true) => (per_count, (1.0, "MHz")),
            (Quantity::ClockMhz | Quantity::MemoryClockMhz, false) => (per_count, (1e6, "Hz")),
            _ => (per_count, (1.0, "%")),
        },
    };
    (per_count * factor, name)
}

/// The event that has the energy or power of `event`, if that is of a later die or partition of
/// the package whose sensor has these `names`. Only the first has it, so that sums are right.
pub fn counted_by<'a>(event: &str, names: &'a [String], unit: Unit) -> Option<&'a String> {
    let is_smi = |name: &str| name.starts_with("rocm_smi:::");
    let first = names.iter().find(|name| is_smi(name));
    first.filter(|first| is_smi(event) && *first != event && !matches!(unit, Unit::Gauge { .. }))
}

/// One of PAPI's events.
pub struct Meter {
    /// With its component.
    pub event: String,
    /// The file or call that gives the value.
    pub origin: String,
    /// PAPI's, or empty for a plain number.
    pub unit: &'static str,
    /// See [`counted_by`]. This one then stays at 0, as rocm-smi's second die does.
    pub counted_by: Option<String>,
    per_count: f64,
    wraps_at_j: Option<f64>,
    reader: Reader,
}

enum Reader {
    Probe(Arc<Mutex<Followed>>),
    /// Opened for each read, so that a program does not lose a descriptor to each file.
    File(Box<Path>),
}

impl Meter {
    /// Whether it is a counter of energy, which only rises.
    pub fn is_energy(&self) -> bool {
        self.unit.ends_with('J')
    }

    /// The joules after which it wraps, and within which it must be read again.
    pub fn wraps_at_j(&self) -> Option<f64> {
        self.wraps_at_j
    }

    /// Its value now. A counter's wraps since the first read are added.
    pub fn read(&self) -> Option<i64> {
        match &self.reader {
            _ if self.counted_by.is_some() => Some(0),
            Reader::File(path) => Attribute::open(path).ok()?.read(first_number).ok()?,
            Reader::Probe(followed) => {
                let mut followed = followed.lock().unwrap_or_else(PoisonError::into_inner);
                Some((followed.read()? as f64 * self.per_count).round() as i64)
            }
        }
    }

    fn of_file(event: String, path: &Path, unit: &'static str) -> Self {
        Self {
            event,
            origin: path.display().to_string(),
            unit,
            counted_by: None,
            per_count: 1.0,
            wraps_at_j: None,
            reader: Reader::File(path.into()),
        }
    }
}

fn first_number(content: &[u8]) -> Option<i64> {
    let mut words = str::from_utf8(content).ok()?.split_whitespace();
    words.next()?.parse().ok()
}

struct Followed {
    source: Box<dyn Source>,
    unit: Unit,
    last: Option<Reading>,
    wrapped: u64,
}

impl Followed {
    fn read(&mut self) -> Option<u64> {
        let pace = Pace {
            stage: Stage::Running,
            now_ns: clock::now_ns(),
            asked_ns: MS,
            period_ns: MS,
            is_calibrating: false,
        };
        let mut readings = Vec::new();
        self.source.poll(&pace, &mut readings);
        let is_current = |last: &Reading| {
            matches!(self.unit, Unit::Power { .. }) && pace.now_ns < last.time_ns + OLDEST_POWER_NS
        };
        let reading = readings.pop().or(self.last.filter(is_current))?;
        let before = self.last.replace(reading);
        if let Unit::Energy { wraps_at, .. } = self.unit
            && before.is_some_and(|before| reading.value < before.value)
        {
            self.wrapped = self.wrapped.wrapping_add(wraps_at.unwrap_or(0));
        }
        Some(self.wrapped.wrapping_add(reading.value))
    }
}

/// The events of one of PAPI's components. The error says why it has none here.
pub fn meters(component: &str, sysfs: &Path) -> Result<Vec<Meter>, Component> {
    let (findings, files) = match component {
        "rocm_smi" => (amdgpu::find(sysfs), smi_files(sysfs)),
        "rapl" | "powercap" => (rapl::find(sysfs), Vec::new()),
        "nvml" => (nvml::find(sysfs), Vec::new()),
        "coretemp" => (Findings::default(), hwmon_and_cray_files(sysfs)),
        _ => Default::default(),
    };
    let mut meters = Vec::new();
    for probe in findings.watched.into_iter().flat_map(|it| it.probes) {
        let followed = Arc::new(Mutex::new(Followed {
            source: probe.source,
            unit: probe.unit,
            last: None,
            wrapped: 0,
        }));
        let prefix = format!("{component}:::");
        let events = probe.papi.iter().filter(|it| it.starts_with(&prefix));
        let wraps_at_j = match probe.unit {
            Unit::Energy {
                joules_per_count,
                wraps_at,
            } => wraps_at.map(|counts| counts as f64 * joules_per_count),
            _ => None,
        };
        for event in events {
            let (per_count, unit) = papi_unit(event, probe.unit);
            meters.push(Meter {
                event: event.clone(),
                origin: probe.origin.clone(),
                unit,
                counted_by: counted_by(event, &probe.papi, probe.unit).cloned(),
                per_count,
                wraps_at_j,
                reader: Reader::Probe(Arc::clone(&followed)),
            });
        }
    }
    meters.extend(files);
    if !meters.is_empty() {
        return Ok(meters);
    }
    let refused = findings.refused.into_iter().map(|(_, obstacle)| obstacle);
    let obstacle = findings.absent.into_iter().chain(refused).next();
    let obstacle = obstacle.unwrap_or_else(|| {
        let reason = format!("{} has no such sensor", sysfs.display());
        Obstacle::new(reason, "`ergscope list` shows those that it has")
    });
    Err(obstacle.component(component.to_owned()))
}

fn smi_files(sysfs: &Path) -> Vec<Meter> {
    let mut meters = Vec::new();
    for (device, folder) in amdgpu::smi_devices(sysfs) {
        let chips = attribute::entries(&folder.join("hwmon")).into_iter();
        let folders: Vec<_> = chips.map(|(_, chip)| chip).chain([folder]).collect();
        for (before, after, file, unit) in SMI_FILES {
            let event = format!("rocm_smi:::{before}:device={device}{after}");
            let path = folders
                .iter()
                .map(|it| it.join(file))
                .find(|it| it.exists());
            meters.extend(path.map(|path| Meter::of_file(event, &path, unit)));
        }
    }
    meters
}

fn hwmon_and_cray_files(sysfs: &Path) -> Vec<Meter> {
    let mut meters = Vec::new();
    for (chip, folder) in attribute::entries(&sysfs.join("class/hwmon")) {
        for (file, path) in attribute::entries(&folder) {
            let is_value = ["_input", "_average"].iter().any(|it| file.ends_with(it));
            let unit = HWMON_UNITS.iter().find(|(word, _)| file.starts_with(word));
            let event = format!("coretemp:::{chip}:{file}");
            let unit = unit.filter(|_| is_value);
            meters.extend(unit.map(|(_, unit)| Meter::of_file(event, &path, unit)));
        }
    }
    for (file, path) in attribute::entries(&sysfs.join("cray/pm_counters")) {
        let unit = CRAY_UNITS.iter().find(|(word, _)| file.contains(word));
        let (event, unit) = (format!("coretemp:::craypm:{file}"), unit.map(|it| it.1));
        meters.push(Meter::of_file(event, &path, unit.unwrap_or_default()));
    }
    meters
}
