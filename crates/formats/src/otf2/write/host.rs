//! One host: its place in the system tree, its processes and their locations.

use std::collections::BTreeMap;
use std::io;

use ergscope_model::timeline::{Place, Process, Timeline};
use ergscope_model::{Kind, NameId};

use super::catalogue::{Owner, paradigm_name};
use super::lanes::Lanes;
use super::messages::Requests;
use super::{Archive, power};
use crate::otf2::codes::{UNDEFINED, domain, location, own, paradigm};
use crate::table::index_in;

/// By its name: a GPU's number and its node of the system tree.
pub type Gpus = BTreeMap<NameId, (u32, u32)>;

pub(super) fn write(archive: &mut Archive, timeline: &Timeline) -> io::Result<()> {
    let (catalogue, machine) = (&mut archive.catalogue, archive.machine);
    let node = catalogue.tree_node(&timeline.host, "node", machine, domain::SHARED_MEMORY);
    let span = serde_json::to_string(&[timeline.span_ns.start, timeline.span_ns.end])?;
    catalogue.property(Owner::TreeNode(node), own::SPAN, &span);
    if timeline.is_narrowed && !timeline.domains.is_empty() {
        catalogue.property(Owner::TreeNode(node), own::NARROWED, "true");
    }
    let paradigm = gpu_paradigm(timeline);
    let gpus = gpus(archive, timeline, node, paradigm);
    let (mut lanes, mut first_group) = (Lanes::new(archive, timeline, paradigm), None);
    for index in 0..timeline.processes.len() {
        first_group.get_or_insert(process(&mut lanes, index, node, &gpus)?);
    }
    power::write(archive, timeline, node, first_group, &gpus)
}

/// A run does not say whose GPUs it had, but its names do.
fn gpu_paradigm(timeline: &Timeline) -> u8 {
    let is_amd = |it: &ergscope_model::timeline::Name| match it.kind {
        Kind::GpuApi => it.text.starts_with("hip") || it.text.starts_with("hsa"),
        Kind::Device => it.text.starts_with("kfd:"),
        _ => false,
    };
    match timeline.names.iter().any(is_amd) {
        true => paradigm::HIP,
        false => paradigm::CUDA,
    }
}

fn gpus(archive: &mut Archive, timeline: &Timeline, host: u32, paradigm: u8) -> Gpus {
    let device = |place| match place {
        Place::Stream { device, .. } => Some((&*timeline.name(device).text, device)),
        _ => None,
    };
    let mut used: Vec<_> = timeline
        .lanes
        .iter()
        .filter_map(|it| device(it.place))
        .collect();
    used.sort_unstable();
    used.dedup();
    let class = if paradigm == paradigm::HIP {
        "ROCm Device"
    } else {
        "CUDA Device"
    };
    let define = |((text, name), place): ((&str, NameId), u32)| {
        let number = text
            .strip_prefix("device:")
            .and_then(index_in)
            .unwrap_or(place);
        let catalogue = &mut archive.catalogue;
        let node = catalogue.tree_node(&number.to_string(), class, host, domain::ACCELERATOR);
        catalogue.property(Owner::TreeNode(node), own::DEVICE, text);
        (name, (number, node))
    };
    used.into_iter().zip(0..).map(define).collect()
}

/// Gives its location group.
fn process(lanes: &mut Lanes<'_>, index: usize, host: u32, gpus: &Gpus) -> io::Result<u32> {
    let timeline = lanes.timeline;
    let Process { pid, name, rank } = &timeline.processes[index];
    let label = match rank {
        Some(rank) => format!("MPI Rank {rank}"),
        None if name.is_empty() => format!("Process {pid}"),
        None => name.clone(),
    };
    let catalogue = &mut lanes.archive.catalogue;
    let group = catalogue.location_group(&label, location::PROCESS_GROUP, host, UNDEFINED);
    let told = rank.map(|it| it.to_string()).unwrap_or_default();
    catalogue.property(Owner::LocationGroup(group), own::RANK, &told);

    let from = timeline.lanes.partition_point(|it| it.process < index);
    let places = (from..).zip(&timeline.lanes[from..]);
    let places = places.map_while(|(lane, it)| (it.process == index).then_some((lane, it.place)));
    let master = threads(lanes, places.clone(), group, *rank)?;
    let (mut contexts, mut window) = (BTreeMap::new(), None);
    for (lane, place) in places {
        let (paradigm, archive) = (lanes.paradigm, &mut *lanes.archive);
        let overlap = |level| match level {
            0 => String::new(),
            _ => format!(" +{level}"),
        };
        match place {
            Place::Thread { .. } => {}
            Place::Ranges { level } => {
                let (mut events, name) = (
                    archive.begin_location()?,
                    format!("Ranges{}", overlap(level)),
                );
                lanes.work(lane, None, &mut events)?;
                let id = (lanes.archive).end_location(events, &name, location::THREAD, group)?;
                (lanes.archive.catalogue).property(Owner::Location(id), own::RANGES, "");
            }
            Place::Stream {
                device,
                stream,
                level,
            } => {
                let ((number, node), api) = (gpus[&device], paradigm_name(paradigm));
                let context = *contexts.entry(device).or_insert_with(|| {
                    let (name, kind) = (
                        format!("{api} Context {number}"),
                        location::ACCELERATOR_GROUP,
                    );
                    archive.catalogue.location_group(&name, kind, node, group)
                });
                let window =
                    *window.get_or_insert_with(|| archive.comms.gpu_window(paradigm, master));
                let mut events = archive.begin_location()?;
                lanes.work(lane, Some(window), &mut events)?;
                let name = format!("{api}[{number}:{stream}]{}", overlap(level));
                let id = (lanes.archive).end_location(events, &name, location::STREAM, context)?;
                lanes.archive.comms.join(window, id);
            }
        }
    }
    Ok(group)
}

/// Gives the first, which is empty if the process has none.
fn threads(
    lanes: &mut Lanes<'_>,
    places: impl Iterator<Item = (usize, Place)>,
    group: u32,
    rank: Option<u32>,
) -> io::Result<u64> {
    let (mut requests, mut threads) = (Requests::default(), Vec::new());
    for (lane, place) in places {
        let Place::Thread { tid } = place else { break };
        let mut events = lanes.archive.begin_location()?;
        let held = lanes.thread(lane, tid, &mut requests, &mut events)?;
        let (name, kind) = match held.metrics && !held.regions && !held.exchanges {
            true => (format!("Metrics {tid}"), location::METRIC),
            false if threads.is_empty() => ("Master thread".to_owned(), location::THREAD),
            false => (format!("Thread {tid}"), location::THREAD),
        };
        let id = lanes.archive.end_location(events, &name, kind, group)?;
        (lanes.archive.catalogue).property(Owner::Location(id), own::TID, &tid.to_string());
        threads.extend((kind == location::THREAD).then_some((id, held.exchanges)));
    }
    let archive = &mut *lanes.archive;
    if threads.is_empty() {
        let events = archive.begin_location()?;
        threads.push((
            archive.end_location(events, "Master thread", location::THREAD, group)?,
            false,
        ));
    }
    for &(id, communicates) in &threads {
        if let Some(rank) = rank.or(communicates.then_some(0)) {
            archive.comms.enrol(rank, id, communicates);
        }
    }
    Ok(threads[0].0)
}
