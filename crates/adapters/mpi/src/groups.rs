//! The ranks of a communicator, window or file, and the number by which they all know it.

use core::ops::Deref;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Relaxed};

use ergscope_wire::mpi::NONE;

use crate::library::{Library, Question};
use crate::memory;
use crate::table::mix;

/// Stands for a first session that is over.
pub const ENDED_SESSION: usize = usize::MAX;

/// Handles of different kinds can be equal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Object {
    Communicator,
    Window,
    File,
}

/// What can be copied from one group to another of the same ranks.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rank: u32,
    pub size: u32,
    /// How many ranks can be addressed: in an intercommunicator, those of the other side.
    pub peers: u32,
    pub is_inter: bool,
    /// Whether each rank is that of `MPI_COMM_WORLD`.
    pub is_world_order: bool,
}

pub struct Group {
    pub id: u64,
    pub shape: Shape,
    object: Object,
    pub handle: usize,
    /// MPI demands that a group's collectives come one by one, in the same order on all members.
    collectives: AtomicU32,
    holders: AtomicU32,
    /// By peer: its rank in the world plus 2, 1 for none, or 0 until it is needed. Translating all
    /// would take Open MPI time that grows with the square of the size.
    world_ranks: NonNull<AtomicU32>,
}

/// Keeps a group from being freed. That of the world is never freed, and so is not counted.
pub struct Held(NonNull<Group>, bool);

impl Held {
    /// `None` if memory is short.
    pub fn new(object: Object, handle: usize, id: u64, shape: Shape) -> Option<Self> {
        let translated = if shape.is_world_order { 0 } else { shape.peers };
        let group = memory::boxed(Group {
            id,
            shape,
            object,
            handle,
            collectives: AtomicU32::new(0),
            holders: AtomicU32::new(1),
            world_ranks: memory::zeroed(translated as usize)?,
        })?;
        Some(Self(group, true))
    }

    #[inline(always)]
    pub fn world(world: &'static Group) -> Self {
        Self(world.into(), false)
    }

    /// # Safety
    ///
    /// Somebody holds the group.
    #[inline(always)]
    pub unsafe fn another(group: NonNull<Group>) -> Self {
        // SAFETY: by this function's contract.
        unsafe { group.as_ref() }.holders.fetch_add(1, Relaxed);
        Self(group, true)
    }

    /// A hold for a table to keep, until [`Held::from_raw`].
    pub fn to_raw(&self) -> NonNull<Group> {
        self.holders.fetch_add(1, Relaxed);
        self.0
    }

    /// # Safety
    ///
    /// `group` came from [`Held::to_raw`], and is given back once.
    pub unsafe fn from_raw(group: NonNull<Group>) -> Self {
        Self(group, true)
    }
}

impl Deref for Held {
    type Target = Group;

    #[inline(always)]
    fn deref(&self) -> &Group {
        // SAFETY: it is held.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        if self.1 && self.holders.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: both came from `memory`, and this was the last holder.
            unsafe {
                memory::release(self.world_ranks);
                memory::release(self.0);
            }
        }
    }
}

impl Group {
    #[inline(always)]
    pub fn key(object: Object, handle: usize) -> u64 {
        handle as u64 ^ (object as u64) << 62
    }

    /// How many ranks take part in its collectives.
    pub fn members(&self) -> u32 {
        self.shape.size
            + if self.shape.is_inter {
                self.shape.peers
            } else {
                0
            }
    }

    /// The number of the collective that is being called.
    pub fn next_collective(&self) -> u32 {
        let number = self.collectives.load(Relaxed);
        self.collectives.store(number.wrapping_add(1), Relaxed);
        number
    }

    /// The world's rank for `peer`, or [`NONE`]. `None` if it is no rank, as `MPI_PROC_NULL` is not.
    #[inline(always)]
    pub fn world_rank(&self, peer: i32, library: &Library) -> Option<u32> {
        let peer = Some(peer as u32).filter(|&peer| peer < self.shape.peers)?;
        if self.shape.is_world_order {
            return Some(peer);
        }
        // SAFETY: there is a slot for each peer.
        let slot = unsafe { self.world_ranks.add(peer as usize).as_ref() };
        if slot.load(Relaxed) == 0 {
            self.translate(peer..peer + 1, library);
        }
        Some(slot.load(Relaxed).checked_sub(2).unwrap_or(NONE))
    }

