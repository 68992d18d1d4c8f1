//! The tables of a node's totals and sensors.

use std::collections::HashMap;
use std::io;

use ergscope_model::summary::{CallPath, Summary};

use super::Partition;
use super::table::Type::{Flag, Integer, Real, Text};
use super::table::{Cell, Layout, Table};
use crate::export::tracks::{kind_name, quantity_name};

pub const PROFILE: Layout = Layout {
    name: "profile",
    columns: &[
        ("rank", Integer),
        ("kind", Text),
        ("name", Text),
        ("path", Text),
        ("path_id", Integer),
        ("parent_id", Integer),
        ("depth", Integer),
        ("recursive", Flag),
        ("visits", Integer),
        ("inclusive_s", Real),
        ("exclusive_s", Real),
        ("energy_j", Real),
        ("exclusive_energy_j", Real),
    ],
};

pub const POWER: Layout = Layout {
    name: "power",
    columns: &[
        ("domain", Text),
        ("counted", Flag),
        ("start_ns", Integer),
        ("end_ns", Integer),
        ("energy_j", Real),
        ("power_w", Real),
    ],
};

pub const GAUGES: Layout = Layout {
    name: "gauges",
    columns: &[
        ("domain", Text),
        ("name", Text),
        ("unit", Text),
        ("time_ns", Integer),
        ("value", Real),
    ],
};

pub const NODES: Layout = Layout {
    name: "nodes",
    columns: &[
        ("node_index", Integer),
        ("command", Text),
        ("start_ns", Integer),
        ("end_ns", Integer),
        ("wall_s", Real),
        ("energy_j", Real),
    ],
};

pub const METADATA: Layout = Layout {
    name: "metadata",
    columns: &[("key", Text), ("value", Text)],
};

pub fn write(partition: &Partition<'_>, command: &str) -> io::Result<()> {
    let (node, nothing) = (partition.node, Summary::default());
    let summary = node.summary.as_ref().unwrap_or(&nothing);
    partition.fill(&PROFILE, |table| profile(summary, table))?;
    partition.fill(&POWER, |table| {
        for power in &node.domains {
            let name = power.domain.name.as_str().into();
            for it in &power.intervals {
                table.push(&[
                    Cell::Shared(&name),
                    Cell::Flag(power.counted),
                    it.from_ns.into(),
                    it.to_ns.into(),
                    it.joules.into(),
                    it.watts().into(),
                ])?;
            }
        }
        Ok(())
    })?;
    partition.fill(&GAUGES, |table| {
        for gauge in &node.gauges {
            let texts = [
                &gauge.domain,
                quantity_name(gauge.quantity),
                gauge.quantity.unit(),
            ];
            let texts = texts.map(From::from);
            for &(time_ns, value) in &gauge.values {
                let [domain, name, unit] = texts.each_ref().map(Cell::Shared);
                table.push(&[domain, name, unit, time_ns.into(), value.into()])?;
            }
        }
        Ok(())
    })?;
    partition.fill(&NODES, |table| {
        table.push(&[
            node.index.into(),
            Cell::Text(command),
            summary.wall_s.map(|_| node.span_ns.start).into(),
            summary.wall_s.map(|_| node.span_ns.end).into(),
            summary.wall_s.into(),
            summary.total_j.into(),
        ])
    })?;
    partition.fill(&METADATA, |table| {
        let mut pairs = summary.metadata.iter();
        pairs.try_for_each(|(key, value)| table.push(&[Cell::Text(key), Cell::Text(value)]))
    })
}

/// By path: whether its last name is also further out.
fn recursive(tree: &[CallPath]) -> Vec<bool> {
    let (mut above, mut times) = (Vec::new(), HashMap::<_, usize>::new());
    let paths = tree.iter().map(|path| {
        for name in above.drain(path.depth..) {
            times.entry(name).and_modify(|times| *times -= 1);
        }
        above.push(&path.name);
        let times = times.entry(&path.name).or_default();
        *times += 1;
        *times > 1
    });
    paths.collect()
}

fn profile(summary: &Summary, table: &mut Table) -> io::Result<()> {
    let recursive = recursive(&summary.tree);
    for rank in &summary.by_rank {
        let (mut spelt, mut ends) = (String::new(), Vec::new());
        for &(id, totals) in &rank.paths {
            let path = &summary.tree[id];
            ends.truncate(path.depth);
            spelt.truncate(ends.last().copied().unwrap_or(0));
            spelt.extend((path.depth > 0).then_some('/'));
            spelt += &path.name.text;
            ends.push(spelt.len());
            table.push(&[
                (!summary.are_ranks_merged).then_some(rank.rank).into(),
                Cell::Text(kind_name(path.name.kind)),
                Cell::Text(&path.name.text),
                Cell::Text(&spelt),
                id.into(),
                path.parent.into(),
                path.depth.into(),
                Cell::Flag(recursive[id]),
                totals.visits.into(),
                totals.inclusive_s.into(),
                totals.exclusive_s.into(),
                totals.energy_j.into(),
                totals.exclusive_energy_j.into(),
            ])?;
        }
    }
    Ok(())
}
