//! What becomes of each metric: a sensor, a CPU counter, or a value that is only summed up.

use ergscope_model::{CpuCounter, Kind, NameId, Sensor, Unit};
use rustc_hash::FxHashMap;

use super::Archive;
use super::definitions::{Instance, Location, Member};
use super::events::Events;
use super::names::Names;
use crate::otf2::codes::{location, metric, own};
use crate::sensor_log::{Hints, Metrics};

/// As many as an analysis takes.
const MAX_COUNTERS: usize = 256;

#[derive(Clone, Copy)]
pub enum Use {
    /// Its readings are gathered by the survey, under this number.
    Sensor(usize),
    /// An export's sensor, with this place among those.
    OwnSensor(usize),
    /// The power beside it, which is NaN where a gap starts.
    OwnPower,
    /// A running count of a thread, with this place in [`Gathered::counters`].
    Counter(u32),
    Value(NameId),
}

/// By class or instance: each member's use, and what its values are to be multiplied by.
pub type Uses = FxHashMap<u32, Vec<(Use, f64)>>;

/// The metrics of a host.
#[derive(Default)]
pub struct Gathered {
    pub sensors: Metrics,
    pub own_sensors: Vec<Sensor>,
    pub counters: Vec<CpuCounter>,
}

impl Gathered {
    /// Learns the uses of a location's class or instance. `None` if that is not defined.
    pub fn learn(
        &mut self,
        archive: &Archive,
        place: &Location,
        id: u32,
        names: &mut Names,
    ) -> Option<Vec<(Use, f64)>> {
        let definitions = &archive.definitions;
        let instance = definitions.instances.get(&id);
        let class = definitions
            .classes
            .get(&instance.map_or(id, |it| it.class))?;
        let gpu = match instance {
            Some(instance) => gpu_in_scope(archive, instance),
            None => definitions.gpu_of(place),
        };
        let is_of_thread = class.is_synchronous && place.kind == location::THREAD;
        let own = definitions.property(&place.properties, own::SENSOR);
        let own = own.and_then(|it| serde_json::from_str::<Sensor>(it).ok());
        let used = |id| {
            let member = definitions.members.get(id)?;
            let is_total = member.mode == metric::ACCUMULATED;
            Some(match own.clone() {
                Some(Sensor {
                    unit: Unit::Energy { .. },
                    ..
                }) if !is_total => (Use::OwnPower, 1.0),
                Some(sensor) => {
                    let scale = member.scale / per_count(sensor.unit);
                    self.own_sensors.push(sensor);
                    (Use::OwnSensor(self.own_sensors.len() - 1), scale)
                }
                None => (
                    self.use_of(archive, member, gpu, is_of_thread, names),
                    member.scale,
                ),
            })
        };
        class.members.iter().map(used).collect()
    }

    fn use_of(
        &mut self,
        archive: &Archive,
        member: &Member,
        gpu: Option<u32>,
        is_of_thread: bool,
        names: &mut Names,
    ) -> Use {
        let definitions = &archive.definitions;
        let (name, unit) = (definitions.text(member.name), definitions.text(member.unit));
        let (what, when) = (member.mode & metric::WHAT, member.mode & !metric::WHAT);
        let hints = Hints {
            gpu,
            looks_back: what != metric::ACCUMULATED && when == metric::SINCE_LAST
                || what == metric::RELATIVE && when == metric::AT_POINT,
            looks_ahead: what != metric::ACCUMULATED && when == metric::UNTIL_NEXT,
        };
        let file = archive.files.anchor().file_name().unwrap_or_default();
        // In an export, any other metric is one that the program reported.
        if !archive.anchor.creator.starts_with(own::CREATOR)
            && let Some(sensor) = self.sensors.add(name, unit, &file.to_string_lossy(), hints)
        {
            return Use::Sensor(sensor);
        }
        let known = self.counters.iter().position(|it| it.name == name);
        let has_room = known.is_some() || self.counters.len() < MAX_COUNTERS;
        if !(is_of_thread && what == metric::ACCUMULATED && has_room) {
            return Use::Value(names.id(Kind::Metric, name));
        }
        Use::Counter(known.unwrap_or_else(|| {
            self.counters.push(CpuCounter {
                name: name.to_owned(),
                unit: Some(unit.to_owned()).filter(|it| !matches!(&**it, "" | "#")),
                user_only: false,
            });
            self.counters.len() - 1
        }) as u32)
    }
}

fn gpu_in_scope(archive: &Archive, instance: &Instance) -> Option<u32> {
    let (definitions, id) = (&archive.definitions, instance.scope);
    match instance.scope_kind {
        metric::SCOPE_TREE_NODE => definitions.gpu_at(id as u32),
        metric::SCOPE_LOCATION => definitions.gpu_of(definitions.locations.get(&id)?),
        metric::SCOPE_LOCATION_GROUP => {
            definitions.gpu_at(definitions.location_groups.get(&(id as u32))?.tree_node)
        }
        _ => None,
    }
}

/// The joules, watts or gauge's units in a count.
pub fn per_count(unit: Unit) -> f64 {
    match unit {
        Unit::Energy {
            joules_per_count, ..
        } => joules_per_count,
        Unit::Power { watts_per_count } => watts_per_count,
        Unit::Gauge { per_count, .. } => per_count,
    }
}

/// The last event's values, scaled, with their uses.
pub fn values<'a>(
    uses: &'a Uses,
    id: u32,
    events: &'a Events<'_>,
) -> impl Iterator<Item = (Use, f64)> + 'a {
    let members = uses.get(&id).into_iter().flatten().zip(&events.values);
    members.map(|(&(used, scale), value)| (used, value * scale))
}
