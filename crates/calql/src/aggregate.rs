//! Sorts records into groups, and keeps a tally for each operation and group.

use std::io;

use rustc_hash::FxHashMap;

use crate::stage::ensure_room;
use crate::tally::{Kernel, Tally};
use crate::{Database, Key, Node, Query, Row};

struct Group {
    /// What its records have in common.
    shared: Row,
    /// That of the next path outward, once it was needed.
    outer: Option<usize>,
    tallies: Vec<Tally>,
}

pub struct Aggregator {
    /// `None` keeps every path and label.
    keys: Option<Vec<Key>>,
    kernels: Vec<Kernel>,
    groups: Vec<Group>,
    places: FxHashMap<Row, usize>,
    /// By chain: what `keys` leaves of it.
    narrowed: Vec<Option<Node>>,
    shared: Row,
}

impl Aggregator {
    pub fn new(query: &Query, database: &mut Database) -> Self {
        let keys = |names: &Vec<String>| names.iter().map(|name| database.key(name)).collect();
        Self {
            keys: query.group.as_ref().map(keys),
            kernels: Vec::from_iter(query.operations.iter().map(|it| Kernel::new(it, database))),
            groups: Vec::new(),
            places: FxHashMap::default(),
            narrowed: Vec::new(),
            shared: Row::default(),
        }
    }

    pub fn add(&mut self, database: &mut Database, row: &Row) -> io::Result<()> {
        let mut shared = std::mem::take(&mut self.shared);
        shared.path = self.narrow(database, row.path)?;
        shared.labels = self.narrow(database, row.labels)?;
        shared.values.clear();
        for &key in self.keys.iter().flatten() {
            if shared.own(key).is_none() {
                (shared.values).extend(row.own(key).map(|value| (key, value.clone())));
            }
        }
        let own = self.place(&shared)?;
        self.shared = shared;
        for at in 0..self.kernels.len() {
            let Some(one) = self.kernels[at].read(database, row) else {
                continue;
            };
            let mut next = Some(own);
            while let Some(group) = next {
                self.kernels[at].add(&mut self.groups[group].tallies[at], &one);
                next = match self.kernels[at].operator.is_inclusive {
                    true => self.outer(database, group)?,
                    false => None,
                };
            }
        }
        Ok(())
    }

    fn narrow(&mut self, database: &mut Database, chain: Node) -> io::Result<Node> {
        if self.narrowed.len() <= chain.index() {
            self.narrowed.resize(chain.index() + 1, None);
        }
        if let Some(known) = self.narrowed[chain.index()] {
            return Ok(known);
        }
        let is_nested = |key| database.attribute(key).is_nested();
        let mut steps = database.steps(chain);
        if let Some(keys) = &self.keys {
            steps.retain(|it| keys.contains(&it.0) || is_nested(it.0) && keys.contains(&Key::PATH));
        }
        // Records may hold the same labels in another order.
        steps.sort_by_key(|it| (!is_nested(it.0)).then_some(it.0));
        let narrowed = database.extend(Node::NONE, steps)?;
        self.narrowed[chain.index()] = Some(narrowed);
        Ok(narrowed)
    }

    fn place(&mut self, shared: &Row) -> io::Result<usize> {
        if let Some(&place) = self.places.get(shared) {
            return Ok(place);
        }
        ensure_room(self.groups.len())?;
        self.places.insert(shared.clone(), self.groups.len());
        self.groups.push(Group {
            shared: shared.clone(),
            outer: None,
            tallies: vec![Tally::default(); self.kernels.len()],
        });
        Ok(self.groups.len() - 1)
    }

    fn outer(&mut self, database: &Database, place: usize) -> io::Result<Option<usize>> {
        let group = &self.groups[place];
        let path = database.parent(group.shared.path);
        if group.outer.is_none() && path != Node::NONE {
            let shared = Row {
                path,
                ..group.shared.clone()
            };
            self.groups[place].outer = Some(self.place(&shared)?);
        }
        Ok(self.groups[place].outer)
    }

    /// A row for each group, in the order in which they were met.
    pub fn finish(self, database: &mut Database) -> Vec<Row> {
        let row = |mut group: Group| {
            for (kernel, tally) in self.kernels.iter().zip(group.tallies) {
                kernel.finish(tally, database, &mut group.shared);
            }
            group.shared
        };
        self.groups.into_iter().map(row).collect()
    }
}
