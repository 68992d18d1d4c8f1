//! json-split: rows whose cells refer to a tree of names.

use std::io::{self, Write};

use ergscope_formats::cali::Properties;
use ergscope_formats::export::SplitDocument;
use rustc_hash::FxHashMap;
use serde_json::{Value as Json, json};

use super::Sheet;
use crate::{Database, Key, Row, Value};

pub struct Column {
    pub key: Key,
    pub title: String,
    /// If not, its cells are places in the tree.
    pub is_value: bool,
}

/// The selected nested attributes are one column, the last.
pub fn print(
    sheet: &Sheet,
    database: &Database,
    rows: &[Row],
    out: &mut dyn Write,
) -> io::Result<()> {
    let is_step = |key: &Key| *key == Key::PATH || database.attribute(*key).is_nested();
    let (steps, others): (Vec<_>, Vec<_>) =
        sheet.columns(database, rows).into_iter().partition(is_step);
    let keys = others.into_iter().chain(steps.first().map(|_| Key::PATH));
    let columns = keys.map(|key| Column {
        key,
        title: match key {
            Key::PATH => "path".into(),
            _ => sheet.name(database, key).into(),
        },
        is_value: database.attribute(key).properties.has(Properties::AS_VALUE),
    });
    write(sheet, database, &Vec::from_iter(columns), &steps, rows, out)
}

/// `steps` are the attributes of the path.
pub fn write(
    sheet: &Sheet,
    database: &Database,
    columns: &[Column],
    steps: &[Key],
    rows: &[Row],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut nodes = Nodes::default();
    let mut cell = |row: &Row, column: &Column| {
        let (chain, keys) = match column.key {
            _ if column.is_value => return database.cell(row, column.key).map(|it| it.json()),
            Key::PATH => (row.path, steps),
            _ => (row.labels, &[column.key][..]),
        };
        let mut chain = database.steps(chain);
        chain.retain(|it| keys.contains(&it.0) || keys.contains(&Key::PATH));
        let place = |outer, step| Some(nodes.place(outer, step, column, database));
        chain.into_iter().fold(None, place).map(Json::from)
    };
    let data = rows
        .iter()
        .map(|row| Json::from_iter(columns.iter().map(|it| cell(row, it))));
    let data = Vec::from_iter(data);
    let about = |column: &Column| {
        let mut about = json!({ "is_value": column.is_value });
        for (key, value) in sheet.about(database, column.key) {
            about[key] = value.into();
        }
        about
    };
    let globals = database.globals.iter().map(|(key, value)| {
        let prefix = if SplitDocument::KEYS.contains(&key.as_str()) {
            "metadata."
        } else {
            ""
        };
        (format!("{prefix}{key}"), value.to_string())
    });
    let document = SplitDocument {
        columns: Vec::from_iter(columns.iter().map(|it| (it.title.clone(), about(it)))),
        globals: globals.collect(),
        nodes: nodes.list,
    };
    document.write(data, out)
}

#[derive(Default)]
struct Nodes {
    list: Vec<Json>,
    places: FxHashMap<(Key, Option<usize>, Value), usize>,
}

impl Nodes {
    fn place(
        &mut self,
        outer: Option<usize>,
        (key, value): (Key, Value),
        column: &Column,
        database: &Database,
    ) -> usize {
        let entry = self.places.entry((column.key, outer, value));
        *entry.or_insert_with_key(|(_, _, value)| {
            let attribute = &database.attribute(key).name;
            self.list.push(SplitDocument::node(
                &value.to_string(),
                &column.title,
                attribute,
                outer,
            ));
            self.list.len() - 1
        })
    }
}
