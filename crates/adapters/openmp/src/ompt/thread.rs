//! The constructs that one thread is in, and their regions.

use core::ffi::c_void;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use ergscope_adapter_freestanding::Recorder;

use super::fork::{Fork, Place};
use super::stack::Stack;

#[derive(Clone, Copy)]
enum Construct {
    /// A parallel region that this thread started.
    Primary(Fork),
    /// One that it helps with, away from regions of its own.
    Worker {
        fork: Fork,
        own_path: u32,
    },
    Task(Task),
    /// A loop, or sections.
    Work,
    Wait,
}

#[derive(Clone, Copy)]
struct Task {
    id: usize,
    /// The task that it interrupted, and the regions that were open then.
    prior: usize,
    prior_path: u32,
    /// The regions that it runs under.
    base: u32,
    was_asleep: bool,
}

/// A worker at a region's last barrier. The runtime only says that it has left when it next has
/// work, however late that is. So it closes its regions, and fills the wait in afterwards.
#[derive(Clone, Copy)]
struct Sleep {
    path: u32,
    since_ticks: u64,
}

pub struct Thread {
    pub recorder: Recorder,
    /// The code of the region that this thread is about to start, if GCC compiled it.
    pub next_body: Option<usize>,
    /// Each with its region's name.
    open: Stack<(Construct, u32)>,
    sleep: Option<Sleep>,
}

const NO_KEY: u32 = u32::MAX;
static KEY: AtomicU32 = AtomicU32::new(NO_KEY);

/// The key of each thread's state.
fn key() -> Option<u32> {
    unsafe extern "C" fn destroy(thread: *mut c_void) {
        // SAFETY: the value came from `Thread::with`, and its thread is ending.
        unsafe {
            thread.cast::<Thread>().drop_in_place();
            libc::free(thread);
        }
    }
    let mut key = NO_KEY;
    // SAFETY: the key is live, and the library is never unloaded.
    let create = |key| unsafe { libc::pthread_key_create(key, Some(destroy)) } == 0;
    if KEY.load(Relaxed) == NO_KEY && create(&raw mut key) {
        let _ = KEY.compare_exchange(NO_KEY, key, Relaxed, Relaxed);
    }
    Some(KEY.load(Relaxed)).filter(|&key| key != NO_KEY)
}

impl Thread {
    /// Runs `work` on the calling thread's state.
    pub fn with(work: impl FnOnce(&mut Self)) {
        let Some(key) = key() else { return };
        let create = || {
            let thread = crate::allocate(Self {
                recorder: Recorder::get()?,
                next_body: None,
                open: Stack::EMPTY,
                sleep: None,
            })?;
            // SAFETY: the key was created.
            unsafe { libc::pthread_setspecific(key, thread.as_ptr().cast()) };
            Some(thread)
        };
        // SAFETY: the value is this thread's alone, and callbacks do not nest.
        unsafe {
            let known = NonNull::new(libc::pthread_getspecific(key).cast::<Self>());
            if let Some(mut thread) = known.or_else(create) {
                work(thread.as_mut());
            }
        }
    }

    fn begin(&mut self, construct: Construct, name: u32) -> Option<()> {
        self.open.push((construct, name))?;
        self.recorder.enter(name);
        Some(())
    }

    /// The innermost region or task.
    fn scope(&self) -> Option<Construct> {
        let mut open = self.open.downward().map(|(construct, _)| construct);
        open.find(|construct| !matches!(construct, Construct::Work | Construct::Wait))
    }

    /// Ends the innermost construct, if it is of that kind.
    fn end(&mut self, is_meant: fn(Construct) -> bool) {
        let top = self.open.downward().next();
        if let Some((_, name)) = top.filter(|&(construct, _)| is_meant(construct)) {
            self.open.pop();
            self.recorder.exit(name);
        }
    }

    /// Ends the innermost region or task, and a loop in it that was cancelled.
    fn end_scope(&mut self) {
        while let Some((construct, name)) = self.open.pop() {
            if !self.is_asleep() {
                self.recorder.exit(name);
            }
            if !matches!(construct, Construct::Work | Construct::Wait) {
                break;
            }
        }
    }

