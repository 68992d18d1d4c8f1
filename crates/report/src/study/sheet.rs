//! A study as CSV: a row for each group's whole runs, then one for each of its regions.

use std::io;

use super::Study;
use super::figures::{Scaling, Spread};
use crate::sheet::{Cell, Sheet};

const TITLES: &[&str] = &[
    "name",
    "kind",
    "complete",
    "runs",
    "time_s",
    "time_min_s",
    "time_max_s",
    "time_deviation_s",
    "speedup",
    "efficiency",
    "energy_runs",
    "energy_j",
    "energy_min_j",
    "energy_max_j",
    "energy_deviation_j",
    "energy_low_j",
    "energy_high_j",
];

pub(super) fn write(study: &Study, sheet: &mut Sheet) -> io::Result<()> {
    let title = |key: &String| match TITLES.contains(&&**key) {
        true => format!("key.{key}"),
        false => key.clone(),
    };
    let keys = Vec::from_iter(study.by.iter().map(title));
    sheet.header(&[&Vec::from_iter(keys.iter().map(String::as_str)), TITLES])?;
    for group in &study.groups {
        let mut row = |[name, kind]: [&str; 2],
                       runs: u64,
                       [time_s, energy_j]: [Option<Spread>; 2],
                       scaling: Scaling,
                       bounds: [Option<f64>; 2]| {
            let mut cells = Vec::from_iter(group.values.iter().map(|it| Cell::from(it.as_deref())));
            cells.extend([name.into(), kind.into(), group.complete.into(), runs.into()]);
            cells.extend(spread(time_s));
            cells.extend([scaling.speedup, scaling.efficiency].map(Cell::from));
            cells.push(energy_j.map_or(0, |it| it.runs).into());
            cells.extend(spread(energy_j));
            cells.extend(bounds.map(Cell::from));
            sheet.row(cells)
        };
        let (runs, figures) = (group.inputs.len() as u64, [group.time_s, group.energy_j]);
        row(["", "run"], runs, figures, group.scaling, [None; 2])?;
        for it in &group.regions {
            let (runs, bounds) = (
                it.time_s.map_or(0, |it| it.runs),
                [it.energy_low_j, it.energy_high_j],
            );
            row(
                [&it.name, it.kind],
                runs,
                [it.time_s, it.energy_j],
                it.scaling,
                bounds,
            )?;
        }
    }
    Ok(())
}

fn spread(spread: Option<Spread>) -> [Cell; 4] {
    let figures = spread.map(|it| [Some(it.mean), Some(it.min), Some(it.max), it.deviation]);
    figures.unwrap_or_default().map(Cell::from)
}
