//! From Cube's metrics, call tree and locations to a profile.

use std::collections::BTreeSet;
use std::path::Path;

use ergscope_model::{Cell, Kind, PathId, Warning, code};
use rustc_hash::{FxHashMap, FxHashSet};

use super::WRAPPER;
use super::anchor::{Anchor, Metric, Region};
use super::archive::{ANCHOR, Archive};
use super::order::Shape;
use super::values::{Layout, Number, Values};
use crate::limits::label;
use crate::totals::{EXPORTED, Process, Totals, UNREAD, WORLD_SIZE, kind_by_name, nanoseconds_in};

const MAX_COUNTERS: usize = 256;
/// Zeros do not count. A measured time takes several bytes even in a compressed row.
const MAX_VALUES_A_BYTE: usize = 16;
/// So many are taken however far they had shrunk.
const FREE_VALUES: usize = 1 << 21;

/// Where a location's values go: an index of the process, and one of its threads or devices.
#[derive(Clone, Copy)]
enum Lane {
    Thread(usize, usize),
    Device(usize, usize),
    Neither,
}

/// What a metric's values become.
#[derive(Clone, Copy)]
enum Use {
    /// With the nanoseconds in its unit.
    Time(f64),
    Visits,
    Joules,
    Counter(u32),
}

pub(super) fn read(archive: &Archive, file: &Path) -> Result<Totals, String> {
    let anchor = Anchor::parse(&archive.anchor()?).map_err(|it| archive.explain(it))?;
    let shape = Shape::new(anchor.calls.iter().map(|call| call.parent));
    let mut totals = Totals::default();
    let lanes = system(&anchor, &mut totals.processes)?;
    let metrics = metrics(archive, &anchor, &shape, &mut totals)?;
    let mut paths: Vec<PathId> = Vec::new();
    for call in &anchor.calls {
        let outer = call.parent.map_or(PathId::ROOT, |parent| paths[parent]);
        paths.push(match &anchor.regions[call.region] {
            region if region.description == WRAPPER => outer,
            region => totals
                .tree
                .child(outer, kind_on_host(region), &region.name)?,
        });
    }
    let mut row = vec![0.0; lanes.len()];
    let bytes: usize = archive.members.values().map(Vec::len).sum();
    let mut room = FREE_VALUES + MAX_VALUES_A_BYTE * bytes;
    for (purpose, values) in &metrics {
        for node in BTreeSet::from_iter(values.nodes()) {
            values.exclusive(node, &shape, &mut row)?;
            let count = row.iter().filter(|it| **it != 0.0).count();
            room = room.checked_sub(count).ok_or_else(too_many_values)?;
            let region = &anchor.regions[anchor.calls[node].region];
            for (&lane, &value) in lanes.iter().zip(&row).filter(|(_, it)| **it != 0.0) {
                let path = match (lane, kind_on_device(region)) {
                    (Lane::Thread(..), _) if region.description != WRAPPER => paths[node],
                    (Lane::Device(..), Some(kind)) => {
                        totals.tree.child(PathId::ROOT, kind, &region.name)?
                    }
                    _ => continue,
                };
                add(&mut totals.processes, lane, path, *purpose, value);
            }
        }
    }
    let is_mpi = |path| totals.tree.last(path).is_some_and(|it| it.0 == Kind::Mpi);
    let has_mpi = paths.into_iter().any(is_mpi);
    let about = &mut totals.about;
    let size = totals.processes.len() as u32;
    let is_world = totals.processes.iter().all(|it| it.rank < Some(size));
    about.world_size = (has_mpi && is_world).then_some(size);
    about.is_cut = archive.cut_at.is_some();
    if anchor.attributes.contains_key(EXPORTED) {
        let ranks = anchor
            .attributes
            .get(WORLD_SIZE)
            .and_then(|it| it.parse().ok());
        totals.lacks.merged_ranks = ranks.filter(|&ranks| ranks > 1 && size == 1);
        about
            .world_size
            .take_if(|_| totals.lacks.merged_ranks.is_some());
        totals.lacks.threads = true;
    }
    // The clusters' attributes are as many as the program's iterations.
    let attributes = anchor.attributes.into_iter();
    (about.metadata).extend(attributes.filter(|(key, _)| !key.starts_with("CLUSTER ")));
    about.warnings.extend(archive.cut_at.map(|offset| {
        let message = format!(
            "{file:?} breaks off at byte {offset}; what it holds until there is here, and the \
             times and counts that it lacks fall to their callers or are left out"
        );
        Warning::new(code::DAMAGED_INPUT, message)
    }));
    Ok(totals)
}

fn too_many_values() -> String {
    format!(
        "its rows unpack to over {MAX_VALUES_A_BYTE} values a byte; if that is right, store them \
         uncompressed"
    )
}

fn add(processes: &mut [Process], lane: Lane, path: PathId, purpose: Use, value: f64) {
    let (Lane::Thread(process, index) | Lane::Device(process, index)) = lane else {
        return;
    };
    let (process, mut cell) = (&mut processes[process], Cell::default());
    match purpose {
        Use::Time(unit_ns) => cell.busy = (value * unit_ns).round() as u64,
        Use::Visits => cell.visits = value.round() as u64,
        Use::Joules => return process.joules.push((path, value)),
        Use::Counter(counter) => {
            // A node's values come together, so its threads' counts can be one.
            match process.counts.last_mut() {
                Some(last) if (last.0, last.1) == (path, counter) => last.2 += value,
                _ => process.counts.push((path, counter, value)),
            }
            return;
        }
    }
    cell.path = path;
    match lane {
        Lane::Device(..) => process.devices[index].1.push(cell),
        _ => process.threads[index].push(cell),
    }
}

