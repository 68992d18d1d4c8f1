//! The keys of a json-split file, with its rows in eight bytes a cell.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::caliper::Globals;

/// Filled in as it is read, so that a file that breaks off is still of use.
#[derive(Default)]
pub(super) struct Document {
    pub rows: Option<Rows>,
    pub titles: Option<Vec<String>>,
    pub about: Option<Vec<About>>,
    pub nodes: Option<Vec<Node>>,
    pub globals: Globals,
}

#[derive(Default)]
pub(super) struct Rows {
    pub width: usize,
    /// Of those that are whole.
    count: usize,
    /// NaN for null, and for text that is no number.
    pub cells: Vec<f64>,
}

#[derive(Deserialize)]
pub(super) struct About {
    pub is_value: bool,
    #[serde(rename = "attribute.unit")]
    pub unit: Option<String>,
    #[serde(rename = "time.unit")]
    pub time_unit: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Node {
    pub label: String,
    pub parent: Option<usize>,
    /// Our exports give it.
    pub attribute: Option<String>,
}

impl<'de> Visitor<'de> for &mut Document {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "data" if self.rows.is_none() => {
                    let rows = self.rows.insert(Rows::default());
                    let read = map.next_value_seed(List(rows, Level::Rows));
                    rows.cells.truncate(rows.count * rows.width);
                    read?;
                }
                "columns" if self.titles.is_none() => self.titles = Some(map.next_value()?),
                "column_metadata" if self.about.is_none() => self.about = Some(map.next_value()?),
                "nodes" if self.nodes.is_none() => self.nodes = Some(map.next_value()?),
                // A global may have the name of one of those.
                _ => {
                    let value = match map.next_value()? {
                        Value::String(text) => text,
                        other => other.to_string(),
                    };
                    self.globals.insert(key, value);
                }
            }
        }
        Ok(())
    }
}

/// An array that adds to the rows.
struct List<'a>(&'a mut Rows, Level);

enum Level {
    Rows,
    Cells,
}

impl<'de> DeserializeSeed<'de> for List<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for List<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Self(rows, level) = self;
        if let Level::Rows = level {
            while list.next_element_seed(List(rows, Level::Cells))?.is_some() {}
            return Ok(());
        }
        let start = rows.cells.len();
        while let Some(cell) = list.next_element::<Value>()? {
            let number = cell.as_f64().or_else(|| cell.as_str()?.parse().ok());
            rows.cells.push(number.unwrap_or(f64::NAN));
        }
        if start == 0 {
            rows.width = rows.cells.len();
        }
        if rows.cells.len() - start != rows.width {
            return Err(de::Error::custom("a row is not as long as the first"));
        }
        rows.count += 1;
        Ok(())
    }
}
