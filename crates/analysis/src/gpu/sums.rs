//! GPU figures by call path and device, over every node read so far.

use ergscope_model::{NameId, PathId, Shape, Tally, Warning, code};
use rustc_hash::FxHashMap;

use super::{Gap, Memory};
use crate::facts::add_to;
use crate::totals::Own;

/// Later shapes, and later lists of arguments, are left out of the report.
const MAX_DISTINCT: usize = 100_000;
/// Of each device.
pub const LONGEST_GAPS: usize = 5;

#[derive(Default)]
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
#[derive(Clone, Copy, Default)]
pub struct OnDevice {
    /// If the path ends in a kernel or a copy.
    pub work: Own,
    pub idle_ns: f64,
    pub memory: Memory,
}

#[derive(Default)]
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

    pub fn warning(&self) -> Option<Warning> {
        let message = format!(
            "the run has over {MAX_DISTINCT} different launch shapes or lists of arguments, and \
             later ones are not listed; narrow the report with --region or --since"
        );
        (self.has_too_many).then(|| Warning::new(code::LIMIT_REACHED, message))
    }
}
