//! The global definitions, by their ids.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::otf2::codes::{UNDEFINED, definition, group, metric, paradigm, value};
use crate::otf2::fields::Fields;

/// Pairs of strings' ids: a name and its value.
pub type Properties = Vec<(u32, u32)>;

#[derive(Clone, Copy)]
pub struct Timer {
    pub ticks_per_second: u64,
    pub start_ticks: u64,
    /// Since 1970.
    pub start_ns: Option<u64>,
}

pub struct TreeNode {
    pub name: u32,
    pub parent: u32,
    pub domains: Vec<u8>,
    pub properties: Properties,
}

pub struct LocationGroup {
    pub name: u32,
    pub kind: u8,
    pub tree_node: u32,
    pub creator: u32,
    pub properties: Properties,
}

pub struct Location {
    pub name: u32,
    pub kind: u8,
    pub events: u64,
    pub group: u32,
    pub properties: Properties,
}

pub struct Region {
    pub name: u32,
    pub description: u32,
    pub role: u8,
    pub paradigm: u8,
}

pub struct Group {
    pub kind: u8,
    pub paradigm: u8,
    pub has_global_ranks: bool,
    pub members: Vec<u64>,
}

pub struct Member {
    pub name: u32,
    pub mode: u8,
    /// What a value is to be multiplied by.
    pub scale: f64,
    pub unit: u32,
}

pub struct Class {
    pub members: Vec<u32>,
    pub is_synchronous: bool,
}

pub struct Instance {
    pub class: u32,
    pub scope_kind: u8,
    pub scope: u64,
}

#[derive(Default)]
pub struct Definitions {
    pub timer: Option<Timer>,
    strings: FxHashMap<u32, Box<str>>,
    /// Their names.
    pub attributes: FxHashMap<u32, u32>,
    pub parameters: FxHashMap<u32, u32>,
    pub tree: BTreeMap<u32, TreeNode>,
    pub location_groups: BTreeMap<u32, LocationGroup>,
    pub locations: BTreeMap<u64, Location>,
    pub regions: FxHashMap<u32, Region>,
    pub groups: FxHashMap<u32, Group>,
    /// By paradigm: the group of its locations.
    pub worlds: FxHashMap<u8, u32>,
    pub members: FxHashMap<u32, Member>,
    pub classes: FxHashMap<u32, Class>,
    pub instances: FxHashMap<u32, Instance>,
    /// A communicator's group, and an intercommunicator's second one.
    pub comms: FxHashMap<u32, (u32, Option<u32>)>,
    /// Their communicators.
    pub windows: FxHashMap<u32, u32>,
    /// Their regions and parents.
    pub contexts: FxHashMap<u32, (u32, u32)>,
}

impl Definitions {
    /// Empty if it is not defined.
    pub fn text(&self, string: u32) -> &str {
        self.strings.get(&string).map_or("", |text| text)
    }

    pub fn property(&self, properties: &Properties, name: &str) -> Option<&str> {
        let named = properties.iter().find(|it| self.text(it.0) == name)?;
        Some(self.text(named.1))
    }

    /// The id of the attribute or parameter with this name.
    pub fn named(&self, table: &FxHashMap<u32, u32>, name: &str) -> Option<u32> {
        let named = table.iter().filter(|&(_, &it)| self.text(it) == name);
        named.map(|(&id, _)| id).min()
    }

    /// Takes a record, unless it makes no sense.
    pub fn take(&mut self, kind: u8, it: &mut Fields<'_>) -> Option<()> {
        match kind {
            definition::CLOCK => self.timer = Some(timer(it)?),
            definition::STRING => drop(self.strings.insert(it.id()?, it.text()?.into())),
            definition::ATTRIBUTE => drop(self.attributes.insert(it.id()?, it.id()?)),
            definition::PARAMETER => drop(self.parameters.insert(it.id()?, it.id()?)),
            definition::TREE_NODE => drop(self.tree.insert(it.id()?, tree_node(it)?)),
            definition::TREE_NODE_DOMAIN => {
                let (node, domain) = (self.tree.get_mut(&it.id()?), it.byte()?);
                if let Some(node) = node {
                    node.domains.push(domain);
                }
            }
            definition::TREE_NODE_PROPERTY => {
                let (node, property) = (self.tree.get_mut(&it.id()?), property(it)?);
                if let Some(node) = node {
                    node.properties.extend(property);
                }
            }
            definition::LOCATION_GROUP => {
                self.location_groups.insert(it.id()?, location_group(it)?);
            }
            definition::LOCATION_GROUP_PROPERTY => {
                let (group, property) = (self.location_groups.get_mut(&it.id()?), property(it)?);
                if let Some(group) = group {
                    group.properties.extend(property);
                }
            }
            definition::LOCATION => drop(self.locations.insert(it.long()?, location(it)?)),
            definition::LOCATION_PROPERTY => {
                let (location, property) = (self.locations.get_mut(&it.long()?), property(it)?);
                if let Some(location) = location {
                    location.properties.extend(property);
                }
            }
            definition::REGION => drop(self.regions.insert(it.id()?, region(it)?)),
            definition::GROUP => {
                let (id, group) = (it.id()?, group(it)?);
                if group.kind == group::WORLD {
                    self.worlds.entry(group.paradigm).or_insert(id);
                }
                self.groups.insert(id, group);
            }
            definition::METRIC_MEMBER => drop(self.members.insert(it.id()?, member(it)?)),
            definition::METRIC_CLASS => drop(self.classes.insert(it.id()?, class(it)?)),
            definition::METRIC_INSTANCE => drop(self.instances.insert(it.id()?, instance(it)?)),
            definition::COMM | definition::INTER_COMM => {
                let (id, _name, first, second) = (it.id()?, it.id()?, it.id()?, it.id()?);
                let second = (kind == definition::INTER_COMM).then_some(second);
                self.comms.insert(id, (first, second));
            }
            definition::WINDOW => {
                let (id, _name, comm) = (it.id()?, it.id()?, it.id()?);
                self.windows.insert(id, comm);
            }
            definition::CONTEXT => {
                let (id, region, _line, parent) = (it.id()?, it.id()?, it.id()?, it.id()?);
                self.contexts.insert(id, (region, parent));
            }
            _ => {}
        }
        Some(())
    }
}

