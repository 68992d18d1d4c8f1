//! Who is at the other end of a socket that any user of the node can reach.

use std::os::fd::{AsFd, AsRawFd};

/// A process of our own user.
pub struct Peer {
    /// `None` if it runs outside our container, or in another.
    pub pid: Option<u32>,
}

impl Peer {
    /// `None` if it is another user's.
    pub fn of(socket: impl AsFd) -> Option<Self> {
        // Not through rustix, whose type cannot hold the id 0 of a process that we cannot see.
        let mut peer = libc::ucred {
            pid: 0,
            uid: u32::MAX,
            gid: 0,
        };
        let mut len = size_of::<libc::ucred>() as libc::socklen_t;
        let (socket, to) = (socket.as_fd().as_raw_fd(), (&raw mut peer).cast());
        // SAFETY: the kernel writes at most `len` bytes, and after a failure none.
        unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, to, &mut len) };
        (peer.uid == rustix::process::geteuid().as_raw()).then(|| Self {
            pid: Some(peer.pid as u32).filter(|&pid| pid != 0),
        })
    }
}
