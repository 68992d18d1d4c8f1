//! One query's `let`, `where` and aggregation.

use std::io;

use crate::aggregate::Aggregator;
use crate::derive::Derivation;
use crate::query::Condition;
use crate::{Database, Key, Query, Row};

/// Of those that are held in memory.
const MAX_ROWS: usize = 1 << 23;

pub(crate) fn ensure_room(rows: usize) -> io::Result<()> {
    match rows < MAX_ROWS {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "the result has over {MAX_ROWS} rows; narrow it with WHERE or GROUP BY, or print it \
             unsorted as cali, expand or json"
        ))),
    }
}

/// Takes rows, and passes them on at once or added up at the end.
pub struct Stage {
    derivations: Vec<Derivation<Key>>,
    conditions: Vec<Condition<Key>>,
    aggregator: Option<Aggregator>,
}

impl Stage {
    /// Its rows must all be of this database.
    pub fn new(query: &Query, database: &mut Database) -> Self {
        Self {
            derivations: Vec::from_iter(query.derivations.iter().map(|it| it.resolve(database))),
            conditions: Vec::from_iter(query.conditions.iter().map(|it| it.resolve(database))),
            aggregator: query.aggregates().then(|| Aggregator::new(query, database)),
        }
    }

    /// Whether the row, as it now is, belongs to the result.
    pub fn take(&mut self, database: &mut Database, row: &mut Row) -> io::Result<bool> {
        (self.derivations.iter()).for_each(|it| it.apply(database, row));
        let passes = self.conditions.iter().all(|it| it.passes(database, row));
        match &mut self.aggregator {
            Some(aggregator) if passes => aggregator.add(database, row).map(|()| false),
            _ => Ok(passes),
        }
    }

    /// The rest of the result.
    pub fn finish(self, database: &mut Database) -> Vec<Row> {
        (self.aggregator).map_or_else(Vec::new, |it| it.finish(database))
    }

    /// The whole result for these rows.
    pub fn run(query: &Query, database: &mut Database, rows: Vec<Row>) -> io::Result<Vec<Row>> {
        let (mut stage, mut result) = (Self::new(query, database), Vec::new());
        for mut row in rows {
            if stage.take(database, &mut row)? {
                result.push(row);
            }
        }
        result.extend(stage.finish(database));
        Ok(result)
    }
}
