//! The global definitions. Each is made once, and gets the next id of its kind.

use std::collections::BTreeMap;
use std::ops::Range;

use ergscope_model::Kind;
use ergscope_model::timeline::Name;
use rustc_hash::FxHashMap;

use super::messages;
use crate::otf2::codes::definition::*;
use crate::otf2::codes::{UNDEFINED, group, metric, own, paradigm, role, value};
use crate::otf2::fields::Put;
use crate::table::time::is_on_epoch;

/// In this order each definition follows those that it refers to. Instances share the ids of
/// classes, and stand among them.
const ORDER: [u8; 19] = [
    CLOCK,
    STRING,
    PARADIGM,
    PARADIGM_PROPERTY,
    ATTRIBUTE,
    TREE_NODE,
    TREE_NODE_DOMAIN,
    TREE_NODE_PROPERTY,
    LOCATION_GROUP,
    LOCATION_GROUP_PROPERTY,
    LOCATION,
    LOCATION_PROPERTY,
    REGION,
    CONTEXT,
    GROUP,
    COMM,
    WINDOW,
    METRIC_MEMBER,
    METRIC_CLASS,
];

/// What has a property.
#[derive(Clone, Copy)]
pub enum Owner {
    TreeNode(u32),
    LocationGroup(u32),
    Location(u64),
}

/// A metric's member.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Member {
    pub name: String,
    pub description: String,
    pub unit: String,
    pub mode: u8,
}

#[derive(Default)]
pub struct Catalogue {
    /// By type.
    records: FxHashMap<u8, Vec<Vec<u8>>>,
    strings: FxHashMap<Box<str>, u32>,
    attributes: FxHashMap<&'static str, u32>,
    paradigms: Vec<u8>,
    /// By name and paradigm.
    regions: FxHashMap<(Name, u8), u32>,
    /// Vampir colours regions by these.
    region_groups: BTreeMap<String, Vec<u64>>,
    /// By parent and region.
    contexts: FxHashMap<(u32, u32), u32>,
    classes: FxHashMap<(Member, u8), u32>,
}

pub fn paradigm_name(id: u8) -> &'static str {
    match id {
        paradigm::MPI => "MPI",
        paradigm::OPENMP => "OpenMP",
        paradigm::HIP => "HIP",
        _ => "CUDA",
    }
}

impl Catalogue {
    fn count(&self, kind: u8) -> u32 {
        self.records.get(&kind).map_or(0, Vec::len) as u32
    }

    fn add(&mut self, kind: u8, fields: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>) {
        let mut record = Vec::new();
        record.record(kind, fields(&mut Vec::new()));
        let section = if kind == METRIC_INSTANCE {
            METRIC_CLASS
        } else {
            kind
        };
        self.records.entry(section).or_default().push(record);
    }

    /// For a definition that starts with its id and its name.
    pub fn named(
        &mut self,
        kind: u8,
        name: &str,
        rest: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>,
    ) -> u32 {
        let (id, name) = (self.count(kind), self.string(name));
        self.add(kind, |it| rest(it.id(id).id(name)));
        id
    }

    pub fn string(&mut self, text: &str) -> u32 {
        if let Some(&id) = self.strings.get(text) {
            return id;
        }
        let id = self.count(STRING);
        self.add(STRING, |it| it.id(id).text(text));
        self.strings.insert(text.into(), id);
        id
    }

    pub fn attribute(&mut self, name: &'static str, kind: u8) -> u32 {
        if let Some(&id) = self.attributes.get(name) {
            return id;
        }
        let description = self.string("");
        let id = self.named(ATTRIBUTE, name, |it| it.byte(kind).id(description));
        *self.attributes.entry(name).or_insert(id)
    }

    pub fn tree_node(&mut self, name: &str, class: &str, parent: u32, domain: u8) -> u32 {
        let class = self.string(class);
        let id = self.named(TREE_NODE, name, |it| it.id(class).id(parent));
        self.add(TREE_NODE_DOMAIN, |it| it.id(id).byte(domain));
        id
    }

    pub fn location_group(&mut self, name: &str, kind: u8, tree_node: u32, creator: u32) -> u32 {
        self.named(LOCATION_GROUP, name, |it| {
            it.byte(kind).id(tree_node).id(creator)
        })
    }

    pub fn locations(&self) -> u64 {
        self.count(LOCATION).into()
    }

    pub fn location(&mut self, name: &str, kind: u8, events: u64, group: u32) -> u64 {
        (self.named(LOCATION, name, |it| it.byte(kind).long(events).id(group))).into()
    }

    pub fn property(&mut self, owner: Owner, name: &str, text: &str) {
        let (kind, owner) = match owner {
            Owner::TreeNode(id) => (TREE_NODE_PROPERTY, id.into()),
            Owner::LocationGroup(id) => (LOCATION_GROUP_PROPERTY, id.into()),
            Owner::Location(id) => (LOCATION_PROPERTY, id),
        };
        let (name, text) = (self.string(name), self.string(text));
        self.add(kind, |it| {
            it.long(owner)
                .id(name)
                .id(text)
                .byte(value::STRING)
                .id(text)
        });
    }

    /// Defines those that are more than a label of regions.
    pub fn paradigm(&mut self, id: u8) {
        const ACCELERATOR: u8 = 3;
        const RMA_ONLY: u8 = 2;
        let class = match id {
            _ if self.paradigms.contains(&id) => return,
            paradigm::MPI => 0,
            paradigm::OPENMP => 1,
            paradigm::CUDA | paradigm::HIP => ACCELERATOR,
            _ => return,
        };
        let name = self.string(paradigm_name(id));
        self.add(PARADIGM, |it| it.byte(id).id(name).byte(class));
        if class == ACCELERATOR {
            self.add(PARADIGM_PROPERTY, |it| {
                it.bytes(&[id, RMA_ONLY, value::UINT8, 1])
            });
        }
        self.paradigms.push(id);
    }

