//! The time and joules of ranges, which lie beside the threads' regions and take nothing from them.

use crate::cells::{Placed, Visitor};
use crate::energy::meter::{Grid, Meter};
use crate::energy::{Gross, Owner, Running};
use crate::facts::add_to;
use crate::totals::Totals;

/// Visits a node once its meters are known.
pub struct Ranges {
    grid: Grid,
    held_s: Running,
    gross: Option<Gross>,
}

impl Ranges {
    /// `held` has the fraction of each bin for which `--separate` held the program.
    pub fn new(meters: &[Meter], held: &[f64], grid: Grid) -> Self {
        let step_s = grid.step_ns as f64 / 1e9;
        Self {
            grid,
            held_s: Running::of(held.iter().map(|part| part * step_s), grid),
            gross: Gross::of(meters, held, grid),
        }
    }
}

impl Visitor for Ranges {
    fn cell(&mut self, _: &Placed<'_>, _: &mut Totals) {}

    fn range(&mut self, cell: &Placed<'_>, totals: &mut Totals) {
        let Owner::Path(path) = cell.owner else {
            return;
        };
        let span_s = self.grid.seconds(&cell.span_ns);
        let busy_ns = cell.busy_ns * (1.0 - self.held_s.rate(&span_s));
        let visits = cell.counts.map_or(0, |counts| counts.visits);
        let own = &mut totals.own[path.index()];
        own.busy_ns += busy_ns;
        add_to(&mut own.visits, visits);
        add_to(&mut totals.events, visits);
        totals.by_rank.add(cell.rank, path, busy_ns);
        if let Some(ledger) = &mut totals.ledger {
            ledger.add(cell, path, None, busy_ns);
        }
        if let Some(gross) = &self.gross {
            let draw = gross.during(&span_s, cell.busy_ns / 1e9, busy_ns / 1e9);
            totals.range_draws.entry(path).or_default().add(&draw);
        }
    }
}
