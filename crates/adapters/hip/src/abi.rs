//! HIP's private tracer interface, as in `hip_prof_api.h` and `prof_protocol.h` of ROCm's CLR.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;
use std::ops::RangeInclusive;

use ergscope_adapter_common::Direction;

use crate::api::Arguments;

/// The (major, minor) versions whose layouts were checked. We write into [`CallData`] on HIP's
/// stack, so any other version is refused.
pub const KNOWN_VERSIONS: RangeInclusive<(c_int, c_int)> = (6, 0)..=(7, 2);
pub const USE_KNOWN_VERSION: &str = "use ROCm 6.0 to 7.2, or a newer ergscope";

pub type Callback = unsafe extern "C" fn(domain: u32, operation: u32, data: *mut c_void) -> c_int;
pub type Hook = unsafe extern "C" fn(operation: u32, data: *mut CallData);
pub type Register = unsafe extern "C" fn(Option<Callback>);
pub type ApiName = unsafe extern "C" fn(operation: u32) -> *const c_char;
pub type GetVersion = unsafe extern "C" fn(version: *mut c_int) -> c_int;

/// What a [`Callback`] answers.
pub const WANTED: c_int = 0;
pub const IGNORED: c_int = -1;

pub const DOMAIN_COMMANDS: u32 = 2;
pub const DOMAIN_CALLS: u32 = 3;

pub const OPERATION_KERNEL: u32 = 0;
pub const OPERATION_COPY: u32 = 1;

/// A call in progress. HIP leaves it uninitialised, and fills `arguments` only if `enter` is set.
#[repr(C)]
pub struct CallData {
    pub correlation: u64,
    _phase: u64,
    arguments: [u32; 376],
    /// These two words are the tracer's.
    pub device: u64,
    _spare: u64,
    pub enter: Option<Hook>,
    pub exit: Option<Hook>,
}

const _: () = assert!(offset_of!(CallData, arguments) == 16);
const _: () = assert!(offset_of!(CallData, device) == 1520);
const _: () = assert!(size_of::<CallData>() == 1552);

impl CallData {
    /// # Safety
    /// HIP must have filled in the call's arguments, and only those may be read, during the call.
    pub unsafe fn arguments(data: *const Self) -> Arguments {
        // SAFETY: the caller's promise.
        unsafe { Arguments::at((&raw const (*data).arguments).cast()) }
    }
}

/// A finished kernel or transfer.
#[repr(C)]
pub struct Command {
    _domain: u32,
    /// An OpenCL command type.
    pub kind: u32,
    _operation: u32,
    pub correlation: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub kfd_node: u32,
    pub queue: u64,
    pub detail: Detail,
}

#[repr(C)]
pub union Detail {
    pub kernel_name: *const c_char,
    pub bytes: u64,
}

const _: () = assert!(offset_of!(Command, kfd_node) == 40);
const _: () = assert!(size_of::<Command>() == 64);

/// The direction of an OpenCL command type.
pub fn direction_of(kind: u32, stated: Option<Direction>) -> Direction {
    // The forms for a buffer, for a rectangle of one (not FILL) and for an image.
    const READ: [u32; 3] = [0x11F3, 0x1201, 0x11F6];
    const WRITE: [u32; 3] = [0x11F4, 0x1202, 0x11F7];
    const FILL: [u32; 2] = [0x1207, 0x1208];
    if READ.contains(&kind) {
        Direction::DeviceToHost
    } else if WRITE.contains(&kind) {
        Direction::HostToDevice
    } else if FILL.contains(&kind) {
        Direction::Memset
    } else {
        stated.unwrap_or(Direction::Other)
    }
}
