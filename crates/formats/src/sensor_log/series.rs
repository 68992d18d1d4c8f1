//! The readings of one sensor in a log.

use std::ops::Range;

use super::columns::{Column, PER_COUNT, Part, Role};
use super::subjects::Identity;
use super::vendors;
use crate::intervals::union;
use crate::packed::Packed;
use crate::table::{NoNumber, Row, Title};
use crate::{Error, Table};

/// One column's values for one device.
pub(super) struct Series {
    pub title: Title,
    pub file: String,
    pub role: Role,
    pub part: Part,
    pub identity: Identity,
    /// Time and value.
    pub readings: Packed<2>,
    /// `None` if every cell was empty.
    pub span_ns: Option<Range<u64>>,
    /// The usual time between two of its first readings.
    pub period_ns: Option<u64>,
    pub changes: u64,
    pub last_value: u64,
}

/// How a series changes.
pub(super) struct Trend {
    /// Changes in no time.
    at_once: u64,
    pub falls: u64,
    /// Whether its least step is a good part of all that it rose.
    is_coarse: bool,
    /// Between its first readings, sorted.
    gaps_ns: Vec<u64>,
}

impl Series {
    pub(super) fn new(table: &Table, column: &Column) -> Self {
        Self::named(column.title.clone(), table.name(), column.role, column.part)
    }

    pub(super) fn named(title: Title, file: String, role: Role, part: Part) -> Self {
        Self {
            title,
            file,
            role,
            part,
            identity: Identity::default(),
            readings: Packed::default(),
            span_ns: None,
            period_ns: None,
            changes: 0,
            last_value: 0,
        }
    }

    pub(super) fn take(
        &mut self,
        table: &mut Table,
        row: &Row,
        column: &Column,
        time_ns: u64,
    ) -> Result<(), Error> {
        let index = column.numbers.column;
        // A number that lost a digit is a tenth of what it was, or less.
        let is_cut = |value: u64| {
            let is_last = row.is_unfinished && index + 1 == row.width();
            is_last && self.role.gives_joules() && value < self.last_value / 8
        };
        let value = column.numbers.read(row).or_else(|why| {
            let state =
                vendors::state_percent(row.cell(index)).filter(|_| !self.role.gives_joules());
            state
                .map(|percent| (percent as f64 / PER_COUNT).round() as u64)
                .ok_or(why)
        });
        match value {
            Ok(value) if is_cut(value) => table.note_cut(row),
            Ok(value) => self.push(time_ns, value),
            Err(why) if why == NoNumber::Missing || !self.role.gives_joules() => {}
            Err(why) => table.reject(row, index, why)?,
        }
        Ok(())
    }

    pub(super) fn push(&mut self, time_ns: u64, value: u64) {
        self.readings.push([time_ns, value]);
        self.span_ns = Some(union(self.span_ns.take(), &(time_ns..time_ns)));
        self.last_value = value;
    }

    /// Adds the same column of a file that was written before or after this one's.
    pub(super) fn extend(&mut self, other: Self) {
        if let Some(span_ns) = &other.span_ns {
            self.span_ns = Some(union(self.span_ns.take(), span_ns));
        }
        self.changes += other.changes;
        self.readings.append(other.readings);
    }

    /// Whether it has a value other than 0.
    pub(super) fn is_live(&self) -> bool {
        self.changes > 0 || self.last_value > 0
    }

    /// Counts the changes, and finds the period.
    pub(super) fn trend(&mut self) -> Trend {
        let (mut at_once, mut falls, mut least_step) = (0_u64, 0_u64, u64::MAX);
        let (mut gaps_ns, mut risen, mut last) = (Vec::new(), 0_u64, None);
        for [time_ns, value] in self.readings.sorted() {
            let Some([last_ns, last_value]) = last.replace([time_ns, value]) else {
                continue;
            };
            gaps_ns.extend((gaps_ns.len() < 1000).then_some(time_ns - last_ns));
            if value != last_value {
                self.changes += 1;
                at_once += u64::from(time_ns == last_ns);
                falls += u64::from(value < last_value);
                risen = risen.saturating_add(value.saturating_sub(last_value));
                least_step = least_step.min(value.abs_diff(last_value));
            }
        }
        gaps_ns.sort_unstable();
        self.period_ns = gaps_ns.get(gaps_ns.len() / 2).copied();
        Trend {
            at_once,
            falls,
            is_coarse: least_step > risen / 100,
            gaps_ns,
        }
    }

    /// Whether so many are a good part of the changes.
    pub(super) fn is_common(&self, count: u64) -> bool {
        count > 2 && 4 * count > self.changes
    }

    /// Refuses readings that cannot be one sensor's.
    pub(super) fn check(&mut self, table: &Table) -> Result<(), Error> {
        let Trend {
            at_once,
            falls,
            is_coarse,
            gaps_ns,
        } = self.trend();
        let is_common = |count| self.is_common(count);
        let title = self.title.quoted();
        let is_unlabelled = vendors::is_nvidia_smi(table) && self.identity.number.is_none();
        if !self.role.gives_joules() {
            return Ok(());
        } else if is_unlabelled && (is_common(at_once) || comes_in_bursts(&gaps_ns)) {
            return Err(table.error(
                "its rows seem to be of several GPUs in turn; add index to nvidia-smi's --query-gpu",
            ));
        } else if is_common(at_once) {
            return Err(table.error(format!(
                "{title} has different values at the same time in {at_once} rows; write the \
                 times with more digits, or add a column device if they are of several"
            )));
        } else if self.role == Role::Counter && is_common(falls) {
            return Err(table.error(format!(
                "{title} falls in {falls} rows, so it is no running total; sum it up, or give \
                 power instead"
            )));
        }
        if self.role == Role::Counter && self.title.has(&["wh", "kwh"]) && is_coarse {
            self.role = Role::CoarseCounter;
        }
        Ok(())
    }
}

/// Whether half of the sorted gaps between rows are tiny beside the polling period.
fn comes_in_bursts(gaps_ns: &[u64]) -> bool {
    let at = |percent: usize| gaps_ns[gaps_ns.len() * percent / 100];
    gaps_ns.len() >= 5 && at(40) < at(95) / 10
}
