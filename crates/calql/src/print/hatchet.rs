//! json-split as Hatchet needs it: a row for each path and rank, and no labels beside the path.

use std::cmp::Ordering;
use std::io::{self, Write};

use ergscope_formats::cali::Properties;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Sheet;
use super::split::{self, Column};
use crate::stage::ensure_room;
use crate::{Attribute, Database, Key, Node, Row, Value};

/// The labels that lengthen a path, each with its nested attribute. The first that a row has counts.
const INNER: [(&str, &str); 6] = [
    ("source.function#callpath.address", "function"),
    ("source.function#cali.sampler.pc", "function"),
    ("cupti.kernel.name", "gpu.kernel"),
    ("rocm.kernel.name", "gpu.kernel"),
    ("cupti.activity.kind", "gpu.copy"),
    ("rocm.activity", "gpu.copy"),
];

/// The titles that Hatchet takes for `time`, which its `tree()` needs.
const TIME: [&str; 3] = ["time", "sum#time.duration", "sum#avg#sum#time.duration"];

/// What that is made from otherwise, each with its unit in seconds and whether it is inclusive.
const TIMES: [(&str, f64, bool); 7] = [
    ("time.duration.ns", 1e-9, false),
    ("sum#time.duration.ns", 1e-9, false),
    ("sum#sum#time.duration.ns", 1e-9, false),
    ("sum#scale#sum#time.duration.ns", 1.0, false),
    ("sum#inclusive#sum#time.duration", 1.0, true),
    ("avg#inclusive#sum#time.duration", 1.0, true),
    ("inclusive#sum#time.duration", 1.0, true),
];

pub struct Profile {
    rank: Key,
    channel: Key,
    inner: [Key; INNER.len()],
    rows: Vec<Row>,
    places: FxHashMap<(Node, Option<Value>), usize>,
    /// Those whose values differ within a row, and do not add up.
    spoilt: FxHashSet<Key>,
}

impl Profile {
    pub fn new(database: &mut Database) -> Self {
        Self {
            rank: database.key("mpi.rank"),
            channel: database.key("spot.channel"),
            inner: INNER.map(|it| database.key(it.0)),
            rows: Vec::new(),
            places: FxHashMap::default(),
            spoilt: FxHashSet::default(),
        }
    }

    pub fn add(&mut self, sheet: &Sheet, database: &mut Database, row: &Row) -> io::Result<()> {
        let path = self.path_of(row, database)?;
        // A spot file's other channels repeat the time of this one.
        let channel = database.get(row, self.channel);
        if path == Node::NONE || channel.is_some_and(|it| *it != "regionprofile".into()) {
            return Ok(());
        }
        let own = row.values.iter().map(|(key, value)| (*key, value));
        let all = own.chain(database.chain(row.labels));
        let wanted = all.filter(|it| it.1.is_number() || sheet.selected.is_some());
        let values = wanted.filter(|it| !self.inner.contains(&it.0));
        let values = values.map(|(key, value)| (key, value.clone())).collect();
        self.merge(
            Row {
                values,
                ..Row::at(path)
            },
            database,
        )
    }

    fn merge(&mut self, row: Row, database: &Database) -> io::Result<()> {
        let place = self.places.entry((row.path, row.own(self.rank).cloned()));
        let place = *place.or_insert(self.rows.len());
        if place == self.rows.len() {
            ensure_room(place)?;
            self.rows.push(Row::at(row.path));
        }
        let sums = &mut self.rows[place].values;
        for (key, value) in row.values {
            match sums.iter_mut().find(|it| it.0 == key) {
                None => sums.push((key, value)),
                Some((_, sum)) => match merged(database.attribute(key), sum, &value) {
                    Some(both) => *sum = both,
                    None => self.spoilt.extend([key]),
                },
            }
        }
        Ok(())
    }

    fn path_of(&self, row: &Row, database: &mut Database) -> io::Result<Node> {
        let has = |&(&key, _): &(&Key, _)| database.get(row, key).is_some();
        let Some((&key, (_, nested))) = self.inner.iter().zip(INNER).find(has) else {
            return Ok(row.path);
        };
        let (names, nested) = (
            Vec::from_iter(database.all(row, key).cloned()),
            database.nested(nested),
        );
        database.extend(
            row.path,
            names.into_iter().rev().map(|it| (nested, it)).collect(),
        )
    }

