//! What each device did, for the whole run and for each region.

use std::io;

use ergscope_analysis::{CallTime, Copies, Device, Gpu, GpuRegion, Run, Usage};
use ergscope_model::Lacks;

use super::{FEW, copy_columns};
use crate::text::{Column, Label, Page, Style, Table, units};
use crate::views::figures::time_cell;

/// A region on one device, or on none if it only made calls.
struct Place<'a> {
    region: &'a GpuRegion,
    device: Option<(&'a str, &'a Usage)>,
    /// The region's calls belong to no device, and stand in its first row.
    is_first: bool,
}

pub(super) fn text(gpu: &Gpu, run: &Run, page: &mut Page) -> io::Result<()> {
    let names = device_names(&gpu.devices);
    devices(gpu, &names, run.lacks, page)?;
    let places: Vec<_> = gpu
        .regions
        .iter()
        .flat_map(|it| places(it, &names))
        .collect();
    let has_several = gpu.devices.len() > 1;
    regions(&places, has_several, run.lacks, page)?;
    transfers(&places, has_several, run.lacks, page)?;
    idle_time(&places, has_several, page)?;
    gaps(gpu, &names, run.ranks > 1, page)
}

/// Each as its energy domain, if no other device is in that.
fn device_names(devices: &[Device]) -> Vec<String> {
    let name = |device: &Device| match &device.domain {
        None => device.id.clone(),
        Some(domain)
            if devices
                .iter()
                .filter(|it| it.domain == device.domain)
                .count()
                > 1 =>
        {
            format!("{domain} {}", device.id)
        }
        Some(domain) => domain.clone(),
    };
    devices.iter().map(name).collect()
}

fn places<'a>(region: &'a GpuRegion, names: &'a [String]) -> Vec<Place<'a>> {
    let devices = region.devices.iter();
    let mut devices: Vec<_> = devices
        .map(|(at, usage)| Some((&*names[*at], usage)))
        .collect();
    devices.resize(devices.len().max(1), None);
    let place = |(at, device)| Place {
        region,
        device,
        is_first: at == 0,
    };
    devices.into_iter().enumerate().map(place).collect()
}

fn size_cell(bytes: u64) -> Option<String> {
    Some(format!("{:#}", units::bytes(bytes as f64)))
}

fn device_column<'a, R>(is_shown: bool, name: fn(&R) -> Option<&str>) -> Column<'a, R>
where
    R: 'a,
{
    let cell = move |row: &R| Some(Label::plain(name(row).filter(|_| is_shown)?));
    Column::new("Device", cell).left_aligned()
}

fn devices(gpu: &Gpu, names: &[String], lacks: Lacks, page: &mut Page) -> io::Result<()> {
    type Row<'a> = (&'a String, &'a Device);
    let rows: Vec<Row> = names.iter().zip(&gpu.devices).collect();
    let idle_share = |(_, device): &Row| {
        let idle_s = device.usage.idle_s?;
        units::share(idle_s, idle_s + device.busy_s?)
    };
    let columns = vec![
        Column::new("Kernels", |row: &Row| {
            lacks.count(row.1.usage.kernels).map(units::count)
        }),
        Column::new("Busy", |row: &Row| time_cell(row.1.busy_s?)),
        Column::new("Idle", |row: &Row| time_cell(row.1.usage.idle_s?)),
        Column::new("Idle share", idle_share).optional(3),
        Column::new("Peak memory", |row: &Row| {
            size_cell(row.1.usage.memory?.peak_bytes)
        }),
        Column::new("Allocations", |row: &Row| {
            Some(units::count(row.1.usage.memory?.allocations))
        })
        .optional(1),
    ];
    Table {
        title: "Device",
        rows: &rows,
        label: |row| Label::text(row.0),
        columns,
    }
    .write(page)
}

