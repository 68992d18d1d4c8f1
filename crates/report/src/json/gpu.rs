//! The `gpu` section.

use ergscope_analysis as analysis;
use ergscope_model::{Lacks, Shape};
use serde::Serialize;

use crate::call_sites::CallSite;
use crate::names::Names;

#[derive(Serialize)]
pub(super) struct Gpu<'a, K> {
    kernels: K,
    copies: Vec<Copies<'a>>,
    launch: Launch,
    sync: Calls,
    copy_calls: Calls,
    devices: Vec<Device<'a>>,
    regions: Vec<Region<'a>>,
    shapes: Vec<Launches<'a>>,
    arguments: Vec<Arguments<'a>>,
    call_sites: Vec<CallSite<'a>>,
}

impl<'a, K> Gpu<'a, K> {
    pub(super) fn new(
        gpu: &'a analysis::Gpu,
        kernels: K,
        call_sites: Vec<CallSite<'a>>,
        names: &'a Names<'a>,
        lacks: Lacks,
    ) -> Self {
        let shapes = gpu.shapes.iter().map(|row| Launches {
            name: names.of_member(&row.kernel),
            shape: row.shape,
            calls: row.calls,
            total_s: row.total_s,
        });
        let arguments = gpu.arguments.iter().map(|row| Arguments {
            name: &row.call,
            arguments: &row.text,
            calls: row.calls,
        });
        Self {
            kernels,
            copies: gpu.copies.iter().map(|it| Copies::new(it, lacks)).collect(),
            launch: Launch {
                calls: Calls::new(gpu.calls.launch, lacks),
                queued_s: (!lacks.launch_times).then_some(gpu.queued_s),
            },
            sync: Calls::new(gpu.calls.sync, lacks),
            copy_calls: Calls::new(gpu.calls.copy, lacks),
            devices: gpu
                .devices
                .iter()
                .map(|it| Device::new(it, lacks))
                .collect(),
            regions: gpu
                .regions
                .iter()
                .map(|it| Region::new(it, gpu, lacks))
                .collect(),
            shapes: shapes.collect(),
            arguments: arguments.collect(),
            call_sites,
        }
    }
}

#[derive(Serialize)]
struct Copies<'a> {
    direction: &'a str,
    calls: Option<u64>,
    bytes: Option<u64>,
    total_s: f64,
    bytes_per_s: Option<f64>,
}

impl<'a> Copies<'a> {
    fn new(copies: &'a analysis::Copies, lacks: Lacks) -> Self {
        Self {
            direction: &copies.direction,
            calls: lacks.count(copies.calls),
            bytes: lacks.copied(copies.bytes),
            total_s: copies.total_s,
            bytes_per_s: copies.rate(),
        }
    }
}

#[derive(Serialize)]
struct Calls {
    calls: Option<u64>,
    api_s: Option<f64>,
}

impl Calls {
    fn new(time: analysis::CallTime, lacks: Lacks) -> Self {
        let are_traced = !lacks.timeline && !lacks.launch_times;
        Self {
            calls: (time.calls > 0 || are_traced).then_some(time.calls),
            api_s: (time.total_s > 0.0 || are_traced).then_some(time.total_s),
        }
    }
}

#[derive(Serialize)]
struct Launch {
    #[serde(flatten)]
    calls: Calls,
    queued_s: Option<f64>,
}

#[derive(Serialize)]
struct Usage<'a> {
    device: &'a str,
    kernels: Option<u64>,
    kernel_s: f64,
    queued_s: Option<f64>,
    copies: Vec<Copies<'a>>,
    idle_s: Option<f64>,
    allocations: Option<u64>,
    allocated_bytes: Option<u64>,
    peak_bytes: Option<u64>,
}

impl<'a> Usage<'a> {
    fn new(device: &'a analysis::Device, usage: &'a analysis::Usage, lacks: Lacks) -> Self {
        Self {
            device: &device.id,
            kernels: lacks.count(usage.kernels),
            kernel_s: usage.kernel_s,
            queued_s: (!lacks.launch_times).then_some(usage.queued_s),
            copies: usage
                .copies
                .iter()
                .map(|it| Copies::new(it, lacks))
                .collect(),
            idle_s: usage.idle_s,
            allocations: usage.memory.map(|memory| memory.allocations),
            allocated_bytes: usage.memory.map(|memory| memory.allocated_bytes),
            peak_bytes: usage.memory.map(|memory| memory.peak_bytes),
        }
    }
}

#[derive(Serialize)]
struct Device<'a> {
    #[serde(flatten)]
    usage: Usage<'a>,
    domain: Option<&'a str>,
    busy_s: Option<f64>,
    gaps: Vec<Gap<'a>>,
}

#[derive(Serialize)]
struct Gap<'a> {
    node: &'a str,
    start_s: f64,
    length_s: f64,
    host_path: Option<&'a [String]>,
    host_s: Option<f64>,
}

impl<'a> Device<'a> {
    fn new(device: &'a analysis::Device, lacks: Lacks) -> Self {
        let gaps = device.gaps.iter().map(|gap| Gap {
            node: &gap.node,
            start_s: gap.start_s,
            length_s: gap.length_s,
            host_path: gap.host.as_ref().map(|(path, _)| &path[..]),
            host_s: gap.host.as_ref().map(|&(_, seconds)| seconds),
        });
        Self {
            usage: Usage::new(device, &device.usage, lacks),
            domain: device.domain.as_deref(),
            busy_s: device.busy_s,
            gaps: gaps.collect(),
        }
    }
}

#[derive(Serialize)]
struct Region<'a> {
    name: &'a str,
    is_call: bool,
    launch: Calls,
    sync: Calls,
    copy_calls: Calls,
    devices: Vec<Usage<'a>>,
}

impl<'a> Region<'a> {
    fn new(region: &'a analysis::GpuRegion, gpu: &'a analysis::Gpu, lacks: Lacks) -> Self {
        let devices = region.devices.iter();
        let devices = devices.map(|(place, usage)| Usage::new(&gpu.devices[*place], usage, lacks));
        Self {
            name: &region.name,
            is_call: region.is_call,
            launch: Calls::new(region.calls.launch, lacks),
            sync: Calls::new(region.calls.sync, lacks),
            copy_calls: Calls::new(region.calls.copy, lacks),
            devices: devices.collect(),
        }
    }
}

#[derive(Serialize)]
struct Launches<'a> {
    name: &'a str,
    #[serde(flatten)]
    shape: Shape,
    calls: u64,
    total_s: f64,
}

#[derive(Serialize)]
struct Arguments<'a> {
    name: &'a str,
    arguments: &'a str,
    calls: u64,
}
