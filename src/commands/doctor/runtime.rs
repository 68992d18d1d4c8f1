//! The few calls of CUDA's driver or of HIP that the self-test makes. Their types are the same.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, anyhow, ensure};
use ergscope_adapter_common::library::Library;

pub const KERNEL: &CStr = c"ergscope_burn";
pub const GRID: [u32; 3] = [64, 64, 1];
pub const BLOCK: [u32; 3] = [128, 1, 1];

/// A pointer that only the vendor's library follows.
pub type Handle = usize;

#[derive(Clone, Copy, PartialEq)]
pub enum Vendor {
    Cuda,
    Hip,
}

pub struct Runtime {
    vendor: Vendor,
    library: Library,
}

/// Calls the function of `$library` that has these argument types, and checks its status.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr => $type:ty),*) => {{
        let name: &CStr = $name;
        let function = $library.function::<unsafe extern "C" fn($($type),*) -> c_int>(name);
        let status = function.map_err(|cause| anyhow!(cause))?($($argument),*);
        ensure!(status == 0, "{} failed with status {status}", name.to_string_lossy());
    }};
}

impl Runtime {
    pub fn open(vendor: Vendor) -> Result<Self> {
        let path = match vendor {
            Vendor::Cuda => "libcuda.so.1".into(),
            Vendor::Hip => ergscope_adapter_hip::locate().map_err(|why| anyhow!(why.reason))?,
        };
        let library = Library::load(&path).map_err(|cause| anyhow!(cause))?;
        let runtime = Self { vendor, library };
        // SAFETY: both take flags, which must be 0.
        unsafe { call!(library, runtime.name(c"cuInit", c"hipInit"), 0 => c_uint) };
        Ok(runtime)
    }

    fn name(&self, cuda: &'static CStr, hip: &'static CStr) -> &'static CStr {
        match self.vendor {
            Vendor::Cuda => cuda,
            Vendor::Hip => hip,
        }
    }

    pub fn devices(&self) -> Result<c_int> {
        let (mut count, name) = (0, self.name(c"cuDeviceGetCount", c"hipGetDeviceCount"));
        // SAFETY: the pointer is to a live value.
        unsafe { call!(self.library, name, &mut count => *mut c_int) };
        Ok(count)
    }

    /// Makes a device the current one, and loads the kernel on it.
    pub fn select(&self, device: c_int) -> Result<Handle> {
        let (library, mut context, mut module, mut function) = (self.library, 0, 0, 0);
        // SAFETY: each pointer is to a live value, and the image is a whole module.
        unsafe {
            let image = match self.vendor {
                Vendor::Cuda => {
                    call!(library, c"cuDevicePrimaryCtxRetain", &mut context => *mut Handle, device => c_int);
                    call!(library, c"cuCtxSetCurrent", context => Handle);
                    concat!(include_str!("burn.ptx"), "\0").into()
                }
                Vendor::Hip => {
                    call!(library, c"hipSetDevice", device => c_int);
                    self.compile()
                        .context("cannot compile the kernel with hiprtc")?
                }
            };
            let name = self.name(c"cuModuleLoadData", c"hipModuleLoadData");
            // HIP may read the image for as long as the module lives.
            call!(library, name, &mut module => *mut Handle, image.leak().as_ptr() => *const u8);
            let name = self.name(c"cuModuleGetFunction", c"hipModuleGetFunction");
            call!(library, name, &mut function => *mut Handle, module => Handle, KERNEL.as_ptr() => *const c_char);
        }
        Ok(function)
    }

    /// A code object for HIP's current device.
    fn compile(&self) -> Result<Vec<u8>> {
        let hip = self
            .library
            .file_of(c"hipInit")
            .context("HIP has no file")?;
        let folder = hip.parent().unwrap_or(Path::new("."));
        let compilers = ergscope_adapter_common::library::entries(folder, "libhiprtc.so");
        let compiler = compilers
            .first()
            .context("there is no libhiprtc.so beside HIP")?;
        let library = Library::load(compiler).map_err(|cause| anyhow!(cause))?;
        let source = concat!(include_str!("burn.hip"), "\0");
        let (mut program, mut bytes) = (0, 0);
        // SAFETY: the types are those of `hiprtc.h`, and the code's buffer is as long as it asks.
        unsafe {
            call!(library, c"hiprtcCreateProgram", &mut program => *mut Handle, source.as_ptr() => *const u8,
                c"burn.hip".as_ptr() => *const c_char, 0 => c_int, null() => *const c_void, null() => *const c_void);
            call!(library, c"hiprtcCompileProgram", program => Handle, 0 => c_int, null() => *const c_void);
            call!(library, c"hiprtcGetCodeSize", program => Handle, &mut bytes => *mut usize);
            let mut code = vec![0; bytes];
            call!(library, c"hiprtcGetCode", program => Handle, code.as_mut_ptr() => *mut u8);
            Ok(code)
        }
    }

    pub fn allocate(&self, bytes: usize) -> Result<Handle> {
        let (mut memory, name) = (0, self.name(c"cuMemAlloc_v2", c"hipMalloc"));
        // SAFETY: the pointer is to a live value.
        unsafe { call!(self.library, name, &mut memory => *mut Handle, bytes => usize) };
        Ok(memory)
    }

    /// Sends all of `host` to `memory`, and fetches its first half back.
    ///
    /// # Safety
    /// `memory` must be an allocation of the current device that is as long as `host`.
    pub unsafe fn exchange(&self, memory: Handle, host: &mut [u8]) -> Result<()> {
        let send = self.name(c"cuMemcpyHtoD_v2", c"hipMemcpyHtoD");
        let fetch = self.name(c"cuMemcpyDtoH_v2", c"hipMemcpyDtoH");
        // SAFETY: neither copy is longer than either side.
        unsafe {
            call!(self.library, send, memory => Handle, host.as_ptr() => *const u8, host.len() => usize);
            call!(self.library, fetch, host.as_mut_ptr() => *mut u8, memory => Handle, host.len() / 2 => usize);
        }
        Ok(())
    }

    /// Runs the kernel `launches` times, and waits for it.
    ///
    /// # Safety
    /// `kernel` and `memory` must be the current device's, and `rounds` above 0.
    pub unsafe fn burn(
        &self,
        kernel: Handle,
        mut memory: Handle,
        mut rounds: u32,
        launches: u64,
    ) -> Result<()> {
        let mut arguments = [(&raw mut memory).cast(), (&raw mut rounds).cast()];
        let launch = self.name(c"cuLaunchKernel", c"hipModuleLaunchKernel");
        // SAFETY: the arguments are those that the kernel declares.
        unsafe {
            for _ in 0..launches {
                call!(self.library, launch, kernel => Handle,
                    GRID[0] => c_uint, GRID[1] => c_uint, GRID[2] => c_uint,
                    BLOCK[0] => c_uint, BLOCK[1] => c_uint, BLOCK[2] => c_uint, 0 => c_uint, 0 => Handle,
                    arguments.as_mut_ptr() => *mut *mut c_void, null_mut() => *mut *mut c_void);
            }
            call!(
                self.library,
                self.name(c"cuCtxSynchronize", c"hipDeviceSynchronize"),
            );
        }
        Ok(())
    }
}
