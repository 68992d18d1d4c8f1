//! The energy view as CSV. Its cells are the JSON's fields of the same names.

use std::io;

use ergscope_analysis::Analysis;
use serde_json::{Value, json};

use super::users::ranked;
use crate::groups::{Groups, letter};
use crate::json::{Derived, Energy, Totals};
use crate::names::Names;
use crate::rates::RowRates;
use crate::sheet::{Cell, ENERGY_TITLES, Sheet};

const TITLES: [&[&str]; 6] = [
    &["name", "kind"],
    ENERGY_TITLES,
    &["exclusive_energy_j", "exclusive_energy_method"],
    &[
        "time_s",
        "visits",
        "mean_w",
        "above_idle_j",
        "per_call_j",
        "edp_js",
        "group",
    ],
    &[
        "counted",
        "parent",
        "scope",
        "tenancy",
        "description",
        "source",
        "from_power",
        "period_s",
        "lag_s",
        "smoothing_s",
    ],
    &[
        "idle_w",
        "power_cap_w",
        "capped_s",
        "overheated_s",
        "clocks",
        "partition_mode",
        "driver",
        "power_w",
    ],
];

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    sheet.header(&TITLES)?;
    let titles = TITLES.concat();
    // A cell comes from the first of `parts` that has its field.
    let mut write = |parts: &[&Value]| {
        let field = |title| parts.iter().find_map(|part| part.get(title));
        sheet.row(
            titles
                .iter()
                .map(|title| field(title).map(Cell::from).unwrap_or_default()),
        )
    };
    let plain = |kind: &str, name: &str, joules: Option<f64>, seconds: Option<f64>| json!({"name": name, "kind": kind, "energy_j": joules, "time_s": seconds});

    let (run, names) = (&analysis.run, Names::of(&analysis.regions));
    let energy = json!(Energy::of(analysis, &names));
    let list = |field: &str| energy[field].as_array().into_iter().flatten();
    let (total_j, rest_j) = (analysis.energy.total_j, analysis.energy.unattributed_j);
    write(&[
        &plain("total", "total", total_j, run.timed(run.measured_s)),
        &energy,
    ])?;
    write(&[&plain("unattributed", "unattributed", rest_j, None)])?;
    for (domain, fields) in analysis.energy.domains.iter().zip(list("domains")) {
        write(&[
            &plain("domain", &domain.name, domain.joules, Some(domain.known_s)),
            fields,
        ])?;
    }
    let (rates, groups) = (RowRates::new(analysis), Groups::new(analysis));
    for row in ranked(analysis) {
        let group = groups.of(row).map(letter);
        let own = json!({"name": names.whole(row), "time_s": row.inclusive_s, "group": group});
        write(&[
            &own,
            &json!(Totals::of(row, run.lacks)),
            &json!(Derived::from(rates.of(row))),
        ])?;
    }
    for group in list("groups") {
        write(&[&json!({"name": group["group"], "kind": "group"}), group])?;
    }
    if let Some(added) = run.added {
        write(&[&plain(
            "added",
            "separate",
            added.joules,
            Some(added.seconds),
        )])?;
    }
    if let Some(cpu) = run.cpu {
        write(&[&plain("cpu", "job", None, Some(cpu.job_s))])?;
        write(&[&plain("cpu", "others", None, Some(cpu.others_s))])?;
    }
    list("left_out").try_for_each(|name| write(&[&json!({"name": name, "kind": "left_out"})]))
}