    /// `gpu` is the paradigm of the host's GPUs.
    pub fn region(&mut self, name: &Name, gpu: u8) -> u32 {
        let of_gpu = |what| format!("{}_{what}", paradigm_name(gpu));
        let (paradigm, role, group) = match name.kind {
            Kind::Function => (paradigm::COMPILER, role::FUNCTION, "FUNCTION".into()),
            Kind::OpenMp => (paradigm::OPENMP, role::CODE, "OMP".into()),
            Kind::Mpi => (paradigm::MPI, messages::role(&name.text), "MPI".into()),
            Kind::GpuApi => (gpu, role::WRAPPER, of_gpu("API")),
            // Version 3.0 has no role for kernels.
            Kind::Kernel => (gpu, role::FUNCTION, of_gpu("KERNEL")),
            Kind::Copy => (gpu, role::DATA_TRANSFER, of_gpu("COPY")),
            Kind::Repeat | Kind::Upkeep | Kind::Added => {
                (paradigm::MEASUREMENT, role::ARTIFICIAL, "ERGSCOPE".into())
            }
            _ => (paradigm::USER, role::CODE, "USER".into()),
        };
        let key = (name.clone(), paradigm);
        if let Some(&id) = self.regions.get(&key) {
            return id;
        }
        self.paradigm(paradigm);
        let is_plain =
            name.kind == Kind::User || !matches!(paradigm, paradigm::USER | paradigm::MEASUREMENT);
        let kind = serde_json::json!(name.kind);
        let description = kind
            .as_str()
            .filter(|_| !is_plain)
            .map(|it| format!("{}{it}", own::PREFIX));
        let description = self.string(&description.unwrap_or_default());
        let canonical = self.string(name.symbol.as_ref().unwrap_or(&name.text));
        let id = self.named(REGION, &name.text, |it| {
            let (legacy_type, file, line, flags) = (0, UNDEFINED, 0, 0);
            it.id(description)
                .byte(legacy_type)
                .id(file)
                .id(line)
                .id(line);
            it.id(canonical).byte(role).byte(paradigm).id(flags)
        });
        self.region_groups.entry(group).or_default().push(id.into());
        *self.regions.entry(key).or_insert(id)
    }

    pub fn context(&mut self, parent: u32, region: u32) -> u32 {
        let next = self.contexts.len() as u32;
        let id = *self.contexts.entry((parent, region)).or_insert(next);
        if id == next {
            self.add(CONTEXT, |it| it.id(id).id(region).id(UNDEFINED).id(parent));
        }
        id
    }

    pub fn group(&mut self, name: &str, kind: u8, paradigm: u8, members: &[u64]) -> u32 {
        let legacy = match paradigm {
            paradigm::MPI | paradigm::UNKNOWN => group::legacy(kind),
            _ => 0,
        };
        self.named(GROUP, name, |it| {
            it.byte(legacy).id(members.len() as u32);
            let it = members.iter().fold(it, |it, &member| it.long(member));
            it.byte(kind).byte(paradigm).id(0)
        })
    }

    /// A class of one member, whose values are doubles.
    pub fn class(&mut self, member: Member, occurrence: u8) -> u32 {
        const OTHER: u8 = 0;
        let key = (member, occurrence);
        if let Some(&id) = self.classes.get(&key) {
            return id;
        }
        let (member, id) = (&key.0, self.count(METRIC_CLASS));
        let (description, unit) = (self.string(&member.description), self.string(&member.unit));
        let member = self.named(METRIC_MEMBER, &member.name, |it| {
            it.id(description)
                .bytes(&[OTHER, member.mode, value::DOUBLE, metric::DECIMAL]);
            it.long(0).id(unit)
        });
        let recorder = match occurrence {
            metric::ASYNCHRONOUS => metric::ABSTRACT,
            _ => metric::ON_CPU,
        };
        self.add(METRIC_CLASS, |it| {
            it.id(id).byte(1).id(member).bytes(&[occurrence, recorder])
        });
        *self.classes.entry(key).or_insert(id)
    }

    /// What a location records of a node of the system tree.
    pub fn instance(&mut self, member: Member, recorder: u64, tree_node: u32) -> u32 {
        let (class, id) = (
            self.class(member, metric::ASYNCHRONOUS),
            self.count(METRIC_CLASS),
        );
        self.add(METRIC_INSTANCE, |it| {
            it.id(id).id(class).long(recorder);
            it.byte(metric::SCOPE_TREE_NODE).id(tree_node)
        });
        id
    }

    /// All the records. A tick is a nanosecond.
    pub fn finish(mut self, span_ns: Range<u64>) -> Vec<Vec<u8>> {
        for (name, regions) in std::mem::take(&mut self.region_groups) {
            self.group(&name, group::REGIONS, paradigm::UNKNOWN, &regions);
        }
        let Range { start, end } = span_ns;
        let date = if is_on_epoch(start) { start } else { u64::MAX };
        self.add(CLOCK, |it| {
            it.long(1_000_000_000)
                .long(start)
                .long(end - start)
                .long(date)
        });
        let mut all = Vec::new();
        for kind in ORDER {
            all.extend(self.records.remove(&kind).into_iter().flatten());
        }
        all
    }
}
