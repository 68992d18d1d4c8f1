//! The arguments of HIP's common calls, as text. The callback gives only their bytes.

use crate::api::Arguments;

/// The run's note on which calls have their arguments.
pub const COVERED: &str = "of launches, transfers, allocations and waits";

/// A call's arguments as `hip_prof_str.h` lays them out.
///
/// A letter gives each one's type: `p`ointer, `r`esult (an address, then a word for its value),
/// `z` for `size_t`, `u`nsigned, `i`nt, `k`ind of copy, or `d`im3.
#[derive(Clone, Copy)]
pub struct Signature(&'static str);

#[rustfmt::skip]
const SIGNATURES: &[(&str, &str)] = &[
    ("hipLaunchKernel", "p:function_address d:numBlocks d:dimBlocks r:args z:sharedMemBytes p:stream"),
    ("hipExtLaunchKernel", "p:function_address d:numBlocks d:dimBlocks r:args z:sharedMemBytes p:stream p:startEvent p:stopEvent i:flags"),
    ("hipLaunchCooperativeKernel", "p:f d:gridDim d:blockDimX r:kernelParams u:sharedMemBytes p:stream"),
    ("hipModuleLaunchKernel", "p:f u:gridDimX u:gridDimY u:gridDimZ u:blockDimX u:blockDimY u:blockDimZ u:sharedMemBytes p:stream r:kernelParams r:extra"),
    ("hipExtModuleLaunchKernel", "p:f u:globalWorkSizeX u:globalWorkSizeY u:globalWorkSizeZ u:localWorkSizeX u:localWorkSizeY u:localWorkSizeZ z:sharedMemBytes p:hStream r:kernelParams r:extra p:startEvent p:stopEvent u:flags"),
    ("hipGraphLaunch", "p:graphExec p:stream"),
    ("hipMalloc", "r:ptr z:size"),
    ("hipMallocAsync", "r:dev_ptr z:size p:stream"),
    ("hipMallocFromPoolAsync", "r:dev_ptr z:size p:mem_pool p:stream"),
    ("hipExtMallocWithFlags", "r:ptr z:sizeBytes u:flags"),
    ("hipMallocPitch", "r:ptr r:pitch z:width z:height"),
    ("hipMallocManaged", "r:dev_ptr z:size u:flags"),
    ("hipHostMalloc", "r:ptr z:size u:flags"),
    ("hipFree", "p:ptr"),
    ("hipFreeAsync", "p:dev_ptr p:stream"),
    ("hipHostFree", "p:ptr"),
    ("hipMemcpy", "p:dst p:src z:sizeBytes k:kind"),
    ("hipMemcpyAsync", "p:dst p:src z:sizeBytes k:kind p:stream"),
    ("hipMemcpyWithStream", "p:dst p:src z:sizeBytes k:kind p:stream"),
    ("hipMemcpyHtoD", "p:dst p:src z:sizeBytes"),
    ("hipMemcpyHtoDAsync", "p:dst p:src z:sizeBytes p:stream"),
    ("hipMemcpyDtoH", "p:dst p:src z:sizeBytes"),
    ("hipMemcpyDtoHAsync", "p:dst p:src z:sizeBytes p:stream"),
    ("hipMemcpyDtoD", "p:dst p:src z:sizeBytes"),
    ("hipMemcpyDtoDAsync", "p:dst p:src z:sizeBytes p:stream"),
    ("hipMemcpyPeer", "p:dst i:dstDeviceId p:src i:srcDeviceId z:sizeBytes"),
    ("hipMemcpyPeerAsync", "p:dst i:dstDeviceId p:src i:srcDevice z:sizeBytes p:stream"),
    ("hipMemcpy2D", "p:dst z:dpitch p:src z:spitch z:width z:height k:kind"),
    ("hipMemcpy2DAsync", "p:dst z:dpitch p:src z:spitch z:width z:height k:kind p:stream"),
    ("hipMemcpyToSymbol", "p:symbol p:src z:sizeBytes z:offset k:kind"),
    ("hipMemcpyFromSymbol", "p:dst p:symbol z:sizeBytes z:offset k:kind"),
    ("hipMemset", "p:dst i:value z:sizeBytes"),
    ("hipMemsetAsync", "p:dst i:value z:sizeBytes p:stream"),
    ("hipMemPrefetchAsync", "p:dev_ptr z:count i:device p:stream"),
    ("hipSetDevice", "i:deviceId"),
    ("hipStreamSynchronize", "p:stream"),
    ("hipStreamQuery", "p:stream"),
    ("hipStreamDestroy", "p:stream"),
    ("hipStreamWaitEvent", "p:stream p:event u:flags"),
    ("hipEventRecord", "p:event p:stream"),
    ("hipEventSynchronize", "p:event"),
    ("hipEventQuery", "p:event"),
];

const KINDS: [&str; 5] = [
    "HostToHost",
    "HostToDevice",
    "DeviceToHost",
    "DeviceToDevice",
    "Default",
];

impl Signature {
    /// That of the call with this region name.
    pub fn of(name: &str) -> Option<Self> {
        let (_, signature) = SIGNATURES.iter().find(|(call, _)| *call == name)?;
        Some(Self(signature))
    }

    /// `name=value, …`
    pub fn show(self, arguments: Arguments) -> String {
        let mut end = 0usize;
        let show = |(kind, name)| {
            let (alignment, bytes) = match kind {
                "p" | "z" => (8, 8),
                "r" => (8, 16),
                "d" => (4, 12),
                _ => (4, 4),
            };
            let at = end.next_multiple_of(alignment);
            end = at + bytes;
            let int = |index: usize| arguments.int(at + 4 * index);
            match (kind, KINDS.get(int(0) as usize)) {
                ("p" | "r", _) => format!("{name}={:#x}", arguments.long(at)),
                ("z", _) => format!("{name}={}", arguments.long(at)),
                ("d", _) => format!("{name}=({}, {}, {})", int(0), int(1), int(2)),
                ("i", _) => format!("{name}={}", int(0).cast_signed()),
                ("k", Some(way)) => format!("{name}={way}"),
                _ => format!("{name}={}", int(0)),
            }
        };
        let fields = self.0.split(' ').filter_map(|field| field.split_once(':'));
        fields.map(show).collect::<Vec<_>>().join(", ")
    }
}
