//! Finds the runtime that a module's calls would have reached without us.
//!
//! A Python process can hold several, each private to a wheel and under a name of its own. A team
//! that one starts is unknown to the others, so the wrong choice would change the program's
//! results.

use core::ffi::{CStr, c_int, c_void};
use core::ops::Range;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicU64};

use ergscope_adapter_freestanding::{find, loaded, look_up, symbol};

use super::ENTRIES;
use super::module::Module;

/// Every runtime defines it, and tools that wrap a runtime have no reason to.
const HALLMARK: &CStr = c"omp_get_thread_num";

/// Where one module's calls go. It is never freed.
pub struct Binding {
    code: Range<usize>,
    entries: [usize; ENTRIES.len()],
    /// The runtime reports its regions itself.
    pub has_ompt: bool,
    /// A barrier, if the module makes tasks and one may be added to its regions.
    pub finish_tasks: Option<extern "C" fn()>,
    /// What [`CLOSED`] was when this was last known to be right.
    checked: AtomicU64,
    older: *mut Binding,
}

static NEWEST: AtomicPtr<Binding> = AtomicPtr::new(null_mut());

/// How often a library may have gone, and left its addresses to another.
static CLOSED: AtomicU64 = AtomicU64::new(0);

fn close(handle: *mut c_void) -> c_int {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
    if NEXT.load(Relaxed).is_null() {
        NEXT.store(symbol(libc::RTLD_NEXT, c"dlclose"), Relaxed);
    }
    // SAFETY: it is `dlclose`, and null is `None`.
    let next: Option<extern "C" fn(*mut c_void) -> c_int> =
        unsafe { core::mem::transmute(NEXT.load(Relaxed)) };
    next.map_or(0, |next| next(handle))
}

/// Counts the calls. Asking the loader for its own count would take its lock at every fork.
#[unsafe(no_mangle)]
extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    let result = close(handle);
    CLOSED.fetch_add(1, Relaxed);
    result
}

fn known() -> impl Iterator<Item = &'static Binding> {
    // SAFETY: a pointer in the list is null, or to a binding that is whole and never freed.
    let follow = |binding: *mut Binding| unsafe { binding.as_ref() };
    core::iter::successors(follow(NEWEST.load(Acquire)), move |it| follow(it.older))
}

fn place_of(address: *mut c_void) -> Option<libc::Dl_info> {
    let mut place = core::mem::MaybeUninit::uninit();
    // SAFETY: any address may be asked about, and a success fills the place.
    unsafe { (libc::dladdr(address, place.as_mut_ptr()) != 0).then(|| place.assume_init()) }
}

/// The runtime that defines the function at `address`, which it keeps loaded.
fn runtime_at(address: *mut c_void) -> Option<*mut c_void> {
    // An import that is not bound yet points into the middle of its own module.
    let place = place_of(address).filter(|place| place.dli_saddr == address)?;
    // SAFETY: the loader's file names end in NUL.
    let library = loaded(unsafe { CStr::from_ptr(place.dli_fname) })?;
    let hallmark = place_of(symbol(library, HALLMARK));
    if hallmark.is_some_and(|hallmark| hallmark.dli_fbase == place.dli_fbase) {
        return Some(library);
    }
    close(library);
    None
}

/// The runtime that the library of this name finds among its own dependencies.
fn runtime_of(name: &CStr) -> Option<*mut c_void> {
    let library = loaded(name)?;
    let runtime = runtime_at(symbol(library, HALLMARK));
    close(library);
    runtime
}

/// The handle in which to look up a module's calls.
fn scope_of(module: &Module) -> *mut c_void {
    let global = symbol(libc::RTLD_NEXT, HALLMARK);
    // The loader's own choice holds even if another runtime has become global since.
    let mut imports = module.imports();
    let bound = imports.find_map(|(name, address)| {
        let is_openmp = name.starts_with(b"omp_") || name.starts_with(b"GOMP_");
        is_openmp.then(|| runtime_at(address))?
    });
    match bound {
        Some(runtime) if symbol(runtime, HALLMARK) != global => runtime,
        // That way leads through any other tool that stands in front of the runtime.
        _ if !global.is_null() => libc::RTLD_NEXT,
        // The last resort is for a library that relies on its loader's dependencies.
        _ => runtime_of(module.name())
            .or_else(|| Module::runtimes().find_map(|it| runtime_of(it.name())))
            .unwrap_or(libc::RTLD_NEXT),
    }
}

impl Binding {
    /// For the module that holds the code at `address`.
    #[inline]
    pub fn of(address: usize) -> Option<&'static Self> {
        let closed = CLOSED.load(Relaxed);
        let is_current = |it: &&Self| it.checked.load(Relaxed) == closed;
        let found = known().find(|it| it.code.contains(&address) && is_current(it));
        found.or_else(|| Self::learn(address, closed))
    }

    pub fn entry(&self, index: usize) -> usize {
        self.entries.get(index).copied().unwrap_or(0)
    }

    #[cold]
    #[inline(never)]
    fn learn(address: usize, closed: u64) -> Option<&'static Self> {
        let new = look_up(|| Self::new(address));
        let facts = |it: &Self| (it.code.clone(), it.entries, it.finish_tasks.is_some());
        let binding = known().find(|&it| facts(it) == facts(&new));
        let binding = binding.or_else(|| new.publish())?;
        binding.checked.store(closed, Relaxed);
        Some(binding)
    }

    fn new(address: usize) -> Self {
        // Code from a JIT compiler is in no module.
        let module = Module::holding(address);
        let scope = module.as_ref().map_or(libc::RTLD_NEXT, scope_of);
        let imports = |start: &[u8]| {
            let mut imports = module.iter().flat_map(Module::imports);
            imports.any(|(name, _)| name.starts_with(start))
        };
        // Threads that leave a cancelled region would not all come to a barrier.
        let has_tasks = imports(b"GOMP_task") && !imports(b"GOMP_cancel");
        let mut entries = [0; ENTRIES.len()];
        for (entry, name) in entries.iter_mut().zip(ENTRIES) {
            *entry = symbol(scope, name).addr();
        }
        let home = |name| place_of(symbol(scope, name)).map(|place| place.dli_fbase);
        Self {
            code: module.map_or(address..address + 1, |module| module.addresses()),
            entries,
            has_ompt: home(c"__kmpc_fork_call") == home(c"GOMP_barrier"),
            // SAFETY: the function has this type.
            finish_tasks: unsafe { find(scope, c"GOMP_barrier") }.filter(|_| has_tasks),
            checked: AtomicU64::new(u64::MAX),
            older: null_mut(),
        }
    }

    fn publish(self) -> Option<&'static Self> {
        let binding = crate::allocate(self)?.as_ptr();
        let _ = NEWEST.fetch_update(AcqRel, Acquire, |older| {
            // SAFETY: no other thread can reach it yet.
            unsafe { (*binding).older = older };
            Some(binding)
        });
        // SAFETY: it is whole, and never freed.
        unsafe { binding.as_ref() }
    }
}
