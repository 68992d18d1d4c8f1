//! Finds the runtime that a module's calls would have reached without us.
//!
//! A Python process can hold several, each private to a wheel and under a name of its own. A team
//! that one starts is unknown to the others, so the wrong choice would change the program's
//! results.
//!
//! The loader is asked only where the objects themselves leave a doubt. Its lock may be held by a
//! `dlopen` whose constructors wait for this very thread.

use core::ffi::{CStr, c_void};
use core::ops::Range;
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_adapter_freestanding::elf::{Object, Symbols, each_object, find_object, object_at};
use ergscope_adapter_freestanding::{loaded, look_up, symbol};

/// Every runtime defines it, and tools that wrap a runtime have no reason to.
const HALLMARK: &CStr = c"omp_get_thread_num";

/// Both runtimes and such tools define it.
const START: &CStr = c"GOMP_parallel";

/// The program or library that holds a parallel region.
pub struct Module {
    pub code: Range<usize>,
    /// Whether it makes tasks, and all threads of its teams would come to a barrier.
    pub can_finish_tasks: bool,
    /// What the loader has bound its other calls to, if it has yet.
    runtime: Option<Runtime>,
}

/// A runtime, by its first address.
#[derive(Clone, Copy, PartialEq)]
pub struct Runtime(usize);

/// Where a module's calls are looked up.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Runtime(Runtime),
    /// The global objects after this one, which takes in any tool in front of the runtime.
    Next,
}

/// libc's `dlclose`.
pub fn close(handle: *mut c_void) -> libc::c_int {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    if NEXT.load(Relaxed).is_null() {
        NEXT.store(symbol(libc::RTLD_NEXT, c"dlclose"), Relaxed);
    }
    // SAFETY: it is `dlclose`, and null is `None`.
    let next: Option<extern "C" fn(*mut c_void) -> libc::c_int> =
        unsafe { core::mem::transmute(NEXT.load(Relaxed)) };
    next.map_or(0, |next| next(handle))
}

/// A handle of the object at `address`, which must stay loaded meanwhile.
fn open(address: usize) -> Option<*mut c_void> {
    let path = object_at(address, |object| Some(object.path().as_ptr()))?;
    // SAFETY: the path ends in NUL, and lasts as long as its object.
    loaded(unsafe { CStr::from_ptr(path) })
}

fn defines(object: Object<'_>, name: &CStr) -> bool {
    object.symbols().is_some_and(|it| it.find(name).is_some())
}

impl Module {
    /// Code from a JIT compiler counts as a module of one byte.
    pub fn holding(address: usize) -> Self {
        object_at(address, |object| object.symbols().map(Self::of)).unwrap_or(Self {
            code: address..address + 1,
            can_finish_tasks: false,
            runtime: None,
        })
    }

    fn of(symbols: Symbols<'_>) -> Self {
        let imports = |start: &'static [u8]| {
            let bindings = symbols.object.bindings();
            bindings.filter(move |&(_, index)| symbols.name(index).starts_with(start))
        };
        let uses = |start| imports(start).next().is_some();
        let runtime = (imports(b"omp_").chain(imports(b"GOMP_"))).find_map(|(place, _)| {
            // SAFETY: the loader writes this word, so it is mapped; and it is aligned.
            let target = unsafe { (place as *const usize).read_volatile() };
            // An import that is not bound yet points into its own module.
            Runtime::at(target).filter(|_| !symbols.object.extent().contains(&target))
        });
        Self {
            code: symbols.object.extent(),
            // Threads that leave a cancelled region would not all come to a barrier.
            can_finish_tasks: uses(b"GOMP_task") && !uses(b"GOMP_cancel"),
            runtime,
        }
    }

    pub fn scope(&self) -> Scope {
        let plain = self.runtime.or_else(Runtime::only);
        if let Some(runtime) = plain.filter(|_| !has_other_tool()) {
            return Scope::Runtime(runtime);
        }
        look_up(|| self.scope_by_the_loader())
    }

    fn scope_by_the_loader(&self) -> Scope {
        let global = Runtime::at(symbol(libc::RTLD_NEXT, HALLMARK).addr());
        let private = match self.runtime {
            // The loader's own choice holds even if another runtime has become global since.
            Some(bound) => Some(bound).filter(|&bound| Some(bound) != global),
            None if global.is_some() => None,
            // The last resort is for a library that relies on its loader's dependencies.
            None => self.dependency().or_else(|| find_object(Runtime::of)),
        };
        private.map_or(Scope::Next, Scope::Runtime)
    }

    /// The runtime among its own dependencies.
    fn dependency(&self) -> Option<Runtime> {
        let library = open(self.code.start)?;
        let runtime = Runtime::at(symbol(library, HALLMARK).addr());
        close(library);
        runtime
    }
}

fn has_other_tool() -> bool {
    static OURS: u8 = 0;
    let is_tool = |object: Object<'_>| {
        defines(object, START)
            && !defines(object, HALLMARK)
            && !object.extent().contains(&(&raw const OURS).addr())
    };
    find_object(|object| is_tool(object).then_some(())).is_some()
}

impl Runtime {
    fn of(object: Object<'_>) -> Option<Self> {
        (defines(object, HALLMARK) && defines(object, START)).then(|| Self(object.extent().start))
    }

    fn at(address: usize) -> Option<Self> {
        object_at(address, Self::of)
    }

    /// `None` unless exactly one is loaded.
    fn only() -> Option<Self> {
        let (mut last, mut count) = (None, 0);
        each_object(|object| {
            if let Some(runtime) = Self::of(object) {
                (last, count) = (Some(runtime), count + 1);
            }
            true
        });
        last.filter(|_| count == 1)
    }
}

impl Scope {
    /// The address of a function, or 0.
    pub fn find(self, name: &CStr) -> usize {
        match self {
            Self::Runtime(Runtime(start)) => {
                object_at(start, |object| object.symbols()?.address_of(name)).unwrap_or(0)
            }
            Self::Next => look_up(|| symbol(libc::RTLD_NEXT, name)).addr(),
        }
    }

    /// Whether its runtime is LLVM's, which also has GCC's functions.
    pub fn has_ompt(self) -> bool {
        let home = |name| object_at(self.find(name), |object| Some(object.extent()));
        home(c"__kmpc_fork_call") == home(c"GOMP_barrier")
    }

    /// Keeps its runtime from being unloaded, unless that is gone. It takes the loader's lock.
    pub fn keep_loaded(self) -> bool {
        match self {
            Self::Runtime(it) => Runtime::at(it.0) == Some(it) && open(it.0).is_some(),
            Self::Next => true,
        }
    }
}
