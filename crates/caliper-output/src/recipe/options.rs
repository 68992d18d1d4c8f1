//! A channel's options, by type. An error names the option and its value.

use std::str::FromStr;

use anyhow::{Context, Result, anyhow};
use ergscope_caliper_config::{Channel, boolean};
use ergscope_calql::Query;

use super::Loops;
use crate::filter::{self, Filter, Patterns};

#[derive(Clone, Copy)]
pub struct Options<'a>(pub &'a Channel);

impl<'a> Options<'a> {
    pub fn get(self, name: &str) -> Option<&'a str> {
        let value = self.0.options.get(name).map(String::as_str);
        value.filter(|it| !it.is_empty())
    }

    pub fn flag(self, name: &str, default: bool) -> bool {
        self.get(name).and_then(boolean).unwrap_or(default)
    }

    pub fn is_on(self, name: &str) -> bool {
        self.flag(name, false)
    }

    pub fn parsed<T>(self, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let parsed = |value| parse(value).with_context(|| format!("{name}={value}"));
        self.get(name).map(parsed).transpose()
    }

    pub fn number<T: FromStr>(self, name: &str) -> Result<Option<T>> {
        self.parsed(name, |text| {
            text.trim()
                .parse()
                .map_err(|_| anyhow!("give a number from 0 up"))
        })
    }

    /// `own`, and then the clauses of this option.
    pub fn query(self, own: &str, name: &str) -> Result<Query> {
        let mut query = Query::parse(own)?;
        self.parsed(name, |text| Ok(query.add(text)?))?;
        Ok(query)
    }

    /// Shows annotations. The names are those of the included, the excluded, the branches and the level.
    pub fn filter(self, names: [&str; 4]) -> Result<Filter> {
        let patterns = |name| {
            self.parsed(name, Patterns::parse)
                .map(Option::unwrap_or_default)
        };
        Ok(Filter {
            has_annotations: true,
            included: patterns(names[0])?,
            excluded: patterns(names[1])?,
            branches: patterns(names[2])?,
            level: self.parsed(names[3], filter::level)?.unwrap_or(0),
            ..Filter::default()
        })
    }

    /// The names are those of the targets, the iterations and the seconds of a stretch.
    pub fn loops(self, names: [&str; 3]) -> Result<Loops> {
        let targets = self
            .get(names[0])
            .unwrap_or_default()
            .split(',')
            .map(str::trim);
        Ok(Loops {
            targets: Vec::from_iter(targets.filter(|it| !it.is_empty()).map(String::from)),
            iterations: self.number(names[1])?.filter(|&it| it > 0),
            seconds: self.number(names[2])?.filter(|&it| it > 0.0),
            ..Loops::default()
        })
    }
}
