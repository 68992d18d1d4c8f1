//! Finds the node's collector and its shared memory.

use core::ffi::CStr;
use core::fmt::Write;

use ergscope_wire::adapter::{ENTRY_POINT, EntryPoint, VERSION};
use ergscope_wire::hello;
use ergscope_wire::stacks::{Arena, NAME_START, VARIABLE};

use crate::sys::{self, Descriptor};

/// The collector makes its memory before it has opened this many descriptors.
const EARLY_DESCRIPTORS: u32 = 4096;

pub struct Orders {
    /// One of [`who`](ergscope_wire::stacks::who).
    pub who: u8,
    /// Where the collector keeps the memory.
    path: Path,
}

/// Padded with NUL.
struct Path([u8; 40], usize);

impl Write for Path {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        for (to, from) in self.0.iter_mut().take(39).skip(self.1).zip(text.bytes()) {
            *to = from;
        }
        self.1 += text.len();
        Ok(())
    }
}

/// It must be used before the environment can change.
fn variable(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: the name ends in NUL, and so does a value that `getenv` returns.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        let trusted = !value.is_null() && libc::getauxval(libc::AT_SECURE) == 0;
        let value = trusted.then(|| CStr::from_ptr(value).to_bytes());
        value.filter(|value| !value.is_empty())
    }
}

impl Orders {
    /// Those of the collector that [`VARIABLE`] names, if it is on this node and still there.
    pub fn inherited() -> Option<Self> {
        let mut fields = variable(VARIABLE)?.split(|&byte| byte == b':');
        let mut number = || str::from_utf8(fields.next()?).ok()?.parse().ok();
        let (pid, descriptor) = (number()?, number()?);
        Self::at(pid, descriptor, fields.next()?)
    }

    /// Those of the recorder's collector. A rank that was launched on another node has its own.
    pub fn of_this_node() -> Option<Self> {
        variable(VARIABLE)?;
        // SAFETY: the name ends in NUL, the symbol has this type by contract, and null is `None`.
        let attach: Option<EntryPoint> =
            unsafe { core::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, ENTRY_POINT.as_ptr())) };
        attach?(VERSION)?;
        let pid = listener(variable(hello::VARIABLE)?.get(1..)?)?;
        (0..EARLY_DESCRIPTORS)
            .find_map(|descriptor| Self::at(pid, descriptor, NAME_START.as_bytes()))
    }

    /// Also lets that collector read our memory, as it must for the outer frames of a stack that
    /// is too deep to be copied.
    fn at(pid: u32, descriptor: u32, name_start: &[u8]) -> Option<Self> {
        let (mut path, mut target) = (Path([0; 40], 0), [0_u8; 64]);
        write!(path, "/proc/{pid}/fd/{descriptor}").ok()?;
        let (from, to) = (path.0.as_ptr() as usize, &raw mut target as usize);
        let arguments = [libc::AT_FDCWD as usize, from, to, target.len()];
        // SAFETY: the path ends in NUL, and the kernel writes at most the buffer's length.
        unsafe { sys::call(libc::SYS_readlinkat, arguments) }?;
        let name = target.strip_prefix(b"/memfd:")?;
        let who = *name
            .get(NAME_START.len())
            .filter(|_| name.starts_with(name_start))?;
        // SAFETY: the call takes only integers.
        unsafe {
            sys::call(
                libc::SYS_prctl,
                [libc::PR_SET_PTRACER as usize, pid as usize],
            )
        };
        Some(Self { who, path })
    }

    pub fn map(&self) -> Option<Arena> {
        let path = CStr::from_bytes_until_nul(&self.path.0).ok()?;
        let memory = Descriptor::open(path, libc::O_RDWR)?;
        // SAFETY: the call takes only integers.
        let bytes = unsafe { sys::call(libc::SYS_lseek, [memory.0, 0, libc::SEEK_END as usize]) }?;
        // A program under `ulimit -v` keeps most of its addresses.
        if bytes > sys::soft_limit(libc::RLIMIT_AS) / 16 {
            return None;
        }
        // SAFETY: the mapping has that size, which the collector has sealed, and is never removed.
        unsafe { Arena::new(sys::map(bytes, libc::MAP_SHARED, memory.0)?, bytes) }
    }
}

/// The process of our own user that listens at this name of the abstract namespace.
fn listener(name: &[u8]) -> Option<u32> {
    let mut address = libc::sockaddr_un {
        sun_family: libc::AF_UNIX as libc::sa_family_t,
        sun_path: [0; 108],
    };
    for (to, &from) in address
        .sun_path
        .get_mut(1..=name.len())?
        .iter_mut()
        .zip(name)
    {
        *to = from as libc::c_char;
    }
    let length = size_of::<libc::sa_family_t>() + 1 + name.len();
    let kind = libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
    let (mut peer, mut room) = ([0_u32; 3], size_of::<libc::ucred>() as libc::socklen_t);
    // SAFETY: the address is as long as its length, and `peer` has the layout of a `ucred`.
    unsafe {
        let socket = Descriptor(sys::call(
            libc::SYS_socket,
            [libc::AF_UNIX as usize, kind as usize],
        )?);
        sys::call(
            libc::SYS_connect,
            [socket.0, &raw const address as usize, length],
        )?;
        let (level, option) = (libc::SOL_SOCKET as usize, libc::SO_PEERCRED as usize);
        let arguments = [
            socket.0,
            level,
            option,
            &raw mut peer as usize,
            &raw mut room as usize,
        ];
        sys::call(libc::SYS_getsockopt, arguments)?;
        let [pid, user, _] = peer;
        (sys::call(libc::SYS_geteuid, [])? == user as usize).then_some(pid)
    }
}
