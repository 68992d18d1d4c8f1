//! From each call path's own GPU figures to those of the regions and the devices.

use std::collections::BTreeMap;

use ergscope_model::{Kind, NameId, PathId};
use rustc_hash::FxHashMap;

use super::sums::OnDevice;
use super::{Arguments, CallTime, Copies, Device, Gpu, GpuCalls, GpuRegion, Launches, Usage};
use crate::facts::{add_to, sum_of};
use crate::totals::{Name, Own, Totals};

/// A region's figures, or the whole run's.
#[derive(Clone, Default)]
struct Figures {
    calls: GpuCalls,
    devices: BTreeMap<usize, Usage>,
}

/// `None` if no GPU call or work was recorded.
pub fn summarise(totals: &Totals) -> Option<Gpu> {
    let is_gpu = |kind: Kind| kind == Kind::GpuApi || kind.runs_on_device();
    let happened = |own: &Own| own.visits > 0 || own.busy_ns > 0.0;
    let mut paths = totals.paths.iter().map(|(path, ..)| path);
    paths.find(|&path| is_gpu(totals.name_of(path).kind) && happened(&totals.own[path.index()]))?;

    let (whole, by_name) = gather(totals);
    let mut copies = Vec::from_iter(whole.devices.values().flat_map(|it| it.copies.clone()));
    sum_up(&mut copies);
    Some(Gpu {
        copies,
        calls: whole.calls,
        queued_s: (whole.devices.values()).fold(0.0, |sum, usage| sum + usage.queued_s),
        devices: devices(totals, whole),
        regions: regions(totals, by_name),
        shapes: shapes(totals),
        arguments: arguments(totals),
    })
}

/// The program's own call, if the path is in one: HIP's calls hold HSA's.
fn outermost_call(totals: &Totals, path: PathId) -> Option<PathId> {
    let outward = std::iter::successors(Some(path), |&path| Some(totals.paths.parent(path)));
    outward
        .take_while(|&path| path != PathId::ROOT && totals.name_of(path).kind == Kind::GpuApi)
        .last()
}

/// The figures of the whole run and of each name on the host, handed from each path to its parent.
fn gather(totals: &Totals) -> (Figures, FxHashMap<NameId, Figures>) {
    let mut own: Vec<_> = totals.gpu.own.iter().collect();
    own.sort_unstable_by_key(|&(key, _)| key);
    let mut with_own = |path: PathId, figures: Option<Figures>| {
        let mut figures = figures.unwrap_or_default();
        let name = (path != PathId::ROOT).then(|| totals.name_of(path));
        while let Some((&(_, device), own)) = own.pop_if(|(key, _)| key.0 == path) {
            add_own(figures.devices.entry(device).or_default(), name, own);
        }
        figures
    };
    let are_outermost = totals.paths.are_outermost();
    let mut below = FxHashMap::<PathId, Figures>::default();
    let mut by_name = FxHashMap::<NameId, Figures>::default();
    for (path, parent, name) in totals.paths.iter().rev() {
        if let Some(call) = outermost_call(totals, path) {
            let own = &totals.own[path.index()];
            let more = CallTime {
                calls: if call == path { own.visits } else { 0 },
                total_s: own.busy_ns / 1e9,
            };
            let around = below.entry(totals.paths.parent(call)).or_default();
            add_call(&mut around.calls, &totals.name_of(call).text, more);
        }
        let (figures, kind) = (
            with_own(path, below.remove(&path)),
            totals.name_of(path).kind,
        );
        if figures.devices.is_empty() && figures.calls == GpuCalls::default() {
            continue;
        }
        if are_outermost[path.index()] && !kind.runs_on_device() && kind != Kind::CallSite {
            by_name.entry(name).or_default().add(&figures);
        }
        below.entry(parent).or_default().add(&figures);
    }
    (with_own(PathId::ROOT, below.remove(&PathId::ROOT)), by_name)
}

impl Figures {
    fn add(&mut self, more: &Self) {
        add_time(&mut self.calls.launch, more.calls.launch);
        add_time(&mut self.calls.copy, more.calls.copy);
        add_time(&mut self.calls.sync, more.calls.sync);
        for (&device, more) in &more.devices {
            let usage = self.devices.entry(device).or_default();
            add_to(&mut usage.kernels, more.kernels);
            usage.kernel_s += more.kernel_s;
            usage.queued_s += more.queued_s;
            usage.copies.extend_from_slice(&more.copies);
            sum_up(&mut usage.copies);
            usage.idle_s = sum_of(usage.idle_s, more.idle_s);
            (usage.memory.get_or_insert_default()).add(&more.memory.unwrap_or_default());
        }
    }
}

fn add_time(sum: &mut CallTime, more: CallTime) {
    add_to(&mut sum.calls, more.calls);
    sum.total_s += more.total_s;
}

fn add_call(calls: &mut GpuCalls, name: &str, more: CallTime) {
    let has = |part| name.contains(part);
    let sum = if has("Launch") && !has("HostFunc") {
        &mut calls.launch
    } else if (has("Memcpy") || has("Memset")) && !has("Graph") {
        &mut calls.copy
    } else if has("Synchronize") {
        &mut calls.sync
    } else {
        return;
    };
    add_time(sum, more);
}

