//! One MPI library: the local questions that we ask it, and what we remember of its handles.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use ergscope_adapter_freestanding::elf::Symbols;

use crate::abi::Abi;
use crate::datatypes::Freed;
use crate::groups::Group;
use crate::memory;
use crate::requests::Pending;
use crate::table::Table;

/// A function of the library that neither communicates nor passes a stub, or 0 if it has none.
#[derive(Clone, Copy)]
pub struct Question(usize);

impl Question {
    /// The answer that the function leaves behind its last argument, which follows `arguments`.
    ///
    /// # Safety
    ///
    /// The arguments are valid for the function, and its last is a pointer to a `T`, or to a
    /// handle if `T` is `usize`.
    #[inline(always)]
    pub unsafe fn ask<T: Default, const N: usize>(self, arguments: [usize; N]) -> Option<T> {
        let mut answer = T::default();
        let mut words = [(&raw mut answer).expose_provenance(); 5];
        words.get_mut(..N)?.copy_from_slice(&arguments);
        // SAFETY: by this function's contract.
        unsafe { self.call(words) }.then_some(answer)
    }

    /// Whether it succeeds.
    ///
    /// # Safety
    ///
    /// The words are valid for the function, which ignores those that it does not take.
    #[inline(always)]
    pub unsafe fn call(self, [a, b, c, d, e]: [usize; 5]) -> bool {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> i32;
        // SAFETY: by this function's contract, and 0 is `None`.
        unsafe {
            let function = core::mem::transmute::<usize, Option<Function>>(self.0);
            function.is_some_and(|function| function(a, b, c, d, e) == 0)
        }
    }
}

macro_rules! questions {
    ($($field:ident: $name:literal,)*) => {
        /// All that we ever call.
        pub struct Questions { $(pub $field: Question,)* }

        impl Questions {
            fn find(find: impl Fn(&CStr) -> Question) -> Self {
                Self { $($field: find($name),)* }
            }
        }
    };
}

questions! {
    initialized: c"PMPI_Initialized",
    finalized: c"PMPI_Finalized",
    thread_level: c"PMPI_Query_thread",
    version: c"PMPI_Get_library_version",
    error_class: c"PMPI_Error_class",
    type_size: c"PMPI_Type_size_x",
    elements: c"PMPI_Get_elements_x",
    is_cancelled: c"PMPI_Test_cancelled",
    rank: c"PMPI_Comm_rank",
    size: c"PMPI_Comm_size",
    is_inter: c"PMPI_Comm_test_inter",
    remote_size: c"PMPI_Comm_remote_size",
    group: c"PMPI_Comm_group",
    remote_group: c"PMPI_Comm_remote_group",
    window_group: c"PMPI_Win_get_group",
    session_group: c"PMPI_Group_from_session_pset",
    group_rank: c"PMPI_Group_rank",
    group_size: c"PMPI_Group_size",
    translate: c"PMPI_Group_translate_ranks",
    free_group: c"PMPI_Group_free",
    topology: c"PMPI_Topo_test",
    dimensions: c"PMPI_Cartdim_get",
    shift: c"PMPI_Cart_shift",
    graph_degree: c"PMPI_Graph_neighbors_count",
    degrees: c"PMPI_Dist_graph_neighbors_count",
}

/// What is known of the handles that the program holds.
pub struct Known {
    /// By [`Group::key`].
    pub groups: Table<NonNull<Group>>,
    /// By a hash of their members: how many communicators have been assembled from them.
    pub assembled: Table<u64>,
    pub requests: Table<Pending>,
    /// By handle: the latest datatype that had it.
    pub freed: Table<Freed>,
}

pub struct Library {
    pub abi: Abi,
    pub questions: Questions,
    /// As [`Abi::handles`], but right for Open MPI too once it has started.
    pub handles: [AtomicUsize; 5],
    /// `MPI_COMM_WORLD`, or null until MPI has started. It is never freed.
    pub world: AtomicPtr<Group>,
    /// Without `MPI_Init`: the first session, and how many are open.
    pub session: AtomicUsize,
    pub sessions: AtomicUsize,
    /// Whether threads may call at once.
    pub is_threaded: AtomicBool,
    /// The last number given to a request. It changes under the lock.
    pub last_request: AtomicU64,
    /// While threads may call at once: the datatypes freed, and the threads that ask about one.
    pub types_freed: AtomicU64,
    pub asking: AtomicUsize,
    is_locked: AtomicBool,
    known: UnsafeCell<Known>,
}

impl Library {
    /// `None` if it is of no known family, or older than MPI 3. Call it before the stubs are set.
    pub fn recognise(symbols: Symbols<'_>) -> Option<&'static Self> {
        let abi = Abi::of(symbols)?;
        let questions = Questions::find(|name| Question(symbols.address_of(name).unwrap_or(0)));
        (questions.type_size.0 != 0).then_some(())?;
        let library = memory::boxed(Self {
            abi,
            questions,
            handles: abi.handles.map(AtomicUsize::new),
            world: AtomicPtr::default(),
            session: AtomicUsize::new(0),
            sessions: AtomicUsize::new(0),
            is_threaded: AtomicBool::new(true),
            last_request: AtomicU64::new(0),
            types_freed: AtomicU64::new(0),
            asking: AtomicUsize::new(0),
            is_locked: AtomicBool::new(false),
            known: UnsafeCell::new(Known {
                groups: Table::new(),
                assembled: Table::new(),
                requests: Table::new(),
                freed: Table::new(),
            }),
        })?;
        // SAFETY: it is never freed.
        Some(unsafe { library.as_ref() })
    }

    #[inline(always)]
    pub fn world(&self) -> Option<&'static Group> {
        // SAFETY: it is null, or lasts.
        unsafe { self.world.load(Acquire).as_ref() }
    }

    #[inline(always)]
    pub fn world_handle(&self) -> usize {
        self.handles[0].load(Relaxed)
    }

    pub fn null_handle(&self) -> usize {
        self.handles[1].load(Relaxed)
    }

    pub fn byte_handle(&self) -> usize {
        self.handles[2].load(Relaxed)
    }

    pub fn no_op_handle(&self) -> usize {
        self.handles[3].load(Relaxed)
    }

    pub fn null_type_handle(&self) -> usize {
        self.handles[4].load(Relaxed)
    }

    /// `work` must not call MPI, which may hold a lock of its own while a callback waits for ours.
    #[inline(always)]
    pub fn with_known<T>(&self, work: impl FnOnce(&mut Known) -> T) -> T {
        let is_threaded = self.is_threaded.load(Relaxed);
        while is_threaded && self.is_locked.swap(true, Acquire) {
            // SAFETY: it has no preconditions.
            unsafe { libc::sched_yield() };
        }
        // SAFETY: we hold the lock, or the program has promised MPI one call at a time.
        let result = work(unsafe { &mut *self.known.get() });
        self.is_locked.store(false, Release);
        result
    }
}