fn timer(it: &mut Fields<'_>) -> Option<Timer> {
    let (ticks_per_second, start_ticks, _length) = (it.long()?, it.long()?, it.long()?);
    let start_ns = it.later(Fields::long, u64::MAX)?;
    (ticks_per_second > 0).then_some(Timer {
        ticks_per_second,
        start_ticks,
        start_ns: Some(start_ns).filter(|&ns| ns < 1 << 62),
    })
}

fn tree_node(it: &mut Fields<'_>) -> Option<TreeNode> {
    let (name, _class, parent) = (it.id()?, it.id()?, it.id()?);
    Some(TreeNode {
        name,
        parent,
        domains: Vec::new(),
        properties: Vec::new(),
    })
}

/// The inner `None` is for a value that is no text.
fn property(it: &mut Fields<'_>) -> Option<Option<(u32, u32)>> {
    let (name, before_version_2) = (it.id()?, it.id()?);
    let (kind, text) = it.later(Fields::typed, (value::STRING, before_version_2.into()))?;
    Some((kind == value::STRING).then_some((name, text as u32)))
}

fn location_group(it: &mut Fields<'_>) -> Option<LocationGroup> {
    Some(LocationGroup {
        name: it.id()?,
        kind: it.byte()?,
        tree_node: it.id()?,
        creator: it.later(Fields::id, UNDEFINED)?,
        properties: Vec::new(),
    })
}

fn location(it: &mut Fields<'_>) -> Option<Location> {
    Some(Location {
        name: it.id()?,
        kind: it.byte()?,
        events: it.long()?,
        group: it.id()?,
        properties: Vec::new(),
    })
}

fn region(it: &mut Fields<'_>) -> Option<Region> {
    let (name, description, _legacy_type) = (it.id()?, it.id()?, it.byte()?);
    let _file_and_lines = (it.id()?, it.id()?, it.id()?);
    let _canonical_name = it.later(Fields::id, name)?;
    Some(Region {
        name,
        description,
        role: it.later(Fields::byte, 0)?,
        paradigm: it.later(Fields::byte, paradigm::UNKNOWN)?,
    })
}

fn group(it: &mut Fields<'_>) -> Option<Group> {
    let (_name, legacy_kind, count) = (it.id()?, it.byte()?, it.id()?);
    let members = it.list(count.into(), Fields::long)?;
    let of_mpi = [group::WORLD, group::RANKS, group::SELF];
    let kind = (of_mpi.into_iter()).find(|&kind| group::legacy(kind) == legacy_kind);
    Some(Group {
        members,
        kind: it.later(Fields::byte, kind.unwrap_or(legacy_kind))?,
        paradigm: it.later(Fields::byte, paradigm::MPI)?,
        has_global_ranks: it.later(Fields::id, 0)? & group::GLOBAL_RANKS != 0,
    })
}

fn member(it: &mut Fields<'_>) -> Option<Member> {
    let (name, _description, _source) = (it.id()?, it.id()?, it.byte()?);
    let (mode, _type, base, exponent) = (it.byte()?, it.byte()?, it.byte()?, it.long()?);
    let base: f64 = if base == metric::DECIMAL { 10.0 } else { 2.0 };
    Some(Member {
        name,
        mode,
        scale: base.powi((exponent as i64).clamp(-2000, 2000) as i32),
        unit: it.id()?,
    })
}

fn class(it: &mut Fields<'_>) -> Option<Class> {
    let count = it.byte()?;
    Some(Class {
        members: it.list(count.into(), Fields::id)?,
        is_synchronous: it.byte()? != metric::ASYNCHRONOUS,
    })
}

fn instance(it: &mut Fields<'_>) -> Option<Instance> {
    let (class, _recorder) = (it.id()?, it.long()?);
    Some(Instance {
        class,
        scope_kind: it.byte()?,
        scope: it.long()?,
    })
}
