//! Work on many items, a few at a time.

use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

/// A launcher may have given the cores beside ours to other ranks.
const MAX_THREADS: usize = 8;

/// Debug information is read recursively, as deep as calls were inlined.
const STACK_BYTES: usize = 64 << 20;

/// The result of `work` on each item, in order; `None` where it panicked on a malformed file.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<Option<R>> {
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.iter().zip(&mut results));
    let drain = || {
        while let Some((item, result)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
            *result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(item))).ok();
        }
    };
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    thread::scope(|scope| {
        let spawn = |_| (thread::Builder::new().stack_size(STACK_BYTES)).spawn_scoped(scope, drain);
        let wanted = cores.min(MAX_THREADS).min(items.len());
        if (0..wanted).flat_map(spawn).count() == 0 {
            drain();
        }
    });
    results
}
