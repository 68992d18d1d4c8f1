//! Notes the process's peak memory and I/O at its exit, after which Linux forgets the peak.

use core::ffi::CStr;

use ergscope_wire::pool::Header;
use ergscope_wire::resources::parse;

use crate::sys::SavedErrno;

pub fn leave_in(header: &Header) {
    let _errno = SavedErrno::new();
    let (mut io, mut status) = ([0; 256], [0; 2048]);
    // This one first, so that it does not count the other.
    let io = read(c"/proc/self/io", &mut io);
    let status = read(c"/proc/self/status", &mut status);
    header.resources.store(parse(status, io));
}

/// By system calls, which no interposed function sees and no cancellation interrupts.
fn read<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let flags = libc::O_RDONLY | libc::O_CLOEXEC;
    // SAFETY: the path ends in NUL, the buffer is as long as is said, and the descriptor is ours.
    let length = unsafe {
        let file = libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path.as_ptr(), flags);
        if file < 0 {
            return &[];
        }
        let length = libc::syscall(libc::SYS_read, file, buffer.as_mut_ptr(), buffer.len());
        libc::syscall(libc::SYS_close, file);
        length
    };
    buffer.get(..length as usize).unwrap_or_default()
}
