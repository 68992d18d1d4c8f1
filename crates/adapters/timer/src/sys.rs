//! System calls and copies that bypass libc.
//!
//! So they leave `errno` alone, are no cancellation points, and are not seen by a sanitizer,
//! which would take a copy of the stack for an overflow.

use core::arch::asm;
use core::ffi::{CStr, c_long};
use core::ptr::NonNull;

/// The result of a system call, or `None` if it failed.
///
/// # Safety
///
/// The arguments must be valid for that call.
pub unsafe fn call<const N: usize>(number: c_long, given: [usize; N]) -> Option<usize> {
    let argument = |index: usize| given.get(index).copied().unwrap_or(0);
    let result: isize;
    // SAFETY: this is the kernel's calling convention; the caller vouches for the call.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "svc 0",
            in("x8") number,
            inlateout("x0") argument(0) as isize => result,
            in("x1") argument(1), in("x2") argument(2), in("x3") argument(3),
            in("x4") argument(4), in("x5") argument(5),
            options(nostack),
        );
    }
    usize::try_from(result).ok()
}

/// # Safety
///
/// As for `core::ptr::copy_nonoverlapping`.
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for both ranges.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "rep movsb",
            inout("rsi") from => _, inout("rdi") to => _, inout("rcx") bytes => _,
            options(nostack, preserves_flags),
        );
        #[cfg(target_arch = "aarch64")]
        {
            let aligned = (from.addr() | to.addr()).is_multiple_of(8);
            let words = if aligned { bytes / 8 } else { 0 };
            for word in 0..words {
                let value = from.cast::<u64>().add(word).read_volatile();
                to.cast::<u64>().add(word).write(value);
            }
            for byte in 8 * words..bytes {
                to.add(byte).write(from.add(byte).read_volatile());
            }
        }
    }
}

pub fn pid() -> u32 {
    // SAFETY: the call has no arguments.
    unsafe { call(libc::SYS_getpid, []) }.unwrap_or(0) as u32
}

pub fn tid() -> u32 {
    // SAFETY: the call has no arguments.
    unsafe { call(libc::SYS_gettid, []) }.unwrap_or(0) as u32
}

pub fn boot_ns() -> u64 {
    let mut time = [0_u64; 2];
    let arguments = [libc::CLOCK_BOOTTIME as usize, &raw mut time as usize];
    // SAFETY: `time` has the layout of a `timespec`.
    unsafe { call(libc::SYS_clock_gettime, arguments) };
    time[0] * 1_000_000_000 + time[1]
}

/// The soft limit, where `usize::MAX` is none.
pub fn soft_limit(resource: libc::__rlimit_resource_t) -> usize {
    let mut limits = [usize::MAX; 2];
    let arguments = [0, resource as usize, 0, &raw mut limits as usize];
    // SAFETY: `limits` has the layout of an `rlimit64`.
    unsafe { call(libc::SYS_prlimit64, arguments) };
    limits[0]
}

/// A descriptor that is closed when dropped.
pub struct Descriptor(pub usize);

impl Descriptor {
    pub fn open(path: &CStr, flags: i32) -> Option<Self> {
        let flags = (flags | libc::O_CLOEXEC) as usize;
        let arguments = [libc::AT_FDCWD as usize, path.as_ptr() as usize, flags];
        // SAFETY: the path ends in NUL.
        unsafe { call(libc::SYS_openat, arguments) }.map(Self)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and this is its last use.
        unsafe { call(libc::SYS_close, [self.0]) };
    }
}

/// Readable and writable memory that stays out of core dumps.
pub fn map(bytes: usize, flags: i32, descriptor: usize) -> Option<NonNull<u8>> {
    let access = (libc::PROT_READ | libc::PROT_WRITE) as usize;
    // SAFETY: without an address, the kernel picks one that nothing uses; the advice is for it.
    unsafe {
        let arguments = [0, bytes, access, flags as usize, descriptor];
        let start = call(libc::SYS_mmap, arguments)?;
        let advice = libc::MADV_DONTDUMP as usize;
        call(libc::SYS_madvise, [start, bytes, advice]);
        NonNull::new(start as *mut u8)
    }
}
