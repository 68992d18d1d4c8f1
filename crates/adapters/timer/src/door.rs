//! The socket of the recorder's collector.

use ergscope_wire::stacks::{self, Grant};

use crate::sys::{self, Descriptor};

/// A collector that is stopped must not hold the program up for longer.
const PATIENCE_S: usize = 1;

#[derive(Clone, Copy)]
pub struct Door {
    address: libc::sockaddr_un,
    length: usize,
}

impl Door {
    /// The one with this name in the abstract namespace.
    pub fn named(name: &[u8]) -> Option<Self> {
        let mut address = libc::sockaddr_un {
            sun_family: libc::AF_UNIX as libc::sa_family_t,
            sun_path: [0; 108],
        };
        let path = address.sun_path.get_mut(1..=name.len())?;
        for (to, &from) in path.iter_mut().zip(name) {
            *to = from as libc::c_char;
        }
        let length = size_of::<libc::sa_family_t>() + 1 + name.len();
        Some(Self { address, length })
    }

    /// The process of our own user that listens, or 0 if that is outside our container.
    pub fn listener(&self) -> Option<u32> {
        self.connect().map(|(_, pid)| pid)
    }

    fn connect(&self) -> Option<(Descriptor, u32)> {
        let kind = libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
        let (mut peer, mut room) = ([0_u32; 3], size_of::<libc::ucred>() as libc::socklen_t);
        let (level, option) = (libc::SOL_SOCKET as usize, libc::SO_PEERCRED as usize);
        // SAFETY: the address is as long as its length, and `peer` has the layout of a `ucred`.
        unsafe {
            let socket = sys::call(libc::SYS_socket, [libc::AF_UNIX as usize, kind as usize]);
            let (socket, address) = (Descriptor(socket?), &raw const self.address as usize);
            sys::call(libc::SYS_connect, [socket.0, address, self.length])?;
            let (to, room) = (&raw mut peer as usize, &raw mut room as usize);
            sys::call(libc::SYS_getsockopt, [socket.0, level, option, to, room])?;
            let [pid, user, _] = peer;
            (sys::call(libc::SYS_geteuid, [])? == user as usize).then_some((socket, pid))
        }
    }

    /// Asks for the samples' memory, and for the id by which the collector knows this process.
    pub fn ask(&self) -> Option<(Descriptor, Grant)> {
        #[repr(C)]
        struct Rights {
            header: libc::cmsghdr,
            descriptor: libc::c_int,
        }
        let (socket, _) = self.connect()?;
        let mut grant: Grant = 0;
        let mut content = libc::iovec {
            iov_base: (&raw mut grant).cast(),
            iov_len: size_of::<Grant>(),
        };
        let mut readable = libc::pollfd {
            fd: socket.0 as libc::c_int,
            events: libc::POLLIN,
            revents: 0,
        };
        let (request, mut patience) = (stacks::REQUEST, [PATIENCE_S, 0]);
        // SAFETY: zeros are valid for these C structures, `patience` has the layout of a
        // `timespec`, and the message points only at locals, with their lengths.
        unsafe {
            let (mut rights, mut message): (Rights, libc::msghdr) = core::mem::zeroed();
            (message.msg_iov, message.msg_iovlen) = (&raw mut content, 1);
            message.msg_control = (&raw mut rights).cast();
            message.msg_controllen = size_of::<Rights>();
            let (from, quietly) = (request.as_ptr() as usize, libc::MSG_NOSIGNAL as usize);
            sys::call(libc::SYS_sendto, [socket.0, from, request.len(), quietly])?;
            let (readable, patience) = (&raw mut readable as usize, &raw mut patience as usize);
            sys::call(libc::SYS_ppoll, [readable, 1, patience]);
            let (to, flags) = (&raw mut message as usize, libc::MSG_CMSG_CLOEXEC as usize);
            sys::call(libc::SYS_recvmsg, [socket.0, to, flags])?;
            let has_memory = rights.header.cmsg_type == libc::SCM_RIGHTS;
            has_memory.then(|| (Descriptor(rights.descriptor as usize), grant))
        }
    }
}
