//! What HIP's calls mean to `--separate`. Arguments are laid out as in `hip_prof_str.h`, where
//! the address of a result is followed by a word for its value.

use ergscope_adapter_common::calls::is_launch;
use ergscope_adapter_common::separate::{Change, Refusal};

use crate::api::Arguments;

/// The calls whose launches can be repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// `hipLaunchKernel`, and so `<<<>>>`.
    ByAddress,
    /// `hipModuleLaunchKernel`.
    FromModule,
    /// `hipExtModuleLaunchKernel`, which counts threads in place of blocks.
    InThreads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Nothing,
    Launches(Option<Way>),
    BeginsCapture,
    EndsCapture,
    Allocates,
    /// With a flag that may open the memory to the host or to other devices.
    AllocatesWithFlags,
    AllocatesRows,
    AllocatesPinned,
    Frees,
    Resets,
    Times,
    Hazard(Refusal),
}

impl Effect {
    /// The effect of the call with this region name.
    pub fn of(name: &str) -> Self {
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        match name.strip_prefix("hip").unwrap_or_default() {
            "LaunchKernel" | "ExtLaunchKernel" => Self::Launches(Some(Way::ByAddress)),
            "ModuleLaunchKernel" => Self::Launches(Some(Way::FromModule)),
            "ExtModuleLaunchKernel" => Self::Launches(Some(Way::InThreads)),
            _ if is_launch(name) => Self::Launches(None),
            "StreamBeginCapture" | "StreamBeginCaptureToGraph" => Self::BeginsCapture,
            "StreamEndCapture" => Self::EndsCapture,
            "ExtMallocWithFlags" => Self::AllocatesWithFlags,
            "EventElapsedTime" => Self::Times,
            "Malloc" | "MallocAsync" | "MallocFromPoolAsync" => Self::Allocates,
            "MallocPitch" | "MemAllocPitch" => Self::AllocatesRows,
            "HostMalloc" | "HostAlloc" | "ExtHostAlloc" | "MallocHost" | "MemAllocHost" => {
                Self::AllocatesPinned
            }
            "Free" | "FreeAsync" | "HostFree" | "FreeHost" => Self::Frees,
            "DeviceReset" => Self::Resets,
            "MallocManaged" | "HostRegister" => Self::Hazard(Refusal::Managed),
            "GraphAddMemAllocNode" | "GraphAddNode" => Self::Hazard(Refusal::GraphMemory),
            "GetSymbolAddress" | "ModuleGetGlobal" => Self::Hazard(Refusal::Variables),
            "Malloc3D" | "MemMap" | "CreateSurfaceObject" => Self::Hazard(Refusal::Untracked),
            _ if has(&["MemHandle", "ExternalMemory", "EnablePeerAccess"])
                || has(&["PoolExport", "PoolImport", "PoolSetAccess", "hipGraphics"])
                || has(&["HandleForAddressRange"]) =>
            {
                Self::Hazard(Refusal::Shared)
            }
            _ => Self::Nothing,
        }
    }

    pub fn change(self, arguments: Arguments, device: usize) -> Option<Change> {
        let result = |offset| arguments.result(offset);
        Some(match self {
            Self::AllocatesWithFlags if arguments.int(24) != 0 => Change::Hazard(Refusal::Managed),
            Self::Allocates | Self::AllocatesWithFlags => {
                Change::allocated(result(0)?, arguments.long(16), Some(device))
            }
            Self::AllocatesRows => {
                let bytes = result(16)?.saturating_mul(arguments.long(40));
                Change::allocated(result(0)?, bytes, Some(device))
            }
            Self::AllocatesPinned => Change::allocated(result(0)?, arguments.long(16), None),
            Self::Resets => Change::Reset,
            Self::Hazard(refusal) => Change::Hazard(refusal),
            _ => return None,
        })
    }
}
