//! The flags of `cali-query`, and the query that they stand for.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ergscope_calql::{Layout, Query};

use crate::terminal;

const LANGUAGE: &str = "\
CalQL has these clauses, in any order:
  LET name = ratio|scale|truncate|first|sum|leaf(ARGUMENTS) [IF condition], ...
  SELECT attribute|path|*|operation(ARGUMENTS) [AS title] [UNIT unit], ...
      count, sum, min, max, avg, any, variance, percent_total, ratio, scale, scale_count,
      inclusive_sum, _min, _max, _percent_total, _ratio and _scale
  WHERE [NOT] attribute [= != < <= > >= value], ...
  GROUP BY attribute|path, ...
  ORDER BY attribute [ASC|DESC], ...
  FORMAT cali|expand|table|tree|json|json-split|hatchet

Example:
  cali-query -q 'select count(),sum(time.duration.ns) group by path format tree' trace.cali";

/// Filters, adds up and prints the records of Caliper's files
#[derive(clap::Parser)]
#[command(version, max_term_width = 100, after_help = LANGUAGE, args_override_self = true)]
#[command(group = clap::ArgGroup::new("layout"))]
pub struct Flags {
    /// Files in .cali, gzipped or not [default: standard input]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// A query in CalQL; the other flags add to it
    #[arg(short, long)]
    query: Option<String>,
    /// A file that holds one
    #[arg(short = 'Q', long, value_name = "FILE")]
    query_file: Option<PathBuf>,
    /// Keep only these records: attribute, attribute=value, < or >; a leading - negates
    #[arg(short, long, visible_alias = "where", value_name = "CONDITIONS")]
    #[arg(value_delimiter = ',', allow_hyphen_values = true)]
    select: Vec<String>,
    /// Add records up, as in count(),sum(time.duration.ns)
    #[arg(long, value_name = "OPERATIONS")]
    aggregate: Option<String>,
    /// Add up the records that agree in these
    #[arg(
        long,
        visible_alias = "group-by",
        value_name = "ATTRIBUTES",
        value_delimiter = ','
    )]
    aggregate_key: Vec<String>,
    /// Print only these
    #[arg(
        long,
        visible_alias = "attributes",
        value_name = "ATTRIBUTES",
        value_delimiter = ','
    )]
    print_attributes: Vec<String>,
    /// Sort by these, rising
    #[arg(short = 'S', long, visible_alias = "order-by", alias = "sort")]
    #[arg(value_name = "ATTRIBUTES", value_delimiter = ',')]
    sort_by: Vec<String>,
    /// Print aligned columns
    #[arg(short, long, group = "layout")]
    table: bool,
    /// Print a tree of paths
    #[arg(short = 'T', long, group = "layout")]
    tree: bool,
    /// What the tree is made of [default: path]
    #[arg(long, value_name = "ATTRIBUTES", requires = "tree")]
    path_attributes: Option<String>,
    /// Print a profile for Hatchet; `-q "format json"` gives an object for each record
    #[arg(short, long, group = "layout")]
    json: bool,
    /// Print key=value lists
    #[arg(short, long, group = "layout")]
    expand: bool,
    /// Print the run's metadata, and no records
    #[arg(short = 'G', long, conflicts_with = "list_attributes")]
    pub list_globals: bool,
    /// Print the attributes, and no records
    #[arg(long)]
    pub list_attributes: bool,
    /// Write this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[arg(short, long, hide = true)]
    verbose: bool,
    #[arg(short = 'P', long, hide = true)]
    caliper_config: Option<String>,
    #[arg(short, long, hide = true)]
    format: Option<String>,
    #[arg(long, hide = true)]
    title: Option<String>,
}

impl Flags {
    pub fn query(&self) -> Result<Query> {
        super::tell_of_unsupported(
            super::NAME,
            &[
                ("--verbose", self.verbose),
                ("--caliper-config", self.caliper_config.is_some()),
                ("--format", self.format.is_some()),
                ("--title", self.title.is_some()),
            ],
        );
        let mut query = Query::default();
        if let Some(path) = &self.query_file {
            let text = fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
            query
                .add(&text)
                .with_context(|| format!("the query in {path:?}"))?;
        }
        query
            .add(self.query.as_deref().unwrap_or_default())
            .context("the query")?;
        let operations = self.aggregate.as_deref().filter(|it| !it.trim().is_empty());
        let counts =
            self.aggregate.is_some() || !self.aggregate_key.is_empty() && !query.aggregates();
        if let Some(operations) = operations.or(counts.then_some("count()")) {
            query
                .add(&format!("aggregate {operations}"))
                .context("--aggregate")?;
        }
        for condition in &self.select {
            query.add(&clause_of(condition)).context("--select")?;
        }
        let lists = [
            ("group by", &self.aggregate_key),
            ("select", &self.print_attributes),
            ("order by", &self.sort_by),
        ];
        for (clause, names) in lists {
            for name in names {
                query.add(&format!("{clause} {}", Query::quote(name.trim())))?;
            }
        }
        if query.groups() && !query.aggregates() {
            terminal::note_as(
                super::NAME,
                "GROUP BY does nothing without an operation such as count()",
            );
        }
        self.set_format(&mut query)?;
        Ok(query)
    }

    fn set_format(&self, query: &mut Query) -> Result<()> {
        let stated = query.format.as_ref().map(|it| it.layout);
        let is_list = self.list_globals || self.list_attributes;
        let layout = match stated {
            _ if self.table => Layout::Table,
            _ if self.tree => Layout::Tree,
            _ if self.expand => Layout::Expand,
            Some(Layout::Json | Layout::JsonSplit) => return Ok(()),
            _ if self.json && is_list => Layout::Json,
            _ if self.json => Layout::Hatchet,
            _ => return Ok(()),
        };
        if let Some(steps) = &self.path_attributes {
            query.add(&format!(
                "format tree(path-attributes={})",
                Query::quote(steps)
            ))?;
        } else if stated != Some(layout) {
            query.format = Some(layout.into());
        }
        Ok(())
    }
}

fn clause_of(condition: &str) -> String {
    let negated = condition.strip_prefix('-');
    let (not, condition) = negated.map_or(("", condition), |rest| ("not", rest));
    let is_sign = |letter| "<=>!".contains(letter);
    let (name, test) = condition.split_at(condition.find(is_sign).unwrap_or(condition.len()));
    let (sign, value) = test.split_at(test.len() - test.trim_start_matches(is_sign).len());
    let value = if sign.is_empty() {
        String::new()
    } else {
        Query::quote(value)
    };
    format!("where {not} {} {sign} {value}", Query::quote(name.trim()))
}
