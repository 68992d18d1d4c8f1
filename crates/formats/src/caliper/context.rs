//! Finds a record's path, and the values that have a role, without walking its nodes' chains.

use std::str::FromStr;

use ergscope_model::{Kind, PathId};

use super::columns::Column;
use super::table::Table;
use super::{CHANNEL, RANK, VERSION, kind_of};
use crate::cali::{NodeId, Properties, Record, Tree, Type};
use crate::error::quoted;
use crate::totals::CallTree;

/// The attribute whose chain is a sample's call stack.
pub(super) const FRAMES: &str = "source.function#callpath.address";
/// That of the function in which a sample fell.
pub(super) const SAMPLED: &str = "source.function#cali.sampler.pc";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Rank,
    Thread,
    Channel,
    Begin,
    End,
    Sampled,
    /// Since Caliper started, in nanoseconds or microseconds.
    OffsetNs,
    OffsetUs,
    /// Since the thread's previous record.
    DurationNs,
    Activity,
    Kernel,
    Direction,
    Bytes,
    Device,
    Queue,
    /// These four are on the GPU tracer's clock.
    GpuStart,
    GpuEnd,
    GpuNow,
    GpuEpoch,
    Destination,
    Origin,
    Tag,
    Size,
    Members,
    MemberCount,
    Collective,
    Root,
}

const ROLES: usize = Role::Root as usize + 1;

impl Role {
    pub(super) fn of(attribute: &str) -> Option<Self> {
        Some(match attribute {
            RANK => Self::Rank,
            "pthread.id" | "event.set#pthread.id" => Self::Thread,
            CHANNEL => Self::Channel,
            SAMPLED => Self::Sampled,
            "time.offset.ns" => Self::OffsetNs,
            "time.offset" => Self::OffsetUs,
            "time.duration.ns" => Self::DurationNs,
            "cupti.activity.kind" | "rocm.activity" => Self::Activity,
            "cupti.kernel.name" | "rocm.kernel.name" => Self::Kernel,
            "cupti.memcpy.kind" => Self::Direction,
            "cupti.memcpy.bytes" | "rocm.activity.bytes" | "rocm.bytes" => Self::Bytes,
            "cupti.device.uuid" | "rocm.activity.device" | "rocm.agent" => Self::Device,
            "rocm.activity.queue" => Self::Queue,
            "cupti.activity.start" | "rocm.starttime" => Self::GpuStart,
            "cupti.activity.end" | "rocm.endtime" => Self::GpuEnd,
            "cupti.timestamp" | "rocm.host.timestamp" => Self::GpuNow,
            "cupti.starttime" | "rocm.host.starttime" => Self::GpuEpoch,
            "mpi.msg.dst" => Self::Destination,
            "mpi.msg.src" => Self::Origin,
            "mpi.msg.tag" => Self::Tag,
            "mpi.msg.size" => Self::Size,
            "mpi.comm.list" => Self::Members,
            "mpi.comm.size" => Self::MemberCount,
            "mpi.coll.type" => Self::Collective,
            "mpi.coll.root" => Self::Root,
            _ => match attribute.split_once('#')?.0 {
                "event.begin" | "event.set" => Self::Begin,
                "event.end" => Self::End,
                _ => return None,
            },
        })
    }
}

/// What a node says with its ancestors, and what it means if it is an attribute.
#[derive(Clone, Copy, Default)]
struct Known {
    path: PathId,
    /// Whether all threads share the path.
    is_shared: bool,
    frames: PathId,
    /// The nearest node outward, or itself, whose attribute has a role.
    playing: Option<NodeId>,
    /// A bit for each role in the chain.
    roles: u32,
    meaning: Meaning,
}

#[derive(Clone, Copy, Default)]
struct Meaning {
    role: Option<Role>,
    /// If it is nested.
    kind: Option<Kind>,
    is_shared: bool,
    is_frame: bool,
    /// In the table.
    column: Option<u16>,
}

#[derive(Default)]
pub(super) struct Context {
    /// By node.
    known: Vec<Known>,
    /// Older files give it in each record, and a cut one nowhere else.
    pub version: Option<String>,
}

/// One record.
pub(super) struct Snapshot<'a> {
    pub path: PathId,
    values: [Option<&'a str>; ROLES],
}

