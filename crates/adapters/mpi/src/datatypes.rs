//! The sizes of datatypes.
//!
//! They are asked for after a call, and another thread may free a datatype during the call. So
//! that thread first leaves the size behind, and waits for the questions that are under way.

use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use crate::call::Call;
use crate::functions::Role;

/// The wait ends in any case: in a callback we may hold a lock of MPI's that a question needs.
const MOST_YIELDS: usize = 10_000;

/// A datatype that has been freed.
#[derive(Clone, Copy)]
pub struct Freed {
    /// How many had been freed before it.
    number: u64,
    size: u64,
}

impl Call<'_> {
    /// The bytes in `count` of a datatype that the call has just used. With none of it, the handle
    /// may be null.
    #[inline(always)]
    pub fn bytes(&self, count: u64, datatype: usize) -> Option<u64> {
        if count == 0 {
            return Some(0);
        }
        count.checked_mul(match self.library.is_threaded.load(Relaxed) {
            true => self.size_among_threads(datatype)?,
            false => self.ask_size(datatype)?,
        })
    }

    #[inline(always)]
    fn ask_size(&self, datatype: usize) -> Option<u64> {
        // SAFETY: callers pass a datatype that the program has given MPI, and has not yet freed.
        unsafe { self.library.questions.type_size.ask([datatype]) }
    }

    #[inline(never)]
    fn size_among_threads(&self, datatype: usize) -> Option<u64> {
        let library = self.library;
        library.asking.fetch_add(1, SeqCst);
        let freed = (library.types_freed.load(SeqCst) != self.types_freed)
            .then(|| library.with_known(|known| known.freed.get(datatype as u64)))
            .flatten()
            .filter(|freed| freed.number >= self.types_freed);
        let size = freed.map(|it| it.size).or_else(|| self.ask_size(datatype));
        library.asking.fetch_sub(1, Release);
        size
    }

    #[inline(never)]
    pub fn free_type(&mut self) -> Option<()> {
        if self.library.is_threaded.load(Relaxed) {
            self.leave_size();
        }
        self.pass()
    }

    fn leave_size(&self) -> Option<()> {
        let (library, datatype) = (self.library, self.handle_at(Role::Object, 0)?);
        // To ask would call the error handler a second time.
        (datatype != library.null_type_handle()).then_some(())?;
        let size = self.ask_size(datatype)?;
        library.with_known(|known| {
            let number = library.types_freed.fetch_add(1, SeqCst);
            known.freed.remove(datatype as u64);
            known.freed.insert(datatype as u64, Freed { number, size })
        })?;
        for _ in (0..MOST_YIELDS).take_while(|_| library.asking.load(SeqCst) > 0) {
            // SAFETY: it has no preconditions.
            unsafe { libc::sched_yield() };
        }
        Some(())
    }
}
