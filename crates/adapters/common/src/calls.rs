//! Which calls of a GPU runtime become regions, and under what name.

use std::ffi::CStr;
use std::sync::OnceLock;

use crate::{NameKind, Recorder};

/// Above every vendor's call ids: CUDA 13.5 has 877 and HIP 7.2 has 450.
pub const CALL_IDS: usize = 2048;

/// The GPU work that a call can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// No kernel and no transfer.
    Nothing,
    /// Exactly one kernel.
    OneKernel,
    /// Any number of records: a graph, or a transfer that the runtime may split.
    Several,
}

impl Work {
    /// The work of the call with this [`region_name`].
    pub fn of(name: &str) -> Self {
        let has = |part| name.contains(part);
        if is_launch(name) {
            if has("Graph") || has("MultiDevice") {
                Self::Several
            } else {
                Self::OneKernel
            }
        } else if (has("Memcpy") || has("Memset") || has("MemPrefetch")) && !has("Graph") {
            Self::Several
        } else {
            Self::Nothing
        }
    }
}

/// Whether the call with the vendor's `symbol` asks for GPU work.
pub fn has_work(symbol: &CStr) -> bool {
    let name = symbol.to_str().ok().and_then(region_name);
    name.is_some_and(|name| Work::of(name) != Work::Nothing)
}

/// Whether the call with this [`region_name`] launches kernels.
pub fn is_launch(name: &str) -> bool {
    name.contains("Launch") && !name.contains("HostFunc")
}

/// The name that a programmer writes for the vendor's `symbol`, or nothing if the call is left out.
pub fn region_name(symbol: &str) -> Option<&str> {
    // nvcc 13 compiles `<<<>>>` to this internal call.
    let symbol = match symbol.strip_prefix("__") {
        Some(launch) if launch.starts_with("cudaLaunchKernel") => launch,
        Some(_) => return None,
        None => symbol,
    };
    // What follows an underscore is a variant: `_v2`, `_v7000`, `_ptsz`, `_ptds`, `_spt`.
    let name = symbol.split('_').next()?;
    let name = name.trim_end_matches("R0600").trim_end_matches("R0000");
    // Frameworks call these around everything else, and recording one costs more than it takes.
    let trivial = name.ends_with("GetLastError")
        || name.ends_with("PeekAtLastError")
        || matches!(name, "cudaGetDevice" | "hipGetDevice");
    (!trivial).then_some(name)
}

/// A call that is not left out.
#[derive(Debug)]
pub struct Call<T> {
    /// What programmers call it.
    pub name: &'static str,
    region: OnceLock<u32>,
    /// What it asks of the GPU.
    pub work: Work,
    /// Whether measuring is on after it, if it is one of the `ProfilerStart` and `ProfilerStop`.
    pub measuring: Option<bool>,
    /// What else the adapter derives from its name.
    pub extra: T,
}

impl<T> Call<T> {
    /// Its region, which is named on first use so that a run holds no unused names.
    #[inline]
    pub fn region(&self, recorder: Recorder) -> u32 {
        let define = || recorder.define(NameKind::GpuApi, self.name.as_bytes());
        *self.region.get_or_init(define)
    }
}

/// Calls by the vendor's id.
pub struct Calls<T>(Box<[OnceLock<Option<Call<T>>>]>);

impl<T> Default for Calls<T> {
    fn default() -> Self {
        Self((0..CALL_IDS).map(|_| OnceLock::new()).collect())
    }
}

impl<T> Calls<T> {
    /// The call `id`, or nothing if it is left out.
    #[inline]
    pub fn get(
        &self,
        id: u32,
        symbol: impl FnOnce() -> Option<&'static str>,
        extra: impl FnOnce(&str) -> T,
    ) -> Option<&Call<T>> {
        let describe = || {
            let name = region_name(symbol()?)?;
            Some(Call {
                name,
                region: OnceLock::new(),
                work: Work::of(name),
                measuring: name.contains("ProfilerSt").then(|| name.ends_with("Start")),
                extra: extra(name),
            })
        };
        self.0.get(id as usize)?.get_or_init(describe).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variants_share_the_name_that_programmers_write() {
        for (symbol, name) in [
            ("cudaMemcpyAsync_ptsz_v7000", "cudaMemcpyAsync"),
            ("cuMemcpyHtoD_v2_ptds", "cuMemcpyHtoD"),
            ("__cudaLaunchKernel_ptsz_v13000", "cudaLaunchKernel"),
            ("hipGetDevicePropertiesR0600", "hipGetDeviceProperties"),
            ("cudaGetDeviceCount_v3020", "cudaGetDeviceCount"),
            ("cudaStreamGetDevice_v12080", "cudaStreamGetDevice"),
        ] {
            assert_eq!(region_name(symbol), Some(name));
        }
    }

    #[test]
    fn accessors_and_internals_are_left_out() {
        for symbol in [
            "cudaGetDevice_v3020",
            "cudaPeekAtLastError_v3020",
            "hipExtGetLastError",
            "__hipPushCallConfiguration",
            "__cudaGetKernel_v13000",
        ] {
            assert_eq!(region_name(symbol), None, "{symbol}");
        }
    }

    #[test]
    fn only_calls_that_reach_the_gpu_have_work() {
        for (name, work) in [
            ("cuLaunchKernelEx", Work::OneKernel),
            ("hipExtModuleLaunchKernel", Work::OneKernel),
            ("hipExtLaunchMultiKernelMultiDevice", Work::Several),
            ("cudaGraphLaunch", Work::Several),
            ("cuMemsetD8Async", Work::Several),
            ("cudaGraphAddMemcpyNode", Work::Nothing),
            ("cudaLaunchHostFunc", Work::Nothing),
            ("cudaMalloc", Work::Nothing),
        ] {
            assert_eq!(Work::of(name), work, "{name}");
        }
    }
}
