//! Remembers, for each module, the runtime's functions that its calls go on to.

use core::ffi::{c_int, c_void};
use core::ops::Range;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU64};

use ergscope_adapter_freestanding::elf::find_object;
use ergscope_adapter_freestanding::look_up;

use super::ENTRIES;
use super::scope::{Module, Scope, close};

/// Where one module's calls go. It is never freed.
pub struct Binding {
    code: Range<usize>,
    scope: Scope,
    entries: [usize; ENTRIES.len()],
    /// The runtime reports its regions itself.
    pub has_ompt: bool,
    /// A barrier, if the module makes tasks and one may be added to its regions.
    pub finish_tasks: Option<extern "C" fn()>,
    /// What [`CLOSED`] was when this was last known to be right.
    checked: AtomicU64,
    is_runtime_kept: AtomicBool,
    older: *mut Binding,
}

static NEWEST: AtomicPtr<Binding> = AtomicPtr::new(null_mut());

/// How often a library may have gone, and left its addresses to another.
static CLOSED: AtomicU64 = AtomicU64::new(0);

/// The process that last walked the loader's list. A forked child may have inherited its lock taken.
static WALKER: AtomicI32 = AtomicI32::new(0);

fn pid() -> i32 {
    // SAFETY: it has no arguments and cannot fail.
    unsafe { libc::getpid() }
}

/// To open a runtime that has been finalised would run its constructors again.
static IS_EXITING: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = {
    extern "C" fn on_exit() {
        IS_EXITING.store(true, Relaxed);
    }
    on_exit
};

/// Counts the calls that may unload something, which spares each parallel region the loader's lock.
#[unsafe(no_mangle)]
extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    // The loader has bound the modules to us, so it does not know that they need their runtimes.
    for binding in known().filter(|it| !it.is_runtime_kept.load(Acquire)) {
        if !IS_EXITING.load(Relaxed) && look_up(|| binding.scope.keep_loaded()) {
            binding.is_runtime_kept.store(true, Release);
        }
    }
    let asks = WALKER.load(Relaxed) == pid();
    let unloaded = || asks.then(|| find_object(|it| Some(it.changes().1)));
    let (before, result) = (unloaded(), close(handle));
    CLOSED.fetch_add((!asks || unloaded() != before).into(), Relaxed);
    result
}

fn known() -> impl Iterator<Item = &'static Binding> {
    // SAFETY: a pointer in the list is null, or to a binding that is whole and never freed.
    let follow = |binding: *mut Binding| unsafe { binding.as_ref() };
    core::iter::successors(follow(NEWEST.load(Acquire)), move |it| follow(it.older))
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
        let new = Self::new(Module::holding(address));
        WALKER.store(pid(), Relaxed);
        let facts = |it: &Self| (it.code.clone(), it.entries, it.finish_tasks.is_some());
        let binding = known().find(|&it| facts(it) == facts(&new));
        let binding = binding.or_else(|| new.publish())?;
        binding.checked.store(closed, Relaxed);
        Some(binding)
    }

    fn new(module: Module) -> Self {
        let scope = module.scope();
        let mut entries = [0; ENTRIES.len()];
        for (entry, name) in entries.iter_mut().zip(ENTRIES) {
            *entry = scope.find(name);
        }
        // SAFETY: the function has this type, and 0 is `None`.
        let barrier: Option<extern "C" fn()> =
            unsafe { core::mem::transmute(scope.find(c"GOMP_barrier")) };
        Self {
            code: module.code,
            scope,
            entries,
            has_ompt: scope.has_ompt(),
            finish_tasks: barrier.filter(|_| module.can_finish_tasks),
            checked: AtomicU64::new(u64::MAX),
            is_runtime_kept: AtomicBool::new(false),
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