impl Context {
    /// Takes in the nodes that are new.
    pub(super) fn learn(
        &mut self,
        nodes: &Tree,
        tree: &mut CallTree,
        table: &mut Table,
    ) -> Result<(), String> {
        for (id, node) in nodes.nodes_from(self.known.len()) {
            let of = |id: NodeId| self.known.get(id.index()).copied().unwrap_or_default();
            let (mut known, meaning) = (
                node.parent.map(of).unwrap_or_default(),
                of(node.attribute).meaning,
            );
            if let Some(kind) = meaning.kind {
                known.path = tree.child(known.path, kind, &node.value)?;
                known.is_shared = meaning.is_shared;
            } else if meaning.is_frame {
                known.frames = tree.child(known.frames, Kind::Function, &node.value)?;
            } else if let Some(role) = meaning.role {
                known.playing = Some(id);
                known.roles |= 1 << role as u32;
            } else if *nodes.node(node.attribute).value == *VERSION {
                self.version = Some(node.value.to_string());
            }
            known.meaning = match node.attribute {
                NodeId::NAME => Meaning::of(id, nodes, table),
                _ => Meaning::default(),
            };
            self.known.push(known);
        }
        Ok(())
    }

    pub(super) fn snapshot<'a>(
        &self,
        record: &'a Record,
        nodes: &'a Tree,
        tree: &mut CallTree,
    ) -> Result<Snapshot<'a>, String> {
        let mut values = [None; ROLES];
        let [mut shared, mut own, mut frames] = [PathId::ROOT; 3];
        for reference in &record.references {
            let known = &self.known[reference.index()];
            // As in Caliper's own reports, a later chain lies around an earlier one.
            let path = if known.is_shared {
                &mut shared
            } else {
                &mut own
            };
            *path = tree.join(known.path, *path)?;
            frames = frames.max(known.frames);
            let (mut next, mut wanted) = (known.playing, known.roles);
            while let Some(node) = next.filter(|_| wanted != 0).map(|id| nodes.node(id)) {
                if let Some(role) = self.known[node.attribute.index()].meaning.role {
                    values[role as usize].get_or_insert(&*node.value);
                    wanted &= !(1 << role as u32);
                }
                next = node.parent.and_then(|it| self.known[it.index()].playing);
            }
        }
        for (attribute, value) in record.values() {
            if let Some(role) = self.known[attribute.index()].meaning.role {
                values[role as usize] = Some(value);
            }
        }
        let mut path = tree.join(shared, own)?;
        match (frames, values[Role::Sampled as usize]) {
            (PathId::ROOT, Some(function)) => path = tree.child(path, Kind::Function, function)?,
            _ => path = tree.join(path, frames)?,
        }
        Ok(Snapshot { path, values })
    }

    /// Sets a record's numbers, each with its column in the table.
    pub(super) fn numbers(
        &self,
        record: &Record,
        numbers: &mut Vec<(usize, f64)>,
    ) -> Result<(), String> {
        numbers.clear();
        for (attribute, value) in record.values() {
            if let Some(column) = self.known[attribute.index()].meaning.column {
                numbers.push((column.into(), parse(value)?));
            }
        }
        Ok(())
    }
}

impl Meaning {
    fn of(id: NodeId, nodes: &Tree, table: &mut Table) -> Self {
        let attribute = nodes.attribute(id);
        let (name, properties) = (attribute.name, attribute.properties);
        let about = |key| nodes.about(id, key);
        let is_number = matches!(
            attribute.value_type,
            Some(Type::Int | Type::Uint | Type::Double)
        );
        let is_number = is_number && !properties.has(Properties::GLOBAL);
        let (alias, role) = (about("attribute.alias"), Role::of(name));
        let unit = about("attribute.unit").or(about("time.unit"));
        let column = Column::of(name, alias, unit).filter(|_| is_number);
        let column = column.and_then(|column| table.add_column(column));
        let is_shown = properties.has(Properties::AS_VALUE) && !properties.has(Properties::HIDDEN);
        if is_number && is_shown && column.is_none() && role.is_none() {
            table.unread.insert(alias.unwrap_or(name).to_owned());
        }
        Self {
            role,
            kind: (properties.has(Properties::NESTED)).then(|| kind_of(name).unwrap_or(Kind::User)),
            is_shared: properties.is_of_process(),
            is_frame: name == FRAMES,
            column: column.map(|index| index as u16),
        }
    }
}

impl<'a> Snapshot<'a> {
    #[inline]
    pub(super) fn text(&self, role: Role) -> Option<&'a str> {
        self.values[role as usize]
    }

    #[inline]
    pub(super) fn number<T: FromStr>(&self, role: Role) -> Result<Option<T>, String> {
        self.text(role).map(parse).transpose()
    }
}

#[inline]
fn parse<T: FromStr>(text: &str) -> Result<T, String> {
    let number = text.parse();
    number.map_err(|_| format!("{} is not the number that belongs there", quoted(text)))
}
