//! Values that an adapter reads at every enter and exit, and series that it gathered by itself.

use core::ffi::c_void;
use core::iter::once;
use core::ptr::null_mut;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Release};

use ergscope_wire::adapter::{MAX_OBSERVED, Observed, Observer, Origin};
use ergscope_wire::detail::{Detail, Subject};
use ergscope_wire::record::Op;

use crate::lane::Lane;
use crate::regions::checked;
use crate::session::{self, Session};
use crate::sys;
use crate::thread::with_lane;

static OBSERVER: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

#[inline]
pub fn current() -> Option<Observer> {
    // SAFETY: only `observe` stores there, and null is `None`.
    unsafe { core::mem::transmute::<*mut c_void, Option<Observer>>(OBSERVER.load(Acquire)) }
}

pub extern "C" fn observe(observer: Option<Observer>) {
    OBSERVER.store(observer.map_or(null_mut(), |it| it as *mut c_void), Release);
    with_lane(|lane, _| lane.leave_quick_path());
}

pub extern "C" fn report(observed: &Observed) {
    with_lane(|lane, session| lane.append_value(session.process.now(), observed));
}

impl Lane {
    /// Gives the time of the values, which the enter or exit that follows shares.
    #[inline(never)]
    pub fn append_observed(&self, session: &Session, observer: Observer) -> u64 {
        let _errno = sys::SavedErrno::new();
        let mut values = [Observed::default(); MAX_OBSERVED];
        // What the observer itself calls gets a nested lane.
        let count = match self.is_nested.get() {
            true => 0,
            false => observer(&mut values),
        };
        let now = session.process.now();
        for observed in values.iter().take(count) {
            self.append_value(now, observed);
        }
        now
    }

    fn append_value(&self, ticks: u64, observed: &Observed) {
        let metric = checked(observed.name);
        self.append_as_of(ticks, Op::Metric, metric, once(observed.value.to_bits()));
        if observed.growth.is_nan() {
            return;
        }
        let detail = Detail {
            subject: Subject::Growth { metric },
            value: observed.growth,
            origin: Origin {
                path: self.path(),
                tid: self.tid.get(),
                time_ns: 0,
            },
        };
        self.append_as_of(ticks, Op::Detail, 0, detail.to_words().into_iter());
    }
}

/// Time on a lane never runs backwards, so a series gets a lane of its own.
pub unsafe extern "C" fn series(name: u32, values: *const [u64; 2], len: usize) {
    let _errno = sys::SavedErrno::new();
    // SAFETY: by the contract of `Api::series`.
    let values = unsafe { core::slice::from_raw_parts(values, len) };
    let (Some(session), Some(&[first_ticks, _])) = (session::current(), values.first()) else {
        return;
    };
    let Some(memory) = sys::map_private(size_of::<Lane>()) else {
        return session.count_dropped(len as u64);
    };
    // SAFETY: zeros are valid for each field that is read before `join` sets it.
    let lane: &Lane = unsafe { memory.cast().as_ref() };
    lane.is_nested.set(true);
    lane.join(session);
    // The collector takes a time that is still to come for damage.
    let now = session.process.now();
    lane.start_at(first_ticks.min(now));
    for &[ticks, bits] in values {
        lane.append_as_of(ticks.min(now), Op::Metric, checked(name), once(bits));
    }
    lane.end();
    // SAFETY: it was mapped above with this size, and is not used again.
    unsafe { libc::munmap(memory.as_ptr().cast(), size_of::<Lane>()) };
}
