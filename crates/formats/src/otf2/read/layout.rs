//! The archive's locations, sorted into hosts and their processes.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::definitions::{Definitions, Location, LocationGroup, TreeNode};
use crate::intervals::{ONLY_DEVICE, device_name};
use crate::limits::label;
use crate::otf2::codes::{domain, location, own, paradigm};
use crate::table::index_in;

/// No system tree is deeper, unless it has a cycle.
const MAX_TREE_DEPTH: usize = 64;

pub struct Host {
    pub tree_node: u32,
    pub processes: Vec<Process>,
}

pub struct Process {
    pub group: u32,
    pub rank: Option<u32>,
    pub lanes: Vec<Lane>,
}

/// A location.
pub struct Lane {
    pub location: u64,
    pub purpose: Purpose,
}

pub enum Purpose {
    Thread,

    Ranges,
    Stream { device: String, number: u64 },
    Metrics,
}

pub struct Layout {
    pub hosts: Vec<Host>,
    /// By location.
    pub ranks: FxHashMap<u64, u32>,
    /// `None` without MPI.
    pub world_size: Option<u32>,
}

impl Definitions {
    /// A node of the system tree and those above it.
    fn upward(&self, from: u32) -> impl Iterator<Item = (u32, &TreeNode)> {
        let node = |id| Some((id, self.tree.get(&id)?));
        std::iter::successors(node(from), move |it| node(it.1.parent)).take(MAX_TREE_DEPTH)
    }

    fn above(&self, from: u32, domain: u8) -> Option<(u32, &TreeNode)> {
        self.upward(from).find(|it| it.1.domains.contains(&domain))
    }

    fn host(&self, group: &LocationGroup) -> u32 {
        let device = self.above(group.tree_node, domain::ACCELERATOR);
        match self.above(group.tree_node, domain::SHARED_MEMORY) {
            Some((host, _)) => host,
            None => device.map_or(group.tree_node, |it| it.1.parent),
        }
    }

    /// The number of the GPU that a node of the system tree is, or lies in.
    pub fn gpu_at(&self, tree_node: u32) -> Option<u32> {
        last_number(self.text(self.above(tree_node, domain::ACCELERATOR)?.1.name))
    }

    /// The number of the GPU that a location is on.
    pub fn gpu_of(&self, location: &Location) -> Option<u32> {
        let group = self.location_groups.get(&location.group)?;
        let in_name = || Some(stream_numbers(self.text(location.name))?.0);
        self.gpu_at(group.tree_node).or_else(in_name)
    }

    fn device(&self, location: &Location, group: &LocationGroup) -> String {
        let node = match group.kind {
            location::ACCELERATOR_GROUP => self.tree.get(&group.tree_node),
            _ => None,
        };
        let own = node.and_then(|it| self.property(&it.properties, own::DEVICE));
        let unnumbered = self.above(group.tree_node, domain::ACCELERATOR);
        match (own, self.gpu_of(location), unnumbered) {
            (Some(own), ..) => label(own),
            (_, Some(number), _) => device_name(number),
            (.., Some((_, node))) => label(self.text(node.name)),
            _ => ONLY_DEVICE.to_owned(),
        }
    }

    fn purpose(&self, id: u64, location: &Location, group: &LocationGroup) -> Purpose {
        let has = |name| self.property(&location.properties, name).is_some();
        match location.kind {
            location::METRIC => Purpose::Metrics,
            location::STREAM => Purpose::Stream {
                device: self.device(location, group),
                number: stream_numbers(self.text(location.name)).map_or(id, |it| it.1),
            },
            _ if has(own::RANGES) => Purpose::Ranges,

            _ => Purpose::Thread,
        }
    }
}

/// The 1 in `1`, `GPU 1` or `CUDA Device 1`.
fn last_number(name: &str) -> Option<u32> {
    index_in(name).or_else(|| name.rsplit_once(' ')?.1.parse().ok())
}

