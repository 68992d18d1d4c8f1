//! What a call says about its transfer.
//!
//! HIP does every memset, and many copies, with a kernel of its own, and rocprofiler-sdk reports
//! just that kernel. Both tracers take pinned host memory for a GPU's. So the arguments count.

use ergscope_adapter_common::Direction::{self, *};
use ergscope_adapter_common::launches::Detail;

use super::hsa::{self, Owner};
use super::{Arguments, memory};

/// `hipMemcpyDefault`.
const ANY_WAY: u32 = 4;

/// Where a call states its transfer. Positions count its arguments, which take eight bytes each.
#[derive(Clone, Copy)]
pub struct Stated {
    /// The direction, or the position of a `hipMemcpyKind`.
    way: Result<Direction, usize>,
    /// The position of the source, if both it and the first argument are addresses.
    source: Option<usize>,
    /// The positions of the numbers whose product is the size.
    factors: &'static [usize],
    unit_bytes: u64,
}

impl Stated {
    /// The transfer of the call with this region name.
    pub fn by(call: &str) -> Option<Self> {
        let call = call.trim_end_matches("Async");
        let (way, source, factors, unit_bytes): (_, _, &[_], _) = match call {
            "hipMemcpy" | "hipMemcpyWithStream" => (Err(3), Some(1), &[2], 1),
            "hipMemcpyToSymbol" | "hipMemcpyFromSymbol" => (Err(4), None, &[2], 1),
            "hipMemcpy2D" => (Err(6), Some(2), &[4, 5], 1),
            "hipMemcpyHtoD" => (Ok(HostToDevice), None, &[2], 1),
            "hipMemcpyDtoH" => (Ok(DeviceToHost), None, &[2], 1),
            "hipMemcpyDtoD" => (Ok(DeviceToDevice), Some(1), &[2], 1),
            "hipMemcpyPeer" => (Ok(PeerToPeer), Some(2), &[4], 1),
            "hipMemset" | "hipMemsetD8" => (Ok(Memset), None, &[2], 1),
            "hipMemsetD16" => (Ok(Memset), None, &[2], 2),
            "hipMemsetD32" => (Ok(Memset), None, &[2], 4),
            "hipMemset2D" => (Ok(Memset), None, &[3, 4], 1),
            _ => return None,
        };
        Some(Self {
            way,
            source,
            factors,
            unit_bytes,
        })
    }

    /// Whether it sets memory, and copies none.
    pub fn is_memset(self) -> bool {
        self.way == Ok(Memset)
    }

    /// The direction and the bytes.
    #[inline]
    pub fn read(self, arguments: Arguments) -> Detail {
        let long = |at: usize| arguments.long(8 * at);
        let stated = self.way.or_else(|at| of_kind(arguments.int(8 * at)));
        let is_open = match stated {
            Ok(DeviceToDevice) => memory::spans_devices(),
            Ok(direction) => direction == PeerToPeer,
            Err(kind) => kind == ANY_WAY,
        };
        let seen = self.source.filter(|_| is_open).and_then(|at| {
            let owners = [at, 0].map(|at| hsa::owner(long(at)));
            between(owners)
        });
        let factors = self.factors.iter().map(|&at| long(at));
        let bytes = factors.fold(self.unit_bytes, u64::saturating_mul);
        Detail::Transfer(seen.or(stated.ok()), bytes)
    }
}

/// The direction of a `hipMemcpyKind`, if it has one. 1024 is `hipMemcpyDeviceToDeviceNoCU`.
fn of_kind(kind: u32) -> Result<Direction, u32> {
    let kinds = [HostToHost, HostToDevice, DeviceToHost, DeviceToDevice];
    let index = if kind == 1024 { 3 } else { kind as usize };
    kinds.get(index).copied().ok_or(kind)
}

/// The direction from the first to the second, if both are known.
fn between(owners: [Owner; 2]) -> Option<Direction> {
    Some(match owners {
        [Owner::Unknown, _] | [_, Owner::Unknown] => return None,
        [Owner::Host, Owner::Host] => HostToHost,
        [Owner::Host, _] => HostToDevice,
        [_, Owner::Host] => DeviceToHost,
        [
            Owner::Gpu { kfd_node: from, .. },
            Owner::Gpu { kfd_node: to, .. },
        ] => match from == to {
            true => DeviceToDevice,
            false => PeerToPeer,
        },
    })
}