/// Leaves one entry for each direction, the longest first.
fn sum_up(copies: &mut Vec<Copies>) {
    copies.sort_by(|a, b| a.direction.cmp(&b.direction));
    copies.dedup_by(|more, sum| {
        let is_same = more.direction == sum.direction;
        if is_same {
            add_to(&mut sum.calls, more.calls);
            add_to(&mut sum.bytes, more.bytes);
            sum.total_s += more.total_s;
        }
        is_same
    });
    copies.sort_by(|a, b| b.total_s.total_cmp(&a.total_s));
}

fn add_own(usage: &mut Usage, name: Option<&Name>, own: &OnDevice) {
    let (work, total_s) = (&own.work, own.work.busy_ns / 1e9);
    match name {
        Some(name) if name.kind == Kind::Kernel => {
            add_to(&mut usage.kernels, work.visits);
            usage.kernel_s += total_s;
            usage.queued_s += work.queued_ns as f64 / 1e9;
        }
        Some(name) if name.kind == Kind::Copy && (work.visits > 0 || total_s > 0.0) => {
            usage.copies.push(Copies {
                direction: name.text.to_string(),
                calls: work.visits,
                bytes: work.bytes,
                total_s,
            });
        }
        _ => {}
    }
    *usage.idle_s.get_or_insert(0.0) += own.idle_ns / 1e9;
    usage.memory.get_or_insert_default().add(&own.memory);
}

fn devices(totals: &Totals, mut whole: Figures) -> Vec<Device> {
    let devices = totals.gpu.devices.iter().enumerate();
    let devices = devices.map(|(place, sums)| {
        let mut usage = whole.devices.remove(&place).unwrap_or_default();
        usage.idle_s = sums.time_s.map(|[_, idle_s]| idle_s);
        usage.memory = sums.peak_bytes.map(|peak_bytes| {
            let mut memory = usage.memory.unwrap_or_default();
            memory.peak_bytes = memory.peak_bytes.max(peak_bytes);
            memory
        });
        Device {
            id: sums.id.clone(),
            domain: sums.domain.clone(),
            usage,
            busy_s: sums.time_s.map(|[busy_s, _]| busy_s),
            gaps: sums.gaps.clone(),
        }
    });
    devices.collect()
}

fn regions(totals: &Totals, by_name: FxHashMap<NameId, Figures>) -> Vec<GpuRegion> {
    let region = |(name, figures): (NameId, Figures)| {
        let name = &totals.names()[name.0 as usize];
        let devices = figures
            .devices
            .into_iter()
            .filter_map(|(device, mut usage)| {
                let sums = &totals.gpu.devices[device];
                usage.idle_s = usage.idle_s.filter(|_| sums.has_timeline);
                usage.memory = usage.memory.filter(|_| sums.peak_bytes.is_some());
                let allocates = usage.memory.is_some_and(|memory| memory.allocations > 0);
                let works = usage.kernels > 0 || usage.gpu_s() > 0.0 || !usage.copies.is_empty();
                (works || allocates || usage.idle_s > Some(0.0)).then_some((device, usage))
            });
        let region = GpuRegion {
            name: name.text.to_string(),
            is_call: name.kind == Kind::GpuApi,
            calls: figures.calls,
            devices: devices.collect(),
        };
        (!region.devices.is_empty() || region.calls != GpuCalls::default()).then_some(region)
    };
    let gpu_s = |region: &GpuRegion| region.devices.iter().map(|it| it.1.gpu_s()).sum::<f64>();
    let mut regions: Vec<_> = by_name.into_iter().filter_map(region).collect();
    regions.sort_by(|a, b| (gpu_s(b).total_cmp(&gpu_s(a))).then_with(|| a.name.cmp(&b.name)));
    regions
}

fn shapes(totals: &Totals) -> Vec<Launches> {
    let shapes = totals.gpu.shapes.iter();
    let shapes = shapes.map(|(&(kernel, shape), lengths_ns)| Launches {
        kernel: totals.names()[kernel.0 as usize].text.to_string(),
        shape,
        calls: lengths_ns.count,
        total_s: lengths_ns.sum / 1e9,
    });
    let mut shapes: Vec<_> = shapes.collect();
    shapes.sort_by(|a, b| {
        let by_name = || (&a.kernel, a.shape).cmp(&(&b.kernel, b.shape));
        b.total_s.total_cmp(&a.total_s).then_with(by_name)
    });
    shapes
}

fn arguments(totals: &Totals) -> Vec<Arguments> {
    let lists = totals.gpu.arguments.iter();
    let lists = lists.map(|((call, text), &calls)| Arguments {
        call: totals.names()[call.0 as usize].text.to_string(),
        text: text.clone(),
        calls,
    });
    let mut lists: Vec<_> = lists.collect();
    lists.sort_by(|a, b| (b.calls, &a.call, &a.text).cmp(&(a.calls, &b.call, &b.text)));
    lists
}
