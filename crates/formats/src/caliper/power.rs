//! The columns of an event trace that are power or energy.

use std::path::Path;

use crate::cali::{NodeId, Record, Tree};
use crate::sensor_log::{Hints, Metrics};

const MAX_COLUMNS: usize = 256;

struct Column {
    name: String,
    unit: String,
    /// Times count from Caliper's start.
    readings: Vec<(u64, f64)>,
}

/// One file's.
#[derive(Default)]
pub(super) struct Power {
    file: String,
    columns: Vec<Column>,
    /// By attribute, once it was met: its column, if it has one.
    places: Vec<Option<Option<u8>>>,
}

impl Power {
    pub(super) fn add(&mut self, record: &Record, nodes: &Tree, time_ns: u64) {
        for (attribute, value) in record.values() {
            if let Some(place) = self.place(attribute, nodes)
                && let Ok(value) = value.parse()
            {
                self.columns[usize::from(place)]
                    .readings
                    .push((time_ns, value));
            }
        }
    }

    fn place(&mut self, attribute: NodeId, nodes: &Tree) -> Option<u8> {
        if self.places.len() <= attribute.index() {
            self.places.resize(attribute.index() + 1, None);
        }
        *self.places[attribute.index()].get_or_insert_with(|| {
            let name = nodes.attribute(attribute).name;
            let unit = nodes.about(attribute, "attribute.unit").unwrap_or_default();
            // Only `variorum.val.*` is a reading; a second column of it would count twice.
            let is_derived = name.contains('#')
                || name.starts_with("variorum.") && !name.starts_with("variorum.val.");
            if is_derived || self.columns.len() == MAX_COLUMNS {
                return None;
            }
            Metrics::default().add(name, unit, "", Hints::default())?;
            self.columns.push(Column {
                name: name.to_owned(),
                unit: unit.to_owned(),
                readings: Vec::new(),
            });
            Some((self.columns.len() - 1) as u8)
        })
    }

    /// Threads' records come in blocks, and not in the order of time.
    pub(super) fn finish(&mut self, file: &Path) {
        self.file = file.display().to_string();
        for column in &mut self.columns {
            column.readings.sort_by_key(|&(time_ns, _)| time_ns);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }

    pub(super) fn pass_to(&self, metrics: &mut Metrics, start_ns: u64) {
        for column in &self.columns {
            if let Some(metric) =
                metrics.add(&column.name, &column.unit, &self.file, Hints::default())
            {
                for &(time_ns, value) in &column.readings {
                    metrics.push(metric, start_ns + time_ns, value);
                }
            }
        }
    }
}