/// The device and the stream in `HIP[0:7]`.
fn stream_numbers(name: &str) -> Option<(u32, u64)> {
    let (device, stream) = name.split_once('[')?.1.split_once(']')?.0.split_once(':')?;
    Some((device.parse().ok()?, stream.parse().ok()?))
}

impl Layout {
    pub fn of(definitions: &Definitions) -> Self {
        let groups = &definitions.location_groups;
        let world = definitions.worlds.get(&paradigm::MPI);
        let world = world.and_then(|id| Some(&definitions.groups.get(id)?.members));
        let world = world.filter(|members| !members.is_empty());
        let ranks = group_ranks(definitions, world);

        let mut hosts = BTreeMap::<u32, BTreeMap<u32, Vec<Lane>>>::new();
        let is_present = |it: &LocationGroup| {
            it.kind == location::PROCESS_GROUP
                && definitions.property(&it.properties, own::ABSENT).is_none()
        };
        for (&id, group) in groups.iter().filter(|it| is_present(it.1)) {
            let host = hosts.entry(definitions.host(group)).or_default();
            host.insert(id, Vec::new());
        }
        let mut by_location = FxHashMap::default();
        for (&id, location) in &definitions.locations {
            let Some(group) = groups.get(&location.group) else {
                continue;
            };
            let creator = groups.get(&group.creator).filter(|it| is_present(it));
            let (host, process) = match creator {
                _ if group.kind == location::PROCESS_GROUP => {
                    (definitions.host(group), location.group)
                }
                Some(creator) => (definitions.host(creator), group.creator),
                // It goes with the first process of its host, or of the only one.
                None => {
                    let is_nowhere = definitions
                        .above(group.tree_node, domain::SHARED_MEMORY)
                        .is_none();
                    let only = hosts
                        .keys()
                        .next()
                        .filter(|_| is_nowhere && hosts.len() == 1);
                    let host = only.copied().unwrap_or(definitions.host(group));
                    let first = hosts.get(&host).and_then(|it| it.keys().next());
                    (host, first.copied().unwrap_or(location.group))
                }
            };
            by_location.extend(ranks.get(&process).map(|&rank| (id, rank)));
            if group.kind != location::PROCESS_GROUP || is_present(group) {
                let lanes = hosts.entry(host).or_default().entry(process).or_default();
                lanes.push(Lane {
                    location: id,
                    purpose: definitions.purpose(id, location, group),
                });
            }
        }
        let process = |(group, lanes)| Process {
            group,
            rank: ranks.get(&group).copied(),
            lanes,
        };
        let host = |(tree_node, processes): (_, BTreeMap<_, _>)| Host {
            tree_node,
            processes: processes.into_iter().map(process).collect(),
        };
        Self {
            hosts: hosts.into_iter().map(host).collect(),
            ranks: by_location,
            world_size: world.map(|members| members.len() as u32),
        }
    }
}

/// By location group. Without MPI, several processes are numbered in their order.
fn group_ranks(definitions: &Definitions, world: Option<&Vec<u64>>) -> FxHashMap<u32, u32> {
    let groups = definitions.location_groups.iter();
    let processes = groups.filter(|it| it.1.kind == location::PROCESS_GROUP);
    let mut ranks = FxHashMap::default();
    match world {
        Some(world) => {
            for (location, rank) in world.iter().zip(0..) {
                if let Some(location) = definitions.locations.get(location) {
                    ranks.entry(location.group).or_insert(rank);
                }
            }
        }
        None if processes.clone().count() > 1 => {
            ranks.extend(processes.clone().map(|it| *it.0).zip(0..));
        }
        None => {}
    }
    for (&id, group) in processes {
        match definitions
            .property(&group.properties, own::RANK)
            .map(str::parse)
        {
            Some(Ok(rank)) => drop(ranks.insert(id, rank)),
            Some(Err(_)) => drop(ranks.remove(&id)),
            None => {}
        }
    }
    ranks
}
