//! One call of the C library: its arguments by role, and the records that it leaves.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_wire::adapter::Api;
use ergscope_wire::mpi::Record;

use crate::abi::Family;
use crate::dispatch::{Entry, Open};
use crate::functions::{Action, Role};
use crate::groups::Object;
use crate::library::Library;
use crate::memory::Scratch;
use crate::stubs::Frame;

/// A call whose region is open. Each action forwards it once.
///
/// Handles are only put to MPI after the call has succeeded, so that an error is the call's own
/// and reaches the handler that the program expects.
pub struct Call<'a> {
    entry: &'a Entry,
    frame: Frame,
    pub api: &'a Api,
    pub library: &'static Library,
    name: u32,
    pub start_ticks: u64,
    /// The library's count when the call began.
    pub types_freed: u64,
    result: usize,
}

/// A status that MPI has filled in.
#[derive(Clone, Copy)]
pub struct Status(NonNull<u8>);

impl<'a> Call<'a> {
    /// # Safety
    ///
    /// `frame` is that of a call of the entry's stub, so its arguments are as MPI demands.
    #[inline(always)]
    pub unsafe fn new(entry: &'a Entry, frame: Frame, api: &'a Api, open: Open) -> Self {
        Self {
            entry,
            frame,
            api,
            library: entry.library,
            name: open.name,
            start_ticks: open.start_ticks,
            types_freed: entry.library.types_freed.load(Relaxed),
            result: 0,
        }
    }

    /// Makes the call, closes its region, records what it did and returns its result.
    #[inline(always)]
    pub fn run(mut self) -> usize {
        use Action::*;
        match self.action() {
            Time => self.pass(),
            Init => self.init(),
            Join => self.join(),
            _ if self.library.world().is_none() && self.start_late().is_none() => self.pass(),
            Finalize => self.finalize(),
            Abort => self.abort(),
            Leave => self.leave(),
            Duplicate | Derive => self.make(Object::Communicator),
            NewWindow => self.make(Object::Window),
            NewFile => self.make(Object::File),
            Assemble => self.assemble(),
            Free => self.free(Object::Communicator),
            FreeWindow => self.free(Object::Window),
            FreeFile => self.free(Object::File),
            FreeType => self.free_type(),
            Send => self.send(),
            Receive | Probe | Match if !self.has(Role::Request) => self.receive(),
            Receive | Probe | Match => self.post(),
            SendReceive => self.send_receive(),
            Start => self.start(),
            FinishAll | FinishAny | FinishSome => self.finish(),
            Cancel => self.cancel(),
            Abandon => self.abandon(),
            Meet | Barrier | Broadcast | Reduce | Allreduce | Scan | Exscan | Gather | Scatter
            | Allgather | Alltoall | ReduceScatter | GatherNear | SwapNear => self.collective(),
            Put | Get | Fetch | Compare => self.one_sided(),
            Read | ReadAll | Write | WriteAll => self.file(),
        };
        self.result
    }

    /// Makes the call and closes its region. `None` if it fails.
    #[inline(always)]
    pub fn forward(&mut self) -> Option<()> {
        // SAFETY: by the contract of `new`.
        self.result = unsafe { self.entry.forward(self.frame) };
        (self.api.exit)(self.name);
        (self.result as i32 == 0).then_some(())
    }

    /// [`Self::forward`], out of line for the calls that are not in a hurry.
    #[inline(never)]
    pub fn pass(&mut self) -> Option<()> {
        self.forward()
    }

    /// Whether the call failed only in that a message was longer than its buffer.
    #[cold]
    pub fn was_truncated(&self) -> Option<()> {
        (self.error_class()? == self.library.abi.truncated).then_some(())
    }

    /// Whether a wait or test that failed has ended the request with this status all the same.
    #[cold]
    pub fn has_ended(&self, status: Status) -> bool {
        let (abi, class) = (&self.library.abi, self.error_class());
        class == Some(abi.truncated)
            || class == Some(abi.in_status) && status.field::<i32>(abi.source_at + 2) != abi.pending
    }

    fn error_class(&self) -> Option<i32> {
        // SAFETY: the code is MPI's own.
        unsafe { self.library.questions.error_class.ask([self.result]) }
    }

    #[inline(always)]
    pub fn record(&self, record: Record) {
        let (argument, words) = Record {
            call: self.name,
            start_ticks: self.start_ticks,
            ..record
        }
        .to_words();
        (self.api.mpi)(argument, &words);
    }

    /// Counts a record as lost if `kept` is `None`, for want of memory.
    #[inline(always)]
    pub fn or_lost<T>(&self, kept: Option<T>) -> Option<T> {
        if kept.is_none() {
            (self.api.dropped)(1);
        }
        kept
    }

    #[inline(always)]
    pub fn action(&self) -> Action {
        self.entry.function.action
    }

    pub fn is_persistent(&self) -> bool {
        self.entry.function.is_persistent
    }

    #[inline(always)]
    pub fn has(&self, role: Role) -> bool {
        self.entry.function.place(role).is_some()
    }

