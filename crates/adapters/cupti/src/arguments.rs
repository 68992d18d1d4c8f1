//! `--gpu-arguments`: the arguments of the calls that launch, copy, allocate and wait.
//!
//! CUPTI passes them as a C structure and does not describe it. The layouts here are those of its
//! `generated_*_meta.h`, and are the same from CUDA 11.8 to 13.

use std::ffi::c_void;
use std::fmt::Write;

/// The calls of each layout, and its parameters in order as `name:type`. A type is a pointer or
/// handle (`p`), a size (`z`), an integer of 32 bits (`u`), a `dim3` (`d`) or a `cudaMemcpyKind`
/// (`k`). Those named `_`, such as places for results, are left out. After `*` come the fields of
/// the structure that the first parameter points to. An asynchronous twin adds its stream.
#[rustfmt::skip]
const LAYOUTS: &[(&str, &str)] = &[
    ("cudaLaunchKernel cudaLaunchCooperativeKernel",
        "func:p gridDim:d blockDim:d _:p sharedMem:z stream:p"),
    ("cudaLaunchKernelExC", "* gridDim:d blockDim:d dynamicSmemBytes:z stream:p"),
    ("cudaGraphLaunch", "graphExec:p stream:p"),
    ("cudaMemcpy", "dst:p src:p count:z kind:k"),
    ("cudaMemcpy2D", "dst:p dpitch:z src:p spitch:z width:z height:z kind:k"),
    ("cudaMemcpyPeer", "dst:p dstDevice:u src:p srcDevice:u count:z"),
    ("cudaMemcpyToSymbol", "symbol:p src:p count:z offset:z kind:k"),
    ("cudaMemcpyFromSymbol", "dst:p symbol:p count:z offset:z kind:k"),
    ("cudaMemset", "devPtr:p value:u count:z"),
    ("cudaMemset2D", "devPtr:p pitch:z value:u width:z height:z"),
    ("cudaMalloc cudaMallocHost", "_:p size:z"),
    ("cudaMallocManaged cudaHostAlloc", "_:p size:z flags:u"),
    ("cudaMallocPitch", "_:p _:p width:z height:z"),
    ("cudaMallocFromPool", "_:p size:z memPool:p"),
    ("cudaHostRegister", "ptr:p size:z flags:u"),
    ("cudaFree", "devPtr:p"),
    ("cudaFreeHost cudaHostUnregister", "ptr:p"),
    ("cudaSetDevice", "device:u"),
    ("cudaStreamCreateWithFlags cudaEventCreateWithFlags", "_:p flags:u"),
    ("cudaStreamSynchronize cudaStreamQuery cudaStreamDestroy", "stream:p"),
    ("cudaStreamWaitEvent", "stream:p event:p flags:u"),
    ("cudaEventRecord", "event:p stream:p"),
    ("cudaEventRecordWithFlags", "event:p stream:p flags:u"),
    ("cudaEventSynchronize cudaEventQuery cudaEventDestroy", "event:p"),
    ("cuLaunchKernel cuLaunchCooperativeKernel",
        "f:p gridDim:d blockDim:d sharedMemBytes:u hStream:p"),
    ("cuLaunchKernelEx", "* gridDim:d blockDim:d sharedMemBytes:u hStream:p"),
    ("cuGraphLaunch", "hGraph:p hStream:p"),
    ("cuMemcpy cuMemcpyHtoD cuMemcpyDtoH cuMemcpyDtoD", "dst:p src:p ByteCount:z"),
    ("cuMemcpyPeer", "dstDevice:p dstContext:p srcDevice:p srcContext:p ByteCount:z"),
    ("cuMemsetD32", "dstDevice:p ui:u N:z"),
    ("cuMemAlloc cuMemAllocHost", "_:p bytesize:z"),
    ("cuMemAllocManaged cuMemHostAlloc", "_:p bytesize:z flags:u"),
    ("cuMemCreate", "_:p size:z"),
    ("cuMemFree", "dptr:p"),
    ("cuStreamSynchronize", "hStream:p"),
    ("cuEventSynchronize", "hEvent:p"),
];

const COPY_KINDS: [&str; 5] = [
    "HostToHost",
    "HostToDevice",
    "DeviceToHost",
    "DeviceToDevice",
    "Default",
];

#[derive(Clone, Copy)]
pub struct Layout {
    parameters: &'static str,
    adds_stream: bool,
}

impl Layout {
    /// The layout of the call with this region name.
    pub fn of(name: &str) -> Option<Self> {
        let plain = name.trim_end_matches("Async");
        let mut all = LAYOUTS.iter();
        let (_, parameters) = all.find(|(calls, _)| calls.split(' ').any(|call| call == plain))?;
        Some(Self {
            parameters,
            adds_stream: plain != name,
        })
    }

    /// `name=value, …`.
    ///
    /// # Safety
    /// `parameters` must be null, or those of a call with this layout.
    pub unsafe fn spell(self, parameters: *const c_void) -> Option<String> {
        let (mut next, mut text) = (parameters.cast::<u8>(), String::new());
        let stream = self.adds_stream.then_some("stream:p");
        for parameter in self.parameters.split(' ').chain(stream) {
            (!next.is_null()).then_some(())?;
            let (name, kind) = parameter.split_once(':').unwrap_or(("_", parameter));
            // SAFETY: the caller's promise.
            let value = unsafe {
                match kind {
                    "*" => {
                        next = take(&mut next);
                        continue;
                    }
                    "p" => format!("{:#x}", take::<u64>(&mut next)),
                    "z" => take::<u64>(&mut next).to_string(),
                    "d" => take::<[u32; 3]>(&mut next)
                        .map(|it| it.to_string())
                        .join("x"),
                    "k" => {
                        let number = take::<u32>(&mut next);
                        let word = COPY_KINDS.get(number as usize);
                        word.map_or(number.to_string(), |word| format!("cudaMemcpy{word}"))
                    }
                    _ => take::<i32>(&mut next).to_string(),
                }
            };
            if name != "_" {
                let comma = if text.is_empty() { "" } else { ", " };
                write!(text, "{comma}{name}={value}").ok()?;
            }
        }
        Some(text)
    }
}

/// # Safety
/// A `T` must be the next field of the C structure.
unsafe fn take<T>(next: &mut *const u8) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        let field = next.add(next.align_offset(align_of::<T>())).cast::<T>();
        *next = field.add(1).cast();
        field.read()
    }
}
