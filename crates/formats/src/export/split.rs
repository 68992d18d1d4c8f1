//! Caliper's json-split as its runtime-profile writes it: a row for each rank and call path.

use std::collections::BTreeMap;
use std::io::{self, Write};

use ergscope_model::summary::PathTotals;
use serde_json::{Value, json};

use super::profile::Profile;
use super::{Content, Contents, Job, Needs, Output, Writer};
use crate::caliper::{RANK, attribute_of};

pub const WRITER: Writer = Writer {
    name: "json-split",
    help: "Caliper's JSON profile with a row for each rank, for Hatchet",
    needs: Needs::Totals,
    holds: Contents::PROFILE.and(&[Content::Ranks]),
    output: Output::File(write),
};

/// The title, the unit, and the value or null.
type Column = (&'static str, &'static str, fn(&PathTotals) -> Value);

const COLUMNS: [Column; 5] = [
    ("time", "sec", |it| it.exclusive_s.into()),
    ("time (inc)", "sec", |it| it.inclusive_s.into()),
    ("Calls", "count", |it| it.visits.into()),
    ("energy", "J", |it| it.exclusive_energy_j.into()),
    ("energy (inc)", "J", |it| it.energy_j.into()),
];

fn write(job: &mut Job<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut profile = Profile::of(job)?;
    let is_taken = |key: &str| SplitDocument::KEYS.contains(&key);
    job.left_out.extend(profile.free_keys(is_taken));
    job.left_out.extend(profile.lost_spread());
    let is_known = |column: &&Column| profile.has(|it| !column.2(it).is_null());
    let columns = &Vec::from_iter(COLUMNS.iter().filter(is_known));
    let has_ranks = !profile.is_merged();

    let rows = profile.by_rank.iter().flat_map(|rank| {
        rank.paths.iter().map(move |(path, totals)| {
            let values = columns.iter().map(|column| column.2(totals));
            let rank = has_ranks.then(|| rank.rank.into());
            Value::from_iter(values.chain(rank).chain([(*path).into()]))
        })
    });
    let values = columns.iter().map(|(title, unit, _)| {
        let about = json!({"is_value": true, "attribute.alias": title, "attribute.unit": unit});
        (title.to_string(), about)
    });
    let rank = has_ranks.then(|| (RANK.into(), json!({"is_value": true})));
    let path = ("path".into(), json!({"is_value": false}));
    let nodes = profile.tree.iter().map(|path| {
        let attribute = attribute_of(path.name.kind);
        SplitDocument::node(&path.name.text, "path", attribute, path.parent)
    });
    let document = SplitDocument {
        columns: values.chain(rank).chain([path]).collect(),
        globals: profile.metadata.clone(),
        nodes: nodes.collect(),
    };
    document.write(rows, out)
}

/// All of a json-split file but its rows.
pub struct SplitDocument {
    /// Each title, with the column's description.
    pub columns: Vec<(String, Value)>,
    /// Their keys must not be among [`SplitDocument::KEYS`].
    pub globals: BTreeMap<String, String>,
    /// The tree to which cells refer, parents first.
    pub nodes: Vec<Value>,
}

impl SplitDocument {
    /// The format's own.
    pub const KEYS: [&str; 4] = ["data", "columns", "column_metadata", "nodes"];

    /// A value of `attribute` in the tree of the column with this title.
    pub fn node(label: &str, column: &str, attribute: &str, parent: Option<usize>) -> Value {
        let mut node = json!({"label": label, "column": column, "attribute": attribute});
        if let Some(parent) = parent {
            node["parent"] = parent.into();
        }
        node
    }

    /// The rows come last, so that a file which is cut off can still be understood.
    pub fn write(
        self,
        rows: impl IntoIterator<Item = Value>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let (titles, about): (Vec<_>, Vec<_>) = self.columns.into_iter().unzip();
        out.write_all(b"{")?;
        list("columns", titles.into_iter().map(Value::from), out)?;
        out.write_all(b",")?;
        list("column_metadata", about, out)?;
        for (key, value) in &self.globals {
            write!(out, ",\n  {}: {}", json!(key), json!(value))?;
        }
        out.write_all(b",")?;
        list("nodes", self.nodes, out)?;
        out.write_all(b",")?;
        list("data", rows, out)?;
        out.write_all(b"\n}\n")
    }
}

fn list(key: &str, items: impl IntoIterator<Item = Value>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "\n  \"{key}\": [")?;
    for (index, item) in items.into_iter().enumerate() {
        write!(out, "{}\n    {item}", if index == 0 { "" } else { "," })?;
    }
    write!(out, "\n  ]")
}
