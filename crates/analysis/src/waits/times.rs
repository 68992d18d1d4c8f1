//! The times that tapes hold. A shard's tapes may hold anything, so a tape ends at any other.

use crate::tape::Reader;

/// On a boot clock. Later times are damage, and their sums would overflow.
pub const LATEST_NS: i64 = 1 << 60;

/// The time that lies the tape's next number after `base_ns`.
#[inline]
pub fn after(base_ns: i64, tape: &mut Reader<'_>) -> Option<i64> {
    let time_ns = base_ns.checked_add(tape.signed()?)?;
    (0..=LATEST_NS).contains(&time_ns).then_some(time_ns)
}

/// The difference of two such times.
#[inline]
pub fn difference(tape: &mut Reader<'_>) -> Option<i64> {
    tape.signed()
        .filter(|ns| (-LATEST_NS..=LATEST_NS).contains(ns))
}
