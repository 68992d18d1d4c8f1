//! The first column of a table: names that are safe, indented, short and distinct.

use std::borrow::Cow;
use std::collections::HashMap;

use ergscope_analysis::Row;
use ergscope_model::Kind;
use ergscope_symbols::columns::{cut_end, width};
use ergscope_symbols::{Name, Origin, demangle, shorten};

use super::escape;

const MAX_CELL_WIDTH: usize = 24;

/// What a table's row is called.
#[derive(Clone, Copy)]
pub(crate) struct Label<'a> {
    text: &'a str,
    is_symbol: bool,
    depth: usize,
}

impl<'a> Label<'a> {
    pub(crate) fn text(text: &'a str) -> Self {
        Self {
            text,
            is_symbol: false,
            depth: 0,
        }
    }

    /// A name as a compiler spelt it.
    pub(crate) fn symbol(text: &'a str) -> Self {
        Self {
            is_symbol: true,
            ..Self::text(text)
        }
    }

    /// Any text as a short cell of a column.
    pub(crate) fn plain(text: &str) -> String {
        cut_end(&escape::name(text), MAX_CELL_WIDTH)
    }

    pub(crate) fn of(row: &'a Row) -> Self {
        Self {
            is_symbol: matches!(row.kind, Kind::Kernel | Kind::Function),
            ..Self::text(&row.name)
        }
    }

    pub(crate) fn at_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }
}

/// The labels of a table. A name looks the same in all its rows.
pub(super) struct Labels<'a> {
    /// Each row's place in `names`, and its depth.
    rows: Vec<(usize, usize)>,
    names: Vec<Distinct<'a>>,
    max_levels: usize,
}

struct Distinct<'a> {
    whole: Cow<'a, str>,
    origin: Origin,
    greatest_depth: usize,
    short: String,
}

impl<'a> Labels<'a> {
    /// Rows deeper than `max_levels` give their depth as a number.
    pub(super) fn new(labels: impl Iterator<Item = Label<'a>>, max_levels: usize) -> Self {
        let mut places = HashMap::new();
        let mut distinct: Vec<Label> = Vec::new();
        let mut rows = Vec::new();
        for label in labels {
            let place = *places.entry(label.text).or_insert_with(|| {
                distinct.push(label);
                distinct.len() - 1
            });
            distinct[place].depth = distinct[place].depth.max(label.depth);
            rows.push((place, label.depth));
        }

        let symbols = distinct.iter().filter(|label| label.is_symbol);
        let symbols: Vec<&str> = symbols.map(|label| label.text).collect();
        let mut demangled = demangle(&symbols).into_iter();
        let names = distinct.iter().map(|label| {
            let (whole, origin) = match label.is_symbol.then(|| demangled.next()).flatten() {
                Some(name) => (escape::name(&name).into_owned().into(), Origin::Compiler),
                None => (escape::name(label.text), Origin::User),
            };
            Distinct {
                whole,
                origin,
                greatest_depth: label.depth,
                short: String::new(),
            }
        });
        Self {
            rows,
            names: names.collect(),
            max_levels,
        }
    }

    /// Shortens the names to `room` columns, indents included, and returns the columns filled.
    pub(super) fn fit(&mut self, room: usize) -> usize {
        let indent = |name: &Distinct| self.indent(name.greatest_depth).len();
        let indents: Vec<usize> = self.names.iter().map(indent).collect();
        let wanted: Vec<Name> = (self.names.iter().zip(&indents))
            .map(|(name, indent)| Name {
                text: &name.whole,
                origin: name.origin,
                width: room.saturating_sub(*indent),
            })
            .collect();
        let shortened = shorten(&wanted);
        let mut filled = 0;
        for ((name, short), indent) in self.names.iter_mut().zip(shortened).zip(indents) {
            filled = filled.max(indent + width(&short));
            name.short = short;
        }
        filled
    }

    pub(super) fn row(&self, index: usize) -> String {
        let (place, depth) = self.rows[index];
        self.indent(depth) + &self.names[place].short
    }

    fn indent(&self, depth: usize) -> String {
        if depth <= self.max_levels {
            "  ".repeat(depth)
        } else {
            format!("{}[{depth}] ", "  ".repeat(self.max_levels))
        }
    }
}
