//! What an analysis found out about GPUs.

use ergscope_model::Shape;
use serde::{Deserialize, Serialize};

/// GPU work beyond the kernels' own rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gpu {
    /// One row a direction, the longest first.
    pub copies: Vec<Copies>,
    /// The calls of all threads.
    pub calls: GpuCalls,
    /// Summed over kernels: from the start of the launching call to the start of the kernel.
    pub queued_s: f64,
    /// Each GPU. Those with one address on several nodes are added up.
    pub devices: Vec<Device>,
    /// The regions that used a GPU or were open while one stood idle, the most GPU time first.
    pub regions: Vec<GpuRegion>,
    /// The most GPU time first.
    pub shapes: Vec<Launches>,
    /// The most frequent first.
    pub arguments: Vec<Arguments>,
}

/// Transfers in one direction, or memsets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Copies {
    /// `host_to_device`, `memset`, …: also the name of its row in `regions`.
    pub direction: String,
    /// How many.
    pub calls: u64,
    /// Their size together.
    pub bytes: u64,
    /// Their GPU time together.
    pub total_s: f64,
}

impl Copies {
    /// Bytes a second while they ran. Some runtimes do not tell a copy's size.
    pub fn rate(&self) -> Option<f64> {
        Some(self.bytes as f64 / self.total_s).filter(|rate| rate.is_normal())
    }
}

/// Host time in a GPU runtime's calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GpuCalls {
    /// Those that launch kernels or graphs.
    pub launch: CallTime,
    /// Those that copy or set memory. Many of them first wait for earlier work.
    pub copy: CallTime,
    /// Those that wait for a device, a stream or an event.
    pub sync: CallTime,
}

/// Some calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CallTime {
    /// How many.
    pub calls: u64,
    /// Summed over threads.
    pub total_s: f64,
}

/// One GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// As the tracer spells it: `pci:0000:1b:00.0`, `kfd:5`.
    pub id: String,
    /// The energy domain that holds it.
    pub domain: Option<String>,
    /// All that was selected.
    pub usage: Usage,
    /// Time in which anything ran on it, between the start of its first work and the end of its last.
    pub busy_s: Option<f64>,
    /// The longest stretches of its idle time, the longest first.
    pub gaps: Vec<Gap>,
}

/// What a GPU did for a region, or for the whole run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    /// Kernels started.
    pub kernels: u64,
    /// Their GPU time together.
    pub kernel_s: f64,
    /// Summed over them: from the start of the launching call to the start of the kernel.
    pub queued_s: f64,
    /// One row a direction, the longest first.
    pub copies: Vec<Copies>,
    /// Time in which nothing ran on it, between its first and last work. A region's is summed
    /// over the threads that were in it meanwhile.
    pub idle_s: Option<f64>,
    /// Its memory, if allocations were traced.
    pub memory: Option<Memory>,
}

impl Usage {
    /// Of kernels and copies together.
    pub fn gpu_s(&self) -> f64 {
        let copies = self.copies.iter();
        copies.fold(self.kernel_s, |sum, copies| sum + copies.total_s)
    }
}

/// Device memory that the program asked the runtime for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// How many allocations.
    pub allocations: u64,
    /// Their size together.
    pub allocated_bytes: u64,
    /// The most that one process held.
    pub peak_bytes: u64,
}

/// A stretch in which nothing ran on a GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    /// The GPU's node.
    pub node: String,
    /// Since the program started.
    pub start_s: f64,
    /// How long it was.
    pub length_s: f64,
    /// The call path in which the host's threads spent most time, and how much; none outside all regions.
    pub host: Option<(Vec<String>, f64)>,
}

/// A region or a runtime call, with the regions inside it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GpuRegion {
    /// As in [`Row::name`](crate::Row::name).
    pub name: String,
    /// Whether it is a call of the runtime, of which only idle time and memory are kept.
    pub is_call: bool,
    /// The calls made in it.
    pub calls: GpuCalls,
    /// By their places in [`Gpu::devices`].
    pub devices: Vec<(usize, Usage)>,
}

/// A kernel's launches in one shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Launches {
    /// Still mangled.
    pub kernel: String,
    /// The shape.
    pub shape: Shape,
    /// How many.
    pub calls: u64,
    /// Their GPU time together.
    pub total_s: f64,
}

/// Calls of a GPU runtime that had the same arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Arguments {
    /// The function.
    pub call: String,
    /// As `name=value, …`.
    pub text: String,
    /// How many.
    pub calls: u64,
}
