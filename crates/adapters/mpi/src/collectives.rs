//! What a rank gives to a collective and takes from it: the bytes in its send and receive buffers.

use ergscope_wire::mpi::{Kind, NONE, Record};

use crate::call::Call;
use crate::functions::{Action, Role};
use crate::groups::Group;
use crate::lifecycle::meeting;
use crate::requests::Pending;
use crate::table::mix;

/// The roles that describe one buffer.
struct Side {
    buffer: Role,
    count: Role,
    datatype: Role,
    counts: Role,
    datatypes: Role,
}

const GIVEN: Side = Side {
    buffer: Role::Buffer,
    count: Role::Count,
    datatype: Role::Type,
    counts: Role::Counts,
    datatypes: Role::Types,
};

const TAKEN: Side = Side {
    buffer: Role::TakenBuffer,
    count: Role::TakenCount,
    datatype: Role::TakenType,
    counts: Role::TakenCounts,
    datatypes: Role::TakenTypes,
};

impl Call<'_> {
    #[inline(never)]
    pub fn collective(&mut self) -> Option<()> {
        let group = self.forward_in_group()?;
        let mut record = meeting(&group);
        (record.bytes, record.other) = self.given_and_taken(&group).unwrap_or_default();
        if !group.shape.is_inter {
            let root = self.int(Role::Peer);
            let root = root.and_then(|root| group.world_rank(root, self.library));
            (record.kind, record.peer) = (self.pattern(), root.unwrap_or(NONE));
        }
        self.begin_collective(record);
        Some(())
    }

    #[inline(always)]
    pub fn begin_collective(&self, mut record: Record) {
        if !self.has(Role::Request) {
            return self.record(record);
        }
        // Ranks can start their persistent collectives in different orders, so each counts alone.
        if self.is_persistent() {
            record.communicator = mix(record.communicator, record.tag.into());
            record.tag = 0;
        }
        self.track(Pending::new(record));
    }

    fn pattern(&self) -> Kind {
        use Action::*;
        match self.action() {
            Barrier => Kind::Barrier,
            Broadcast | Scatter => Kind::OneToAll,
            Reduce | Gather => Kind::AllToOne,
            Allreduce | Allgather | Alltoall | ReduceScatter if !self.has(Role::TakenCounts) => {
                Kind::AllToAll
            }
            _ => Kind::Loose,
        }
    }

    /// The bytes of the blocks with these indices in a buffer.
    #[inline(always)]
    fn blocks(&self, side: &Side, indices: impl Iterator<Item = u32>) -> Option<u64> {
        let count = |index: u32| {
            (self.count(side.count)).or_else(|| self.count_at(side.counts, index as usize))
        };
        if self.has(side.datatypes) {
            let bytes = |at| self.bytes(count(at)?, self.handle_at(side.datatypes, at as usize)?);
            return indices.map(bytes).sum();
        }
        let total = match self.count(side.count) {
            Some(each) => each.checked_mul(indices.count() as u64),
            None => indices.map(count).sum(),
        };
        let datatype = self.handle(side.datatype);
        self.bytes(total?, datatype.or_else(|| self.handle(Role::Type))?)
    }

    /// Reads only the arguments that MPI reads on this rank; the others may be anything.
    #[inline(always)]
    fn given_and_taken(&self, group: &Group) -> Option<(u64, u64)> {
        let shape = group.shape;
        let own = |side| self.blocks(side, shape.rank..shape.rank + 1);
        let all = |side| self.blocks(side, 0..shape.peers);
        let is_in_place = |side: &Side| self.word(side.buffer) == Some(self.library.abi.in_place);
        let own_or = |side, other| own(if is_in_place(side) { other } else { side });
        // In an intercommunicator the root only serves the other side, and the rest of its own
        // side does nothing.
        let root = self.int(Role::Peer).unwrap_or(0);
        let is_root = match shape.is_inter {
            true => root == self.library.abi.root,
            false => root as u32 == shape.rank,
        };
        let if_root = |bytes: &dyn Fn() -> Option<u64>| if is_root { bytes() } else { Some(0) };
        let if_served = |bytes: &dyn Fn() -> Option<u64>| if root >= 0 { bytes() } else { Some(0) };
        Some(match self.action() {
            Action::Broadcast if is_root => (own(&GIVEN)?, 0),
            Action::Broadcast => (0, if_served(&|| own(&GIVEN))?),
            Action::Reduce => (if_served(&|| own(&GIVEN))?, if_root(&|| own(&GIVEN))?),
            Action::Exscan if shape.rank == 0 => (own(&GIVEN)?, 0),
            Action::Allreduce | Action::Scan | Action::Exscan => own(&GIVEN).map(|it| (it, it))?,
            Action::Gather => (
                if_served(&|| own_or(&GIVEN, &TAKEN))?,
                if_root(&|| all(&TAKEN))?,
            ),
            Action::Scatter => (
                if_root(&|| all(&GIVEN))?,
                if_served(&|| own_or(&TAKEN, &GIVEN))?,
            ),
            Action::Allgather => (own_or(&GIVEN, &TAKEN)?, all(&TAKEN)?),
            Action::Alltoall if is_in_place(&GIVEN) => all(&TAKEN).map(|it| (it, it))?,
            Action::Alltoall => (all(&GIVEN)?, all(&TAKEN)?),
            Action::ReduceScatter => (self.blocks(&TAKEN, 0..shape.size)?, own(&TAKEN)?),
            Action::GatherNear | Action::SwapNear => self.with_neighbours(group)?,
            _ => (0, 0),
        })
    }

    #[inline(never)]
    fn with_neighbours(&self, group: &Group) -> Option<(u64, u64)> {
        let (questions, handle) = (&self.library.questions, group.handle);
        let [cartesian, graph, _] = self.library.abi.topologies;
        let mut pair = [0i32; 2];
        let [first, second] = pair.each_mut().map(|it| (&raw mut *it).expose_provenance());
        // SAFETY: the communicator has a topology, each question is put only to its own kind, and
        // the two addresses are of live `int`s.
        unsafe {
            let topology: i32 = questions.topology.ask([handle])?;
            let read = |address: usize| (address as *const i32).read();
            let (sources, destinations) = if topology == cartesian {
                questions
                    .dimensions
                    .ask([handle])
                    .map(|it: u32| (2 * it, 2 * it))?
            } else if topology == graph {
                let arguments = [handle, group.shape.rank as usize];
                questions.graph_degree.ask(arguments).map(|it| (it, it))?
            } else {
                questions.degrees.ask::<i32, 3>([handle, first, second])?;
                (read(first) as u32, read(second) as u32)
            };
            // At the edge of a grid a block has no neighbour.
            let exists = |&block: &u32| {
                topology != cartesian
                    || questions
                        .shift
                        .call([handle, block as usize / 2, 1, first, second])
                        && read(if block % 2 == 0 { first } else { second }) >= 0
            };
            let given = if self.action() == Action::GatherNear {
                1
            } else {
                usize::MAX
            };
            Some((
                self.blocks(&GIVEN, (0..destinations).filter(exists).take(given))?,
                self.blocks(&TAKEN, (0..sources).filter(exists))?,
            ))
        }
    }
}
