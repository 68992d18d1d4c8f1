//! Counters whose names have a unit of power or energy are the node's sensors.

use ergscope_model::Event;
use rustc_hash::FxHashMap;

use super::Node;
use crate::sensor_log::{Hints, Metrics, Sensors};
use crate::spans::file_name;

impl Node {
    pub(super) fn find_sensors(&self) -> Sensors {
        let mut metrics = Metrics::default();
        for member in &self.members {
            let (names, mut known) = (&member.trace.names, FxHashMap::default());
            let file = file_name(&member.trace.path).to_string();
            let threads = member.process().threads.iter();
            for &(time_ns, point) in threads.flat_map(|thread| &thread.points) {
                let Event::Metric(name, value) = point else {
                    continue;
                };
                let add = || metrics.add(names.text(name), "", &file, Hints::default());
                if let Some(metric) = *known.entry(name).or_insert_with(add) {
                    metrics.push(metric, member.ns(time_ns), value);
                }
            }
        }
        let devices = self
            .devices
            .iter()
            .map(|&it| self.device_text(it).to_owned());
        metrics.finish(&Vec::from_iter(devices))
    }
}
