//! How both ends find things by an address or a file's name.

/// One of `slots` places for an address. `slots` must be a power of two, and at least 2.
#[inline(always)]
pub const fn slot_of(address: usize, slots: usize) -> usize {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - slots.trailing_zeros())
}

/// Whether a file of this name is the C library. Before glibc 2.34, it is named for its release.
pub fn is_libc(file_name: &[u8]) -> bool {
    file_name.starts_with(b"libc.so") || file_name.starts_with(b"libc-2.")
}
