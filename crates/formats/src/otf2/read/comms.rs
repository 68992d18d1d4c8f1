//! Who a rank in a communicator is.

use super::Archive;
use super::definitions::Group;
use crate::otf2::codes::group;

/// A communicator, as one rank sees it.
#[derive(Clone, Copy)]
pub struct Comm<'a> {
    archive: &'a Archive,
    /// The group that its peers are in, if that is defined.
    peers: Option<&'a Group>,
    /// The locations that the group's members index, unless they are locations themselves.
    world: Option<&'a [u64]>,
    own_rank: Option<u32>,
    /// The same on all its members, and on no other.
    pub key: u64,
    pub size: u32,
    pub is_inter: bool,
}

impl<'a> Comm<'a> {
    pub fn new(archive: &'a Archive, id: u32, own_rank: Option<u32>) -> Self {
        let definitions = &archive.definitions;
        let side = |group: Option<u32>| {
            let peers = group.and_then(|id| definitions.groups.get(&id));
            let world = peers.filter(|it| it.kind == group::RANKS).map(|it| {
                let world = definitions.worlds.get(&it.paradigm);
                let world = world.and_then(|id| definitions.groups.get(id));
                world.map_or(&[][..], |it| &it.members)
            });
            let is_self = peers.is_some_and(|it| it.kind == group::SELF);
            let owner = own_rank
                .filter(|_| is_self)
                .map_or(0, |it| it.wrapping_add(1));
            Self {
                archive,
                peers,
                world,
                own_rank,
                key: u64::from(owner) << 32 | u64::from(id),
                size: peers.map_or(0, |it| it.members.len() as u32).max(1),
                is_inter: false,
            }
        };
        let groups = definitions.comms.get(&id);
        let first = side(groups.map(|it| it.0));
        let Some(second) = groups.and_then(|it| it.1).map(Some).map(side) else {
            return first;
        };
        let mut members = first.peers.iter().flat_map(|it| &it.members);
        let is_in_first = members.any(|&member| first.rank_at(first.place(member)) == own_rank);
        Self {
            size: first.size.saturating_add(second.size),
            is_inter: true,
            ..if is_in_first { second } else { first }
        }
    }

    fn place(&self, member: u64) -> Option<u64> {
        match self.world {
            Some(world) => world.get(usize::try_from(member).ok()?).copied(),
            None => Some(member),
        }
    }

    fn rank_at(&self, location: Option<u64>) -> Option<u32> {
        self.archive.layout.ranks.get(&location?).copied()
    }

    pub fn location(&self, rank: u32) -> Option<u64> {
        let peers = self.peers?;
        match peers.has_global_ranks && self.world.is_some() {
            true => self.place(rank.into()),
            false => self.place(*peers.members.get(rank as usize)?),
        }
    }

    /// The rank in `MPI_COMM_WORLD`.
    pub fn world_rank(&self, rank: u32) -> Option<u32> {
        match self.peers?.kind {
            group::SELF => self.own_rank.filter(|_| rank == 0),
            _ => self.rank_at(self.location(rank)),
        }
    }
}
