//! The calls that start and end MPI, and that make and free communicators, windows and files.
//!
//! Members agree on a new one's number without a word between them: it follows from its parent's,
//! from how many collectives that has seen, and from its own first member.

use core::sync::atomic::Ordering::{Relaxed, Release};

use ergscope_adapter_freestanding::{look_up, narrow, symbol, variable};
use ergscope_wire::adapter::Text;
use ergscope_wire::mpi::{Kind, NONE, Record};

use crate::abi::{Family, OPEN_MPI_HANDLES};
use crate::call::Call;
use crate::functions::{Action, Role};
use crate::groups::{ENDED_SESSION, Group, Held, Object, Ranks, Shape};
use crate::memory::Scratch;
use crate::table::{hash_of, mix};

const MAX_VERSION_BYTES: usize = 8192;

impl Call<'_> {
    #[inline(never)]
    pub fn init(&mut self) -> Option<()> {
        self.pass()?;
        // From here on `MPI_Finalize` marks the end, and an open session does not.
        if self.library.session.swap(0, Relaxed) != 0 && self.library.sessions.load(Relaxed) > 0 {
            self.tell(Kind::Finalized, 0);
        }
        self.begin()?;
        self.meet(self.library.world()?);
        Some(())
    }

    /// For an MPI that was started out of our sight, as OpenSHMEM does.
    #[cold]
    pub fn start_late(&self) -> Option<()> {
        let questions = &self.library.questions;
        // SAFETY: both can be asked at any time.
        let flags = [questions.initialized, questions.finalized].map(|it| unsafe { it.ask([]) });
        (flags == [Some(1i32), Some(0)]).then_some(())?;
        self.begin()
    }

    #[inline(never)]
    pub fn join(&mut self) -> Option<()> {
        self.pass()?;
        let library = self.library;
        // Each session has a thread level of its own.
        library.is_threaded.store(true, Relaxed);
        let is_started = library.world().is_some() && library.session.load(Relaxed) == 0;
        if library.sessions.fetch_add(1, Relaxed) > 0 || is_started {
            return None;
        }
        library
            .session
            .store(self.handle_at(Role::Object, 0)?, Relaxed);
        self.begin()
    }

    #[inline(never)]
    pub fn leave(&mut self) -> Option<()> {
        let (library, ended) = (self.library, self.handle_at(Role::Object, 0));
        let sessions = library.sessions.fetch_sub(1, Relaxed);
        if ended == Some(library.session.load(Relaxed)) {
            library.session.store(ENDED_SESSION, Relaxed);
        }
        if sessions == 1 && library.session.load(Relaxed) != 0 {
            self.tell(Kind::Finalized, 0);
        }
        self.pass()
    }

    fn begin(&self) -> Option<()> {
        let library = self.library;
        // A program that is linked with Open MPI holds the copies of these that count.
        for (handle, name) in library.handles.iter().zip(OPEN_MPI_HANDLES) {
            if library.abi.family == Family::OpenMpi
                && let address @ 1.. = look_up(|| symbol(libc::RTLD_DEFAULT, name)) as usize
            {
                handle.store(address, Relaxed);
            }
        }
        if library.sessions.load(Relaxed) == 0 {
            // SAFETY: MPI has started.
            let level: i32 = unsafe { library.questions.thread_level.ask([]) }?;
            library
                .is_threaded
                .store(level > library.abi.serialized, Relaxed);
        }
        let (rank, size) = Ranks::of_world(library)?.place()?;
        if library.world().is_none() {
            let shape = Shape {
                rank,
                size,
                peers: size,
                is_inter: false,
                is_world_order: true,
            };
            // Where the launcher names the job, two jobs of one run get different numbers.
            let id = mix(hash_of(variable(c"PMIX_NAMESPACE")), size.into());
            let world = Held::new(Object::Communicator, library.world_handle(), id, shape)?;
            library.world.store(world.to_raw().as_ptr(), Release);
        }
        self.record(Record {
            kind: Kind::Started,
            peer: rank,
            members: size,
            ..Record::default()
        });
        self.tell_version()
    }

    fn tell_version(&self) -> Option<()> {
        let mut scratch = Scratch::<0>::new();
        let room = scratch.room(MAX_VERSION_BYTES + 1)?.as_ptr();
        // SAFETY: the room is zeroed, and longer than any ABI's version.
        let version = unsafe {
            (self.library.questions.version).ask::<i32, 1>([room.expose_provenance()])?;
            narrow(room.cast())
        };
        let first = version.split(|byte| b",\n".contains(byte)).next()?;
        (self.api.metadata)(Text::new(b"mpi.library"), Text::new(first));
        Some(())
    }

    fn tell(&self, kind: Kind, tag: u32) {
        self.record(Record {
            kind,
            tag,
            ..Record::default()
        });
    }

    #[inline(never)]
    pub fn finalize(&mut self) -> Option<()> {
        self.tell(Kind::Finalized, 0);
        self.pass()?;
        self.meet(self.library.world()?);
        Some(())
    }

    #[inline(never)]
    pub fn abort(&mut self) -> Option<()> {
        self.tell(Kind::Aborted, self.int(Role::Operation).unwrap_or(0) as u32);
        self.pass()
    }

    /// Records a collective that moves none of the program's data.
    pub fn meet(&self, group: &Group) {
        self.record(meeting(group));
    }

    /// The call's communicator, window or file, if it is known. It asks nothing of MPI, and so
    /// can come before the call, during which another thread may free the handle.
    #[inline(always)]
    pub fn known_group(&self) -> Option<Held> {
        let key = match self.handle(Role::Communicator) {
            Some(handle) if handle == self.library.world_handle() => {
                return self.library.world().map(Held::world);
            }
            Some(handle) => Group::key(Object::Communicator, handle),
            None if self.has(Role::Window) => {
                Group::key(Object::Window, self.handle(Role::Window)?)
            }
            None => Group::key(Object::File, self.word(Role::File)?),
        };
        // SAFETY: the table holds its groups.
        let hold = |group| unsafe { Held::another(group) };
        (self.library).with_known(|known| known.groups.get(key).map(hold))
    }

    /// After a call has succeeded: its communicator, whose making was not seen. So it is with
    /// `MPI_COMM_SELF`, with those that lead to other jobs and with those of extensions.
    #[cold]
    pub fn adopt_group(&self) -> Option<Held> {
        let handle = self.handle(Role::Communicator)?;
        let shape = Shape::of(handle, self.library)?;
        let members = shape.fingerprint(handle, u32::MAX, self.library)?;
        let id = mix(self.library.world()?.id, members);
        self.remember(Object::Communicator, handle, id, shape)
    }

    /// Makes the call, and returns its group if it succeeds.
    #[inline(always)]
    pub fn forward_in_group(&mut self) -> Option<Held> {
        let known = self.known_group();
        self.forward()?;
        known.or_else(|| self.adopt_group())
    }

    fn remember(&self, object: Object, handle: usize, id: u64, shape: Shape) -> Option<Held> {
        let group = self.or_lost(Held::new(object, handle, id, shape))?;
        self.forget(object, handle);
        let key = Group::key(object, handle);
        self.or_lost((self.library).with_known(|it| it.groups.insert(key, group.to_raw())))?;
        Some(group)
    }

    fn forget(&self, object: Object, handle: usize) -> Option<Held> {
        let key = Group::key(object, handle);
        let group = self.library.with_known(|known| known.groups.remove(key))?;
        // SAFETY: the table's hold passes to us.
        Some(unsafe { Held::from_raw(group) })
    }

    /// The handle that is made or freed, unless it is `MPI_COMM_NULL`.
    fn object(&self, object: Object) -> Option<usize> {
        match object {
            Object::File => self.pointer_at(Role::Object),
            _ => self.handle_at(Role::Object, 0),
        }
        .filter(|&handle| handle != self.library.null_handle())
    }

    #[inline(never)]
    pub fn make(&mut self, object: Object) -> Option<()> {
        let parent = self.forward_in_group()?;
        let record = meeting(&parent);
        self.begin_collective(record);
        let (handle, mut id) = (self.object(object)?, mix(parent.id, record.tag.into()));
        // A copy is not asked about, since that of `MPI_Comm_idup` is not ready.
        let mut shape = parent.shape;
        if self.action() == Action::Derive {
            shape = Shape::of(handle, self.library)?;
            id = mix(id, shape.fingerprint(handle, 1, self.library)?);
        }
        self.remember(object, handle, id, shape).map(drop)
    }

    /// A communicator that has no parent on which all its members call.
    #[inline(never)]
    pub fn assemble(&mut self) -> Option<()> {
        self.pass()?;
        let (library, handle) = (self.library, self.object(Object::Communicator)?);
        let shape = Shape::of(handle, library)?;
        let tag = self.int(Role::Tag).unwrap_or(-1);
        let key = mix(shape.fingerprint(handle, u32::MAX, library)?, tag as u64);
        let number = library.with_known(|known| {
            let number = known.assembled.remove(key).unwrap_or(0) + 1;
            known.assembled.insert(key, number).map(|()| number)
        });
        let id = mix(mix(library.world()?.id, key), self.or_lost(number)?);
        self.meet(&*self.remember(Object::Communicator, handle, id, shape)?);
        Some(())
    }

    /// It is forgotten first: once MPI has freed a handle, another thread can be given it.
    #[inline(never)]
    pub fn free(&mut self, object: Object) -> Option<()> {
        let group = self.object(object).and_then(|it| self.forget(object, it));
        group.as_ref().inspect(|it| it.outlive_handle(self.library));
        self.pass()?;
        self.meet(&*group.filter(|_| object != Object::Communicator)?);
        Some(())
    }
}

/// The record of the group's next collective, as yet without data.
pub fn meeting(group: &Group) -> Record {
    Record {
        kind: Kind::Loose,
        communicator: group.id,
        peer: NONE,
        tag: group.next_collective(),
        members: group.members(),
        ..Record::default()
    }
}
