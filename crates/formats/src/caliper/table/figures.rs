//! What a table's chosen columns say of each row.

use ergscope_model::{Cell, PathId, Tally};

use super::{Chooser, Row};
use crate::caliper::columns::Quantity;
use crate::totals::{CallTree, EXPORTED, Process};

/// Each is by row, with NaN for none, and empty if no column gives it.
pub(super) struct Figures<'a> {
    host_ns: Vec<f64>,
    gpu_ns: Vec<f64>,
    visits: Vec<f64>,
    calls: Vec<f64>,
    bytes: Vec<f64>,
    joules: Vec<f64>,
    spreads: Vec<Option<Tally>>,
    counts: Vec<(&'a str, Vec<f64>)>,
}

impl<'a> Figures<'a> {
    pub(super) fn choose(chooser: &mut Chooser<'a, '_>) -> Result<Self, String> {
        let gpu_ns = chooser.figures(Quantity::GpuTime, false);
        let host_ns = chooser.host_ns().or(gpu_ns.as_ref().map(|_| Vec::new()));
        let host_ns = host_ns.ok_or(
            "it holds no sum or mean of time; record with CALI_CONFIG=spot, runtime-profile or \
             event-trace",
        )?;
        let [mut visits, calls, bytes, joules] = {
            use Quantity::*;
            [Ends, GpuCalls, GpuBytes, Joules]
                .map(|it| chooser.figures(it, false).unwrap_or_default())
        };
        let mut counts = chooser.counters();
        // Only our own exports count nothing but visits among the ends.
        if !chooser.globals.contains_key(EXPORTED) && !visits.is_empty() {
            counts.push(("region.count", std::mem::take(&mut visits)));
        }
        Ok(Self {
            host_ns,
            gpu_ns: gpu_ns.unwrap_or_default(),
            visits,
            calls,
            bytes,
            joules,
            spreads: chooser.spreads(),
            counts,
        })
    }

    pub(super) fn counters(&self) -> impl Iterator<Item = &'a str> {
        self.counts.iter().map(|it| it.0)
    }

    /// Adds the row at this place. `counters` has the run's id of each of [`Figures::counters`].
    #[inline]
    pub(super) fn add(
        &self,
        row: &Row,
        at: usize,
        counters: &[u32],
        tree: &CallTree,
        process: &mut Process,
    ) {
        let path = row.path;
        if path == PathId::ROOT {
            return;
        }
        let of = |values: &[f64]| values.get(at).copied().filter(|it| !it.is_nan());
        let whole = |values: &[f64]| of(values).map(|it| it.round() as u64);
        let visits = whole(&self.calls).or(whole(&self.visits));
        let cell = Cell {
            path,
            visits: visits.unwrap_or(row.visits),
            busy: whole(&self.gpu_ns).or(whole(&self.host_ns)).unwrap_or(0),
            bytes: whole(&self.bytes).unwrap_or(0),
            queued_ns: 0,
        };
        if !tree.is_on_device(path) {
            process.threads[0].push(cell);
        } else if let Some((_, cells)) = process.devices.first_mut() {
            cells.push(cell);
        } else {
            process.devices.push(("gpu".into(), vec![cell]));
        }
        for (&id, (_, counts)) in counters.iter().zip(&self.counts) {
            process.counts.extend(of(counts).map(|it| (path, id, it)));
        }
        process.joules.extend(of(&self.joules).map(|it| (path, it)));
        let spread = self.spreads.get(at).copied().flatten();
        process.rank_times.extend(spread.map(|it| (path, it)));
    }
}
