//! Communicators and windows. Who is in them is known only when all hosts are written.

use std::collections::BTreeMap;
use std::io;

use rustc_hash::FxHashMap;

use super::Archive;
use super::catalogue::{Owner, paradigm_name};
use crate::otf2::codes::{UNDEFINED, definition, domain, group, location, own, paradigm};
use crate::otf2::fields::Put;

/// Each rank that is not exported takes two small files.
const MAX_ABSENT_RANKS: usize = 1 << 17;

enum Members {
    /// All ranks. A run does not say which others a sender's communicator has.
    World,
    /// By their ranks in the world: their own, given as they turn up.
    Ranks(FxHashMap<u32, u32>),
    /// A thread and the streams that copy to and from it.
    Streams { paradigm: u8, locations: Vec<u64> },
}

#[derive(Default)]
pub struct Comms {
    /// Unless only some are exported.
    ranks: Option<u64>,
    pub has_mpi: bool,
    /// By rank: its location, and whether that communicates.
    world: BTreeMap<u32, (u64, bool)>,
    highest_peer: u32,
    list: Vec<Members>,
    /// By the run's number, and whether it stands for all ranks.
    ids: FxHashMap<(u64, bool), u32>,
    /// Their communicators, and the reverse.
    windows: Vec<u32>,
    window_ids: FxHashMap<u32, u32>,
}

impl Comms {
    pub fn new(ranks: Option<u64>) -> Self {
        Self {
            ranks,
            ..Self::default()
        }
    }

    /// A rank stands for its first thread that communicates, or else for its first.
    pub fn enrol(&mut self, rank: u32, location: u64, communicates: bool) {
        let known = self.world.entry(rank).or_insert((location, communicates));
        if communicates && !known.1 {
            *known = (location, true);
        }
    }

    fn id(&mut self, communicator: u64, is_world: bool) -> u32 {
        self.has_mpi = true;
        *self.ids.entry((communicator, is_world)).or_insert_with(|| {
            self.list.push(match is_world {
                true => Members::World,
                false => Members::Ranks(FxHashMap::default()),
            });
            self.list.len() as u32 - 1
        })
    }

    /// For a message, whose peer keeps its rank.
    pub fn of_message(&mut self, communicator: u64, peer: u32) -> u32 {
        self.highest_peer = self.highest_peer.max(peer);
        self.id(communicator, true)
    }

    /// For one of so many `members`.
    pub fn of_collective(&mut self, communicator: u64, members: u32) -> u32 {
        self.id(communicator, Some(members.into()) == self.ranks)
    }

    /// What a rank of the world is in a communicator, of which it becomes a member.
    pub fn rank_in(&mut self, comm: u32, rank: u32) -> u32 {
        self.highest_peer = self.highest_peer.max(rank);
        match &mut self.list[comm as usize] {
            Members::Ranks(ranks) => {
                let next = ranks.len() as u32;
                *ranks.entry(rank).or_insert(next)
            }
            _ => rank,
        }
    }

    pub fn window(&mut self, comm: u32) -> u32 {
        *self.window_ids.entry(comm).or_insert_with(|| {
            self.windows.push(comm);
            self.windows.len() as u32 - 1
        })
    }

    /// A window in which this thread is rank 0.
    pub fn gpu_window(&mut self, paradigm: u8, thread: u64) -> u32 {
        let locations = vec![thread];
        self.list.push(Members::Streams {
            paradigm,
            locations,
        });
        self.window(self.list.len() as u32 - 1)
    }

    pub fn join(&mut self, window: u32, stream: u64) {
        let comm = self.windows[window as usize];
        if let Members::Streams { locations, .. } = &mut self.list[comm as usize] {
            locations.push(stream);
        }
    }
}

/// A location for each rank. Those that are not exported get an empty one.
fn world(archive: &mut Archive) -> io::Result<Vec<u64>> {
    let known = std::mem::take(&mut archive.comms.world);
    let highest = known
        .keys()
        .next_back()
        .copied()
        .max(Some(archive.comms.highest_peer));
    let highest = highest.unwrap_or_default();
    if highest as usize >= known.len() + MAX_ABSENT_RANKS {
        return Err(io::Error::other(format!(
            "OTF2 needs a location for each rank up to {highest}, and over {MAX_ABSENT_RANKS} of \
             them are not exported; export more ranks, or to perfetto"
        )));
    }
    let mut nowhere = None;
    let location = |rank| {
        if let Some(&(location, _)) = known.get(&rank) {
            return Ok(location);
        }
        let (catalogue, machine) = (&mut archive.catalogue, archive.machine);
        let new = || catalogue.tree_node("not exported", "node", machine, domain::SHARED_MEMORY);
        let (node, name) = (*nowhere.get_or_insert_with(new), format!("MPI Rank {rank}"));
        let group = catalogue.location_group(&name, location::PROCESS_GROUP, node, UNDEFINED);
        catalogue.property(Owner::LocationGroup(group), own::ABSENT, "");
        let events = archive.begin_location()?;
        archive.end_location(events, "Master thread", location::THREAD, group)
    };
    (0..=highest).map(location).collect()
}

pub(super) fn define(archive: &mut Archive) -> io::Result<()> {
    let mut worlds = BTreeMap::<u8, Vec<u64>>::new();
    if archive.comms.has_mpi {
        worlds.insert(paradigm::MPI, world(archive)?);
    }
    let (catalogue, comms) = (&mut archive.catalogue, &archive.comms);
    let mut indices = |members: &Members| match members {
        Members::World => (paradigm::MPI, None),
        Members::Ranks(ranks) => {
            let mut ordered = vec![0; ranks.len()];
            (ranks.iter()).for_each(|(&rank, &own)| ordered[own as usize] = rank.into());
            (paradigm::MPI, Some(ordered))
        }
        Members::Streams {
            paradigm,
            locations,
        } => {
            let world = worlds.entry(*paradigm).or_default();
            let first = world.len() as u64;
            world.extend(locations);
            (*paradigm, Some(Vec::from_iter(first..world.len() as u64)))
        }
    };
    let members: Vec<_> = comms.list.iter().map(&mut indices).collect();
    for (&paradigm, locations) in &worlds {
        catalogue.paradigm(paradigm);
        catalogue.group(paradigm_name(paradigm), group::WORLD, paradigm, locations);
    }
    let mut groups = FxHashMap::default();
    for (key @ (paradigm, ranks), id) in members.iter().zip(0..) {
        let name = match ranks {
            None if !groups.contains_key(key) => "MPI_COMM_WORLD".to_owned(),
            _ => format!("Comm {id}"),
        };
        let group = *groups.entry(key).or_insert_with(|| {
            let all = || Vec::from_iter(0..worlds[paradigm].len() as u64);
            catalogue.group(
                &name,
                group::RANKS,
                *paradigm,
                &ranks.clone().unwrap_or_else(all),
            )
        });
        catalogue.named(definition::COMM, &name, |it| {
            it.id(group).id(UNDEFINED).id(0)
        });
    }
    for &comm in &comms.windows {
        let name = format!("{}_WINDOW", paradigm_name(members[comm as usize].0));
        catalogue.named(definition::WINDOW, &name, |it| it.id(comm).id(0));
    }
    Ok(())
}
