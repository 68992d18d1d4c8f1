//! GPU figures by call path and device, over every node read so far.

use ergscope_model::{NameId, PathId, Shape, Tally, Warning, code};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Gap, Memory};
use crate::facts::{add_to, in_order};
use crate::totals::{Extent, Own, Renumbering};

/// Later shapes, and later lists of arguments, are left out of the report.
const MAX_DISTINCT: usize = 100_000;
/// Of each device.
pub const LONGEST_GAPS: usize = 5;

#[derive(Default, Serialize, Deserialize)]
pub struct DeviceSums {
    pub id: String,
    pub domain: Option<String>,
    /// Whether it is known when it stood idle.
    pub has_timeline: bool,
    /// Busy and idle seconds.
    pub time_s: Option<[f64; 2]>,
    pub gaps: Vec<Gap>,
    /// The peak of the selected time, if allocations were traced.
    pub peak_bytes: Option<u64>,
}

/// What a call path has to itself on one device.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct OnDevice {
    /// If the path ends in a kernel or a copy.
    pub work: Own,
    pub idle_ns: f64,
    pub memory: Memory,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Sums {
    pub devices: Vec<DeviceSums>,
    places: FxHashMap<String, usize>,
    pub own: FxHashMap<(PathId, usize), OnDevice>,
    /// By kernel: nanoseconds.
    pub shapes: FxHashMap<(NameId, Shape), Tally>,
    /// By call.
    pub arguments: FxHashMap<(NameId, String), u64>,
    has_too_many: bool,
}

impl DeviceSums {
    pub fn add_gaps(&mut self, more: Vec<Gap>) {
        self.gaps.extend(more);
        self.gaps.sort_by(|a, b| b.length_s.total_cmp(&a.length_s));
        self.gaps.truncate(LONGEST_GAPS);
    }

    fn merge(&mut self, other: Self) {
        self.domain = self.domain.take().or(other.domain);
        self.has_timeline |= other.has_timeline;
        if let Some([busy_s, idle_s]) = other.time_s {
            let sums = self.time_s.get_or_insert_default();
            *sums = [sums[0] + busy_s, sums[1] + idle_s];
        }
        self.add_gaps(other.gaps);
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
    }
}

impl Memory {
    pub(super) fn add(&mut self, other: &Self) {
        add_to(&mut self.allocations, other.allocations);
        add_to(&mut self.allocated_bytes, other.allocated_bytes);
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
    }
}

impl Sums {
    /// The place in `devices` of the one that is spelt `id`.
    pub fn device(&mut self, id: &str) -> usize {
        if let Some(&place) = self.places.get(id) {
            return place;
        }
        self.places.insert(id.to_owned(), self.devices.len());
        self.devices.push(DeviceSums {
            id: id.to_owned(),
            ..DeviceSums::default()
        });
        self.devices.len() - 1
    }

    pub fn own(&mut self, path: PathId, device: usize) -> &mut OnDevice {
        self.own.entry((path, device)).or_default()
    }

    pub fn add_shape(&mut self, kernel: NameId, shape: Shape, lengths_ns: Tally) {
        let has_room = self.shapes.len() < MAX_DISTINCT;
        match self.shapes.get_mut(&(kernel, shape)) {
            Some(sum) => sum.merge(lengths_ns),
            None if has_room => drop(self.shapes.insert((kernel, shape), lengths_ns)),
            None => self.has_too_many = true,
        }
    }

    pub fn add_arguments(&mut self, call: NameId, text: &str, calls: u64) {
        let key = (call, text.to_owned());
        if self.arguments.len() < MAX_DISTINCT || self.arguments.contains_key(&key) {
            add_to(self.arguments.entry(key).or_default(), calls);
        } else {
            self.has_too_many = true;
        }
    }

    pub fn fits(&self, extent: Extent) -> bool {
        let kernels = self.shapes.keys().map(|it| it.0);
        let mut names = kernels.chain(self.arguments.keys().map(|it| it.0));
        names.all(|name| extent.has_name(name))
            && (self.own.keys()).all(|it| extent.has_path(it.0) && it.1 < self.devices.len())
    }

    pub fn merge(&mut self, node: Self, ids: &Renumbering) {
        let Self {
            devices,
            places: _,
            own,
            shapes,
            arguments,
            has_too_many,
        } = node;
        let mut places = Vec::new();
        for device in devices {
            let place = self.device(&device.id);
            self.devices[place].merge(device);
            places.push(place);
        }
        for ((path, device), more) in in_order(own) {
            let sum = self.own(ids.path(path), places[device]);
            sum.work.add(&more.work);
            sum.idle_ns += more.idle_ns;
            sum.memory.add(&more.memory);
        }
        for ((kernel, shape), lengths_ns) in in_order(shapes) {
            self.add_shape(ids.name(kernel), shape, lengths_ns);
        }
        for ((call, text), calls) in in_order(arguments) {
            self.add_arguments(ids.name(call), &text, calls);
        }
        self.has_too_many |= has_too_many;
    }

    pub fn warning(&self) -> Option<Warning> {
        let message = format!(
            "the run has over {MAX_DISTINCT} different launch shapes or lists of arguments, and \
             later ones are not listed; narrow the report with --region or --since"
        );
        (self.has_too_many).then(|| Warning::new(code::LIMIT_REACHED, message))
    }
}