    pub fn fork(&mut self, name: u32, place: Place) -> Option<Fork> {
        let fork = Fork::new(name, place, self.recorder.path())?;
        self.begin(Construct::Primary(fork), name).map(|()| fork)
    }

    /// That of the innermost region.
    pub fn place(&self) -> Option<Place> {
        match self.scope() {
            Some(Construct::Primary(fork) | Construct::Worker { fork, .. }) => Some(fork.place()),
            _ => None,
        }
    }

    pub fn join(&mut self) {
        if let Some(Construct::Primary(fork)) = self.scope() {
            fork.join(self.recorder.ticks());
            fork.release();
            self.end_scope();
        }
    }

    pub fn enter_team(&mut self, fork: Fork) {
        let own_path = self.recorder.path();
        self.recorder.move_to(fork.path());
        self.begin(Construct::Worker { fork, own_path }, fork.name());
    }

    pub fn leave_team(&mut self) {
        let Some(Construct::Worker { fork, own_path }) = self.scope() else {
            return;
        };
        self.end_scope();
        let was_asleep = self.wake();
        let joined_ticks = fork.joined_ticks().filter(|_| was_asleep);
        let ticks = joined_ticks.unwrap_or_else(|| self.recorder.ticks());
        self.recorder.move_as_of(ticks, own_path);
        fork.release();
    }

    pub fn begin_work(&mut self, name: u32) {
        self.end_work();
        self.begin(Construct::Work, name);
    }

    pub fn end_work(&mut self) {
        self.end(|construct| matches!(construct, Construct::Work));
    }

    pub fn begin_wait(&mut self, name: u32) {
        self.begin(Construct::Wait, name);
    }

    pub fn end_wait(&mut self) {
        self.wake();
        self.end(|construct| matches!(construct, Construct::Wait));
    }

    pub fn is_asleep(&self) -> bool {
        self.sleep.is_some()
    }

    pub fn fall_asleep(&mut self) {
        let (path, since_ticks) = (self.recorder.path(), self.recorder.ticks());
        self.recorder.move_as_of(since_ticks, 0);
        self.sleep = Some(Sleep { path, since_ticks });
    }

    /// Reopens the wait as of its start, and says whether there was one.
    fn wake(&mut self) -> bool {
        let reopen = |sleep: Sleep| self.recorder.move_as_of(sleep.since_ticks, sleep.path);
        self.sleep.take().map(reopen).is_some()
    }

    fn task(&self) -> Option<Task> {
        match self.scope()? {
            Construct::Task(task) => Some(task),
            _ => None,
        }
    }

    /// `name` is that of the next task, if it is an explicit one.
    pub fn switch_tasks(&mut self, prior: usize, next: usize, name: Option<u32>) {
        let outer = self.task();
        match outer {
            // An untied task gives its thread back, and may go on elsewhere.
            Some(task) if task.id == prior && task.prior == next => return self.end_task(prior),
            Some(task) if task.id == next && prior != next => return,
            _ => {}
        }
        let Some(name) = name.filter(|&name| name != 0) else {
            return;
        };
        let was_asleep = self.wake();
        let prior_path = self.recorder.path();
        // Nested as they run, recursive tasks would make a call path for nearly each.
        let base = outer.map_or(prior_path, |outer| outer.base);
        if base != prior_path {
            self.recorder.move_to(base);
        }
        let task = Task {
            id: next,
            prior,
            prior_path,
            base,
            was_asleep,
        };
        self.begin(Construct::Task(task), name);
    }

    pub fn end_task(&mut self, id: usize) {
        let Some(task) = self.task().filter(|task| task.id == id) else {
            return;
        };
        self.end_scope();
        if task.base != task.prior_path {
            self.recorder.move_to(task.prior_path);
        }
        if task.was_asleep {
            self.fall_asleep();
        }
    }
}
