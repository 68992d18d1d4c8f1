//! What one thread reads.

use core::ffi::c_void;
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{AcqRel, Acquire};

use ergscope_wire::adapter::Observed;

use super::list::{List, leak};
use super::plugin::Counter;
use super::{Sources, papi, usage, while_running};

/// In a thread's key: it has ended, or had no memory.
const GONE: *mut c_void = core::ptr::dangling_mut();

/// The threads with asynchronous counters, which are kept until the process ends.
static WITH_SERIES: AtomicPtr<Thread> = AtomicPtr::new(null_mut());

pub struct Thread {
    counters: List<Counter>,
    set: Option<papi::Set>,
    usage: usage::Totals,
    is_main: bool,
    next: *mut Self,
}

impl Thread {
    /// Opens the calling thread's counters, and gives what its key now holds.
    pub fn start(sources: &'static Sources, is_main: bool) -> *mut c_void {
        let mut counters = List::default();
        for plugin in sources.plugins.iter() {
            plugin.add_counters(sources.recorder, is_main, &mut counters);
        }
        let thread = leak(Self {
            counters,
            set: sources.papi.as_ref().and_then(|papi| papi.open(is_main)),
            usage: usage::Totals::default(),
            is_main,
            next: null_mut(),
        });
        let own = thread.map_or(GONE, |thread| {
            let (has_series, own) = (thread.has_series(), core::ptr::from_mut(thread));
            if has_series {
                // SAFETY: the list is only walked once no thread is inside `while_running`.
                unsafe { (*own).next = WITH_SERIES.swap(own, AcqRel) };
            }
            own.cast()
        });
        // SAFETY: the key was created.
        unsafe { libc::pthread_setspecific(sources.thread_key, own) };
        own
    }

    fn has_series(&self) -> bool {
        self.counters.iter().any(Counter::is_async)
    }

    pub fn read_own(sources: &'static Sources, give: &mut impl FnMut(Observed)) {
        // SAFETY: the key was created.
        let own = match unsafe { libc::pthread_getspecific(sources.thread_key) } {
            own if own.is_null() => Self::start(sources, false),
            own => own,
        };
        if own == GONE {
            return;
        }
        // SAFETY: `start` leaked it for this thread, and the recorder never nests its observer.
        let thread = unsafe { &mut *own.cast::<Self>() };
        if let Some(set) = &mut thread.set {
            set.read(give);
        }
        sources.usage.read(&mut thread.usage, thread.is_main, give);
        let ticks = sources.recorder.ticks();
        let values = thread.counters.iter_mut().filter_map(|it| it.read(ticks));
        values.for_each(give);
    }

    /// No thread may be reading any more.
    pub fn record_all_series(sources: &Sources) {
        let mut next = WITH_SERIES.load(Acquire);
        // SAFETY: the list holds leaked threads, which nothing else uses by now.
        while let Some(thread) = unsafe { next.as_mut() } {
            for counter in thread.counters.iter_mut().filter(|it| it.is_async()) {
                counter.record_series(sources.recorder, sources.start_ticks);
            }
            next = thread.next;
        }
    }
}

/// The destructor of the threads' key.
pub unsafe extern "C" fn on_exit(own: *mut c_void) {
    while_running(|sources| {
        // SAFETY: the key was created. `own` is `GONE` or this thread's, which unless it is in
        // `WITH_SERIES` is not used again.
        unsafe {
            // Later destructors may still end regions.
            libc::pthread_setspecific(sources.thread_key, GONE);
            if own == GONE {
                return;
            }
            let thread = own.cast::<Thread>();
            (*thread).set = None;
            if !(*thread).has_series() {
                thread.drop_in_place();
                libc::free(own);
            }
        }
    });
}
