//! What a call of the driver means to profiling.

use ergscope_adapter_common::calls::Work;
use ergscope_adapter_common::library;

use crate::functions::CallData;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Nothing,
    Launches,
    /// Its first parameter points to the grid.
    LaunchesConfigured,
    LaunchesGraph,
    /// It must not overlap a counted kernel.
    Disturbs,
    BeginsCapture,
    EndsCapture,
}

impl Role {
    pub fn of(name: &str, ends_context: bool) -> Self {
        match name {
            _ if name.starts_with("cuda") => Self::Nothing,
            "cuLaunchKernel" | "cuLaunchCooperativeKernel" => Self::Launches,
            "cuLaunchKernelEx" => Self::LaunchesConfigured,
            "cuGraphLaunch" => Self::LaunchesGraph,
            "cuDevicePrimaryCtxRelease" => Self::Disturbs,
            _ if name.starts_with("cuStreamBeginCapture") => Self::BeginsCapture,
            _ if name.starts_with("cuStreamEndCapture") => Self::EndsCapture,
            _ if ends_context || Work::of(name) != Work::Nothing => Self::Disturbs,
            _ => Self::Nothing,
        }
    }

    /// # Safety
    /// `data` must be that of a call with this role.
    pub unsafe fn kernel(self, data: &CallData) -> Option<Kernel<'_>> {
        #[repr(C)]
        struct Inline(usize, [u32; 3]);
        #[repr(C)]
        struct Configured<'a>(Option<&'a [u32; 3]>, usize);
        // SAFETY: the caller's promise. For a kernel's launch CUPTI gives its name, or null.
        unsafe {
            let (handle, grid) = match self {
                Self::Launches => {
                    let &Inline(handle, grid) = data.parameters.cast::<Inline>().as_ref()?;
                    (handle, grid)
                }
                Self::LaunchesConfigured => {
                    let &Configured(grid, handle) =
                        data.parameters.cast::<Configured>().as_ref()?;
                    (handle, *grid?)
                }
                _ => return None,
            };
            Some(Kernel {
                symbol: library::text(data.symbol_name)?.to_bytes(),
                handle,
                blocks: grid.map(u64::from).into_iter().fold(1, u64::saturating_mul),
            })
        }
    }
}

#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub symbol: &'a [u8],
    /// A `CUfunction` or a `CUkernel`.
    pub handle: usize,
    pub blocks: u64,
}
