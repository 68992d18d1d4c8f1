//! The domains of a run of many nodes: one row for each name, and not for each node.

use std::collections::HashMap;
use std::io;

use ergscope_analysis::{Analysis, DomainEnergy};

use crate::text::{Column, Label, Page, Style, Table, units};
use crate::views::figures::{joules_cell, watts_cell};

/// Up to this many domains, each has a row.
const FEW: usize = 64;

/// The domains of one name, each with its host.
pub(super) struct Alike<'a> {
    name: &'a str,
    members: Vec<(&'a str, &'a DomainEnergy)>,
}

impl Alike<'_> {
    /// Each measured one's host and mean power.
    fn watts(&self) -> impl Iterator<Item = (&str, f64)> {
        let known = self.members.iter().filter(|(_, it)| it.known_s > 0.0);
        known.filter_map(|&(host, domain)| Some((host, domain.joules? / domain.known_s)))
    }

    fn hungriest(&self) -> Option<(&str, f64)> {
        self.watts().max_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn joules(&self) -> Option<f64> {
        let each = self.members.iter().filter_map(|(_, domain)| domain.joules);
        each.reduce(|sum, joules| sum + joules)
    }
}

/// `None` if there are few enough to list.
pub(super) fn by_name(analysis: &Analysis) -> Option<Vec<Alike<'_>>> {
    let domains = Some(&analysis.energy.domains).filter(|all| all.len() > FEW)?;
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for domain in domains {
        let (host, name) = domain.name.split_once('/')?;
        let place = *places.entry(name).or_insert(rows.len());
        if place == rows.len() {
            let members = Vec::new();
            rows.push(Alike { name, members });
        }
        rows[place].members.push((host, domain));
    }
    Some(rows)
}

pub(super) fn totals(rows: &[Alike], page: &mut Page) -> io::Result<()> {
    let measured = |row: &Alike| row.watts().count();
    let mean = |row: &Alike| row.watts().map(|it| it.1).sum::<f64>() / measured(row) as f64;
    let least = |row: &Alike| row.watts().map(|it| it.1).reduce(f64::min);
    let counted = |row: &Alike| row.members.iter().filter(|it| it.1.counted).count();
    let table = Table {
        title: "Domain",
        rows,
        label: |row| Label::text(row.name),
        columns: vec![
            Column::new("Nodes", |row| Some(units::count(measured(row) as u64))),
            Column::new("Counted", |row| Some(units::count(counted(row) as u64))).optional(1),
            Column::new("Energy", |row: &Alike| joules_cell(row.joules()?)),
            Column::new("Least", |row| watts_cell(least(row)?)).optional(2),
            Column::new("Mean", |row| watts_cell(mean(row))),
            Column::new("Most", |row: &Alike| watts_cell(row.hungriest()?.1)),
            Column::new("on", |row: &Alike| Some(Label::plain(row.hungriest()?.0))).left_aligned(),
        ],
    };
    table.write_first(FEW, page)?;
    let text = "Watts are each node's mean over the run; --csv and --json list every node.";
    page.paragraph(Style::Faint, text)
}