    #[cold]
    fn translate(&self, peers: core::ops::Range<u32>, library: &Library) -> Option<()> {
        let question = match self.object {
            Object::Communicator if self.shape.is_inter => library.questions.remote_group,
            Object::Communicator => library.questions.group,
            Object::Window => library.questions.window_group,
            Object::File => return None,
        };
        Ranks::of(question, self.handle, library)?.translate(peers, |peer, rank| {
            // SAFETY: callers pass peers, and there is a slot for each.
            let slot = unsafe { self.world_ranks.add(peer as usize).as_ref() };
            slot.store(rank.wrapping_add(2), Relaxed);
        })
    }

    /// Before the handle is freed: a receive from any source may still need any rank. The table's
    /// hold must be the caller's now.
    pub fn outlive_handle(&self, library: &Library) {
        if !self.shape.is_world_order && self.holders.load(Relaxed) > 1 {
            self.translate(0..self.shape.peers, library);
        }
    }
}

/// An `MPI_Group` of ours.
pub struct Ranks<'a>(usize, &'a Library);

impl<'a> Ranks<'a> {
    /// The group of a live communicator or window.
    fn of(question: Question, handle: usize, library: &'a Library) -> Option<Self> {
        // SAFETY: each such question takes a handle, and gives a group.
        Some(Self(unsafe { question.ask([handle]) }?, library))
    }

    pub fn of_world(library: &'a Library) -> Option<Self> {
        match library.session.load(Relaxed) {
            0 => Self::of(library.questions.group, library.world_handle(), library),
            ENDED_SESSION => None,
            session => {
                let arguments = [session, c"mpi://WORLD".as_ptr().expose_provenance()];
                // SAFETY: the session is open, and every one has this set.
                let group = unsafe { library.questions.session_group.ask(arguments) }?;
                Some(Self(group, library))
            }
        }
    }

    /// This process's rank, and the size.
    pub fn place(&self) -> Option<(u32, u32)> {
        let questions = &self.1.questions;
        // SAFETY: the group is live.
        unsafe { (questions.group_rank.ask([self.0])).zip(questions.group_size.ask([self.0])) }
    }

    /// Gives each of these ranks with that of the world, or [`NONE`].
    fn translate(
        &self,
        ranks: core::ops::Range<u32>,
        mut each: impl FnMut(u32, u32),
    ) -> Option<()> {
        const AT_ONCE: usize = 64;
        let world = Self::of_world(self.1)?;
        for first in ranks.clone().step_by(AT_ONCE) {
            let count = AT_ONCE.min((ranks.end - first) as usize);
            let from: [u32; AT_ONCE] = core::array::from_fn(|index| first + index as u32);
            let mut to = [0i32; AT_ONCE];
            let arrays = [
                from.as_ptr().expose_provenance(),
                to.as_mut_ptr().expose_provenance(),
            ];
            let arguments = [self.0, count, arrays[0], world.0, arrays[1]];
            // SAFETY: both groups are live, and both arrays hold `count` ranks.
            unsafe { self.1.questions.translate.call(arguments) }.then_some(())?;
            for (rank, in_world) in from.into_iter().zip(to).take(count) {
                each(rank, in_world.try_into().unwrap_or(NONE));
            }
        }
        Some(())
    }
}

impl Drop for Ranks<'_> {
    fn drop(&mut self) {
        let group = (&raw mut self.0).expose_provenance();
        // SAFETY: the group is ours. A handle of four bytes is the word's lower half.
        unsafe { self.1.questions.free_group.call([group; 5]) };
    }
}

impl Shape {
    /// That of a live communicator.
    pub fn of(handle: usize, library: &Library) -> Option<Self> {
        // SAFETY: each of these takes a communicator, and gives an `int`.
        let ask = |question: Question| unsafe { question.ask::<u32, 1>([handle]) };
        let questions = &library.questions;
        let (size, is_inter) = (ask(questions.size)?, ask(questions.is_inter)? != 0);
        Some(Self {
            rank: ask(questions.rank)?,
            size,
            peers: if is_inter {
                ask(questions.remote_size)?
            } else {
                size
            },
            is_inter,
            is_world_order: false,
        })
    }

    /// A hash of a live communicator's first `most` members on each side, the same on all of them.
    pub fn fingerprint(self, handle: usize, most: u32, library: &Library) -> Option<u64> {
        let side = |question, size: u32| {
            let mut hash = u64::from(size);
            let ranks = Ranks::of(question, handle, library)?;
            ranks.translate(0..size.min(most), |_, rank| hash = mix(hash, rank.into()))?;
            Some(hash)
        };
        let remote = match self.is_inter {
            true => side(library.questions.remote_group, self.peers)?,
            false => 0,
        };
        Some(side(library.questions.group, self.size)?.wrapping_add(remote))
    }
}