    pub fn print(
        mut self,
        sheet: &Sheet,
        database: &mut Database,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if self.rows.is_empty() {
            return Err(io::Error::other(
                "no record has a region, which Hatchet needs; GROUP BY path, or ask for the flat \
                 layout with FORMAT json",
            ));
        }
        self.give_ranks(database)?;
        let mut keys = sheet.columns(database, &self.rows);
        keys.extend(Some(self.rank).filter(|rank| !keys.contains(rank)));
        keys.retain(|&key| {
            let is_used = self.rows.iter().any(|row| row.own(key).is_some());
            is_used && !self.spoilt.contains(&key)
        });
        let mut columns = Vec::<Column>::new();
        for key in keys {
            let (title, name) = (sheet.title(database, key), &database.attribute(key).name);
            let is_taken = title == "path" || columns.iter().any(|it| it.title == title);
            columns.push(value_column(key, if is_taken { name } else { title }));
        }
        if !columns.iter().any(|it| TIME.contains(&it.title.as_str())) {
            let time = self.add_time(&columns, database);
            columns.extend(time.map(|key| value_column(key, TIME[0])));
        }
        columns.push(Column {
            is_value: false,
            ..value_column(Key::PATH, "path")
        });
        split::write(sheet, database, &columns, &[Key::PATH], &self.rows, out)
    }

    /// Records from before MPI started have none, which Hatchet cannot take. They go to the lowest.
    fn give_ranks(&mut self, database: &Database) -> io::Result<()> {
        let ranks = self.rows.iter().filter_map(|row| row.own(self.rank));
        let Some(lowest) = ranks.min_by(|a, b| a.compare(b)).cloned() else {
            return Ok(());
        };
        self.places.clear();
        for mut row in std::mem::take(&mut self.rows) {
            if row.own(self.rank).is_none() {
                row.push(self.rank, lowest.clone());
            }
            self.merge(row, database)?;
        }
        Ok(())
    }

    /// Exclusive seconds.
    fn add_time(&mut self, columns: &[Column], database: &mut Database) -> Option<Key> {
        let (source, unit_s, is_inclusive) = TIMES.iter().find_map(|it| {
            let key = database.find(it.0)?;
            columns
                .iter()
                .any(|it| it.key == key)
                .then_some((key, it.1, it.2))
        })?;
        let seconds = |row: &Row| Some(row.own(source)?.number()? * unit_s);
        let mut inner_s = FxHashMap::<_, f64>::default();
        for row in self.rows.iter().filter(|_| is_inclusive) {
            let outer = (database.parent(row.path), row.own(self.rank).cloned());
            *inner_s.entry(outer).or_default() += seconds(row).unwrap_or(0.0);
        }
        let time = database.amount("exclusive#time", "sec");
        for row in &mut self.rows {
            let inner_s = inner_s.get(&(row.path, row.own(self.rank).cloned()));
            let own_s = seconds(row).map(|it| (it - inner_s.unwrap_or(&0.0)).max(0.0));
            row.values.extend(own_s.map(|it| (time, it.into())));
        }
        Some(time)
    }
}

fn value_column(key: Key, title: &str) -> Column {
    Column {
        key,
        title: title.to_owned(),
        is_value: true,
    }
}

/// `None` if the two make no one value.
fn merged(attribute: &Attribute, a: &Value, b: &Value) -> Option<Value> {
    let picked = |wanted| {
        if a.compare(b) == wanted {
            a.clone()
        } else {
            b.clone()
        }
    };
    let is_marked = attribute.properties.has(Properties::AGGREGATABLE)
        || attribute.about("class.aggregatable") == Some("true");
    match attribute.name.split('#').next().unwrap_or_default() {
        "min" | "imin" | "aggregate.slot" => Some(picked(Ordering::Less)),
        "max" | "imax" => Some(picked(Ordering::Greater)),
        "avg" | "variance" | "ratio" | "iratio" => None,
        "any" => (a == b).then(|| a.clone()),
        "sum" | "inclusive" | "scale" | "iscale" | "count" | "scount" => Some(a.plus(b)),
        _ if is_marked && a.is_number() => Some(a.plus(b)),
        _ => (a == b).then(|| a.clone()),
    }
}
