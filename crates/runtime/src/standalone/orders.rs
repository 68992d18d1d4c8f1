//! What the adapters have left with the recorder for later.

use core::ptr::null_mut;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use ergscope_wire::adapter::Text;

use super::errand::Request;
use crate::sys;

/// More than there are tools, or adapters.
const MOST: usize = 8;

/// Functions to call.
pub struct Hooks([AtomicPtr<()>; MOST]);

impl Hooks {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(null_mut()) }; MOST])
    }

    pub fn add(&self, hook: extern "C" fn()) {
        let hook = hook as *mut ();
        self.0.iter().any(|place| {
            let found = place.compare_exchange(null_mut(), hook, AcqRel, Acquire);
            found.is_ok() || found == Err(hook)
        });
    }

    pub fn call(&self) {
        for place in &self.0 {
            // SAFETY: it holds null, which is `None`, or such a function.
            let hook: Option<extern "C" fn()> =
                unsafe { core::mem::transmute(place.load(Acquire)) };
            hook.inspect(|hook| hook());
        }
    }
}

/// An order for the exit, in a mapping of its own, with the request's bytes behind it.
struct Waiting {
    pid: u32,
    request: Request<'static>,
}

/// One tool's.
pub struct Slot {
    /// The start of its name, or 0.
    key: AtomicU64,
    /// Whoever swaps it out owns it.
    waiting: AtomicPtr<Waiting>,
    pub deliveries: AtomicU32,
}

static SLOTS: [Slot; MOST] = [const {
    Slot {
        key: AtomicU64::new(0),
        waiting: AtomicPtr::new(null_mut()),
        deliveries: AtomicU32::new(0),
    }
}; MOST];

/// The process that last left an order. A forked child inherits its parent's.
static ORDERER: AtomicU32 = AtomicU32::new(0);

pub fn slot(tool: Text<'_>) -> Option<&'static Slot> {
    let start = tool.bytes().iter().take(8);
    let key = start.fold(0, |key, &byte| key << 8 | u64::from(byte));
    SLOTS.iter().find(|slot| {
        let found = slot.key.compare_exchange(0, key, AcqRel, Acquire);
        found.is_ok() || found == Err(key)
    })
}

impl Slot {
    pub fn order(&self, request: Option<Request<'_>>) {
        let copy = |Request { order, bytes }: Request<'_>| {
            let waiting = sys::map_private(size_of::<Waiting>() + bytes.len())?.cast::<Waiting>();
            // SAFETY: the mapping is new and has room for both, and lasts as long as the order.
            unsafe {
                let start = waiting.add(1).cast::<u8>().as_ptr();
                start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                let bytes = core::slice::from_raw_parts(start, bytes.len());
                let (pid, request) = (sys::pid(), Request { order, bytes });
                waiting.write(Waiting { pid, request });
            }
            ORDERER.store(sys::pid(), Relaxed);
            Some(waiting.as_ptr())
        };
        let earlier = (self.waiting).swap(request.and_then(copy).unwrap_or(null_mut()), AcqRel);
        // SAFETY: it was swapped out, so nobody else has it, and it was mapped with this size.
        unsafe {
            if let Some(len) = earlier.as_ref().map(|it| it.request.bytes.len()) {
                libc::munmap(earlier.cast(), size_of::<Waiting>() + len);
            }
        }
    }
}

pub fn are_waiting() -> bool {
    let is_waiting = |slot: &Slot| !slot.waiting.load(Acquire).is_null();
    ORDERER.load(Relaxed) == sys::pid() && SLOTS.iter().any(is_waiting)
}

/// Gives this process's orders.
pub fn take_all<T>(carry_out: impl FnOnce(&[Request<'_>]) -> T) -> T {
    // SAFETY: what is swapped out here is never unmapped.
    let take = |slot: &Slot| unsafe { slot.waiting.swap(null_mut(), AcqRel).as_ref() };
    let own = SLOTS.iter().filter_map(take);
    let own = own.filter(|waiting| waiting.pid == sys::pid());
    let (mut requests, mut count) = ([Request::EMPTY; MOST], 0);
    for (place, waiting) in requests.iter_mut().zip(own) {
        (*place, count) = (waiting.request, count + 1);
    }
    carry_out(requests.get(..count).unwrap_or_default())
}
