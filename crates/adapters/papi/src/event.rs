//! Events that can be counted here, by name and by code.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;

use ergscope_adapter_common::{Missing, lock};
use ergscope_adapter_rocprofiler::device;
use ergscope_sensors::direct::Meter;
use ergscope_unsupported::nearest;
use rustc_hash::FxHashMap;

use crate::components::Component;
use crate::status::{Code, Outcome};
use crate::{presets, process, spelling, variables};

/// Marks a code whose other bits are a place in [`Natives`].
const NATIVE_MASK: c_int = 0x4000_0000;

pub enum Source {
    Cpu(ergscope_counters::Event),
    Sensor(Meter),
    Gpu(&'static device::Device, &'static device::Counter),
}

/// An event that this machine has.
pub struct Event {
    /// With its component and qualifiers.
    pub name: String,
    /// What it counts, or where it is read.
    pub description: String,
    /// Empty for a plain count.
    pub unit: &'static str,
    pub(crate) component: Component,
    pub(crate) code: c_int,
    pub(crate) source: Source,
    /// Whether the warnings about these were given, so that later reads need not spell them.
    pub(crate) was_scaled: AtomicBool,
    pub(crate) was_lost: AtomicBool,
}

/// Every event that was given a code.
#[derive(Default)]
pub struct Natives {
    by_code: Vec<&'static Event>,
    by_name: FxHashMap<String, &'static Event>,
}

impl Event {
    pub(crate) fn new(
        component: Component,
        name: String,
        description: String,
        unit: &'static str,
        source: Source,
    ) -> Self {
        Self {
            name,
            description,
            unit,
            component,
            code: 0,
            source,
            was_scaled: false.into(),
            was_lost: false.into(),
        }
    }

    pub(crate) fn of_cpu(name: String, event: ergscope_counters::Event) -> Self {
        let kind = if event.is_hardware {
            "hardware"
        } else {
            "software"
        };
        let description = format!("Linux's {kind} event {}", event.name);
        let unit = event.unit.unwrap_or_default();
        Self::new(Component::CPU, name, description, unit, Source::Cpu(event))
    }

    /// Gives it its code, or else the event that has its name already.
    pub(crate) fn register(mut self) -> &'static Self {
        let mut natives = lock(&process::get().natives);
        if let Some(known) = natives.by_name.get(&self.name) {
            return known;
        }
        let native = NATIVE_MASK | natives.by_code.len() as c_int;
        self.code = presets::named(&self.name).map_or(native, |preset| preset.code);
        let event = Box::leak(Box::new(self));
        natives.by_code.push(event);
        natives.by_name.insert(event.name.clone(), event);
        event
    }

    /// Whether its values are a `double`'s bits.
    pub fn is_double(&self) -> bool {
        let has_fraction = matches!(self.source, Source::Gpu(_, counter) if counter.has_fraction);
        has_fraction && self.component.name() == "rocm"
    }

    /// Whether the difference of two values says what happened between them.
    pub(crate) fn accumulates(&self) -> bool {
        match &self.source {
            Source::Cpu(_) => true,
            Source::Sensor(meter) => meter.is_energy(),
            Source::Gpu(_, counter) => counter.adds,
        }
    }

    /// Whether a read gives what was counted since the start. PAPI's other energy counters give
    /// the sensor's own total.
    pub(crate) fn starts_at_zero(&self) -> bool {
        match &self.source {
            Source::Sensor(_) => matches!(self.component.name(), "rapl" | "powercap"),
            _ => self.accumulates(),
        }
    }
}

/// The event with this name, or why it cannot be counted.
pub fn find(name: &str) -> Outcome<&'static Event> {
    let known = lock(&process::get().natives).by_name.get(name).copied();
    let found = known.map_or_else(|| look_up(name), Ok);
    found.map_err(|why| Code::NoEvent.for_event(name, &why))
}

fn look_up(name: &str) -> Result<&'static Event, Missing> {
    let (prefix, rest) = spelling::split(name);
    let component = Component::named(prefix).ok_or_else(|| {
        let meant = nearest(prefix, Component::all().map(Component::name));
        let reason = format!("ergscope has no component {prefix}");
        Missing::new(reason, advice(meant, "papi_component_avail"))
    })?;
    if component == Component::CPU {
        return look_up_in_cpu(name);
    }
    let events = component.events().map_err(Missing::clone)?;
    let is_meant = |event: &&&Event| spelling::is_same(spelling::split(&event.name).1, rest);
    events.iter().find(is_meant).copied().ok_or_else(|| {
        let names = events.iter().map(|event| &event.name);
        let meant = nearest(format!("{prefix}:::{rest}"), names);
        let reason = format!("{} has no such event here", component.name());
        Missing::new(reason, advice(meant, "papi_native_avail"))
    })
}

fn look_up_in_cpu(name: &str) -> Result<&'static Event, Missing> {
    Component::CPU.check()?;
    let preset = presets::named(name);
    let bare = name.split(':').next().unwrap_or(name);
    if name.starts_with("PAPI_") && presets::named(bare).is_none() {
        let meant = nearest(bare, presets::all().map(|preset| preset.name));
        let reason = "no preset has this name";
        return Err(Missing::new(reason, advice(meant, "papi_avail")));
    }
    let found = ergscope_counters::find(name, &variables::sysfs())?;
    let name = preset.map_or(name, |preset| preset.name);
    Ok(Event::of_cpu(name.to_owned(), found).register())
}

fn advice(meant: Option<String>, command: &str) -> String {
    let list = format!("{command} lists them");
    meant.map_or(list, |meant| format!("did you mean {meant}?"))
}

/// The event with this code, or why it cannot be counted.
pub fn with_code(code: c_int) -> Outcome<&'static Event> {
    if presets::is_code(code) {
        return find(presets::with_code(code).ok_or(Code::NotPreset)?.name);
    }
    let index = code.checked_sub(NATIVE_MASK).filter(|&index| index >= 0);
    let natives = lock(&process::get().natives);
    let event = natives.by_code.get(index.ok_or(Code::Invalid)? as usize);
    Ok(event.ok_or(Code::NoEvent)?)
}