    #[inline(always)]
    pub fn word(&self, role: Role) -> Option<usize> {
        // SAFETY: the table gives only places that the function has.
        Some(unsafe { self.frame.argument(self.entry.function.place(role)?).read() })
    }

    #[inline(always)]
    pub fn int(&self, role: Role) -> Option<i32> {
        self.word(role).map(|word| word as i32)
    }

    #[inline(always)]
    pub fn handle(&self, role: Role) -> Option<usize> {
        self.word(role).map(|word| self.library.abi.handle(word))
    }

    #[inline(always)]
    pub fn count(&self, role: Role) -> Option<u64> {
        let word = self.word(role)?;
        Some(match self.entry.function.is_large {
            true => word as u64,
            false => u64::from(word as u32),
        })
    }

    /// An item of the array in this role, which callers know to be that long.
    #[inline(always)]
    fn item<T>(&self, role: Role, index: usize) -> Option<T> {
        // SAFETY: by the contract of `new`.
        Some(unsafe {
            NonNull::new(self.word(role)? as *mut T)?
                .add(index)
                .read_unaligned()
        })
    }

    #[inline(always)]
    pub fn int_at(&self, role: Role, index: usize) -> Option<i32> {
        self.item(role, index)
    }

    #[inline(always)]
    pub fn handle_at(&self, role: Role, index: usize) -> Option<usize> {
        match self.library.abi.handle_bytes {
            4 => self.item(role, index).map(|handle: u32| handle as usize),
            _ => self.item(role, index),
        }
    }

    /// Copies the first handles of the array in this role, or zeros if there is none.
    ///
    /// # Safety
    ///
    /// The array and `to` must both be `length` long.
    #[inline(always)]
    pub unsafe fn copy_handles(&self, role: Role, length: usize, to: *mut usize) {
        // SAFETY: by the caller's promise.
        unsafe {
            match (self.word(role).unwrap_or(0), self.library.abi.handle_bytes) {
                (0, _) => to.write_bytes(0, length),
                (from, 4) => (0..length).for_each(|at| {
                    *to.add(at) = (from as *const u32).add(at).read_unaligned() as usize
                }),
                (from, _) => (0..length)
                    .for_each(|at| *to.add(at) = (from as *const usize).add(at).read_unaligned()),
            }
        }
    }

    /// The handle of a file is a pointer in every ABI.
    pub fn pointer_at(&self, role: Role) -> Option<usize> {
        self.item(role, 0)
    }

    pub fn count_at(&self, role: Role, index: usize) -> Option<u64> {
        match self.entry.function.is_large {
            true => self.item(role, index),
            false => self.item(role, index).map(|count: u32| count.into()),
        }
    }

    /// The call's `count` statuses, which are ours if the program ignores them.
    #[inline(always)]
    pub fn statuses<const WORDS: usize>(
        &self,
        count: usize,
        scratch: &mut Scratch<WORDS>,
    ) -> Option<Status> {
        let (abi, given) = (&self.library.abi, self.word(Role::Status)?);
        if given != abi.status_ignore {
            return NonNull::new(given as *mut u8).map(Status);
        }
        let room = self.or_lost(scratch.room(count * abi.status_bytes))?;
        let place = self
            .frame
            .argument(self.entry.function.place(Role::Status)?);
        // SAFETY: a callee owns its arguments, and the scratch outlasts the call.
        unsafe { place.write(room.as_ptr().expose_provenance()) };
        Some(Status(room))
    }
}

impl Status {
    /// A later one of the same array.
    #[inline(always)]
    pub fn at(self, index: usize, library: &Library) -> Self {
        // SAFETY: callers stay within the count that they gave to `statuses`.
        Self(unsafe { self.0.add(index * library.abi.status_bytes) })
    }

    /// Fortran's are only aligned as `int`s.
    #[inline(always)]
    fn field<T>(self, ints: usize) -> T {
        // SAFETY: callers go by the ABI's layout.
        unsafe { self.0.add(4 * ints).cast().read_unaligned() }
    }

    #[inline(always)]
    pub fn source_and_tag(self, library: &Library) -> [i32; 2] {
        self.field(library.abi.source_at)
    }

    #[inline(always)]
    pub fn bytes(self, library: &Library) -> Option<u64> {
        match library.abi.family {
            Family::OpenMpi => Some(self.field(4)),
            Family::Mpich => {
                let [low, high_and_cancelled] = self.field::<[u32; 2]>(0).map(u64::from);
                Some(high_and_cancelled >> 1 << 32 | low)
            }
            // SAFETY: the status is whole.
            Family::Standard => unsafe {
                let status = self.0.as_ptr().expose_provenance();
                (library.questions.elements).ask([status, library.byte_handle()])
            },
        }
    }

    pub fn is_cancelled(self, library: &Library) -> bool {
        let status = self.0.as_ptr().expose_provenance();
        // SAFETY: the status is whole.
        unsafe { library.questions.is_cancelled.ask([status]) }.is_some_and(|flag: i32| flag != 0)
    }
}
