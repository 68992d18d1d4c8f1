//! Rows as the records of a `.cali` file.

use std::io::{self, Write};

use ergscope_formats::cali::{NodeId, Properties, Record, Tree, Type, Writer};
use rustc_hash::FxHashMap;

use super::Sheet;
use crate::database::{ALIAS, UNIT};
use crate::{Database, Key, Node, Row};

pub struct Printer<W> {
    writer: Writer<W>,
    tree: Tree,
    record: Record,
    keys: FxHashMap<Key, NodeId>,
    nodes: FxHashMap<Node, NodeId>,
}

impl<W: Write> Printer<W> {
    pub fn new(out: W) -> Self {
        Self {
            writer: Writer::new(out),
            tree: Tree::default(),
            record: Record::default(),
            keys: FxHashMap::default(),
            nodes: FxHashMap::default(),
        }
    }

    /// As in Caliper, the whole of it, whatever is selected.
    pub fn row(&mut self, sheet: &Sheet, database: &Database, row: &Row) -> io::Result<()> {
        self.record.clear();
        for chain in [row.path, row.labels] {
            let reference = self.node(sheet, database, chain);
            self.record.references.extend(reference);
        }
        for (key, value) in &row.values {
            let attribute = self.key(sheet, database, *key);
            self.record.push(attribute, value);
        }
        self.writer.write(&self.tree, &self.record)
    }

    fn key(&mut self, sheet: &Sheet, database: &Database, key: Key) -> NodeId {
        *self.keys.entry(key).or_insert_with(|| {
            let (tree, attribute) = (&mut self.tree, database.attribute(key));
            let about = sheet.about(database, key).into_iter().map(|(key, value)| {
                let key = tree.define(key, Type::String, Properties::SKIP_EVENTS, &[]);
                (key, value)
            });
            let about = Vec::from_iter(about);
            let value_type = attribute.value_type.unwrap_or(Type::String);
            tree.define(&attribute.name, value_type, attribute.properties, &about)
        })
    }

    fn node(&mut self, sheet: &Sheet, database: &Database, chain: Node) -> Option<NodeId> {
        let (mut unwritten, mut outer) = (Vec::new(), chain);
        while outer != Node::NONE && !self.nodes.contains_key(&outer) {
            unwritten.push(outer);
            outer = database.parent(outer);
        }
        let mut written = self.nodes.get(&outer).copied();
        while let Some(node) = unwritten.pop() {
            let (key, value) = database.chain(node).next()?;
            let attribute = self.key(sheet, database, key);
            let id = self.tree.child(written, attribute, &value.to_string());
            self.nodes.insert(node, id);
            written = Some(id);
        }
        written
    }

    pub fn finish(mut self, database: &Database) -> io::Result<()> {
        let (tree, mut last) = (&mut self.tree, None);
        for (name, value) in database.globals.iter().rev() {
            let known = database.find(name).map(|key| database.attribute(key));
            // Readers keep one attribute for a name.
            let is_taken = known.is_some_and(|it| !it.properties.has(Properties::GLOBAL))
                || [ALIAS, UNIT, "path"].contains(&name.as_str())
                || name.starts_with("cali.attribute.");
            let prefix = if is_taken { "metadata." } else { "" };
            let own = (
                value.value_type(true),
                Properties::GLOBAL | Properties::SKIP_EVENTS,
            );
            let known = known.filter(|_| !is_taken);
            let (value_type, properties) =
                (known.and_then(|it| Some((it.value_type?, it.properties)))).unwrap_or(own);
            let key = tree.define(&format!("{prefix}{name}"), value_type, properties, &[]);
            last = Some(tree.child(last, key, &value.to_string()));
        }
        self.record.clear();
        self.record.is_globals = true;
        self.record.references.extend(last);
        self.writer.write(tree, &self.record)
    }
}
