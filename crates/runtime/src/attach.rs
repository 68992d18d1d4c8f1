//! Makes a pool and hands it to the collector, keeping no descriptor afterwards.

mod lost;
mod node;

use core::ffi::c_int;

use ergscope_wire::hello::{CONNECT_PATIENCE_NS, Hello, NO_RANK, VERSION};
use ergscope_wire::pool::{Layout, Pool, Size};

use crate::process::Process;
use crate::sys::{self, Descriptor};

pub use lost::LostChildren;
pub use node::{adopts_orphans, await_release};

/// `None` if the process stays unmeasured. Then the collector is told, or else a relative.
pub fn attach(process: &Process) -> Option<Pool> {
    let Some(socket) = node::reach_collector(|| connect(process)) else {
        process.lost_children.count();
        return None;
    };
    let placement = node::placement();
    let mut hello = Hello {
        version: VERSION,
        failure: 0,
        shrink: process.layout.shrink(),
        rank: placement.map_or(NO_RANK, |it| it.rank),
        ranks: placement.and_then(|it| it.ranks).unwrap_or(0),
        start_ticks: process.now(),
        paused: process.pause.get().into(),
        name: [0; 16],
    };
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, hello.name.as_mut_ptr()) };
    let shared = make_pool(process.layout).and_then(|(pool, memory)| {
        process.names.publish_all(&pool);
        // A user may have only `ulimit -n` descriptors on their way, so this alone can fail.
        let is_sent = send(&socket, &hello, Some(&memory));
        is_sent.then_some(pool).ok_or_else(sys::errno)
    });
    if let Err(errno) = shared {
        hello.failure = errno;
        send(&socket, &hello, None);
    }
    shared.ok()
}

fn make_pool(layout: Layout) -> Result<(Pool, Descriptor), c_int> {
    let bytes = layout.bytes();
    // Growing a file past the limit would raise SIGXFSZ.
    if bytes as u64 > sys::soft_limit(libc::RLIMIT_FSIZE) {
        return Err(libc::EFBIG);
    }
    let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
    // SAFETY: the name ends in NUL.
    let memory = Descriptor::new(unsafe {
        libc::syscall(libc::SYS_memfd_create, c"ergscope".as_ptr(), flags)
    })?;
    // The seal promises the collector that its mapping can never fault.
    // SAFETY: both calls take only integers, and the descriptor is ours.
    let sized = unsafe {
        libc::ftruncate(memory.0, bytes as libc::off_t) == 0
            && libc::fcntl(memory.0, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) == 0
    };
    if !sized {
        return Err(sys::errno());
    }
    // Blocks stay inaccessible until they are born, or `mlockall` would fill them all.
    let base =
        sys::map(bytes, libc::PROT_NONE, libc::MAP_SHARED, memory.0).ok_or_else(sys::errno)?;
    sys::advise(base, bytes, libc::MADV_DONTFORK);
    sys::advise(base, bytes, libc::MADV_DONTDUMP);
    if !sys::unlock(base, layout.blocks_at(Size::Small)) {
        return Err(sys::errno());
    }
    // SAFETY: the mapping has the layout's size and is never removed; its tables are
    // now accessible, and each block is unlocked before its first use.
    Ok((unsafe { Pool::new(base, layout) }, memory))
}

fn connect(process: &Process) -> Option<Descriptor> {
    let kind = libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    // SAFETY: the call takes only integers.
    let socket = Descriptor::new(unsafe { libc::socket(libc::AF_UNIX, kind, 0) }.into()).ok()?;
    let deadline = sys::boot_ns() + CONNECT_PATIENCE_NS;
    // SAFETY: the address is live and at least as long as the length given.
    while unsafe {
        libc::syscall(
            libc::SYS_connect,
            socket.0,
            &process.collector,
            process.collector_len,
        )
    } != 0
    {
        if sys::errno() != libc::EAGAIN || sys::boot_ns() > deadline {
            return None;
        }
        sys::nap();
    }
    // Anyone may take the socket's name once the collector is gone.
    let mut peer = libc::ucred {
        pid: 0,
        uid: u32::MAX,
        gid: 0,
    };
    let mut len = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the kernel writes at most `len` bytes to `peer`.
    let ours = unsafe {
        libc::getsockopt(
            socket.0,
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut len,
        ) == 0
            && peer.uid == libc::geteuid()
    };
    node::COLLECTOR.store(peer.pid, core::sync::atomic::Ordering::Relaxed);
    ours.then_some(socket)
}

fn send(socket: &Descriptor, hello: &Hello, memory: Option<&Descriptor>) -> bool {
    #[repr(C)]
    struct Rights {
        header: libc::cmsghdr,
        descriptor: c_int,
    }
    let mut content = libc::iovec {
        iov_base: core::ptr::from_ref(hello).cast_mut().cast(),
        iov_len: size_of::<Hello>(),
    };
    // SAFETY: zeros are valid for these C structures.
    let (mut rights, mut message): (Rights, libc::msghdr) = unsafe { core::mem::zeroed() };
    message.msg_iov = &mut content;
    message.msg_iovlen = 1;
    if let Some(memory) = memory {
        rights.header.cmsg_len = size_of::<libc::cmsghdr>() + size_of::<c_int>();
        rights.header.cmsg_level = libc::SOL_SOCKET;
        rights.header.cmsg_type = libc::SCM_RIGHTS;
        rights.descriptor = memory.0;
        message.msg_control = (&raw mut rights).cast();
        message.msg_controllen = size_of::<Rights>();
    }
    // SAFETY: the message points only at the locals above, which the kernel only reads.
    unsafe { libc::syscall(libc::SYS_sendmsg, socket.0, &message, libc::MSG_NOSIGNAL) > 0 }
}
