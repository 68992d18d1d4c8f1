//! How much memory the program holds on each device.

use ergscope_wire::detail::Subject;
use rustc_hash::FxHashMap;

use crate::{Origin, Recorder};

/// A device's memory, just after it changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// A [`NameKind::Device`](crate::NameKind::Device).
    pub device: u32,
    /// The bytes that were allocated, or freed if negative.
    pub change: i64,
    /// The bytes of all its allocations.
    pub held: u64,
}

impl Level {
    /// Records the change as that of the call at `origin`.
    pub fn record(self, recorder: Recorder, origin: Origin) {
        let (device, bytes) = (self.device, self.change.unsigned_abs() as f64);
        if self.change < 0 {
            return recorder.detail(origin, Subject::Freed { device }, bytes);
        }
        recorder.detail(origin, Subject::Allocated { device }, bytes);
        recorder.detail(origin, Subject::InUse { device }, self.held as f64);
    }
}

/// The allocations that are live, since a call that frees one states only its address.
#[derive(Default)]
pub struct Allocations {
    /// By address or handle: the device and the bytes.
    live: FxHashMap<u64, (u32, u64)>,
    held: FxHashMap<u32, u64>,
}

impl Allocations {
    /// Notes an allocation, unless it failed or is empty.
    ///
    /// One that had this address must have been freed unseen, and is forgotten.
    pub fn allocated(&mut self, device: u32, address: u64, bytes: u64) -> Option<Level> {
        let change = i64::try_from(bytes).ok()?;
        if address == 0 || bytes == 0 {
            return None;
        }
        self.freed(address);
        let held = self.held.entry(device).or_default();
        *held = held.checked_add_signed(change)?;
        self.live.insert(address, (device, bytes));
        Some(Level {
            device,
            change,
            held: *held,
        })
    }

    /// Forgets an allocation. Gives nothing for host memory and other unknown addresses.
    pub fn freed(&mut self, address: u64) -> Option<Level> {
        let (device, bytes) = self.live.remove(&address)?;
        let held = self.held.get_mut(&device)?;
        *held -= bytes;
        Some(Level {
            device,
            change: -(bytes as i64),
            held: *held,
        })
    }

    /// The addresses of the live allocations.
    pub fn addresses(&self) -> Vec<u64> {
        self.live.keys().copied().collect()
    }

    /// How many devices have had any.
    pub fn devices(&self) -> usize {
        self.held.len()
    }

    /// Forgets all of a device's allocations. Gives nothing if it had none.
    pub fn reset(&mut self, device: u32) -> Option<Level> {
        self.live.retain(|_, (owner, _)| *owner != device);
        let held = self.held.remove(&device).filter(|&held| held > 0)?;
        Some(Level {
            device,
            change: 0i64.saturating_sub_unsigned(held),
            held: 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(level: Option<Level>) -> Option<(u32, i64, u64)> {
        level.map(|it| (it.device, it.change, it.held))
    }

    #[test]
    fn each_device_has_its_own_level_and_a_reset_empties_only_one() {
        let mut all = Allocations::default();
        assert_eq!(parts(all.allocated(1, 0x10, 100)), Some((1, 100, 100)));
        assert_eq!(parts(all.allocated(2, 0x20, 7)), Some((2, 7, 7)));
        assert_eq!(parts(all.allocated(1, 0x30, 50)), Some((1, 50, 150)));
        assert_eq!(parts(all.freed(0x10)), Some((1, -100, 50)));
        assert_eq!(parts(all.reset(1)), Some((1, -50, 0)));
        assert_eq!((all.freed(0x30), all.reset(1)), (None, None));
        assert_eq!(parts(all.freed(0x20)), Some((2, -7, 0)));
    }

    #[test]
    fn failures_double_frees_and_unseen_frees_leave_the_level_right() {
        let mut all = Allocations::default();
        assert_eq!(all.allocated(1, 0, 100), None);
        assert_eq!(all.allocated(1, 0x10, u64::MAX), None);
        all.allocated(1, 0x10, 100);
        assert_eq!(parts(all.allocated(1, 0x10, 30)), Some((1, 30, 30)));
        assert_eq!(parts(all.freed(0x10)), Some((1, -30, 0)));
        assert_eq!(all.freed(0x10), None);
    }
}
