//! Finds the node's collector and its shared memory.

use core::ffi::CStr;
use core::fmt::Write;

use ergscope_wire::adapter::{ENTRY_POINT, EntryPoint, VERSION};
use ergscope_wire::hello;
use ergscope_wire::stacks::{Arena, NAME_START, VARIABLE};

use crate::door::Door;
use crate::sys::{self, Descriptor};

/// The collector makes its memory before it has opened this many descriptors.
const EARLY_DESCRIPTORS: u32 = 4096;

pub struct Orders {
    /// One of [`who`](ergscope_wire::stacks::who).
    pub who: u8,
    way: Way,
}

/// How the memory is reached.
enum Way {
    /// Among the collector's descriptors.
    Path(Path),
    /// From a container, which hides those.
    Door(Door),
}

/// Padded with NUL.
struct Path([u8; 40], usize);

impl Path {
    fn of(pid: u32, descriptor: u32) -> Option<Self> {
        let mut path = Self([0; 40], 0);
        write!(path, "/proc/{pid}/fd/{descriptor}").ok()?;
        Some(path)
    }

    /// The start of what it links to, padded with NUL.
    fn target(&self) -> Option<[u8; 64]> {
        let mut target = [0_u8; 64];
        let (from, to) = (self.0.as_ptr() as usize, &raw mut target as usize);
        let arguments = [libc::AT_FDCWD as usize, from, to, target.len()];
        // SAFETY: the path ends in NUL, and the kernel writes at most the buffer's length.
        unsafe { sys::call(libc::SYS_readlinkat, arguments) }.map(|_| target)
    }
}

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
        let name = variable(VARIABLE)?.rsplit(|&byte| byte == b':').next()?;
        // SAFETY: the name ends in NUL, the symbol has this type by contract, and null is `None`.
        let attach: Option<EntryPoint> =
            unsafe { core::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, ENTRY_POINT.as_ptr())) };
        attach?(VERSION)?;
        let door = Door::named(variable(hello::VARIABLE)?.get(1..)?)?;
        let pid = door.listener()?;
        if Path::of(pid, 0)?.target().is_none() {
            let (who, way) = (*name.get(NAME_START.len())?, Way::Door(door));
            return Some(Self { who, way });
        }
        (0..EARLY_DESCRIPTORS)
            .find_map(|descriptor| Self::at(pid, descriptor, NAME_START.as_bytes()))
    }

    /// Also lets that collector read our memory, as it must for the outer frames of a stack that
    /// is too deep to be copied.
    fn at(pid: u32, descriptor: u32, name_start: &[u8]) -> Option<Self> {
        let path = Path::of(pid, descriptor)?;
        let target = path.target()?;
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
        let way = Way::Path(path);
        Some(Self { who, way })
    }

    /// Where a process has to ask for the id by which the collector knows it.
    pub fn door(&self) -> Option<Door> {
        match self.way {
            Way::Path(_) => None,
            Way::Door(door) => Some(door),
        }
    }

    /// Also gives that id.
    pub fn map(&self) -> Option<(Arena, u32)> {
        let (memory, pid) = match &self.way {
            Way::Path(path) => {
                let path = CStr::from_bytes_until_nul(&path.0).ok()?;
                (Descriptor::open(path, libc::O_RDWR)?, sys::pid())
            }
            Way::Door(door) => door.ask()?,
        };
        // SAFETY: the call takes only integers.
        let bytes = unsafe { sys::call(libc::SYS_lseek, [memory.0, 0, libc::SEEK_END as usize]) }?;
        // A program under `ulimit -v` keeps most of its addresses.
        if bytes > sys::soft_limit(libc::RLIMIT_AS) / 16 {
            return None;
        }
        // SAFETY: the mapping has that size, which the collector has sealed, and is never removed.
        let arena = unsafe { Arena::new(sys::map(bytes, libc::MAP_SHARED, memory.0)?, bytes) };
        Some((arena?, pid))
    }
}
