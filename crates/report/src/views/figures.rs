//! The columns and tables that several views show.

use ergscope_analysis::{Analysis, Joules, Row};
use ergscope_model::Lacks;

use crate::groups::{Groups, letter};
use crate::rates::Rates;
use crate::text::{Column, Label, Table, units};

/// A table's row that has totals.
pub(super) trait HasTotals {
    fn totals(&self) -> &Row;
}

impl HasTotals for &Row {
    fn totals(&self) -> &Row {
        self
    }
}

/// The rows of the host's threads, and those of the GPUs.
pub(super) fn host_and_gpu(analysis: &Analysis) -> (Vec<&Row>, Vec<&Row>) {
    analysis
        .regions
        .iter()
        .partition(|row| !row.kind.runs_on_device())
}

/// Whether its time may be a sum over several threads.
pub(super) fn is_threaded(row: &Row) -> bool {
    !row.kind.runs_on_device() && row.threads != Some(1)
}

pub(super) fn time_cell(seconds: f64) -> Option<String> {
    seconds
        .is_finite()
        .then(|| format!("{:#}", units::seconds(seconds)))
}

pub(super) fn joules_cell(joules: f64) -> Option<String> {
    joules
        .is_finite()
        .then(|| format!("{:#}", units::joules(joules)))
}

pub(super) fn watts_cell(watts: f64) -> Option<String> {
    watts
        .is_finite()
        .then(|| format!("{:#}", units::watts(watts)))
}

pub(super) fn energy_cell(energy: Option<Joules>) -> Option<String> {
    let mark = if energy?.method.is_share() { "~" } else { "" };
    Some(format!("{mark}{}", joules_cell(energy?.value)?))
}

/// A column without a title that says how far the energy before it can be trusted.
fn remark<'a, R>(cell: impl Fn(&R) -> Option<String> + 'a) -> Column<'a, R> {
    let cell = move |row: &R| Some(cell(row).unwrap_or_default());
    Column::new("", cell).left_aligned().optional(7)
}

/// The ± that follows a column of energies.
pub(super) fn margin<'a, R>(energy: impl Fn(&R) -> Option<Joules> + 'a) -> Column<'a, R> {
    remark(move |row| units::margin(energy(row)?))
}

/// Inclusive energy, its margin, and the letter of its inseparable group.
pub(super) fn energy<'a, R: HasTotals>(analysis: &'a Analysis) -> [Column<'a, R>; 2] {
    let groups = Groups::new(analysis);
    let margin_and_letter = move |row: &R| {
        let row = row.totals();
        let parts = [units::margin(row.energy?), groups.of(row).map(letter)];
        Some(parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    };
    [
        Column::new("Energy", |row: &R| energy_cell(row.totals().energy)),
        remark(margin_and_letter),
    ]
}

/// Mean power, joules above idle, joules a call and the energy-delay product.
pub(super) fn rates<'a, R>(rates: impl Fn(&R) -> Rates + Copy + 'a) -> [Column<'a, R>; 4] {
    let edp = move |row: &R| Some(format!("{:#}", units::joule_seconds(rates(row).edp_js?)));
    [
        Column::new("Power", move |row| watts_cell(rates(row).mean_w?)).optional(4),
        Column::new("Above idle", move |row| {
            joules_cell(rates(row).above_idle_j?)
        })
        .optional(3),
        Column::new("Per call", move |row| joules_cell(rates(row).per_call_j?)).optional(2),
        Column::new("EDP", edp).optional(1),
    ]
}

/// Visits, threads, and inclusive and exclusive time on the host.
pub(super) fn host_time<'a, R: HasTotals>(rows: &[R], lacks: Lacks) -> Vec<Column<'a, R>> {
    let on_host = |title, cell: fn(&Row) -> Option<String>| {
        Column::new(title, move |row: &R| match row.totals() {
            row if row.kind.runs_on_device() => Some(String::new()),
            row => cell(row),
        })
    };
    let mut columns = vec![Column::new("Visits", move |row: &R| {
        lacks.count(row.totals().visits).map(units::count)
    })];
    let mut time = "Time";
    if rows.iter().any(|row| is_threaded(row.totals())) {
        columns.push(on_host("Threads", |row| row.threads.map(units::count)).optional(6));
        time = "Thread time";
    }
    columns.push(on_host(time, |row| time_cell(row.inclusive_s)));
    columns.push(on_host("Self", |row| time_cell(row.exclusive_s)).optional(4));
    columns
}

pub(super) const GPU_TITLE: &str = "On the GPU";

pub(super) fn host_title(analysis: &Analysis) -> &'static str {
    if analysis.gpu.is_some() {
        "On the host"
    } else {
        "Region"
    }
}

/// Regions and runtime calls.
pub(super) fn host_table<'a>(analysis: &'a Analysis, rows: &'a [&'a Row]) -> Table<'a, &'a Row> {
    let mut columns = host_time(rows, analysis.run.lacks);
    let of_wall = Column::new("Of wall", |row: &&Row| {
        // The wall time that several threads cover between them is not known.
        let measured_s = analysis.run.timed(analysis.run.measured_s)?;
        units::share(row.inclusive_s, measured_s).filter(|_| !is_threaded(row))
    });
    // Beside the inclusive time that it is a share of.
    columns.insert(columns.len() - 1, of_wall.optional(2));
    columns.extend(energy(analysis));
    let title = host_title(analysis);
    Table {
        title,
        rows,
        label: |row| Label::of(row),
        columns,
    }
}

/// Kernels and copies.
pub(super) fn gpu_table<'a>(analysis: &'a Analysis, rows: &'a [&'a Row]) -> Table<'a, &'a Row> {
    let on_gpu = analysis
        .regions
        .iter()
        .filter(|row| row.kind.runs_on_device());
    let all_s: f64 = on_gpu.map(|row| row.inclusive_s).sum();
    let mut columns = vec![
        Column::new("Calls", |row: &&Row| {
            analysis.run.lacks.count(row.visits).map(units::count)
        }),
        Column::new("GPU time", |row: &&Row| time_cell(row.inclusive_s)),
        Column::new("Of GPU", move |row: &&Row| {
            units::share(row.inclusive_s, all_s)
        })
        .optional(2),
        Column::new("Each", |row: &&Row| {
            time_cell(row.inclusive_s / row.visits as f64)
        })
        .optional(1),
    ];
    columns.extend(energy(analysis));
    Table {
        title: GPU_TITLE,
        rows,
        label: |row| Label::of(row),
        columns,
    }
}
