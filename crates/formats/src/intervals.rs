//! Tables of regions or kernels, a row for each time that one ran.

mod columns;
mod nesting;
mod source;

use std::ops::Range;

use ergscope_model::{NameId, Warning, code};
use rustc_hash::FxHashMap;

pub(crate) use columns::is_header;

use crate::packed::Packed;
use crate::table::Row;
use crate::{Error, Table, limits};
use columns::{Columns, Interval};

/// So many records are passed on at a time.
const BATCH: usize = 32 << 10;
const MAX_LANES: usize = 1 << 20;

/// How a [`Kind::Device`] name spells the number in a `device` column.
pub(crate) fn device_name(number: u32) -> String {
    format!("device:{number}")
}

/// The name of the GPU in a table without a `device` column.
pub(crate) const ONLY_DEVICE: &str = "device";

/// A thread, or a stream of a GPU.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Lane {
    rank: Option<u32>,
    device: Option<NameId>,
    label: u32,
}

impl Lane {
    fn process(&self) -> u32 {
        self.rank.map_or(0, |rank| rank.saturating_add(1))
    }
}

/// Numbers texts in the order in which they first come.
#[derive(Default)]
struct Texts {
    ids: FxHashMap<Box<str>, u32>,
    bytes: usize,
}

impl Texts {
    fn id(&mut self, text: &str, next: usize) -> u32 {
        self.ids.get(text).copied().unwrap_or_else(|| {
            self.bytes += text.len();
            *self.ids.entry(text.into()).or_insert(next as u32)
        })
    }
}

/// The regions and kernels of one or more tables, as the recording of one node.
#[derive(Default)]
pub struct Intervals {
    /// For regions, kernels and devices.
    names: [Texts; 3],
    /// From a table of `name_id,name`.
    spelt_out: FxHashMap<Box<str>, Box<str>>,
    labels: Texts,
    lanes: Vec<Lane>,
    lane_ids: FxHashMap<Lane, u64>,
    /// Start, length, lane and name.
    kernels: Packed<4>,
    /// As [`nesting::record`] makes them.
    regions: Packed<4>,
    span_ns: Option<Range<u64>>,
    warnings: Vec<Warning>,
}

impl Intervals {
    /// Reads the tables as parts of one run. With none, the run is empty.
    pub fn read(mut tables: Vec<Table>) -> Result<Self, Error> {
        let mut intervals = Self::default();
        tables.sort_by_key(|table| !columns::holds_names(table.titles()));
        for table in &mut tables {
            if columns::holds_names(table.titles()) {
                intervals.add_names(table)?;
            } else {
                intervals.add(table)?;
            }
            intervals.warnings.extend(table.damage());
        }
        if let Some(table) = tables.last() {
            if intervals.span_ns.is_none() {
                return Err(table.error("it only spells out names; give the intervals as well"));
            }
            intervals.nest().map_err(|message| table.error(message))?;
        }
        Ok(intervals)
    }

    fn add_names(&mut self, table: &mut Table) -> Result<(), Error> {
        let (mut row, mut bytes) = (Row::default(), 0);
        let columns = table
            .column(columns::NAME_ID)
            .zip(table.column(columns::NAME));
        while let Some((id, name)) = columns
            && table.read(&mut row)?
        {
            bytes += row.cell(id).len() + row.cell(name).len();
            self.spelt_out
                .insert(row.cell(id).into(), row.cell(name).into());
            check_names(table, self.spelt_out.len(), bytes)?;
        }
        Ok(())
    }

    fn add(&mut self, table: &mut Table) -> Result<(), Error> {
        let mut columns = Columns::find(table)?;
        let (mut row, mut span_ns) = (Row::default(), None);
        while table.read(&mut row)? {
            let Some(interval) = columns.read(table, &row)? else {
                continue;
            };
            span_ns = Some(union(span_ns, &interval.span_ns));
            self.push(interval);
            let bytes = self
                .names
                .iter()
                .chain([&self.labels])
                .map(|texts| texts.bytes);
            check_names(table, self.name_count(), bytes.sum())?;
            if self.lanes.len() > MAX_LANES {
                return Err(table.error(format!(
                    "it has over {MAX_LANES} ranks, threads and streams; check those columns"
                )));
            }
        }
        let span_ns = span_ns.ok_or_else(|| table.has_no("intervals"))?;
        self.span_ns = Some(union(self.span_ns.take(), &span_ns));
        Ok(())
    }

    fn name_count(&self) -> usize {
        self.names.iter().map(|texts| texts.ids.len()).sum()
    }

    fn push(&mut self, interval: Interval<'_>) {
        let Range { start, end } = interval.span_ns;
        let next = self.name_count();
        let device = interval
            .device
            .map(|device| NameId(self.names[2].id(device, next)));
        let next = self.name_count();
        let text = self
            .spelt_out
            .get(interval.name)
            .filter(|_| interval.name_is_id);
        let text = text.map_or(interval.name, |text| text);
        let name = self.names[usize::from(device.is_some())].id(text, next);
        let lane = Lane {
            rank: interval.rank,
            device,
            label: self.labels.id(interval.label, self.labels.ids.len()),
        };
        let lane = *self.lane_ids.entry(lane).or_insert_with(|| {
            self.lanes.push(lane);
            self.lanes.len() as u64 - 1
        });
        match device {
            Some(_) => self.kernels.push([start, end - start, lane, name.into()]),
            None => self
                .regions
                .push(nesting::record(lane, start..end, name.into())),
        }
    }

    fn nest(&mut self) -> Result<(), String> {
        let lanes = &mut self.lanes;
        let beside = |lane: u64| {
            lanes.push(lanes[lane as usize]);
            lanes.len() as u64 - 1
        };
        let names = &self.names[0].ids;
        let text = |name: u64| {
            let found = names.iter().find(|&(_, &id)| u64::from(id) == name);
            found.map_or("", |(text, _)| text)
        };
        let warning = nesting::untangle(&mut self.regions, beside, text)?;
        self.warnings.extend(warning);
        if self.names[..2].iter().all(|names| !names.ids.is_empty()) {
            let message = "a table does not say which region launched a kernel, so no region \
                           holds kernels or their joules; narrow with --since and --until instead";
            self.warnings
                .push(Warning::new(code::NOT_MEASURED, message));
        }
        Ok(())
    }
}

fn check_names(table: &Table, count: usize, bytes: usize) -> Result<(), Error> {
    limits::check_names(count, bytes).map_err(|message| table.error(message))
}

pub(crate) fn union(span: Option<Range<u64>>, more: &Range<u64>) -> Range<u64> {
    span.map_or(more.clone(), |span| {
        span.start.min(more.start)..span.end.max(more.end)
    })
}
