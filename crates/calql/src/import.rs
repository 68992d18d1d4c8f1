//! Gives the records of a `.cali` file as rows.

use std::io::{self, Read};

use ergscope_formats::cali::{NodeId, Reader, Record, Tree, Type};
use rustc_hash::FxHashSet;

use crate::{Attribute, Database, Key, Node, Row, Value};

/// What one of the file's nodes says with its ancestors.
#[derive(Clone, Copy, Default)]
struct Chains {
    path: Node,
    /// Whether all threads share the path.
    is_shared: bool,
    labels: Node,
}

/// Reads one file, once.
pub struct Importer<R> {
    reader: Reader<R>,
    record: Record,
    known: Known,
}

/// By the file's nodes, for those that a record has used.
#[derive(Default)]
struct Known {
    keys: Vec<Option<(Key, Option<Type>)>>,
    chains: Vec<Option<Chains>>,
}

impl<R: Read> Importer<R> {
    /// Nothing is read yet.
    pub fn new(input: R) -> Self {
        Self {
            reader: Reader::new(input),
            record: Record::default(),
            known: Known::default(),
        }
    }

    /// The line in which the file broke off, which is left out.
    pub fn cut_line(&self) -> Option<u64> {
        self.reader.is_cut().then(|| self.reader.line())
    }

    /// Fills in the next row, or gives false at the end. Globals go to the database.
    pub fn read(&mut self, database: &mut Database, row: &mut Row) -> io::Result<bool> {
        while (self.reader.read(&mut self.record)).map_err(io::Error::other)? {
            let (tree, known) = (self.reader.tree(), &mut self.known);
            known.keys.resize(tree.count(), None);
            known.chains.resize(tree.count(), None);
            known.fill(row, &self.record, tree, database)?;
            if !self.record.is_globals {
                return Ok(true);
            }
            replace_globals(row, database);
        }
        Ok(false)
    }
}

/// Of a key's several values the innermost counts, and of several files' the last.
fn replace_globals(row: &Row, database: &mut Database) {
    let (mut seen, mut globals) = (FxHashSet::default(), Vec::new());
    for (key, value) in database.entries(row).filter(|it| seen.insert(it.0)) {
        globals.push((database.attribute(key).name.clone(), value.clone()));
    }
    let mut earlier = std::mem::take(&mut database.globals);
    earlier.retain(|it| database.find(&it.0).is_none_or(|key| !seen.contains(&key)));
    database.globals = [earlier, globals].concat();
}

impl Known {
    fn fill(
        &mut self,
        row: &mut Row,
        record: &Record,
        tree: &Tree,
        database: &mut Database,
    ) -> io::Result<()> {
        let [mut shared, mut own, mut labels] = [Node::NONE; 3];
        for &reference in &record.references {
            let chains = self.chains(reference, tree, database)?;
            // As in Caliper's own reports, a later chain lies around an earlier one.
            let path = match chains.is_shared {
                true => &mut shared,
                false => &mut own,
            };
            *path = database.join(chains.path, *path)?;
            labels = database.join(chains.labels, labels)?;
        }
        (row.path, row.labels) = (database.join(shared, own)?, labels);
        row.values.clear();
        for (attribute, text) in record.values() {
            let (key, value_type) = self.key(attribute, tree, database);
            row.push(key, Value::parse(text, value_type));
        }
        Ok(())
    }

    fn key(&mut self, id: NodeId, tree: &Tree, database: &mut Database) -> (Key, Option<Type>) {
        *self.keys[id.index()].get_or_insert_with(|| {
            let attribute = tree.attribute(id);
            let about = tree.chain(id).skip(1).map(|node| {
                let key = &tree.node(node.attribute).value;
                (key.to_string(), node.value.to_string())
            });
            // Caliper's own keys, some of which hold ids that belong to this one file.
            let about = about.filter(|it| !it.0.starts_with("cali."));
            let key = database.define(Attribute {
                name: attribute.name.to_owned(),
                value_type: attribute.value_type.or(Some(Type::String)),
                properties: attribute.properties,
                about: about.collect(),
            });
            (key, attribute.value_type)
        })
    }

    fn chains(&mut self, id: NodeId, tree: &Tree, database: &mut Database) -> io::Result<Chains> {
        let (mut unknown, mut next) = (Vec::new(), Some(id));
        while let Some(id) = next.filter(|id| self.chains[id.index()].is_none()) {
            unknown.push(id);
            next = tree.node(id).parent;
        }
        let known = next.and_then(|id| self.chains[id.index()]);
        let mut chains = known.unwrap_or_default();
        while let Some(id) = unknown.pop() {
            let node = tree.node(id);
            let (key, value_type) = self.key(node.attribute, tree, database);
            let (value, attribute) = (
                Value::parse(&node.value, value_type),
                database.attribute(key),
            );
            if attribute.is_nested() {
                chains.is_shared = attribute.properties.is_of_process();
                chains.path = database.child(chains.path, key, value)?;
            } else {
                chains.labels = database.child(chains.labels, key, value)?;
            }
            self.chains[id.index()] = Some(chains);
        }
        Ok(chains)
    }
}
