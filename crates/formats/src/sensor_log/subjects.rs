//! What a log's rows are of: one GPU each, as in nvidia-smi's and amd-smi's, or one named metric.

use rustc_hash::{FxHashMap, FxHashSet};

use super::columns::MEASURES;
use super::vendors::{is_nvidia_smi, pci_address};
use crate::error::quoted;
use crate::table::{Numbers, Row, Title, index_in, is_missing};
use crate::{Error, Table};

const GPU: &[&str] = &["gpu", "gpu_id", "gpu_index", "device", "device_id"];
const LABEL: &[&str] = &[
    "metric_name",
    "metric",
    "variable",
    "sensor",
    "domain",
    "zone",
    "channel",
    "component",
];
const HOST: &[&str] = &["host", "hostname", "host_name", "node_name", "group"];
pub(super) const VALUE: &[&str] = &["value"];

/// What a log says of a GPU besides its readings.
#[derive(Clone, Debug, Default)]
pub(super) struct Identity {
    /// Whether its rows name a GPU, so that all their columns are that GPU's.
    pub is_of_row: bool,
    pub number: Option<u32>,
    /// As [`Domain::devices`](ergscope_model::Domain::devices) spells it.
    pub address: Option<String>,
    pub product: Option<String>,
    pub driver: Option<String>,
}

pub(super) struct Subjects {
    gpu: Option<usize>,
    label: Option<usize>,
    unit: Option<usize>,
    host: Option<usize>,
    address: Option<usize>,
    product: Option<usize>,
    driver: Option<usize>,
    first_host: Option<String>,
    /// By the cells in `gpu` and `label`.
    places: FxHashMap<String, usize>,
    key: String,
    identities: Vec<Identity>,
}

/// Whether the header is that of a log with a row for each metric and time.
pub(super) fn names_metrics(titles: &[Title]) -> bool {
    let has = |names| titles.iter().any(|title| title.is(names));
    has(VALUE) && (has(LABEL) || has(&["name", "unit"]))
}

impl Subjects {
    pub(super) fn new(table: &Table) -> Self {
        let is_nvidia = is_nvidia_smi(table);
        let cells = |column| table.sample().map(move |row| row.cell(column));
        // Elsewhere, `index` may just count the rows.
        let index = table.column(&["index"]).filter(|&column| {
            is_nvidia || cells(column).collect::<FxHashSet<_>>().len() < cells(column).count()
        });
        let is_numbered = |&column: &usize| cells(column).any(|cell| index_in(cell).is_some());
        let named = table.column(GPU).filter(is_numbered);
        let address = table.column(&["pci_bus_id"]);
        let uuid = table.column(&["uuid"]).filter(|_| is_nvidia);
        let name = table.column(&["name"]);
        let label = table
            .column(LABEL)
            .or(name.filter(|_| names_metrics(table.titles())))
            .or(table.column(&["device"]).filter(|_| named.is_none()));
        let is_text = |&column: &usize| !cells(column).any(|cell| cell.ends_with(['W', 'J']));
        Self {
            gpu: named.or(index).or(address).or(uuid),
            label,
            unit: table.column(&["unit", "units"]),
            host: table
                .column(HOST)
                .or(table.column(&["node"]).filter(is_text)),
            address,
            product: name.filter(|_| is_nvidia),
            driver: table.column(&["driver_version"]).filter(|_| is_nvidia),
            first_host: None,
            places: FxHashMap::default(),
            key: String::new(),
            identities: Vec::new(),
        }
    }

    /// Refuses rows of several meters that would be taken for one's.
    pub(super) fn check_meters(&self, table: &Table) -> Result<(), Error> {
        const METERS: &[&str] = &[
            "socket", "package", "outlet", "plug", "psu", "meter", "rail",
        ];
        const ENDINGS: &[&str] = &["id", "index", "number", "name"];
        let names_meters = |title: &Title| match &title.words[..] {
            [_] => title.has(METERS),
            [_, _] => title.has(METERS) && title.has(ENDINGS),
            _ => false,
        };
        let has_several = |column: usize| {
            let cells = table.sample().map(|row| row.cell(column));
            let labels = FxHashSet::from_iter(cells.clone().filter(|it| !is_missing(it)));
            (2..=cells.count() / 3).contains(&labels.len())
                && Numbers::unit(table, column, MEASURES).is_none()
        };
        let mut titles = table.titles().iter().enumerate();
        match titles.find(|&(column, title)| names_meters(title) && has_several(column)) {
            Some((_, title)) if self.gpu.is_none() && self.label.is_none() => Err(table.error(format!(
                "by {}, its rows are of several meters; name that column domain, with values such \
                 as cpu0, gpu1 or psu2, or give each meter a column of its own",
                title.quoted()
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn are_gpus(&self) -> bool {
        self.gpu.is_some()
    }

    /// What the row adds to the names of its columns.
    pub(super) fn label(&self, row: &Row) -> String {
        let cells = [self.label, self.unit].into_iter().flatten();
        let cells: Vec<_> = cells.map(|column| row.cell(column)).collect();
        cells.join(" ").trim().to_owned()
    }

    /// Refuses a row of another node than the first, whose readings would be mixed with those.
    pub(super) fn check_host(&mut self, table: &Table, row: &Row) -> Result<(), Error> {
        let Some(host) = self.host.map(|column| row.cell(column)) else {
            return Ok(());
        };
        match self.first_host.get_or_insert_with(|| host.to_owned()) {
            first if first == host || host.is_empty() => Ok(()),
            first => Err(table.error(format!(
                "its rows are of {} and, on line {}, of {}; keep those of one node",
                quoted(first),
                row.line,
                quoted(host)
            ))),
        }
    }

    /// The place of the row's subject in [`Subjects::finish`], unless its GPU's cell is empty.
    pub(super) fn of(&mut self, row: &Row) -> Option<usize> {
        let cell = |column: Option<usize>| column.map(|column| row.cell(column));
        let gpu = cell(self.gpu);
        if gpu.is_some_and(is_missing) {
            return None;
        }
        self.key.clear();
        let parts = [gpu, cell(self.label), cell(self.unit)]
            .into_iter()
            .flatten();
        self.key.extend(parts.flat_map(|part| [part, "\0"]));
        if let Some(&place) = self.places.get(&self.key) {
            return Some(place);
        }
        let text = |column| cell(column).filter(|cell| !is_missing(cell));
        self.places.insert(self.key.clone(), self.identities.len());
        self.identities.push(Identity {
            is_of_row: gpu.is_some(),
            number: gpu.and_then(index_in),
            address: text(self.address).and_then(pci_address),
            product: text(self.product).map(str::to_owned),
            driver: text(self.driver).map(|version| format!("NVIDIA {version}")),
        });
        Some(self.identities.len() - 1)
    }

    /// Several GPUs without numbers get them in the order in which the tools list them.
    pub(super) fn finish(mut self) -> Vec<Identity> {
        if self.gpu.is_some() && self.label.is_none() && self.identities.len() > 1 {
            for (identity, place) in self.identities.iter_mut().zip(0..) {
                identity.number.get_or_insert(place);
            }
        }
        self.identities
    }
}
