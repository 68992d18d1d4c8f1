//! What the columns of a sensor log mean.

use ergscope_model::{Quantity, Unit};

use super::clock::has_time;
use super::subjects::{VALUE, names_metrics};
use super::vendors;
use crate::table::{Dimension, Numbers, Scale, Title};
use crate::{Error, Table};

pub(super) const MEASURES: &[Dimension] = &[Dimension::Energy, Dimension::Power];

/// Readings are held in millionths of their unit.
pub(super) const PER_COUNT: f64 = 1e-6;

/// The hardware that a column's name speaks of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    Node,
    Unnamed,
    Cpu,
    Memory,
    /// A GPU package as Cray meters it, at its supply.
    Board,
    Gpu,
}

/// What a column shows, the most trusted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Counter,
    Power,
    InstantPower,
    AveragePower,
    /// A counter whose last digit is a good part of all that it counted.
    CoarseCounter,
    Gauge(Quantity),
    PowerCap,
}

impl Role {
    pub(super) fn gives_joules(self) -> bool {
        self <= Self::CoarseCounter
    }

    pub(super) fn unit(self) -> Unit {
        match self {
            Self::Counter | Self::CoarseCounter => Unit::Energy {
                joules_per_count: PER_COUNT,
                wraps_at: None,
            },
            Self::Gauge(quantity) => Unit::Gauge {
                quantity,
                per_count: PER_COUNT,
            },
            _ => Unit::Power {
                watts_per_count: PER_COUNT,
            },
        }
    }
}

pub(super) struct Column {
    /// With the label of the rows that it is read in.
    pub title: Title,
    pub numbers: Numbers,
    pub role: Role,
    pub part: Part,
    /// The device that its name gives.
    pub number: Option<u32>,
}

pub(super) fn speaks_of_energy(title: &Title) -> bool {
    title.has(&["power", "pwr", "energy"])
}

fn names_values(titles: &[Title]) -> bool {
    let is_value = |title: &Title| speaks_of_energy(title) || title.unit(MEASURES).is_some();
    (titles.iter().any(is_value) || names_metrics(titles)) && !titles.iter().any(Title::is_data)
}

pub(crate) fn is_header(titles: &[Title]) -> bool {
    has_time(titles) && names_values(titles)
}

pub(crate) fn lacks_only_time(titles: &[Title]) -> bool {
    !has_time(titles) && names_values(titles)
}

pub(super) fn part(title: &Title) -> Part {
    let node = [
        "node", "wall", "plug", "outlet", "mains", "pdu", "psu", "system", "psys", "platform",
        "craypm",
    ];
    match title {
        _ if title.has(&["accel"]) => Part::Board,
        _ if title.has(&["gpu", "graphics", "card", "device"]) => Part::Gpu,
        _ if title.has(&["dram", "ram", "memory", "mem"]) => Part::Memory,
        _ if title.has(&["cpu", "package", "pkg", "processor"]) => Part::Cpu,
        _ if title.has(&node) => Part::Node,
        _ => Part::Unnamed,
    }
}

/// Whether it names one of RAPL's planes, whose joules are in their package's too.
pub(super) fn is_plane(title: &Title) -> bool {
    let planes = ["core", "cores", "cor", "uncore", "pp", "ia", "gt"];
    let others = [
        "package",
        "rapl",
        "intel",
        "power",
        "energy",
        "cumulative",
        "watt",
        "watts",
        "joules",
    ];
    // The short words are units and numbers. Any other, as in `tensor_core_w`, means other hardware.
    let is_known =
        |word: &String| word.len() <= 3 || [&planes[..], &others].concat().contains(&&**word);
    title.has(&planes)
        && title.words.iter().all(is_known)
        && matches!(part(title), Part::Cpu | Part::Unnamed)
}

