//! Which columns a result has, what they are called, and the order of its rows.

use std::cmp::Ordering;

use rustc_hash::FxHashSet;

use crate::database::{ALIAS, UNIT};
use crate::{Database, Format, Key, Query, Row, Value};

pub struct Sheet {
    pub query: Query,
    pub format: Format,
    /// `None` for all.
    pub selected: Option<Vec<Key>>,
    /// Each with whether it falls.
    pub order: Vec<(Key, bool)>,
}

impl Sheet {
    pub fn new(query: &Query, database: &mut Database) -> Self {
        let unaliased = |name: &String| {
            let aliased = query.aliases.iter().find(|it| it.1 == *name);
            aliased.map_or(name, |it| &it.0).clone()
        };
        let order = query.order.iter();
        let order = Vec::from_iter(order.map(|it| (database.key(&unaliased(&it.0)), it.1)));
        let selected = || query.columns.iter().map(|it| database.key(it)).collect();
        Self {
            format: query.format.clone().unwrap_or_default(),
            selected: (!query.selects_all()).then(selected),
            order,
            query: query.clone(),
        }
    }

    /// Those of the selected that are defined, or all that the rows have in the order met.
    pub fn columns(&self, database: &Database, rows: &[Row]) -> Vec<Key> {
        if let Some(selected) = &self.selected {
            let is_defined = |&key: &Key| database.attribute(key).value_type.is_some();
            return selected.iter().copied().filter(is_defined).collect();
        }
        let mut seen = FxHashSet::default();
        let keys = rows.iter().flat_map(|row| database.entries(row));
        let new = keys.map(|it| it.0).filter(|&key| seen.insert(key));
        Vec::from_iter(new.filter(|&key| database.attribute(key).is_shown()))
    }

    /// The query's alias, or else the attribute's name.
    pub fn name<'a>(&'a self, database: &'a Database, key: Key) -> &'a str {
        let name = &database.attribute(key).name;
        self.query.alias(name).unwrap_or(name)
    }

    /// The same, but a file's alias counts too.
    pub fn title<'a>(&'a self, database: &'a Database, key: Key) -> &'a str {
        let attribute = database.attribute(key);
        let alias = self.query.alias(&attribute.name);
        alias.or(attribute.about(ALIAS)).unwrap_or(&attribute.name)
    }

    /// What describes an attribute, with the query's alias and unit for its own.
    pub fn about<'a>(&'a self, database: &'a Database, key: Key) -> Vec<(&'a str, &'a str)> {
        let (attribute, query) = (database.attribute(key), &self.query);
        let given = [
            (UNIT, query.unit(&attribute.name)),
            (ALIAS, query.alias(&attribute.name)),
        ];
        let mut about = Vec::from_iter(given.iter().filter_map(|it| Some((it.0, it.1?))));
        for (key, value) in &attribute.about {
            if about.iter().all(|it| it.0 != key) {
                about.push((key, value));
            }
        }
        about
    }

    pub fn sort_key(&self, database: &Database, row: &Row) -> Vec<Option<Value>> {
        Vec::from_iter(self.order.iter().map(|it| database.cell(row, it.0)))
    }

    /// The first column decides, and the next between equals.
    pub fn compare(&self, a: &[Option<Value>], b: &[Option<Value>]) -> Ordering {
        let pairs = a.iter().zip(b).zip(&self.order);
        let mut orderings = pairs.map(|((a, b), &(_, falls))| compare(a, b, falls));
        orderings.find(|it| it.is_ne()).unwrap_or(Ordering::Equal)
    }

    pub fn sorted(&self, database: &Database, rows: Vec<Row>) -> Vec<Row> {
        if self.order.is_empty() {
            return rows;
        }
        let mut keyed = Vec::from_iter(
            rows.into_iter()
                .map(|it| (self.sort_key(database, &it), it)),
        );
        keyed.sort_by(|a, b| self.compare(&a.0, &b.0));
        keyed.into_iter().map(|it| it.1).collect()
    }
}

/// What is missing comes last.
pub fn compare(a: &Option<Value>, b: &Option<Value>, falls: bool) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) if falls => b.compare(a),
        (Some(a), Some(b)) => a.compare(b),
        _ => a.is_none().cmp(&b.is_none()),
    }
}
