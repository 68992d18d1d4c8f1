//! Calls CUPTI's profiling functions. Each takes one structure that begins with its own size, so
//! the shortest form of it serves every release.

use std::ffi::{CStr, c_void};
use std::path::Path;

use ergscope_adapter_common::library::Library;
use ergscope_adapter_common::{Missing, with_signals_blocked};

use crate::functions::{Cupti, SUCCESS, Status};

/// A `CUcontext`.
pub type Context = usize;

/// The parameters of one function, after the size and the private pointer.
pub trait Request: Sized {
    const FUNCTION: &CStr;
    /// Where the last of them ends.
    const END: usize;
}

/// Declares each function's parameters as a [`Request`].
macro_rules! requests {
    ($($name:ident = $function:literal { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Default)]
        #[repr(C)]
        struct $name { $($field: $type),* }

        impl $crate::profile::api::Request for $name {
            const FUNCTION: &std::ffi::CStr = $function;
            const END: usize = {
                let ends = [0, $(std::mem::offset_of!($name, $field) + size_of::<$type>()),*];
                ends[ends.len() - 1]
            };
        }
    )*};
}
pub(super) use requests;

requests! {
    Initialize = c"cuptiProfilerInitialize" {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// This release lacks the function.
    Absent,
    Refused(&'static CStr, Status),
}

impl Failure {
    pub fn explain(self, cupti: &Cupti) -> Missing {
        let Self::Refused(function, status) = self else {
            return Missing::new(
                format!("{} is too old", cupti.path.display()),
                "use the CUPTI of CUDA 12.6 Update 2 or later",
            );
        };
        let (cause, cure) = match status {
            35 => (
                "the driver keeps the GPU's counters for administrators",
                "run as root (in a container, with `--cap-add SYS_ADMIN`), or have the nvidia \
                 module loaded with NVreg_RestrictProfilingToAdminUsers=0",
            ),
            40 => (
                "profiling is turned off for this virtual GPU",
                "have it enabled in the hypervisor",
            ),
            26 => (
                "another process holds the GPU's counters",
                "profile one process a GPU, and pause DCGM (`dcgmi profile --pause`)",
            ),
            27 | 33 | 41..=46 => (
                "CUPTI cannot profile this GPU as it is set up",
                "use a whole GPU, without MPS or confidential computing",
            ),
            8 => ("memory ran out", "leave more of the GPU's memory free"),
            _ => (
                "CUPTI refused",
                "use a CUPTI that is no older than the GPU and no newer than the driver",
            ),
        };
        let (function, error) = (function.to_string_lossy(), cupti.describe(status));
        Missing::new(format!("{cause} ({function} gave {error})"), cure)
    }
}

#[derive(Clone, Copy)]
pub struct Api(Library);

impl Api {
    /// CUPTI opens its helpers by their bare names, and crashes where they are not on the library
    /// path, as in Python's packages. So they are loaded first, from beside it.
    pub fn load(cupti: &Cupti) -> Result<Self, Missing> {
        for name in ["libnvperf_host.so", "libnvperf_target.so"].map(Path::new) {
            Library::load(&cupti.path.with_file_name(name))
                .or_else(|_| Library::load(name))
                .map_err(|cause| {
                    Missing::new(
                        format!("{} cannot profile: {cause}", cupti.path.display()),
                        "use the whole CUPTI of a CUDA toolkit or of NVIDIA's Python package",
                    )
                })?;
        }
        Ok(Self(cupti.library))
    }

    pub fn initialize(self) -> Result<(), Failure> {
        // SAFETY: the call has no parameters.
        unsafe { self.call(Initialize {}) }.map(drop)
    }

    /// Gives the request back with its results.
    ///
    /// # Safety
    /// The request must be valid for its function.
    pub unsafe fn call<R: Request>(self, request: R) -> Result<R, Failure> {
        #[repr(C)]
        struct Sized<R>(usize, usize, R);
        let mut sized = Sized(2 * size_of::<usize>() + R::END, 0, request);
        // SAFETY: all these functions have this type.
        let function: unsafe extern "C" fn(*mut c_void) -> Status =
            unsafe { self.0.function(R::FUNCTION) }.map_err(|_| Failure::Absent)?;
        // SAFETY: the caller's promise. Some of the functions start threads.
        match with_signals_blocked(|| unsafe { function((&raw mut sized).cast()) }) {
            SUCCESS => Ok(sized.2),
            status => Err(Failure::Refused(R::FUNCTION, status)),
        }
    }
}
