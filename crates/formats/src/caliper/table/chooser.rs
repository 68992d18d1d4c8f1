//! Takes each figure from the column that gives it best.

use std::collections::BTreeSet;

use ergscope_model::{PathId, Tally, code};

use super::{Row, Sums, Table};
use crate::caliper::Globals;
use crate::caliper::columns::{Quantity, Statistic};
use crate::totals::CallTree;

/// Caliper writes six digits.
const ROUNDING: f64 = 1e-4;

/// Gives figures by row, with NaN for none.
pub(super) struct Chooser<'a, 't> {
    pub table: &'a Table,
    pub tree: &'t CallTree,
    pub globals: &'a Globals,
    /// That a row stands for.
    pub ranks: u32,
    /// Warnings' codes, and their words after the file's name.
    pub notes: BTreeSet<(&'static str, String)>,
}

impl<'a> Chooser<'a, '_> {
    fn find(
        &self,
        quantity: Quantity,
        is_inclusive: bool,
        statistic: Statistic,
    ) -> Option<&'a Sums> {
        let fitting = self.table.columns.iter().filter(|sums| {
            let it = &sums.column;
            (it.quantity, it.is_inclusive, it.statistic) == (quantity, is_inclusive, statistic)
                && !sums.values.is_empty()
        });
        fitting.min_by_key(|sums| sums.column.is_guessed)
    }

    /// Times come in nanoseconds.
    fn scaled(&mut self, sums: &Sums) -> Vec<f64> {
        use Quantity::*;
        let (unit, is_assumed) = match sums.column.quantity {
            HostTime | VisitTime | GpuTime => {
                sums.column.unit_ns(sums.are_values_whole, self.globals)
            }
            _ => (1.0, false),
        };
        if is_assumed {
            let unit = if unit == 1.0 { "nano" } else { "micro" };
            let note = format!(
                "does not give the unit of its times; being whole numbers, they were taken as \
                 {unit}seconds"
            );
            self.notes.insert((code::UNIT_ASSUMED, note));
        }
        let mut values = Vec::from_iter(sums.values.iter().map(|value| value * unit));
        values.resize(self.table.rows.list.len(), f64::NAN);
        values
    }

    /// Summed over the ranks of a row.
    pub(super) fn figures(&mut self, quantity: Quantity, is_inclusive: bool) -> Option<Vec<f64>> {
        if let Some(sums) = self.find(quantity, is_inclusive, Statistic::Sum) {
            return Some(self.scaled(sums));
        }
        let means = self.find(quantity, is_inclusive, Statistic::Mean)?;
        let counts = self.find(quantity, is_inclusive, Statistic::Ranks);
        if counts.is_none() && self.ranks > 1 {
            let note = "holds means over ranks and no sums; a total is its mean times all ranks, \
                        which is too high for a region that only some of them entered";
            self.notes.insert((code::NOT_MEASURED, note.into()));
        }
        let mut values = self.scaled(means);
        for ((at, value), row) in values.iter_mut().enumerate().zip(&self.table.rows.list) {
            let count = counts
                .and_then(|it| it.values.get(at))
                .filter(|it| **it > 0.0);
            *value *= count.map_or(self.ranks.into(), |it| it / row.records.max(1) as f64);
        }
        Some(values)
    }

    /// Exclusive. Inclusive times are right even where rows were filtered out, but differences of
    /// rounded ones are coarse; so exclusive times are taken if they come to the same.
    pub(super) fn host_ns(&mut self) -> Option<Vec<f64>> {
        let inclusive = self.figures(Quantity::HostTime, true);
        let derived = inclusive.map(|it| self.exclusive(&it));
        let rows = self
            .table
            .rows
            .list
            .iter()
            .map(|row| row.path != PathId::ROOT);
        let total = |values: &[f64]| {
            let values = values.iter().zip(rows.clone()).filter(|it| it.1);
            values.map(|it| it.0.max(0.0)).sum::<f64>()
        };
        let chosen = match (self.figures(Quantity::HostTime, false), derived) {
            (Some(own), Some(derived))
                if (total(&own) / total(&derived) - 1.0).abs() > ROUNDING =>
            {
                Some(derived)
            }
            (own, derived) => own.or(derived),
        };
        let of_visits = || {
            let inclusive = self.figures(Quantity::VisitTime, true)?;
            Some(self.exclusive(&inclusive))
        };
        chosen.or_else(of_visits).or_else(|| {
            let hertz: f64 = self.globals.get("sample.frequency")?.parse().ok()?;
            let samples = self
                .figures(Quantity::Snapshots, false)
                .filter(|_| hertz > 0.0)?;
            Some(samples.iter().map(|count| count * 1e9 / hertz).collect())
        })
    }

    /// A path may have no record, and is then only as long as its children.
    fn exclusive(&self, inclusive: &[f64]) -> Vec<f64> {
        let (table, paths) = (self.table, self.tree.paths());
        let mut exclusive = inclusive.to_vec();
        for (row, &value) in table.rows.list.iter().zip(inclusive) {
            if value.is_nan() || row.path == PathId::ROOT || self.tree.is_on_device(row.path) {
                continue;
            }
            let outward = std::iter::successors(Some(row.path), |&it| Some(paths.parent(it)));
            let outward = outward.skip(1).take_while(|&path| path != PathId::ROOT);
            let mut rows = outward.filter_map(|path| table.rows.find(row.rank, path));
            if let Some(outer) = rows.find(|&outer| !inclusive[outer].is_nan()) {
                exclusive[outer] -= value;
            }
        }
        exclusive
    }

    /// Of inclusive time over ranks.
    pub(super) fn spreads(&mut self) -> Vec<Option<Tally>> {
        use Statistic::*;
        let [least, most, mean, sum] = [Least, Most, Mean, Sum].map(|statistic| {
            let sums = self.find(Quantity::HostTime, true, statistic);
            sums.map(|sums| self.scaled(sums))
        });
        let Some((least, most)) = least.zip(most) else {
            return Vec::new();
        };
        let counts = self.find(Quantity::HostTime, true, Ranks);
        let spread = |(at, row): (usize, &Row)| {
            let sum = sum.as_ref().map(|it| it[at]);
            let derived = sum.zip(mean.as_ref()).map(|(sum, mean)| sum / mean[at]);
            let count = counts.and_then(|it| it.values.get(at).copied()).or(derived);
            let count = count.map_or(self.ranks.into(), |it| it.round() as u64);
            (row.records == 1 && least[at] <= most[at]).then_some(Tally {
                count: count.max(1),
                sum: sum.unwrap_or(most[at]),
                min: least[at],
                max: most[at],
            })
        };
        self.table
            .rows
            .list
            .iter()
            .enumerate()
            .map(spread)
            .collect()
    }

    /// Exclusive, by name.
    pub(super) fn counters(&mut self) -> Vec<(&'a str, Vec<f64>)> {
        let mut columns = Vec::from_iter(self.table.columns.iter().filter(|it| {
            (it.column.quantity, it.column.statistic) == (Quantity::Counter, Statistic::Sum)
        }));
        columns.sort_by_key(|it| (&it.column.measurement, it.column.is_inclusive));
        columns.dedup_by_key(|it| &it.column.measurement);
        let counter = |sums: &'a Sums| {
            let values = self.scaled(sums);
            let own = sums.column.is_inclusive.then(|| self.exclusive(&values));
            (&*sums.column.measurement, own.unwrap_or(values))
        };
        columns.into_iter().map(counter).collect()
    }
}
