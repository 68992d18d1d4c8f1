//! A process's peak memory and I/O, as Linux counts them.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

/// Peak resident memory; what was read and written in all; and what of that reached storage.
pub type Bytes = [Option<u64>; 5];

/// From the text of `/proc/PID/status` and `/proc/PID/io`.
pub fn parse(status: &[u8], io: &[u8]) -> Bytes {
    let value = |file: &[u8], key: &[u8]| -> Option<u64> {
        // A line without its end may be cut short.
        let mut lines = file.split_inclusive(|&byte| byte == b'\n');
        let rest = lines.find_map(|line| line.strip_prefix(key)?.strip_suffix(b"\n"))?;
        let digits = rest.trim_ascii_start().split(|&byte| byte == b' ').next()?;
        core::str::from_utf8(digits).ok()?.parse().ok()
    };
    [
        value(status, b"VmHWM:").and_then(|kibibytes| kibibytes.checked_mul(1024)),
        value(io, b"rchar:"),
        value(io, b"wchar:"),
        value(io, b"read_bytes:"),
        value(io, b"write_bytes:"),
    ]
}

/// What a process leaves at its exit: each figure plus 1, or 0 for none.
#[repr(C)]
pub struct AtExit([AtomicU64; 5]);

impl AtExit {
    /// Leaves them.
    pub fn store(&self, bytes: Bytes) {
        for (place, bytes) in self.0.iter().zip(bytes) {
            place.store(bytes.map_or(0, |bytes| bytes.saturating_add(1)), Relaxed);
        }
    }

    /// What was left.
    pub fn load(&self) -> Bytes {
        (self.0.each_ref()).map(|place| place.load(Relaxed).checked_sub(1))
    }
}