pub(super) fn role(title: &Title, dimension: Dimension) -> Option<Role> {
    let is_extra = title.has(&[
        "min", "max", "minimum", "maximum", "peak", "default", "range", "per", "tdp",
    ]);
    // In `P/W` a quantity stands over its unit, but not in `GFLOPS/W` or `J/token`.
    let is_ratio = title.text.split_once('/').is_some_and(|(over, under)| {
        let over = Title::new(over);
        !(speaks_of_energy(&over) || over.is(&["p", "e"]))
            || Title::new(under).unit(MEASURES).is_none()
    });
    // nvidia-smi's other draws and limits are of the GPU's memory, or of a module with a CPU in it.
    let is_other_draw = title.has(&["draw", "limit"]) && title.has(&["module", "memory"]);
    Some(match dimension {
        Dimension::Power if title.is(&["max_power"]) => Role::PowerCap,
        _ if is_extra || is_ratio || is_other_draw => return None,
        Dimension::Energy => Role::Counter,
        _ if title.has(&["limit", "cap"]) => Role::PowerCap,
        _ if title.has(&["instant", "instantaneous", "current"]) => Role::InstantPower,
        // On Ampere and later, `power.draw` is the mean of the last second.
        _ if title.has(&["avg", "average", "mean", "draw"]) => Role::AveragePower,
        _ => Role::Power,
    })
}

/// What the first rows tell of a log's columns.
pub(super) struct Columns {
    /// Whether each row is of one GPU.
    by_gpu: bool,
    is_of_gpus: bool,
    units: Vec<Option<(Dimension, Scale)>>,
    /// For those that have been of use.
    numbers: Vec<Option<Numbers>>,
}

impl Columns {
    pub(super) fn new(table: &Table, by_gpu: bool) -> Self {
        let all = 0..table.titles().len();
        Self {
            by_gpu,
            is_of_gpus: by_gpu || vendors::is_nvidia_smi(table),
            numbers: vec![None; all.len()],
            units: all
                .map(|index| Numbers::unit(table, index, MEASURES))
                .collect(),
        }
    }

    /// The columns with values, in rows that add `label` to their names.
    pub(super) fn with_values(
        &mut self,
        table: &Table,
        label: &Title,
    ) -> Result<Vec<Column>, Error> {
        let all = 0..table.titles().len();
        all.filter_map(|index| self.column(table, label, index).transpose())
            .collect()
    }

    fn column(
        &mut self,
        table: &Table,
        label: &Title,
        index: usize,
    ) -> Result<Option<Column>, Error> {
        let own = &table.titles()[index];
        let is_metric = own.is(VALUE) && !label.text.is_empty();
        let name = if is_metric { label } else { own };
        let unit = name
            .unit(MEASURES)
            .or(self.units[index].filter(|_| !is_metric));
        let unit = unit.or_else(|| vendors::implied_unit(name, table));
        let role = match unit {
            Some((dimension, _)) => role(name, dimension),
            None if is_bare_and_numbered(name) => return Err(no_unit(table, [name])),
            None => vendors::gauge(name).map(Role::Gauge),
        };
        // amd-smi numbers the clocks of one GPU's dies.
        let is_of_later_die = self.by_gpu && name.number().is_some_and(|die| die > 0);
        let Some(role) = role.filter(|role| role.gives_joules() || !is_of_later_die) else {
            return Ok(None);
        };
        let title = if is_metric {
            label.clone()
        } else {
            own.after(label)
        };
        let part = match part(&title) {
            _ if matches!(role, Role::Gauge(_)) && self.is_of_gpus => Part::Gpu,
            Part::Unnamed if self.is_of_gpus || title.number().is_some() => Part::Gpu,
            part => part,
        };
        let mut numbers = match self.numbers[index] {
            Some(numbers) => numbers,
            None => *self.numbers[index].insert(Numbers::new(table, index, MEASURES)?),
        };
        numbers.unit = unit;
        Ok(Some(Column {
            number: title
                .number()
                .filter(|_| !(self.by_gpu && part == Part::Gpu)),
            title,
            numbers,
            role,
            part,
        }))
    }
}

/// Leaving out a column such as `power1` would leave a device out of the total.
fn is_bare_and_numbered(title: &Title) -> bool {
    matches!(&title.words[..], [_, _]) && speaks_of_energy(title) && title.number().is_some()
}

/// The error for a log in which none of these names has a unit.
pub(super) fn no_unit<'a>(table: &Table, names: impl IntoIterator<Item = &'a Title>) -> Error {
    let lacks_unit = |title: &&Title| speaks_of_energy(title) && title.unit(MEASURES).is_none();
    let cause = match names.into_iter().find(lacks_unit) {
        Some(title) => format!("{} has no unit", title.quoted()),
        None => format!(
            "it has no column with a unit of power or energy ({})",
            table.header_in_words()
        ),
    };
    table.error(format!(
        "{cause}; put the unit in the name, as in power_w, power_mw, energy_j or energy_uj"
    ))
}