fn regions(places: &[Place], has_several: bool, lacks: Lacks, page: &mut Page) -> io::Result<()> {
    let uses_gpu = |place: &&Place| {
        let works = |usage: &Usage| {
            usage.gpu_s() > 0.0 || usage.memory.is_some_and(|memory| memory.allocations > 0)
        };
        let calls = place.is_first && place.region.calls != Default::default();
        !place.region.is_call && (calls || place.device.is_some_and(|it| works(it.1)))
    };
    let rows: Vec<_> = places.iter().filter(uses_gpu).collect();
    let on_device = |title, cell: fn(&Usage, Lacks) -> Option<String>| {
        Column::new(title, move |place: &&Place| {
            place
                .device
                .map_or(Some(String::new()), |it| cell(it.1, lacks))
        })
    };
    let on_host = |title, calls: fn(&GpuRegion) -> CallTime| {
        Column::new(title, move |place: &&Place| match calls(place.region) {
            calls if place.is_first && calls.total_s > 0.0 => time_cell(calls.total_s),
            _ => Some(String::new()),
        })
    };
    let queued = |usage: &Usage, _| match usage.queued_s {
        0.0 => Some(String::new()),
        queued_s => time_cell(queued_s / usage.kernels as f64),
    };
    let columns = vec![
        device_column(has_several, |place: &&Place| Some(place.device?.0)),
        on_device("Kernels", |usage, lacks| {
            lacks.count(usage.kernels).map(units::count)
        })
        .optional(2),
        on_device("GPU time", |usage, _| time_cell(usage.gpu_s())),
        on_device("Queued each", queued).optional(3),
        on_host("Launching", |region| region.calls.launch).optional(5),
        on_host("In copies", |region| region.calls.copy).optional(1),
        on_host("In syncs", |region| region.calls.sync).optional(6),
        on_device("Peak memory", |usage, _| {
            size_cell(usage.memory?.peak_bytes)
        })
        .optional(4),
    ];
    let table = Table {
        title: "Region",
        rows: &rows,
        label: |place| Label::text(&place.region.name),
        columns,
    };
    table.write_first(2 * FEW, page)
}

fn transfers(places: &[Place], has_several: bool, lacks: Lacks, page: &mut Page) -> io::Result<()> {
    type Row<'a> = (&'a Place<'a>, &'a Copies);
    let rows = places.iter().flat_map(|place| {
        let copies = place.device.iter().flat_map(|(_, usage)| &usage.copies);
        copies.map(move |copies| (place, copies))
    });
    let mut rows: Vec<Row> = rows.collect();
    rows.sort_by(|a, b| b.1.total_s.total_cmp(&a.1.total_s));
    let mut columns = vec![
        device_column(has_several, |row: &Row| Some(row.0.device?.0)),
        Column::new("Direction", |row: &Row| {
            Some(Label::plain(&row.1.direction))
        })
        .left_aligned(),
    ];
    columns.extend(copy_columns(|row: &Row| row.1, lacks));
    let table = Table {
        title: "Copies in",
        rows: &rows,
        label: |row| Label::text(&row.0.region.name),
        columns,
    };
    table.write_first(2 * FEW, page)
}

fn idle_time(places: &[Place], has_several: bool, page: &mut Page) -> io::Result<()> {
    let idle_s = |place: &Place| place.device.and_then(|it| it.1.idle_s).unwrap_or(0.0);
    let mut rows: Vec<_> = places.iter().filter(|place| idle_s(place) > 0.0).collect();
    rows.sort_by(|a, b| idle_s(b).total_cmp(&idle_s(a)));
    let table = Table {
        title: "Host was in",
        rows: &rows,
        label: |place| Label::text(&place.region.name),
        columns: vec![
            device_column(has_several, |place: &&Place| Some(place.device?.0)),
            Column::new("GPU idle", move |place: &&Place| time_cell(idle_s(place))),
        ],
    };
    table.write_first(FEW / 2, page)
}

fn gaps(gpu: &Gpu, names: &[String], has_ranks: bool, page: &mut Page) -> io::Result<()> {
    let devices = gpu.devices.iter().zip(names);
    let mut gaps: Vec<_> = devices
        .flat_map(|(device, name)| device.gaps.iter().map(move |gap| (name, gap)))
        .collect();
    gaps.sort_by(|a, b| b.1.length_s.total_cmp(&a.1.length_s));
    page.gap();
    for (at, (device, gap)) in gaps.into_iter().take(5).enumerate() {
        let host = match &gap.host {
            Some((path, seconds)) => {
                let who = if *seconds > gap.length_s * 1.001 {
                    "threads"
                } else {
                    "the host"
                };
                format!(
                    "{who} spent {} in {}",
                    units::seconds(*seconds),
                    path.join(" > ")
                )
            }
            None => "the host spent most of it outside any region or call".to_owned(),
        };
        let node = if has_ranks {
            format!("{}/", gap.node)
        } else {
            String::new()
        };
        let text = format!(
            "{} on {node}{device} at {:.3} s; {host}",
            units::seconds(gap.length_s),
            gap.start_s,
        );
        let heading = if at == 0 { "Gaps     " } else { "         " };
        page.entry((Style::Strong, heading), &text, 2)?;
    }
    Ok(())
}
