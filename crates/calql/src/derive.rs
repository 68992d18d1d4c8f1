//! What `let` adds to a record, and whether `where` keeps it.

use std::cmp::Ordering;

use ergscope_formats::cali::{Properties, Type};

use crate::query::Condition;
use crate::{Database, Key, Row, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formula {
    Ratio,
    Scale,
    Truncate,
    First,
    Sum,
    Leaf,
}

/// Each with the least and most attributes that it takes, and whether a number may follow.
pub const FORMULAS: &[(&str, Formula, [usize; 2], bool)] = &[
    ("ratio", Formula::Ratio, [2, 2], true),
    ("scale", Formula::Scale, [1, 1], true),
    ("truncate", Formula::Truncate, [1, 1], true),
    ("first", Formula::First, [1, 64], false),
    ("sum", Formula::Sum, [1, 64], false),
    ("leaf", Formula::Leaf, [0, 1], false),
];

#[derive(Clone, Debug)]
pub struct Derivation<K> {
    pub result: K,
    pub formula: Formula,
    pub inputs: Vec<K>,
    pub factor: f64,
    pub condition: Option<Condition<K>>,
}

impl Derivation<String> {
    pub fn resolve(&self, database: &mut Database) -> Derivation<Key> {
        let mut inputs = Vec::from_iter(self.inputs.iter().map(|name| database.key(name)));
        inputs.extend(self.inputs.is_empty().then_some(Key::PATH));
        Derivation {
            result: database.key(&self.result),
            formula: self.formula,
            inputs,
            factor: self.factor,
            condition: self.condition.as_ref().map(|it| it.resolve(database)),
        }
    }
}

impl Derivation<Key> {
    pub fn apply(&self, database: &mut Database, row: &mut Row) {
        let is_wanted = (self.condition.iter()).all(|it| it.passes(database, row));
        if let Some(value) = is_wanted.then(|| self.value(database, row)).flatten() {
            database.define_for(self.result, &value, self.inputs[0], Properties::default());
            row.values.retain(|it| it.0 != self.result);
            row.push(self.result, value);
        }
    }

    fn value(&self, database: &Database, row: &Row) -> Option<Value> {
        let mut values = self.inputs.iter().filter_map(|&it| database.get(row, it));
        let first = values.next()?;
        Some(match self.formula {
            Formula::First | Formula::Leaf => first.clone(),
            Formula::Sum => values.fold(first.clone(), |sum, it| sum.plus(it)),
            Formula::Scale => (first.number()? * self.factor).into(),
            Formula::Ratio => {
                let below = values.next()?.number().filter(|&it| it != 0.0)?;
                (self.factor * first.number()? / below).into()
            }
            Formula::Truncate => match *first {
                Value::Whole(whole) => Value::Whole(whole - whole % (self.factor as i128).max(1)),
                _ => first.number().map(|it| it - it % self.factor)?.into(),
            },
        })
    }
}

impl Condition<String> {
    pub fn resolve(&self, database: &mut Database) -> Condition<Key> {
        Condition {
            key: database.key(&self.key),
            test: self.test.clone(),
            is_negated: self.is_negated,
        }
    }
}

impl Condition<Key> {
    /// Of an attribute's several values, any one will do.
    pub fn passes(&self, database: &Database, row: &Row) -> bool {
        let passes = |value: &Value| {
            self.test.as_ref().is_none_or(|(passing, text)| {
                ordering(value, text).is_some_and(|it| passing.contains(&it))
            })
        };
        let whole_path = (self.key == Key::PATH).then(|| database.cell(row, Key::PATH));
        let is_met = database.all(row, self.key).any(passes)
            || whole_path.flatten().is_some_and(|it| passes(&it));
        is_met != self.is_negated
    }
}

fn ordering(value: &Value, text: &str) -> Option<Ordering> {
    if let Value::Text(own) = value {
        return Some((**own).cmp(text));
    }
    let other = Value::parse(text, Some(Type::Int));
    other.is_number().then(|| value.compare(&other))
}
