//! A query, by the names that it uses.

mod clauses;
mod words;

use std::cmp::Ordering;

use crate::derive::Derivation;
use crate::tally::Operation;

/// Says where a query stops making sense.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SyntaxError(String);

/// The default passes every record through as `.cali`.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub(crate) derivations: Vec<Derivation<String>>,
    pub(crate) conditions: Vec<Condition<String>>,
    /// In their order; results of operations too.
    pub(crate) columns: Vec<String>,
    /// Whether it has `select *`.
    pub(crate) has_star: bool,
    pub(crate) operations: Vec<Operation>,
    /// Without `group by`, a record's path and labels make its group.
    pub(crate) group: Option<Vec<String>>,
    /// Each with whether it falls.
    pub(crate) order: Vec<(String, bool)>,
    pub(crate) aliases: Vec<(String, String)>,
    pub(crate) units: Vec<(String, String)>,
    /// What `format` says.
    pub format: Option<Format>,
}

/// How results are printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Caliper's records.
    #[default]
    Cali,
    /// A line of `key=value` for each record.
    Expand,
    /// An object for each record.
    Json,
    /// Rows whose cells refer to a tree of names.
    JsonSplit,
    /// The same, with one row for each path and rank.
    Hatchet,
    /// Aligned columns.
    Table,
    /// Aligned columns beside indented paths.
    Tree,
}

/// A layout with its arguments.
#[derive(Clone, Debug, Default)]
pub struct Format {
    /// Which it is.
    pub layout: Layout,
    pub(crate) arguments: Vec<(&'static str, String)>,
}

impl Format {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let found = self.arguments.iter().find(|it| it.0 == name);
        found.map(|it| it.1.as_str())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.get(name).is_some_and(|it| it != "false")
    }
}

impl From<Layout> for Format {
    fn from(layout: Layout) -> Self {
        let arguments = Vec::new();
        Self { layout, arguments }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Condition<K> {
    pub key: K,
    /// The orderings that pass, against this text. Without them, any value passes.
    pub test: Option<(&'static [Ordering], String)>,
    pub is_negated: bool,
}

impl Query {
    /// Clauses come in any order and any number of times, so texts can be joined.
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let mut query = Self::default();
        query.add(text)?;
        Ok(query)
    }

    /// Takes in more clauses.
    pub fn add(&mut self, text: &str) -> Result<(), SyntaxError> {
        clauses::read(&mut words::Words::new(text), self)
    }

    /// `name` as one word of a query, whatever it holds.
    pub fn quote(name: &str) -> String {
        format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
    }

    /// Whether it adds records up.
    pub fn aggregates(&self) -> bool {
        !self.operations.is_empty()
    }

    /// Whether it has `group by`.
    pub fn groups(&self) -> bool {
        self.group.is_some()
    }

    /// The names of its operations' results.
    pub fn results(&self) -> impl Iterator<Item = String> {
        self.operations.iter().map(Operation::result)
    }

    /// The attributes that it expects of records. Each list has names that would do equally.
    pub fn inputs(&self) -> Vec<Vec<String>> {
        let made = self.derivations.iter().map(|it| it.result.clone());
        let aliases = self.aliases.iter().map(|it| it.1.clone());
        let mut made = Vec::from_iter(made.chain(self.results()).chain(aliases));
        made.extend(["path", "prop:nested"].map(String::from));
        let conditions = self.conditions.iter().filter(|it| !it.is_negated);
        let names = (self.columns.iter().chain(self.group.iter().flatten()))
            .chain(conditions.map(|it| &it.key))
            .chain(self.order.iter().map(|it| &it.0));
        let mut inputs = Vec::from_iter(names.map(|name| vec![name.clone()]));
        inputs.extend(self.operations.iter().flat_map(Operation::inputs));
        inputs.retain(|names| !made.contains(&names[0]));
        inputs.sort();
        inputs.dedup();
        inputs
    }

    /// Whether all attributes are printed.
    pub(crate) fn selects_all(&self) -> bool {
        self.has_star || self.columns.is_empty()
    }

    pub(crate) fn alias(&self, name: &str) -> Option<&str> {
        let found = self.aliases.iter().rfind(|it| it.0 == name);
        found.map(|it| it.1.as_str())
    }

    pub(crate) fn unit(&self, name: &str) -> Option<&str> {
        let found = self.units.iter().rfind(|it| it.0 == name);
        found.map(|it| it.1.as_str())
    }
}
