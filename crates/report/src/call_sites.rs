//! GPU work by the line that launched it, which `--call-stacks` puts into the call paths.

use std::collections::HashMap;
use std::io;

use ergscope_analysis::{Analysis, Row};
use ergscope_model::Kind;
use serde::Serialize;

use crate::names::Names;
use crate::text::{Column, Label, Page, Table, units};

/// The text shows this many.
const FEW: usize = 16;

#[derive(Serialize)]
pub(crate) struct CallSite<'a> {
    name: &'a str,
    site: &'a str,
    calls: u64,
    total_s: f64,
    energy_j: Option<f64>,
}

/// The longest first.
pub(crate) fn call_sites<'a>(analysis: &'a Analysis, names: &'a Names<'a>) -> Vec<CallSite<'a>> {
    let (mut sites, mut above): (HashMap<_, CallSite>, Vec<&Row>) = Default::default();
    for path in &analysis.tree {
        let row = &path.row;
        above.truncate(path.depth);
        let caller = above.last().filter(|it| it.kind == Kind::CallSite);
        if let Some(caller) = caller.filter(|_| row.kind.runs_on_device()) {
            let (name, site) = (names.whole(row), caller.name.as_str());
            let sum = sites.entry((name, site)).or_insert(CallSite {
                name,
                site,
                calls: 0,
                total_s: 0.0,
                energy_j: Some(0.0),
            });
            sum.calls += row.visits;
            sum.total_s += row.inclusive_s;
            sum.energy_j = sum
                .energy_j
                .zip(row.energy)
                .map(|(sum, more)| sum + more.value);
        }
        above.push(row);
    }
    let mut sites: Vec<_> = sites.into_values().collect();
    sites.sort_by(|a, b| {
        (b.total_s.total_cmp(&a.total_s)).then((a.name, a.site).cmp(&(b.name, b.site)))
    });
    sites
}

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let names = Names::of(&analysis.regions);
    let sites = call_sites(analysis, &names);
    // A site's end matters most, so it gets a line to itself.
    let lines = sites
        .iter()
        .take(FEW)
        .flat_map(|it| [(it, true), (it, false)]);
    let figure = |title, cell: fn(&CallSite) -> Option<String>| {
        Column::new(
            title,
            move |&(site, is_work): &(&CallSite, bool)| match is_work {
                true => cell(site),
                false => Some(String::new()),
            },
        )
    };
    let label: for<'l> fn(&'l (&CallSite, bool)) -> Label<'l> = |&(it, is_work)| match is_work {
        true => Label::symbol(it.name),
        false => Label::text(it.site).at_depth(1),
    };
    let table = Table {
        title: "Work, and its call site",
        rows: &Vec::from_iter(lines),
        label,
        columns: vec![
            figure("Calls", |it| Some(units::count(it.calls))),
            figure("GPU time", |it| {
                Some(format!("{:#}", units::seconds(it.total_s)))
            }),
            figure("Energy", |it| {
                Some(format!("{:#}", units::joules(it.energy_j?)))
            }),
        ],
    };
    table.write(page)
}
