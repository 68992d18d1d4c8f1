//! One row a call path, with GPU work under the region that launched it.

use std::io;

use ergscope_analysis::{Analysis, Row, TreeRow};

use super::figures::{self, HasTotals, time_cell};
use super::{flat, notes, warnings};
use crate::names::Names;
use crate::sheet::Sheet;
use crate::text::{Column, Label, Page, Table};

struct Node<'a> {
    path: &'a TreeRow,
    parent: Option<usize>,
    /// Its own if it ran on a GPU, or else that of all the work launched inside it.
    gpu_s: Option<f64>,
}

impl HasTotals for Node<'_> {
    fn totals(&self) -> &Row {
        &self.path.row
    }
}

fn nodes(tree: &[TreeRow]) -> Vec<Node<'_>> {
    let mut ancestors: Vec<usize> = Vec::new();
    let mut nodes = Vec::with_capacity(tree.len());
    for (index, path) in tree.iter().enumerate() {
        ancestors.truncate(path.depth);
        let gpu_s = path
            .row
            .kind
            .runs_on_device()
            .then_some(path.row.inclusive_s);
        nodes.push(Node {
            path,
            parent: ancestors.last().copied(),
            gpu_s,
        });
        ancestors.push(index);
    }
    for index in (0..nodes.len()).rev() {
        if let Node {
            parent: Some(parent),
            gpu_s: Some(gpu_s),
            ..
        } = nodes[index]
        {
            *nodes[parent].gpu_s.get_or_insert(0.0) += gpu_s;
        }
    }
    nodes
}

pub(crate) fn text(analysis: &Analysis, page: &mut Page) -> io::Result<()> {
    let rows = &nodes(&analysis.tree);
    let mut columns = figures::host_time(rows, analysis.run.lacks);
    columns.push(Column::new("GPU time", |node: &Node| {
        node.gpu_s.map_or(Some(String::new()), time_cell)
    }));
    if analysis.run.ranks > 1 {
        columns.extend([
            Column::new("Rank min", |node: &Node| time_cell(node.path.rank_min_s?)).optional(2),
            Column::new("Rank avg", |node: &Node| time_cell(node.path.rank_avg_s)).optional(1),
            Column::new("Rank max", |node: &Node| time_cell(node.path.rank_max_s?)).optional(3),
            Column::new("Slowest", |node: &Node| {
                Some(node.path.slowest_rank?.to_string())
            })
            .optional(3),
        ]);
    }
    columns.extend(figures::energy(analysis));
    let label: for<'n> fn(&'n Node) -> Label<'n> =
        |node| Label::of(&node.path.row).at_depth(node.path.depth);

    notes::headline(analysis, page)?;
    notes::nothing_recorded(analysis, page)?;
    Table {
        title: "Call path",
        rows,
        label,
        columns,
    }
    .write(page)?;
    notes::legends(analysis, analysis.tree.iter().map(|path| &path.row), page)?;
    page.gap();
    warnings::in_brief(&analysis.trust.warnings, warnings::FEW, page)
}

pub(crate) fn csv(analysis: &Analysis, sheet: &mut Sheet) -> io::Result<()> {
    let names = Names::of(analysis.tree.iter().map(|path| &path.row));
    sheet.header(&[
        &["id", "parent_id", "depth"],
        &flat::TITLES.concat(),
        &["rank_min_s", "rank_avg_s", "rank_max_s", "slowest_rank"],
    ])?;
    for (id, Node { path, parent, .. }) in nodes(&analysis.tree).into_iter().enumerate() {
        let place = [Some(id), parent, Some(path.depth)].map(|n| n.map(|n| n as u64).into());
        let ranks = [path.rank_min_s, Some(path.rank_avg_s), path.rank_max_s].map(Into::into);
        sheet.row(
            place
                .into_iter()
                .chain(flat::cells(&path.row, &names, analysis.run.lacks))
                .chain(ranks)
                .chain([path.slowest_rank.map(u64::from).into()]),
        )?;
    }
    Ok(())
}
