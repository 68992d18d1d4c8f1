//! Loom's atomics, with a way to weaken the ordering at one place in the source.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::panic::Location;
use std::sync::atomic::Ordering::{self, Relaxed};

pub type Place = &'static Location<'static>;

// Loom runs all of a model's threads on the caller's.
thread_local! {
    /// The place whose ordering is taken to be relaxed.
    pub static WEAKENED: Cell<Option<Place>> = const { Cell::new(None) };
    /// The places that have asked for more than that.
    pub static ORDERED: RefCell<BTreeSet<Place>> = const { RefCell::new(BTreeSet::new()) };
}

#[track_caller]
fn in_effect(ordering: Ordering) -> Ordering {
    let place = Location::caller();
    if ordering == Relaxed || WEAKENED.get() == Some(place) {
        return Relaxed;
    }
    ORDERED.with_borrow_mut(|places| places.insert(place));
    ordering
}

macro_rules! atomic {
    ($name:ident, $number:ty) => {
        pub enum $name {
            Shared(loom::sync::atomic::$name),
            /// Loom fails the model unless the protocol orders each store with every other
            /// access. That also finds a load that could see a later store, which it cannot play.
            Handed(loom::cell::Cell<$number>),
        }

        impl Default for $name {
            fn default() -> Self {
                Self::Shared(Default::default())
            }
        }

        impl $name {
            pub fn handed() -> Self {
                Self::Handed(loom::cell::Cell::new(0))
            }

            fn shared(&self) -> &loom::sync::atomic::$name {
                match self {
                    Self::Shared(atomic) => atomic,
                    Self::Handed(_) => unreachable!("it is only loaded and stored"),
                }
            }

            #[track_caller]
            pub fn load(&self, ordering: Ordering) -> $number {
                match self {
                    Self::Shared(atomic) => atomic.load(in_effect(ordering)),
                    Self::Handed(cell) => cell.get(),
                }
            }

            #[track_caller]
            pub fn store(&self, value: $number, ordering: Ordering) {
                match self {
                    Self::Shared(atomic) => atomic.store(value, in_effect(ordering)),
                    Self::Handed(cell) => cell.set(value),
                }
            }

            #[track_caller]
            pub fn fetch_max(&self, value: $number, ordering: Ordering) -> $number {
                self.shared().fetch_max(value, in_effect(ordering))
            }

            #[track_caller]
            pub fn compare_exchange(
                &self,
                old: $number,
                new: $number,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$number, $number> {
                (self.shared()).compare_exchange(old, new, in_effect(success), failure)
            }
        }
    };
}

atomic!(AtomicU8, u8);
atomic!(AtomicU32, u32);
atomic!(AtomicU64, u64);