/// The metrics that have a use.
fn metrics<'a>(
    archive: &'a Archive,
    anchor: &Anchor,
    shape: &Shape,
    totals: &mut Totals,
) -> Result<Vec<(Use, Values<'a>)>, String> {
    let open = |metric, layout| Values::open(metric, layout, archive, anchor, shape);
    let has_data = |metric: &&Metric| archive.members.contains_key(&format!("{}.data", metric.id));
    let is = |metric: &Metric, names: &[&str]| {
        (names.iter()).any(|name| metric.name.trim().eq_ignore_ascii_case(name))
    };
    let is_time = |metric: &Metric| is(metric, &["time"]);
    let is_visits = |metric: &Metric| is(metric, &["visits", "calls", "number of calls"]);
    let (mut used, mut unread) = (Vec::new(), Vec::new());
    let (mut time, mut has_visits) = (None, false);
    for metric in anchor.metrics.iter().filter(has_data) {
        let Some(layout) = Layout::of(&metric.value_type) else {
            unread.push(&*metric.name);
            continue;
        };
        let unit = metric.unit.trim();
        let purpose = if is_time(metric) && time.replace(metric).is_none() {
            let unit_ns = nanoseconds_in(if unit.is_empty() { "sec" } else { unit });
            Use::Time(unit_ns.ok_or_else(|| format!("{ANCHOR}: time is not in seconds"))?)
        } else if is_visits(metric) && !std::mem::replace(&mut has_visits, true) {
            Use::Visits
        } else if is(metric, &["energy"]) && unit == "J" {
            Use::Joules
        } else if layout.number == Number::Unsigned && totals.counters.len() < MAX_COUNTERS {
            let unit = Some(unit).filter(|unit| !matches!(*unit, "" | "#" | "occ"));
            Use::Counter(totals.counter(&metric.name, unit))
        } else {
            unread.push(&*metric.name);
            continue;
        };
        used.push((purpose, open(metric, layout)?));
    }
    let is_stored = |metric: &Metric| is_time(metric) && !metric.storage.contains("DERIVED");
    match time {
        Some(time) if !has_visits && time.value_type.trim() == Layout::TUPLE => {
            used.push((Use::Visits, open(time, Layout::TUPLE_COUNT)?));
        }
        None if !anchor.metrics.iter().any(is_stored) => {
            return Err(format!(
                "{ANCHOR} has no metric \"time\" with values of its own; give the profile as it \
                 was measured, or remap it with cube_remap2 -d"
            ));
        }
        _ => {}
    }
    if let (None, Some(offset)) = (time, archive.cut_at) {
        return Err(format!(
            "it breaks off at byte {offset}, before its times; copy the file again"
        ));
    }
    if !unread.is_empty() {
        (totals.about.metadata).insert(UNREAD.into(), unread.join(", "));
    }
    Ok(used)
}

/// Makes the processes, and gives the lane of each column of values.
fn system(anchor: &Anchor, processes: &mut Vec<Process>) -> Result<Vec<Lane>, String> {
    let is_process = |class: &str| matches!(class.trim(), "process" | "");
    // By group.
    let (mut owners, mut by_name) = (Vec::new(), FxHashMap::default());
    for group in &anchor.groups {
        if is_process(&group.class) {
            let place = group.parent.map_or("", |place| &anchor.places[place].name);
            by_name.insert(&group.name, processes.len());
            processes.push(Process {
                host: label(place.strip_prefix("node ").unwrap_or(place)),
                rank: group.rank.trim().parse().ok(),
                ..Process::default()
            });
        }
        owners.push(processes.len().saturating_sub(1));
    }
    let ranks = FxHashSet::from_iter(processes.iter().filter_map(|it| it.rank));
    if ranks.len() < processes.len() {
        (processes.iter_mut().zip(0..)).for_each(|(process, rank)| process.rank = Some(rank));
    }
    let mut lanes = vec![None; anchor.locations.len()];
    for location in &anchor.locations {
        let index = location.parent.unwrap_or_default();
        let group = &anchor.groups[index];
        let creator = by_name
            .get(&group.creator)
            .filter(|_| !is_process(&group.class));
        let owner = *creator.unwrap_or(&owners[index]);
        let lane = match (location.class.trim(), processes.get_mut(owner)) {
            ("thread" | "", Some(process)) => {
                process.threads.push(Vec::new());
                Lane::Thread(owner, process.threads.len() - 1)
            }
            ("gpu" | "accelerator" | "accelerator stream", Some(process)) => {
                process.devices.push((location.name.clone(), Vec::new()));
                Lane::Device(owner, process.devices.len() - 1)
            }
            _ => Lane::Neither,
        };
        match lanes.get_mut(location.id as usize) {
            Some(free @ None) => *free = Some(lane),
            _ => {
                return Err(format!(
                    "{ANCHOR}: the location with Id {} comes twice or follows a gap; copy the \
                     file again",
                    location.id
                ));
            }
        }
    }
    Ok(lanes.into_iter().flatten().collect())
}

fn kind_on_host(region: &Region) -> Kind {
    match (&*region.paradigm, &*region.role) {
        (_, "artificial") | ("user", _) => Kind::User,
        ("mpi", _) => Kind::Mpi,
        ("compiler" | "sampling", _) => Kind::Function,
        ("openmp", _) => Kind::OpenMp,
        ("cuda" | "hip" | "opencl", _) => Kind::GpuApi,
        _ => kind_by_name(&region.name),
    }
}

/// `None` for what is no work, such as Score-P's `KERNELS` and `COMPUTE IDLE`.
fn kind_on_device(region: &Region) -> Option<Kind> {
    match &*region.role {
        "artificial" => None,
        "data transfer" => Some(Kind::Copy),
        _ => Some(Kind::Kernel),
    }
}
