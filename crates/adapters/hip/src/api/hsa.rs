//! Asks the HSA runtime whose memory an address is. Asking HIP would change its last error.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::offset_of;
use std::sync::OnceLock;

use ergscope_adapter_common::library::{self, Library};

const UNKNOWN_POINTER: u32 = 0;
const LOCKED_POINTER: u32 = 2;
const AGENT_KIND: u32 = 17;
const AGENT_NODE: u32 = 0xA004;
const GPU: u32 = 1;

/// The start of `hsa_amd_pointer_info_t`. The runtime fills in as much as `size` says.
#[derive(Default)]
#[repr(C)]
struct PointerInfo {
    size: u32,
    kind: u32,
    _bases: [u64; 2],
    bytes: u64,
    _user_data: u64,
    owner: u64,
}

const _: () = assert!(offset_of!(PointerInfo, bytes) == 24 && offset_of!(PointerInfo, owner) == 40);

struct Functions {
    pointer_info: unsafe extern "C" fn(u64, *mut PointerInfo, usize, usize, usize) -> c_int,
    agent_info: unsafe extern "C" fn(u64, u32, *mut u32) -> c_int,
}

thread_local! {
    static IS_ASKING: Cell<bool> = const { Cell::new(false) };
}

/// Whether the HSA call that this thread is in is one of ours.
pub fn is_asking() -> bool {
    IS_ASKING.get()
}

/// Whose memory an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Pinned memory of the host.
    Host,
    /// A GPU.
    Gpu {
        /// Its node of the driver.
        kfd_node: u32,
        /// The size of the allocation.
        bytes: u64,
    },
    /// The runtime does not know it: pageable, managed or mapped memory, or none at all.
    Unknown,
}

fn functions() -> Option<&'static Functions> {
    static FUNCTIONS: OnceLock<Option<Functions>> = OnceLock::new();
    // Not inside `get_or_init`: a thread that holds the loader's lock may be waiting for it.
    if FUNCTIONS.get().is_none() {
        let _ = FUNCTIONS.set(look_up());
    }
    FUNCTIONS.get()?.as_ref()
}

fn look_up() -> Option<Functions> {
    let mut loaded = library::loaded().into_iter();
    let runtime = Library::if_loaded(&loaded.find(|file| file.is("libhsa-runtime64"))?.path)?;
    // SAFETY: the types are those of HSA's headers.
    unsafe {
        Some(Functions {
            pointer_info: runtime.function(c"hsa_amd_pointer_info").ok()?,
            agent_info: runtime.function(c"hsa_agent_get_info").ok()?,
        })
    }
}

/// Whose memory `address` is.
pub fn owner(address: u64) -> Owner {
    IS_ASKING.set(true);
    let owner = functions().and_then(|functions| ask(functions, address));
    IS_ASKING.set(false);
    owner.unwrap_or(Owner::Unknown)
}

fn ask(functions: &Functions, address: u64) -> Option<Owner> {
    let mut info = PointerInfo {
        size: size_of::<PointerInfo>() as u32,
        ..PointerInfo::default()
    };
    // SAFETY: it accepts any address, and `info` is live.
    let status = unsafe { (functions.pointer_info)(address, &mut info, 0, 0, 0) };
    (status == 0 && info.kind != UNKNOWN_POINTER).then_some(())?;
    let attribute = |which| {
        let mut value = 0;
        // SAFETY: it checks the agent, and both attributes have four bytes.
        (unsafe { (functions.agent_info)(info.owner, which, &mut value) } == 0).then_some(value)
    };
    if info.kind == LOCKED_POINTER || attribute(AGENT_KIND)? != GPU {
        return Some(Owner::Host);
    }
    Some(Owner::Gpu {
        kfd_node: attribute(AGENT_NODE)?,
        bytes: info.bytes,
    })
}
